"""Gives each piece of memory that is written one name, so that its cotangent has one place.

A *root* is a buffer that a statement makes or a function takes, and a *view* is a slice of one.
A *handle* is a buffer that a branch yields, a loop carries or a resize returns. This pass leaves
only handles on memory that is never written again, which are as good as values:

- A handle that is always the same buffer, like that of a growing list, gives way to the buffer.
- Handles that are written through, like two rows that swap, become views of one *arena*.

It also leaves `Load` as the only way to read a changing buffer from an inner block.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import NamedTuple

from serrate.ir.nodes import (
    ZERO,
    Alloc,
    Atom,
    Block,
    Call,
    Func,
    Grow,
    Host,
    If,
    Loop,
    Map,
    Output,
    Resize,
    Slice,
    Sort,
    Stmt,
    Var,
    Write,
    element,
    outputs_of,
)
from serrate.ir.types import Buffer
from serrate.passes.copier import Copier


class _Place(NamedTuple):
    """Where something stands: the blocks around it, outermost first, and its position in each."""

    blocks: tuple[int, ...]  # by `id`
    positions: tuple[float, ...]
    region: int  # the nearest map's body, or the function's


@dataclass(eq=False)
class _Family:
    """Handles, and the roots of their region that they may be on."""

    members: list[Atom] = field(default_factory=list)
    is_written: bool = False


class _Survey:
    def __init__(self, body: Block) -> None:
        self.places: dict[Atom, _Place] = dict.fromkeys(body.params, _Place((), (), 0))
        self.parents: dict[Atom, Atom] = {}  # of views
        self.entries: dict[Atom, list[tuple[Atom, _Place]]] = defaultdict(list)  # into each handle
        self.writes: list[tuple[Atom, _Place]] = []
        self._visit(body, _Place((), (), id(body)))
        self.same = self._single_origins()
        self.written = {self.root(target) for target, _ in self.writes}
        self.arenas = self._written_families()
        # A place in an arena may move, so even a handle with one origin must be carried.
        moving = {h: self.arenas[self.root(h)] for h in self.same if self.root(h) in self.arenas}
        self.arenas |= moving
        self.same = {handle: origin for handle, origin in self.same.items() if handle not in moving}

    def _visit(self, block: Block, outer: _Place) -> _Place:
        """Returns the place of the block's end."""

        def at(position: float) -> _Place:
            return _Place((*outer.blocks, id(block)), (*outer.positions, position), outer.region)

        self.places |= {param: at(-1) for param in block.params if param not in self.places}
        for position, stmt in enumerate(block.stmts):
            op, here = stmt.op, at(position)
            self.places |= dict.fromkeys(stmt.results, here)
            if isinstance(op, Write | Resize):
                self.writes.append((stmt.args[0], here))
            if isinstance(op, Slice):
                self.parents[stmt.results[0]] = stmt.args[0]
            elif isinstance(op, Resize):
                self._enter(stmt.results[0], stmt.args[0], here)
            for inner in stmt.blocks:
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
        return at(math.inf)

    def _enter(self, handle: Var, atom: Atom, place: _Place) -> None:
        if isinstance(handle.type, Buffer):
            self.entries[handle].append((atom, place))

    def _single_origins(self) -> dict[Atom, Atom]:
        """The handles that only one buffer can reach, each with that buffer."""
        origins: dict[Atom, set[Atom]] = {handle: set() for handle in self.entries}
        is_settled = False
        while not is_settled:
            is_settled = True
            for handle, entries in self.entries.items():
                found = set().union(*(origins.get(atom, {atom}) for atom, _ in entries))
                is_settled &= found == origins[handle]
                origins[handle] = found
        return {handle: next(iter(found)) for handle, found in origins.items() if len(found) == 1}

    def root(self, atom: Atom) -> Atom:
        """The root, or the handle that remains, which `atom` is a view of."""
        while (outer := self.same.get(atom) or self.parents.get(atom)) is not None:
            atom = outer
        return atom

    def is_local(self, root: Atom, handle: Atom) -> bool:
        """Whether both are in one region. Nothing from outside is written through a handle."""
        return isinstance(root, Var) and self.places[root].region == self.places[handle].region

    def _written_families(self) -> dict[Atom, _Family]:
        last_write: dict[Atom, float] = {}
        for target, place in self.writes:
            if isinstance(root := self.root(target), Var):
                position = self._position(place, root)
                last_write[root] = max(position, last_write.get(root, -1))
        families: dict[Atom, _Family] = {}

        def family(atom: Atom) -> _Family:
            return families.setdefault(atom, _Family([atom]))

        for handle in [handle for handle in self.entries if handle not in self.same]:
            own = family(handle)
            own.is_written |= handle in self.written
            for atom, place in self.entries[handle]:
                if not self.is_local(root := self.root(atom), handle):
                    continue
                own.is_written |= self._position(place, root) <= last_write.get(root, -2)
                if (other := family(root)) is not own:
                    own.members += other.members
                    own.is_written |= other.is_written
                    families |= dict.fromkeys(other.members, own)
        return {atom: found for atom, found in families.items() if found.is_written}

    def _position(self, place: _Place, root: Atom) -> float:
        """Which statement `place` is in, of the block that makes `root`."""
        return place.positions[max(len(self.places[root].blocks), 1) - 1]


class _Naming(Copier):
    def __init__(self, survey: _Survey) -> None:
        super().__init__()
        self.survey = survey
        self.families: dict[int, list[_Family]] = defaultdict(list)  # by the block around them
        for family in dict.fromkeys(survey.arenas.values()):
            paths = [survey.places[member].blocks for member in family.members]
            shared = takewhile(lambda blocks: len(set(blocks)) == 1, zip(*paths))
            self.families[list(shared)[-1][0]].append(family)
        self.arenas: dict[_Family, Atom] = {}
        self.cuts: dict[Atom, tuple[Atom, Atom]] = {}  # the start and size of a view of an arena

    def block(self, block: Block) -> None:
        for family in self.families[id(block)]:
            self.arenas[family] = self.alloc(element(family.members[0]), ZERO)
        super().block(block)

    def value(self, atom: Atom) -> Atom:
        return super().value(self.survey.same.get(atom, atom))

    # ---- Arenas ----

    def _bind(self, name: Atom, family: _Family, start: Atom, size: Atom) -> None:
        self.cuts[name] = start, size
        self.values[name] = self.slice(self.arenas[family], start, size)

    def _room(self, family: _Family, size: Atom) -> Atom:
        start = self.size(arena := self.arenas[family])
        self.emit(Grow(), [arena, self.add(start, size)])
        return start

    def _moved(self, family: _Family, buffer: Atom, room: Atom | None = None) -> list[Atom]:
        """The start and size of a copy in the arena."""
        size = self.size(buffer)
        start = self._room(family, room or size)
        self.copy(buffer, self.slice(self.arenas[family], start, size), size)
        return [start, room or size]

    def _resize(self, stmt: Stmt, family: _Family) -> None:
        old, wanted = stmt.args[0], self.value(stmt.args[1])
        start, size = self.cuts[old]
        room = self.prim("max", wanted, self.mul(size, 2))
        cut = self.branch(
            self.prim("lt", size, wanted),
            lambda: self._moved(family, self.value(old), room),
            lambda: [start, size],
        )
        self._bind(stmt.results[0], family, *cut)

    # ---- Handles ----

    def send(self, slot: Var, atom: Atom) -> list[Atom]:
        survey = self.survey
        if not isinstance(slot.type, Buffer):
            return [self.value(atom)]
        if slot in survey.same:
            return []
        root = survey.root(atom)
        if family := survey.arenas.get(slot):
            if survey.arenas.get(root) is family:
                return list(self.cuts[atom])
            return self._moved(family, self.value(atom))
        is_foreign = self._is_changing(root) and not survey.is_local(root, slot)
        return [self._snapshot(self.value(atom)) if is_foreign else self.value(atom)]

    def receive(self, slot: Var, name: Var, sent: Iterator[Atom]) -> None:
        if family := self.survey.arenas.get(slot):
            self._bind(name, family, next(sent), next(sent))
        elif slot not in self.survey.same:
            super().receive(slot, name, sent)

    def _is_changing(self, root: Atom) -> bool:
        return root in self.survey.written or root in self.survey.arenas

    def _snapshot(self, buffer: Atom, size: Atom | None = None) -> Atom:
        return self.tabulate(size or self.size(buffer), lambda i: self.load(buffer, i))

    def statement(self, stmt: Stmt) -> None:
        op, survey = stmt.op, self.survey
        family = survey.arenas.get(survey.root(stmt.results[0])) if stmt.results else None
        if family and isinstance(op, Alloc):
            size = self.value(stmt.args[0])
            self._bind(stmt.results[0], family, self._room(family, size), size)
        elif family and isinstance(op, Slice):
            buffer, start, size = stmt.args[:3]
            start = self.add(self.cuts[buffer][0], self.value(start))
            self._bind(stmt.results[0], family, start, self.value(size))
        elif family and isinstance(op, Resize):
            self._resize(stmt, family)
        elif isinstance(op, Resize):
            self.emit(Grow(), self.all_values(stmt.args))
        else:
            super().statement(self._reading_snapshots(stmt))
            for var in () if isinstance(op, If | Loop) else stmt.results:
                if family := survey.arenas.get(var):
                    self._bind(var, family, *self._moved(family, self.value(var)))
                elif isinstance(op, Call) and var in survey.written:  # its rule reads it later
                    self.values[var] = self._snapshot(self.value(var))

    # ---- Reads of a whole buffer ----

    def _reading_snapshots(self, stmt: Stmt) -> Stmt:
        if not isinstance(stmt.op, Sort | Host | Call):
            return stmt
        args = list(stmt.args)
        for k, arg in enumerate(stmt.args):
            if self._is_changing(self.survey.root(arg)) and (k or not isinstance(stmt.op, Sort)):
                args[k] = self._snapshot(self.value(arg))
        return replace(stmt, args=tuple(args))

    def outputs(self, stmt: Stmt) -> list[Output]:
        outputs, body = super().outputs(stmt), stmt.blocks[0]
        for k, (kind, atoms) in enumerate(outputs_of(stmt.op, body.results)):
            root = self.survey.root(atoms[0])
            if self._is_changing(root) and self.survey.places[root].region != id(body):
                piece, length = outputs[k].atoms
                outputs[k] = Output(kind, (self._snapshot(piece, length), length))
        return outputs


def name_memory(func: Func) -> Func:
    return _Naming(_Survey(func.body)).run(func)
