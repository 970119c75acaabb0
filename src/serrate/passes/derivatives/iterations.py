"""Reverses independent iterations, with a map that yields what they give to the outside."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

from serrate.ir.builder import Scope, map_statement
from serrate.ir.nodes import (
    ZERO,
    Atom,
    Block,
    Load,
    Map,
    Output,
    Prim,
    Stmt,
    Var,
    const,
    element,
    map_outputs,
)
from serrate.ir.types import I64
from serrate.passes import survey
from serrate.passes.derivatives import deferral, patterns
from serrate.passes.derivatives.backward import Reversal
from serrate.passes.derivatives.cotangents import Element, Run

Known = Callable[[Atom], Mapping[Atom, Atom]]  # from an iteration, the values that it kept


def nothing_known(_: Atom) -> Mapping[Atom, Atom]:
    return {}


class _Export(NamedTuple):
    """An output of the reversed map, and what to do with the result."""

    output: Output
    use: Callable[[Atom], None]


def reverse_iterations(
    r: Reversal,
    count: Atom,
    body: Block,
    seed: Callable[[Atom], None],
    known: Known = nothing_known,
    deferred: deferral.Movable | None = None,
) -> None:
    where, written = r.where, r.roots_written(body.stmts)
    crosswise = [] if written else patterns.crosswise_sums(body)
    pieces = _pieces(r, body, written)
    sums: dict[Atom, Atom] = {}  # for each result of a crosswise sum, its cotangents
    scope = Scope((i := Var(I64, "i"),), repeats=True)
    with r.again(body, bool(deferred)), r.inside(scope):
        level = r.open_level(body, [i])
        level.pieces = dict.fromkeys(pieces)
        level.set_aside = {var: None for each in crosswise for var in each.loop.results}
        r.sweep(body, partial(seed, i), known(i))
        exports = list(_close_iteration(r, body, i, count))
        for view, piece in level.pieces.items():
            if piece:
                give = partial(_give_pieces, r, body, view, count)
                exports.append(_Export(Output("concat", (piece, r.size_of(view))), give))
        for var, term in level.set_aside.items():
            if term:
                exports.append(_Export(Output("each", (term,)), partial(sums.__setitem__, var)))
        forward = map_outputs(deferred.source).values() if deferred else ()
        again = [Output(kind, tuple(map(r.value, atoms))) for kind, atoms in forward]
    r.where = where
    results = r.append(map_statement(count, scope, again + [e.output for e in exports], where))
    if deferred:
        deferral.defer(r, deferred)
    for export, result in zip(exports, results[len(again) :]):
        export.use(result)
    for each in crosswise:
        _reverse_crosswise(r, each, count, sums)


def _pieces(r: Reversal, body: Block, written: set[Atom]) -> list[Atom]:
    """The views whose whole cotangents the iterations yield, to be joined end to end."""

    def is_worth_it(view: Atom) -> bool:
        """Not if the map only picks from each, and runs many times over one buffer."""
        owner = r.owner_level(r.sources[view].args[0])
        is_repeated = any(scope.repeats for scope in r.scopes[owner.depth + 1 :])
        return not is_repeated or patterns.is_read_through(view, body)

    steady = [view for view in patterns.own_pieces(body) if r.root(view) not in written]
    return list(filter(is_worth_it, steady))


def _close_iteration(r: Reversal, body: Block, i: Atom, count: Atom) -> Iterator[_Export]:
    """A place that all iterations share gets a sum, and consecutive elements get a run."""
    for place, cotangent in r.close_level(body).items():
        if outer := r.passing(place):
            yield _Export(Output("add", (cotangent,)), partial(r.give, outer))
            continue
        assert isinstance(place, Element)
        start = patterns.offset_from(r, place.position, i)
        if start and r.owner_level(place.buffer) is r.levels[-1]:
            give = partial(_give_run, r, place.buffer, start, count, place.sure)
            yield _Export(Output("each", (cotangent,)), give)
        else:
            r.accumulate(place, cotangent)


def _give_run(
    r: Reversal, buffer: Atom, start: Atom, count: Atom, sure: bool, values: Atom
) -> None:
    r.give_run(buffer, Run(values, start, count, sure))


def _give_pieces(r: Reversal, body: Block, view: Atom, count: Atom, values: Atom) -> None:
    parent, start = r.sources[view].args[:2]
    (length,) = r.evaluate(survey.leading_to(body, start), [count])
    r.give_run(parent, Run(values, ZERO, length))


def _reverse_crosswise(
    r: Reversal, nest: patterns.Crosswise, count: Atom, sums: dict[Atom, Atom]
) -> None:
    """Reverse the sum of each term times its cotangent, with the two loops exchanged."""
    stmts, products = list(nest.inner.stmts), []
    for result, term in zip(nest.loop.results, nest.inner.results):
        if result in sums and term in r.active:
            weight, product = Var(term.type), Var(term.type)
            stmts.append(Stmt(Load(), (sums[result], *nest.inner.params), (), (weight,)))
            stmts.append(Stmt(Prim("mul"), (weight, term), (), (product,)))
            products.append(product)
    totals = tuple(product.copy() for product in products)
    r.active.update(products, totals)
    inner = Block(nest.inner.params, tuple(stmts), tuple(products))
    summing = Stmt(Map(("add",) * len(totals)), (count,), (inner,), totals, nest.loop.where)

    def seed(_: Atom) -> None:
        for total in totals:
            r.give(total, const(1, element(total)))

    trips = r.trips_of(nest.loop)
    if nest.needs_an_iteration:
        trips = r.select(r.prim("lt", 0, count), trips, 0)
    reverse_iterations(r, trips, nest.outer._replace(stmts=(*nest.outer.stmts, summing)), seed)
