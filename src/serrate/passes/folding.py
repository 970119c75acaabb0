"""Turns a loop that only counts, sums integers or keeps their extremes into a map.

Such folds have no order, so vectors may run along them. Float sums do have one, and stay loops.
"""

from __future__ import annotations

from collections.abc import Sequence

from serrate.ir.nodes import (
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
from serrate.passes.ranges import Ranges

_KINDS = {"add": "add", "sub": "add", "min": "min", "max": "max", "and": "and", "or": "or"}


def loop_of_folds(stmt: Stmt, r: Ranges) -> Sequence[Atom] | None:
    count, firsts, body = stmt.args[0], stmt.args[1:], stmt.blocks[0]
    if body.results[0] is not TRUE or not firsts:
        return None
    if any(isinstance(first.type, Buffer) or first.type.is_float for first in firsts):
        return None
    if not all(isinstance(s.op, Prim | Load | Span | Slice | Check | If | Map) for s in walk(body)):
        return None
    kinds = [_fold_kind(body, k) for k in range(1, len(body.params))]
    if not all(kinds) or not r.is_modest(count):
        return None

    def trip(i: Atom) -> list[Output]:
        blank = [const(fold_identity(k, element(a)), element(a)) for k, a in zip(kinds, firsts)]
        return [Output(k, (term,)) for k, term in zip(kinds, r.inline(body, [i, *blank])[1:])]

    totals = r.map(r.prim("max", count, ZERO), trip)
    return [r.prim(kind, first, total) for kind, first, total in zip(kinds, firsts, totals)]


def _fold_kind(body: Block, position: int) -> str:
    """The one op by which every path extends this state, if nothing else reads it."""
    state, following = body.params[position], body.results[position]
    others = [atom for k, atom in enumerate(body.results) if k != position]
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
