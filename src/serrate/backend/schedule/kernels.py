"""Picks a schedule for each kernel, and vector widths for the maps inside it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from enum import Enum
from typing import NamedTuple

from serrate.backend.schedule import cuts, survey
from serrate.backend.schedule.buffers import place_outputs
from serrate.backend.schedule.fission import split_loop
from serrate.backend.schedule.flatten import Flattening
from serrate.errors import Position
from serrate.ir.nodes import (
    ZERO,
    Atom,
    Block,
    Const,
    Func,
    If,
    Loop,
    Map,
    Output,
    Span,
    Stmt,
    Var,
    element,
    free_vars,
    outputs_of,
    walk,
)
from serrate.ir.prims import SUM_BLOCK
from serrate.passes.calls import over_callees
from serrate.passes.dead_code import remove_dead_code
from serrate.passes.rewrite import Rewriter

_FLAT_TILE, _SORTED_TILE = 256, 512  # rows
_SHORT_LANES = 8


class Rows(Enum):
    """What the row lengths of a call are like. Each kind may get its own machine code."""

    SHORT = "short"
    LONG = "long"
    FEW = "too few to fill the lanes"
    HUGE = "few and huge"


def classify_rows(rows: int, elements: int, threads: int) -> Rows:
    if elements < 12 * rows or elements < 1024:
        return Rows.SHORT
    if rows < 2 * threads and elements > rows << 17:
        return Rows.HUGE
    return Rows.FEW if rows < 8 else Rows.LONG


class Plan(NamedTuple):
    rows: Rows
    forced: str  # a schedule to use wherever it applies, or nothing
    vector_bytes: int


class Decision(NamedTuple):
    where: Position | None
    schedule: str
    reason: str


def schedule(func: Func, plan: Plan) -> tuple[Func, list[Decision]]:
    decisions: list[Decision] = []

    def one(each: Func) -> Func:
        return remove_dead_code(_Scheduler(plan, decisions).run(place_outputs(each)))

    return over_callees(func, one), decisions


class _Scheduler(Rewriter):
    def __init__(self, plan: Plan, decisions: list[Decision]) -> None:
        super().__init__({Map: [_Scheduler._map], Loop: [_Scheduler._loop]})
        self.plan, self.decisions = plan, decisions
        # For each open block, what the nearest map around it does with its iterations.
        self.roles = ["outside"]
        self.chosen: dict[Var, tuple[str, str]] = {}
        self.is_emitting = False

    # ---- Choosing, on the way in ----

    def enter(self, stmt: Stmt, args: Sequence[Atom], block: Block, params: Sequence[Var]) -> None:
        role = self.roles[-1]
        if isinstance(stmt.op, Map) and not self.is_emitting:
            if role == "outside":
                role, _ = self.chosen[params[0]] = self._choose(stmt)
            elif role == "split" and self._is_innermost(stmt):
                role = "vector"
        self.roles.append(role)

    def finish(self, block: Block) -> Block:
        self.roles.pop()
        return block

    def _is_innermost(self, stmt: Stmt) -> bool:
        nested = any(isinstance(inner.op, Map) for inner in walk(stmt.blocks[0]))
        return not nested and not survey.obstacle_to_lanes(stmt)

    def _choose(self, stmt: Stmt) -> tuple[str, str]:
        body, rows, forced = stmt.blocks[0], self.plan.rows, self.plan.forced
        if forced == "scalar":
            return "scalar", "asked for"
        obstacle = survey.obstacle_to_lanes(stmt)
        if not survey.has_loops(body) and not obstacle:
            return "vector", "it has no inner loops"
        if forced == "lanes" and not obstacle:
            return "lanes", "asked for"
        maps = [s for s in walk(body) if isinstance(s.op, Map) and not _is_tiny(s.args[0])]
        ordered = [s for s in _outer_loops(body) if s not in maps]
        if rows is Rows.HUGE and maps:
            return "outside", "the rows are few and huge, so each uses all threads"
        if forced == "split":
            return "split", "asked for"
        if obstacle:
            return "split", f"rows cannot have a lane each: {obstacle}"
        if not ordered or sum(map(_cost, maps)) > sum(map(_cost, ordered)):
            return "split", "most of its work needs no carried state"
        if rows in (Rows.FEW, Rows.HUGE) and survey.row_offsets(body):
            return "split", f"the rows are {rows.value}"
        return "lanes", "its loops carry state from one element to the next"

    def vector_map(self, body: Block, count: Atom | None = None) -> Map:
        lanes = min(self.plan.vector_bytes // survey.widest_element(body), 32)
        if survey.has_loops(body):  # two registers at once hide the latency of carried state
            lanes = min(2 * lanes, 32)
        if isinstance(count, Const):
            lanes = min(lanes, 1 << max(count.value - 1, 0).bit_length())
        source = self.defs.get(count) if count else None
        short = self.plan.rows is Rows.SHORT and bool(source and isinstance(source.op, Span))
        return Map(lanes=_SHORT_LANES if short else lanes, short=short)

    # ---- Rewriting, on the way out ----

    def _loop(stmt: Stmt, self: _Scheduler) -> Sequence[Atom] | None:  # type: ignore[misc]
        if self.is_emitting or self.roles[-1] not in ("split", "outside"):
            return None
        if self.plan.forced == "scalar":
            return None
        self.is_emitting = True
        results = split_loop(stmt, self, self.vector_map)
        self.is_emitting = False
        return results

    def _map(stmt: Stmt, self: _Scheduler) -> Sequence[Atom] | None:  # type: ignore[misc]
        assert isinstance(stmt.op, Map)
        body, role = stmt.blocks[0], self.roles[-1]
        if self.is_emitting:
            return None
        if role == "split" and self._is_innermost(stmt):
            how = self.vector_map(body, stmt.args[0])
            return self.append(replace(stmt, op=replace(how, outputs=stmt.op.outputs)))
        if role != "outside":
            return None
        choice, reason = self.chosen.get(body.params[0]) or self._choose(stmt)
        if choice == "outside":
            self.decisions.append(Decision(stmt.where, "one row at a time", reason))
            return None
        self.is_emitting = True
        results = _Kernel(self, stmt, choice, reason).emit()
        self.is_emitting = False
        return results


def _is_tiny(count: Atom) -> bool:
    return isinstance(count, Const) and count.value <= 4


def _outer_loops(block: Block) -> list[Stmt]:
    loops = [stmt for stmt in block.stmts if survey.is_loop(stmt)]
    arms = [arm for stmt in block.stmts if isinstance(stmt.op, If) for arm in stmt.blocks]
    return loops + [stmt for arm in arms for stmt in _outer_loops(arm)]


def _cost(loop: Stmt) -> int:
    return survey.cost(loop.blocks[0])


class _Kernel:
    """Emits one outermost map: threads, then tiles, then the loop that the schedule asks for."""

    def __init__(self, r: _Scheduler, stmt: Stmt, choice: str, reason: str) -> None:
        self.r, self.stmt, self.choice, self.reason = r, stmt, choice, reason
        self.count, self.body = stmt.args[0], stmt.blocks[0]
        self.offsets = survey.row_offsets(self.body)
        self.sums: dict[int, Atom] = {}  # for each float sum, the buffer of its terms

    def emit(self) -> Sequence[Atom]:
        r, outputs = self.r, outputs_of(self.stmt.op, self.body.results)
        is_flat = not survey.has_loops(self.body)
        if is_flat and isinstance(self.count, Const) and self.count.value <= SUM_BLOCK:
            return [output.atoms[0] for output in self._runner()(ZERO, self.count)]
        # A float sum has one order, so its terms, or its blocks' sums, are added afterwards.
        summed = {k: out for k, out in enumerate(outputs) if cuts.is_float_sum(out)}
        units = cuts.ceiling(r, self.count, SUM_BLOCK) if is_flat and summed else self.count
        self.sums = {k: r.alloc(element(out.atoms[0]), units) for k, out in summed.items()}
        if summed and not is_flat:
            self._store_terms()
        run = self._runner()
        if summed and is_flat:
            run = self._in_blocks(run)
        chunks = cuts.chunk_count(r, units, self._work(), 256 if self.choice == "lanes" else 1)
        like = [_merging(out) for k, out in enumerate(outputs) if k not in summed]
        results = iter(
            cuts.on_threads(
                r, chunks, lambda c: cuts.chunk_start(r, c, chunks, units, self.offsets), run, like
            )
        )
        return [
            next(results) if k not in summed
            else cuts.sum_of_blocks(r, self.sums[k], units) if is_flat
            else self._sum_of_terms(self.sums[k])
            for k in range(len(outputs))
        ]  # fmt: skip

    def _set_aside(self, outputs: list[Output], position: Atom) -> list[Output]:
        for k, buffer in self.sums.items():
            self.r.store(buffer, position, outputs[k].atoms[0])
        return [output for k, output in enumerate(outputs) if k not in self.sums]

    def _store_terms(self) -> None:
        r, stmt = self.r, self.stmt
        r.map(
            self.count, lambda i: self._set_aside(outputs_of(stmt.op, r.inline(self.body, [i])), i)
        )
        self.stmt = r.scopes[-1].stmts.pop()
        self.body = self.stmt.blocks[0]

    def _sum_of_terms(self, terms: Atom) -> Atom:
        r = self.r
        r.map(self.count, lambda i: [Output("add", (r.load(terms, i),))])
        choice = "scalar" if self.choice == "scalar" else "vector"
        return _Kernel(r, r.scopes[-1].stmts.pop(), choice, "it adds up the rows' sums").emit()[0]

    def _in_blocks(self, run: cuts.Runner) -> cuts.Runner:
        r = self.r

        def block(lo: Atom, _: Atom) -> list[Output]:
            first = r.mul(lo, SUM_BLOCK)
            return self._set_aside(
                run(first, r.prim("min", r.add(first, SUM_BLOCK), self.count)), lo
            )

        self.offsets = None
        return cuts.in_tiles(r, 1, block)

    def _work(self) -> Atom:
        r, body = self.r, self.body
        if self.offsets is not None:
            return r.mul(
                cuts.weight_before(r, self.offsets, self.count), survey.cost(body, 1) // 4 + 1
            )
        outside = set(free_vars(self.stmt))
        counts = [s.args[0] for s in _outer_loops(body) if s.args[0] in outside]
        if not counts:
            return r.mul(self.count, survey.cost(body) + 1)
        trips = r.prim("max", r.prim("min", counts[0], 1 << 30), 1)
        return r.size_product(self.count, r.mul(trips, survey.cost(body, 1)))

    def _runner(self) -> cuts.Runner:
        r, body, offsets = self.r, self.body, self.offsets
        is_short = r.plan.rows is Rows.SHORT
        how = Map()
        if self.choice == "vector":
            how = r.vector_map(body, self.count if isinstance(self.count, Const) else None)
        elif self.choice == "lanes":
            how = Map(lanes=16 if r.plan.vector_bytes == 64 else 8)

        def row(i: Atom) -> list[Output]:
            return outputs_of(self.stmt.op, r.inline(body, [i]))

        def in_order(lo: Atom, hi: Atom) -> list[Output]:
            return cuts.collect(r, r.sub(hi, lo), lambda i: row(r.add(lo, i)), how)

        def by_length(lo: Atom, hi: Atom) -> list[Output]:
            assert offsets is not None
            order = cuts.by_length(r, offsets, lo, r.sub(hi, lo))
            return cuts.collect(r, r.sub(hi, lo), lambda i: row(r.load(order, i)), how)

        assert isinstance(self.stmt.op, Map)
        text, run = _DESCRIPTIONS[self.choice].format(how.lanes), in_order
        if (
            self.choice == "lanes"
            and offsets
            and not is_short
            and "keep" not in self.stmt.op.outputs
        ):
            text += f", sorted by length in groups of {_SORTED_TILE}"
            run = cuts.in_tiles(r, _SORTED_TILE, by_length)
        elif self.choice == "split" and offsets and (flat := Flattening(self.stmt)).stages:
            if is_short or not any(
                stage.rows or stage.flat.results for stage in flat.stages[:-1] if stage.flat
            ):
                text = f"split loop, flat over tiles of {_FLAT_TILE} rows"
                run = cuts.in_tiles(r, _FLAT_TILE, lambda lo, hi: flat.run(r, lo, hi, r.vector_map))
        r.decisions.append(Decision(self.stmt.where, text, self.reason))
        return run


_DESCRIPTIONS = {
    "scalar": "scalar rows",
    "vector": "vectors of {}",
    "split": "split loop, with vectors along each row",
    "lanes": "a row to each of {} lanes",
}


def _merging(output: Output) -> Output:
    """An output of the kind that merges this one's results over ranges."""
    if output.kind == "count":
        return Output("add", (ZERO,))
    return output._replace(kind="concat") if output.kind == "keep" else output
