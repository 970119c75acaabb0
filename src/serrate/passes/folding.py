"""Turns a loop that only counts, sums integers or keeps their extremes into a map.

Such folds have no order, so vectors may run along them. Float sums do have one, and stay loops.
"""

from __future__ import annotations

from collections.abc import Sequence

from serrate.ir.nodes import (
    ONE,
    TRUE,
    ZERO,
    Atom,
    Block,
    Check,
    Const,
    If,
    Load,
    Map,
    Output,
    Prim,
    Slice,
    Span,
    Stmt,
    const,
    element,
    operands,
    walk,
)
from serrate.ir.prims import fold_identity
from serrate.ir.types import BOOL, Buffer
from serrate.passes.previous import remembered, state_before
from serrate.passes.ranges import Ranges

_KINDS = {"add": "add", "sub": "add", "min": "min", "max": "max", "and": "and", "or": "or"}


def loop_of_folds(stmt: Stmt, r: Ranges) -> Sequence[Atom] | None:
    count, body = stmt.args[0], stmt.blocks[0]
    if body.results[0] is not TRUE or all(element(first).is_float for first in stmt.args[1:]):
        return None
    if not all(isinstance(s.op, Prim | Load | Span | Slice | Check | If | Map) for s in walk(body)):
        return None
    recipes = remembered(stmt)
    kinds = {k: _fold_kind(body, k) for k in range(1, len(body.params)) if k not in recipes}
    if not (kinds and all(kinds.values()) and r.is_modest(count)):
        return None

    def trip(i: Atom) -> list[Output]:
        state = state_before(r, stmt, recipes, i) if recipes else {}
        for k, kind in kinds.items():
            state[k] = const(fold_identity(kind, element(stmt.args[k])), element(stmt.args[k]))
        terms = r.inline(body, [i, *(state[k] for k in sorted(state))])
        return [_output(kind, terms[k], r) for k, kind in kinds.items()]

    totals = r.map(r.prim("max", count, ZERO), trip)
    last = state_before(r, stmt, recipes, count) if recipes else {}
    last |= {k: r.prim(kinds[k], stmt.args[k], total) for k, total in zip(kinds, totals)}
    return [last[k] for k in sorted(last)]


def _output(kind: str, term: Atom, r: Ranges) -> Output:
    """A choice among zeros and ones is a count, which keeps vectors of bytes narrow."""

    def is_flag(atom: Atom, depth: int = 4) -> bool:
        name, args = r.prim_of(atom)
        is_choice = name == "select" and depth > 0
        return all(is_flag(a, depth - 1) for a in args[1:]) if is_choice else atom in (ZERO, ONE)

    def holds(atom: Atom) -> Atom:
        if isinstance(atom, Const):
            return const(atom.value, BOOL)
        condition, *arms = r.prim_of(atom)[1]
        return r.select(condition, *map(holds, arms))

    is_count = kind == "add" and is_flag(term)
    return Output("count", (holds(term),)) if is_count else Output(kind, (term,))


def _fold_kind(body: Block, position: int) -> str:
    """The one op by which every path extends this state, if nothing else reads it."""
    state, following = body.params[position], body.results[position]
    others = [atom for k, atom in enumerate(body.results) if k != position]
    if isinstance(state.type, Buffer) or state.type.is_float:
        return ""
    if isinstance(following, Const):  # a flag that says whether there was a trip
        is_read = state in others or any(state in operands(stmt) for stmt in walk(body))
        return "" if is_read or state.type is not BOOL else "or" if following.value else "and"
    partial: set[Atom] = {state}
    kinds: set[str] = set()

    def follows(block: Block) -> bool:
        return all(map(extends, block.stmts))

    def extends(stmt: Stmt) -> bool:
        if not all(map(follows, stmt.blocks)):
            return False
        held = [atom in partial for atom in operands(stmt)]
        if isinstance(stmt.op, If) and not held[0]:
            arms = zip(stmt.results, *(arm.results for arm in stmt.blocks))
            both = [var for var, a, b in arms if a in partial and b in partial]
            partial.update(both)
            return sum(held) == 2 * len(both)
        if not any(held):
            return True
        name = stmt.op.name if isinstance(stmt.op, Prim) else ""
        partial.update(stmt.results)
        if name in _KINDS:
            kinds.add(_KINDS[name])
            return held == [True, False] or (held == [False, True] and name != "sub")
        return name == "select" and held == [False, True, True]

    is_fold = follows(body) and following in partial and partial.isdisjoint(others)
    return kinds.pop() if is_fold and len(kinds) == 1 else ""
