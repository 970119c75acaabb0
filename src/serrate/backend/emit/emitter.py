"""The state of one function as it is emitted, for one lane or many.

Inside a map that runs in lanes, a value is *uniform* (one scalar for all lanes), *linear* (a
uniform start and step, which lets an access be contiguous) or *varying* (a vector). A mask says
which lanes are on. Code runs only while at least one is, so a uniform load is always safe.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from serrate.backend.emit import arithmetic, prefetch, strided
from serrate.backend.emit.frame import Frame
from serrate.backend.emit.private import Private
from serrate.backend.emit.windows import Use, Window
from serrate.backend.lanes import Lanes
from serrate.backend.llvm import PTR, Cell, Function, Value
from serrate.ir.nodes import (
    Alloc,
    Atom,
    Block,
    Const,
    If,
    Loop,
    Map,
    Op,
    Prim,
    Resize,
    Stmt,
    Var,
    element,
    free_vars,
)
from serrate.ir.types import Buffer, Scalar
from serrate.passes.aliases import Aliases

# Each emits one kind of statement. It returns the one result, or else sets the results itself.
Handlers = dict[type[Op], Callable[["Emitter", Stmt], Value | None]]


class Linear(NamedTuple):
    """The int64 `start + step * lane`."""

    start: Value
    step: Value | int


def machine_type(atom: Atom) -> Scalar:
    return PTR if isinstance(atom.type, Buffer) else atom.type


def masked(mask: Value | None, condition: Value) -> Value:
    return condition if mask is None else mask & condition


class Emitter:
    def __init__(self, fn: Function, aliases: Aliases, handlers: Handlers) -> None:
        self.fn, self.frame, self.aliases, self.handlers = fn, Frame(fn), aliases, handlers
        self.values: dict[Atom, Value | Linear] = {}
        self.defs: dict[Atom, Stmt] = {}
        self.width = 1
        self.mask: Value | None = None
        self.carried: list[Var] = []  # the buffers that the loops around here carry
        self.window_rows: dict[Atom, Use] = {}
        self.windows: dict[Atom, Window] = {}
        self.across = Lanes(Block((), (), ()))  # of the map that has the lanes
        # The slot and the start of each group of own buffers that a resize moves for all lanes.
        self.movable: dict[Atom, tuple[Value, Cell]] = {}
        self.sizes: dict[Atom, Value] = {}  # of the parameters that are asked for theirs
        self.unmasked: set[Stmt] = set()  # stores that may write whole vectors
        self.reach = 0  # that of the maps around here
        self.streams: dict[Atom, Stmt] = {}  # for each buffer, the access that prefetches it
        self.lookups: dict[Stmt, tuple[prefetch.Lookup, Value]] = {}
        # Buffers that are made at the end of a growing output, and how to make room there.
        self.appended: dict[Atom, Callable[[Value], Value]] = {}

    # ---- Values ----

    def held(self, atom: Atom) -> Value | Linear:
        if isinstance(atom, Const):
            return self.fn.const(atom.value, machine_type(atom))
        return self.values[atom]

    def value(self, atom: Atom) -> Value:
        return self.vector(self.held(atom))

    def vector(self, held: Value | Linear) -> Value:
        if isinstance(held, Value):
            return held
        lanes = self.fn.lanes(self.width)
        return (lanes if is_one(held.step) else lanes * held.step) + held.start

    def is_uniform(self, atom: Atom) -> bool:
        held = self.held(atom)
        is_own = self.width > 1 and self.across.is_own(atom)
        return isinstance(held, Value) and held.width == 1 and not is_own

    def private(self, atom: Atom) -> Private | None:
        if self.width == 1 or not self.across.is_own(atom):
            return None
        moved = self.movable.get(self.across.group(atom))
        return Private(moved[1].get() if moved else self.value(atom), element(atom), self.width)

    def cell(self, var: Var) -> Cell:
        return Cell(self.fn, machine_type(var), self.width if var in self.across.varying else 1)

    @contextmanager
    def lanes(self, width: int, mask: Value | None) -> Iterator[None]:
        before = self.width, self.mask
        self.width, self.mask = width, mask
        yield
        self.width, self.mask = before

    def allocate(self, var: Var, length: Value) -> Value:
        if var in self.appended:
            return self.appended[var](length)
        return self.frame.ensure(self.slot_for(var), length, element(var), keep=False)

    def ends_in_slack(self, buffer: Atom, length: Atom) -> bool:
        """Whether nothing is kept in the few vectors after so many elements of a buffer."""
        source = self.defs.get(buffer)
        is_whole = source is not None and isinstance(source.op, Alloc) and source.args[0] is length
        return is_whole and self.aliases.group(buffer) not in self.aliases.grown

    def slot_for(self, var: Var) -> Value:
        group = self.aliases.group
        carried = [self.value(other) for other in self.carried if group(other) is group(var)]
        return self.frame.free_slot(var, element(var), [at for at in carried if at.width == 1])

    def give_away(self, buffer: Atom) -> Value:
        group = self.aliases.group
        sites = [s for s in self.frame.sites if isinstance(s, Var) and group(s) is group(buffer)]
        return self.frame.give_away(self.value(buffer), sites)

    # ---- Statements ----

    def block(self, block: Block) -> None:
        outer = len(self.carried)
        for stmt in block.stmts:
            if self.windows and self._is_left_to_windows(stmt):
                continue
            self.defs.update(dict.fromkeys(stmt.results, stmt))
            if self.width > 1 and stmt.blocks and self._runs_once(stmt):
                with self.lanes(1, None):
                    self.statement(stmt)
            else:
                self.statement(stmt)
            # A resize may move a carried buffer, whose old address then says nothing of its slot.
            if outer and isinstance(stmt.op, Resize | If | Loop):
                self.carried += [var for var in stmt.results if isinstance(var.type, Buffer)]
        del self.carried[outer:]

    def _is_left_to_windows(self, stmt: Stmt) -> bool:
        """Whether all it does is fill new rows with the constant that their window starts with."""
        if isinstance(stmt.op, Map) and not stmt.results:
            return all(map(self._is_left_to_windows, stmt.blocks[0].stmts))
        return any(window.blanking is stmt for window in self.windows.values())

    def _runs_once(self, stmt: Stmt) -> bool:
        """Whether a scalar run of a branch or a loop serves all the lanes."""
        makes_own = any(map(self.across.is_own, stmt.results))
        return not makes_own and all(map(self.is_uniform, free_vars(stmt)))

    def statement(self, stmt: Stmt) -> None:
        if isinstance(stmt.op, Prim):
            linear = self._linear(stmt.op.name, [self.held(arg) for arg in stmt.args])
            values = map(self.value, stmt.args)
            self.values[stmt.results[0]] = linear or arithmetic.compute(stmt, list(values))
        elif (result := self.handlers[type(stmt.op)](self, stmt)) is not None:
            self.values[stmt.results[0]] = result

    def _linear(self, name: str, args: Sequence[Value | Linear]) -> Linear | None:
        if name not in ("add", "sub", "mul") or not any(isinstance(a, Linear) for a in args):
            return None
        if any(isinstance(arg, Value) and arg.width > 1 for arg in args):
            return None
        a, b = (arg if isinstance(arg, Linear) else Linear(arg, 0) for arg in args)
        if name == "mul":
            line, factor = (a, args[1]) if isinstance(args[0], Linear) else (b, args[0])
            if isinstance(factor, Linear):
                return None
            if is_one(line.step) and factor.text in map(str, strided.STEPS):
                return Linear(line.start * factor, int(factor.text))
            return Linear(line.start * factor, factor * line.step)
        if name == "add":
            return Linear(a.start + b.start, a.step + b.step)
        return Linear(a.start - b.start, a.step - b.step)

    def sum(self, a: Value | Linear, b: Value | Linear) -> Value | Linear:
        return self._linear("add", [a, b]) or self.vector(a) + self.vector(b)


def is_one(step: Value | int) -> bool:
    return isinstance(step, int) and step == 1
