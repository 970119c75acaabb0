"""Windows, through which lanes that each hold a row read and write "element `i` of my row".

Gathering one element from each row is slow. So a window loads each row's next eight with one
contiguous load and transposes them, after which element `i` of all the rows is one plain vector.
It is a small direct-mapped cache of such tiles, so loops may go backwards, or go round again.
"""

from __future__ import annotations

from serrate.backend.llvm import PTR, Function, Module, Value, greatest, least, select
from serrate.ir.types import I32, I64, UNSIGNED

COLUMNS, TILES, MOST_LANES = 8, 8, 32
# Byte offsets in a window. A tag is the number of the tile held, or -1.
TAGS, STARTS, LENGTHS = 0, 64, 64 + 8 * MOST_LANES
DATA = LENGTHS + 8 * MOST_LANES
_AHEAD = 192  # bytes to prefetch


def define(module: Module, size: int) -> None:
    """Each function takes `(window, tile, lanes)`."""
    name = f"serrate_tile{size}"
    _move(Function(module, f"{name}_fetch", [PTR, I64, I64]), size, inwards=True)
    _move(Function(module, f"{name}_save", [PTR, I64, I64]), size, inwards=False)


def _transposed(vectors: list[Value]) -> list[Value]:
    for step in (1, 2, 4):
        low = [lane + (COLUMNS - step) * bool(lane & step) for lane in range(COLUMNS)]
        high = [lane + step for lane in low]
        for k in range(COLUMNS):
            if not k & step:
                a, b = vectors[k], vectors[k + step]
                vectors[k], vectors[k + step] = a.shuffle(low, b), a.shuffle(high, b)
    return vectors


def _move(fn: Function, size: int, inwards: bool) -> None:
    """Load a tile, or store it. Masks keep to each row's own elements."""
    window, tile, lanes = fn.params
    type_, first, entry = UNSIGNED[size], tile * COLUMNS, tile & (TILES - 1)
    with fn.when(tile < 0):
        fn.ret()
    data = window.at(DATA).at(entry * lanes * COLUMNS, type_)
    counts = fn.stack(4 * COLUMNS)
    with fn.count(lanes, COLUMNS) as lane:
        left = window.at(LENGTHS).at(lane, I64).load(I64, COLUMNS) - first
        # A volatile store makes each count a broadcast from memory, which needs no shuffle.
        fn.write(f"store volatile {greatest(least(left, COLUMNS), 0).cast(I32)}, {counts}, align 4")
        rows, masks = [], []
        for k in range(COLUMNS):
            start = window.at(STARTS).at(lane + k, I64).load(PTR)
            count = counts.at(k, I32).load(I32)
            # An ended row aims at the window, as even a masked access of a bad page is slow.
            rows.append(select(count > 0, start.at(first, type_), window))
            masks.append(fn.lanes(COLUMNS, I32) < count)
        columns = [data.at(lanes * k + lane, type_) for k in range(COLUMNS)]
        if inwards:
            loaded = [row.load(type_, COLUMNS, mask) for row, mask in zip(rows, masks)]
            for column, vector in zip(columns, _transposed(loaded)):
                column.store(vector)
            for row in rows:
                hints = [fn.const(hint, I32) for hint in (0, 3, 1)]  # read, keep, data
                fn.call("llvm.prefetch.p0", None, row.at(_AHEAD), *hints)
        else:
            vectors = _transposed([column.load(type_, COLUMNS) for column in columns])
            for row, vector, mask in zip(rows, vectors, masks):
                row.store(vector, mask)
