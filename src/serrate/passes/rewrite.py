"""The one driver of the passes: it copies a function through a `Builder`, applying rules.

A statement's blocks are rewritten before the statement itself is offered to the rules. Names
survive the copy, so what an analysis found out about a name still holds afterwards.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from serrate.ir.builder import Builder, Scope
from serrate.ir.nodes import (
    Atom,
    Block,
    Check,
    Const,
    Func,
    If,
    Load,
    Op,
    Prim,
    Slice,
    Span,
    Stmt,
    Var,
)

# A rule emits a replacement and returns its results, or returns None having emitted nothing.
Rule = Callable[[Stmt, Any], Sequence[Atom] | None]
Rules = Mapping[type[Op], Sequence[Rule]]
Env = dict[Atom, Atom]

_PURE = (Prim, Load, Span, Slice)


class Rewriter(Builder):
    def __init__(self, rules: Rules | None = None) -> None:
        super().__init__()
        self.rules = rules or {}

    def run(self, func: Func) -> Func:
        with self.inside(Scope(func.body.params)) as scope:
            body = self.finish(scope.block(self.replay(func.body, {}, fresh=False)))
        return func if same_block(body, func.body) else Func(func.name, body)

    def rewritten(self, block: Block, env: Env) -> Block:
        """One block through the rules, with its own names. `env` gains what each has become."""
        with self.inside(Scope(block.params)) as scope:
            return scope.block(self.replay(block, env, fresh=False))

    @contextmanager
    def using(self, rules: Rules) -> Iterator[None]:
        before, self.rules = self.rules, rules
        yield
        self.rules = before

    def enter(self, stmt: Stmt, args: Sequence[Atom], block: Block, params: Sequence[Var]) -> None:
        """A hook, called on the way into each nested block."""

    def finish(self, block: Block) -> Block:
        """A hook for rewrites of a whole block, called on the way out."""
        return block

    def inline(self, block: Block, args: Sequence[Atom], env: Env | None = None) -> list[Atom]:
        """Emit a copy of `block` with new names. Names in `env` are replaced, and not computed."""
        return self.replay(block, {**(env or {}), **dict(zip(block.params, args))}, fresh=True)

    def replay(self, block: Block, env: Env, fresh: bool) -> list[Atom]:
        outer = self.where
        for stmt in block.stmts:
            if not (stmt.results and stmt.results[0] in env):
                self.where = stmt.where or outer
                env.update(zip(stmt.results, self._statement(stmt, env, fresh)))
        self.where = outer
        return [self.known(env.get(atom, atom)) for atom in block.results]

    def _statement(self, stmt: Stmt, env: Env, fresh: bool) -> Sequence[Atom]:
        op, args = stmt.op, tuple([env.get(atom, atom) for atom in stmt.args])
        if isinstance(op, If) and isinstance(condition := self.known(args[0]), Const):
            return self.replay(stmt.blocks[not condition.value], env, fresh)
        blocks = tuple([self._nested(stmt, args, k, env, fresh) for k in range(len(stmt.blocks))])
        results = tuple([var.copy() for var in stmt.results]) if fresh else stmt.results
        new = Stmt(op, args, blocks, results, self.where)
        for rule in self.rules.get(type(op), ()):
            if (replaced := rule(new, self)) is not None:
                return replaced
        if isinstance(op, _PURE):
            name = None if fresh and isinstance(op, Slice) else results[0]
            return [self.pure(op, args, results[0].type, name)]
        if isinstance(op, Check):
            self.check(args[0], op.failure, args[1:])
            return ()
        return self.append(new)

    def _nested(
        self, stmt: Stmt, args: Sequence[Atom], number: int, env: Env, fresh: bool
    ) -> Block:
        block = stmt.blocks[number]
        params = tuple([var.copy() for var in block.params]) if fresh else block.params
        env.update(zip(block.params, params))
        with self.inside(Scope(params, repeats=bool(params))) as scope:
            if isinstance(stmt.op, If):
                self.assume(args[0], number == 0)
            self.enter(stmt, args, block, params)
            return self.finish(scope.block(self.replay(block, env, fresh)))


def renamed(block: Block, params: tuple[Var, ...]) -> Block:
    """A copy of a closed block that takes `params`, and shares no other name with it."""
    copier = Rewriter()
    with copier.inside(Scope(params)) as scope:
        return scope.block(copier.inline(block, params))


def same_block(a: Block, b: Block) -> bool:
    """Whether two blocks are the same, names included."""
    if (a.params, a.results, len(a.stmts)) != (b.params, b.results, len(b.stmts)):
        return False
    for x, y in zip(a.stmts, b.stmts):
        if x.args != y.args or x.results != y.results or (x.op is not y.op and x.op != y.op):
            return False
        if x.blocks and not all(map(same_block, x.blocks, y.blocks)):
            return False
    return True


def alike(a: Block, b: Block, names: Env) -> bool:
    """Whether two blocks differ only in the names that they bind. `names` gains those of `b`."""
    names.update(zip(b.params, a.params))
    if len(a.stmts) != len(b.stmts):
        return False
    for x, y in zip(a.stmts, b.stmts):
        if x.op != y.op or x.args != tuple(names.get(arg, arg) for arg in y.args):
            return False
        if not all(alike(p, q, names) for p, q in zip(x.blocks, y.blocks)):
            return False
        names.update(zip(y.results, x.results))
    return a.results == tuple(names.get(atom, atom) for atom in b.results)


def substitute(block: Block, env: Mapping[Atom, Atom]) -> Block:
    """`block` with names replaced, and without the statements that bound them."""
    stmts = [
        Stmt(
            stmt.op,
            tuple([env.get(atom, atom) for atom in stmt.args]),
            tuple([substitute(inner, env) for inner in stmt.blocks]),
            stmt.results,
            stmt.where,
        )
        for stmt in block.stmts
        if not (stmt.results and stmt.results[0] in env)
    ]
    return Block(block.params, tuple(stmts), tuple([env.get(a, a) for a in block.results]))
