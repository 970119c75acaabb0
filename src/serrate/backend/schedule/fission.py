"""The split loop within a row: costly math that needs no carried state runs first, in vectors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import takewhile

from serrate.ir.builder import Scope
from serrate.ir.nodes import (
    TRUE,
    Atom,
    Block,
    Check,
    If,
    Load,
    Loop,
    Map,
    Prim,
    Slice,
    Span,
    Stmt,
    element,
    free_vars,
    walk,
)
from serrate.ir.types import Buffer
from serrate.passes.rewrite import Env, Rewriter
from serrate.passes.survey import cost, has_math, leading_to, outer_loops

_WORTH_SPLITTING = 20  # additions: one call of the math library
_CHEAP = 3  # additions
_TILE = 1024  # trips, so that scratch stays small however long the loop


def parts(loop: Stmt) -> tuple[Block, Block] | None:
    """A loop's stateless part, which yields what the rest needs, and the rest; if that pays."""
    if loop.blocks[0].results[0] is not TRUE:
        return None
    body = _with_previous_read_again(loop)
    stateful: set[Atom] = set(body.params[1:])
    ahead: list[Stmt] = []
    rest: list[Stmt] = []
    guarded = True  # until a check stays behind, which later loads may rely on
    for inner in body.stmts:
        reads = guarded and _only_reads(inner)
        if (reads or isinstance(inner.op, Prim | Check)) and stateful.isdisjoint(free_vars(inner)):
            ahead.append(inner)
        else:
            rest.append(inner)
            stateful.update(inner.results)
            guarded &= not any(isinstance(s.op, Check) for s in walk(Block((), (inner,), ())))
    needed = {*body.results, *(var for inner in rest for var in free_vars(inner))}
    passed = [var for inner in ahead for var in inner.results if var in needed]
    if any(isinstance(var.type, Buffer) for var in passed):
        return None
    first = Block(body.params[:1], tuple(ahead), tuple(passed))
    return (first, body._replace(stmts=tuple(rest))) if cost(first) >= _WORTH_SPLITTING else None


def _only_reads(stmt: Stmt) -> bool:
    if isinstance(stmt.op, If):
        return all(_only_reads(inner) for arm in stmt.blocks for inner in arm.stmts)
    is_read = isinstance(stmt.op, Load | Span | Slice) and stmt.args[0].frozen
    return is_read or isinstance(stmt.op, Prim)


def _with_previous_read_again(loop: Stmt) -> Block:
    """The loop's body, in which state that only remembers the last element is not read."""
    body, r = loop.blocks[0], Rewriter()
    recipes: dict[Atom, tuple[Block, Atom]] = {}
    unguarded = set(takewhile(_only_reads, body.stmts))
    for param, first, following in zip(body.params[1:], loop.args[1:], body.results[1:]):
        recipe = leading_to(body, following)
        reads = {following, *(atom for stmt in recipe.stmts for atom in free_vars(stmt))}
        is_cheap = unguarded.issuperset(recipe.stmts) and 0 < cost(recipe) <= _CHEAP
        if is_cheap and reads.isdisjoint(body.params[1:]) and not isinstance(param.type, Buffer):
            recipes[param] = recipe, first
    if not recipes or loop.op != Loop() or not has_math(body):
        return body
    with r.inside(Scope(body.params)) as scope:
        i = body.params[0]
        again = r.branch(
            r.prim("lt", 0, i),
            lambda: [r.inline(recipe, [r.sub(i, 1)])[0] for recipe, _ in recipes.values()],
            lambda: [first for _, first in recipes.values()],
        )
        return scope.block(r.replay(body, dict(zip(recipes, again)), fresh=False))


def is_mostly_stateless(loop: Stmt) -> bool:
    if len(inner := outer_loops(loop.blocks[0])) == 1 and not has_math(_without(loop, inner[0])):
        return is_mostly_stateless(inner[0])
    found = parts(loop) if isinstance(loop.op, Loop) else None
    return found is not None and cost(found[0]) > 8 * max(cost(found[1]), 6)


def _without(loop: Stmt, inner: Stmt) -> Block:
    return Block((), tuple(stmt for stmt in loop.blocks[0].stmts if stmt is not inner), ())


def split_loop(
    stmt: Stmt, r: Rewriter, vector_map: Callable[[Block], Map]
) -> Sequence[Atom] | None:
    if (found := parts(stmt)) is None:
        return None
    first, rest = found
    passed = first.results
    count = stmt.args[0]

    def tile(t: Atom, *state: Atom) -> list[Atom]:
        start = r.mul(t, _TILE)
        size = r.prim("min", r.sub(count, start), _TILE)
        buffers = [r.alloc(element(var), size) for var in passed]

        def compute(i: Atom) -> None:
            for buffer, value in zip(buffers, r.inline(first, [r.add(start, i)])):
                r.store(buffer, i, value)

        def carry(i: Atom, *state: Atom) -> list[Atom]:
            env: Env = {var: r.load(buffer, i) for var, buffer in zip(passed, buffers)}
            return r.inline(rest, [r.add(start, i), *state], env)

        r.map(size, compute, vector_map(first))
        return [TRUE, *r.loop(size, state, carry, stmt.op)]

    tiles = r.add(r.prim("floordiv", r.sub(r.prim("max", count, 0), 1), _TILE), 1)
    return r.loop(tiles, stmt.args[1:], tile, stmt.op)
