"""Windows, through which lanes that each hold a row read and write "element `i` of my row".

Gathering one element from each row is slow. So a window loads each row's next eight with one
contiguous load and transposes them, after which element `i` of all the rows is one plain vector.
It is a small direct-mapped cache of such tiles, so loops may go backwards, or go round again.

A new row is *blank*: all its elements have one value, which is not yet in memory. Only its tiles
from `LOW` up to `HIGH` have been begun, and the window sets out any other without fetching it.
"""

from __future__ import annotations

from serrate.backend.llvm import PTR, Function, Module, Value, greatest, least, select
from serrate.ir.types import BOOL, I32, I64, U8, UNSIGNED, Scalar

COLUMNS, TILES, MOST_LANES = 8, 8, 32
# Byte offsets in a window. A tag is the number of the tile held, or -1.
TAGS, AHEAD, LOW, HIGH, BLANK, STARTS, LENGTHS = 0, 64, 72, 80, 88, 128, 128 + 8 * MOST_LANES
DATA = LENGTHS + 8 * MOST_LANES
_PAGE = 4096


def define(module: Module, size: int, group: int) -> None:
    """Each function takes `(window, lanes)` and its tiles. `group` lanes move at a time."""
    name = f"serrate_tile{size}x{group}"
    _move(Function(module, f"{name}_fetch", [PTR, I64, I64]), size, group, inwards=True)
    _move(Function(module, f"{name}_save", [PTR, I64, I64]), size, group, inwards=False)
    _begin(Function(module, f"{name}_begin", [PTR, I64, I64]), name, UNSIGNED[size])
    _fill(Function(module, f"{name}_fill", [PTR, I64, I64, I64]), UNSIGNED[size])


def _begin(fn: Function, name: str, type_: Scalar) -> None:
    """Fetch a tile of blank rows."""
    window, lanes, tile = fn.params
    low, high = window.at(LOW).load(I64), window.at(HIGH).load(I64)
    with fn.when(tile < 0):
        fn.ret()
    with fn.when((low <= tile) & (tile < high)):
        fn.call(f"{name}_fetch", None, *fn.params)
        fn.ret()
    low, high = (select(low < high, end, tile) for end in (low, high))
    for first, stop in ((high, tile), (tile + 1, low)):  # those that it skips
        with fn.when(first < stop, rarely=True):
            fn.call(f"{name}_fill", None, window, lanes, first, stop)
    window.at(LOW).store(least(low, tile))
    window.at(HIGH).store(greatest(high, tile + 1))
    data = window.at(DATA).at((tile & (TILES - 1)) * lanes * COLUMNS, type_)
    blanks = window.at(BLANK).load(type_).spread(COLUMNS * COLUMNS)
    with fn.count(lanes * COLUMNS, blanks.width) as k:
        data.at(k, type_).store(blanks)


def _fill(fn: Function, type_: Scalar) -> None:
    """Write the blank value to the rows, in the tiles `first <= tile < stop`."""
    window, lanes, first, stop = fn.params
    blanks = window.at(BLANK).load(type_).spread(min(64 // type_.size, 16))
    with fn.count(lanes) as lane:
        row = window.at(STARTS).at(lane, I64).load(PTR)
        end = least(window.at(LENGTHS).at(lane, I64).load(I64), stop * COLUMNS)
        with fn.count(end, blanks.width, first * COLUMNS) as k:
            mask = fn.lanes(blanks.width, I32) < least(end - k, blanks.width).cast(I32)
            row.at(k, type_).store(blanks, mask)


def _transposed(vectors: list[Value]) -> list[Value]:
    """Eight vectors, each with a row of one or two squares side by side."""
    width = vectors[0].width
    for step in (1, 2, 4):
        low = [lane + (width - step) * bool(lane & step) for lane in range(width)]
        high = [lane + step for lane in low]
        for k in range(COLUMNS):
            if not k & step:
                a, b = vectors[k], vectors[k + step]
                vectors[k], vectors[k + step] = a.shuffle(low, b), a.shuffle(high, b)
    return vectors


def _move(fn: Function, size: int, group: int, inwards: bool) -> None:
    """Load a tile, or store it."""
    window, lanes, tile = fn.params
    type_, first, entry = UNSIGNED[size], tile * COLUMNS, tile & (TILES - 1)
    with fn.when(tile < 0):
        fn.ret()
    data, ahead = window.at(DATA).at(entry * lanes * COLUMNS, type_), window.at(AHEAD).load(I64)
    places = fn.stack(8 * group)
    with fn.count(lanes, group) as lane:
        left = window.at(LENGTHS).at(lane, I64).load(I64, group) - first
        starts = window.at(STARTS).at(lane, I64).load(I64, group) + first * size
        # An ended row aims at the window, as even a masked access of a bad page is slow.
        starts = select(left > 0, starts, window.bitcast(I64))
        # Through memory, each row's address and mask is one load, and needs no shuffle.
        fn.write(f"store volatile {starts}, {places}, align 8")
        rows = [places.at(k, I64).load(PTR) for k in range(group)]
        columns = [data.at(lanes * k + lane, type_) for k in range(COLUMNS)]
        if not inwards:
            _save(rows, _masks(left), columns, type_)
        elif fn.module.has_cheap_masks:
            _fetch([row.load(type_, COLUMNS, m) for row, m in zip(rows, _masks(left))], columns)
        else:
            # What follows a row is safe to read within its page.
            nears_page = ((starts & (_PAGE - 1)) > _PAGE - COLUMNS * size) & (left < COLUMNS)
            with fn.when(nears_page.any(), rarely=True):
                _copy_aside(places, left, type_)
            _fetch(
                [places.at(k, I64).load(PTR).load(type_, COLUMNS) for k in range(group)], columns
            )
        for row in rows:
            hints = [fn.const(hint, I32) for hint in (int(not inwards), 3, 1)]  # data, to keep
            fn.call("llvm.prefetch.p0", None, row.at(ahead), *hints)


def _copy_aside(places: Value, left: Value, type_: Scalar) -> None:
    """Replace each row's address by that of a copy of its part of the tile."""
    fn, counts = places.fn, places.fn.stack(8 * left.width)
    copies = fn.stack(left.width * COLUMNS * type_.size)
    counts.store(greatest(least(left, COLUMNS), 0))
    with fn.count(left.width) as k:
        mask = fn.lanes(COLUMNS, I32) < counts.at(k, I64).load(I64).cast(I32)
        copy = copies.at(k * COLUMNS, type_)
        copy.store(places.at(k, I64).load(PTR).load(type_, COLUMNS, mask))
        places.at(k, I64).store(copy)


def _fetch(loaded: list[Value], columns: list[Value]) -> None:
    if len(loaded) > COLUMNS:
        loaded = [a.shuffle(range(len(loaded)), b) for a, b in zip(loaded, loaded[COLUMNS:])]
    for column, vector in zip(columns, _transposed(loaded)):
        column.store(vector)


def _save(rows: list[Value], masks: list[Value], columns: list[Value], type_: Scalar) -> None:
    vectors = _transposed([column.load(type_, len(rows)) for column in columns])
    for k, (row, mask) in enumerate(zip(rows, masks)):
        square = k - k % COLUMNS
        row.store(vectors[k % COLUMNS].shuffle(range(square, square + COLUMNS)), mask)


def _masks(left: Value) -> list[Value]:
    """For each row, which columns are its own."""
    fn, bits = left.fn, left.fn.stack(4 * left.width)
    counts = greatest(least(left, COLUMNS), 0).cast(I32)
    fn.write(f"store volatile {(counts.like(1) << counts) - 1}, {bits}, align 4")
    words = [bits.at(k, I32).load(U8) for k in range(left.width)]
    return [fn.emit(f"bitcast {word} to <{COLUMNS} x i1>", BOOL, COLUMNS) for word in words]
