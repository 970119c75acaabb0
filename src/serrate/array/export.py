"""Nodes as Python lists and NumPy arrays."""

import gc
from itertools import pairwise, repeat
from typing import Any

from numpy.typing import NDArray

from serrate.array.describe import dtype_of, shape_of, type_text
from serrate.array.nodes import Node, Opaque, Record, Values, dense_view, read_only, split
from serrate.array.reshape import offsets_of

_MANY = 1000  # items, from which the collector would run while their lists are made


def to_list(node: Node) -> list[Any]:
    if max(node.length, split(node)[1].length) < _MANY or not gc.isenabled():
        return _to_list(node)
    # New lists hold no cycles, yet scanning them again and again takes longer than making them.
    gc.disable()
    try:
        return _to_list(node)
    finally:
        gc.enable()


def _to_list(node: Node) -> list[Any]:
    rows: list[Any]
    if (dense := dense_view(node)) is not None:
        rows = dense.tolist()
    elif isinstance(node, Opaque):
        rows = node.data.to_pylist()
    elif isinstance(node, Record):
        columns = map(_to_list, node.fields.values())
        tuples = zip(*columns) if node.fields else repeat((), node.length)
        rows = list(map(dict, map(zip, repeat(list(node.fields)), tuples)))
    else:
        assert not isinstance(node, Values)
        items, bounds = _to_list(node.child), offsets_of(node).array.tolist()
        rows = [items[start:stop] for start, stop in pairwise(bounds)]
    return rows


def to_numpy(node: Node) -> NDArray[Any]:
    """A read-only array, which shares the memory of numbers."""
    if (dense := dense_view(node)) is not None:
        return dense
    shape, leaf, kind = shape_of(node), split(node)[1], dtype_of(node).kind
    if None in shape:
        raise ValueError(
            f"Cannot convert a ragged array of shape {shape} to a NumPy array. Use "
            "x.to_padded(fill) or x.flat_values; to index a NumPy array by it, use "
            "sr.take(table, x, axis=0)."
        )
    if not isinstance(leaf, Opaque) or leaf.data.null_count or kind not in "UmM":
        raise TypeError(
            f"Cannot convert an array of {type_text(leaf)} to NumPy. Use x.tolist() or "
            "pyarrow.array(x), which keep records, nulls and every Arrow type."
        )
    data = leaf.data.to_numpy(zero_copy_only=False).reshape(shape)
    return read_only(data.astype("T") if kind == "U" else data)
