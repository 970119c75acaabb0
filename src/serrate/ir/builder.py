"""Builds blocks, doing on the way what needs no analysis.

Each scalar op is simplified, shared with an equal one that is in scope, and placed outside the
loops that it does not depend on. Conditions known from a branch or a check become constants.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from serrate.errors import Position
from serrate.ir import prims
from serrate.ir.algebra import simplified
from serrate.ir.nodes import (
    FALSE,
    TRUE,
    ZERO,
    Alloc,
    Atom,
    Block,
    Check,
    Const,
    If,
    Load,
    Loop,
    Map,
    Op,
    Output,
    Prim,
    Resize,
    Size,
    Slice,
    Span,
    Stmt,
    Store,
    Var,
    const,
    element,
)
from serrate.ir.types import BOOL, I64, Scalar, Type

Operand = Atom | int | float
_prim = cache(Prim)


@dataclass(eq=False)
class Scope:
    """A block under construction."""

    params: tuple[Var, ...] = ()
    repeats: bool = False
    stmts: list[Stmt] = field(default_factory=list)
    shared: list[Any] = field(default_factory=list)  # its keys in `Builder.table`

    def block(self, results: Sequence[Atom] = ()) -> Block:
        return Block(self.params, tuple(self.stmts), tuple(results))


class Builder:
    def __init__(self) -> None:
        self.scopes = [Scope()]
        self.table: dict[Any, Any] = {}  # (op, args) to results, and conditions to their values
        self.defs: dict[Atom, Stmt] = {}
        self.depths: dict[Atom, int] = {}
        self.where: Position | None = None

    # ---- Scopes ----

    @contextmanager
    def inside(self, scope: Scope) -> Iterator[Scope]:
        """Add to `scope`. It can be entered again later, to add more."""
        self.open(scope)
        try:
            yield scope
        finally:
            self.close()

    def open(self, scope: Scope) -> None:
        for param in scope.params:
            self.depths[param] = len(self.scopes)
        self.scopes.append(scope)

    def close(self) -> None:
        scope = self.scopes.pop()
        for key in scope.shared:
            self.table.pop(key, None)
        scope.shared.clear()

    def depth(self, atom: Atom) -> int:
        """How many blocks lie around the definition of `atom`."""
        return self.depths.get(atom, 0)

    def remember(self, key: Any, value: Any, depth: int = -1) -> None:
        if key not in self.table:
            self.table[key] = value
            self.scopes[depth].shared.append(key)

    def known(self, atom: Atom) -> Atom:
        """`atom`, or the constant that it is known to be here."""
        found: Atom = self.table.get(atom, atom)
        return found

    def assume(self, condition: Atom, holds: bool = True) -> None:
        """For the rest of the current scope, `condition` is `holds`."""
        pending = [(condition, holds)]
        while pending:
            condition, holds = pending.pop()
            if isinstance(condition, Const) or condition in self.table:
                continue
            self.remember(condition, TRUE if holds else FALSE)
            self.learn(condition, holds)
            name, args = self.prim_of(condition)
            if name == "not" or name == ("and" if holds else "or"):
                pending += [(arg, holds != (name == "not")) for arg in args]

    def learn(self, condition: Atom, holds: bool) -> None:
        """A hook for range analysis."""

    def prim_of(self, atom: Atom) -> tuple[str, tuple[Atom, ...]]:
        """The name and operands of the scalar op that defines `atom`, if one does."""
        stmt = self.defs.get(atom)
        return (stmt.op.name, stmt.args) if stmt and isinstance(stmt.op, Prim) else ("", ())

    def under_views(self, view: Atom) -> tuple[Atom, list[Atom]]:
        """The buffer that this is a view of, and the starts that add up to its place there."""
        starts = []
        while (source := self.defs.get(view)) and isinstance(source.op, Slice):
            view = source.args[0]
            starts.append(source.args[1])
        return view, starts

    # ---- Statements ----

    def append(self, stmt: Stmt, depth: int = -1) -> tuple[Var, ...]:
        depth %= len(self.scopes)
        self.scopes[depth].stmts.append(stmt)
        for result in stmt.results:
            self.defs[result], self.depths[result] = stmt, depth
        return stmt.results

    def emit(
        self, op: Op, args: Sequence[Atom], types: Sequence[Type] = (), blocks: Sequence[Block] = ()
    ) -> tuple[Var, ...]:
        results = tuple(map(Var, types))
        return self.append(Stmt(op, tuple(args), tuple(blocks), results, self.where))

    def pure(self, op: Op, args: tuple[Atom, ...], type_: Type, name: Var | None = None) -> Atom:
        """An op with one result and no effect. A pass gives the `name` that it had before."""
        if isinstance(op, Prim):
            if args[0].type is BOOL:
                args = tuple(map(self.known, args))
            if (simpler := simplified(self, op, args)) is not None:
                return self.known(simpler)
        elif isinstance(op, Span) and args[2] is ZERO:
            return ZERO
        elif isinstance(op, Load) and not args[0].frozen:
            return self.append(Stmt(op, args, (), (name or Var(type_),), self.where))[0]
        key = (op, args)
        if (found := self.table.get(key)) is not None:
            return self.known(found)
        name = name or Var(type_, frozen=args[0].frozen)
        depth = self._earliest_depth(op, args) if isinstance(op, Prim) else -1
        self.append(Stmt(op, args, (), (name,), self.where), depth)
        self.remember(key, name, depth)
        return name

    def _earliest_depth(self, op: Prim, args: tuple[Atom, ...]) -> int:
        """Outside each loop that the op does not depend on, but a costly op stays in its branch."""
        best = len(self.scopes) - 1
        for depth in range(best, max(map(self.depth, args)), -1):
            if self.scopes[depth].repeats:
                best = depth - 1
            elif prims.cost(op, args) > 1:
                break
        return best

    def prim(self, name: str, *operands: Operand) -> Atom:
        """Python numbers take the type of the other operands, or int64."""
        typed = [a for a in operands[name == "select" :] if isinstance(a, Var | Const)]
        type_ = element(typed[0]) if typed else I64
        args = tuple(a if isinstance(a, Var | Const) else const(a, type_) for a in operands)
        op = _prim(name)
        return self.pure(op, args, prims.result_type(op, args))

    def cast(self, atom: Atom, to: Scalar) -> Atom:
        return atom if atom.type is to else self.pure(_prim("cast", to), (atom,), to)

    def bitcast(self, atom: Atom, to: Scalar) -> Atom:
        return self.pure(_prim("bitcast", to), (atom,), to)

    def add(self, a: Operand, b: Operand) -> Atom:
        return self.prim("add", a, b)

    def sub(self, a: Operand, b: Operand) -> Atom:
        return self.prim("sub", a, b)

    def mul(self, a: Operand, b: Operand) -> Atom:
        return self.prim("mul", a, b)

    def select(self, condition: Atom, a: Operand, b: Operand) -> Atom:
        return self.prim("select", condition, a, b)

    def negate(self, condition: Atom) -> Atom:
        return self.prim("not", condition)

    def both(self, a: Atom, b: Atom) -> Atom:
        return self.prim("and", a, b)

    def either(self, a: Atom, b: Atom) -> Atom:
        return self.prim("or", a, b)

    def size_product(self, a: Atom, b: Atom) -> Atom:
        """The product of two lengths. One that would wrap is instead too large to allocate."""
        return self.select(self.prim("mul_overflows", a, b), I64.high, self.mul(a, b))

    def check(self, ok: Atom, failure: int, details: Sequence[Atom] = ()) -> None:
        ok = self.known(ok)
        if ok is not TRUE:
            self.emit(Check(failure), (ok, *details))
            self.assume(ok)

    def alloc(self, type_: Scalar, length: Atom) -> Var:
        return self.emit(Alloc(type_), [length], [type_.buffer])[0]

    def resize(self, buffer: Atom, length: Atom) -> Var:
        return self.emit(Resize(), [buffer, length], [buffer.type])[0]

    def load(self, buffer: Atom, index: Atom) -> Atom:
        return self.pure(Load(), (buffer, index), element(buffer))

    def store(self, buffer: Atom, index: Atom, value: Atom) -> None:
        self.emit(Store(), [buffer, index, value])

    def size(self, buffer: Atom) -> Atom:
        return self.emit(Size(), [buffer], [I64])[0]

    def slice(self, buffer: Atom, start: Atom, length: Atom, *piece: Atom) -> Atom:
        return self.pure(Slice(), (buffer, start, length, *piece), buffer.type)

    def span(self, offsets: Atom, first: Atom, count: Atom) -> Atom:
        return self.pure(Span(), (offsets, first, count), I64)

    # ---- Control flow, with Python functions for the blocks ----

    def branch(
        self,
        condition: Atom,
        then: Callable[[], Sequence[Atom]],
        otherwise: Callable[[], Sequence[Atom]] = tuple,
    ) -> Sequence[Atom]:
        condition = self.known(condition)
        if isinstance(condition, Const):
            return (then if condition.value else otherwise)()
        blocks = []
        for holds, arm in ((True, then), (False, otherwise)):
            with self.inside(Scope()) as scope:
                self.assume(condition, holds)
                blocks.append(scope.block(arm()))
        return self.emit(If(), [condition], [atom.type for atom in blocks[0].results], blocks)

    def loop(
        self,
        count: Atom,
        state: Sequence[Atom],
        body: Callable[..., Sequence[Atom]],
        like: Op | None = None,
    ) -> tuple[Var, ...]:
        """`body(i, *state)` returns `(go_on, *state)`. The direction is that of `like`."""
        types = [atom.type for atom in state]
        with self.inside(Scope((Var(I64, "i"), *map(Var, types)), repeats=True)) as scope:
            block = scope.block(body(*scope.params))
        return self.emit(like or Loop(), [count, *state], types, [block])

    def map(
        self, count: Atom, body: Callable[[Atom], Sequence[Output] | None], like: Op | None = None
    ) -> tuple[Var, ...]:
        """`body(i)` returns the outputs. The schedule is that of `like`."""
        with self.inside(Scope((Var(I64, "i"),), repeats=True)) as scope:
            outputs = body(scope.params[0]) or ()
        return self.append(map_statement(count, scope, outputs, self.where, like))

    def load_or_zero(self, buffer: Atom, index: Atom, length: Atom) -> Atom:
        is_there, zero = self.prim("in_range", index, length), const(0, element(buffer))
        return self.branch(is_there, lambda: [self.load(buffer, index)], lambda: [zero])[0]

    def tabulate(self, count: Atom, value: Callable[[Atom], Atom]) -> Var:
        return self.map(count, lambda i: [Output("each", (value(i),))])[0]

    def copy(self, source: Atom, target: Atom, length: Atom) -> None:
        self.map(length, lambda i: self.store(target, i, self.load(source, i)))


def map_statement(
    count: Atom,
    scope: Scope,
    outputs: Sequence[Output],
    where: Position | None,
    like: Op | None = None,
    results: Sequence[Var] | None = None,
) -> Stmt:
    like = like or Map()
    assert isinstance(like, Map)
    op = replace(like, outputs=tuple(output.kind for output in outputs))
    block = scope.block([atom for output in outputs for atom in output.atoms])
    if results is None:
        results = [Var(output.type, frozen=output.kind == "offsets") for output in outputs]
    return Stmt(op, (count,), (block,), tuple(results), where)
