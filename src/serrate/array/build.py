"""Nodes from Python lists, NumPy arrays and anything else that `sr.array` takes.

Lists are read a level at a time, so that the loops over items run inside `map`, `chain` and NumPy.
"""

import reprlib
import struct
import sys
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import chain, compress, repeat
from operator import attrgetter, is_not, methodcaller
from typing import Any

import numpy as np
from numpy.typing import NDArray

from serrate.array.arrow import import_arrow, speaks_arrow
from serrate.array.awkward import from_awkward
from serrate.array.dispatch import Lazy, LazyOperand
from serrate.array.libraries import from_frame, from_series, from_tensor
from serrate.array.nodes import (
    MAX_DEPTH,
    Node,
    Ragged,
    Record,
    Values,
    check_depth,
    dense_view,
    nest,
)
from serrate.array.nulls import among_nulls, only_nulls, with_nulls
from serrate.array.offsets import Offsets
from serrate.array.reshape import with_dtype
from serrate.array.select import item

Dtype = np.dtype[Any] | None

_LISTS = (list, tuple, range, np.ndarray)
_CONTAINERS = (*_LISTS, dict)
_READERS = {
    ("pandas", "Series"): from_series,
    ("pandas", "Index"): from_series,
    ("pandas.api.extensions", "ExtensionArray"): from_series,
    ("pandas", "DataFrame"): from_frame,
    ("awkward", "Array"): from_awkward,
    ("torch", "Tensor"): from_tensor,
}


def is_array_type(kind: type) -> bool:
    """Whether objects of this class are arrays or tables of some library, for `sr.array` to take.

    It takes lists, tuples and ranges too. No library is imported to find out.
    """
    if issubclass(kind, np.generic):
        return False
    return hasattr(kind, "__array__") or hasattr(kind, "__dlpack__") or speaks_arrow(kind)


def build(source: Any, dtype: Dtype = None) -> Node:
    if dtype is not None:
        dtype = _supported(dtype)
    if isinstance(source, list | tuple | range):
        return _from_items(source, dtype, 1)
    if isinstance(source, np.ndarray):
        return _from_numpy(source, dtype, 1)
    node = _from_object(source)
    if node is not None:
        return node if dtype is None else with_dtype(node, dtype)
    if hasattr(source, "__dlpack__") and not hasattr(source, "__array__"):
        return _from_numpy(np.from_dlpack(source), dtype, 1)
    if hasattr(source, "__array__") or np.ndim(source):  # the latter finds buffers
        return _from_numpy(np.asanyarray(source), dtype, 1)
    raise TypeError(
        f"Cannot make an array from an object of type {type(source).__name__}. "
        "Pass a list, a NumPy array, a table or Arrow data. For flat values with offsets, as in a "
        "`tf.RaggedTensor`, use `sr.Array.from_offsets(values, offsets)`."
    )


def _from_object(source: Any) -> Node | None:
    """The node of anything that has more structure than a NumPy array could keep."""
    if isinstance(source, Lazy):
        raise LazyOperand(source)
    for (module, name), read in _READERS.items():
        # Nobody can hold an object of a library that has not been imported.
        if isinstance(source, getattr(sys.modules.get(module), name, ())):
            return read(source, build)
    if isinstance(source, Mapping):
        return _from_columns(source, 1)
    if isinstance(node := getattr(source, "_node", source), Node):  # an `Array`, or a row of one
        return node
    return import_arrow(source) if speaks_arrow(type(source)) else None


def _from_columns(columns: Mapping[Any, Any], depth: int) -> Node:
    check_depth(depth)
    fields = {
        _field_name(name): _from_columns(each, depth + 1)
        if isinstance(each, Mapping)
        else build(each)
        for name, each in columns.items()
    }
    lengths = {name: field.length for name, field in fields.items()}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"The columns of a table need one length, but they have {lengths}.")
    return Record(max(lengths.values(), default=0), fields)


def _field_name(name: Any) -> str:
    if not isinstance(name, str):
        raise TypeError(f"Field names must be strings, got {name!r}.")
    return name


def _supported(dtype: np.dtype[Any]) -> np.dtype[Any]:
    if dtype.kind in "UT":
        return np.dtype(str)
    if dtype.kind == "S":
        return np.dtype(bytes)
    if dtype.kind not in "biufcmM" or dtype.char in "gG":
        raise TypeError(f"Arrays of dtype {dtype} are not supported.")
    return dtype.newbyteorder("=")


def _from_numpy(data: NDArray[Any], dtype: Dtype, depth: int) -> Node:
    if data.ndim == 0:
        raise TypeError("An array needs at least one axis. Put a single value in a list.")
    depth += data.ndim - 1
    check_depth(depth)
    leaf: Node
    if data.dtype.names is not None:
        _refuse_dtype_for_records(dtype)
        rows = data.reshape(-1)
        fields = {name: _from_numpy(rows[name], None, depth + 1) for name in data.dtype.names}
        leaf = Record(data.size, fields)
    elif np.ma.is_masked(data):
        elements, valid = np.asarray(data).reshape(-1), ~np.ma.getmaskarray(data).reshape(-1)
        if dtype is None and data.dtype.kind != "O":
            leaf = with_nulls(_from_elements(elements, None, depth), valid)
        else:  # what is masked need not convert
            leaf = among_nulls(_from_elements(elements[valid], dtype, depth), valid)
    else:
        leaf = _from_elements(np.asarray(data), dtype, depth)
    return nest(len(data), data.shape[1:], leaf)


def _from_elements(data: NDArray[Any], dtype: Dtype, depth: int) -> Node:
    if data.dtype.kind == "O":
        return _from_items(data.reshape(-1).tolist(), dtype, depth)
    own = _supported(data.dtype)
    target = own if dtype is None else dtype
    if own.kind in "US":
        return _from_items(data.reshape(-1).tolist(), target, depth)
    return with_dtype(Values.borrow(data), target)


def _from_items(items: Sequence[Any], dtype: Dtype, depth: int) -> Node:
    """One level: all the items that lie `depth` lists or records deep."""
    if depth > MAX_DEPTH:
        _check_for_cycles(items, set(), set())  # the likelier cause, and the clearer message
    check_depth(depth)
    kinds = set(map(type, items))
    if kinds == {np.ndarray} and (joined := _from_arrays(items, dtype, depth)):
        return joined
    if any(map(_is_array, kinds)):
        items = list(map(_plain, items))
        kinds = set(map(type, items))
        if kinds == {np.ndarray} and (joined := _from_arrays(items, dtype, depth)):
            return joined
    if kinds == {type(None)} and dtype is None:
        return only_nulls(len(items))
    if type(None) in kinds:
        valid = np.fromiter(map(is_not, items, repeat(None)), bool, len(items))
        present = list(compress(items, valid.tolist()))
        return among_nulls(_from_items(present, dtype, depth), valid)
    if not any(issubclass(kind, _CONTAINERS) for kind in kinds):
        return _from_scalars(items, kinds, dtype)
    if all(issubclass(kind, _LISTS) for kind in kinds):
        return _from_lists(items, dtype, depth)
    if all(issubclass(kind, dict) for kind in kinds):
        return _from_dicts(items, dtype, depth)
    _check_for_cycles(items, set(), set())
    raise ValueError(f"The nesting is uneven: level {depth} mixes {_names(kinds)}.")


def _from_arrays(rows: Sequence[NDArray[Any]], dtype: Dtype, depth: int) -> Node | None:
    """Rows that are NumPy arrays of numbers with the same inner axes, which stay dense."""
    dtypes = [dtype, *set(map(attrgetter("dtype"), rows))]
    if any(each is not None and each.kind not in "biufc" for each in dtypes):
        return None
    try:
        values = np.concatenate(rows, dtype=dtype, casting="unsafe")
    except ValueError:
        return None
    return Ragged(_offsets(rows), _from_numpy(values, dtype, depth + 1))


def _from_lists(rows: Sequence[Any], dtype: Dtype, depth: int) -> Node:
    # A list that holds itself several times would multiply at each level, long before the depth
    # limit. That takes a repeated row with containers in it, which is rare enough to look into.
    first = next((each for each in chain.from_iterable(rows) if each is not None), None)
    if isinstance(first, _CONTAINERS):
        distinct = dict(zip(map(id, rows), rows))
        if len(distinct) < len(rows):
            _check_for_cycles(distinct.values(), set(), set())
    offsets = _offsets(rows)
    items: list[Any] = []
    deque(map(items.extend, rows), 0)  # copies each list whole, where `chain` would step through it
    if len(items) != offsets.total:  # another thread, or a subclass
        raise ValueError("The lists hold a different number of items than their lengths say.")
    return Ragged(offsets, _from_items(items, dtype, depth + 1))


def _from_dicts(records: Sequence[Any], dtype: Dtype, depth: int) -> Node:
    _refuse_dtype_for_records(dtype)
    fields = {}
    for name in map(_field_name, dict.fromkeys(chain.from_iterable(records))):
        items = list(map(methodcaller("get", name), records))
        try:
            fields[name] = _from_items(items, None, depth + 1)
        except (TypeError, ValueError) as error:
            if type(error) in (TypeError, ValueError) and "In field" not in str(error):
                error.args = (f"In field {name!r}: {error}",)  # the innermost one
            raise
    return Record(len(records), fields)


def _from_scalars(items: Sequence[Any], kinds: set[type], dtype: Dtype) -> Node:
    dtypes = [_scalar_dtype(kind) for kind in kinds]
    if dtype is not None and dtype.kind in "mM" and set(dtypes) == {np.dtype(object)}:
        return with_dtype(_from_other(items, None), dtype)  # Python's dates and times
    wanted = dtypes if dtype is None else [*dtypes, dtype]
    families = {"number" if each.kind in "biufc" else each.kind for each in wanted}
    if len(families) > 1:
        target = "one dtype" if dtype is None else dtype.name
        examples = (next(each for each in items if type(each) is kind) for kind in kinds)
        found = " and ".join(sorted(map(reprlib.repr, examples)))
        raise TypeError(f"Cannot convert {_names(kinds)} to {target}: found {found}.")
    if families <= {"number"}:
        if dtype is None:
            dtype = _supported(np.result_type(*dtypes)) if dtypes else np.dtype(np.float64)
        return Values.borrow(_numbers(items, kinds, dtype))
    if families <= {"m", "M"}:
        return Values.borrow(np.array(items, wanted[-1]))
    return _from_other(items, {"U": "large_string", "S": "large_binary"}.get(wanted[0].kind))


def _numbers(items: Sequence[Any], kinds: set[type], dtype: np.dtype[Any]) -> NDArray[Any]:
    if (kinds == {int} and dtype == np.int64) or (kinds == {float} and dtype == np.float64):
        with suppress(struct.error):  # for an integer that is too large, let NumPy raise
            packed = struct.Struct(f"{len(items)}{dtype.char}").pack(*items)  # faster than NumPy
            return np.frombuffer(packed, dtype)
    return np.array(items, dtype)


def _from_other(items: Any, arrow_type: str | None) -> Node:
    import pyarrow as pa

    try:
        data = pa.array(items, arrow_type)
        if pa.types.is_date(data.type) and any(isinstance(each, datetime) for each in items):
            raise TypeError("Cannot convert date and datetime to one dtype.")
        # Arrow would cut pandas' times, which are Python's with nanoseconds, to microseconds.
        if pa.types.is_timestamp(data.type) and _any_have(items, "nanosecond"):
            data = pa.array(items, pa.timestamp("ns", data.type.tz))
        elif pa.types.is_duration(data.type) and _any_have(items, "nanoseconds"):
            data = pa.array(items, pa.duration("ns"))
    except pa.ArrowException as error:
        raise TypeError(f"Cannot store these elements in an array: {error}") from None
    return import_arrow(data)


def _any_have(items: Sequence[Any], name: str) -> bool:
    return any(map(getattr, items, repeat(name), repeat(0)))


def _scalar_dtype(kind: type) -> np.dtype[Any]:
    if not issubclass(kind, np.generic):
        builtins = (bool, int, float, complex, str, bytes, object)
        kind = next(base for base in builtins if issubclass(kind, base))
    return np.dtype(kind)


def _is_array(kind: type) -> bool:
    return issubclass(kind, Node) or is_array_type(kind)


def _plain(value: Any) -> Any:
    """An array of any library as a list, a plain NumPy array or a scalar; `None` if masked."""
    if not _is_array(type(value)):
        return value
    if getattr(value, "ndim", None) == 0:
        return None if np.ma.is_masked(value) else np.asarray(value)[()]
    if type(value) is np.ndarray and value.dtype.names is None:
        return value
    node = build(value)
    dense = dense_view(node)
    return [item(node, i) for i in range(node.length)] if dense is None else dense


def _offsets(rows: Sequence[Any]) -> Offsets:
    return Offsets.of_lengths(np.fromiter(map(len, rows), np.int64, len(rows)))


def _check_for_cycles(items: Iterable[Any], path: set[int], done: set[int]) -> None:
    """Visit each container once, given the ids of those around `items` and of those finished."""
    check_depth(len(path))
    for each in items:
        if isinstance(each, np.ndarray) and each.dtype.kind == "O":
            inside: Iterable[Any] = each.flat
        elif isinstance(each, list | tuple | dict):
            inside = each.values() if isinstance(each, dict) else each
        else:
            continue
        if id(each) in path:
            raise ValueError(
                f"Cannot make an array from a {type(each).__name__} that contains itself."
            )
        if id(each) not in done:
            _check_for_cycles(inside, path | {id(each)}, done)
            done.add(id(each))


def _refuse_dtype_for_records(dtype: Dtype) -> None:
    if dtype is not None:
        raise TypeError(f"Cannot convert records to {dtype.name}. Pick a field first.")


def _names(kinds: set[type]) -> str:
    return " and ".join(sorted(kind.__name__ for kind in kinds))
