"""Replaces `Size` by the integers behind it, and `Grow` by a `Resize` whose name is carried."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from serrate.errors import GradientError
from serrate.ir.nodes import (
    ZERO,
    Alloc,
    Atom,
    Block,
    Call,
    Const,
    Func,
    Grow,
    Host,
    If,
    Loop,
    Map,
    Resize,
    Size,
    Slice,
    Stmt,
    Var,
    free_vars,
    map_outputs,
    walk,
)
from serrate.ir.types import I64, Buffer
from serrate.passes.copier import Copier
from serrate.passes.dead_code import remove_dead_code


def resolve_sizes(func: Func) -> Func:
    """Afterwards `Size` is asked only of parameters, and of the results of calls."""
    if not any(isinstance(stmt.op, Size | Grow) for stmt in walk(func.body)):
        return func
    return remove_dead_code(_Sizing(func).run(func))


def checked_sizes(func: Func) -> Func:
    """Machine code can find the size of a parameter, but not that of what a call returned."""
    for stmt in walk(func.body):
        if isinstance(stmt.op, Size) and stmt.args[0] not in func.body.params:
            raise GradientError.at(
                stmt.where,
                "A gradient cannot follow this array, which comes straight from Python code "
                "or from a large compiled function.\nUse `array.copy()` here.",
            )
    return func


class _Sizing(Copier):
    """Every buffer gets its size beside it. Those that nobody asks for are dead code."""

    def __init__(self, func: Func) -> None:
        super().__init__()
        self.body = func.body
        self.growing = {stmt.args[0] for stmt in walk(func.body) if isinstance(stmt.op, Grow)}
        self.sizes: dict[Atom, Atom] = {}
        self.views: dict[Atom, Stmt] = {}  # of growing buffers, which move, so each use cuts anew

    def value(self, atom: Atom) -> Atom:
        if atom in self.views:
            return self.slice(*self.all_values(self.views[atom].args[:3]))
        return super().value(atom)

    def size_of(self, atom: Atom) -> Atom:
        if isinstance(atom, Const):
            return ZERO
        return self.sizes[atom]

    def block(self, block: Block) -> None:
        self._ask(block.params if block is self.body else ())
        super().block(block)

    def _ask(self, names: Sequence[Var]) -> None:
        buffers = [var for var in names if isinstance(var.type, Buffer)]
        self.sizes |= {var: self.size(self.value(var)) for var in buffers}

    def send(self, slot: Var, atom: Atom) -> list[Atom]:
        sent = super().send(slot, atom)
        return [*sent, self.size_of(atom)] if isinstance(slot.type, Buffer) else sent

    def receive(self, slot: Var, name: Var, sent: Iterator[Atom]) -> None:
        super().receive(slot, name, sent)
        if isinstance(slot.type, Buffer):
            self.sizes[name] = next(sent)

    def arm(self, stmt: Stmt, block: Block) -> list[Atom]:
        before = [(v, self.values[v], self.sizes[v]) for v in stmt.results if v in block.results]
        sent = super().arm(stmt, block)
        for grown, value, size in before:
            self.values[grown], self.sizes[grown] = value, size
        return sent

    def statement(self, stmt: Stmt) -> None:
        op, args = stmt.op, stmt.args
        if isinstance(op, Size):
            self.values[stmt.results[0]] = self.size_of(args[0])
        elif isinstance(op, Grow | Resize):
            name, length = (*stmt.results, args[0])[0], self.value(args[1])
            self.sizes[name] = self.prim("max", self.size_of(args[0]), length)
            self.values[name] = self.resize(self.value(args[0]), length)
        elif isinstance(op, Map):
            self._sized_map(stmt)
        elif isinstance(op, Slice) and (args[0] in self.growing or args[0] in self.views):
            self.views[stmt.results[0]] = stmt
        else:
            super().statement(self._carrying_growth(stmt) if stmt.blocks else stmt)
        if isinstance(op, Call | Host):
            self._ask(stmt.results)
        elif isinstance(op, Alloc | Slice):
            self.sizes[stmt.results[0]] = self.value(args[0 if isinstance(op, Alloc) else 2])

    def _sized_map(self, stmt: Stmt) -> None:
        assert isinstance(stmt.op, Map)
        body, outputs = stmt.blocks[0], map_outputs(stmt)
        summing = {"keep": "count", "concat": "add"}
        totals = {var: Var(I64) for var, output in outputs.items() if output.kind in summing}
        op = replace(
            stmt.op, outputs=(*stmt.op.outputs, *(summing[outputs[v].kind] for v in totals))
        )
        body = body._replace(results=(*body.results, *(outputs[var].atoms[1] for var in totals)))
        results = (*stmt.results, *totals.values())
        super().statement(replace(stmt, op=op, blocks=(body,), results=results))
        count = self.value(stmt.args[0])
        for var, output in outputs.items():
            if var in totals:
                self.sizes[var] = self.value(totals[var])
            elif isinstance(var.type, Buffer):
                self.sizes[var] = self.add(count, int(output.kind == "offsets"))

    def _carrying_growth(self, stmt: Stmt) -> Stmt:
        """A buffer from outside that grows here becomes a slot, under its own name."""
        inner = {s.args[0] for s in walk(Block((), (stmt,), ())) if isinstance(s.op, Grow)}
        grown = tuple(var for var in free_vars(stmt) if var in inner) if inner else ()
        state = grown if isinstance(stmt.op, Loop) else ()
        assert isinstance(stmt.op, If | Loop)
        blocks = [Block(b.params + state, b.stmts, b.results + grown) for b in stmt.blocks]
        return Stmt(stmt.op, stmt.args + state, tuple(blocks), stmt.results + grown, stmt.where)
