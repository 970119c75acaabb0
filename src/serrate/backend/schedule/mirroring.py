"""Makes a loop that walks down a row count backward, so that lanes read the same place of each."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

from serrate.ir.builder import Scope
from serrate.ir.nodes import TRUE, Atom, Func, Load, Loop, Prim, Stmt, Store, const, walk
from serrate.passes.ranges import NOTHING, Ranges

_SHIFTS = range(-3, 5)  # from the place that the backward counter names


def mirror_loops(func: Func) -> Func:
    loops = [stmt for stmt in walk(func.body) if stmt.op == Loop()]
    return Ranges({Loop: [_mirror]}).run(func) if any(map(_counts_down, loops)) else func


def _counts_down(loop: Stmt) -> bool:
    trip = loop.blocks[0]
    return trip.results[0] is TRUE and any(
        (stmt.op, stmt.args) == (Prim("mul"), (trip.params[0], const(-1)))
        or (stmt.op == Prim("sub") and stmt.args[1] is trip.params[0])
        for stmt in trip.stmts
    )


def _mirror(stmt: Stmt, r: Ranges) -> Sequence[Atom] | None:
    if stmt.op != Loop() or not _counts_down(stmt):
        return None
    count, trip = stmt.args[0], stmt.blocks[0]
    places = dict.fromkeys(s.args[1] for s in walk(trip) if isinstance(s.op, Load | Store))
    shifts: dict[Atom, int] = {}
    with r.inside(Scope(trip.params)):
        r.enter(stmt, stmt.args, trip, trip.params)
        r.note(r.sum_of(count).minus(1))
        backward = r.sum_of(count).minus(1).minus(r.sum_of(trip.params[0]))
        rising = [at for at in places if r.sum_of(at).terms.get(trip.params[0], 0) > 0]
        for place, shift in product(places, _SHIFTS):
            gap = r.sum_of(place).minus(backward).minus(shift)
            if trip.params[0] not in gap.terms and r.proves(gap) and r.proves(NOTHING.minus(gap)):
                shifts[place] = shift
    own = {var for inner in trip.stmts for var in inner.results}
    shifts = {place: shift for place, shift in shifts.items() if place in own}
    if len(shifts) <= len(rising):
        return None

    def mirrored(i: Atom, *state: Atom) -> list[Atom]:
        known = {place: r.add(i, shift) for place, shift in shifts.items()}
        return r.inline(trip, [r.sub(r.sub(count, 1), i), *state], known)

    return r.loop(count, stmt.args[1:], mirrored, Loop(backward=True))
