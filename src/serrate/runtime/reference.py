"""`rowwise` in CPython: the meaning that compiled code must have."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from operator import getitem
from typing import Any

import numpy as np

from serrate.array import Array, array, is_array_type
from serrate.runtime.row_values import as_row
from serrate.staged.records import RecordDict


def _is_split(arg: Any) -> bool:
    return type(arg) is list or (is_array_type(type(arg)) and getattr(arg, "ndim", 1) > 0)


def _shared(value: Any) -> Any:
    is_foreign = is_array_type(type(value)) and type(value) is not np.ndarray
    return as_row(array(value)) if is_foreign and _is_split(value) else value


def _row_caller(
    function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]
) -> tuple[int, Callable[[int], Any]]:
    columns = {k: as_row(array(arg)) for k, arg in enumerate(args) if _is_split(arg)}
    counts = sorted({len(column) for column in columns.values()})
    if not counts:
        raise TypeError("a rowwise function needs an array among its positional arguments")
    if len(counts) > 1:
        raise ValueError(f"one argument has {counts[0]} rows and another has {counts[1]}")
    shared = {name: _shared(value) for name, value in kwargs.items()}

    def call(row: int) -> Any:
        rows = {k: column[row] for k, column in columns.items()}
        if any(each is None for each in rows.values()):
            return None
        with np.errstate(all="ignore"):
            return function(*(rows.get(k, arg) for k, arg in enumerate(args)), **shared)

    return counts[0], call


def exception_in_row(
    function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any], row: int
) -> Exception | None:
    try:
        _row_caller(function, args, kwargs)[1](row)
    except Exception as error:
        return error
    return None


def over_rows(function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    count, call = _row_caller(function, args, kwargs)
    results = []
    for row in range(count):
        try:
            results.append(call(row))
        except Exception as error:
            error.add_note(f"in row {row}")
            raise
    return _columns(results)


def _columns(results: list[Any]) -> Any:
    """The rows' results as `rowwise` returns them: each part of a tuple or record is a column."""
    model = next((result for result in results if result is not None), None)

    def column(get: Callable[[Any, Any], Any], key: Any) -> Any:
        return _columns([None if result is None else get(result, key) for result in results])

    if isinstance(model, tuple):
        return tuple.__new__(type(model), [column(getitem, k) for k in range(len(model))])
    if isinstance(model, dict) and not any(isinstance(each, RecordDict) for each in results):
        return {key: column(getitem, key) for key in model}
    if dataclasses.is_dataclass(model):
        made: Any = object.__new__(type(model))
        for field in dataclasses.fields(model):
            object.__setattr__(made, field.name, column(getattr, field.name))
        return made
    kinds: set[Any] = set()
    plain = [_plain(result, kinds) for result in results]
    try:
        return array(plain, _common_dtype(kinds))
    except OverflowError:  # a Python int, such as -1 among uint8s, does not fit the others' dtype
        return array(plain, np.dtype(np.int64))


def _common_dtype(kinds: set[Any]) -> np.dtype[Any] | None:
    """The promotion of these dtypes and classes, if all are of numbers."""
    dtypes = [kind for kind in kinds if isinstance(kind, np.dtype)]
    classes = [kind for kind in kinds if not isinstance(kind, np.dtype)]
    if not kinds or not {bool, int, float, complex}.issuperset(classes):
        return None
    return np.result_type(*dtypes, *(cls() for cls in classes))  # only instances are weak


def _family(value: Any) -> object:
    """The parts of a tuple make a list only if they are all of one family."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        return type(value)
    families = (str | bytes, list | tuple | range | np.ndarray | Array, int | float | np.generic)
    return next((family for family in families if isinstance(value, family)), dict)


def _field(value: Any) -> Any:
    """A field keeps its own dtype."""
    return value if isinstance(value, np.ndarray | np.generic | Array) else _plain(value, set())


def _plain(value: Any, kinds: set[Any]) -> Any:
    """`value` as lists, dicts and Python scalars. Adds the kinds of its leaves to `kinds`."""
    if isinstance(value, np.ndarray | np.generic | Array):
        if value.dtype.kind not in "biufc":  # `tolist` would lose the unit of a time
            kinds.add(object)
            return value if isinstance(value, np.generic) else [_plain(v, kinds) for v in value]
        kinds.add(value.dtype)
        return value.tolist()
    if dataclasses.is_dataclass(value) or hasattr(value, "_asdict"):
        value = value._asdict() if hasattr(value, "_asdict") else vars(value)
    if isinstance(value, tuple) and len({_family(v) for v in value if v is not None}) > 1:
        value = {str(k): item for k, item in enumerate(value)}
    if isinstance(value, list | tuple | range):
        return [_plain(item, kinds) for item in value]
    if value is not None:
        kinds.add(type(value))
    if isinstance(value, dict):
        return {key: _field(item) for key, item in dict.items(value)}
    return value
