"""Putting nulls into nodes, so that what lies under each is blank, as `Nullable` promises."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from serrate.array.fields import deferred
from serrate.array.nodes import (
    Axis,
    Bools,
    Fixed,
    Node,
    Nullable,
    Opaque,
    Ragged,
    Record,
    Text,
    Untyped,
    Values,
    read_only,
    unmasked,
)
from serrate.array.offsets import Offsets
from serrate.array.select import between, field_between, masked, take


def with_nulls(node: Node, valid: Bools | None) -> Node:
    """`node`, with a null wherever `valid` is false. Only a null that covers items costs a copy."""
    if valid is None or valid.all():
        return node
    if isinstance(node, Nullable):
        if not (node.valid > valid).any():
            return node
        valid, node = valid & node.valid, node.child
    return Nullable(read_only(valid), _blanked(node, valid))


def _blanked(node: Node, valid: Bools) -> Node:
    match node:
        case Ragged(offsets) | Text(offsets):
            if ((offsets.array[1:] != offsets.array[:-1]) > valid).any():
                return unmasked(among_nulls(take(node, np.flatnonzero(valid)), valid))
        case Fixed(length, size, child):
            return Fixed(length, size, with_nulls(child, np.repeat(valid, size)))
        case Record(length, fields):

            def make(name: str, a: int, b: int) -> Node:
                return with_nulls(field_between(node, name, a, b), valid[a:b])

            return deferred(length, fields, make, node)
    return node


def among_nulls(present: Node, valid: Bools) -> Node:
    """The items of `present` where `valid` is true, in order, and nulls between them."""
    if present.length == len(valid):
        return present
    spread: Node
    match unmasked(present):
        case Values(data) as numbers:
            values = np.zeros(len(valid), data.dtype)
            values[valid] = data
            spread = numbers.borrow(values)
        case Ragged(offsets, child):
            spread = Ragged(_spread_offsets(offsets, valid), child)
        case Text(offsets, data, is_str):
            spread = Text(_spread_offsets(offsets, valid), data, is_str)
        case Fixed(_, size, child):
            spread = Fixed(len(valid), size, among_nulls(child, np.repeat(valid, size)))
        case Record(_, fields) as records:

            def make(name: str, a: int, b: int) -> Node:
                first, count = int(np.count_nonzero(valid[:a])), int(np.count_nonzero(valid[a:b]))
                return among_nulls(field_between(records, name, first, first + count), valid[a:b])

            spread = deferred(len(valid), fields, make, records)
        case Opaque(data):
            import pyarrow as pa

            spread = Opaque(data.take(pa.array(np.cumsum(valid) - 1, mask=~valid)))
    if not isinstance(present, Nullable):
        return masked(spread, valid)
    both = valid.copy()
    both[valid] = present.valid
    return masked(spread, both)


def only_nulls(count: int) -> Node:
    return masked(Untyped.borrow(np.zeros(count)), np.zeros(count, bool))


def with_types_of(node: Node, model: Node) -> Node:
    """`node`, in which each untyped level has the type that `model` has there."""
    items, like = unmasked(node), unmasked(model)
    if isinstance(items, Untyped):
        return among_nulls(between(like, 0, 0), np.zeros(node.length, bool))
    if isinstance(items, Ragged | Fixed) and isinstance(like, Ragged | Fixed):
        items = replace(items, child=with_types_of(items.child, like.child))
    elif isinstance(items, Record) and isinstance(like, Record):
        fields = items.fields.items()
        typed = {name: with_types_of(each, like.fields.get(name, each)) for name, each in fields}
        items = Record(items.length, typed)
    return replace(node, child=items) if isinstance(node, Nullable) else items


def _spread_offsets(offsets: Offsets, valid: Bools) -> Offsets:
    return Offsets(offsets.array.take(np.cumsum(np.concatenate([[False], valid]))))


def assemble(length: int, axes: Sequence[Axis], masks: Sequence[Bools | None], leaf: Node) -> Node:
    """The inverse of `levels`. A mask may be all true, and may cover anything."""
    if axes:
        axis = axes[0]
        if isinstance(axis, Offsets):
            leaf = Ragged(axis, assemble(axis.total, axes[1:], masks[1:], leaf))
        else:
            leaf = Fixed(length, axis, assemble(length * axis, axes[1:], masks[1:], leaf))
    return with_nulls(leaf, masks[0])
