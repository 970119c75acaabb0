"""Copies a function while changing what its branches yield and its loops carry."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from serrate.ir.builder import Builder, Scope
from serrate.ir.nodes import Atom, Block, Func, If, Loop, Map, Output, Stmt, Var, outputs_of
from serrate.passes.aliases import Aliases


class Copier(Builder):
    """Each result of a branch or a loop is a *slot*. `send` says which atoms go in its place."""

    def __init__(self) -> None:
        super().__init__()
        self.values: dict[Atom, Atom] = {}  # the copy of each name

    def run(self, func: Func) -> Func:
        params = tuple(param.copy() for param in func.body.params)
        self.values.update(zip(func.body.params, params))
        with self.inside(Scope(params)) as scope:
            self.block(func.body)
            body = scope.block(self.all_values(func.body.results))
        Aliases(body).mark_frozen()
        return Func(func.name, body)

    def value(self, atom: Atom) -> Atom:
        return self.values.get(atom, atom)

    def all_values(self, atoms: Sequence[Atom]) -> list[Atom]:
        return [self.value(atom) for atom in atoms]

    def send(self, slot: Var, atom: Atom) -> list[Atom]:
        return [self.value(atom)]

    def receive(self, slot: Var, name: Var, sent: Iterator[Atom]) -> None:
        self.values[name] = next(sent)

    def block(self, block: Block) -> None:
        for stmt in block.stmts:
            self.where = stmt.where
            self.statement(stmt)

    def statement(self, stmt: Stmt) -> None:
        if isinstance(stmt.op, If):
            self._receive_all(stmt, stmt.results, self._branch(stmt))
        elif isinstance(stmt.op, Loop):
            self._receive_all(stmt, stmt.results, self._loop(stmt))
        elif isinstance(stmt.op, Map):
            self.values.update(zip(stmt.results, self._map(stmt)))
        else:
            results = tuple(var.copy() for var in stmt.results)
            self.append(Stmt(stmt.op, tuple(self.all_values(stmt.args)), (), results, self.where))
            self.values.update(zip(stmt.results, results))

    def arm(self, stmt: Stmt, block: Block) -> list[Atom]:
        self.block(block)
        return self._send_all(stmt, block.results)

    def outputs(self, stmt: Stmt) -> list[Output]:
        return outputs_of(stmt.op, self.all_values(stmt.blocks[0].results))

    def _send_all(self, stmt: Stmt, atoms: Sequence[Atom]) -> list[Atom]:
        self.where = stmt.where
        return [sent for slot, atom in zip(stmt.results, atoms) for sent in self.send(slot, atom)]

    def _receive_all(self, stmt: Stmt, names: Sequence[Var], sent: Sequence[Atom]) -> None:
        atoms = iter(sent)
        for slot, name in zip(stmt.results, names):
            self.receive(slot, name, atoms)

    def _branch(self, stmt: Stmt) -> Sequence[Atom]:
        then, otherwise = stmt.blocks
        condition = self.value(stmt.args[0])
        return self.branch(
            condition, lambda: self.arm(stmt, then), lambda: self.arm(stmt, otherwise)
        )

    def _loop(self, stmt: Stmt) -> Sequence[Atom]:
        body = stmt.blocks[0]

        def trip(i: Atom, *state: Atom) -> list[Atom]:
            self.values[body.params[0]] = i
            self._receive_all(stmt, body.params[1:], state)
            self.block(body)
            return [self.value(body.results[0]), *self._send_all(stmt, body.results[1:])]

        first = self._send_all(stmt, stmt.args[1:])
        return self.loop(self.value(stmt.args[0]), first, trip, stmt.op)

    def _map(self, stmt: Stmt) -> Sequence[Atom]:
        def iteration(i: Atom) -> list[Output]:
            self.values[stmt.blocks[0].params[0]] = i
            self.block(stmt.blocks[0])
            self.where = stmt.where
            return self.outputs(stmt)

        return self.map(self.value(stmt.args[0]), iteration, stmt.op)
