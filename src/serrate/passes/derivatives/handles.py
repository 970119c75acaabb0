"""Where each name of a function stands, and which buffers enter each handle."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from serrate.ir.nodes import Atom, Block, If, Loop, Map, Resize, Slice, Stmt, Var, Write
from serrate.ir.types import Buffer


def view_root(buffer: Atom, sources: Mapping[Atom, Stmt]) -> Atom:
    """What `buffer` is a view of, given the statement that makes each name."""
    while (source := sources.get(buffer)) and isinstance(source.op, Slice):
        buffer = source.args[0]
    return buffer


class Spot(NamedTuple):
    """Where something stands: the blocks around it, outermost first, and its position in each."""

    blocks: tuple[int, ...]  # by `id`
    positions: tuple[float, ...]
    region: int  # the nearest map's body, or the function's

    def precedes(self, other: Spot) -> bool:
        """Whether a name that is made here can be read there."""
        depth = len(self.blocks)
        is_around = self.blocks == other.blocks[:depth]
        return not depth or (is_around and self.positions < other.positions[:depth])


class Handles:
    """The result of a `Resize` counts as a handle too."""

    def __init__(self, body: Block) -> None:
        self.spots: dict[Atom, Spot] = dict.fromkeys(body.params, Spot((), (), 0))
        self.parents: dict[Atom, Atom] = {}  # of views
        self.entries: dict[Atom, list[tuple[Atom, Spot]]] = defaultdict(list)  # into each handle
        self.carriers: dict[Atom, Atom] = {}  # for each result of a loop, the body's parameter
        self.repeating: set[int] = set()  # the bodies of loops and maps
        self.writes: list[tuple[Atom, Spot]] = []
        self._visit(body, Spot((), (), id(body)))

    def _visit(self, block: Block, outer: Spot) -> Spot:
        """Returns the spot of the block's end."""

        def at(position: float) -> Spot:
            return Spot((*outer.blocks, id(block)), (*outer.positions, position), outer.region)

        self.spots |= {param: at(-1) for param in block.params if param not in self.spots}
        for position, stmt in enumerate(block.stmts):
            op, here = stmt.op, at(position)
            self.spots |= dict.fromkeys(stmt.results, here)
            if isinstance(op, Write | Resize):
                self.writes.append((stmt.args[0], here))
            if isinstance(op, Slice):
                self.parents[stmt.results[0]] = stmt.args[0]
            elif isinstance(op, Resize):
                self._enter(stmt.results[0], stmt.args[0], here)
            for inner in stmt.blocks:
                self.repeating.update(() if isinstance(op, If) else [id(inner)])
                end = self._visit(
                    inner, here._replace(region=id(inner)) if isinstance(op, Map) else here
                )
                if isinstance(op, If):
                    for result, yielded in zip(stmt.results, inner.results):
                        self._enter(result, yielded, end)
                elif isinstance(op, Loop):
                    state = zip(stmt.results, stmt.args[1:], inner.params[1:], inner.results[1:])
                    for result, first, param, yielded in state:
                        self._enter(param, first, here)
                        self._enter(param, yielded, end)
                        self._enter(result, param, end)
                        self.carriers[result] = param
        return at(math.inf)

    def _enter(self, handle: Var, atom: Atom, spot: Spot) -> None:
        if isinstance(handle.type, Buffer):
            self.entries[handle].append((atom, spot))

    def origins(self, handles: Sequence[Atom]) -> dict[Atom, list[Atom]]:
        """The other buffers that can reach each of these handles, directly or through the rest."""
        origins: dict[Atom, list[Atom]] = {handle: [] for handle in handles}
        is_settled = False
        while not is_settled:
            is_settled = True
            for handle, had in origins.items():
                found = [o for atom, _ in self.entries[handle] for o in origins.get(atom, [atom])]
                origins[handle] = list(dict.fromkeys([*had, *found]))
                is_settled &= origins[handle] == had
        return origins
