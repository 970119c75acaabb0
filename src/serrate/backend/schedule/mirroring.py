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


def _shifts(loop: Stmt, r: Ranges) -> dict[Atom, int]:
    """How far each falling index is from `count - 1 - i`, unless as many indices rise."""
    trip, i = loop.blocks[0], loop.blocks[0].params[0]
    places = dict.fromkeys(s.args[1] for s in walk(trip) if isinstance(s.op, Load | Store))
    own = {var for stmt in trip.stmts for var in stmt.results}
    shifts: dict[Atom, int] = {}
    with r.inside(Scope(trip.params)):
        r.enter(loop, loop.args, trip, trip.params)
        last = r.sum_of(loop.args[0]).minus(1)
        r.note(last)
        rising = [place for place in places if r.sum_of(place).terms.get(i, 0) > 0]
        for place, shift in product(filter(own.__contains__, places), _SHIFTS):
            gap = r.sum_of(place).minus(last.minus(r.sum_of(i))).minus(shift)
            if i not in gap.terms and r.proves(gap) and r.proves(NOTHING.minus(gap)):
                shifts[place] = shift
    return shifts if len(shifts) > len(rising) else {}


def _mirror(stmt: Stmt, r: Ranges) -> Sequence[Atom] | None:
    if stmt.op != Loop() or not _counts_down(stmt):
        return None
    count, trip = stmt.args[0], stmt.blocks[0]
    if not (shifts := _shifts(stmt, r)):
        return None

    def mirrored(i: Atom, *state: Atom) -> list[Atom]:
        known = {place: r.add(i, shift) for place, shift in shifts.items()}
        return r.inline(trip, [r.sub(r.sub(count, 1), i), *state], known)

    return r.loop(count, stmt.args[1:], mirrored, Loop(backward=True))
