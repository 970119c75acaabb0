"""The split loop for short rows: arithmetic runs flat over a tile of rows, ignoring their ends.

A row's body is cut into stages. A *flat* stage is a map over the row's elements, run once for
all the elements of the tile. The *row* stages between them do the rest, row by row: they fold
what a flat stage left in scratch, and spread each row's values for the next one to read.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from serrate.backend.schedule.cuts import collect
from serrate.backend.schedule.plan import SHORT_ROW
from serrate.ir.nodes import (
    FOLDS,
    ONE,
    ZERO,
    Alloc,
    Atom,
    Block,
    Check,
    Fill,
    Load,
    Map,
    Output,
    Prim,
    Resize,
    Slice,
    Span,
    Stmt,
    Store,
    Var,
    element,
    free_vars,
    map_outputs,
    operands,
    outputs_of,
    walk,
)
from serrate.ir.types import Buffer
from serrate.passes.aliases import Aliases
from serrate.passes.rewrite import Env, Rewriter
from serrate.passes.survey import cost, has_loops, has_math, outer_loops, row_offsets

_WORTH_A_STAGE = 4  # additions; a cheaper fold is done row by row


@dataclass
class _Stage:
    rows: list[Stmt] = field(default_factory=list)
    flat: Stmt | None = None  # follows the row statements


class Flattening:
    """The stages of a map's body. `stages` is empty if the body has nothing to run flat."""

    def __init__(self, stmt: Stmt) -> None:
        self.op, self.body = stmt.op, stmt.blocks[0]
        self.offsets, index = row_offsets(self.body), self.body.params[0]
        self.local = {index, *(var for inner in self.body.stmts for var in inner.results)}
        spans: dict[object, Var] = {
            s.args: s.results[0] for s in self.body.stmts if isinstance(s.op, Span)
        }
        self.start = spans.get((self.offsets, ZERO, index))
        self.length = spans.get((self.offsets, index, ONE))
        self.views: dict[Atom, Atom] = {}  # each row's part of a buffer, and that buffer
        self.scratch: list[Var] = []
        self.setup: list[Stmt] = []  # cheap enough to repeat in every row stage
        self.repeated: set[Atom] = {index}
        self.stages = [_Stage()]
        self.has_checked = False
        group = Aliases(self.body).group
        grown = {group(s.args[0]) for s in walk(self.body) if isinstance(s.op, Resize)}
        for inner in self.body.stmts:
            is_row_sized = isinstance(inner.op, Alloc) and inner.args[0] is self.length
            if is_row_sized and group(inner.results[0]) not in grown:
                self.scratch.append(inner.results[0])
            else:
                self._place(inner)
        self.passed = self._passed_between_stages()
        has_flat = any(stage.flat for stage in self.stages)
        if not has_flat or any(isinstance(var.type, Buffer) for var in self.passed):
            self.stages = []

    @property
    def ignores_rows(self) -> bool:
        """Whether all the work is flat, so that the rows' lengths do not matter."""
        return not any(stage.rows or (stage.flat and stage.flat.results) for stage in self.stages)

    @property
    def takes_all_math(self) -> bool:
        left = Block((), tuple(stmt for stage in self.stages for stmt in stage.rows), ())
        return bool(self.stages) and not any(
            map(has_math, (s.blocks[0] for s in outer_loops(left)))
        )

    def _place(self, stmt: Stmt) -> None:
        is_cheap = isinstance(stmt.op, Span | Slice | Prim) and cost(Block((), (stmt,), ())) <= 1
        if isinstance(stmt.op, Span) and self.has_checked:
            # Setup runs before the checks, and only this row's own ends are sure to exist then.
            index = self.body.params[0]
            is_cheap &= stmt.args[1:] in [(ZERO, index), (index, ONE)]
        self.has_checked |= any(isinstance(s.op, Check) for s in walk(Block((), (stmt,), ())))
        if is_cheap and all(arg in self.repeated or arg not in self.local for arg in stmt.args):
            self.setup.append(stmt)
            self.repeated.update(stmt.results)
            if stmt.args[1:3] == (self.start, self.length) and stmt.args[0] not in self.local:
                self.views[stmt.results[0]] = stmt.args[0]
        elif self._runs_flat(stmt):
            self.stages[-1].flat = stmt
            self.stages.append(_Stage())
        else:
            self.stages[-1].rows.append(stmt)

    def _runs_flat(self, stmt: Stmt) -> bool:
        if not (isinstance(stmt.op, Map) and stmt.args[0] is self.length) or stmt.op.ordered:
            return False
        body = stmt.blocks[0]
        index, in_row = body.params[0], {*self.views, *self.scratch}
        others, stores = list(body.results), False
        for inner in walk(body):
            is_access = isinstance(inner.op, Load | Store) and inner.args[0] in in_row
            others += operands(inner)[2 if is_access and inner.args[1] is index else 0 :]
            stores |= isinstance(inner.op, Store)
        if any(a is index or (a in self.local and isinstance(a.type, Buffer)) for a in others):
            return False
        is_simple = FOLDS.issuperset(stmt.op.outputs) and not has_loops(body)
        return is_simple and (stores or cost(body) > _WORTH_A_STAGE)

    def _passed_between_stages(self) -> dict[Var, int]:
        """The values that a later row stage needs, each with the stage that makes it."""
        homes: dict[Atom, int] = {}
        passed: dict[Var, int] = {}
        for k, stage in enumerate(self.stages):
            stmts = [*stage.rows, *filter(None, [stage.flat])]
            reads = [var for stmt in stmts for var in free_vars(stmt)]
            if stage is self.stages[-1]:
                reads += [atom for atom in self.body.results if isinstance(atom, Var)]
            passed |= {var: homes[var] for var in reads if homes.get(var, k) != k}
            for stmt in stmts:
                homes |= dict.fromkeys(stmt.results, k + (stmt is stage.flat))
        return passed

    def run(
        self, r: Rewriter, vector_map: Callable[[Block], Map], lo: Atom, hi: Atom
    ) -> list[Output]:
        """Emit the stages for the rows `lo <= i < hi`."""
        assert self.offsets is not None
        offsets, rows = self.offsets, r.sub(hi, lo)
        first, size = r.span(offsets, ZERO, lo), r.span(offsets, lo, rows)
        tile: Env = {var: r.alloc(element(var), size) for var in self.scratch}
        tile |= {view: r.slice(buffer, first, size) for view, buffer in self.views.items()}
        saved = {var: r.alloc(element(var), rows) for var in self.passed}
        unfolded: list[tuple[Var, str, Atom]] = []

        def row(k: int, spread: dict[Var, Var], i: Atom) -> list[Output]:
            stage, index = self.stages[k], r.add(lo, i)
            at, length = r.sub(r.span(offsets, ZERO, index), first), r.span(offsets, index, ONE)
            env: Env = {var: r.slice(tile[var], at, length) for var in self.scratch}
            env |= {var: r.load(saved[var], i) for var in saved if self.passed[var] < k}
            for var, kind, buffer in unfolded:
                env[var] = _fold(r, kind, r.slice(buffer, at, length), length)
            keep, is_last = [v for v in saved if self.passed[v] == k], stage is self.stages[-1]
            wanted = (*keep, *spread, *(self.body.results if is_last else ()))
            block = Block(self.body.params, (*self.setup, *stage.rows), wanted)
            values = iter(r.inline(block, [index], env))
            for var in keep:
                r.store(saved[var], i, next(values))
            for buffer in spread.values():
                r.emit(Fill(), [buffer, at, length, next(values)])
            return outputs_of(self.op, list(values)) if is_last else []

        for k, stage in enumerate(self.stages):
            per_row = [v for v in _read_by(stage.flat) if v in self.local and v not in tile]
            spread = {var: r.alloc(element(var), size) for var in per_row}
            outputs = collect(r, rows, partial(row, k, spread), Map())
            if stage.flat:  # all but the last have one
                unfolded = _flat_stage(r, stage.flat, size, tile, spread, vector_map)
        return outputs


def _read_by(flat: Stmt | None) -> list[Var]:
    """What a map's body reads from outside. Its count is no part of that."""
    return free_vars(replace(flat, args=())) if flat else []


def _fold(r: Rewriter, kind: str, values: Atom, length: Atom) -> Atom:
    return r.map(length, lambda j: [Output(kind, (r.load(values, j),))], SHORT_ROW)[0]


def _flat_stage(
    r: Rewriter,
    stmt: Stmt,
    size: Atom,
    tile: Env,
    spread: dict[Var, Var],
    flat_map: Callable[[Block], Map],
) -> list[tuple[Var, str, Atom]]:
    """Emit a map over the whole tile. Returns its folds, each with the buffer left to fold."""
    body, outputs = stmt.blocks[0], map_outputs(stmt)
    stores = [s for s in body.stmts if isinstance(s.op, Store)]
    once = [s for s in stores if sum(s.args[0] is t.args[0] for t in walk(body) if t.args) == 1]
    kept = {s.args[2]: tile[s.args[0]] for s in once if len(s.args) == 3 and s.args[0] in tile}
    fresh = {a: r.alloc(element(a), size) for a in body.results if a not in kept}

    def each(j: Atom) -> None:
        env = tile | {var: r.load(buffer, j) for var, buffer in spread.items()}
        for atom, value in zip(body.results, r.inline(body, [j], env)):
            if atom in fresh:
                r.store(fresh[atom], j, value)

    r.map(size, each, flat_map(body))
    return [(var, kind, (kept | fresh)[atoms[0]]) for var, (kind, atoms) in outputs.items()]
