"""Gives the ends of a row loops of their own, where neighbours are cut short or wrap around.

Between the ends, `x[max(0, i - 4) : i + 1]` has a constant width, and `x[(i + 1) % n]` and
`x[i - 1]` are at fixed distances from `x[i]`, so that vectors need not gather them.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from serrate.ir.nodes import TRUE, ZERO, Atom, Const, Func, Load, Loop, Prim, Stmt, walk
from serrate.passes.rewrite import Rewriter
from serrate.passes.survey import is_loop

_FURTHEST, _MOST_STATEMENTS = 16, 300


class _Neighbour(NamedTuple):
    """An integer that is `i + distance`, except in so many first and last trips."""

    distance: int
    before: int
    after: int


def split_off_ends(func: Func) -> Func:
    defs: dict[Atom, Stmt] = {var: stmt for stmt in walk(func.body) for var in stmt.results}
    has_ends = any(_neighbours(stmt, defs) for stmt in walk(func.body))
    return Rewriter({Loop: [_ends_apart]}).run(func) if has_ends else func


def _neighbours(loop: Stmt, defs: dict[Atom, Stmt]) -> dict[Atom, _Neighbour]:
    """Those that lead to the place of a read or to the count of an inner loop."""
    if loop.op != Loop() or loop.blocks[0].results[0] is not TRUE:
        return {}
    if isinstance(count := loop.args[0], Const) and count.value <= 2 * _FURTHEST:
        return {}
    stmts, wanted = list(walk(loop.blocks[0])), set[Atom]()
    found: dict[Atom, _Neighbour] = {}
    for stmt in reversed(stmts):
        if is_loop(stmt) or isinstance(stmt.op, Load):
            wanted.add(stmt.args[not is_loop(stmt)])
        elif isinstance(stmt.op, Prim) and stmt.results[0] in wanted:
            wanted.update(stmt.args)
            near = _neighbour(stmt, loop, defs)
            if near and 0 < max(near.before, near.after) <= _FURTHEST:
                found[stmt.results[0]] = near
    return found if len(stmts) <= _MOST_STATEMENTS else {}


def _neighbour(stmt: Stmt, loop: Stmt, defs: dict[Atom, Stmt]) -> _Neighbour | None:
    def distance(atom: Atom, base: Atom) -> int | None:
        (term, k), (other, shift) = _shifted(atom, defs), _shifted(base, defs)
        return k - shift if term is other else None

    assert isinstance(stmt.op, Prim)
    name, args, count = stmt.op.name, stmt.args, loop.args[0]
    if name == "select" and (test := defs.get(args[0])):  # a negative index counts from the end
        is_wrap = (test.op, test.args) == (Prim("lt"), (args[2], ZERO))
        name, args = "max" if is_wrap else "", test.args
    if name not in ("min", "max", "mod"):
        return None
    for place, end in (args,) if name == "mod" else (args, args[::-1]):
        k, spare = distance(place, loop.blocks[0].params[0]), distance(end, count)
        if k is not None and name == "max" and end is ZERO:
            return _Neighbour(k, -k, 0)
        if k is not None and name == "min" and spare is not None:
            return _Neighbour(k, 0, k - spare - 1)
        if k is not None and name == "mod" and spare is not None:
            return _Neighbour(k, -k, k - spare)
    return None


def _shifted(atom: Atom, defs: dict[Atom, Stmt]) -> tuple[Atom, int]:
    """A name, and the small constant that is added to it."""
    source = defs.get(atom)
    if source and source.op == Prim("add") and isinstance(shift := source.args[1], Const):
        return (source.args[0], shift.value) if abs(shift.value) <= _FURTHEST else (atom, 0)
    return atom, 0


def _ends_apart(loop: Stmt, r: Rewriter) -> Sequence[Atom] | None:
    if not (neighbours := _neighbours(loop, r.defs)):
        return None
    before = max(0, *(near.before for near in neighbours.values()))
    after = max(0, *(near.after for near in neighbours.values()))

    def trip(first: Atom | int, is_between: bool, i: Atom, *state: Atom) -> list[Atom]:
        index = r.add(i, first)
        known = {var: r.add(index, near.distance) for var, near in neighbours.items() if is_between}
        return r.inline(loop.blocks[0], [index, *state], known)

    count, state = r.prim("max", loop.args[0], 0), loop.args[1:]
    head, middle = r.prim("min", count, before), r.sub(count, before + after)
    with r.using({}):  # the loops inside have had their turn
        if before:
            state = r.loop(head, state, partial(trip, 0, False))
        state = r.loop(middle, state, partial(trip, before, True))
        if after:
            tail = r.prim("min", r.sub(count, head), after)
            state = r.loop(tail, state, partial(trip, r.sub(count, tail), False))
    return state
