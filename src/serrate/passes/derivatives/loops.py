"""Reverses a loop, with one that makes the same trips in the opposite order."""

from __future__ import annotations

from functools import partial

from serrate.ir.builder import Scope
from serrate.ir.nodes import TRUE, Atom, Loop, Stmt, Var, const, element
from serrate.ir.types import I64, Buffer
from serrate.passes.derivatives import patterns
from serrate.passes.derivatives.backward import Reversal
from serrate.passes.derivatives.cotangents import Element, Place
from serrate.passes.derivatives.forward import Step
from serrate.passes.derivatives.iterations import reverse_iterations
from serrate.passes.derivatives.maps import count_ties, seed_fold, shared_among
from serrate.passes.derivatives.partials import is_extreme


def reverse_loop(r: Reversal, step: Step) -> None:
    if folds := patterns.as_folds(step.stmt):
        _reverse_folds(r, step.stmt, folds)
    else:
        _reverse_trips(r, step)


def _reverse_folds(r: Reversal, loop: Stmt, folds: patterns.Folds) -> None:
    count, set_aside = r.trips_of(loop), r.levels[-1].set_aside
    seeds = []
    states = zip(folds.kinds, folds.body.results, loop.args[1:], loop.results)
    for kind, term, first, result in states:
        for share in r.take(result):
            if kind != "add":
                extreme = r.value(result)
                is_first = r.cast(is_extreme(r, r.value(first), extreme), element(share))
                ties = r.add(count_ties(r, count, folds.body, term, extreme), is_first)
                share = shared_among(r, share, ties)
            seed_fold(r, kind, first, result, share)
            if result in set_aside:
                set_aside[result] = share
            else:
                seeds.append((kind, term, result, share))

    def seed(_: Atom) -> None:
        for each in seeds:
            seed_fold(r, *each)

    if seeds:
        reverse_iterations(r, count, folds.body, seed)


def _reverse_trips(r: Reversal, step: Step) -> None:
    """The loop carries the cotangents of the state, and totals of those of what all trips read."""
    stmt, body, outer = step.stmt, step.stmt.blocks[0], r.levels[-1]
    assert isinstance(stmt.op, Loop)
    trips = r.value(step.trips)
    slots = [k for k, param in enumerate(body.params[1:]) if param in r.active]
    state = [r.take_one(stmt.results[k]) for k in slots]
    carried, i = [Var(atom.type) for atom in state], Var(I64, "i")
    totals: list[Place] = []
    rows: list[tuple[Atom, Atom]] = []
    with r.again(body), r.inside(Scope((i, *carried), repeats=True)) as scope:
        known = {atom: read(r, r.value, i) for atom, read in step.readers.items()}
        level = r.open_level(body, [i, *(known[param] for param in body.params[1:])])
        for param in body.params[1:]:
            if isinstance(param.type, Buffer):
                level.sizes[param] = r.defs[known[param]].args[2]
        yielded = [body.results[1 + k] for k in slots]
        r.sweep(body, partial(r.give_all, yielded, [[var] for var in carried]), known)
        results = [r.take_one(body.params[1 + k]) for k in slots]
        for place, cotangent in r.close_level(body).items():
            if passed := r.passing(place):
                scope.params += (total := Var(cotangent.type),)
                r.depths[total] = level.depth
                totals.append(passed)
                state.append(const(0, element(total)))
                results.append(r.add(total, cotangent))
            elif isinstance(place, Element) and _covers(r, place, i, trips):
                with r.emitting_at(outer):
                    values = r.alloc(element(cotangent), r.size_of(place.buffer))
                r.store(values, i, cotangent)
                rows.append((place.buffer, values))
            elif isinstance(place, Element):
                r.accumulate(place, cotangent)
    r.where, types = stmt.where, [atom.type for atom in state]
    op, block = Loop(backward=not stmt.op.backward), scope.block([TRUE, *results])
    final = r.emit(op, [trips, *state], types, [block])
    r.give_all([stmt.args[1 + k] for k in slots], [[var] for var in final])
    for place, cotangent in zip(totals, final[len(slots) :]):
        r.give(place, cotangent)
    for row, cotangent in rows:
        r.give_whole(row, [cotangent])


def _covers(r: Reversal, place: Element, i: Atom, trips: Atom) -> bool:
    """Whether a loop reads all of a row in turn, and so can write the row's whole cotangent."""
    row, level = place.buffer, r.levels[-1]
    is_own = r.homes[row] is level and (row in level.pieces or not r.parent(row))
    return is_own and place.position is i and r.same_length(trips, r.size_of(row))
