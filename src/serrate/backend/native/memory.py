"""The memory pool. Released blocks are kept by size, so a repeated call touches no fresh pages."""

from __future__ import annotations

import mmap

from serrate.backend.llvm import PTR, Function, Module, Value, greatest, select
from serrate.backend.native.layout import (
    HEADER_BYTES,
    SIZE_CLASSES,
    SLACK_BYTES,
    Header,
    Slot,
    State,
    field,
    locked,
    read,
    state,
    write,
)
from serrate.ir.types import BOOL, I32, I64, MAX_LENGTH

_HUGE_PAGES_FROM = 4 << 20


def define(module: Module) -> None:
    _empty_pool(Function(module, "serrate_empty_pool", []))
    _acquire(Function(module, "serrate_acquire", [I64], PTR))
    _release(Function(module, "serrate_release", [PTR]))
    _adopt(Function(module, "serrate_adopt", [PTR, PTR, I64]))
    _grow(Function(module, "serrate_grow", [PTR, I64, I64, I64], PTR))
    _release_slots(Function(module, "serrate_release_slots", [PTR, I64]))


def _free_list(fn: Function, size_class: Value) -> Value:
    return field(state(fn), State.FREE_LISTS).at(size_class, I64)


def _count(fn: Function, name: State, amount: Value) -> Value:
    total = read(state(fn), name) + amount
    write(state(fn), name, total)
    return total


def _empty_pool(fn: Function) -> None:
    with locked(field(state(fn), State.POOL_LOCK)):
        with fn.count(SIZE_CLASSES) as size_class, fn.loop() as end:
            head = _free_list(fn, size_class)
            data = head.load(PTR)
            fn.jump_if(data.eq(0), end)
            head.store(read(data, Header.OWNER, PTR))
            fn.call("free", None, data.at(-HEADER_BYTES))
        write(state(fn), State.POOLED, 0)


def _acquire(fn: Function) -> None:
    """`(bytes)`: the data of a block with room for them, or null. Four sizes to each doubling."""
    last = fn.params[0] + (HEADER_BYTES + SLACK_BYTES - 1)
    shift = 61 - fn.call("llvm.ctlz.i64", I64, last, fn.const(0, BOOL))
    quarters = (last >> shift) + 1
    size, size_class = quarters << shift, shift * 8 + quarters
    with locked(field(state(fn), State.POOL_LOCK)):
        head = _free_list(fn, size_class)
        pooled = head.load(PTR)
        with fn.when(pooled.ne(0)):
            head.store(read(pooled, Header.OWNER, PTR))
            _count(fn, State.POOLED, -size)
        in_use = _count(fn, State.IN_USE, size)
        write(state(fn), State.PEAK, greatest(in_use, read(state(fn), State.PEAK)))
    with fn.when(pooled.ne(0)):
        fn.ret(pooled)
    alignment = select(size >= _HUGE_PAGES_FROM, fn.const(mmap.PAGESIZE, I64), 64)
    block = fn.cell(fn.call("aligned_alloc", PTR, alignment, size))
    with fn.when(block.get().eq(0)):
        fn.call("serrate_empty_pool", None)
        block.set(fn.call("aligned_alloc", PTR, alignment, size))
    with fn.when(block.get().eq(0)):
        with locked(field(state(fn), State.POOL_LOCK)):
            _count(fn, State.IN_USE, -size)
        fn.ret(0)
    if hasattr(mmap, "MADV_HUGEPAGE"):
        with fn.when(size >= _HUGE_PAGES_FROM):
            fn.call("madvise", I32, block.get(), size, fn.const(mmap.MADV_HUGEPAGE, I32))
    data = block.get().at(HEADER_BYTES)
    write(data, Header.BYTES, size)
    write(data, Header.CLASS, size_class)
    fn.ret(data)


def _release(fn: Function) -> None:
    """`(data)`. A full pool starts afresh, so that sizes no longer in use do not hold it."""
    (data,) = fn.params
    with fn.when(data.eq(0)):
        fn.ret()
    size, limit = read(data, Header.BYTES), read(state(fn), State.POOL_LIMIT)
    with fn.when((size <= limit) & (read(state(fn), State.POOLED) + size > limit)):
        fn.call("serrate_empty_pool", None)
    with locked(field(state(fn), State.POOL_LOCK)):
        _count(fn, State.IN_USE, -size)
        fits = read(state(fn), State.POOLED) + size <= limit
        with fn.when(fits):
            head = _free_list(fn, read(data, Header.CLASS))
            write(data, Header.OWNER, head.load(PTR))
            head.store(data)
            _count(fn, State.POOLED, size)
    with fn.when(~fits):
        fn.call("free", None, data.at(-HEADER_BYTES))


def capacity_in_bytes(data: Value) -> Value:
    return read(data, Header.BYTES) - (HEADER_BYTES + SLACK_BYTES)


def _adopt(fn: Function) -> None:
    """`(slot, data, element size)`: the slot releases its block, and holds this one or none."""
    slot, data, size = fn.params
    fn.call("serrate_release", None, read(slot, Slot.DATA, PTR))
    write(slot, Slot.DATA, data)
    write(slot, Slot.CAPACITY, 0)
    with fn.when(data.ne(0)):
        write(data, Header.OWNER, slot)
        write(slot, Slot.CAPACITY, capacity_in_bytes(data).binary("udiv", size) + 1)


def _grow(fn: Function) -> None:
    """`(slot, length, element size, keep)`: give the slot a larger block; null if there is none."""
    slot, length, size, keep = fn.params
    with fn.when((length < 0) | (length > MAX_LENGTH)):
        fn.ret(0)
    old, keeps = read(slot, Slot.DATA, PTR), keep.ne(0)
    with fn.when(~keeps):
        fn.call("serrate_adopt", None, slot, fn.const(0, PTR), size)
    length = greatest(length, read(slot, Slot.CAPACITY) * 2)
    data = fn.call("serrate_acquire", PTR, length * size)
    with fn.when(data.ne(0)):
        with fn.when(keeps & old.ne(0)):
            fn.call("memcpy", PTR, data, old, capacity_in_bytes(old))
        fn.call("serrate_adopt", None, slot, data, size)
    fn.ret(data)


def _release_slots(fn: Function) -> None:
    slots, count = fn.params
    with fn.count(count * int(Slot.SIZE), Slot.SIZE) as position:
        fn.call("serrate_release", None, slots.at(position, I64).load(PTR))
