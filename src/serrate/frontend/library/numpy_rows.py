"""NumPy's functions on a row, and on the arrays that a function makes."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from serrate.frontend.library.containers import merge_sort
from serrate.frontend.natives import method_of, stands_for


@stands_for(np.arange)
def arange(start: Any, stop: Any = None, step: Any = 1, dtype: Any = None) -> Any:
    if stop is None:
        start, stop = 0, start
    out = np.empty(
        max(math.ceil((stop - start) / step), 0), dtype or np.asarray([start, stop, step]).dtype
    )
    for i in range(len(out)):
        out[i] = start + i * step
    return out


@stands_for(np.cumsum)
@method_of(np.ndarray)
def cumsum(a: Any) -> Any:
    flat = np.ravel(a)
    out = np.empty(len(flat), flat[:0].sum().dtype)
    total = out.dtype.type(0)
    for i, value in enumerate(flat):
        total += value
        out[i] = total
    return out


def _precedes(a: Any, b: Any) -> Any:
    return (a < b) | ((b != b) & (a == a))


@stands_for(np.argsort)
@method_of(np.ndarray)
def argsort(a: Any) -> Any:
    order = np.arange(len(a))
    merge_sort(order, lambda i, j: _precedes(a[i], a[j]))
    return order


@stands_for(np.searchsorted)
def searchsorted(a: Any, v: Any) -> Any:
    low, high = 0, len(a)
    while low < high:
        middle = (low + high) // 2
        if _precedes(a[middle], v):
            low = middle + 1
        else:
            high = middle
    return np.int64(low)


@stands_for(np.matmul)
def matmul(a: Any, b: Any) -> Any:
    if b.ndim == 1:
        return (a * b).sum(axis=-1)
    return (a[..., None] * b).sum(axis=-2)
