"""Finds the rows that lanes can reach through a window (`native/tiles.py`), and accesses them."""

from __future__ import annotations

from collections import Counter
from enum import Enum, auto
from typing import NamedTuple

from serrate.backend.lanes import Lanes
from serrate.backend.llvm import Function, Value, greatest, least, select
from serrate.backend.native.tiles import (
    AHEAD,
    BLANK,
    COLUMNS,
    DATA,
    HIGH,
    LENGTHS,
    LOW,
    STARTS,
    TAGS,
    TILES,
)
from serrate.ir.nodes import (
    TRUE,
    Atom,
    Block,
    Const,
    Load,
    Loop,
    Map,
    Slice,
    Stmt,
    Store,
    operands,
    walk,
)
from serrate.ir.types import I64, Scalar

_NEAR = 384  # bytes to prefetch along a row
_MOST_WINDOWS = 12  # they live on the stack, and should fit the first-level cache


class Access(Enum):
    READ = auto()
    UPDATE = auto()
    CREATE = auto()  # it is filled first, so only what the window has saved need be fetched
    OVERWRITE = auto()  # it is only filled


class Use(NamedTuple):
    access: Access
    blanking: Stmt | None = None  # a first store of one constant, which the window stands in for


def windowed_rows(lanes: Lanes) -> dict[Atom, Use]:
    """The slices in a map's body that deserve a window, and how each is used.

    Those are the ones that a loop indexes alike in every lane. One that is written must not be
    reached in any other way.
    """
    body, stmts, varying = lanes.body, lanes.stmts, lanes.varying
    counted: set[Atom] = set()  # depends on an inner loop's counter
    for stmt in stmts:
        if isinstance(stmt.op, Loop | Map):
            counted.update(stmt.blocks[0].params)
        elif varying.isdisjoint(stmt.results) and counted.intersection(stmt.args):
            counted.update(stmt.results)
    uses = Counter([*body.results, *(atom for stmt in stmts for atom in operands(stmt))])
    alike = [s for s in stmts if isinstance(s.op, Load | Store) and s.args[1] not in varying]
    found: dict[Atom, Use] = {}
    for stmt in body.stmts:
        if isinstance(stmt.op, Slice) and stmt.args[0] not in lanes.defs:
            row = stmt.results[0]
            accesses = [access for access in alike if access.args[0] is row]
            is_private = uses[row] == len(accesses) and uses[stmt.args[0]] == 1
            if any(a.args[1] in counted for a in accesses) and (row.frozen or is_private):
                found[row] = _use(stmt, accesses, body)
    return dict(list(found.items())[:_MOST_WINDOWS])


def _use(row: Stmt, accesses: list[Stmt], body: Block) -> Use:
    if not any(isinstance(access.op, Store) for access in accesses):
        return Use(Access.READ)
    first, *others = accesses
    loops = [s for s in body.stmts if isinstance(first.op, Store) and _fills(s, row, first)]
    if not loops:
        return Use(Access.UPDATE)
    if not others:
        return Use(Access.OVERWRITE)
    is_blanking = isinstance(first.args[2], Const) and others[0] not in walk(loops[0].blocks[0])
    return Use(Access.CREATE, first if is_blanking else None)


def _fills(loop: Stmt, row: Stmt, store: Stmt) -> bool:
    """Whether this is a loop over the whole row, whose trip `i` always stores element `i`."""
    if not (isinstance(loop.op, Loop | Map) and loop.args[0] is row.args[2]):
        return False
    trip, (_, index, _, *condition) = loop.blocks[0], store.args
    runs_out = isinstance(loop.op, Map) or trip.results[0] is TRUE
    return runs_out and store in trip.stmts and index is trip.params[0] and not condition


class Window:
    def __init__(self, starts: Value, lengths: Value, type_: Scalar, use: Use, reach: int) -> None:
        """`lengths` is 0 in idle lanes. `reach` is that of the map."""
        self.fn: Function = starts.fn
        self.type, self.lanes, self.access = type_, starts.width, use.access
        self.reach, self.blanking = reach, use.blanking
        self.address = self.fn.stack(DATA + TILES * COLUMNS * self.lanes * type_.size)
        self.address.at(TAGS).store(self.fn.const(-1, I64, TILES))
        self.head(backward=False)
        if use.access is Access.CREATE:
            blank = use.blanking.args[2] if use.blanking else None
            self.address.at(LOW).store(self.fn.const(0, I64, 2))
            self.address.at(BLANK).store(self.fn.const(getattr(blank, "value", 0), type_))
        self.lengths = lengths
        self.address.at(STARTS).store(starts)
        self.address.at(LENGTHS).store(lengths.spread(self.lanes))

    def head(self, *, backward: bool) -> None:
        """Long rows are prefetched in the direction of travel, and others a tile of rows ahead."""
        ahead = self.reach * self.type.size or (-_NEAR if backward else _NEAR)
        self.address.at(AHEAD).store(self.fn.const(ahead, I64))

    def _move(self, action: str, *tiles: Value | int) -> None:
        group = 16 if self.type.size < 8 and self.lanes >= 16 else 8
        name = f"serrate_tile{self.type.size}x{group}_{action}"
        self.fn.call(name, None, self.address, self.lanes, *tiles)

    def _column(self, index: Value) -> Value:
        tile = index >> (COLUMNS.bit_length() - 1)
        tag = self.address.at(TAGS).at(tile & (TILES - 1), I64)
        held = tag.load(I64)
        with self.fn.when(held.ne(tile), rarely=True):
            if self.access is not Access.READ:
                with self.fn.when(held >= 0):
                    self._move("save", held)
            if self.access is not Access.OVERWRITE:
                self._move("begin" if self.access is Access.CREATE else "fetch", tile)
            tag.store(tile)
        return self.address.at(DATA).at((index & (TILES * COLUMNS - 1)) * self.lanes, self.type)

    def load(self, index: Value) -> Value:
        return self._column(index).load(self.type, self.lanes)

    def store(self, index: Value, value: Value, mask: Value | None) -> None:
        column = self._column(index)
        value = value.spread(self.lanes)
        if mask is not None and self.access is not Access.OVERWRITE:
            value = select(mask, value, column.load(self.type, self.lanes))
        column.store(value)

    def close(self) -> None:
        if self.access is not Access.READ:
            tiles = (self.lengths.fold(greatest) + (COLUMNS - 1)) >> (COLUMNS.bit_length() - 1)
            with self.fn.count(least(tiles, TILES)) as entry:
                held = self.address.at(TAGS).at(entry, I64).load(I64)
                with self.fn.when(held >= 0):
                    self._move("save", held)
            if self.blanking:
                low, high = (self.address.at(end).load(I64) for end in (LOW, HIGH))
                for first, stop in ((low.like(0), low), (high, tiles)):
                    with self.fn.when(first < stop):
                        self._move("fill", first, stop)
