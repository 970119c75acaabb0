"""`rowwise` in CPython: the meaning that compiled code must have."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator, Sequence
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
    return Rows.from_layout(value.layout) if None in value.shape else np.asarray(value)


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
        trace = error.__traceback__
        while trace and trace.tb_next and trace.tb_frame.f_globals is globals():
            trace = trace.tb_next
        return error.with_traceback(trace)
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

    def column(part: Callable[[Any], Any]) -> Any:
        return _columns([None if result is None else part(result) for result in results])

    if isinstance(model, tuple):
        return tuple.__new__(type(model), [column(lambda r, k=k: r[k]) for k in range(len(model))])  # type: ignore[misc]
    if isinstance(model, dict):
        return {key: column(lambda r, key=key: r[key]) for key in model}  # type: ignore[misc]
    if dataclasses.is_dataclass(model):
        made: Any = object.__new__(type(model))
        for field in dataclasses.fields(model):
            object.__setattr__(
                made, field.name, column(lambda r, name=field.name: getattr(r, name))
            )  # type: ignore[misc]
        return made
    kinds: set[Any] = set()
    plain = [_plain(result, kinds) for result in results]
    is_numeric = kinds and all(
        isinstance(kind, np.dtype) or kind in (bool, int, float) for kind in kinds
    )
    return array(
        plain,
        np.result_type(*(k if isinstance(k, np.dtype) else k() for k in kinds))
        if is_numeric
        else None,
    )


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
    return (
        {key: _plain(item, kinds) for key, item in value.items()}
        if isinstance(value, dict)
        else value
    )
