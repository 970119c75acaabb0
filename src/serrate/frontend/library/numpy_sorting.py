"""Partitions, bins and sets, built on the ops that sort and search."""

from __future__ import annotations

from typing import Any

import numpy as np

from serrate.frontend.arrays.primitives import axis_of, dense, flat, of_rank
from serrate.frontend.natives import METHODS, method_of, stands_for
from serrate.ops import OPS

METHODS.update({(np.ndarray, name): OPS[name] for name in ("argsort", "searchsorted")})


@method_of(np.ndarray, name="sort")
def _sort_in_place(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> None:
    a[...] = np.sort(a, axis_of(a, axis), kind=kind, stable=stable)


def _check_kth(a: Any, kth: Any, axis: Any) -> None:
    size, kth = a.size if axis is None else a.shape[axis_of(a, axis)], of_rank(kth, 0, 1)
    if kth.dtype.kind not in "iu":
        raise TypeError("Partition index must be integer")
    if a.size > 0 and np.any((kth < -size) | (kth >= size)):
        raise ValueError("kth out of bounds")


# NumPy leaves the order on each side of `kth` open, and a sorted row is one of its answers.
@stands_for(np.partition)
def partition(a: Any, kth: Any, axis: Any = -1) -> Any:
    _check_kth(dense(a), kth, axis)
    return np.sort(a, axis)


@stands_for(np.argpartition)
@method_of(np.ndarray)
def argpartition(a: Any, kth: Any, axis: Any = -1) -> Any:
    _check_kth(dense(a), kth, axis)
    return np.argsort(a, axis)


@stands_for(np.digitize)
def digitize(x: Any, bins: Any, right: Any = False) -> Any:
    bins = of_rank(bins, 1)
    side: Any = "left" if right else "right"
    if not np.any(bins[1:] < bins[:-1]):
        return np.searchsorted(bins, x, side)
    if np.any(bins[1:] > bins[:-1]):
        raise ValueError("bins must be monotonically increasing or decreasing")
    return len(bins) - np.searchsorted(bins[::-1], x, side)


@stands_for(np.union1d)
def union1d(ar1: Any, ar2: Any) -> Any:
    return np.unique(np.append(ar1, ar2))


@stands_for(np.intersect1d)
def intersect1d(ar1: Any, ar2: Any, assume_unique: Any = False) -> Any:
    both = np.sort(
        np.append(ar1, ar2) if assume_unique else np.append(np.unique(ar1), np.unique(ar2))
    )
    return both[:-1][both[1:] == both[:-1]]


@stands_for(np.setdiff1d)
def setdiff1d(ar1: Any, ar2: Any, assume_unique: Any = False) -> Any:
    row = flat(ar1) if assume_unique else np.unique(ar1)
    return row[np.isin(row, ar2, invert=True)]


@stands_for(np.flatnonzero)
def flatnonzero(a: Any) -> Any:
    return np.nonzero(flat(a))[0]
