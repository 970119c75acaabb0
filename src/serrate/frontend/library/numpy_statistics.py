"""Counts, correlations, and the functions that skip NaN and have no op."""

from __future__ import annotations

from typing import Any

import numpy as np

from serrate.frontend.arrays.primitives import (
    along,
    dense,
    flat,
    of_rank,
    operand,
    refuse,
    tabulate,
)
from serrate.frontend.natives import stands_for
from serrate.staged.numpy_changes import SKIPS_NAT


def _reduced(function: Any, a: Any, axis: Any, keepdims: Any) -> Any:
    """Reduce one axis, or all, by a function from a row to a number."""
    a = dense(a)
    if isinstance(axis, (tuple, list)):
        refuse("This function can be compiled for one axis, or for all.\nReshape the array first.")
    if axis is None:
        found = function(flat(a))
        return np.full((1,) * a.ndim, found) if keepdims and a.ndim else found
    found = along(function, a, axis)
    return np.expand_dims(found, axis) if keepdims else found


@stands_for(np.bincount)
def bincount(x: Any, /, weights: Any = None, minlength: Any = 0) -> Any:
    row = of_rank(x, 1)
    if row.dtype.kind == "f" and (len(row) > 0 or isinstance(x, np.ndarray)):
        raise TypeError("bincount needs integers")
    row = row.astype(np.int64)
    if minlength < 0 or np.any(row < 0):
        raise ValueError("bincount takes no negative numbers")
    size = max(int(row.max(initial=-1)) + 1, minlength)
    if weights is None:
        counts = np.zeros(size, np.int64)
        for value in row:
            counts[value] += 1
        return counts
    weights, totals = of_rank(weights, 1), np.zeros(size)
    if len(weights) != len(row):
        raise ValueError("The weights and list don't have the same length.")
    for value, weight in zip(row, weights):
        totals[value] += weight
    return totals


# ---- Skipping NaN ----


def _nan_as(a: Any, value: float) -> Any:
    a = operand(a)
    if a.dtype.kind in "mM" and SKIPS_NAT:
        count = 0 if value == 0 else 2**63 - 1 if value > 0 else 1 - 2**63
        return np.where(np.isnat(a), count, a.astype(np.int64)).astype(a.dtype)
    return np.where(np.isnan(a), value, a) if a.dtype.kind == "f" else a


@stands_for(np.nancumsum)
def nancumsum(a: Any, axis: Any = None, dtype: Any = None) -> Any:
    return np.cumsum(_nan_as(a, 0), axis, dtype)


@stands_for(np.nancumprod)
def nancumprod(a: Any, axis: Any = None, dtype: Any = None) -> Any:
    return np.cumprod(_nan_as(a, 1), axis, dtype)


def _nan_position(reduction: Any, neutral: float, a: Any, axis: Any, keepdims: Any) -> Any:
    is_nan = np.isnan(operand(a))
    if np.any(np.all(is_nan, axis) & np.any(is_nan, axis)):
        raise ValueError("All-NaN slice encountered")
    return reduction(_nan_as(a, neutral), axis, keepdims=keepdims)


@stands_for(np.nanargmin)
def nanargmin(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return _nan_position(np.argmin, np.inf, a, axis, keepdims)


@stands_for(np.nanargmax)
def nanargmax(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return _nan_position(np.argmax, -np.inf, a, axis, keepdims)


@stands_for(np.nanmedian)
def nanmedian(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return _reduced(lambda row: np.median(row[row == row]), a, axis, keepdims)


def _quantile_of_numbers(row: Any, q: Any, method: Any) -> Any:
    numbers = row[row == row]
    if len(numbers) == 0:
        return np.quantile(np.full(1, np.nan, row.dtype), q, method=method)
    return np.quantile(numbers, q, method=method)


@stands_for(np.nanquantile)
def nanquantile(
    a: Any, q: Any, axis: Any = None, *, method: Any = "linear", keepdims: Any = False
) -> Any:
    a, shares = dense(a), of_rank(q, 0, 1)
    if a.dtype.kind != "f":
        if shares.dtype.kind != "f":  # NumPy's dtype would depend on whether a row is empty
            refuse("Of integers, this can be compiled only if `q` is a float.\nWrite `1.0` for 1.")
        a = a.astype(np.float64)

    def at(share: Any) -> Any:
        return _reduced(lambda row: _quantile_of_numbers(row, share, method), a, axis, keepdims)

    return tabulate(len(shares), lambda i: at(shares[i])) if shares.ndim else at(q)


@stands_for(np.nanpercentile)
def nanpercentile(
    a: Any, q: Any, axis: Any = None, *, method: Any = "linear", keepdims: Any = False
) -> Any:
    share = (q if isinstance(q, (int, float)) else dense(q)) / 100
    return nanquantile(a, share, axis, method=method, keepdims=keepdims)


# ---- Pairs of variables ----


def _variables(m: Any, rowvar: Any, is_first: bool) -> Any:
    """A row for each variable."""
    m = of_rank(m, 1, 2).astype(np.float64)
    if m.ndim == 1:
        return m[None]
    return m if rowvar or (len(m) == 1 and not is_first) else m.T


@stands_for(np.cov)
def cov(m: Any, y: Any = None, rowvar: Any = True, bias: Any = False, ddof: Any = None) -> Any:
    rows = _variables(m, rowvar, True)
    if y is not None:
        rows = np.concatenate((rows, _variables(y, rowvar, False)))
    if ddof is not None and ddof != int(ddof):
        raise ValueError("ddof must be integer")
    lost = (0 if bias else 1) if ddof is None else int(ddof)
    gaps = rows - rows.mean(1, keepdims=True)
    products = (gaps @ gaps.T) * (1 / np.float64(max(rows.shape[1] - lost, 0)))
    return products[0, 0] if y is None and len(rows) == 1 else products


@stands_for(np.corrcoef)
def corrcoef(x: Any, y: Any = None, rowvar: Any = True) -> Any:
    products = cov(x, y, rowvar)
    if products.ndim == 0:
        return products / products
    spreads = np.sqrt(np.diagonal(products))
    return np.clip(products / spreads[:, None] / spreads, -1, 1)
