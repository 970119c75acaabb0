"""Joining nodes end to end."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from serrate.array.fields import deferred
from serrate.array.nodes import (
    Fixed,
    Node,
    Nullable,
    Opaque,
    Ragged,
    Record,
    Text,
    Values,
    read_only,
    unmasked,
)
from serrate.array.offsets import Offsets
from serrate.array.select import field_between, masked


def joined(nodes: Sequence[Node]) -> Node:
    """The items of one or more nodes of the same type, end to end."""
    parts: Sequence[Any] = [node for node in nodes if node.length] or nodes[:1]
    if len(parts) == 1:
        only: Node = parts[0]
        return only
    if any(isinstance(part, Nullable) for part in parts):
        masks = [p.valid if isinstance(p, Nullable) else np.ones(p.length, bool) for p in parts]
        return masked(joined([unmasked(part) for part in parts]), np.concatenate(masks))
    starts = [0, *accumulate(part.length for part in parts)]
    match parts[0]:
        case Values():
            kind = type(parts[0]) if len(set(map(type, parts))) == 1 else Values
            return kind.borrow(np.concatenate([part.data for part in parts]))
        case Ragged():
            return Ragged(_joined_offsets(parts), joined([part.child for part in parts]))
        case Fixed(_, size, _):
            return Fixed(starts[-1], size, joined([part.child for part in parts]))
        case Text(_, _, is_str):
            data = np.concatenate([part.data for part in parts])
            return Text(_joined_offsets(parts), read_only(data), is_str)
        case Record(_, fields):

            def make(name: str, a: int, b: int) -> Node:
                pieces = [
                    field_between(
                        parts[k], name, max(a - starts[k], 0), min(b, starts[k + 1]) - starts[k]
                    )
                    for k in range(bisect_right(starts, a) - 1, bisect_left(starts, b))
                ]
                return joined(pieces) if pieces else field_between(parts[0], name, 0, 0)

            return deferred(starts[-1], fields, make, *parts)

    import pyarrow as pa

    return Opaque(pa.concat_arrays([part.data for part in parts]))


def _joined_offsets(parts: Sequence[Ragged | Text]) -> Offsets:
    shifts = accumulate((part.offsets.total for part in parts), initial=0)
    ends = [part.offsets.array[1:] + shift for part, shift in zip(parts, shifts)]
    return Offsets(np.concatenate([np.zeros(1, np.int64), *ends]))
