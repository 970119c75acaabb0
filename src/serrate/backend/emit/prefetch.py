"""Asks for memory before it is needed. A prefetch never faults, and changes no result."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from serrate.backend.llvm import Value, select
from serrate.ir.nodes import Atom, Load, Prim, Slice, Span, Stmt, element
from serrate.ir.types import CACHE_LINE, I32, U64
from serrate.passes.survey import leading_to

_PAGE = 4096
_TRIPS_AHEAD = 18
_LONGEST_TRIP = 40  # statements; a longer one has work enough to do while it waits
_ADDRESS_ARITHMETIC = frozenset({"add", "sub", "mul", "lt", "select", "cast", "min", "max"})


def _ask(address: Value, offsets: list[int], to_write: bool) -> None:
    fn = address.fn
    for offset in offsets:
        options = (fn.const(k, I32) for k in (int(to_write), 3, 1))  # data, to all cache levels
        fn.call("llvm.prefetch.p0", None, address.at(offset), *options)


def next_page(address: Value, size: int, to_write: bool) -> None:
    """For a stream. The processor's own prefetching lapses while a loop goes over a row again."""
    _ask(address, list(range(_PAGE, _PAGE + size, CACHE_LINE)), to_write)


def whole_row(address: Value, size: int) -> None:
    """Of a row that straddles lines one is left out, which costs less than asking twice for one."""
    _ask(address, [*range(0, max(size - CACHE_LINE, 1), CACHE_LINE), size - 1], to_write=False)


def is_scratch(buffer: Atom, defs: Mapping[Atom, Stmt]) -> bool:
    while buffer in defs and isinstance(defs[buffer].op, Slice):
        buffer = defs[buffer].args[0]
    return buffer in defs


def is_next_row(piece: Stmt, defs: Mapping[Atom, Stmt]) -> bool:
    """Whether a slice is a ragged row. A short one has no access wide enough to prefetch."""
    start = defs.get(piece.args[1])
    return len(piece.args) == 4 and start is not None and isinstance(start.op, Span)


class Lookup(NamedTuple):
    """A load of `table[f(ids[i])]`, in a loop over all of the row `ids`."""

    id_load: Stmt
    arithmetic: list[Stmt]

    @property
    def ids(self) -> Atom:
        return self.id_load.args[0]

    def later_ids(self, start: Value, count: Value) -> Value:
        """The row, moved on some trips. What follows it is safe to read only in its last page."""
        type_ = element(self.ids)
        last = start.at(count - 1, type_)
        furthest = last.at(_TRIPS_AHEAD + 1, type_)
        is_safe = (furthest.bitcast(U64) ^ last.bitcast(U64)) < _PAGE
        return select(is_safe, start.at(_TRIPS_AHEAD, type_), start)


def lookups(loop: Stmt, defs: Mapping[Atom, Stmt]) -> dict[Stmt, Lookup]:
    trip, found = loop.blocks[0], {}
    for load in trip.stmts if len(trip.stmts) <= _LONGEST_TRIP else ():
        steps = list(leading_to(trip, *load.args).stmts) if isinstance(load.op, Load) else []
        others = [step for step in steps if not _is_arithmetic(step)]
        if len(others) == 1 and isinstance(others[0].op, Load):
            ids, index = others[0].args
            is_row = ids in defs and isinstance(defs[ids].op, Slice) and defs[ids] not in steps
            if is_row and defs[ids].args[2] is loop.args[0] and index is trip.params[0]:
                found[load] = Lookup(others[0], [step for step in steps if step not in others])
    return found


def _is_arithmetic(stmt: Stmt) -> bool:
    op = stmt.op
    return isinstance(op, Slice) or (isinstance(op, Prim) and op.name in _ADDRESS_ARITHMETIC)
