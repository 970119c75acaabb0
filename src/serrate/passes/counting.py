"""Finds the counters in loops that may end early, so that `while i < n` runs as a `for` would."""

from __future__ import annotations

from collections.abc import Sequence

from serrate.ir.nodes import (
    FALSE,
    FOREVER,
    TRUE,
    Atom,
    Const,
    Loop,
    Prim,
    Stmt,
    operands,
    walk,
)
from serrate.passes.ranges import Ranges
from serrate.passes.steps import REACH, Steps


def counters(stmt: Stmt, r: Ranges) -> Sequence[Atom] | None:
    """State that moves by one amount on each trip that goes on is found from the trip's number.

    Otherwise each trip would have to wait for the test that could have ended the one before.
    """
    body = stmt.blocks[0]
    if body.results[0] is TRUE or stmt.op != Loop():
        return None
    steps = Steps(stmt, going_on=True)
    ends = {k: steps.of_state(k) for k in range(1, len(body.params))}
    sizes = {k: step[0] for k, step in ends.items() if step and step[0] == step[1]}
    read = {*body.results, *(atom for s in walk(body) for atom in operands(s))} if sizes else ()
    if not (sizes := {k: size for k, size in sizes.items() if body.params[k] in read}):
        return None

    def trip(i: Atom, state: Sequence[Atom], known: dict[Atom, Atom]) -> list[Atom]:
        found = {k: r.add(stmt.args[k], r.mul(i, size)) for k, size in sizes.items()}
        return r.inline(body, [i, *(found.get(k, a) for k, a in enumerate(state, 1))], known)

    limit = _limit(stmt, steps, sizes, r) if stmt.args[0] is FOREVER else None
    if limit is None:
        return r.loop(stmt.args[0], stmt.args[1:], lambda i, *state: trip(i, state, {}))
    test, count = limit

    def within_limit(i: Atom, _: Atom, *state: Atom) -> list[Atom]:
        go_on, *following = trip(i, state, {test: TRUE})
        return [go_on, go_on, *following]

    ran_out, *last = r.loop(count, [TRUE, *stmt.args[1:]], within_limit)
    return r.branch(
        ran_out, lambda: r.inline(body, [count, *last], {test: FALSE})[1:], lambda: last
    )


def _limit(stmt: Stmt, steps: Steps, sizes: dict[int, int], r: Ranges) -> tuple[Atom, Atom] | None:
    """A test of a counter that each trip starts with and needs, and how many trips pass it."""
    body = stmt.blocks[0]
    # On trip `i`, each of these is `first + ahead + i * size`.
    moving: dict[Atom, tuple[Atom, int, int]] = {
        body.params[k]: (stmt.args[k], 0, size) for k, size in sizes.items() if size
    }
    for inner in body.stmts:
        if not isinstance(inner.op, Prim):
            break
        name, args = inner.op.name, inner.args
        if name == "add" and args[0] in moving and isinstance(args[1], Const):
            first, ahead, size = moving[args[0]]
            moving[inner.results[0]] = first, ahead + args[1].value, size
        if name not in ("lt", "le") or not steps.holding.get(inner.results[0]):
            continue
        for sign, (counter, bound) in ((1, args), (-1, args[::-1])):
            if counter not in moving or (bound not in moving and r.depth(bound) >= len(r.scopes)):
                continue
            first, ahead, size = moving[counter]
            bound, its_ahead, its_size = moving.get(bound, (bound, 0, 0))
            # A bound may come to meet the counter. One that fled might wrap around first.
            they_meet = size * sign > 0 >= its_size * sign
            lead, speed = ahead - its_ahead, abs(size - its_size)
            ends = (*r.interval(first), *r.interval(bound), abs(ahead) + abs(its_ahead), speed)
            if they_meet and max(map(abs, ends)) < 2 * REACH:
                gap = r.sub(bound, first) if sign > 0 else r.sub(first, bound)
                spare = speed - (name == "lt") - sign * lead
                count = r.prim("floordiv", r.add(gap, spare), speed)
                return inner.results[0], r.prim("max", count, 0)
    return None
