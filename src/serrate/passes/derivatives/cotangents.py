"""The cotangents found so far, while blocks are being reversed.

A buffer's cotangent is kept as a list of what is to be added to it, for as long as can be. A loop
then turns the *elements* that its trips read into one *run*, or one sum, with plain outputs that
fuse. What fits no pattern is accumulated into a *target*: zeros of the buffer's size.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple

from serrate.ir.nodes import (
    ZERO,
    Accumulate,
    Alloc,
    Atom,
    Block,
    Grow,
    Slice,
    Stmt,
    Var,
    Write,
    const,
    element,
    walk,
)
from serrate.passes.derivatives.handles import view_root
from serrate.passes.rewrite import Rewriter, Rules


class Element(NamedTuple):
    """`buffer[position]`. If it is not `sure` to have been read, that may be out of range."""

    buffer: Atom
    position: Atom
    sure: bool = True


class Run(NamedTuple):
    """Cotangents for consecutive elements. Unless it is `sure`, its ends may be out of range."""

    values: Atom
    start: Atom
    length: Atom
    sure: bool = True


Place = Atom | Element


@dataclass(eq=False)
class Level:
    """One block that is being reversed."""

    depth: int  # of the scope that its code goes into
    numbers: dict[Place, Atom] = field(default_factory=dict)
    runs: dict[Atom, list[Run]] = field(default_factory=dict)
    targets: dict[Atom, Atom] = field(default_factory=dict)
    sizes: dict[Atom, Atom] = field(default_factory=dict)
    # For a map, the slices that are its iteration's own piece of a buffer, and their cotangents.
    pieces: dict[Atom, Atom | None] = field(default_factory=dict)
    # The same for the results of sums that are reversed after the map, crosswise.
    set_aside: dict[Atom, Atom | None] = field(default_factory=dict)


class Cotangents(Rewriter):
    """Names are those of the function that is differentiated; `values` has the code's own."""

    def __init__(self, body: Block, active: set[Atom], rules: Rules) -> None:
        super().__init__(rules)
        self.active, self.values = active, dict[Atom, Atom]()
        self.sources: dict[Atom, Stmt] = {var: s for s in walk(body) for var in s.results}
        self.growing = {s.args[0] for s in walk(body) if isinstance(s.op, Grow)}
        self.written = self.roots_written(body.stmts)
        self.levels: list[Level] = []
        self.homes: dict[Atom, Level] = {}

    def value(self, atom: Atom) -> Atom:
        return self.values.get(atom, atom)

    def parent(self, buffer: Atom) -> Atom | None:
        source = self.sources.get(buffer)
        return source.args[0] if source and isinstance(source.op, Slice) else None

    def root(self, buffer: Atom) -> Atom:
        return view_root(buffer, self.sources)

    def roots_written(self, stmts: Sequence[Stmt]) -> set[Atom]:
        inner = walk(Block((), tuple(stmts), ()))
        return {self.root(stmt.args[0]) for stmt in inner if isinstance(stmt.op, Write)}

    @contextmanager
    def emitting_at(self, level: Level) -> Iterator[Level]:
        """Emit into an outer block, ahead of the statement that is under way there."""
        before = self.scopes, self.table
        if level.depth < len(self.scopes) - 1:
            self.scopes, self.table = self.scopes[: level.depth + 1], {}
        yield level
        self.scopes, self.table = before

    def size_of(self, buffer: Atom) -> Atom:
        source = self.sources.get(buffer)
        if source and isinstance(source.op, Slice | Alloc) and buffer not in self.growing:
            return self.value(source.args[2 if isinstance(source.op, Slice) else 0])
        with self.emitting_at(self.homes[buffer]) as home:
            if buffer not in home.sizes:
                home.sizes[buffer] = self.size(self.value(buffer))
            return home.sizes[buffer]

    def same_length(self, a: Atom, b: Atom) -> bool:
        def plain(atom: Atom) -> Atom:
            name, args = self.prim_of(atom)
            is_same = name == "length" or (name == "max" and args[1] is ZERO)
            return plain(args[0]) if is_same else atom

        return plain(a) is plain(b)

    # ---- Adding ----

    def give(self, place: Place, cotangent: Atom) -> None:
        if (place.buffer if isinstance(place, Element) else place) in self.active:
            numbers = self.levels[-1].numbers
            numbers[place] = self.add(numbers[place], cotangent) if place in numbers else cotangent

    def give_run(self, buffer: Atom, run: Run) -> None:
        if buffer in self.active:
            self.levels[-1].runs.setdefault(buffer, []).append(run)

    def give_whole(self, buffer: Atom, parts: Sequence[Atom]) -> None:
        for values in parts if buffer in self.active else ():
            self.give_run(buffer, Run(values, ZERO, self.size_of(buffer)))

    # ---- Targets ----

    def target(self, buffer: Atom) -> Atom:
        parent = self.parent(buffer)
        if parent and buffer not in self.homes[buffer].pieces:
            start, length = map(self.value, self.sources[buffer].args[1:3])
            return self.slice(self.target(parent), start, length)
        with self.emitting_at(self.homes[buffer]) as home:
            if buffer not in home.targets:
                home.targets[buffer] = self._total(buffer, self._take_whole(home, buffer))
            return home.targets[buffer]

    def owner_level(self, buffer: Atom) -> Level:
        """The block that would hold the buffer's target."""
        while (parent := self.parent(buffer)) and buffer not in self.homes[buffer].pieces:
            buffer = parent
        return self.homes[buffer]

    def _total(self, buffer: Atom, parts: Sequence[Atom]) -> Atom:
        return self.tabulate(self.size_of(buffer), lambda j: self.item_of(buffer, parts, j))

    def item_of(self, buffer: Atom, parts: Sequence[Atom], index: Atom) -> Atom:
        items = [self.load(part, index) for part in parts]
        return reduce(self.add, items) if items else const(0, element(buffer))

    def _take_whole(self, level: Level, buffer: Atom) -> list[Atom]:
        runs, size = level.runs.get(buffer, []), self.size_of(buffer)
        whole = [run for run in runs if run.start is ZERO and self.same_length(run.length, size)]
        level.runs[buffer] = [run for run in runs if not any(run is other for other in whole)]
        return [run.values for run in whole]

    def accumulate(self, place: Element, cotangent: Atom) -> None:
        target, index = self.target(place.buffer), place.position

        def add() -> Sequence[Atom]:
            return self.emit(Accumulate(), [target, index, cotangent])

        if place.sure:
            add()
        else:
            self.branch(self.prim("in_range", index, self.size_of(place.buffer)), add)

    def _accumulate_run(self, buffer: Atom, run: Run) -> None:
        target, count = self.target(buffer), run.length
        first: Atom = ZERO
        if not run.sure:
            first = self.prim("max", self.sub(0, run.start), 0)
            stop = self.prim("min", count, self.sub(self.size_of(buffer), run.start))
            # Far out of range these wrap, and so would their difference.
            count = self.select(self.prim("lt", first, stop), self.sub(stop, first), 0)
        start = self.add(run.start, first)

        def add(j: Atom) -> None:
            value = self.load(run.values, self.add(j, first))
            self.emit(Accumulate(), [target, self.add(j, start), value])

        self.map(count, add)

    def flush_runs(self, chosen: Callable[[Atom], bool]) -> None:
        level = self.levels[-1]
        for buffer in [buffer for buffer, runs in level.runs.items() if runs and chosen(buffer)]:
            self.target(buffer)  # a new one starts from the runs that cover it
            for run in level.runs.pop(buffer):
                self._accumulate_run(buffer, run)

    def flush(self, chosen: Callable[[Atom], bool]) -> None:
        """Move all that this level holds for the chosen buffers into their targets."""
        self.flush_runs(chosen)
        for place, cotangent in self.take_elements(chosen):
            self.accumulate(place, cotangent)

    # ---- Taking, at the statement that makes a name ----

    def take_number(self, var: Atom) -> Atom | None:
        return self.levels[-1].numbers.pop(var, None)

    def take_elements(self, chosen: Callable[[Atom], bool]) -> list[tuple[Element, Atom]]:
        numbers = self.levels[-1].numbers
        places = [p for p in numbers if isinstance(p, Element) and chosen(p.buffer)]
        return [(place, numbers.pop(place)) for place in places]

    def forget(self, buffer: Atom) -> None:
        self.take_elements(lambda other: other is buffer)
        self.levels[-1].runs.pop(buffer, None)

    def take_parts(self, buffer: Var) -> list[Atom]:
        """Buffers as long as this one, which add up to its cotangent."""
        level = self.levels[-1]
        if buffer not in self.active:
            return []
        whole = self._take_whole(level, buffer)
        elements = any(isinstance(p, Element) and p.buffer is buffer for p in level.numbers)
        if not (elements or level.runs[buffer] or buffer in level.targets):
            return whole
        if buffer not in level.targets:
            level.targets[buffer], whole = self._total(buffer, whole), []
        self.flush(lambda other: other is buffer)
        return [*whole, level.targets.pop(buffer)]

    def as_one(self, buffer: Var, parts: Sequence[Atom]) -> Atom:
        return parts[0] if len(parts) == 1 else self._total(buffer, parts)
