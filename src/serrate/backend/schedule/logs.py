"""Lets rows that add to a shared table have a lane each, as the gradient of a recurrence needs.

The lanes only log each place and amount. The log of a tile is then added up row by row, in the
order that scalar code would take, so no bit changes.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from serrate.ir.builder import Builder, Scope
from serrate.ir.nodes import (
    ONE,
    TRUE,
    ZERO,
    Accumulate,
    Atom,
    Block,
    Const,
    Loop,
    Map,
    Output,
    Prim,
    Span,
    Stmt,
    Store,
    Var,
    element,
    free_vars,
    walk,
)
from serrate.ir.types import I64
from serrate.passes import survey
from serrate.passes.rewrite import Env, Rewriter


class _Entry(NamedTuple):
    table: Atom
    places: Var
    amounts: Var


class Log(NamedTuple):
    """`kernel` writes the entries' buffers, which start at element `first` of `offsets`."""

    kernel: Stmt
    offsets: Atom
    first: Var
    entries: list[_Entry]
    trips: Block  # how many a row's loop makes
    direction: Loop

    def around(
        self, r: Rewriter, env: Env, run: Callable[[Atom, Atom], list[Output]], lo: Atom, hi: Atom
    ) -> list[Output]:
        """Run a tile of the kernel, and add up its log. `env` has the tables, and gains the log."""
        env[self.first] = r.span(self.offsets, ZERO, lo)
        size = r.span(self.offsets, lo, r.sub(hi, lo))
        env |= {var: r.alloc(element(var), size) for entry in self.entries for var in entry[1:]}
        outputs = run(lo, hi)

        def row(k: Atom) -> list[Atom]:
            start = r.sub(r.span(self.offsets, ZERO, r.add(lo, k)), env[self.first])

            def add(i: Atom) -> list[Atom]:
                for table, *log in self.entries:
                    logged = [r.load(env[var], r.add(start, i)) for var in log]
                    r.emit(Accumulate(), [env.get(table, table), *logged])
                return [TRUE]

            r.loop(r.inline(self.trips, [r.add(lo, k)])[0], [], add, self.direction)
            return [TRUE]

        r.loop(r.sub(hi, lo), [], row)
        return outputs


def logged(kernel: Stmt) -> Log | None:
    """For a kernel that adds only in one loop over its row, and there on every trip."""
    body = kernel.blocks[0]
    adds = [stmt for stmt in walk(body) if isinstance(stmt.op, Accumulate)]
    loops = [s for s in body.stmts if isinstance(s.op, Loop) and set(adds) <= {*s.blocks[0].stmts}]
    if not (adds and loops and (offsets := survey.row_offsets(body))):
        return None
    loop, trips = loops[0], survey.leading_to(body, loops[0].args[0])
    is_shared = set(free_vars(kernel)).issuperset(add.args[0] for add in adds)
    if not (is_shared and loop.blocks[0].results[0] is TRUE and _is_within_row(trips, offsets)):
        return None
    first, b = Var(I64), Builder()
    entries = [_Entry(add.args[0], Var(I64.buffer), Var(add.args[0].type)) for add in adds]
    with b.inside(Scope(body.params)) as scope:
        start = b.sub(b.span(offsets, ZERO, body.params[0]), first)
        length = b.span(offsets, body.params[0], ONE)
        trip = loop.blocks[0]
        stores = {
            add: [
                Stmt(Store(), (b.slice(var, start, length), trip.params[0], atom), (), ())
                for var, atom in zip(entry[1:], add.args[1:])
            ]
            for add, entry in zip(adds, entries)
        }
    trip = trip._replace(stmts=tuple(s for stmt in trip.stmts for s in stores.get(stmt, [stmt])))
    stmts = [replace(loop, blocks=(trip,)) if stmt is loop else stmt for stmt in body.stmts]
    assert isinstance(kernel.op, Map) and isinstance(loop.op, Loop)
    op, body = replace(kernel.op, ordered=False), body._replace(stmts=(*scope.stmts, *stmts))
    return Log(replace(kernel, op=op, blocks=(body,)), offsets, first, entries, trips, loop.op)


def _is_within_row(trips: Block, offsets: Atom) -> bool:
    """Whether this count is the row's length, or that less a constant, so that the log has room."""
    within: set[Atom] = set()
    for stmt in trips.stmts:
        if isinstance(stmt.op, Span) and stmt.args == (offsets, trips.params[0], ONE):
            within.update(stmt.results)
        elif stmt.op in (Prim("add"), Prim("max")) and stmt.args[0] in within:
            lessens = isinstance(other := stmt.args[1], Const) and other.value <= 0
            within.update(stmt.results if lessens else ())
    return trips.results[0] in within
