"""The shape and type of a node. These look through nulls, and make no field that is deferred."""

from itertools import islice
from typing import Any

import numpy as np

from serrate.array.fields import is_made
from serrate.array.nodes import Fixed, Node, Nullable, Opaque, Ragged, Record, Text, Values, levels
from serrate.array.offsets import Offsets
from serrate.array.select import field_between

_MOST_FIELDS = 64  # of one record, in the text of its type
_SAMPLE = 16  # records, which say whether a field that is still deferred is shown as having nulls


def shape_of(node: Node) -> tuple[int | None, ...]:
    axes = levels(node).axes
    return (node.length, *(None if isinstance(axis, Offsets) else axis for axis in axes))


def dtype_of(node: Node) -> np.dtype[Any]:
    match levels(node).leaf:
        case Values(data):
            return data.dtype
        case Text(_, _, is_str):
            return np.dtype(str if is_str else bytes)
        case Opaque():
            return np.dtype(object)
        case Record(_, fields) as records:
            empty = [field_between(records, name, 0, 0) for name in fields]
            formats = [object if levels(each).axes else dtype_of(each) for each in empty]
            return np.dtype({"names": list(fields), "formats": formats})


def size_of(node: Node) -> int:
    """The number of elements. A null element counts; a null row of a ragged axis has none."""
    return levels(node).leaf.length


def fields_of(node: Node) -> tuple[str, ...]:
    leaf = levels(node).leaf
    return tuple(leaf.fields) if isinstance(leaf, Record) else ()


def type_text(node: Node) -> str:
    """The type of one item, such as `{id: int64, jets: [float32], at: [2 * float64?]}`."""
    match node:
        case Values(data):
            return str(data.dtype)
        case Ragged(_, child):
            return f"[{type_text(child)}]"
        case Fixed(_, size, child):
            return f"[{size} * {type_text(child)}]"
        case Record(_, fields):
            texts = [f"{name}: {field_type(node, name)}" for name in islice(fields, _MOST_FIELDS)]
            return "{" + ", ".join(texts + ["..."] * (len(fields) > _MOST_FIELDS)) + "}"
        case Text(_, _, is_str):
            return "str" if is_str else "bytes"
        case Nullable(_, child):
            return type_text(child) + "?"
        case Opaque(data):
            return str(data.type)


def field_type(records: Record, name: str) -> str:
    if is_made(records, name):
        return type_text(records.fields[name])
    return type_text(field_between(records, name, 0, min(records.length, _SAMPLE)))
