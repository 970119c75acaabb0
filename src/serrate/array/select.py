"""Picking rows and fields from a node."""

from typing import Any

import numpy as np

from serrate.array.fields import Deferred, deferred
from serrate.array.nodes import (
    Bools,
    Fixed,
    Node,
    Nullable,
    Opaque,
    Ragged,
    Record,
    Text,
    Values,
    read_only,
)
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
            return {name: item(field_between(node, name, i, i + 1), 0) for name in fields}
        case Text(offsets, data, is_str):
            encoded = data[offsets.array.item(i) : offsets.array.item(i + 1)].tobytes()
            return encoded.decode() if is_str else encoded
        case Nullable(valid, child):
            return item(child, i) if valid[i] else None
        case Opaque(data):
            return data[i].as_py()


def between(node: Node, start: int, stop: int) -> Node:
    """The items `0 <= start <= i < stop <= node.length`, sharing their values."""
    if stop - start == node.length:
        return node
    match node:
        case Values(data):
            return type(node)(data[start:stop])
        case Ragged(offsets, child):
            kept, first = rows_between(offsets, start, stop)
            return Ragged(kept, between(child, first, first + kept.total))
        case Fixed(_, size, child):
            return Fixed(stop - start, size, between(child, start * size, stop * size))
        case Record(_, fields):

            def make(name: str, a: int, b: int) -> Node:
                return field_between(node, name, start + a, start + b)

            return deferred(stop - start, fields, make, node)
        case Text(offsets, data, is_str):
            kept, first = rows_between(offsets, start, stop)
            return Text(kept, data[first : first + kept.total], is_str)
        case Nullable(valid, child):
            return masked(between(child, start, stop), valid[start:stop])
        case Opaque(data):
            return Opaque(data.slice(start, stop - start))


def field_between(records: Record, name: str, start: int, stop: int) -> Node:
    """Some items of one field, without making the rest of it."""
    fields = records.fields
    part = fields.part(name, start, stop) if isinstance(fields, Deferred) else None
    return between(fields[name], start, stop) if part is None else part


def rows_between(offsets: Offsets, start: int, stop: int) -> tuple[Offsets, int]:
    """The offsets of some rows, moved to start at 0, and where they started."""
    if stop - start == offsets.rows:
        return offsets, 0
    bounds = offsets.array[start : stop + 1]
    first = bounds.item(0)
    return Offsets(bounds - first if first else bounds), first


def masked(node: Node, valid: Bools | None) -> Node:
    """`node` under a mask, if that has a null. It trusts that what lies under a null is blank."""
    return node if valid is None or valid.all() else Nullable(read_only(valid), node)


def sliced(node: Node, key: slice) -> Node:
    rows = range(node.length)[key]
    if not rows:
        return between(node, 0, 0)
    if rows.step == 1 or len(rows) == 1:
        return between(node, rows[0], rows[-1] + 1)
    return take(node, np.arange(len(rows)) * rows.step + rows.start)


def take(node: Node, indices: Ints) -> Node:
    """A copy of the items at trusted, non-negative `indices`, which must not change later."""
    if not len(indices):
        return between(node, 0, 0)
    match node:
        case Values(data):
            return node.borrow(data.take(indices))
        case Ragged(offsets, child):
            starts = offsets.array.take(indices)
            taken = Offsets.of_lengths(offsets.array[1:].take(indices) - starts)
            return Ragged(taken, take(child, runs(starts, taken)))
        case Fixed(_, size, child):
            inner = indices[:, None] * size + np.arange(size)
            return Fixed(len(indices), size, take(child, inner.reshape(-1)))
        case Record(_, fields):

            def make(name: str, a: int, b: int) -> Node:
                if a == b:
                    return field_between(node, name, 0, 0)
                return take(fields[name], indices[a:b])

            return deferred(len(indices), fields, make, node)
        case Text():
            return Text.of_arrow(node.to_arrow().take(indices))
        case Nullable(valid, child):
            return masked(take(child, indices), valid.take(indices))
        case Opaque(data):
            return Opaque(data.take(indices))


def runs(starts: Ints, offsets: Offsets) -> Ints:
    """For each row of `offsets`, one integer an item, counting up from its entry in `starts`."""
    return np.repeat(starts - offsets.array[:-1], offsets.lengths()) + np.arange(offsets.total)
