"""Changing the axes or the dtype of a node."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from serrate.array.arrow import take_arrow, to_arrow
from serrate.array.describe import dtype_of, shape_of, structure, type_text
from serrate.array.limits import check_fits
from serrate.array.nodes import Axis, Fixed, Node, Ragged, Values, check_depth, nest, split
from serrate.array.offsets import Ints, Offsets
from serrate.array.select import runs


def lists_on(node: Node, axis: int) -> Ragged | Fixed:
    """The node whose rows run along `axis`, which is 1 or more."""
    normalize_axis_index(axis, len(shape_of(node)))
    for _ in range(axis):
        if not isinstance(node, Ragged | Fixed):
            raise TypeError(
                "The array has null rows, which have no length. Fill or drop them first."
            )
        lists, node = node, node.child
    return lists


def offsets_of(lists: Ragged | Fixed) -> Offsets:
    return lists.offsets if isinstance(lists, Ragged) else Offsets.uniform(lists.length, lists.size)


def with_dtype(node: Node, dtype: np.dtype[Any]) -> Node:
    if dtype_of(node) == dtype:
        return node
    axes, leaf = split(node)
    if not isinstance(leaf, Values) or dtype.kind not in "biufc":
        raise TypeError(f"Cannot convert {type_text(leaf)} to {dtype.name}.")
    return nest(node.length, axes, Values.borrow(leaf.data.astype(dtype)))


def with_ragged_rank(node: Node, rank: int) -> Node:
    """Make axes 1 to `rank` ragged and the later ones dense."""
    if rank < 0:
        raise ValueError(f"ragged_rank must not be negative, got {rank}.")
    check_depth(rank + 1)
    axes, leaf = split(node)
    if leaf.length == 0:  # with no elements, nothing says how deep they lie
        axes += [0] * (rank - len(axes))
    hidden = structure(leaf)[0]
    if rank > len(axes) + len(hidden):
        raise ValueError(f"ragged_rank={rank} is too deep for an array of shape {shape_of(node)}.")
    if any(isinstance(axis, Offsets) != (i < rank) for i, axis in enumerate(hidden, len(axes))):
        raise ValueError(f"Cannot give ragged_rank={rank} to an array with null rows.")
    changed: list[Axis] = []
    rows = node.length
    for number, axis in enumerate(axes, 1):
        if isinstance(axis, Offsets):
            changed.append(axis if number <= rank else common_length(axis, number))
            rows = axis.total
        else:
            changed.append(Offsets.uniform(rows, axis) if number <= rank else axis)
            rows *= axis
    return nest(node.length, changed, leaf)


def common_length(offsets: Offsets, axis: int) -> int:
    lengths = offsets.lengths()
    if len(uneven := np.flatnonzero(lengths != lengths[:1])):
        raise ValueError(
            f"Axis {axis} cannot be dense: row 0 has length {lengths[0]}, "
            f"but row {uneven[0]} has length {lengths[uneven[0]]}."
        )
    return lengths.item(0) if offsets.rows else 0


def padded(node: Node, fill: Any) -> Node:
    """Make each ragged axis as long as its longest row."""
    shape = shape_of(node)
    if None not in shape:
        return node
    levels = [lists_on(node, axis) for axis in range(1, len(shape))]
    sizes = [
        lists.size if isinstance(lists, Fixed) else int(lists.offsets.lengths().max(initial=0))
        for lists in levels
    ]
    leaf, count = levels[-1].child, node.length * math.prod(sizes)
    check_fits("to_padded", count * (leaf.data.itemsize if isinstance(leaf, Values) else 16))
    places: Ints = np.arange(node.length)  # where each item of the current axis goes
    for lists, size in zip(levels, sizes):
        places = runs(places * size, offsets_of(lists))
    return nest(node.length, sizes, _scattered(leaf, places, count, fill))


def _scattered(leaf: Node, places: Ints, count: int, fill: Any) -> Node:
    """`count` elements: those of `leaf` at `places`, and `fill` elsewhere."""
    problem = f"Cannot pad {type_text(leaf)} with {fill!r}."
    if isinstance(leaf, Values) and fill is not None:
        if np.ndim(fill) or np.ma.is_masked(fill) or isinstance(fill, str | bytes):
            raise TypeError(problem)
        with np.errstate(invalid="ignore"):
            value = np.array(fill, leaf.data.dtype)
        if value.dtype.kind in "biu" and value != fill:
            raise ValueError(problem)
        result = np.full(count, value)
        result[places] = leaf.data
        return Values.borrow(result)

    import pyarrow as pa

    data = to_arrow(leaf)
    try:
        with_fill = pa.concat_arrays([data, pa.array([fill], data.type)])
    except pa.ArrowException as error:
        raise TypeError(problem) from error
    sources = np.full(count, leaf.length)
    sources[places] = np.arange(leaf.length)
    return take_arrow(with_fill, sources)
