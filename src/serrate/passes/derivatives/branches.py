"""Reverses a branch, with a branch that yields what its arms give to the outside."""

from __future__ import annotations

from functools import partial

from serrate.ir.builder import Scope
from serrate.ir.nodes import Atom, Block, If, const, element
from serrate.passes.derivatives import deferral
from serrate.passes.derivatives.backward import Reversal
from serrate.passes.derivatives.cotangents import Element, Place
from serrate.passes.derivatives.forward import Step


def reverse_branch(r: Reversal, step: Step) -> None:
    stmt, condition = step.stmt, r.value(step.stmt.args[0])
    cotangents = [r.take(var) for var in stmt.results]
    deferred = deferral.likely(r, step.movable, cotangents)
    arms: list[tuple[Scope, list[Atom], dict[Place, Atom]]] = []
    for holds, arm in zip((True, False), stmt.blocks):
        known = {} if deferred else r.kept_results(arm, arm.results, stmt.results)
        with r.again(arm, bool(deferred)), r.inside(Scope()) as scope:
            r.assume(condition, holds)
            r.open_level(arm, ())
            r.sweep(arm, partial(r.give_all, arm.results, cotangents), known)
            passed = _close_arm(r, arm)
            arms.append((scope, list(map(r.value, arm.results if deferred else ())), passed))
    places = arms[0][2] | arms[1][2]
    zeros = {place: const(0, element(cotangent)) for place, cotangent in places.items()}
    blocks = [scope.block([*own, *(zeros | passed).values()]) for scope, own, passed in arms]
    r.where = stmt.where
    results = r.emit(If(), [condition], [atom.type for atom in blocks[0].results], blocks)
    if deferred:
        deferral.defer(r, deferred)
    for place, cotangent in zip(places, results[len(arms[0][1]) :]):
        r.give(place, cotangent)


def _close_arm(r: Reversal, arm: Block) -> dict[Place, Atom]:
    """The cotangents that the arm yields. It accumulates the others."""
    passed: dict[Place, Atom] = {}
    for place, cotangent in r.close_level(arm).items():
        if outer := r.passing(place):
            passed[outer] = r.add(passed[outer], cotangent) if outer in passed else cotangent
        elif isinstance(place, Element):
            r.accumulate(place, cotangent)
    return passed
