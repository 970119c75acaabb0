"""Makes one loop of those that reduce each coordinate of a row of points, so it is read once."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from serrate.ir.nodes import (
    TRUE,
    Atom,
    Block,
    Const,
    Func,
    Load,
    Loop,
    Map,
    Prim,
    Slice,
    Stmt,
    const,
    free_vars,
    walk,
)
from serrate.passes.rewrite import Env, Rewriter

MOST_COORDINATES = 4


def join_coordinates(func: Func) -> Func:
    return Rewriter({Map: [_joined]}).run(func) if any(map(_is_apart, walk(func.body))) else func


def _is_apart(stmt: Stmt) -> bool:
    """Whether this is a map of a few iterations, each with loops of one count that only read."""
    if not (isinstance(stmt.op, Map) and set(stmt.op.outputs) == {"each"}):
        return False
    if not (isinstance(width := stmt.args[0], Const) and 1 < width.value <= MOST_COORDINATES):
        return False
    loops = [inner for inner in stmt.blocks[0].stmts if inner.op == Loop()]
    others = [inner for inner in walk(stmt.blocks[0]) if inner not in loops]
    if not loops or not all(isinstance(inner.op, Prim | Load | Slice) for inner in others):
        return False
    outside = free_vars(stmt)
    return all(loop.args[0] in outside and loop.blocks[0].results[0] is TRUE for loop in loops)


def _joined(stmt: Stmt, r: Rewriter) -> Sequence[Atom] | None:
    (width, *_), body = stmt.args, stmt.blocks[0]
    if not _is_apart(stmt):
        return None
    assert isinstance(width, Const)
    envs: list[Env] = [{body.params[0]: const(k)} for k in range(width.value)]

    def trip(loop: Stmt, i: Atom, *state: Atom) -> list[Atom]:
        size, following = len(loop.results), list[Atom]([TRUE])
        for k, env in enumerate(envs):
            following += r.inline(loop.blocks[0], [i, *state[k * size : (k + 1) * size]], env)[1:]
        return following

    for inner in body.stmts:
        if isinstance(inner.op, Loop):
            firsts = [env.get(atom, atom) for env in envs for atom in inner.args[1:]]
            lasts = iter(r.loop(inner.args[0], firsts, partial(trip, inner)))
            for env in envs:
                env.update(zip(inner.results, lasts))
        else:
            for env in envs:
                r.replay(Block((), (inner,), ()), env, fresh=True)

    def coordinate(atom: Atom, j: Atom) -> Atom:
        chosen, *others = (env.get(atom, atom) for env in envs)
        for k, other in enumerate(others, 1):
            chosen = r.select(r.prim("eq", j, k), other, chosen)
        return chosen

    buffers = [r.tabulate(width, partial(coordinate, atom)) for atom in body.results]
    for buffer, old in zip(buffers, stmt.results):
        buffer.frozen = old.frozen
    return buffers
