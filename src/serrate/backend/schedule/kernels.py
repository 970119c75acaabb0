"""Emits one kernel: threads, then tiles, then the loop that its schedule asks for."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from serrate.backend.schedule import cuts
from serrate.backend.schedule.bookmarks import with_bookmarked_elements
from serrate.backend.schedule.evenness import suits_lanes
from serrate.backend.schedule.flatten import Flattening
from serrate.backend.schedule.lengths import in_order_of_length
from serrate.backend.schedule.logs import logged
from serrate.backend.schedule.ordering import Tables
from serrate.backend.schedule.plan import Decision, Plan, Rows, Way
from serrate.backend.schedule.rereading import with_rows_for_lanes
from serrate.backend.schedule.tabulation import Column
from serrate.ir.nodes import (
    FOLDS,
    UNEVEN,
    ZERO,
    Atom,
    Block,
    Const,
    Map,
    Output,
    Stmt,
    const,
    element,
    free_vars,
    outputs_of,
)
from serrate.ir.prims import SUM_BLOCK
from serrate.passes import survey
from serrate.passes.rewrite import Env, Rewriter

_TILE = 256  # rows
_HEAVY_TILE = 2048  # sorting more rows keeps more lanes busy, where the cache matters less
_POLLED_TILE = 1 << 24  # iterations, between looks for Ctrl-C

Body = Callable[[Atom], list[Output] | None]


class Kernel:
    def __init__(
        self,
        r: Rewriter,
        plan: Plan,
        stmt: Stmt,
        way: Way,
        reason: str,
        columns: Sequence[Column] = (),
        split: Callable[[Block], Block] = lambda body: body,
    ) -> None:
        """`split` schedules a body for long rows, in case some do not suit lanes."""
        self.split = split
        is_heavy = plan.rows is Rows.MEDIUM and survey.is_quadratic(stmt.blocks[0])
        assert isinstance(stmt.op, Map)
        self.is_ordered = stmt.op.ordered
        is_long = plan.rows is Rows.LONG and not self.is_ordered  # a log should stay in cache
        self.tile = _HEAVY_TILE if is_heavy or is_long else _TILE
        self.r, self.plan, self.stmt, self.way, self.reason = r, plan, stmt, way, reason
        self.count, self.offsets = stmt.args[0], survey.row_offsets(stmt.blocks[0])
        self.sums: dict[int, Atom] = {}  # for each float sum, the buffer of its terms
        self.decisions: list[Decision] = []
        self.columns = columns
        reads = [atom for each in columns for atom in each.reads()]
        self.outer: Env = dict(zip(reads, stmt.args[len(stmt.args) - len(reads) :]))
        self.env: Env = {}  # what stands for the tables of the present chunk and tile

    def emit(self) -> Sequence[Atom]:
        r, body = self.r, self.stmt.blocks[0]
        outputs, is_flat = outputs_of(self.stmt.op, body.results), not survey.has_loops(body)
        if is_flat and isinstance(self.count, Const) and self.count.value <= SUM_BLOCK:
            return [output.atoms[0] for output in self._runner()(ZERO, self.count)]
        # A float sum has one order, so its terms, or its blocks' sums, are added afterwards.
        summed = {k: out for k, out in enumerate(outputs) if cuts.is_float_sum(out)}
        units = cuts.ceiling(r, self.count, SUM_BLOCK) if is_flat and summed else self.count
        self.sums = {k: r.alloc(element(out.atoms[0]), units) for k, out in summed.items()}
        work, tables = self._work(), Tables(r, self.stmt) if self.is_ordered else None
        if summed and not is_flat:
            self.stmt = self._unscheduled(lambda i: self._set_aside(self._iteration(i), i))
        run = self._in_blocks(self._runner()) if summed and is_flat else self._runner()
        if is_flat and not summed and not survey.walks_memory(body) and _only_folds(outputs):
            run = cuts.in_tiles(r, _POLLED_TILE, run)
        fewest_rows = self.tile if self.way is Way.LANES else 1
        chunks = tables.count if tables else cuts.chunk_count(r, units, work, fewest_rows)

        def start(chunk: Atom) -> Atom:
            offsets = self.offsets if units is self.count else None
            return cuts.chunk_start(r, chunk, chunks, units, offsets)

        def chunk(number: Atom) -> list[Output]:
            self.env |= tables.of_block(number) if tables else {}
            return run(start(number), start(r.add(number, 1)))

        others = [_merging(out) for k, out in enumerate(outputs) if k not in summed]
        results = iter(cuts.on_threads(r, chunks, chunk, others))
        if tables:
            tables.add_up(partial(self._follow_with, "it adds up the blocks' tables"))
        totals = {
            k: cuts.sum_of_blocks(r, terms, units) if is_flat else self._sum_of_terms(terms)
            for k, terms in self.sums.items()
        }
        return [totals[k] if k in totals else next(results) for k in range(len(outputs))]

    def _iteration(self, i: Atom) -> list[Output]:
        return outputs_of(self.stmt.op, self.r.inline(self.stmt.blocks[0], [i], self.env))

    def _unscheduled(self, body: Body, count: Atom | None = None) -> Stmt:
        self.r.map(count or self.count, body)
        return self.r.scopes[-1].stmts.pop()

    def _set_aside(self, outputs: list[Output], position: Atom) -> list[Output]:
        for k, buffer in self.sums.items():
            self.r.store(buffer, position, outputs[k].atoms[0])
        return [output for k, output in enumerate(outputs) if k not in self.sums]

    def _sum_of_terms(self, terms: Atom) -> Atom:
        def term(i: Atom) -> list[Output]:
            return [Output("add", (self.r.load(terms, i),))]

        return self._follow_with("it adds up the rows' sums", self.count, term)[0]

    def _follow_with(self, reason: str, count: Atom, body: Body) -> Sequence[Atom]:
        way = Way.SCALAR if self.way is Way.SCALAR else Way.VECTOR
        kernel = Kernel(self.r, self.plan, self._unscheduled(body, count), way, reason)
        results = kernel.emit()
        self.decisions += kernel.decisions
        return results

    def _in_blocks(self, run: cuts.Runner) -> cuts.Runner:
        r = self.r

        def block(number: Atom, _: Atom) -> list[Output]:
            first = r.mul(number, SUM_BLOCK)
            last = r.prim("min", r.add(first, SUM_BLOCK), self.count)
            return self._set_aside(run(first, last), number)

        return cuts.in_tiles(r, 1, block)

    def _work(self) -> Atom:
        """Rough time for the whole kernel, in additions."""
        r, body = self.r, self.stmt.blocks[0]
        if self.offsets is not None:
            elements = cuts.weight_before(r, self.offsets, self.count)
            return r.size_product(elements, const(survey.cost(body, 1) // 4 + 1))
        outside = set(free_vars(self.stmt))
        counts = [loop.args[0] for loop in survey.outer_loops(body) if loop.args[0] in outside]
        if not counts:
            return r.size_product(self.count, const(survey.cost(body) + 1))
        trips = r.prim("max", r.prim("min", counts[0], 1 << 30), 1)
        return r.size_product(self.count, r.mul(trips, survey.cost(body, 1)))

    def _runner(self) -> cuts.Runner:
        r, plan, offsets, how = self.r, self.plan, self.offsets, Map()
        if self.way is Way.VECTOR:
            how = plan.vector_map(self.stmt.blocks[0], self.count)
        elif self.way is Way.LANES:
            how = plan.row_lanes()

        def in_order(lo: Atom, hi: Atom, how: Map = how) -> list[Output]:
            return cuts.collect(r, r.sub(hi, lo), lambda i: self._iteration(r.add(lo, i)), how)

        text, is_short = self.way.value.format(how.lanes), plan.rows.are_short
        run: cuts.Runner = in_order
        if self.way is Way.LANES:
            if log := logged(self.stmt) if self.is_ordered else None:
                self.stmt, text = log.kernel, f"{text}, which log what they add to a table"
            assert isinstance(self.stmt.op, Map) and bool(log) == self.is_ordered
            if offsets and not (is_short or "keep" in self.stmt.op.outputs):
                text = f"{text}, sorted by length in groups of {self.tile}"
                run = partial(
                    in_order_of_length,
                    r,
                    offsets,
                    self._iteration,
                    replace(how, outputs=self.stmt.op.outputs),
                )
            plain, self.stmt = self.stmt, with_rows_for_lanes(with_bookmarked_elements(self.stmt))
            run = partial(self._unless_too_long, run, plain)
            run = cuts.in_tiles(r, self.tile, partial(log.around, r, self.env, run) if log else run)
        elif self.is_ordered:
            text += ", in blocks that each add to their own table"
        elif self.way is Way.SPLIT and offsets and not self.columns:
            flat = Flattening(self.stmt)
            if flat.stages and (is_short or flat.ignores_rows):
                text = f"split loop, flat over tiles of {_TILE} rows"
                run = cuts.in_tiles(r, _TILE, partial(flat.run, r, plan.vector_map))
        if self.columns:
            text += f", after its costly math has run flat over {_TILE} rows"
            run = cuts.in_tiles(r, _TILE, partial(self._with_tables, run))
        self.decisions.append(Decision(self.stmt.where, text, self.reason))
        return run

    def _with_tables(self, run: cuts.Runner, lo: Atom, hi: Atom) -> list[Output]:
        for column in self.columns:
            self.env |= column.bound(self.r, self.outer, lo, hi, self.plan.vector_map)
        return run(lo, hi)

    def _unless_too_long(self, run: cuts.Runner, plain: Stmt, lo: Atom, hi: Atom) -> list[Output]:
        r = self.r
        suits = suits_lanes(r, self.plan, self.stmt, self.offsets, lo, hi)
        if not self.plan.is_uneven:  # most functions never need a second copy of the body
            r.check(suits, UNEVEN)
            return run(lo, hi)

        def row(i: Atom) -> list[Output]:
            body = self.split(plain.blocks[0])
            return outputs_of(plain.op, r.inline(body, [r.add(lo, i)], self.env))

        alone = partial(cuts.collect, r, r.sub(hi, lo), row, Map())
        return cuts.either(r, suits, partial(run, lo, hi), alone)


def _only_folds(outputs: list[Output]) -> bool:
    return bool(outputs) and all(output.kind in FOLDS for output in outputs)


def _merging(output: Output) -> Output:
    """An output of the kind that merges this one's results over ranges."""
    if output.kind == "count":
        return Output("add", (ZERO,))
    return output._replace(kind="concat") if output.kind == "keep" else output
