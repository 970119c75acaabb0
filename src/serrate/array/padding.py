"""Padding ragged axes to dense ones, for any kind of element."""

import math
from typing import Any

import numpy as np

from serrate.array.arrow import import_arrow, to_arrow
from serrate.array.describe import shape_of, type_text
from serrate.array.joining import joined
from serrate.array.limits import check_fits
from serrate.array.nodes import (
    Bools,
    Fixed,
    Node,
    Nullable,
    Values,
    levels,
)
from serrate.array.nulls import among_nulls, assemble
from serrate.array.offsets import Ints
from serrate.array.reshape import lists_on, offsets_of
from serrate.array.select import masked, runs, take


def padded(node: Node, fill: Any) -> Node:
    """Make each ragged axis as long as its longest row. A null row stays null."""
    shape = shape_of(node)
    if None not in shape:
        return node
    rows = [lists_on(node, axis) for axis in range(1, len(shape))]
    sizes = [
        lists.size if isinstance(lists, Fixed) else int(lists.offsets.lengths().max(initial=0))
        for lists in rows
    ]
    leaf, count = rows[-1].child, node.length * math.prod(sizes)
    check_fits("to_padded", count * (leaf.data.itemsize if isinstance(leaf, Values) else 16))
    places: Ints = np.arange(node.length)  # where each item of the current axis goes
    masks: list[Bools | None] = []
    for k, (lists, valid) in enumerate(zip(rows, levels(node).masks)):
        if valid is not None:
            nulls, valid = places[~valid], np.ones(node.length * math.prod(sizes[:k]), bool)
            valid[nulls] = False
        masks.append(valid)
        places = runs(places * sizes[k], offsets_of(lists))
    return assemble(node.length, sizes, [*masks, None], _scattered(leaf, places, count, fill))


def _scattered(leaf: Node, places: Ints, count: int, fill: Any) -> Node:
    """`count` elements: those of `leaf` at `places`, and `fill` elsewhere."""
    problem = f"Cannot pad {type_text(leaf)} with {fill!r}."
    if fill is None:
        valid = np.zeros(count, bool)
        valid[places] = True
        return among_nulls(leaf, valid)
    if isinstance(leaf, Nullable) and isinstance(leaf.child, Values):
        valid = np.ones(count, bool)
        valid[places] = leaf.valid
        return masked(_scattered(leaf.child, places, count, fill), valid)
    if isinstance(leaf, Values):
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
        with_fill = joined([import_arrow(data), import_arrow(pa.array([fill], data.type))])
    except pa.ArrowException as error:
        raise TypeError(problem) from error
    sources = np.full(count, leaf.length)
    sources[places] = np.arange(leaf.length)
    return take(with_fill, sources)
