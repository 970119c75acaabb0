"""The rule for `x[key]`."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from serrate.array import array
from serrate.frontend.natives import stands_for
from serrate.lazy import tracing
from serrate.lazy.building import (
    count_of,
    lined_up,
    rank_of,
    reported,
    rows_of,
    shape_of,
    start_of,
    typed,
    unpacked,
    untyped,
)
from serrate.lazy.examples import example_result
from serrate.lazy.graph import Known, Merge, Node, example_of, is_spread, refusal
from serrate.lazy.merges import end_to_end
from serrate.lazy.rules import OpCall, rule
from serrate.ops import OPS
from serrate.ops.indexing import is_everything
from serrate.staged.numbers import to_index
from serrate.staged.stage import current
from serrate.staged.values import Value, number

_ALL = slice(None)


def names_fields(key: Any) -> bool:
    names = key if isinstance(key, list) else [key]
    return bool(names) and all(isinstance(name, str) for name in names)


def _is_mask(key: Any) -> bool:
    return rank_of(key) > 0 and array(example_of(key)).dtype == bool


def _spelled_out(keys: list[Any], rank: int) -> list[Any]:
    """The keys with `...` replaced by slices."""
    used = sum(rank_of(k) if _is_mask(k) else k is not None and k is not ... for k in keys)
    return [each for k in keys for each in ([_ALL] * (rank - used) if k is ... else [k])]


@rule("getitem")
def _getitem(c: OpCall) -> Any:
    x, given = c["x"], list(c["key"]) if isinstance(c["key"], tuple) else [c["key"]]
    for name in filter(names_fields, given):
        x = typed(c.function, [x, name], rows=x.rows if isinstance(x, Node) else None)
    if not (keys := [key for key in given if not names_fields(key)]):
        return x
    example = example_result(untyped(c.function, [x, tuple(keys)]))  # a bad key raises here
    first, *rest = _spelled_out(keys, rank_of(x)) or [_ALL]
    arrays = [key for key in rest if rank_of(key)]
    if rank_of(first):
        return _by_array(c, x, first, rest)
    # Arrays and numbers that a slice keeps apart pick along a new first axis.
    runs = itertools.groupby(rest, lambda key: key is None or isinstance(key, slice))
    is_moved = arrays and sum(not is_slice for is_slice, _ in runs) > 1
    if first is None or is_moved or any(map(is_spread, arrays)):
        raise c.crosses_rows()
    if not isinstance(first, slice):
        item = reported(_item, [_row(x, first), tuple(rest)], example)
        return tracing.picked(item) if tracing.is_tracing() and not item.varies else unpacked(item)
    x = x if is_everything(first) else _window(x, first)
    return typed(c.function, [x, (_ALL, *rest)], rows=x.rows) if rest else x


def _by_array(c: OpCall, x: Any, first: Any, rest: list[Any]) -> Any:
    later = [k for k, key in enumerate(rest) if rank_of(key)]
    if _is_mask(first) and not later:
        (x, first), rows = lined_up([x, first])
        keeps_rows = rank_of(first) > 1 and None in (*shape_of(x), *shape_of(first))
        key = (first, *rest) if rest else first
        return typed(c.function, [x, key], rows=rows if keeps_rows else rows.changed())
    ids = [first, *(rest[k] for k in later)]
    if any(_is_mask(key) or rank_of(key) != rank_of(first) for key in ids):
        raise c.crosses_rows()
    if not is_spread(x):
        ids, rows = lined_up(ids)
    elif _counts_rows(first, x):  # as in `scores[np.arange(n), labels]`
        (x, *ids), rows = lined_up([x, *ids[1:]])
        ids.insert(0, typed(_positions, [x], rows=rows))
    else:
        raise refusal(
            "Picking rows by their positions would move them between partitions.",
            "Use a mask or a slice, or `.collect()` the array that is indexed.",
        )
    cut = dict(zip(later, ids[1:]))
    keys = (ids[0], *(cut.get(k, key) for k, key in enumerate(rest)))
    return typed(c.function, [x, keys if rest else keys[0]], rows=rows)


def _counts_rows(ids: Any, x: Node) -> bool:
    count = count_of(x)
    if isinstance(ids, Node) or not isinstance(count, Known) or shape_of(ids) != (count.example,):
        return False
    return np.array_equal(np.asarray(ids), np.arange(count.example))


@stands_for()
def _positions(x: Value) -> Value:
    return OPS["arange"](number(x.axes[0], int))


# ---- Rows by position ----


def _window(x: Node, key: slice) -> Any:
    rows, ends = rows_of(x), (key.start or 0, key.stop, key.step or 1)
    if isinstance(key.step, Node) or ends[2] < 0:
        raise refusal("Rows cannot be reversed a partition at a time.")
    # Only a position from the end needs the number of rows.
    is_forward = all(end is None or (not isinstance(end, Node) and end >= 0) for end in ends)
    bounds = reported(slice.indices, [key, 1 << 62 if is_forward else count_of(x)], (0, 0, 1))
    windows = (*rows.windows, ends)
    rows = rows._replace(origin=(rows.origin, windows), windows=windows)
    return untyped(_rows_between, [x, bounds, start_of(x)], rows=rows, example=x.example)


@stands_for()
def _rows_between(x: Value, bounds: Value, before: Value) -> Value:
    s = current()
    start, stop, step = map(to_index, bounds)
    start, stop = s.sub(start, to_index(before)), s.sub(stop, to_index(before))
    start = s.select(s.prim("lt", start, 0), s.prim("mod", start, step), start)
    ends = (start, s.prim("max", stop, 0), step)
    return OPS["getitem"](x, slice(*(number(end, int) for end in ends)))


def _row(x: Node, index: Any) -> Node:
    """The array of just that row."""
    stop = reported(_after, [index, count_of(x)], 0)
    window = _window(x, slice(index, stop))
    return Merge(window, end_to_end, traces=window.traces)


def _after(index: Any, count: int) -> int:
    if not -count <= index < count:
        raise IndexError(f"Index {index} is out of range for axis 0 of length {count}.")
    return int(index % count + 1)


def _item(rows: Any, keys: tuple[Any, ...]) -> Any:
    return rows[(0, *keys)] if keys else rows[0]
