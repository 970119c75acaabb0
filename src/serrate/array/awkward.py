"""Nodes to and from Awkward's layouts, which are much like them.

By way of Arrow, every field would be converted at once, and every level would come back optional.
"""

from typing import Any

import numpy as np

from serrate.array.arrow import import_arrow, to_arrow
from serrate.array.fields import deferred
from serrate.array.libraries import Build
from serrate.array.nodes import (
    Fixed,
    Node,
    Nullable,
    Ragged,
    Record,
    Text,
    Values,
    check_depth,
)
from serrate.array.nulls import among_nulls, with_nulls
from serrate.array.offsets import checked_offsets
from serrate.extras import require


def from_awkward(source: Any, build: Build) -> Node:
    import awkward as ak

    return _from_layout(ak.materialize(source, highlevel=False), build, 1)


def _from_layout(layout: Any, build: Build, depth: int) -> Node:
    import awkward as ak

    check_depth(depth)
    length = len(layout)
    if layout.is_numpy:
        return build(np.asarray(layout.data))
    if layout.is_record:

        def make(name: str, start: int, stop: int) -> Node:
            return _from_layout(layout.content(name)[start:stop], build, depth + 1)

        return deferred(length, layout.fields, make)
    if layout.is_option:
        valid = np.array(layout.mask_as_bool(valid_when=True))
        if layout.is_indexed:
            return among_nulls(_from_layout(layout.project(), build, depth), valid)
        return with_nulls(_from_layout(layout.content[:length], build, depth), valid)
    if layout.is_indexed:
        return _from_layout(layout.project(), build, depth)
    if not layout.is_list or layout.parameter("__array__") in ("string", "bytestring"):
        return import_arrow(ak.to_arrow(layout.to_packed(), extensionarray=False))
    if layout.is_regular:
        child = layout.content[: length * layout.size]
        return Fixed(length, layout.size, _from_layout(child, build, depth + 1))
    lists = layout.to_ListOffsetArray64(False)
    offsets, start = checked_offsets(np.asarray(lists.offsets), len(lists.content))
    child = _from_layout(lists.content[start : start + offsets.total], build, depth + 1)
    return Ragged(offsets, child)


def to_awkward(node: Node) -> Any:
    return require("awkward", "`to_awkward`").Array(_to_layout(node))


def _to_layout(node: Node) -> Any:
    import awkward as ak
    from awkward import contents, index

    match node:
        case Values(data):
            return contents.NumpyArray(data)
        case Ragged(offsets, child):
            return contents.ListOffsetArray(index.Index64(offsets.array), _to_layout(child))
        case Fixed(length, size, child):
            return contents.RegularArray(_to_layout(child), size, length)
        case Record(length, fields):
            return contents.RecordArray([*map(_to_layout, fields.values())], list(fields), length)
        case Text(offsets, data, is_str):
            inner, outer = ("char", "string") if is_str else ("byte", "bytestring")
            encoded = contents.NumpyArray(data, parameters={"__array__": inner})
            bounds = index.Index64(offsets.array)
            return contents.ListOffsetArray(bounds, encoded, parameters={"__array__": outer})
        case Nullable(valid, child):
            mask = index.Index8(valid.view(np.int8))
            return contents.ByteMaskedArray.simplified(mask, _to_layout(child), valid_when=True)
    return ak.from_arrow(to_arrow(node), highlevel=False)
