"""Functions along an axis that are built on sorts, scans and picking."""

from __future__ import annotations

from typing import Any

import numpy as np

from serrate.frontend.arrays.primitives import axis_of, dense, of_rank, operand, refuse
from serrate.frontend.natives import stands_for
from serrate.frontend.ragged_functions import each_last_row
from serrate.ops import OPS

_local_index = OPS["local_index"]


@stands_for(np.apply_along_axis)
def apply_along_axis(func1d: Any, axis: Any, arr: Any, *args: Any, **kwargs: Any) -> Any:
    arr = operand(arr)
    if arr.ndim == 1:
        axis_of(arr, axis)
        return np.asarray(func1d(arr, *args, **kwargs))
    if isinstance(arr, np.ndarray):
        refuse("A dense array can be compiled here only with one axis.\nUse `sr.rowwise`.")
    return each_last_row(lambda row: func1d(row, *args, **kwargs), arr, axis)


@stands_for(np.compress)
def compress(condition: Any, a: Any, axis: Any = None) -> Any:
    if np.ndim(condition) != 1:
        raise ValueError("condition must be a 1-d array")
    return np.take(dense(a), np.flatnonzero(condition), axis)


def _cumulative(scan: Any, fold: Any, x: Any, axis: Any, dtype: Any, include_initial: Any) -> Any:
    x = operand(x)
    if axis is None and x.ndim > 1:
        raise ValueError("For arrays which have more than one dimension, `axis` is required.")
    totals = scan(x, axis, dtype)
    if not include_initial:
        return totals
    k = 0 if axis is None else axis_of(totals, axis)
    nothing = totals[(slice(None),) * k + (slice(0),)]
    return np.concatenate((fold(nothing, k, totals.dtype, keepdims=True), totals), k)


@stands_for(np.cumulative_sum)
def cumulative_sum(
    x: Any, /, *, axis: Any = None, dtype: Any = None, include_initial: Any = False
) -> Any:
    return _cumulative(np.cumsum, np.sum, x, axis, dtype, include_initial)


@stands_for(np.cumulative_prod)
def cumulative_prod(
    x: Any, /, *, axis: Any = None, dtype: Any = None, include_initial: Any = False
) -> Any:
    return _cumulative(np.cumprod, np.prod, x, axis, dtype, include_initial)


@stands_for(np.lexsort)
def lexsort(keys: Any, axis: Any = -1) -> Any:
    if not isinstance(keys, (tuple, list)):
        refuse("`np.lexsort` can be compiled for a tuple of keys.\nWrite `(keys[0], keys[1])`.")
    if len(keys) == 0:
        raise TypeError("need sequence of keys with len > 0 in lexsort")
    order = np.argsort(operand(keys[0]), axis, stable=True)
    for each in keys[1:]:
        key = operand(each)
        if not _are_alike(key, order):
            raise ValueError("all keys need to be the same shape")
        ranks = np.argsort(np.take_along_axis(key, order, axis), axis, stable=True)
        order = np.take_along_axis(order, ranks, axis)
    return order


def _are_alike(a: Any, b: Any) -> Any:
    if a.shape != b.shape or None not in a.shape:
        return a.shape == b.shape
    return np.all(_local_index(a) == _local_index(b))  # which raises if two rows differ


@stands_for(np.unwrap)
def unwrap(p: Any, discont: Any = None, axis: Any = -1, *, period: Any = 2 * np.pi) -> Any:
    p = np.moveaxis(dense(p), axis, -1)
    of_rank(period, 0)
    steps = np.diff(p)
    dtype = np.result_type(steps, period)
    if dtype.kind == "f":
        half, is_tied = period / 2, True
    else:
        half, is_tied = period // 2, period % 2 == 0
    short = np.mod(steps + half, period) - half
    short = np.where(is_tied & (short == -half) & (steps > 0), half, short)
    is_small = abs(steps) < (period / 2 if discont is None else discont)
    turns = np.cumsum(np.where(is_small, 0, short - steps), -1)
    whole = np.concatenate((p[..., :1].astype(dtype), (p[..., 1:] + turns).astype(dtype)), -1)
    return np.moveaxis(whole, -1, axis)
