"""Nodes to and from `pyarrow` arrays. pyarrow is slow to import, so that waits for first use."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from serrate.array.nodes import Fixed, Node, Opaque, Ragged, Record, Values, check_depth, read_only
from serrate.array.offsets import checked_lengths, checked_offsets


def speaks_arrow(kind: type) -> bool:
    names = ("__arrow_c_array__", "__arrow_c_stream__", "__arrow_array__")
    return any(hasattr(kind, name) for name in names)


def import_arrow(source: Any) -> Node:
    """Check and convert Arrow data from outside. Several chunks are copied into one."""
    import pyarrow as pa

    if isinstance(source, pa.Array | pa.ChunkedArray):
        data = source
    elif hasattr(source, "__arrow_c_array__") or not hasattr(source, "__arrow_c_stream__"):
        data = pa.array(source)
    else:
        data = pa.chunked_array(source)
    _check_type_depth(data.type, 1)
    try:
        data.validate(full=True)
    except pa.ArrowException as error:
        raise ValueError(f"The Arrow data is invalid: {error}") from None
    return from_arrow(_one_chunk(data) if isinstance(data, pa.ChunkedArray) else data)


def from_arrow(data: Any) -> Node:
    """The node of a valid `pyarrow.Array`, sharing its numbers unless they are packed bits."""
    import pyarrow as pa

    kind = data.type
    if pa.types.is_dictionary(kind) and _is_number(kind.value_type):
        return from_arrow(data.dictionary_decode())
    if data.null_count:
        return Opaque(data)
    if pa.types.is_null(kind):
        return Values.borrow(np.empty(0))
    if _is_number(kind):
        return Values.borrow(data.to_numpy(zero_copy_only=False))
    if pa.types.is_fixed_size_list(kind):
        size = kind.list_size
        child = data.values.slice(data.offset * size, len(data) * size)
        return Fixed(len(data), size, from_arrow(child))
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        # An empty array need not have an offsets buffer.
        bounds = data.offsets.to_numpy() if len(data) else np.zeros(1, np.int64)
        offsets, start = checked_offsets(bounds, len(data.values))
        return Ragged(offsets, from_arrow(data.values.slice(start, offsets.total)))
    if is_list(kind):  # list views, whose rows may overlap or come in any order
        child = data.flatten()
        return Ragged(checked_lengths(data.sizes.to_numpy(), len(child)), from_arrow(child))
    if pa.types.is_struct(kind) and len(set(kind.names)) == kind.num_fields:
        return Record(len(data), dict(zip(kind.names, map(from_arrow, data.flatten()))))
    return Opaque(data)


def to_arrow(node: Node) -> Any:
    """The `pyarrow.Array` of a node, sharing its offsets and, except for bools, its values."""
    import pyarrow as pa

    buffers = [None]
    match node:
        case Opaque(data):
            return data
        case Values(data):
            if data.dtype.kind == "c":
                raise TypeError(f"Arrow has no type for {data.dtype}.")
            return pa.array(read_only(data))
        case Ragged(offsets, child):
            children = [to_arrow(child)]
            kind = pa.large_list(children[0].type)
            buffers.append(pa.py_buffer(offsets.array))
        case Fixed(_, size, child):
            children = [to_arrow(child)]
            kind = pa.list_(children[0].type, size)
        case Record(_, fields):
            children = [to_arrow(field) for field in fields.values()]
            kind = pa.struct([(name, column.type) for name, column in zip(fields, children)])
    return pa.Array.from_buffers(kind, node.length, buffers, children=children)


def take_arrow(data: Any, indices: NDArray[Any], null: NDArray[np.bool_] | None = None) -> Node:
    """The items of a `pyarrow.Array` at `indices`, or null where `null` is set."""
    import pyarrow as pa

    positions = pa.array(indices, mask=null)
    try:
        return from_arrow(data.take(positions))
    except pa.ArrowNotImplementedError:  # string views
        return from_arrow(data.cast(_widened(data.type)).take(positions))


def without_nulls(data: Any) -> Node:
    """A node with no items that has the axes, fields and dtype of a `pyarrow.Array`."""
    return from_arrow(data.slice(0, 0))


def is_list(kind: Any) -> bool:
    """Whether an Arrow type is an axis. A map is not."""
    import pyarrow as pa

    return isinstance(
        kind,
        pa.ListType
        | pa.LargeListType
        | pa.FixedSizeListType
        | pa.ListViewType
        | pa.LargeListViewType,
    ) and not pa.types.is_map(kind)


def numpy_dtype(kind: Any) -> np.dtype[Any]:
    """NumPy's name for an opaque Arrow type, or `object` if it has none."""
    import pyarrow as pa

    if pa.types.is_dictionary(kind):
        return numpy_dtype(kind.value_type)
    if kind in (pa.string(), pa.large_string(), pa.string_view()):
        return np.dtype(str)
    if kind in (pa.binary(), pa.large_binary(), pa.binary_view()):
        return np.dtype(bytes)
    if pa.types.is_timestamp(kind) and kind.tz is None:
        return np.dtype(f"datetime64[{kind.unit}]")
    if pa.types.is_duration(kind):
        return np.dtype(f"timedelta64[{kind.unit}]")
    return np.dtype("datetime64[D]" if pa.types.is_date32(kind) else object)


def _is_number(kind: Any) -> bool:
    from pyarrow import types

    return bool(types.is_integer(kind) or types.is_floating(kind) or types.is_boolean(kind))


def _check_type_depth(kind: Any, depth: int) -> None:
    check_depth(depth)
    for i in range(kind.num_fields):
        _check_type_depth(kind.field(i).type, depth + 1)


def _one_chunk(data: Any) -> Any:
    import pyarrow as pa

    chunks = [chunk for chunk in data.chunks if len(chunk)]
    if len(chunks) <= 1:
        return chunks[0] if chunks else pa.nulls(0, data.type)
    try:
        return pa.concat_arrays(chunks)
    except (pa.ArrowInvalid, pa.ArrowCapacityError):  # together they overflow 32-bit offsets
        return pa.concat_arrays([chunk.cast(_widened(data.type)) for chunk in chunks])


def _widened(kind: Any) -> Any:
    """The same type with 64-bit offsets in its lists and strings."""
    import pyarrow as pa

    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_widened(field.type)) for field in kind])
    if pa.types.is_fixed_size_list(kind):
        return pa.list_(_widened(kind.value_type), kind.list_size)
    if is_list(kind):
        return pa.large_list(_widened(kind.value_type))
    if kind in (pa.string(), pa.string_view()):
        return pa.large_string()
    return pa.large_binary() if kind in (pa.binary(), pa.binary_view()) else kind
