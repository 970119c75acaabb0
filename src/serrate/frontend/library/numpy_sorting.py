"""Sorting, searching and sets. Every sort is stable, and puts NaN last."""

from __future__ import annotations

from typing import Any

import numpy as np

from serrate.frontend.arrays.primitives import (
    along,
    axis_of,
    dense,
    each,
    flat,
    of_rank,
    refuse,
    tabulate,
)
from serrate.frontend.library.containers import merge_sort
from serrate.frontend.library.primitives import stored
from serrate.frontend.natives import method_of, stands_for

_FEW = 32  # looking at this many values one by one is quicker than sorting them


def _precedes(a: Any, b: Any) -> Any:
    return (a < b) | ((b != b) & (a == a))


def sort_row(row: Any) -> Any:
    out = row.copy()
    merge_sort(out, _precedes)
    return out


def _argsort_row(row: Any) -> Any:
    order = np.arange(len(row))
    merge_sort(order, lambda i, j: _precedes(stored(row, i), stored(row, j)))
    return order


def _ordered(function: Any, a: Any, axis: Any, kind: Any, stable: Any) -> Any:
    if kind not in (None, "quicksort", "mergesort", "heapsort", "stable"):
        refuse("This `kind` of sort is not known.\nLeave it out: every sort is stable.")
    if kind is not None and stable is not None:
        raise ValueError("`kind` and `stable` parameters can't be provided at the same time")
    a, k = (flat(a), 0) if axis is None else (of_rank(a, 1, 2, 3, 4), axis_of(a, axis))
    return along(function, a, k, a.shape[k])


@stands_for(np.sort)
def sort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
    return _ordered(sort_row, a, axis, kind, stable)


@method_of(np.ndarray, name="sort")
def _sort_in_place(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> None:
    a[...] = sort(a, axis_of(a, axis), kind, stable=stable)


@stands_for(np.argsort)
@method_of(np.ndarray)
def argsort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
    return _ordered(_argsort_row, a, axis, kind, stable)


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
    return sort(a, axis)


@stands_for(np.argpartition)
@method_of(np.ndarray)
def argpartition(a: Any, kth: Any, axis: Any = -1) -> Any:
    _check_kth(dense(a), kth, axis)
    return argsort(a, axis)


def search_row(row: Any, value: Any, side: str) -> Any:
    low, high = np.int64(0), np.int64(len(row))
    while low < high:
        middle: Any = (low + high) >> 1
        item = stored(row, middle)
        if _precedes(item, value) if side == "left" else ~_precedes(value, item):
            low = middle + 1
        else:
            high = middle
    return low


@stands_for(np.searchsorted)
@method_of(np.ndarray)
def searchsorted(a: Any, v: Any, side: Any = "left") -> Any:
    if side not in ("left", "right"):
        raise ValueError("search side must be 'left' or 'right'")
    row = of_rank(a, 1)
    return each(lambda value: search_row(row, value, side), v)


@stands_for(np.digitize)
def digitize(x: Any, bins: Any, right: Any = False) -> Any:
    bins, side = of_rank(bins, 1), "left" if right else "right"
    if not np.any(bins[1:] < bins[:-1]):
        return searchsorted(bins, x, side)
    if np.any(bins[1:] > bins[:-1]):
        raise ValueError("bins must be monotonically increasing or decreasing")
    return len(bins) - searchsorted(bins[::-1], x, side)


def _starts_run(ordered: Any) -> Any:
    """Which elements of a sorted row differ from the one before. NaNs count as equal."""
    return tabulate(
        len(ordered),
        lambda i: _precedes(stored(ordered, max(i - 1, 0)), stored(ordered, i)) | (i == 0),
    )


@stands_for(np.unique)
def unique(
    ar: Any, return_index: Any = False, return_inverse: Any = False, return_counts: Any = False
) -> Any:
    row = flat(ar)
    if return_index or return_inverse:
        order = _argsort_row(row)
        ordered = row[order]
    else:
        ordered = sort_row(row)
    is_first = _starts_run(ordered)
    found: Any = (ordered[is_first],)
    if return_index:
        found += (order[is_first],)
    if return_inverse:
        inverse = np.empty(len(row), np.int64)
        inverse[order] = np.cumsum(is_first) - 1
        found += (inverse.reshape(np.shape(ar)),)
    if return_counts:
        found += (np.diff(flatnonzero(is_first), append=len(row)),)
    return found if len(found) > 1 else found[0]


def _holds(ordered: Any, value: Any) -> Any:
    return ordered[min(search_row(ordered, value, "left"), np.int64(len(ordered) - 1))] == value


@stands_for(np.isin)
def isin(element: Any, test_elements: Any, assume_unique: Any = False, invert: Any = False) -> Any:
    tests = flat(test_elements)
    if len(tests) <= _FEW:
        found = each(lambda value: np.any(tests == value), element)
    else:
        ordered = sort_row(tests)
        found = each(lambda value: _holds(ordered, value), element)
    return ~found if invert else found


@stands_for(np.union1d)
def union1d(ar1: Any, ar2: Any) -> Any:
    return unique(np.append(ar1, ar2))


@stands_for(np.intersect1d)
def intersect1d(ar1: Any, ar2: Any, assume_unique: Any = False) -> Any:
    both = sort_row(np.append(ar1, ar2) if assume_unique else np.append(unique(ar1), unique(ar2)))
    return both[:-1][both[1:] == both[:-1]]


@stands_for(np.setdiff1d)
def setdiff1d(ar1: Any, ar2: Any, assume_unique: Any = False) -> Any:
    row = flat(ar1) if assume_unique else unique(ar1)
    return row[isin(row, ar2, invert=True)]


@stands_for(np.flatnonzero)
def flatnonzero(a: Any) -> Any:
    return np.nonzero(flat(a))[0]


@stands_for(np.argwhere)
def argwhere(a: Any) -> Any:
    return np.column_stack(np.nonzero(of_rank(a, 1, 2, 3, 4)))
