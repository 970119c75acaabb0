"""Emits the statements of one function, for one lane or many.

Inside a map that runs in lanes, a value is *uniform* (one scalar for all lanes), *linear* (a
uniform start and step, which lets an access be contiguous) or *varying* (a vector). A mask says
which lanes are on. Code runs only while at least one is, so a uniform load is always safe.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from serrate.backend.emit import arithmetic, prefetch, strided
from serrate.backend.emit.frame import Frame
from serrate.backend.emit.private import Private
from serrate.backend.emit.windows import Use, Window
from serrate.backend.llvm import PTR, Cell, Function, Prefix, Value, greatest, select
from serrate.backend.native.layout import Run, read
from serrate.ir.nodes import (
    ONE,
    TRUE,
    ZERO,
    Address,
    Alloc,
    Atom,
    Block,
    Check,
    Const,
    Fence,
    Fill,
    If,
    Load,
    Loop,
    Map,
    Op,
    Prim,
    Resize,
    Scan,
    Size,
    Slice,
    Sort,
    Span,
    Stmt,
    Store,
    Threads,
    Var,
    element,
    free_vars,
    walk,
)
from serrate.ir.types import CACHE_LINE, I64, Buffer, Scalar
from serrate.passes.aliases import Aliases
from serrate.passes.survey import walks_memory

_FILL_WIDTH = 8


class Linear(NamedTuple):
    """The int64 `start + step * lane`."""

    start: Value
    step: Value | int


def machine_type(atom: Atom) -> Scalar:
    return PTR if isinstance(atom.type, Buffer) else atom.type


def masked(mask: Value | None, condition: Value) -> Value:
    return condition if mask is None else mask & condition


class Emitter:
    def __init__(
        self,
        fn: Function,
        aliases: Aliases,
        others: dict[type[Op], Callable[[Emitter, Stmt], None]],
    ) -> None:
        """`others` emits the ops that need more than this function."""
        self.fn, self.frame, self.aliases, self.others = fn, Frame(fn), aliases, others
        self.values: dict[Atom, Value | Linear] = {}
        self.defs: dict[Atom, Stmt] = {}
        self.width = 1
        self.mask: Value | None = None
        self.carried: list[Var] = []  # the buffers that the loops around here carry
        self.window_rows: dict[Atom, Use] = {}
        self.windows: dict[Atom, Window] = {}
        self.privates: dict[Atom, Private] = {}  # by group of aliases
        self.sizes: dict[Atom, Value] = {}  # of the parameters that are asked for theirs
        self.reach = 0  # that of the maps around here
        self.streams: dict[Atom, Stmt] = {}  # for each buffer, the access that prefetches it
        self.lookups: dict[Stmt, tuple[prefetch.Lookup, Value]] = {}
        # Buffers that are made at the end of a growing output, and how to make room there.
        self.appended: dict[Atom, Callable[[Value], Value]] = {}

    # ---- Values ----

    def held(self, atom: Atom) -> Value | Linear:
        if isinstance(atom, Const):
            return self.fn.const(atom.value, machine_type(atom))
        return self.values[atom]

    def value(self, atom: Atom) -> Value:
        return self._vector(self.held(atom))

    def _vector(self, held: Value | Linear) -> Value:
        if isinstance(held, Value):
            return held
        lanes = self.fn.lanes(self.width)
        return (lanes if _is_one(held.step) else lanes * held.step) + held.start

    def is_uniform(self, atom: Atom) -> bool:
        held = self.held(atom)
        return isinstance(held, Value) and held.width == 1 and not self._private(atom)

    def _private(self, atom: Atom) -> Private | None:
        return self.privates.get(self.aliases.group(atom)) if self.width > 1 else None

    @contextmanager
    def lanes(self, width: int, mask: Value | None) -> Iterator[None]:
        before = self.width, self.mask
        self.width, self.mask = width, mask
        yield
        self.width, self.mask = before

    def allocate(self, var: Var, length: Value) -> Value:
        if var in self.appended:
            return self.appended[var](length)
        return self.frame.ensure(self.slot_for(var), length, element(var), keep=False)

    def slot_for(self, var: Var) -> Value:
        group = self.aliases.group
        carried = [self.value(other) for other in self.carried if group(other) is group(var)]
        return self.frame.free_slot(var, element(var), carried)

    def give_away(self, buffer: Atom) -> Value:
        group = self.aliases.group
        sites = [s for s in self.frame.sites if isinstance(s, Var) and group(s) is group(buffer)]
        return self.frame.give_away(self.value(buffer), sites)

    # ---- Statements ----

    def block(self, block: Block) -> None:
        outer = len(self.carried)
        for stmt in block.stmts:
            self.defs.update(dict.fromkeys(stmt.results, stmt))
            if self.width > 1 and stmt.blocks and all(map(self.is_uniform, free_vars(stmt))):
                with self.lanes(1, None):
                    self._statement(stmt)
            else:
                self._statement(stmt)
            # A resize may move a carried buffer, whose old address then says nothing of its slot.
            if outer and isinstance(stmt.op, Resize | If | Loop):
                self.carried += [var for var in stmt.results if isinstance(var.type, Buffer)]
        del self.carried[outer:]

    def _statement(self, stmt: Stmt) -> None:
        op, args, fn = stmt.op, stmt.args, self.fn
        result: Value | Linear | None = None
        if isinstance(op, Prim):
            result = self._linear(op.name, [self.held(arg) for arg in args])
            if result is None:
                result = arithmetic.compute(stmt, list(map(self.value, args)))
        elif isinstance(op, Load):
            self._prefetch(stmt)
            result = self._load(args[0], self.held(args[1]))
        elif isinstance(op, Store):
            self._prefetch(stmt)
            self._store(*args)
        elif isinstance(op, Span):
            result = self._span(*args)
        elif isinstance(op, Slice):
            result = self._slice(stmt)
        elif isinstance(op, Check):
            failed = ~self.value(args[0])
            failed = failed if failed.width == 1 else masked(self.mask, failed).any()
            self.frame.fail_if(failed, op.failure, list(map(self.value, args[1:])))
        elif isinstance(op, Alloc | Resize) and self.width > 1:
            result = self._reserve_in_lanes(stmt)
        elif isinstance(op, Resize) and stmt.results[0] in self.appended:
            result = self.appended[stmt.results[0]](self.value(args[1]))
        elif isinstance(op, Alloc):
            result = self.allocate(stmt.results[0], self.value(args[0]))
        elif isinstance(op, Resize):
            result = self.frame.resize(self.value(args[0]), self.value(args[1]), element(args[0]))
        elif isinstance(op, Fill):
            self._fill(*map(self.value, args))
        elif isinstance(op, Scan):
            fn.call("serrate_scan", None, *map(self.value, args))
        elif isinstance(op, Sort):
            name = f"serrate_sort{element(args[0]).size}_keys"
            fn.call(name, None, *map(self.value, args), int(op.numbered))
        elif isinstance(op, Size):
            result = self.sizes[args[0]]
        elif isinstance(op, Address):
            result = self.value(args[0]).bitcast(I64)
        elif isinstance(op, Threads):
            result = read(self.frame.run, Run.THREADS)
        elif isinstance(op, If):
            self._branch(stmt)
        elif isinstance(op, Loop):
            self._loop(stmt)
        elif not isinstance(op, Fence):
            self.others[type(op)](self, stmt)
        if result is not None:
            self.values[stmt.results[0]] = result

    def _linear(self, name: str, args: Sequence[Value | Linear]) -> Linear | None:
        if name not in ("add", "sub", "mul") or not any(isinstance(a, Linear) for a in args):
            return None
        if any(isinstance(arg, Value) and arg.width > 1 for arg in args):
            return None
        a, b = (arg if isinstance(arg, Linear) else Linear(arg, 0) for arg in args)
        if name == "mul":
            line, factor = (a, args[1]) if isinstance(args[0], Linear) else (b, args[0])
            if isinstance(factor, Linear):
                return None
            if _is_one(line.step) and factor.text in map(str, strided.STEPS):
                return Linear(line.start * factor, int(factor.text))
            return Linear(line.start * factor, factor * line.step)
        if name == "add":
            return Linear(a.start + b.start, a.step + b.step)
        return Linear(a.start - b.start, a.step - b.step)

    def _sum(self, a: Value | Linear, b: Value | Linear) -> Value | Linear:
        return self._linear("add", [a, b]) or self._vector(a) + self._vector(b)

    # ---- Memory ----

    def _reserve_in_lanes(self, stmt: Stmt) -> Value:
        var, group = stmt.results[0], self.aliases.group(stmt.results[0])
        if isinstance(stmt.op, Alloc):
            self.privates[group] = Private(self.frame, self.slot_for(var), element(var), self.width)
        private = self.privates[group]
        private.reserve(self.value(stmt.args[-1]), self.mask, keep=isinstance(stmt.op, Resize))
        return private.slot  # the name needs a value, though accesses do not use it

    def _span(self, offsets: Atom, first: Atom, count: Atom) -> Value:
        if first is ZERO:  # offsets start at 0
            return self._load(offsets, self.held(count))
        row = self.held(first)
        row = row.start if isinstance(row, Linear) else row
        if count is ONE and row.width == 1 and not prefetch.is_scratch(offsets, self.defs):
            prefetch.next_page(self.value(offsets).at(row, I64), I64.size * self.width, False)
        end = self._load(offsets, self._sum(self.held(first), self.held(count)))
        return end - self._load(offsets, self.held(first))

    def _slice(self, stmt: Stmt) -> Value:
        row, type_ = stmt.results[0], element(stmt.args[0])
        start = self.value(stmt.args[0]).at(self.value(stmt.args[1]), type_)
        self.windows.pop(row, None)
        if start.width == 1 and prefetch.is_next_row(stmt, self.defs):
            prefetch.next_page(start, 1, not row.frozen)
        if row in self.window_rows and start.width > 1:
            length = self.value(stmt.args[2])
            length = length if self.mask is None else select(self.mask, length, 0)
            self.windows[row] = Window(start, length, type_, self.window_rows[row], self.reach)
        return start

    def _prefetch(self, access: Stmt) -> None:
        buffer, position = access.args[:2]
        size, index = self.width * element(buffer).size, self.held(position)
        is_consecutive = isinstance(index, Linear) and _is_one(index.step)
        if size < CACHE_LINE or not (is_consecutive and self.is_uniform(buffer)):
            return

        def address() -> Value:
            index = self.held(position)
            assert isinstance(index, Linear)
            return self.value(buffer).at(index.start, element(buffer))

        is_first = self.streams.setdefault(buffer, access) is access
        if access in self.lookups:
            with self._some_trips_on(*self.lookups[access]):
                prefetch.all_lines(address(), size)
        elif is_first and not prefetch.is_scratch(buffer, self.defs):
            prefetch.next_page(address(), size, isinstance(access.op, Store))

    @contextmanager
    def _some_trips_on(self, lookup: prefetch.Lookup, later_ids: Value) -> Iterator[None]:
        """Meanwhile, the place of the lookup is a guess at that of a later trip."""
        made = [var for step in (lookup.id_load, *lookup.arithmetic) for var in step.results]
        now, type_ = [self.values[var] for var in made], element(lookup.ids)
        self.values[made[0]] = later_ids.at(self.value(lookup.id_load.args[1]), type_).load(type_)
        for step in lookup.arithmetic:
            if step.op == Prim("select"):  # few indices count from the end
                self.values[step.results[0]] = self.held(step.args[2])
            else:
                self._statement(step)
        yield
        self.values.update(zip(made, now))

    def _access(self, buffer: Atom, index: Value | Linear, use: Callable[[Value], None]) -> None:
        """Call `use` with one address if the lanes' elements are consecutive, else with many."""
        start, type_ = self.value(buffer), element(buffer)
        if isinstance(index, Linear) and start.width == 1:
            if _is_one(index.step):
                return use(start.at(index.start, type_))
            if isinstance(index.step, Value):
                with self.fn.when(index.step.eq(1)):
                    use(start.at(index.start, type_))
                with self.fn.when(index.step.ne(1)):
                    use(start.at(self._vector(index), type_))
                return None
        return use(start.at(self._vector(index), type_).spread(self.width))

    def _nearby(self, buffer: Atom, index: Value | Linear) -> strided.Nearby | None:
        """The lanes' elements, if they are close enough for whole vectors to reach them."""
        source = self.defs.get(buffer)
        if source and isinstance(source.op, Slice) and buffer not in self.windows:
            start = self.held(source.args[1])
            if isinstance(start, Linear) and isinstance(index, Value) and index.width == 1:
                buffer, index = source.args[0], start._replace(start=start.start + index)
        if not (isinstance(index, Linear) and isinstance(index.step, int)):
            return None
        if index.step not in strided.STEPS or not self.is_uniform(buffer):
            return None
        first = self.value(buffer).at(index.start, element(buffer))
        return strided.Nearby(first, element(buffer), index.step, self.width, self.mask)

    def _load(self, buffer: Atom, index: Value | Linear) -> Value:
        type_ = element(buffer)
        if private := self._private(buffer):
            return private.load(self._vector(index), self.mask)
        if isinstance(index, Value) and index.width == 1:
            if buffer in self.windows:
                return self.windows[buffer].load(index)
            if self.is_uniform(buffer):
                return self.value(buffer).at(index, type_).load(type_)
        if near := self._nearby(buffer, index):
            return near.load()
        if isinstance(index, Linear) and isinstance(index.step, Value):
            cell = Cell(self.fn, type_, self.width)
            self._access(buffer, index, lambda at: cell.set(at.load(type_, self.width, self.mask)))
            return cell.get()
        loaded: list[Value] = []
        mask = self.mask
        if (
            isinstance(mask, Prefix)
            and buffer.frozen
            and not prefetch.is_scratch(buffer, self.defs)
        ):
            mask = Value(self.fn, mask.text, mask.type, mask.width)  # one instruction, not several
        self._access(buffer, index, lambda at: loaded.append(at.load(type_, self.width, mask)))
        return loaded[0]

    def _store(self, buffer: Atom, position: Atom, atom: Atom, condition: Atom = TRUE) -> None:
        value, index = self.value(atom).spread(self.width), self.held(position)
        mask = self.mask if condition is TRUE else masked(self.mask, self.value(condition))
        mask = None if mask is None else mask.spread(self.width)
        if private := self._private(buffer):
            private.store(self._vector(index), value, mask, is_in_range=condition is TRUE)
        elif buffer in self.windows:
            self.windows[buffer].store(self.value(position), value, mask)
        elif near := self._nearby(buffer, index):
            near._replace(mask=mask).store(value)
        elif self.width == 1 and mask is not None:
            self._access(buffer, index, lambda at: self.frame.store_if(mask, at, value))
        else:
            self._access(buffer, index, lambda at: at.store(value, mask))

    def _fill(self, buffer: Value, start: Value, length: Value, value: Value) -> None:
        first, vector = buffer.at(start, value.type), value.spread(_FILL_WIDTH)
        first.store(vector)
        with (
            self.fn.when(length > _FILL_WIDTH, rarely=True),
            self.fn.count(length, step=_FILL_WIDTH, start=_FILL_WIDTH) as more,
        ):
            first.at(more, value.type).store(vector)

    # ---- Control flow ----

    def _cells(self, variables: Sequence[Var]) -> list[Cell]:
        return [Cell(self.fn, machine_type(var), self.width) for var in variables]

    def _branch(self, stmt: Stmt) -> None:
        condition, cells = self.value(stmt.args[0]), self._cells(stmt.results)
        if condition.width == 1:
            self._one_arm(stmt, condition, cells)
        else:
            self._both_arms(stmt, condition, cells)
        self.values.update(zip(stmt.results, (cell.get() for cell in cells)))

    def _one_arm(self, stmt: Stmt, condition: Value, cells: list[Cell]) -> None:
        """All lanes agree, so this is a plain branch."""
        fn = self.fn
        otherwise, end = fn.label(), fn.label()

        def run(arm: Block) -> None:
            self.block(arm)
            for cell, atom in zip(cells, arm.results):
                cell.set(self.value(atom))

        fn.jump_if(~condition, otherwise)
        run(stmt.blocks[0])
        fn.jump(end)
        fn.place(otherwise)
        run(stmt.blocks[1])
        fn.place(end)

    def _both_arms(self, stmt: Stmt, condition: Value, cells: list[Cell]) -> None:
        """Each arm runs for the lanes that take it, if there are any."""
        for cell in cells:
            cell.set(0)
        for is_second, taken in enumerate((condition, ~condition)):
            arm = stmt.blocks[is_second]
            if not arm.stmts and not cells:
                continue
            mask, skip = masked(self.mask, taken), self.fn.label()
            if arm.stmts:
                self.fn.jump_if(~mask.any(), skip)
            with self.lanes(self.width, mask):
                self.block(arm)
            for cell, value in zip(cells, map(self.value, arm.results)):
                cell.set(select(taken, value, cell.get()) if is_second else value)
            self.fn.place(skip)

    def _loop(self, stmt: Stmt) -> None:
        fn, body, count = self.fn, stmt.blocks[0], self.value(stmt.args[0])
        cells = self._cells(stmt.results)
        for cell, first in zip(cells, stmt.args[1:]):
            cell.set(self.value(first))
        # Lanes leave at different times unless the count is uniform and nothing ends it early.
        is_varying = self.width > 1 and (count.width > 1 or body.results[0] is not TRUE)
        going = masked(self.mask, count > 0).spread(self.width) if is_varying else count > 0
        start, backward = fn.const(0, I64), stmt.op != Loop()
        if backward:  # a lane joins in when the counter comes down to its own last trip
            start = (select(going, count, 0).fold(greatest) if is_varying else count) - 1
        active, counter = fn.cell(going), fn.cell(start)
        polls = self.plan_polling(stmt, count)
        if self.width > 1 and not (is_varying or backward):
            for load, lookup in prefetch.lookups(stmt, self.defs).items():
                if self.is_uniform(lookup.ids):
                    self.lookups[load] = lookup, lookup.later_ids(self.value(lookup.ids), count)
        outer = len(self.carried)
        self.carried += [param for param in body.params if isinstance(param.type, Buffer)]
        with fn.when(going.any()), fn.loop() as end:
            mask = active.get() if is_varying else self.mask
            before = [counter.get(), *(cell.get() for cell in cells)]
            if backward and is_varying:
                mask = masked(self.mask, before[0] < count)
            self.values.update(zip(body.params, before))
            with self.lanes(self.width, mask):
                self.block(body)
                go_on, *after = map(self.value, body.results)
            for cell, old, new in zip(cells, before[1:], after):
                cell.set(select(mask, new, old) if is_varying and mask is not None else new)
            counter.set(before[0] + (-1 if backward else 1))
            if polls:
                self.frame.poll()
            if backward:
                going = before[0] > 0
            else:
                going = masked(mask if is_varying else None, go_on & (before[0] + 1 < count))
                active.set(going)
            fn.jump_if(~going.any(), end)
        del self.carried[outer:]
        for load in body.stmts:
            self.lookups.pop(load, None)
        self.values.update(zip(stmt.results, (cell.get() for cell in cells)))

    def plan_polling(self, stmt: Stmt, count: Value) -> bool:
        """Whether each trip must poll. An innermost loop over data is paid for here instead."""
        if any(
            isinstance(inner.op, Loop | Map) or type(inner.op) in self.others
            for inner in walk(stmt.blocks[0])
        ):
            return True
        if isinstance(stmt.op, Loop) and not self._is_bounded(stmt.args[0], stmt.blocks[0]):
            return True
        self.frame.spend(count & I64.high if count.width == 1 and isinstance(stmt.op, Map) else 64)
        return False

    def _is_bounded(self, atom: Atom, body: Block, depth: int = 4) -> bool:
        """Whether this count of a loop is small, or about the length of something in memory."""
        if isinstance(atom, Const):
            return bool(atom.value < 1 << 20)
        stmt = self.defs.get(atom)
        if stmt and isinstance(stmt.op, Prim) and stmt.op.name in ("add", "min", "max") and depth:
            return all(self._is_bounded(arg, body, depth - 1) for arg in stmt.args)
        if stmt and stmt.op == Prim("length"):
            return walks_memory(body)
        return bool(stmt and isinstance(stmt.op, Span))


def _is_one(step: Value | int) -> bool:
    return isinstance(step, int) and step == 1
