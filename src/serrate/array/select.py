"""Picking rows and fields from a node."""

from typing import Any

import numpy as np

from serrate.array.arrow import from_arrow, is_list, numpy_dtype, take_arrow, to_arrow
from serrate.array.describe import fields_of, structure, type_text
from serrate.array.nodes import Fixed, Node, Opaque, Ragged, Record, Values, nest, split
from serrate.array.offsets import Ints, Offsets


def item(node: Node, i: int) -> Any:
    """Item `0 <= i < node.length`: a node for a list, a dict for a record, else a scalar."""
    match node:
        case Values(data):
            return data[i]
        case Ragged(offsets, child):
            return between(child, offsets.array.item(i), offsets.array.item(i + 1))
        case Fixed(_, size, child):
            return between(child, i * size, (i + 1) * size)
        case Record(_, fields):
            return {name: item(field, i) for name, field in fields.items()}
        case Opaque(data):
            if not data[i].is_valid:
                return None
            one = between(node, i, i + 1)
            if not isinstance(one, Opaque):
                return item(one, 0)
            if numpy_dtype(data.type).kind in "mM":  # Python's types cannot hold nanoseconds
                return one.data.to_numpy(zero_copy_only=False)[0]
            return data[i].as_py()


def between(node: Node, start: int, stop: int) -> Node:
    """The items `0 <= start <= i < stop <= node.length`, sharing their values."""
    if stop - start == node.length:
        return node
    match node:
        case Values(data):
            return Values(data[start:stop])
        case Ragged(offsets, child):
            bounds = offsets.array[start : stop + 1]
            first, last = bounds.item(0), bounds.item(-1)
            return Ragged(Offsets(bounds - first if first else bounds), between(child, first, last))
        case Fixed(_, size, child):
            return Fixed(stop - start, size, between(child, start * size, stop * size))
        case Record(_, fields):
            return Record(stop - start, {k: between(f, start, stop) for k, f in fields.items()})
        case Opaque(data):
            return from_arrow(data.slice(start, stop - start))  # plain again if no null is left


def sliced(node: Node, key: slice) -> Node:
    rows = range(node.length)[key]
    if not rows:
        return between(node, 0, 0)
    if rows.step == 1 or len(rows) == 1:
        return between(node, rows[0], rows[-1] + 1)
    return take(node, np.arange(len(rows)) * rows.step + rows.start)


def take(node: Node, indices: Ints) -> Node:
    """A copy of the items at trusted, non-negative `indices`."""
    match node:
        case Values(data):
            return Values.borrow(data[indices])
        case Ragged(offsets, child):
            starts = offsets.array[indices]
            taken = Offsets.of_lengths(offsets.array[indices + 1] - starts)
            return Ragged(taken, take(child, runs(starts, taken)))
        case Fixed(_, size, child):
            inner = indices[:, None] * size + np.arange(size)
            return Fixed(len(indices), size, take(child, inner.reshape(-1)))
        case Record(_, fields):
            return Record(len(indices), {k: take(f, indices) for k, f in fields.items()})
        case Opaque(data):
            return take_arrow(data, indices)


def runs(starts: Ints, offsets: Offsets) -> Ints:
    """For each row of `offsets`, one integer an item, counting up from its entry in `starts`."""
    return np.repeat(starts - offsets.array[:-1], offsets.lengths()) + np.arange(offsets.total)


def field(node: Node, name: str) -> Node:
    """One field of the records in a node, under the same axes."""
    records = structure(node)[1]
    if not isinstance(records, Record):
        raise TypeError(f"Cannot pick field {name!r}: the array holds {type_text(records)}.")
    if name not in records.fields:
        raise KeyError(f"No field {name!r}. The fields are {list(fields_of(node))}.")
    axes, leaf = split(node)
    picked = leaf.fields[name] if isinstance(leaf, Record) else _field_with_nulls(leaf.data, name)
    return nest(node.length, axes, picked)


def _field_with_nulls(data: Any, name: str) -> Node:
    """Pick the field from the items that are not null, then put the nulls back."""
    if not is_list(data.type):
        return from_arrow(data.flatten()[data.type.get_field_index(name)])
    null = data.is_null().to_numpy(zero_copy_only=False)
    present = field(take_arrow(data, np.flatnonzero(~null)), name)
    return take_arrow(to_arrow(present), np.cumsum(~null) - 1, null)
