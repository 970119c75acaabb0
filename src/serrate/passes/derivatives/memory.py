"""Gives each piece of memory that is written one name, so that its cotangent has one place.

This pass leaves only handles on memory that is never written again, which are as good as values:

- A handle that is always the same buffer, like that of a growing list, gives way to the buffer.
- Handles that are written through, like two rows that swap, become views of one *arena*.

It also leaves `Load` as the only way to read a changing buffer from an inner block.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import takewhile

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
    Output,
    Resize,
    Slice,
    Sort,
    Stmt,
    Var,
    element,
    outputs_of,
)
from serrate.ir.types import Buffer
from serrate.passes.copier import Copier
from serrate.passes.derivatives.handles import Handles, Spot


@dataclass(eq=False)
class _Family:
    """Handles, and the roots of their region that they may be on."""

    members: list[Atom] = field(default_factory=list)
    is_written: bool = False


class _Survey(Handles):
    def __init__(self, body: Block) -> None:
        super().__init__(body)
        origins = self.origins(list(self.entries))
        self.same = {handle: found[0] for handle, found in origins.items() if len(found) == 1}
        self.written = {self.root(target) for target, _ in self.writes}
        self.arenas = self._written_families()
        # A place in an arena may move, so even a handle with one origin must be carried.
        moving = {h: self.arenas[self.root(h)] for h in self.same if self.root(h) in self.arenas}
        self.arenas |= moving
        self.same = {handle: origin for handle, origin in self.same.items() if handle not in moving}

    def root(self, atom: Atom) -> Atom:
        """The root, or the handle that remains, which `atom` is a view of."""
        while (outer := self.same.get(atom) or self.parents.get(atom)) is not None:
            atom = outer
        return atom

    def is_local(self, root: Atom, handle: Atom) -> bool:
        """Whether both are in one region. Nothing from outside is written through a handle."""
        return isinstance(root, Var) and self.spots[root].region == self.spots[handle].region

    def _written_families(self) -> dict[Atom, _Family]:
        last_write: dict[Atom, float] = {}
        for target, spot in self.writes:
            if isinstance(root := self.root(target), Var):
                position = self._position(spot, root)
                last_write[root] = max(position, last_write.get(root, -1))
        families: dict[Atom, _Family] = {}

        def family(atom: Atom) -> _Family:
            return families.setdefault(atom, _Family([atom]))

        for handle in [handle for handle in self.entries if handle not in self.same]:
            own = family(handle)
            own.is_written |= handle in self.written
            for atom, spot in self.entries[handle]:
                if not self.is_local(root := self.root(atom), handle):
                    continue
                own.is_written |= self._position(spot, root) <= last_write.get(root, -2)
                if (other := family(root)) is not own:
                    own.members += other.members
                    own.is_written |= other.is_written
                    families |= dict.fromkeys(other.members, own)
        return {atom: found for atom, found in families.items() if found.is_written}

    def _position(self, spot: Spot, root: Atom) -> float:
        """Which statement `spot` is in, of the block that makes `root`."""
        return spot.positions[max(len(self.spots[root].blocks), 1) - 1]


class _Naming(Copier):
    def __init__(self, survey: _Survey) -> None:
        super().__init__()
        self.survey = survey
        self.families: dict[int, list[_Family]] = defaultdict(list)  # by the block around them
        for family in dict.fromkeys(survey.arenas.values()):
            paths = [survey.spots[member].blocks for member in family.members]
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
            if self._is_changing(root) and self.survey.spots[root].region != id(body):
                piece, length = outputs[k].atoms
                outputs[k] = Output(kind, (self._snapshot(piece, length), length))
        return outputs


def name_memory(func: Func) -> Func:
    return _Naming(_Survey(func.body)).run(func)
