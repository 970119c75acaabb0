"""Chooses how each map runs, and rewrites the IR to say so.

There are three schedules, and they give the same bits:

- *scalar*: one row, and one element, at a time. The baseline, and what finds the first error.
- *split*: vectors run along the elements. What needs no carried state is split off to do so.
- *lanes*: each row has a lane of the vectors, with masks for its branches and loop exits.

A *kernel* is an outermost map. Its iterations are also cut into chunks for threads.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from serrate.backend.lanes import obstacle_to_lanes
from serrate.backend.schedule.alignment import align_tables
from serrate.backend.schedule.buffers import place_outputs
from serrate.backend.schedule.fission import split_loop
from serrate.backend.schedule.flatten import Flattening
from serrate.backend.schedule.kernels import Kernel
from serrate.backend.schedule.mirroring import mirror_loops
from serrate.backend.schedule.ordering import count_blocks, lower_accumulations, mark_ordered
from serrate.backend.schedule.plan import Decision, Plan, Rows, Way, classify_rows
from serrate.backend.schedule.scatters import exchange_scatters
from serrate.backend.schedule.searching import is_search, skip_ahead
from serrate.backend.schedule.tabulation import Column, tabulated
from serrate.ir.nodes import Atom, Block, Const, Func, Loop, Map, Span, Stmt, Var, map_outputs, walk
from serrate.passes.calls import over_callees
from serrate.passes.dead_code import remove_dead_code
from serrate.passes.rewrite import Rewriter

__all__ = ["Plan", "Rows", "classify_rows", "schedule"]


def schedule(func: Func, plan: Plan) -> tuple[Func, list[Decision]]:
    decisions: list[Decision] = []

    def one(each: Func) -> Func:
        for prepare in (mirror_loops, mark_ordered, exchange_scatters, place_outputs, count_blocks):
            each = prepare(each)
        each, columns = _with_tables(each, plan)
        scheduled = _Scheduler(plan, decisions, columns).run(each)
        return remove_dead_code(lower_accumulations(scheduled))

    return over_callees(align_tables(func), one), decisions


def _with_tables(func: Func, plan: Plan) -> tuple[Func, dict[Var, list[Column]]]:
    """The columns are listed by their kernel's index."""
    columns: dict[Var, list[Column]] = {}

    def kernel(stmt: Stmt) -> Stmt:
        way = plan.choose(stmt)[0] if isinstance(stmt.op, Map) else None
        if way is Way.LANES or (way is Way.SPLIT and not Flattening(stmt).takes_all_math):
            stmt, columns[stmt.blocks[0].params[0]] = tabulated(stmt)
        return stmt

    stmts = tuple(map(kernel, func.body.stmts)) if plan.rows.are_short else ()
    if any(columns.values()):
        func = Func(func.name, func.body._replace(stmts=stmts))
    return func, columns


class _Scheduler(Rewriter):
    """Chooses on the way into a map, and rewrites it on the way out."""

    def __init__(
        self, plan: Plan, decisions: list[Decision], columns: dict[Var, list[Column]]
    ) -> None:
        super().__init__({Map: [_schedule_map], Loop: [_schedule_loop]})
        self.plan, self.decisions, self.columns = plan, decisions, columns
        self.ways = [Way.IN_TURN]  # for each open block, that of the nearest map around it
        self.chosen: dict[Var, tuple[Way, str]] = {}  # for each kernel, by its index
        self.firsts: dict[Atom, Atom] = {}  # what each state of a loop starts as

    def enter(self, stmt: Stmt, args: Sequence[Atom], block: Block, params: Sequence[Var]) -> None:
        way = self.ways[-1]
        if isinstance(stmt.op, Loop):
            self.firsts.update([*zip(params[1:], args[1:]), *zip(stmt.results, args[1:])])
        if self.rules and way is Way.IN_TURN and params:
            way = self._way_of(stmt, params[0])
        elif self.rules and way is Way.SPLIT and isinstance(stmt.op, Map) and _is_innermost(stmt):
            way = Way.VECTOR
        self.ways.append(way)

    def _way_of(self, stmt: Stmt, index: Var) -> Way:
        """For a map or a loop that no kernel is around."""
        plan = self.plan
        if any(scope.params[0] in self.chosen for scope in self.scopes[:-1] if scope.repeats):
            plan = plan._replace(rows=Rows.MEDIUM)  # what a huge row holds may be many and small
        if isinstance(stmt.op, Map):
            self.chosen[index] = plan.choose(stmt)
            return self.chosen[index][0]
        if plan.keeps_to_one_thread(stmt):
            self.decisions.append(Decision(stmt.where, Way.SPLIT.value, "its rows run in order"))
            return Way.SPLIT
        return Way.IN_TURN

    def finish(self, block: Block) -> Block:
        self.ways.pop()
        return block


def _split(plan: Plan, body: Block) -> Block:
    """A kernel's body, scheduled for long rows that run one at a time."""
    r = _Scheduler(plan._replace(rows=Rows.FEW), [], {})
    r.ways.append(Way.SPLIT)
    return r.rewritten(body, {})


def _is_innermost(stmt: Stmt) -> bool:
    has_maps = any(isinstance(inner.op, Map) for inner in walk(stmt.blocks[0]))
    return not has_maps and not obstacle_to_lanes(stmt)


def _schedule_loop(stmt: Stmt, r: _Scheduler) -> Sequence[Atom] | None:
    if r.ways[-1] not in (Way.SPLIT, Way.IN_TURN) or r.plan.forced == "scalar":
        return None
    if r.ways[-1] is Way.SPLIT and r.plan.rows.are_short and _follows_rows(stmt.args[0], r):
        return None
    with r.using({}):  # what is inlined has its schedule already
        return (skip_ahead if is_search(stmt) else split_loop)(stmt, r, r.plan.vector_map)


def _follows_rows(count: Atom, r: _Scheduler, depth: int = 12) -> bool:
    """Whether a count is made of rows' lengths, and so is likely to be as short as they are."""
    source = r.defs.get(count)
    if source and isinstance(source.op, Span):
        return True
    if count in r.firsts:  # a row that a loop trims
        parts = [r.firsts[count]]
    elif source and isinstance(source.op, Map) and isinstance(count, Var):
        parts = [source.args[0]] if map_outputs(source)[count].kind == "count" else []
    else:
        name, args = r.prim_of(count)
        parts = [arg for arg in args[name == "select" :] if not isinstance(arg, Const)]
    return bool(depth and parts) and all(_follows_rows(part, r, depth - 1) for part in parts)


def _schedule_map(stmt: Stmt, r: _Scheduler) -> Sequence[Atom] | None:
    assert isinstance(stmt.op, Map)
    body, count = stmt.blocks[0], stmt.args[0]
    if r.ways[-1] is Way.SPLIT and _is_innermost(stmt):
        is_row = _follows_rows(count, r)
        how = r.plan.vector_map(body, count, is_row)
        return r.append(replace(stmt, op=replace(how, outputs=stmt.op.outputs)))
    if r.ways[-1] is not Way.IN_TURN:
        return None
    way, reason = r.chosen[body.params[0]]
    if way is Way.IN_TURN:
        r.decisions.append(Decision(stmt.where, way.value, reason))
        return None
    columns = r.columns.get(body.params[0], ())
    kernel = Kernel(r, r.plan, stmt, way, reason, columns, partial(_split, r.plan))
    with r.using({}):
        results = kernel.emit()
    r.decisions += kernel.decisions
    return results
