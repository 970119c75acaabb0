"""Turns the way back of a table lookup inside out, so that it runs as the lookup itself does.

For each id, a row of the table is added to. With the columns outermost, each has a lane, the
cotangent stays in registers, and the rows of later ids are prefetched. Each element still gets its
additions in the order of the ids, so no bit changes.
"""

from __future__ import annotations

from collections.abc import Sequence

from serrate.ir.nodes import (
    REPEATED,
    TRUE,
    Accumulate,
    Alloc,
    Atom,
    Block,
    Check,
    Func,
    Load,
    Map,
    Prim,
    Stmt,
)
from serrate.passes.derivatives.handles import view_root
from serrate.passes.rewrite import Env, Rewriter
from serrate.passes.survey import accumulates, nested_maps


def exchange_scatters(func: Func) -> Func:
    """For a function whose maps have been marked as ordered or not."""
    if not accumulates(func.body):
        return func
    # A kernel stays as it is, since threads share its iterations.
    nested = {s.blocks[0].params for s in nested_maps(func.body) if s.op == Map(ordered=True)}

    def rule(stmt: Stmt, r: Rewriter) -> Sequence[Atom] | None:
        return _exchanged(stmt, r) if stmt.blocks[0].params in nested else None

    return Rewriter({Map: [rule]}).run(func)


def _exchanged(stmt: Stmt, r: Rewriter) -> Sequence[Atom] | None:
    (i,), (*ahead, columns), _ = stmt.blocks[0]
    if columns.op != Map() or not _adds_to_a_row(ahead, columns, r):
        return None
    (j,), inner, _ = columns.blocks[0]
    moving: set[Atom] = {i, *(var for each in ahead for var in each.results)}
    fixed, rest = list[Stmt](), list[Stmt]()
    for each in inner:
        is_fixed = moving.isdisjoint(each.args)
        (fixed if is_fixed else rest).append(each)
        moving.update(() if is_fixed else each.results)
    if columns.args[0] in moving or any(moving.isdisjoint(each.args) for each in ahead):
        return None

    def column(number: Atom) -> None:
        env: Env = {j: number}
        r.replay(Block((), tuple(fixed), ()), env, fresh=True)
        trip = Block((i,), (*ahead, *rest), (TRUE,))
        r.loop(stmt.args[0], [], lambda position: r.inline(trip, [position], env))

    return r.branch(r.prim("lt", 0, stmt.args[0]), lambda: r.map(columns.args[0], column))


def _adds_to_a_row(ahead: Sequence[Stmt], columns: Stmt, r: Rewriter) -> bool:
    """Whether the one effect is `table[row * width + j] += ...`, for each `j` below `width`."""
    (j,), inner, _ = columns.blocks[0]
    if not inner or not isinstance(inner[-1].op, Accumulate):
        return False
    table, index, _ = inner[-1].args
    for stmt in (*ahead, *inner[:-1]):
        is_apart = isinstance(stmt.op, Load) and _are_apart(stmt.args[0], table, r)
        is_guard = stmt.op == Check(REPEATED) and stmt in ahead
        if not (is_apart or is_guard or isinstance(stmt.op, Prim)):
            return False
    name, args = r.prim_of(index)
    if name != "add" or j not in args:
        return False
    name, factors = r.prim_of(args[args[0] is j])
    return name == "mul" and columns.args[0] in factors


def _are_apart(read: Atom, written: Atom, r: Rewriter) -> bool:
    roots = {view_root(buffer, r.defs) for buffer in (read, written)}
    made = [root for root in roots if root in r.defs and isinstance(r.defs[root].op, Alloc | Map)]
    return read.frozen or len(made) == 2
