"""State that only remembers the last element can be read again, so that no trip waits for it."""

from __future__ import annotations

from itertools import takewhile

from serrate.ir.builder import Scope
from serrate.ir.nodes import Atom, Block, If, Load, Loop, Prim, Slice, Span, Stmt, free_vars
from serrate.ir.types import Buffer
from serrate.passes.rewrite import Rewriter
from serrate.passes.survey import cost, leading_to

_CHEAP = 6  # additions


def only_reads(stmt: Stmt) -> bool:
    if isinstance(stmt.op, If):
        return all(only_reads(inner) for arm in stmt.blocks for inner in arm.stmts)
    is_read = isinstance(stmt.op, Load | Span | Slice) and stmt.args[0].frozen
    return is_read or isinstance(stmt.op, Prim)


def remembered(loop: Stmt) -> dict[int, Block]:
    """For each such state, by its position, how a trip computes it from its number alone."""
    body, recipes = loop.blocks[0], {}
    unguarded = set(takewhile(only_reads, body.stmts))
    for k in range(1, len(body.params)) if loop.op == Loop() else ():
        recipe = leading_to(body, body.results[k])
        reads = {body.results[k], *(atom for stmt in recipe.stmts for atom in free_vars(stmt))}
        is_cheap = unguarded.issuperset(recipe.stmts) and 0 < cost(recipe) <= _CHEAP
        is_number = not isinstance(body.params[k].type, Buffer)
        if is_cheap and is_number and reads.isdisjoint(body.params[1:]):
            recipes[k] = recipe
    return recipes


def state_before(r: Rewriter, loop: Stmt, recipes: dict[int, Block], trip: Atom) -> dict[int, Atom]:
    values = r.branch(
        r.prim("lt", 0, trip),
        lambda: [r.inline(recipe, [r.sub(trip, 1)])[0] for recipe in recipes.values()],
        lambda: [loop.args[k] for k in recipes],
    )
    return dict(zip(recipes, values))


def forgetful_body(loop: Stmt, recipes: dict[int, Block]) -> Block:
    """The loop's body, in which those states are not read."""
    body, r = loop.blocks[0], Rewriter()
    if not recipes:
        return body
    with r.inside(Scope(body.params)) as scope:
        before = state_before(r, loop, recipes, body.params[0])
        return scope.block(r.replay(body, {body.params[k]: v for k, v in before.items()}, False))
