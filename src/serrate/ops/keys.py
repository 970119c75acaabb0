"""Sorts and searches one row, through signed integer *keys* that order as its elements do."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from serrate.ir.nodes import FALSE, ONE, TRUE, ZERO, Atom, Output, Sort, Span, const, element
from serrate.ir.types import F32, F64, I32, I64, Scalar
from serrate.ops.rows import at, fold, in_order, put, tabulate, when
from serrate.staged.control import check
from serrate.staged.differentiating import is_differentiating
from serrate.staged.numbers import is_nan
from serrate.staged.stage import current
from serrate.staged.tensor import Tensor, as_length

Ranked = Callable[[Atom], Atom]  # from a rank, the element that has it

_MOST_COUNTED = 32  # the longest row that is quicker to go through than to search
_MOST_SELECTED = 24  # finding more keys than this one by one is slower than sorting


@dataclass(frozen=True)
class Order:
    """An order on the numbers of one dtype. NaN is last, unless it is `nan_first`."""

    dtype: Scalar
    descending: bool = False
    nan_first: bool = False

    @property
    def key_type(self) -> Scalar:
        return I64 if self.dtype.size == 8 else I32

    def _flipped(self, bits: Atom) -> Atom:
        """Between an element's bits and its rising key, in either direction."""
        s, type_ = current(), self.key_type
        if self.dtype.is_float:  # a negative float grows with its bits, so those are reversed
            bits = s.prim(
                "xor", bits, s.prim("and", s.prim("shr", bits, type_.bits - 1), type_.high)
            )
        elif self.dtype.kind == "u" and self.dtype.size == type_.size:
            bits = s.prim("xor", bits, type_.low)
        return bits

    def _directed(self, key: Atom) -> Atom:
        return current().prim("not", key) if self.descending else key

    def key(self, x: Atom) -> Atom:
        """All NaNs have one key. The two zeros have a key each."""
        s, type_ = current(), self.key_type
        if not self.dtype.is_float:
            return self._directed(self._flipped(s.cast(x, type_)))
        key = self._directed(self._flipped(s.bitcast(x, type_)))
        return s.select(is_nan(x), type_.low if self.nan_first else type_.high, key)

    def tied_key(self, x: Atom) -> Atom:
        """A key that equal elements share."""
        s = current()
        return self.key(s.select(s.prim("eq", x, 0.0), 0.0, x) if self.dtype.is_float else x)

    def value(self, key: Atom) -> Atom:
        s, bits = current(), self._flipped(self._directed(key))
        if not self.dtype.is_float:
            return s.cast(bits, self.dtype)
        x = s.bitcast(bits, self.dtype)
        return s.select(is_nan(x), math.nan, x)


def precedes(a: Atom, b: Atom) -> Atom:
    """`a < b`, with NaN greatest."""
    s = current()
    if not element(a).is_float:
        return s.prim("lt", a, b)
    return s.negate(s.either(s.prim("le", b, a), is_nan(a)))


def bit_length(n: Atom) -> Atom:
    """Of a length, read from the exponent that it has as a float."""
    s = current()
    exponent = s.prim("shr", s.bitcast(s.cast(n, F64), I64), 52)
    return as_length(s.prim("max", s.sub(exponent, 1022), 0))


def sorted_keys(row: Tensor, order: Order) -> Atom:
    s = current()
    keys = tabulate(row.length, lambda j: order.key(at(row, j)))
    result = s.alloc(order.key_type, row.length)
    s.emit(Sort(), [result, keys.buffer, row.length])
    return result


def ranked_in(row: Tensor, order: Order) -> Ranked:
    """Sorts. The result gives the element that has a rank."""
    if is_differentiating():  # an element that is made from its key has no derivative
        positions = sorting_positions(row, order)
        return lambda rank: at(row, at(positions, rank))
    keys = sorted_keys(row, order)
    return lambda rank: order.value(current().load(keys, rank))


def with_ranks(row: Tensor, ranks: Sequence[Atom]) -> Sequence[Atom]:
    """The elements that have these ranks in rising order, then the last. The row is not empty.

    A window's are found by counting, since sorts that reuse one buffer wait for each other.
    """
    s, n, order = current(), row.length, Order(row.dtype)
    tally = F64 if row.dtype.size == 8 else F32  # floats add in order, so the vectors run along `j`

    def by_sorting() -> list[Atom]:
        return list(map(ranked_in(row, order), [*ranks, s.sub(n, 1)]))

    def candidates(j: Atom) -> list[Output]:
        x, key = at(row, j), order.key(at(row, j))

        def count(k: Atom, above: Atom) -> list[Atom]:
            return [TRUE, s.add(above, s.select(s.prim("lt", x, at(row, k)), const(1, tally), 0.0))]

        (above,) = s.loop(n, [const(0, tally)], count)
        reaches = [s.prim("lt", above, s.cast(s.sub(n, rank), tally)) for rank in ranks]
        least = [Output("min", (s.select(each, key, order.key_type.high),)) for each in reaches]
        return [*least, Output("max", (key,))]

    is_whole_row = n in s.defs and isinstance(s.defs[n].op, Span)
    is_short = FALSE if is_whole_row or is_differentiating() else s.prim("le", n, _MOST_COUNTED)
    return s.branch(is_short, lambda: list(map(order.value, s.map(n, candidates))), by_sorting)


def sorted_row(row: Tensor, descending: bool = False) -> Tensor:
    s, order = current(), Order(row.dtype, descending)
    if is_differentiating():
        return tabulate(row.length, ranked_in(row, order))

    def is_minus_zero(j: Atom) -> Atom:
        return s.prim("eq", s.bitcast(at(row, j), order.key_type), order.key_type.low)

    has_minus_zero = fold("or", row.length, is_minus_zero) if row.dtype.is_float else None
    keys = sorted_keys(row, order)
    if has_minus_zero is not None:
        when(has_minus_zero, lambda: _restore_zeros(row, keys, order))
    return tabulate(row.length, lambda j: order.value(s.load(keys, j)))


def _restore_zeros(row: Tensor, keys: Atom, order: Order) -> None:
    """Put 0.0 and -0.0, whose keys are 0 and -1, back in the order that they have in `row`."""
    s = current()

    def place(j: Atom, slot: Atom) -> list[Atom]:
        is_zero = s.prim("eq", at(row, j), 0.0)
        when(is_zero, lambda: put(keys, slot, order.key(at(row, j))))
        return [TRUE, s.add(slot, s.cast(is_zero, I64))]

    first = count_leading(row.length, lambda j: s.prim("lt", s.load(keys, j), -1))
    s.loop(row.length, [first], place)


def sorting_positions(row: Tensor, order: Order, count: Atom | None = None) -> Tensor:
    """The positions of the first `count` elements in this order, or of all. Ties keep theirs.

    What is sorted is a *prefix* of each key, with the position in the bits below it.
    """
    s, n = current(), row.length
    check(s.prim("le", n, 1 << 32), ValueError, "cannot order a row of {0} elements", n)
    bits = const(32) if order.key_type is I32 else bit_length(s.prim("max", s.sub(n, 1), 0))
    mask = s.sub(s.prim("shl", ONE, bits), 1)

    def key(j: Atom) -> Atom:
        return s.cast(order.tied_key(at(row, j)), I64)

    def fits(j: Atom) -> Atom:
        return s.prim("eq", s.prim("shr", s.prim("shl", key(j), bits), bits), key(j))

    is_whole: Atom = TRUE if order.key_type is I32 else FALSE
    if order.key_type is I64 and not order.dtype.is_float:
        is_whole = fold("and", n, fits)

    def prefix(j: Atom) -> Atom:
        return s.select(
            is_whole, s.prim("shl", key(j), bits), s.prim("and", key(j), s.prim("not", mask))
        )

    prefixes, packed = tabulate(n, prefix).buffer, s.alloc(I64, n)

    def sort() -> tuple[Atom, ...]:
        return s.emit(Sort(numbered=True), [packed, prefixes, n])

    is_few: Atom = FALSE
    if count is None:
        known = n
    else:  # one more than is wanted, to see whether it ties with the last
        known = s.prim("min", s.add(count, 1), n)
        is_few = s.both(s.prim("le", known, _MOST_SELECTED), s.prim("lt", s.mul(known, 16), n))
    s.branch(is_few, lambda: _select_least(packed, prefixes, n, known), sort)

    def ties_with_next(j: Atom) -> Atom:
        differences = s.prim("xor", s.load(packed, j), s.load(packed, s.add(j, 1)))
        return s.prim("eq", s.prim("shr", differences, bits), 0)

    def refine() -> None:
        when(is_few, sort)
        _sort_ties(packed, n, bits, key, ties_with_next)

    pairs = as_length(s.prim("max", s.sub(known, 1), 0))
    when(s.negate(is_whole), lambda: when(fold("or", pairs, ties_with_next), refine))
    return tabulate(n if count is None else count, lambda j: s.prim("and", s.load(packed, j), mask))


def _select_least(packed: Atom, prefixes: Atom, n: Atom, count: Atom) -> tuple[Atom, ...]:
    """Write the first `count` items that a numbered sort would, with a pass over all for each."""
    s = current()

    def find(k: Atom, floor: Atom) -> list[Atom]:
        def candidate(j: Atom) -> Atom:
            item = s.add(s.load(prefixes, j), j)
            return s.select(s.prim("le", floor, item), item, I64.high)

        put(packed, k, found := fold("min", n, candidate))
        return [TRUE, s.add(found, 1)]

    s.loop(count, [const(I64.low)], find)
    return ()


def _sort_ties(
    packed: Atom,
    n: Atom,
    bits: Atom,
    key: Callable[[Atom], Atom],
    ties_with_next: Callable[[Atom], Atom],
) -> None:
    """Sort each run of equal prefixes again, by the bits of the keys that they left out."""
    s = current()
    mask = s.sub(s.prim("shl", ONE, bits), 1)

    def sort_run(start: Atom, length: Atom) -> None:
        run, rests = s.slice(packed, start, length), s.alloc(I64, length)

        def repack(j: Atom) -> None:
            position = s.prim("and", s.load(run, j), mask)
            rest = s.prim("shl", s.prim("and", key(position), mask), bits)
            put(rests, j, s.prim("xor", s.prim("or", rest, position), I64.low))

        in_order(length, repack)
        s.emit(Sort(), [run, rests, length])

    def step(j: Atom, start: Atom) -> list[Atom]:
        end = s.add(j, 1)
        (goes_on,) = s.branch(s.prim("lt", end, n), lambda: [ties_with_next(j)], lambda: [FALSE])
        is_run = s.both(s.negate(goes_on), s.prim("lt", start, j))
        when(is_run, lambda: sort_run(start, s.sub(end, start)))
        return [TRUE, s.select(goes_on, start, end)]

    s.loop(n, [ZERO], step)


def count_leading(n: Atom, holds: Callable[[Atom], Atom]) -> Atom:
    """How many positions below `n` pass a test that all those before a passing one pass too.

    The steps of this binary search depend on `n` alone, so that many can run side by side.
    """
    s = current()
    steps = bit_length(n)

    def step(k: Atom, count: Atom) -> list[Atom]:
        more = s.prim("min", s.add(count, s.prim("shl", ONE, s.sub(s.sub(steps, 1), k))), n)
        return [TRUE, s.select(holds(s.sub(more, 1)), more, count)]

    return s.loop(steps, [ZERO], step)[0]


def insertion_point(row: Tensor, value: Atom, is_right: bool, is_one_of_many: bool = True) -> Atom:
    """Where `value` belongs in a sorted row, whose elements are compared in its type.

    Many values fill a vector, and comparing that with all of a short row beats a search's gathers.
    """
    s, n = current(), row.length

    def is_before(j: Atom) -> Atom:
        item = s.cast(at(row, j), element(value))
        return s.negate(precedes(value, item)) if is_right else precedes(item, value)

    def by_counting() -> list[Atom]:
        (count,) = s.loop(
            n, [const(0, I32)], lambda j, so_far: [TRUE, s.add(so_far, s.cast(is_before(j), I32))]
        )
        return [s.cast(count, I64)]

    is_short = s.prim("le", n, _MOST_COUNTED) if is_one_of_many else FALSE
    return s.branch(is_short, by_counting, lambda: [count_leading(n, is_before)])[0]


def kept(count: Atom, value: Callable[[Atom], Atom], wanted: Callable[[Atom], Atom]) -> Tensor:
    """The row of `value(j)` for each `j < count` that is `wanted`."""

    def outputs(j: Atom) -> list[Output]:
        is_wanted = wanted(j)
        return [Output("keep", (value(j), is_wanted)), Output("count", (is_wanted,))]

    buffer, length = current().map(count, outputs)
    return Tensor(buffer, (as_length(length),))
