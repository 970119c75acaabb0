"""Changing the axes or the dtype of a node."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from serrate.array.describe import dtype_of, shape_of, type_text
from serrate.array.nodes import (
    Bools,
    Fixed,
    Node,
    Nullable,
    Ragged,
    Text,
    Untyped,
    Values,
    check_depth,
    levels,
    unmasked,
    with_elements,
)
from serrate.array.nulls import among_nulls, assemble
from serrate.array.offsets import Offsets, first_true
from serrate.array.select import masked, take


def lists_on(node: Node, axis: int) -> Ragged | Fixed:
    """The node whose rows run along `axis`, which is 1 or more. Null rows are blank there."""
    normalize_axis_index(axis, len(shape_of(node)))
    for _ in range(axis):
        lists = unmasked(node)
        assert isinstance(lists, Ragged | Fixed)
        node = lists.child
    assert isinstance(lists, Ragged | Fixed)
    return lists


def lengths_on(node: Node, axis: int) -> Node:
    """The length of each row along `axis`, or null for a null row."""
    axes, masks, _ = levels(node)
    lengths = Values.borrow(offsets_of(lists_on(node, axis)).lengths())
    return assemble(node.length, axes[: axis - 1], masks[:axis], lengths)


def offsets_of(lists: Ragged | Fixed) -> Offsets:
    return lists.offsets if isinstance(lists, Ragged) else Offsets.uniform(lists.length, lists.size)


def with_dtype(node: Node, dtype: np.dtype[Any]) -> Node:
    _, masks, leaf = levels(node)
    if isinstance(leaf, Untyped):
        return with_elements(node, among_nulls(_none_of(dtype), np.zeros(leaf.length, bool)))
    if dtype_of(node) == dtype:
        return node
    family = "biufc" if dtype.kind in "biufc" else dtype.kind
    if not isinstance(leaf, Values) or leaf.data.dtype.kind not in family:
        raise TypeError(f"Cannot convert {type_text(leaf)} to {dtype.name}.")
    data, valid = leaf.data, masks[-1]
    if valid is not None:
        data = np.where(valid, data, np.zeros((), data.dtype))
    return with_elements(node, masked(Values.borrow(data.astype(dtype)), valid))


def _none_of(dtype: np.dtype[Any]) -> Node:
    if dtype.kind in "US":
        return Text(Offsets.uniform(0, 0), np.empty(0, np.uint8), dtype.kind == "U")
    return Values.borrow(np.empty(0, dtype))


def with_ragged_rank(node: Node, rank: int) -> Node:
    """Make axes 1 to `rank` ragged and the later ones dense."""
    if rank < 0:
        raise ValueError(f"ragged_rank must not be negative, got {rank}.")
    check_depth(rank + 1)
    axes, masks, leaf = levels(node)
    if rank > len(axes):
        if leaf.length:
            raise ValueError(
                f"ragged_rank={rank} is too deep for an array of shape {shape_of(node)}."
            )
        extra = rank - len(axes)  # with no elements, nothing says how deep they lie
        node = assemble(node.length, axes + [0] * extra, masks + [None] * extra, leaf)
    return _with_ragged_rank(node, rank, 1)


def _with_ragged_rank(node: Node, rank: int, axis: int) -> Node:
    lists = unmasked(node)
    if not isinstance(lists, Ragged | Fixed):
        return node
    valid = node.valid if isinstance(node, Nullable) else None
    child = lists.child
    if axis <= rank:
        offsets = offsets_of(lists)
        if isinstance(lists, Fixed) and valid is not None:
            offsets = Offsets.of_lengths(valid * lists.size)
            child = take(child, np.flatnonzero(np.repeat(valid, lists.size)))
        return masked(Ragged(offsets, _with_ragged_rank(child, rank, axis + 1)), valid)
    size = lists.size if isinstance(lists, Fixed) else common_length(lists.offsets, axis, valid)
    if isinstance(lists, Ragged) and valid is not None:
        child = among_nulls(child, np.repeat(valid, size))
    return masked(Fixed(node.length, size, _with_ragged_rank(child, rank, axis + 1)), valid)


def common_length(offsets: Offsets, axis: int, valid: Bools | None = None) -> int:
    """The length of all rows that are not null."""
    if not offsets.rows:
        return 0
    lengths, first = offsets.lengths(), 0 if valid is None else int(valid.argmax())
    differs = lengths != lengths[first]
    if (uneven := first_true(differs if valid is None else differs & valid)) is not None:
        raise ValueError(
            f"Axis {axis} cannot be dense: row {first} has length {lengths[first]}, "
            f"but row {uneven} has length {lengths[uneven]}."
        )
    return lengths.item(first)
