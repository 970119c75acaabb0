"""The split loop within a row: costly math that needs no carried state runs first, in vectors."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from serrate.ir.nodes import (
    TRUE,
    Atom,
    Block,
    Check,
    Const,
    Map,
    Prim,
    Stmt,
    element,
    free_vars,
    walk,
)
from serrate.ir.types import Buffer
from serrate.passes.previous import forgetful_body, only_reads, remembered
from serrate.passes.rewrite import Env, Rewriter
from serrate.passes.survey import cost, has_math, outer_loops

_WORTH_SPLITTING = 20  # additions: one call of the math library
_TILE = 1024  # trips, so that scratch stays small however long the loop


def parts(loop: Stmt) -> tuple[Block, Block] | None:
    """A loop's stateless part, which yields what the rest needs, and the rest; if that pays."""
    if loop.blocks[0].results[0] is not TRUE:
        return None
    body = forgetful_body(loop, remembered(loop) if has_math(loop.blocks[0]) else {})
    stateful: set[Atom] = set(body.params[1:])
    ahead: list[Stmt] = []
    rest: list[Stmt] = []
    guarded = True  # until a check stays behind, which later loads may rely on
    for inner in body.stmts:
        reads = guarded and only_reads(inner)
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


def is_mostly_stateless(loop: Stmt) -> bool:
    if isinstance(loop.op, Map):
        return not isinstance(loop.args[0], Const)
    inner = outer_loops(loop.blocks[0])
    rest = Block((), tuple(stmt for stmt in loop.blocks[0].stmts if stmt not in inner), ())
    if inner and not has_math(rest):
        return all(map(is_mostly_stateless, inner))
    found = parts(loop)
    return found is not None and cost(found[0]) > 8 * max(cost(found[1]), 6)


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
