"""Emits the ops on buffers, by whole vectors wherever the lanes' elements lie together."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from serrate.backend.emit import prefetch, strided
from serrate.backend.emit.emitter import Emitter, Handlers, Linear, is_one, masked
from serrate.backend.emit.private import room
from serrate.backend.emit.windows import Window
from serrate.backend.llvm import Cell, Prefix, Value, select
from serrate.ir.nodes import (
    ONE,
    TRUE,
    ZERO,
    Address,
    Alloc,
    Atom,
    Const,
    Fill,
    Load,
    Prim,
    Resize,
    Scan,
    Size,
    Slice,
    Sort,
    Span,
    Stmt,
    Store,
    const,
    element,
)
from serrate.ir.types import CACHE_LINE, I64

_FILL_WIDTH = 8


def _reserve(e: Emitter, stmt: Stmt) -> Value:
    if e.width > 1:
        return _reserve_in_lanes(e, stmt)
    var, length = stmt.results[0], e.value(stmt.args[-1])
    if isinstance(stmt.op, Alloc) or var in e.appended:
        return e.allocate(var, length)
    return e.frame.resize(e.value(stmt.args[0]), length, element(var))


def _reserve_in_lanes(e: Emitter, stmt: Stmt) -> Value:
    var, group = stmt.results[0], e.across.group(stmt.results[0])
    is_new = isinstance(stmt.op, Alloc)
    slot = e.slot_for(var) if is_new else e.movable[group][0]
    length = room(e.value(stmt.args[-1]), e.mask, e.width)
    start = e.frame.ensure(slot, length, element(var), keep=not is_new)
    if is_new and group in e.across.resized:
        e.movable[group] = slot, e.fn.cell(start)
    elif not is_new:
        e.movable[group][1].set(start)
    return start


def _span(e: Emitter, stmt: Stmt) -> Value:
    offsets, first, count = stmt.args
    if first is ZERO:  # offsets start at 0
        return _load(e, offsets, e.held(count))
    row = e.held(first)
    row = row.start if isinstance(row, Linear) else row
    if count is ONE and row.width == 1 and not prefetch.is_scratch(offsets, e.defs):
        prefetch.next_page(e.value(offsets).at(row, I64), I64.size * e.width, False)
    end = _load(e, offsets, e.sum(e.held(first), e.held(count)))
    return end - _load(e, offsets, e.held(first))


def _slice(e: Emitter, stmt: Stmt) -> Value:
    if private := e.private(stmt.args[0]):
        return private.shifted(e.value(stmt.args[1]))
    row, type_ = stmt.results[0], element(stmt.args[0])
    start = e.value(stmt.args[0]).at(e.value(stmt.args[1]), type_)
    e.windows.pop(row, None)
    if start.width == 1 and prefetch.is_next_row(stmt, e.defs):
        prefetch.next_page(start, 1, not row.frozen)
    if row in e.window_rows and start.width > 1:
        length = e.value(stmt.args[2])
        length = length if e.mask is None else select(e.mask, length, 0)
        e.windows[row] = Window(start, length, type_, e.window_rows[row], e.reach)
    return start


def _prefetch(e: Emitter, access: Stmt) -> None:
    buffer, position = access.args[:2]
    size, index = e.width * element(buffer).size, e.held(position)
    is_consecutive = isinstance(index, Linear) and is_one(index.step)
    if size < CACHE_LINE or not (is_consecutive and e.is_uniform(buffer)):
        return

    def address() -> Value:
        index = e.held(position)
        assert isinstance(index, Linear)
        return e.value(buffer).at(index.start, element(buffer))

    is_first = e.streams.setdefault(buffer, access) is access
    if access in e.lookups:
        with _some_trips_on(e, *e.lookups[access]):
            prefetch.whole_row(address(), size)
    elif is_first and not prefetch.is_scratch(buffer, e.defs):
        prefetch.next_page(address(), size, isinstance(access.op, Store))


@contextmanager
def _some_trips_on(e: Emitter, lookup: prefetch.Lookup, later_ids: Value) -> Iterator[None]:
    """Meanwhile, the place of the lookup is a guess at that of a later trip."""
    made = [var for step in (lookup.id_load, *lookup.arithmetic) for var in step.results]
    now, type_ = [e.values[var] for var in made], element(lookup.ids)
    e.values[made[0]] = later_ids.at(e.value(lookup.id_load.args[1]), type_).load(type_)
    for step in lookup.arithmetic:
        if step.op == Prim("select"):  # few indices count from the end
            e.values[step.results[0]] = e.held(step.args[2])
        else:
            e.statement(step)
    yield
    e.values.update(zip(made, now))


def _access(e: Emitter, buffer: Atom, index: Value | Linear, use: Callable[[Value], None]) -> None:
    """Call `use` with one address if the lanes' elements are consecutive, else with many."""
    start, type_ = e.value(buffer), element(buffer)
    if isinstance(index, Linear) and start.width == 1:
        if is_one(index.step):
            return use(start.at(index.start, type_))
        if isinstance(index.step, Value):
            with e.fn.when(index.step.eq(1)):
                use(start.at(index.start, type_))
            with e.fn.when(index.step.ne(1)):
                use(start.at(e.vector(index), type_))
            return None
    return use(start.at(e.vector(index), type_).spread(e.width))


def _nearby(e: Emitter, buffer: Atom, index: Value | Linear) -> strided.Nearby | None:
    """The lanes' elements, if they are close enough for whole vectors to reach them."""
    source = e.defs.get(buffer)
    if source and isinstance(source.op, Slice) and buffer not in e.windows:
        start = e.held(source.args[1])
        if isinstance(start, Linear) and isinstance(index, Value) and index.width == 1:
            buffer, index = source.args[0], start._replace(start=start.start + index)
    if not (isinstance(index, Linear) and isinstance(index.step, int)):
        return None
    if index.step not in strided.STEPS or not e.is_uniform(buffer):
        return None
    first = e.value(buffer).at(index.start, element(buffer))
    return strided.Nearby(first, element(buffer), index.step, e.width, e.mask)


def _points(e: Emitter, point: Atom, index: Atom) -> strided.Nearby | None:
    """The same, for a coordinate of points that lie end to end."""
    source = e.defs.get(point)
    if not (source and isinstance(source.op, Slice) and isinstance(index, Const)):
        return None
    near = None if e.private(point) else _nearby(e, point, e.held(ZERO))
    return (
        near._replace(coordinate=index.value)
        if near and source.args[2] is const(near.step)
        else None
    )


def _load(e: Emitter, buffer: Atom, index: Value | Linear) -> Value:
    type_ = element(buffer)
    if private := e.private(buffer):
        return private.load(e.vector(index), e.mask)
    if isinstance(index, Value) and index.width == 1:
        if buffer in e.windows:
            return e.windows[buffer].load(index)
        if e.is_uniform(buffer):
            return e.value(buffer).at(index, type_).load(type_)
    if near := _nearby(e, buffer, index):
        return near.load()
    if isinstance(index, Linear) and isinstance(index.step, Value):
        cell = Cell(e.fn, type_, e.width)
        _access(e, buffer, index, lambda at: cell.set(at.load(type_, e.width, e.mask)))
        return cell.get()
    loaded: list[Value] = []
    mask = e.mask
    if isinstance(mask, Prefix) and buffer.frozen and not prefetch.is_scratch(buffer, e.defs):
        mask = Value(e.fn, mask.text, mask.type, mask.width)  # one instruction, not several
    _access(e, buffer, index, lambda at: loaded.append(at.load(type_, e.width, mask)))
    return loaded[0]


def _store(e: Emitter, buffer: Atom, position: Atom, atom: Atom, condition: Atom = TRUE) -> None:
    value, index = e.value(atom).spread(e.width), e.held(position)
    mask = e.mask if condition is TRUE else masked(e.mask, e.value(condition))
    mask = None if mask is None else mask.spread(e.width)
    if private := e.private(buffer):
        private.store(e.vector(index), value, mask, is_in_range=condition is TRUE)
    elif buffer in e.windows:
        e.windows[buffer].store(e.value(position), value, mask)
    elif near := _nearby(e, buffer, index):
        near._replace(mask=mask).store(value)
    elif e.width == 1 and mask is not None:
        _access(e, buffer, index, lambda at: e.frame.store_if(mask, at, value))
    else:
        _access(e, buffer, index, lambda at: at.store(value, mask))


def _fill(e: Emitter, stmt: Stmt) -> None:
    buffer, start, length, value = map(e.value, stmt.args)
    first, vector = buffer.at(start, value.type), value.spread(_FILL_WIDTH)
    first.store(vector)
    with (
        e.fn.when(length > _FILL_WIDTH, rarely=True),
        e.fn.count(length, step=_FILL_WIDTH, start=_FILL_WIDTH) as more,
    ):
        first.at(more, value.type).store(vector)


def _read(e: Emitter, stmt: Stmt) -> Value:
    _prefetch(e, stmt)
    if points := _points(e, stmt.args[0], stmt.args[1]):
        return points.load()
    return _load(e, stmt.args[0], e.held(stmt.args[1]))


def _write(e: Emitter, stmt: Stmt) -> None:
    _prefetch(e, stmt)
    with e.lanes(e.width, None if stmt in e.unmasked else e.mask):
        _store(e, *stmt.args)


def _scan(e: Emitter, stmt: Stmt) -> None:
    e.fn.call("serrate_scan", None, *map(e.value, stmt.args))


def _sort(e: Emitter, stmt: Stmt) -> None:
    assert isinstance(stmt.op, Sort)
    name = f"serrate_sort{element(stmt.args[0]).size}_keys"
    has_slack = e.ends_in_slack(stmt.args[0], stmt.args[2])
    e.fn.call(name, None, *map(e.value, stmt.args), int(stmt.op.numbered), int(has_slack))


HANDLERS: Handlers = {
    Alloc: _reserve,
    Resize: _reserve,
    Load: _read,
    Store: _write,
    Span: _span,
    Slice: _slice,
    Fill: _fill,
    Scan: _scan,
    Sort: _sort,
    Size: lambda e, stmt: e.sizes[stmt.args[0]],
    Address: lambda e, stmt: e.value(stmt.args[0]).bitcast(I64),
}
