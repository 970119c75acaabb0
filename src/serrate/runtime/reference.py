"""`rowwise` in CPython: the meaning that compiled code must have."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from operator import getitem
from typing import Any

import numpy as np

from serrate.array import Array, array


class Rows(Array):
    """A row that is itself ragged. Its dense items are NumPy arrays."""

    __slots__ = ()

    def __getitem__(self, key: Any) -> Any:
        found = super().__getitem__(key)
        return _as_row(found) if isinstance(key, int | np.integer | slice) else found

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))


def _as_row(value: Any) -> Any:
    if not isinstance(value, Array):
        return value
    if None not in value.shape:
        return np.asarray(value)
    rows = object.__new__(Rows)
    vars(rows).update(vars(value))
    return rows


def _is_split(arg: Any) -> bool:
    is_arrow = hasattr(type(arg), "__arrow_c_array__") or hasattr(type(arg), "__arrow_c_stream__")
    return is_arrow or type(arg) is list or (isinstance(arg, np.ndarray) and arg.ndim > 0)


def _row_caller(
    function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]
) -> tuple[int, Callable[[int], Any]]:
    columns = {k: _as_row(array(arg)) for k, arg in enumerate(args) if _is_split(arg)}
    counts = sorted({len(column) for column in columns.values()})
    if not counts:
        raise TypeError("a rowwise function needs an array among its positional arguments")
    if len(counts) > 1:
        raise ValueError(f"one argument has {counts[0]} rows and another has {counts[1]}")
    shared = {name: _as_row(value) for name, value in kwargs.items()}

    def call(row: int) -> Any:
        with np.errstate(all="ignore"):
            return function(
                *(columns[k][row] if k in columns else arg for k, arg in enumerate(args)), **shared
            )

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
    if isinstance(model, dict):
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


def _plain(value: Any, kinds: set[Any]) -> Any:
    """`value` as lists, dicts and Python scalars. Adds the kinds of its leaves to `kinds`."""
    if isinstance(value, np.ndarray | np.generic | Array):
        kinds.add(value.dtype)
        return value.tolist()
    if dataclasses.is_dataclass(value) or hasattr(value, "_asdict"):
        value = value._asdict() if hasattr(value, "_asdict") else vars(value)
    if isinstance(value, list | tuple | range):
        return [_plain(item, kinds) for item in value]
    kinds.add(type(value))
    if isinstance(value, dict):
        return {key: _plain(item, kinds) for key, item in value.items()}
    return value
