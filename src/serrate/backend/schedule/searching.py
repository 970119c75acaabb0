"""Vectors skip the trips of a search that find nothing. The loop itself then runs from there."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from serrate.ir.builder import Scope
from serrate.ir.nodes import (
    ZERO,
    Atom,
    Block,
    Const,
    Load,
    Loop,
    Map,
    Output,
    Prim,
    Slice,
    Span,
    Stmt,
    operands,
    walk,
)
from serrate.ir.types import I64
from serrate.passes import survey
from serrate.passes.rewrite import Rewriter

_FEWEST, _BLOCK = 12, 32  # trips
_COSTLIEST_TEST = 16  # additions


def is_search(loop: Stmt) -> bool:
    return _steps(loop) is not None


def _can_test_ahead(body: Block, test: Block) -> bool:
    """Whether the test of whether to go on is cheap, and may be made for any trip."""
    reads = {atom for stmt in test.stmts for atom in operands(stmt)}
    if not reads.isdisjoint(body.params[1:]) or not survey.walks_memory(test):
        return False
    # Trips past the one that stops are tested too, so no check may guard the test's loads.
    before = body.stmts[: body.stmts.index(test.stmts[-1]) + 1]
    return all(map(_is_pure, before)) and survey.cost(test) <= _COSTLIEST_TEST


def _steps(loop: Stmt) -> list[int] | None:
    """What a trip that goes on adds to each state that is read, if it does nothing else."""
    body = loop.blocks[0]
    if loop.op != Loop() or isinstance(loop.args[0], Const):
        return None
    test = survey.leading_to(body, body.results[0])
    if not _can_test_ahead(body, test):
        return None
    r = Rewriter()
    with r.inside(Scope(body.params)) as scope:
        r.assume(r.inline(test, body.params[:1])[0])
        following = r.inline(body, body.params)[1:]
    if not all(map(_is_pure, scope.stmts)):
        return None
    read = {*body.results, *(atom for stmt in walk(body) for atom in operands(stmt))}
    steps: list[int] = []
    for param, atom in zip(body.params[1:], following):
        name, args = r.prim_of(atom)
        if atom is param or param not in read:
            steps.append(0)
        elif name == "add" and args[0] is param and isinstance(args[1], Const) and atom.type is I64:
            steps.append(args[1].value)
        else:
            return None
    return steps


def _is_pure(stmt: Stmt) -> bool:
    return isinstance(stmt.op, Prim | Load | Span | Slice)


def skip_ahead(
    stmt: Stmt, r: Rewriter, vector_map: Callable[[Block], Map]
) -> Sequence[Atom] | None:
    if (steps := _steps(stmt)) is None:
        return None
    count, body = stmt.args[0], stmt.blocks[0]
    test = survey.leading_to(body, body.results[0])._replace(params=body.params[:1])
    # The last trip always runs, and so leaves the final state.
    last = r.select(r.prim("lt", count, _FEWEST), 0, r.sub(count, 1))

    def block(number: Atom, _: Atom) -> list[Atom]:
        first = r.mul(number, _BLOCK)
        size = r.prim("min", r.sub(last, first), _BLOCK)

        def stops(j: Atom) -> list[Output]:
            return [Output("or", (r.negate(r.inline(test, [r.add(first, j)])[0]),))]

        (found,) = r.map(size, stops, vector_map(test))
        return [r.negate(found), r.select(found, first, r.add(first, size))]

    (start,) = r.loop(r.prim("floordiv", r.add(last, _BLOCK - 1), _BLOCK), [ZERO], block)
    state = [r.add(a, r.mul(start, step)) if step else a for a, step in zip(stmt.args[1:], steps)]
    return r.loop(r.sub(count, start), state, lambda i, *s: r.inline(body, [r.add(start, i), *s]))
