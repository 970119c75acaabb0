"""The way forward through one block: runs its statements, and keeps what the way back needs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial

from serrate.ir.builder import Builder
from serrate.ir.nodes import (
    ONE,
    REPEATED,
    ZERO,
    Alloc,
    Atom,
    Block,
    Check,
    Fence,
    Loop,
    Map,
    Prim,
    Stmt,
    Var,
    Write,
    free_vars,
    map_outputs,
    walk,
)
from serrate.ir.types import I64, Buffer
from serrate.passes.derivatives import patterns, tapes
from serrate.passes.derivatives.cotangents import Cotangents, Level
from serrate.passes.derivatives.deferral import Movable
from serrate.passes.derivatives.keeping import Keeping
from serrate.passes.derivatives.tapes import Past, Reader, Recalled
from serrate.passes.rewrite import Rules
from serrate.passes.totals import Total, is_size, running_total


@dataclass
class Step:
    """A statement to reverse, and what its forward run left."""

    stmt: Stmt
    readers: dict[Atom, Reader] = field(default_factory=dict)  # of names in its body
    trips: Atom = ZERO
    starts: dict[Atom, Reader] = field(default_factory=dict)  # of an iteration's part of a result
    movable: Movable | None = None


class Forward(Cotangents):
    def __init__(self, body: Block, active: set[Atom], keeping: Keeping) -> None:
        rules: Rules = {
            Recalled: [lambda stmt, _: stmt.args[-1:]],
            Past: [lambda *_: ()],
            Check: [_repeated],
        }
        super().__init__(body, active, rules)
        self.keeping = keeping
        self.checks = True  # whether this is the first run of the code, which may fail
        self.stored_once: set[Atom] = set()

    def evaluate(self, block: Block, args: Sequence[Atom] = ()) -> list[Atom]:
        """Emit a copy of `block`, which may read names from outside."""
        free = free_vars(Stmt(Map(), (), (block,), ()))
        return self.inline(block, args, {var: self.value(var) for var in free})

    @contextmanager
    def again(self, block: Block, is_first_run: bool = False) -> Iterator[None]:
        """Meanwhile, code from `block` is emitted. If it has run already, its checks repeat."""
        before, stmts = self.checks, self.scopes[-1].stmts
        self.checks &= is_first_run
        if before and not self.checks and any(isinstance(s.op, Check) for s in walk(block)):
            stmts.append(Stmt(Fence(), (), (), ()))
        yield
        self.checks = before

    def trips_of(self, loop: Stmt) -> Atom:
        count = self.value(loop.args[0])
        return count if is_size(self, count) else self.prim("max", count, 0)

    def compute(self, stmt: Stmt, known: Mapping[Atom, Atom] = {}) -> None:
        values = self.evaluate(Block((), (stmt,), stmt.results))
        self.values.update({var: known.get(var, value) for var, value in zip(stmt.results, values)})

    def run_forward(self, block: Block, known: Mapping[Atom, Atom]) -> list[Step]:
        """The `known` values stand in for those that the block would compute."""
        level, steps = self.levels[-1], []
        last_writes = self._last_writes(block)
        for position, stmt in enumerate(block.stmts):
            self.homes |= dict.fromkeys(stmt.results, level)
            if stmt.blocks:
                changing = {root for root, last in last_writes.items() if position <= last}
                steps.append(self._compound(stmt, changing, level))
                if not known.keys().isdisjoint(stmt.results):
                    steps[-1].movable = None
            else:
                self.compute(stmt)
                steps.append(Step(stmt))
            self.values.update({var: known[var] for var in stmt.results if var in known})
        return steps

    def _last_writes(self, block: Block) -> dict[Atom, int]:
        """For each buffer that `block` makes and writes, the last statement to write it."""
        local = {var for stmt in block.stmts for var in stmt.results if var in self.written}
        last: dict[Atom, int] = {}
        writes: dict[Atom, list[Stmt]] = defaultdict(list)
        for position, stmt in enumerate(block.stmts if local else ()):
            for inner in walk(Block((), (stmt,), ())):
                if isinstance(inner.op, Write) and (root := self.root(inner.args[0])) in local:
                    last[root] = position
                    writes[root].append(inner)
        self.stored_once |= {
            root
            for root in last
            if self._starts_constant(root) and patterns.is_stored_once(root, block, writes[root])
        }
        return last

    def _starts_constant(self, root: Atom) -> bool:
        source = self.sources[root]
        if isinstance(source.op, Map) and isinstance(root, Var):
            return map_outputs(source)[root].atoms[0] not in self.active
        return isinstance(source.op, Alloc)

    def is_active(self, stmt: Stmt) -> bool:
        return not self.active.isdisjoint([*stmt.results, *self.roots_written([stmt])])

    def _compound(self, stmt: Stmt, changing: set[Atom], level: Level) -> Step:
        if not self.is_active(stmt):
            self.compute(stmt)
            return Step(stmt)
        stmt, offsets = _with_offsets(stmt) if isinstance(stmt.op, Map) else (stmt, {})
        parts = tapes.split(stmt, lambda buffer: self.root(buffer) in changing)
        (replay,), stmts = parts.replay, parts.recording
        step = Step(replay)
        if isinstance(stmt.op, Loop):
            body = replay.blocks[0]
            kept = [] if patterns.as_folds(replay) else [*body.params[1:], *self.keeping.of(body)]
            recording = tapes.record(stmts.pop(), kept)
            stmts += recording.stmts
            step.readers, step.trips = dict(zip(kept, recording.readers)), recording.trips
        for each in stmts:
            self.compute(each)
        self.values.update({name: self.value(atom) for name, atom in parts.kept.items()})
        ran, copy = stmts[-1], self.defs.get(self.value(stmt.results[0])) if stmt.results else None
        if copy and replay is stmt and copy.op == ran.op and not isinstance(stmt.op, Loop):
            step.movable = Movable(ran, copy)
        if isinstance(stmt.op, Map):
            self._measure(step, offsets, copy, level)
        return step

    def _measure(
        self, step: Step, offsets: dict[Var, Var], copy: Stmt | None, level: Level
    ) -> None:
        """Note how large a map's results are, and where each iteration's part of them starts."""
        count = self.value(step.stmt.args[0])
        for k, (var, output) in enumerate(map_outputs(step.stmt).items()):
            if not isinstance(var.type, Buffer) or output.kind == "offsets":
                continue
            assert copy is not None
            size = count
            if var in offsets:
                step.starts[var] = partial(_start, offsets[var])
                length = map_outputs(copy)[copy.results[k]].atoms[1]
                if output.kind == "concat" and (
                    total := running_total(self, copy.blocks[0], length)
                ):
                    step.starts[var] = partial(_known_start, total)
                size = step.starts[var](self, self.value, count)
                size = self.value(_count_of(step.stmt, var) or size)
            if var not in self.growing:
                level.sizes[var] = size


def _repeated(stmt: Stmt, r: Forward) -> Sequence[Atom] | None:
    """An index that is read again is checked again, since its array is only borrowed."""
    if r.checks:
        return None
    r.check(stmt.args[0], REPEATED)
    return ()


def _known_start(total: Total, b: Builder, _: tapes.Values, i: Atom) -> Atom:
    return total(i, b.mul)


def _start(offsets: Atom, b: Builder, value: tapes.Values, i: Atom) -> Atom:
    return b.span(value(offsets), ZERO, i)


def _count_of(stmt: Stmt, kept: Var) -> Var | None:
    """The result that counts what a `keep` kept, which is the length that its readers know."""
    outputs = map_outputs(stmt)
    wanted = ("count", outputs[kept].atoms[1:])
    return next((var for var, output in outputs.items() if output == wanted), None)


def _with_offsets(stmt: Stmt) -> tuple[Stmt, dict[Var, Var]]:
    """A map that also gives the offsets of the iterations' parts, for results that need them."""
    assert isinstance(stmt.op, Map)
    outputs, body = map_outputs(stmt), stmt.blocks[0]
    by_length = {atoms[0]: var for var, (kind, atoms) in outputs.items() if kind == "offsets"}
    had, stmts, offsets = len(by_length), list(body.stmts), {}
    for var, (kind, atoms) in outputs.items():
        if kind in ("keep", "concat"):
            length = atoms[1] if kind == "concat" else Var(I64)
            if isinstance(length, Var) and kind == "keep":
                stmts.append(Stmt(Prim("select"), (atoms[1], ONE, ZERO), (), (length,)))
            offsets[var] = by_length.setdefault(length, Var(I64.buffer, frozen=True))
    added = list(by_length.items())[had:]
    op = replace(stmt.op, outputs=(*stmt.op.outputs, *["offsets"] * len(added)))
    body = Block(body.params, tuple(stmts), (*body.results, *(length for length, _ in added)))
    results = (*stmt.results, *(var for _, var in added))
    return replace(stmt, op=op, blocks=(body,), results=results), offsets
