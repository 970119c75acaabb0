"""Nodes as Python lists and NumPy arrays."""

import gc
from itertools import pairwise, repeat
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from serrate.array.arrow import to_arrow
from serrate.array.describe import shape_of, size_of, type_text
from serrate.array.nodes import (
    Fixed,
    Node,
    Nullable,
    Ragged,
    Record,
    Text,
    Values,
    dense_view,
    levels,
    read_only,
    unmasked,
)
from serrate.array.reshape import offsets_of

_MANY = 1000  # items, from which the collector would run while their lists are made


def to_list(node: Node) -> list[Any]:
    if max(node.length, size_of(node)) < _MANY or not gc.isenabled():
        return _to_list(node)
    # New lists hold no cycles, yet scanning them again and again takes longer than making them.
    gc.disable()
    try:
        return _to_list(node)
    finally:
        gc.enable()


def _to_list(node: Node) -> list[Any]:
    rows: list[Any]
    if (dense := dense_view(node)) is not None and dense.dtype.kind not in "mM":
        return cast("list[Any]", dense.tolist())
    match unmasked(node):
        case Record(length, fields):
            tuples = zip(*map(_to_list, fields.values())) if fields else repeat((), length)
            rows = list(map(dict, map(zip, repeat(list(fields)), tuples)))
        case Ragged() | Fixed() as lists:
            items, bounds = _to_list(lists.child), offsets_of(lists).array.tolist()
            rows = [items[start:stop] for start, stop in pairwise(bounds)]
        case Values(data) if not data.dtype.name.endswith("[ns]"):  # NumPy makes those integers
            rows = data.tolist()
        case _:
            rows = to_arrow(node).to_pylist()
    if isinstance(node, Nullable):
        for i in np.flatnonzero(~node.valid).tolist():
            rows[i] = None
    return rows


def as_numpy(node: Node) -> NDArray[Any]:
    """What `np.asarray` gives: no mask, which it would drop, and records as dicts, as in `x[i]`."""
    if (dense := dense_view(node)) is not None:
        return dense
    if isinstance(leaf := levels(node).leaf, Record):
        shape = _dense_shape(node)
        return read_only(np.fromiter(to_list(leaf), object).reshape(shape))
    if isinstance(result := to_numpy(node), np.ma.MaskedArray):
        raise TypeError(
            "A plain NumPy array cannot hold nulls. Use x.to_numpy(), which masks them, or fill "
            "them first."
        )
    return result


def to_numpy(node: Node) -> NDArray[Any]:
    """A read-only array, masked where there are nulls. Numbers and times are shared."""
    shape, (_, masks, leaf) = _dense_shape(node), levels(node)
    data: Any
    if isinstance(leaf, Values):
        data = leaf.data
    elif isinstance(leaf, Record):
        data = _structured(leaf)
    elif isinstance(leaf, Text) and leaf.is_str:
        data = leaf.to_arrow().to_numpy(zero_copy_only=False).astype("T")
    else:
        raise TypeError(
            f"Cannot convert an array of {type_text(leaf)} to NumPy. Use x.tolist() or "
            "pyarrow.array(x), which keep every Arrow type."
        )
    data = read_only(data).reshape(shape)
    return data if masks[-1] is None else np.ma.MaskedArray(data, ~masks[-1].reshape(shape))


def _dense_shape(node: Node) -> list[int]:
    shape = shape_of(node)
    if None in shape:
        raise ValueError(
            f"Cannot convert a ragged array of shape {shape} to a NumPy array. Use "
            "x.to_padded(fill) or x.flat_values; to index a NumPy array by it, use "
            "sr.take(table, x, axis=0)."
        )
    return [size for size in shape if size is not None]


def _structured(records: Record) -> NDArray[Any]:
    """A field holds Python objects unless it is plain numbers or times."""
    columns = {
        name: field.data if isinstance(field, Values) else np.fromiter(to_list(field), object)
        for name, field in records.fields.items()
    }
    formats = [column.dtype for column in columns.values()]
    result = np.empty(records.length, np.dtype({"names": list(columns), "formats": formats}))
    for name, column in columns.items():
        result[name] = column
    return result
