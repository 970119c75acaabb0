"""Emits a map that runs on one thread: in lanes of its own, or one iteration at a time."""

from __future__ import annotations

from serrate.backend.emit.control import plan_polling
from serrate.backend.emit.emitter import Emitter, Linear, masked
from serrate.backend.emit.folds import FloatSum, Fold, count_lanes
from serrate.backend.emit.pieces import LanePieces
from serrate.backend.emit.windows import windowed_rows
from serrate.backend.lanes import Lanes
from serrate.backend.llvm import Prefix, Value, greatest, least, select
from serrate.backend.native.tiles import COLUMNS
from serrate.backend.schedule.cuts import is_float_sum
from serrate.ir.nodes import (
    Alloc,
    Atom,
    Block,
    Const,
    If,
    Loop,
    Map,
    Output,
    Resize,
    Slice,
    Stmt,
    Store,
    Var,
    element,
    map_outputs,
    walk,
)
from serrate.ir.prims import SUM_BLOCK
from serrate.ir.types import BOOL, I32, I64, U64
from serrate.passes.survey import cost, has_loops

_LIGHT = 40  # additions; a body this light gets a second copy, without masks
_MOST_UNROLLED = 4  # trips
_COPY_BYTES = 64


class _Keep:
    def __init__(self, e: Emitter, var: Var, count: Value) -> None:
        self.type, self.data = element(var), e.allocate(var, count)
        self.used = e.fn.cell(e.fn.const(0, I64))

    def add(self, value: Value, wanted: Value) -> None:
        """Whole vectors are stored; what is not wanted is overwritten next, or lands in slack."""
        value = value.spread(wanted.width)
        # LLVM gets it wrong if it has to split a compress itself: the store is misaligned.
        most = 64 // max(self.type.size, 4)
        for first in range(0, wanted.width, most):
            lanes = range(first, min(first + most, wanted.width))
            part, mask = (v if wanted.width <= most else v.shuffle(lanes) for v in (value, wanted))
            target = self.data.at(self.used.get(), self.type)
            target.store(part if mask.width == 1 else _compressed(part, mask))
            self.used.set(self.used.get() + count_lanes(mask))

    def result(self) -> Value:
        return self.data


def _compressed(value: Value, wanted: Value) -> Value:
    """The wanted lanes, moved to the front. LLVM aborts on vectors of few bytes, so they widen."""
    fn, width = value.fn, max(value.width, 8)
    wide = value.cast(I32) if value.type.size < 4 else value
    if width > value.width:
        lanes = [min(lane, value.width) for lane in range(width)]
        wide = wide.shuffle(lanes, wide)
        wanted = wanted.shuffle(lanes, fn.const(0, BOOL, value.width))
    # LLVM folds a compress with a constant mask to nothing, so an empty `asm` hides the mask.
    bits = wanted.mask_bits()
    bits = fn.emit(f'call {bits.llvm_type} asm "", "=r,0"({bits}) memory(none)', bits.type)
    wanted = fn.emit(f"bitcast {bits} to {wanted.llvm_type}", BOOL, width)
    name = f"llvm.experimental.vector.compress.{wide.suffix}"
    rest = Value(fn, "undef", wide.type, width)
    return fn.call(name, wide.type, wide, wanted, rest, width=width).cast(value.type)


class _Concat:
    """Grows a buffer. A piece that the body allocates is made at its end, and is not copied."""

    def __init__(self, e: Emitter, var: Var, output: Output, stmt: Stmt) -> None:
        self.e, self.type, self.slot = e, element(var), e.slot_for(var)
        self.used = e.fn.cell(e.fn.const(0, I64))
        self.in_place = _makers(output.atoms[0], stmt.blocks[0], e)
        e.appended.update(dict.fromkeys(self.in_place, self.reserve))

    def reserve(self, length: Value) -> Value:
        used = self.used.get()
        needed = select(length < 0, length, least(length, 1 << 62) + used)
        return self.e.frame.ensure(self.slot, needed, self.type, keep=True).at(used, self.type)

    def add(self, piece: Value, length: Value) -> None:
        fn, width = self.e.fn, min(_COPY_BYTES // self.type.size, 32)
        if not self.in_place:
            target = self.reserve(length)
            with fn.count(length, width) as first:
                mask = first_lanes(length - first, width)
                part = piece.at(first, self.type).load(self.type, width, mask)
                target.at(first, self.type).store(part)
        self.used.set(self.used.get() + length)

    def result(self) -> Value:
        for var in self.in_place:
            del self.e.appended[var]
        return self.e.frame.ensure(self.slot, self.used.get(), self.type, keep=True)


def _makers(piece: Atom, body: Block, e: Emitter) -> list[Var]:
    """The allocation and resizes behind a piece, if it is certainly the one buffer they make."""
    group, defs = e.aliases.group, {var: stmt for stmt in walk(body) for var in stmt.results}
    made = {var: stmt for var, stmt in defs.items() if group(var) is group(piece)}
    resizes = [var for var, stmt in made.items() if isinstance(stmt.op, Resize)]
    sources = [
        var for var, stmt in made.items() if not isinstance(stmt.op, Resize | If | Loop | Slice)
    ]
    if len(sources) != 1 or made[sources[0]] not in body.stmts or sources[0] in e.appended:
        return []
    source = made[sources[0]]
    is_allocated = isinstance(source.op, Alloc) or (
        isinstance(source.op, Map) and map_outputs(source)[sources[0]].kind == "keep"
    )
    others = [var for var in e.aliases.buffers if group(var) is group(piece) and var not in made]
    params = {param for stmt in walk(body) for block in stmt.blocks for param in block.params}
    is_plain = params.issuperset(others) and not any(isinstance(s.op, Slice) for s in made.values())
    return [*sources, *resizes] if is_allocated and (is_plain or piece is sources[0]) else []


def first_lanes(count: Value, width: int) -> Value:
    """A mask of the first `count` lanes."""
    return count.fn.lanes(width, I32) < least(count, width).cast(I32)


class SerialMap:
    """It runs `across` lanes of its own, or else inside those of a map around it, if any."""

    def __init__(self, e: Emitter, stmt: Stmt) -> None:
        assert isinstance(stmt.op, Map)
        self.e, self.stmt, self.body = e, stmt, stmt.blocks[0]
        self.count, self.outputs = e.value(stmt.args[0]), map_outputs(stmt)
        self.across = e.width == 1 and stmt.op.lanes > 1
        self.width = stmt.op.lanes if self.across else e.width
        if self.across:
            e.across, e.movable = Lanes(self.body), {}
            e.unmasked = {inner for inner in self.body.stmts if self._fills_scratch(inner)}
        self.reach = stmt.op.reach
        self.is_short = stmt.op.short and self.across
        self.polls = plan_polling(e, stmt, self.count)
        self.sinks = {var: self._sink(var, output) for var, output in self.outputs.items()}

    def _fills_scratch(self, store: Stmt) -> bool:
        """Whether its idle lanes would land in slack. A masked store stalls the loads after it."""
        is_plain = isinstance(store.op, Store) and len(store.args) == 3
        if not is_plain or store.args[1] is not self.body.params[0]:
            return False
        is_own = any(store.args[0] in inner.results for inner in self.body.stmts)
        return not is_own and self.e.ends_in_slack(store.args[0], self.stmt.args[0])

    def _sink(self, var: Var, output: Output) -> Fold | FloatSum | _Keep | _Concat | LanePieces:
        if output.kind == "keep":
            return _Keep(self.e, var, self.count)
        if output.kind == "concat" and self.across:
            return LanePieces(self.e, var, output.atoms[0])
        if output.kind == "concat":
            return _Concat(self.e, var, output, self.stmt)
        if is_float_sum(output):
            return FloatSum(self.e.fn, element(var), self.width, self.across)
        return Fold(self.e.fn, output.kind, element(var), self.width, self.across)

    def emit(self) -> None:
        e, fn, longest = self.e, self.e.fn, self.count
        if longest.width > 1:
            longest = (longest if e.mask is None else select(e.mask, longest, 0)).fold(greatest)
        count = self.stmt.args[0]
        if self.across and isinstance(count, Const) and self._is_small(count.value):
            return self._unrolled(count.value)
        done, general = fn.label(), fn.label()
        if self.is_short:
            fn.jump_if((longest - 1).bitcast(U64) >= self.width, general, likely=False)
            mask = fn.lanes(self.width, I32) < longest.cast(I32)
            self._trip(fn.const(0, I64), mask, is_only=True)
            fn.jump(done)
        fn.place(general)
        if sums := [sink for sink in self.sinks.values() if isinstance(sink, FloatSum)]:
            with fn.count(longest, SUM_BLOCK) as first:
                for sink in sums:
                    sink.begin(longest)
                self._trips(first, least(first + SUM_BLOCK, longest))
                for sink in sums:
                    sink.end(longest)
        else:
            self._trips(fn.const(0, I64), longest)
        fn.place(done)
        e.values.update({var: sink.result() for var, sink in self.sinks.items()})

    def _is_small(self, count: int) -> bool:
        is_light = cost(self.body) <= _LIGHT and not has_loops(self.body)
        return 0 < count <= self.width * (_MOST_UNROLLED if is_light else 1)

    def _unrolled(self, count: int) -> None:
        fn, sums = self.e.fn, [sink for sink in self.sinks.values() if isinstance(sink, FloatSum)]
        for sink in sums:
            sink.begin(self.count)
        for first in range(0, count, self.width):
            left = count - first
            self._trip(
                fn.const(first, I64), Prefix(fn, left, self.width) if left < self.width else None
            )
        for sink in sums:
            sink.end(self.count)
        self.e.values.update({var: sink.result() for var, sink in self.sinks.items()})

    def _trips(self, first: Value, stop: Value) -> None:
        e, fn, width = self.e, self.e.fn, self.width
        if not self.across:
            with fn.count(stop, start=first) as index:
                mask = masked(e.mask, index < self.count) if self.count.width > 1 else e.mask
                self._trip(index, mask)
        elif self.is_short or has_loops(self.body) or cost(self.body) > _LIGHT:
            with fn.count(stop, width, first) as index:
                self._trip(index, first_lanes(stop - index, width))
        else:
            whole = stop & -width
            with fn.count(whole, width, first) as index:
                self._trip(index, None)
            with fn.when(whole < stop):
                self._trip(whole, fn.lanes(width, I32) < (stop - whole).cast(I32))

    def _trip(self, index: Value, mask: Value | None, is_only: bool = False) -> None:
        e = self.e
        e.values[self.body.params[0]] = Linear(index, 1) if self.across else index
        if self.across:
            suits_windows = self.width >= COLUMNS and has_loops(self.body)
            e.window_rows = windowed_rows(e.across) if suits_windows else {}
        with e.lanes(self.width, mask):
            outer, e.reach = e.reach, e.reach or self.reach
            e.block(self.body)
            e.reach = outer
            for var, sink in self.sinks.items():
                values = [e.value(atom) for atom in self.outputs[var].atoms]
                if isinstance(sink, _Keep):
                    sink.add(values[0], masked(mask, values[1]).spread(self.width))
                elif isinstance(sink, LanePieces):
                    sink.add(values[1])
                elif isinstance(sink, _Concat):
                    sink.add(*values)
                elif is_only and mask is not None and isinstance(sink, FloatSum):
                    sink.only(values[0], mask)
                else:
                    sink.add(values[0], mask, index, self.width)
        while self.across and e.windows:
            e.windows.popitem()[1].close()
        if self.polls:
            e.frame.poll()
