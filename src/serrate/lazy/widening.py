"""The Arrow type that holds parts of differing types, as one array made of them all would."""

from __future__ import annotations

from typing import Any

import numpy as np


def observed_type(data: Any) -> Any:
    """The type of an array, with `null` for each level at which there is nothing to go by."""
    import pyarrow as pa

    if data.null_count == len(data):
        return pa.null()
    if pa.types.is_struct(data.type):
        return pa.struct(zip(data.type.names, map(observed_type, data.flatten())))
    is_list = pa.types.is_large_list(data.type)
    return pa.large_list(observed_type(data.flatten())) if is_list else data.type


def common_type(a: Any, b: Any, path: str = "") -> Any:
    """Numbers are promoted, and records get the fields of both. `TypeError` if there is none."""
    import pyarrow as pa

    def both(*tests: Any) -> bool:
        return all(any(test(kind) for test in tests) for kind in (a, b))

    if a == b or pa.types.is_null(a) or pa.types.is_null(b):
        return b if pa.types.is_null(a) else a
    if both(pa.types.is_struct):
        ours, theirs = ({field.name: field.type for field in kind} for kind in (a, b))
        return pa.struct(
            (name, common_type(ours.get(name, kind), kind, f"{path}.{name}"))
            for name, kind in (ours | theirs).items()
        )
    if both(pa.types.is_large_list, pa.types.is_fixed_size_list):
        return pa.large_list(common_type(a.value_type, b.value_type, path))
    if both(pa.types.is_boolean, pa.types.is_integer, pa.types.is_floating):
        return pa.from_numpy_dtype(np.result_type(a.to_pandas_dtype(), b.to_pandas_dtype()))
    what = f"field {path[1:]!r}" if path else "a row"
    raise TypeError(f"{what} is {b} there, and {a} before.")


def widened(data: Any, kind: Any) -> Any:
    """`data` in a type that `common_type` made of its own and others."""
    import pyarrow as pa

    if data.type == kind:
        return data
    if data.null_count == len(data):
        return pa.nulls(len(data), kind)
    mask = data.is_null() if data.null_count else None
    if pa.types.is_struct(kind):
        own, nothing = dict(zip(data.type.names, data.flatten())), pa.nulls(len(data))
        fields = [widened(own.get(field.name, nothing), field.type) for field in kind]
        return pa.StructArray.from_arrays(fields, fields=list(kind), mask=mask)
    if pa.types.is_large_list(kind) and pa.types.is_large_list(data.type):
        items = widened(data.values, kind.value_type)
        return pa.LargeListArray.from_arrays(data.offsets, items, kind, mask=mask)
    return data.cast(kind, safe=False)
