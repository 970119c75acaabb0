"""The shape and type of a node. These look through nulls, which change neither."""

from typing import Any

import numpy as np

from serrate.array.arrow import numpy_dtype, without_nulls
from serrate.array.nodes import Axis, Fixed, Node, Opaque, Ragged, Record, Values, split
from serrate.array.offsets import Offsets


def structure(node: Node) -> tuple[list[Axis], Values | Record | Opaque]:
    """Like `split`, but what lies under a level with nulls has its type and none of its items."""
    axes, leaf = split(node)
    if isinstance(leaf, Opaque):
        inner, leaf = split(without_nulls(leaf.data))
        axes += inner
    return axes, leaf


def shape_of(node: Node) -> tuple[int | None, ...]:
    axes, _ = structure(node)
    return (node.length, *(None if isinstance(axis, Offsets) else axis for axis in axes))


def dtype_of(node: Node) -> np.dtype[Any]:
    match structure(node)[1]:
        case Values(data):
            return data.dtype
        case Opaque(data):
            return numpy_dtype(data.type)
        case Record(_, fields):
            formats = [object if structure(f)[0] else dtype_of(f) for f in fields.values()]
            return np.dtype({"names": list(fields), "formats": formats})


def size_of(node: Node) -> int:
    """The number of elements. A null element counts; a null row has none."""
    leaf = split(node)[1]
    if not isinstance(leaf, Opaque):
        return leaf.length
    data = leaf.data
    for _ in structure(leaf)[0]:
        data = data.flatten()
    return len(data)


def fields_of(node: Node) -> tuple[str, ...]:
    leaf = structure(node)[1]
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
            return "{" + ", ".join(f"{name}: {type_text(f)}" for name, f in fields.items()) + "}"
        case Opaque(data):
            plain = without_nulls(data)
            if not isinstance(plain, Opaque):
                return type_text(plain) + "?"
            dtype = numpy_dtype(data.type)
            text = str(data.type) if dtype.kind == "O" else dtype.name
            return text + "?" * bool(data.null_count)
