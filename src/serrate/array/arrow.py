"""Nodes to and from `pyarrow` arrays. pyarrow is slow to import, so that waits for first use.

Data from outside is checked a level at a time as it is converted, so a field that is never read is
neither checked, nor decoded, nor joined from its chunks.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from serrate.array.fields import deferred
from serrate.array.joining import joined
from serrate.array.nodes import (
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
    check_depth,
    read_only,
    unmasked,
)
from serrate.array.nulls import among_nulls, only_nulls, with_nulls
from serrate.array.offsets import Offsets, checked_lengths, checked_offsets, first_true
from serrate.array.select import take

_CHECKED_AT_ONCE = 1 << 16  # bytes: so little that a fault in any field can be reported early


def speaks_arrow(kind: type) -> bool:
    names = ("__arrow_c_array__", "__arrow_c_stream__", "__arrow_array__")
    return any(hasattr(kind, name) for name in names)


# ---- From Arrow ----


def import_arrow(source: Any) -> Node:
    """The node of any object that speaks Arrow. Several chunks are copied into one."""
    import pyarrow as pa

    if isinstance(source, pa.Array | pa.ChunkedArray | pa.Table):
        data = source
    elif hasattr(source, "__arrow_c_array__") or not hasattr(source, "__arrow_c_stream__"):
        data = pa.array(source)
    else:
        data = pa.chunked_array(source)
    is_table = isinstance(data, pa.Table)
    _check_type_depth(pa.struct(data.schema) if is_table else data.type, 1)
    with _checking(""):
        data.validate()  # that each buffer is large enough
        if data.get_total_buffer_size() <= _CHECKED_AT_ONCE:
            data.validate(full=True)
    if not is_table:
        return _from_column(data, "")
    if len(set(names := data.column_names)) < len(names):
        raise ValueError(f"The columns of a table need distinct names, but they are {names}.")
    return _records(len(data), names, data.column, "")


@contextmanager
def _checking(path: str) -> Iterator[None]:
    import pyarrow as pa

    try:
        yield
    except (pa.ArrowInvalid, pa.ArrowIndexError, ValueError) as error:
        place = f" of field {path[1:]!r}" if path else ""
        raise ValueError(f"The Arrow data{place} is invalid: {error}") from None


def _from_column(data: Any, path: str) -> Node:
    import pyarrow as pa

    chunks = data.chunks if isinstance(data, pa.ChunkedArray) else [data]
    # An empty array need not have buffers, so one is made afresh.
    chunks = [chunk for chunk in chunks if len(chunk)] or [pa.nulls(0, data.type)]
    if pa.types.is_dictionary(data.type):
        chunks = list(_one_a_dictionary(chunks))
    with _checking(path):
        return joined([_convert(chunk, path) for chunk in chunks])


def _one_a_dictionary(chunks: list[Any]) -> Iterator[Any]:
    """Join the chunks that share a dictionary, so that it is checked only once."""
    import pyarrow as pa

    def identity(chunk: Any) -> list[Any]:
        entries = chunk.dictionary
        return [entries.offset, len(entries), *(b and b.address for b in entries.buffers())]

    for _, group in groupby(chunks, identity):
        first, *rest = group
        if rest:
            indices = pa.concat_arrays([chunk.indices for chunk in (first, *rest)])
            first = pa.DictionaryArray.from_arrays(indices, first.dictionary, safe=False)
        yield first


def _records(length: int, names: Sequence[str], column: Callable[[str], Any], path: str) -> Record:
    def make(name: str, start: int, stop: int) -> Node:
        return _from_column(column(name).slice(start, stop - start), f"{path}.{name}")

    return deferred(length, names, make)


def _convert(data: Any, path: str) -> Node:
    import pyarrow as pa

    kind = data.type
    if pa.types.is_null(kind):
        return only_nulls(len(data))
    if pa.types.is_dictionary(kind):
        return _decoded(data, path)
    if pa.types.is_run_end_encoded(kind):
        data.validate(full=True)
        rows = np.arange(data.offset, data.offset + len(data))
        return take(
            _convert(data.values, path), data.run_ends.to_numpy().searchsorted(rows, "right")
        )
    items = _items(data, path)
    node = with_nulls(items, _validity(data))
    if isinstance(text := unmasked(node), Text) and text.is_str:
        text.to_arrow().validate(full=True)  # now that the bytes under nulls are gone
    if isinstance(node, Nullable) and data.offset % 8 == 0:
        return replace(node, bitmap=data.buffers()[0].slice(data.offset // 8))
    return node


def _items(data: Any, path: str) -> Node:
    """The items of an Arrow array, as if none of them were null."""
    import pyarrow as pa

    kind = data.type
    if pa.types.is_boolean(kind):
        return Values.borrow(_bits(data, 1))
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        letter = "f" if pa.types.is_floating(kind) else "iu"[pa.types.is_unsigned_integer(kind)]
        return Values.borrow(_buffer(data, f"{letter}{kind.byte_width}", len(data)))
    if pa.types.is_duration(kind) or (pa.types.is_timestamp(kind) and kind.tz is None):
        letter = "m" if pa.types.is_duration(kind) else "M"
        return Values.borrow(_buffer(data, f"{letter}8[{kind.unit}]", len(data)))
    if pa.types.is_date(kind):
        stored = "i4" if pa.types.is_date32(kind) else "M8[ms]"
        return Values.borrow(_buffer(data, stored, len(data)).astype("M8[D]"))
    if pa.types.is_string_view(kind) or pa.types.is_binary_view(kind):
        data.validate(full=True)
        return Text.of_arrow(data)
    if kind in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary()):
        encoded = np.frombuffer(data.buffers()[2] or b"", np.uint8)
        offsets, start = _offsets(data, kind in (pa.string(), pa.binary()), len(encoded))
        is_str = kind in (pa.string(), pa.large_string())
        return Text(offsets, read_only(encoded[start : start + offsets.total]), is_str)
    if pa.types.is_fixed_size_list(kind):
        size = kind.list_size
        child = data.values.slice(data.offset * size, len(data) * size)
        return Fixed(len(data), size, _convert(child, path))
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        offsets, start = _offsets(data, pa.types.is_list(kind), len(data.values))
        return Ragged(offsets, _convert(data.values.slice(start, offsets.total), path))
    if pa.types.is_struct(kind) and len(set(kind.names)) == kind.num_fields:
        return _records(len(data), kind.names, data.field, path)
    data.validate(full=True)
    if pa.types.is_list_view(kind) or pa.types.is_large_list_view(kind):
        child = data.flatten()  # the rows may overlap, or come in any order
        lengths = data.value_lengths().fill_null(0).to_numpy()
        return Ragged(checked_lengths(lengths, len(child)), _convert(child, path))
    if pa.types.is_map(kind):  # Arrow cannot pick rows from a map of views
        plain = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
        inner = [kind.key_type, kind.item_type]
        wanted = [next((new for old, new in plain.items() if old == each), each) for each in inner]
        if wanted != inner:
            return Opaque(data.cast(pa.map_(*wanted)))
    return Opaque(data)


def _decoded(data: Any, path: str) -> Node:
    entries, indices = _convert(data.dictionary, path), data.indices.drop_null().to_numpy()
    indices = indices.astype(np.int64)
    if (i := first_true((indices < 0) | (indices >= entries.length))) is not None:
        raise ValueError(f"Index {indices[i]} is outside a dictionary of {entries.length}.")
    present, valid = take(entries, indices), _validity(data.indices)
    return present if valid is None else among_nulls(present, valid)


def _offsets(data: Any, is_narrow: bool, count: int) -> tuple[Offsets, int]:
    if not len(data):
        return Offsets.uniform(0, 0), 0
    return checked_offsets(_buffer(data, "i4" if is_narrow else "i8", len(data) + 1), count)


def _buffer(data: Any, dtype: str, count: int) -> NDArray[Any]:
    """The numbers in the buffer that follows the validity bitmap."""
    if not count:
        return np.empty(0, dtype)
    return np.frombuffer(data.buffers()[1], dtype, count, data.offset * np.dtype(dtype).itemsize)


def _bits(data: Any, buffer: int) -> Bools:
    first, skipped = divmod(data.offset, 8)
    packed = np.frombuffer(data.buffers()[buffer] or b"", np.uint8)[first:]
    return np.unpackbits(packed, count=skipped + len(data), bitorder="little")[skipped:].view(bool)


def _validity(data: Any) -> Bools | None:
    return _bits(data, 0) if data.null_count and data.buffers()[0] is not None else None


def _check_type_depth(kind: Any, depth: int) -> None:
    check_depth(depth)
    for i in range(kind.num_fields):
        _check_type_depth(kind.field(i).type, depth + 1)
    if not kind.num_fields and hasattr(kind, "index_type"):
        _check_type_depth(kind.value_type, depth)


# ---- To Arrow ----


def to_arrow(node: Node) -> Any:
    """The `pyarrow.Array` of a node. It shares all but bools, dates and masks of our making."""
    import pyarrow as pa

    valid = node.valid if isinstance(node, Nullable) else None
    buffers, children = [_bitmap(node)], None
    match unmasked(node):
        case Opaque(data):
            if valid is None or data.null_count == node.length - np.count_nonzero(valid):
                return data
            return data.take(pa.array(np.arange(node.length), mask=~valid))
        case Untyped():
            return pa.nulls(node.length)
        case Values(data) if data.dtype.kind in "mM":
            return _times_to_arrow(data, valid)
        case Values(data):
            if data.dtype.kind == "c":
                raise TypeError(f"Arrow has no type for {data.dtype}.")
            kind = pa.from_numpy_dtype(data.dtype)
            buffers.append(_packed(data) if data.dtype == bool else pa.py_buffer(read_only(data)))
        case Text() as text:
            return text.to_arrow(buffers[0])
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


def to_arrow_table(node: Node) -> Any:
    """A `pyarrow.Table` of the fields, or of one column, `value`, if the items are not records."""
    import pyarrow as pa

    records = unmasked(node)
    if not isinstance(records, Record):
        records = Record(node.length, {"value": node})
    return pa.Table.from_batches([pa.RecordBatch.from_struct_array(to_arrow(records))])


def _times_to_arrow(data: NDArray[Any], valid: Bools | None) -> Any:
    """Arrow has fewer units than NumPy, and a null in place of NaT."""
    import pyarrow as pa

    unit, _ = np.datetime_data(data.dtype)
    if data.dtype.kind == "M" and unit in ("Y", "M", "W", "D"):
        unit = "D"
    elif unit in ("W", "D", "h", "m", "generic"):
        unit = "s"
    elif unit not in ("s", "ms", "us", "ns"):
        raise TypeError(f"Arrow has no type for {data.dtype}.")
    null = np.isnat(data) if valid is None else np.isnat(data) | ~valid
    times = read_only(data.astype(f"{data.dtype.kind}8[{unit}]", copy=False))
    return pa.array(times, mask=null if null.any() else None)


def _bitmap(node: Node) -> Any:
    if not isinstance(node, Nullable):
        return None
    return _packed(node.valid) if node.bitmap is None else node.bitmap


def _packed(bools: Bools) -> Any:
    import pyarrow as pa

    return pa.py_buffer(np.packbits(bools, bitorder="little"))
