"""Gradients and integrals along an axis, and the methods of ufuncs."""

from __future__ import annotations

from typing import Any

import numpy as np

from serrate.array import Array
from serrate.frontend.arrays.primitives import (
    along,
    axis_of,
    dense,
    flat,
    of_rank,
    refuse,
    tabulate,
)
from serrate.frontend.library.primitives import stored
from serrate.frontend.natives import METHODS, method_of, stands_for
from serrate.frontend.ufuncs import ufunc_method
from serrate.ops import OPS

METHODS.update({(cls, "cumsum"): OPS["cumsum"] for cls in (np.ndarray, Array)})
METHODS[np.ndarray, "cumprod"] = OPS["cumprod"]


def _accumulate_row(ufunc: Any, row: Any, dtype: Any) -> Any:
    out = row.astype(dtype)
    if len(out) > 0:
        total = out[0]
        for i in range(1, len(out)):
            total = ufunc(total, stored(out, i)).astype(dtype)
            out[i] = total
    return out


def _fold_type(ufunc: Any, a: Any, dtype: Any) -> Any:
    """The dtype in which NumPy reduces or accumulates."""
    if ufunc.nin != 2:
        raise ValueError("this method is only supported for binary functions")
    if ufunc.__name__.startswith(("equal", "not_equal", "less", "greater")):
        refuse("A comparison cannot be reduced or accumulated here.\nUse `np.logical_xor`.")
    if dtype is not None:
        return np.dtype(dtype)
    one = a.dtype.type(1)
    return np.sum(one).dtype if ufunc is np.add or ufunc is np.multiply else ufunc(one, one).dtype


@ufunc_method
def accumulate(ufunc: Any, array: Any, axis: Any = 0, dtype: Any = None) -> Any:
    array = of_rank(array, 1, 2, 3, 4)
    type_, size = _fold_type(ufunc, array, dtype), array.shape[axis_of(array, axis)]
    return along(lambda row: _accumulate_row(ufunc, row, type_), array, axis, size)


def _reduce_row(ufunc: Any, row: Any, dtype: Any, initial: Any) -> Any:
    total = row[0].astype(dtype) if initial is None else initial
    for i in range(1 if initial is None else 0, len(row)):
        total = ufunc(total, stored(row, i).astype(dtype)).astype(dtype)
    return total


@ufunc_method
def reduce(ufunc: Any, array: Any, axis: Any = 0, dtype: Any = None, *, initial: Any = None) -> Any:
    array = of_rank(array, 1, 2, 3, 4)
    type_ = _fold_type(ufunc, array, dtype)
    if initial is None and ufunc is np.add:
        return np.sum(array, axis, type_)
    if dtype is None and ufunc is np.maximum:
        return np.max(array, axis, initial=initial)
    if dtype is None and ufunc is np.minimum:
        return np.min(array, axis, initial=initial)
    if isinstance(axis, tuple) or (axis is None and array.ndim > 1 and ufunc.identity is None):
        refuse("This ufunc can be reduced along one axis.\nGive `axis` as an integer.")
    array, k = (flat(array), 0) if axis is None else (array, axis_of(array, axis))
    if initial is not None:
        initial = type_.type(initial)
    elif ufunc.identity is not None:
        initial = dense(ufunc.identity).astype(type_)
    elif array.shape[k] == 0:
        raise ValueError("zero-size array to reduction operation which has no identity")
    return along(lambda row: _reduce_row(ufunc, row, type_, initial), array, k)


@method_of(np.ufunc)
def outer(ufunc: Any, a: Any, b: Any, /) -> Any:
    if ufunc.nin != 2:
        raise ValueError("outer product only supported for binary functions")
    a, b = dense(a), dense(b)
    return ufunc(a[(..., *(None,) * b.ndim)] if a.ndim else a, b)


@method_of(np.ufunc)
def at(ufunc: Any, a: Any, indices: Any, b: Any, /) -> None:
    keys = indices if isinstance(indices, tuple) else (indices,)
    if (
        len(keys) > 2
        or not isinstance(a, np.ndarray)
        or isinstance(keys[0], slice)
        or isinstance(keys[-1], slice)
    ):
        refuse("`ufunc.at` can be compiled with one or two arrays of indices.\nWrite a loop.")
    if dense(keys[0]).dtype.kind == "b" or dense(keys[-1]).dtype.kind == "b":
        refuse("`ufunc.at` cannot be compiled with a mask.\nWrite `a[mask] += b`.")
    shape = np.shape(a[keys])  # every index is checked before anything is written
    places = np.zeros(shape[: len(shape) - (a.ndim - len(keys))] or 1, np.int64)
    rows, columns = flat(places + keys[0]).astype(int), flat(places + keys[-1]).astype(int)
    values = np.broadcast_to(b, shape or 1).copy().reshape((len(rows), *a.shape[len(keys) :]))
    for i in range(len(rows)):
        key = (rows[i], columns[i])[: len(keys)]
        a[key] = ufunc(a[key], values[i]).astype(a.dtype)


def _edge(values: Any, dtype: Any) -> Any:
    values = flat(values)
    if "buif".index(values.dtype.kind) > "buif".index(dtype.kind):
        raise TypeError("dtype of `to_begin` and `to_end` must be compatible with the array's")
    return values.astype(dtype)


@stands_for(np.ediff1d)
def ediff1d(ary: Any, to_end: Any = None, to_begin: Any = None) -> Any:
    row = flat(ary)
    gaps = row[1:] - row[:-1]
    if to_begin is not None:
        gaps = np.concatenate((_edge(to_begin, row.dtype), gaps))
    return gaps if to_end is None else np.concatenate((gaps, _edge(to_end, row.dtype)))


def _gradient_row(row: Any, spacing: Any) -> Any:
    last = len(row) - 1

    def slope(i: int) -> Any:
        low, high = max(i - 1, 0), min(i + 1, last)
        rise = stored(row, high) - stored(row, low)
        if np.ndim(spacing) == 0:
            return row.dtype.type(rise / (spacing * (high - low)))
        left, right = spacing[i] - spacing[low], spacing[high] - spacing[i]
        if high - low == 1:
            return row.dtype.type(rise / (left + right))
        return row.dtype.type(
            -right / (left * (left + right)) * row[low]
            + (right - left) / (left * right) * row[i]
            + left / (right * (left + right)) * row[high]
        )

    return tabulate(len(row), slope)


@stands_for(np.gradient)
def gradient(f: Any, spacing: Any = 1.0, /, *, axis: Any = None) -> Any:
    f, k = (of_rank(f, 1), 0) if axis is None else (dense(f), axis_of(f, axis))
    f = f.astype(np.float64) if f.dtype.kind in "iu" else f
    if of_rank(spacing, 0, 1).ndim == 1:
        spacing = dense(spacing) * 1.0
        if len(spacing) != f.shape[k]:
            raise ValueError("when 1d, distances must match the length of the axis")
    else:
        spacing = spacing * 1.0
    if f.shape[k] < 2:
        raise ValueError("Shape of array too small to calculate a numerical gradient")
    return along(lambda row: _gradient_row(row, spacing), f, k, f.shape[k])


@stands_for(np.trapezoid)
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: Any = -1) -> Any:
    y = dense(y)
    if x is None:
        of_rank(dx, 0)
    else:
        x = of_rank(x, 1, y.ndim)
        dx = np.diff(x if x.ndim == 1 else np.moveaxis(x, axis, -1))
    y = np.moveaxis(y, axis, -1)
    return (dx * (y[..., 1:] + y[..., :-1]) / 2.0).sum(-1)
