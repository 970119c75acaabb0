"""Whatever has a length and items by position, and the rules of Python's indices and slices."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from serrate.ir.nodes import ONE, ZERO, Atom, Const, Load, const
from serrate.ir.types import I64, U64
from serrate.staged import lists
from serrate.staged.control import check, split
from serrate.staged.numbers import to_index
from serrate.staged.stage import current
from serrate.staged.tensor import Tensor, as_length
from serrate.staged.values import Composite, Value, as_num, number


class Indexable(Composite):
    """A sequence that is computed rather than stored."""

    def length(self) -> Atom:
        """The number of items. If there are none, it may be negative."""
        raise NotImplementedError

    def item(self, i: Atom) -> Value:
        raise NotImplementedError


@dataclass(eq=False)
class Range(Indexable):
    start: Atom
    stop: Atom
    step: Atom
    cls = range

    def parts(self) -> Sequence[Any]:
        return self.start, self.stop, self.step

    def with_parts(self, parts: Sequence[Any]) -> Range:
        return Range(*parts)

    def length(self) -> Atom:
        s = current()
        rises = s.prim("lt", 0, self.step)
        low, high = s.select(rises, self.start, self.stop), s.select(rises, self.stop, self.start)
        # A span too long for 64 bits is, for a loop, as good as endless.
        beyond = s.select(s.prim("lt", low, high), I64.high - 1, 0)
        span = s.select(s.prim("sub_overflows", high, low), beyond, s.sub(high, low))
        if (stride := s.prim("abs", self.step)) is ONE:
            return span
        whole = s.prim("floordiv", s.sub(s.prim("max", span, 0), 1), stride)
        if not (isinstance(stride, Const) and stride.value < 1 << 20):
            exact = s.prim("floordiv", s.cast(s.sub(s.sub(high, low), 1), U64), s.cast(stride, U64))
            held = s.cast(s.prim("min", exact, I64.high - 2), I64)
            whole = s.select(s.prim("lt", low, high), held, -1)
        return s.add(whole, 1)

    def item(self, i: Atom) -> Value:
        return number(current().add(self.start, current().mul(i, self.step)), int)


def is_sequence(value: Value) -> bool:
    return isinstance(value, tuple | str | bytes | Tensor | Indexable) or lists.is_list(value)


def trips(sequence: Value) -> Atom:
    """The length of a sequence, or something negative for an empty one."""
    if isinstance(sequence, tuple | str | bytes):
        return const(len(sequence))
    if isinstance(sequence, Tensor):
        return sequence.length
    return sequence.length() if isinstance(sequence, Indexable) else lists.length(sequence)


def length(sequence: Value) -> Atom:
    count = trips(sequence)
    return current().prim("max", count, 0) if isinstance(sequence, Indexable) else count


def item(sequence: Value, i: Atom) -> Value:
    """Item `i`, which must be in range."""
    if isinstance(sequence, tuple | str | bytes):
        return lists.pick(tuple(sequence), i)
    if isinstance(sequence, Tensor):
        return sequence.row(i)
    return sequence.item(i) if isinstance(sequence, Indexable) else lists.get(sequence, i)


def position(index: Atom, size: Atom, message: str) -> Atom:
    """An index, which may count from the end, checked against `size`."""
    s = current()
    from_end = s.prim("lt", index, 0)
    if _is_read(index):  # ids in data seldom count from the end
        from_end = s.negate(s.prim("usually", s.prim("in_range", index, size)))
    wrapped = s.select(from_end, s.add(index, size), index)
    check(s.prim("in_range", wrapped, size), IndexError, message, index, size)
    return wrapped


def _is_read(index: Atom) -> bool:
    s = current()
    name, args = s.prim_of(index)
    source = s.defs.get(args[0] if name == "cast" else index)
    return source is not None and isinstance(source.op, Load)


def slice_range(key: slice, size: Atom) -> tuple[Atom, Atom, Atom]:
    """The first position, the step and the count that a slice picks out of `size` items."""
    s = current()
    step = as_num(split(lambda v: 1 if v is None else number(to_index(v), int), key.step)).atom
    check(s.prim("ne", step, 0), ValueError, "slice step cannot be zero")
    falls = s.prim("lt", step, 0)
    lowest, highest = s.select(falls, -1, ZERO), s.select(falls, s.sub(size, 1), size)

    def end(given: Value, default: Atom) -> Atom:
        def one(case: Value) -> Value:
            if case is None:
                return number(default, int)
            index = to_index(case)
            from_end = s.prim("max", s.add(index, size), lowest)
            return number(
                s.select(s.prim("lt", index, 0), from_end, s.prim("min", index, highest)), int
            )

        return as_num(split(one, given)).atom

    first = end(key.start, s.select(falls, highest, lowest))
    last = end(key.stop, s.select(falls, lowest, highest))
    if key.start is None and key.stop is None and s.prim("abs", step) is ONE:
        return first, step, size
    # Trimming a fixed number from the ends has one spelling, so `x[1:]` and `x[:-1]` fuse.
    is_fixed = step is ONE and isinstance(key.start or 0, int) and isinstance(key.stop or 0, int)
    if is_fixed and (key.start or 0) >= 0 and (key.stop is None or key.stop < 0):
        trimmed = min((key.start or 0) - (key.stop or 0), I64.high)
        return first, step, as_length(s.prim("max", s.sub(size, trimmed), 0))
    span = s.prim("max", s.select(falls, s.sub(first, last), s.sub(last, first)), 0)
    stride = s.prim("abs", s.prim("max", step, -I64.high))
    return first, step, as_length(s.add(s.prim("floordiv", s.sub(span, 1), stride), 1))
