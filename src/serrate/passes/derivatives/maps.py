"""Reverses a map: gives each iteration its share of the cotangents of the results."""

from __future__ import annotations

from functools import partial

from serrate.ir.nodes import ZERO, Atom, Block, Output, Var, const, element, map_outputs
from serrate.passes.derivatives import deferral
from serrate.passes.derivatives.backward import Parts, Reversal
from serrate.passes.derivatives.cotangents import Run
from serrate.passes.derivatives.forward import Step
from serrate.passes.derivatives.iterations import Known, nothing_known, reverse_iterations
from serrate.passes.derivatives.partials import is_extreme


def reverse_map(r: Reversal, step: Step) -> None:
    stmt, body, count = step.stmt, step.stmt.blocks[0], r.value(step.stmt.args[0])
    outputs, known = map_outputs(stmt), _kept_by_iterations(r, step)
    cotangents = {var: r.take(var) for var in stmt.results}
    for var, (kind, atoms) in outputs.items():
        if kind in ("min", "max") and cotangents[var]:
            ties = count_ties(r, count, body, atoms[0], r.value(var), known)
            cotangents[var] = [shared_among(r, cotangents[var][0], ties)]
    deferred = deferral.likely(r, step.movable, list(cotangents.values()))

    def seed(i: Atom) -> None:
        for var, parts in cotangents.items():
            if parts:
                _seed(r, var, outputs[var], parts, step, i)

    reverse_iterations(r, count, body, seed, nothing_known if deferred else known, deferred)


def _kept_by_iterations(r: Reversal, step: Step) -> Known:
    outputs = map_outputs(step.stmt)
    whole = {var: out for var, out in outputs.items() if out.kind in ("each", "concat")}
    yielded = [out.atoms[0] for out in whole.values()]
    kept = r.kept_results(step.stmt.blocks[0], yielded, list(whole))

    def known(i: Atom) -> dict[Atom, Atom]:
        found: dict[Atom, Atom] = {}
        for var, (kind, (atom, *_)) in whole.items():
            if kept.get(atom) is r.value(var) and kind == "each":
                found[atom] = r.load(kept[atom], i)
            elif kept.get(atom) is r.value(var):
                start, stop = (step.starts[var](r, r.value, j) for j in (i, r.add(i, 1)))
                found[atom] = r.slice(kept[atom], start, r.sub(stop, start))
        return found

    return known


def _seed(r: Reversal, result: Var, output: Output, parts: Parts, step: Step, i: Atom) -> None:
    kind, (yielded, *rest) = output
    zero = const(0, element(result))
    if kind == "each":
        r.give(yielded, r.item_of(result, parts, i))
    elif kind == "concat":
        start, length = step.starts[result](r, r.value, i), r.value(rest[0])
        for part in parts:
            r.give_run(yielded, Run(r.slice(part, start, length, i), ZERO, length))
    elif kind == "keep":
        item = partial(r.item_of, result, parts, step.starts[result](r, r.value, i))
        r.give(yielded, *r.branch(r.value(rest[0]), lambda: [item()], lambda: [zero]))
    else:
        seed_fold(r, kind, yielded, result, parts[0])


def seed_fold(r: Reversal, kind: str, term: Atom, result: Atom, share: Atom) -> None:
    """Each term of a sum gets the `share`, but of an extreme only those that equal it."""
    if kind != "add":
        share = r.select(is_extreme(r, r.value(term), r.value(result)), share, 0.0)
    r.give(term, share)


def shared_among(r: Reversal, cotangent: Atom, ties: Atom) -> Atom:
    """As a `scale`, so that nobody counts the ties if the cotangent turns out to be zero."""
    return r.prim("scale", cotangent, r.prim("div", 1, ties))


def count_ties(
    r: Reversal, count: Atom, body: Block, term: Atom, extreme: Atom, known: Known = nothing_known
) -> Atom:
    """How many iterations gave the `extreme`, which they share equally."""

    def is_tie(i: Atom) -> list[Output]:
        r.values[body.params[0]], found = i, known(i)
        for stmt in body.stmts:
            r.compute(stmt, found)
        return [Output("count", (is_extreme(r, r.value(term), extreme),))]

    with r.again(body):
        return r.cast(r.map(count, is_tie)[0], element(extreme))
