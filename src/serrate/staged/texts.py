"""Strings that compiled code can look into: runs of bytes in a buffer that outlives them.

That buffer is either the data of an array of strings, or the row's *arena*, a list to which every
string that the row makes is appended. So a string is a few integers wherever it is kept.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from serrate.array import Offsets, nodes
from serrate.array.pools import Pools
from serrate.ir.nodes import ONE, ZERO, Atom, Output, Var
from serrate.ir.types import I64, U8, U64
from serrate.staged import lists
from serrate.staged.host import call_host
from serrate.staged.lifting import packed, stack
from serrate.staged.parts import BYTES, STR, Parts, Strings, of_parts
from serrate.staged.stage import current
from serrate.staged.storage import List, Stored
from serrate.staged.tensor import Ragged, Tensor, as_length, size_of
from serrate.staged.values import Value, number


@dataclass(eq=False)
class Text(Stored):
    """`size` bytes from `start` on. If `is_narrow` holds, each of them is one character."""

    cls: type
    store: Strings | List
    start: Atom
    size: Atom
    is_narrow: Atom

    def byte(self, i: Atom) -> Atom:
        s = current()
        if isinstance(self.store, Strings):
            return s.load(self.store.data, s.add(self.start, i))
        found: Atom = lists.get(self.store, s.add(self.start, i)).atom
        return found

    def encoded(self) -> Tensor:
        return stack(as_length(self.size), lambda i: number(self.byte(i)))

    def kind(self) -> object:
        return Text, self.cls, self.store

    def parts(self) -> Sequence[Any]:
        return self.start, self.size, self.is_narrow, self.store

    def with_parts(self, parts: Sequence[Any]) -> Text:
        return Text(self.cls, parts[3], *parts[:3])


def is_text(value: Value) -> bool:
    """Whether this is one `str` or `bytes` that is known only at run time."""
    return getattr(value, "cls", None) in (str, bytes)


def dtype_of(cls: type) -> np.dtype[Any]:
    return STR if issubclass(cls, str) else BYTES


def arena() -> List:
    s, made = current(), List()
    made.birth, made.role = s.floor, made  # as old as the row, and never renamed
    found: List = s.arenas.setdefault((s.floor, Text), made)
    return found


def at_code(element: Parts) -> Text:
    """The string with this code, whose pool is known."""
    s, pool = current(), element.pool
    assert pool is not None
    place = s.sub(s.cast(element.values[0].atom, I64), pool.first)
    start, size = s.span(pool.offsets, ZERO, place), s.span(pool.offsets, place, ONE)
    return Text(element.cls, pool, start, size, pool.is_narrow)


def pool_of(first: Atom, offsets: Atom, data: Atom, count: Atom, is_str: bool) -> Strings:
    """The bytes are scanned for what is not ASCII only if the program turns out to care."""
    s = current()
    size = as_length(s.span(offsets, ZERO, count)) if is_str else ZERO
    (highest,) = s.map(size, lambda i: [Output("max", (s.load(data, i),))])
    return Strings(first, offsets, data, s.prim("usually", s.prim("lt", highest, 0x80)))


def codes_from(first: Atom, count: Atom) -> Var:
    s = current()
    return s.map(count, lambda i: [Output("each", (s.cast(s.add(first, i), U64),))])[0]


def in_reach(x: Parts) -> Parts:
    """The same strings, in one pool whose bytes can be read. They are gathered if need be."""
    if x.pool is not None:
        return x

    def gather(pools: Pools, codes: Any) -> list[Any]:
        found = nodes.Text.of_arrow(flat := pools.strings(codes, x.dtype))
        return [np.int64(pools.first_code(flat)), found.offsets.array, found.data]

    given = x.values[0]
    codes = packed(given) if isinstance(given, Tensor) else stack(ONE, lambda _: given)
    count = as_length(size_of(codes.axes))
    made = call_host("gather", gather, [codes.buffer, count], [I64, I64.buffer, U8.buffer])
    for var in made:
        var.frozen = True
    codes = replace(codes, buffer=codes_from(made[0], count)).recut(codes.axes)
    pool = pool_of(made[0], made[1], made[2], count, x.dtype == STR)
    return of_parts(x.dtype, [codes if isinstance(given, Tensor) else codes.row(ZERO)], pool)


def pooled(encoded: Tensor, dtype: np.dtype[Any]) -> Parts:
    """The strings whose bytes lie along the last axis."""
    s, encoded = current(), packed(encoded)
    outer, last = encoded.axes[:-1], encoded.axes[-1]
    count = as_length(size_of(outer))
    if not isinstance(last, Ragged):
        last = Ragged(s.map(count, lambda _, size=last: [Output("offsets", (size,))])[0])  # type: ignore[misc]

    def add(pools: Pools, ends: Any, data: Any) -> list[Any]:
        text = nodes.Text(Offsets(ends - ends[0]), data.copy(), dtype == STR)
        return [np.int64(pools.first_code(text.to_arrow()))]

    ends = [s.slice(last.offsets, last.first, s.add(count, 1)), s.add(count, 1)]
    (first,) = call_host("pool", add, [*ends, encoded.buffer, size_of(encoded.axes)], [I64])
    if not outer:
        return of_parts(dtype, [number(s.cast(first, U64))])
    return of_parts(dtype, [Tensor(codes_from(first, count), (count,)).recut(outer)])


def coded(value: Value) -> Value:
    """A string as a code, which is how ops take it."""
    return pooled(value.encoded(), dtype_of(value.cls)) if isinstance(value, Text) else value
