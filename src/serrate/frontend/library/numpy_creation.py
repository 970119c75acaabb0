"""NumPy's ranges, and its matrices with a pattern."""

from __future__ import annotations

from typing import Any

import numpy as np

from serrate.frontend.arrays.primitives import (
    dense,
    of_rank,
    tabulate,
)
from serrate.frontend.natives import stands_for


@stands_for(np.linspace)
def linspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: Any = True,
    retstep: Any = False,
    dtype: Any = None,
) -> Any:
    of_rank(start, 0)
    of_rank(stop, 0)
    real = np.result_type(start, stop, 1.0).type
    first, last = real(start), real(stop)
    gaps = num - 1 if endpoint else num
    span, divisor = last - first, real(max(gaps, 1))
    step = span / divisor

    def point(i: int) -> Any:
        offset = real(i) / divisor * span if step == 0 else real(i) * step
        return last if i == gaps and i > 0 else offset + first

    points = tabulate(num, point)
    if dtype is not None:
        points = (np.floor(points) if np.dtype(dtype).kind in "iu" else points).astype(dtype)
    return (points, step if gaps > 0 else real(np.nan)) if retstep else points


def _above_diagonal(rows: int, columns: int) -> Any:
    """For each place in a matrix, the number of the diagonal that it is on."""
    return tabulate(columns, np.int64) - tabulate(rows, np.int64)[:, None]


@stands_for(np.eye)
def eye(N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Any:
    return (_above_diagonal(N, N if M is None else M) == of_rank(k, 0)).astype(dtype)


@stands_for(np.identity)
def identity(n: Any, dtype: Any = None) -> Any:
    return eye(n, dtype=dtype)


@stands_for(np.diag)
def diag(v: Any, k: Any = 0) -> Any:
    v = dense(v)
    if v.ndim == 2:
        return np.diagonal(v, k)
    if v.ndim != 1:
        raise ValueError("Input must be 1- or 2-d.")
    size = len(v) + abs(k)
    out = np.zeros((size, size), v.dtype)
    for i in range(len(v)):
        out[i + max(-k, 0), i + max(k, 0)] = v[i]
    return out


@stands_for(np.triu)
def triu(m: Any, k: Any = 0) -> Any:
    m = of_rank(m, 2, 3)
    return np.where(_above_diagonal(m.shape[-2], m.shape[-1]) >= of_rank(k, 0), m, m.dtype.type(0))


@stands_for(np.tril)
def tril(m: Any, k: Any = 0) -> Any:
    m = of_rank(m, 2, 3)
    return np.where(_above_diagonal(m.shape[-2], m.shape[-1]) <= of_rank(k, 0), m, m.dtype.type(0))


@stands_for(np.triu_indices)
def triu_indices(n: Any, k: Any = 0, m: Any = None) -> Any:
    return np.nonzero(_above_diagonal(max(n, 0), max(n if m is None else m, 0)) >= k)


@stands_for(np.tril_indices)
def tril_indices(n: Any, k: Any = 0, m: Any = None) -> Any:
    return np.nonzero(_above_diagonal(max(n, 0), max(n if m is None else m, 0)) <= k)
