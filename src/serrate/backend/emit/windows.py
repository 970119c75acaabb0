"""Finds the rows that lanes can reach through a window (`native/tiles.py`), and accesses them."""

from __future__ import annotations

from collections import Counter
from enum import Enum, auto

from serrate.backend.lanes import Lanes
from serrate.backend.llvm import Function, Value, greatest, least, select
from serrate.backend.native.tiles import AHEAD, COLUMNS, DATA, LENGTHS, STARTS, TAGS, TILES
from serrate.ir.nodes import (
    TRUE,
    Atom,
    Block,
    Load,
    Loop,
    Map,
    Slice,
    Stmt,
    Store,
    operands,
)
from serrate.ir.types import I64, Scalar

_NEAR = 384  # bytes to prefetch along a row
_MOST_WINDOWS = 12  # they live on the stack, and should fit the first-level cache


class Use(Enum):
    READ = auto()
    UPDATE = auto()
    OVERWRITE = auto()  # from start to end, so that nothing need be fetched first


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
        return Use.READ
    if len(accesses) == 1 and any(_fills(stmt, row, accesses[0]) for stmt in body.stmts):
        return Use.OVERWRITE
    return Use.UPDATE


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
        self.type, self.lanes, self.use = type_, starts.width, use
        self.address = self.fn.stack(DATA + TILES * COLUMNS * self.lanes * type_.size)
        self.address.at(TAGS).store(self.fn.const(-1, I64, TILES))
        self.address.at(AHEAD).store(self.fn.const(reach * type_.size or _NEAR, I64))
        self.lengths = lengths
        self.address.at(STARTS).store(starts)
        self.address.at(LENGTHS).store(lengths.spread(self.lanes))

    def _move(self, action: str, tile: Value) -> None:
        group = 16 if self.type.size < 8 and self.lanes >= 16 else 8
        name = f"serrate_tile{self.type.size}x{group}_{action}"
        self.fn.call(name, None, self.address, tile, self.lanes)

    def _column(self, index: Value) -> Value:
        tile = index >> (COLUMNS.bit_length() - 1)
        tag = self.address.at(TAGS).at(tile & (TILES - 1), I64)
        held = tag.load(I64)
        with self.fn.when(held.ne(tile), rarely=True):
            if self.use is not Use.READ:
                with self.fn.when(held >= 0):
                    self._move("save", held)
            if self.use is not Use.OVERWRITE:
                self._move("fetch", tile)
            tag.store(tile)
        return self.address.at(DATA).at((index & (TILES * COLUMNS - 1)) * self.lanes, self.type)

    def load(self, index: Value) -> Value:
        return self._column(index).load(self.type, self.lanes)

    def store(self, index: Value, value: Value, mask: Value | None) -> None:
        column = self._column(index)
        value = value.spread(self.lanes)
        if mask is not None and self.use is Use.UPDATE:
            value = select(mask, value, column.load(self.type, self.lanes))
        column.store(value)

    def close(self) -> None:
        if self.use is not Use.READ:
            tiles = (self.lengths.fold(greatest) + (COLUMNS - 1)) >> (COLUMNS.bit_length() - 1)
            with self.fn.count(least(tiles, TILES)) as entry:
                held = self.address.at(TAGS).at(entry, I64).load(I64)
                with self.fn.when(held >= 0):
                    self._move("save", held)
