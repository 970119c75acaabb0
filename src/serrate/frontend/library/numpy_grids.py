"""NumPy's functions on the positions in an array, and its windows."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from serrate.frontend.arrays.primitives import dense, of_rank, refuse
from serrate.frontend.natives import stands_for


@stands_for(np.unravel_index)
def unravel_index(indices: Any, shape: Any) -> Any:
    left = np.astype(np.asarray(indices), np.int64, copy=False)
    if np.any((left < 0) | (left >= np.prod(shape))):
        raise ValueError("index is out of bounds for an array of this shape")
    coordinates: Any = ()
    for size in shape[::-1]:
        left, coordinates = left // size, (left % size, *coordinates)
    return coordinates


@stands_for(np.ndindex)
def ndindex(*shape: Any) -> Any:
    sizes = shape[0] if len(shape) == 1 and isinstance(shape[0], tuple) else shape
    return itertools.product(*[range(size) for size in sizes])


@stands_for(np.ndenumerate)
def ndenumerate(a: Any) -> Any:
    a = dense(a)
    return ((index, a[index]) for index in ndindex(a.shape))


@stands_for(np.fill_diagonal)
def fill_diagonal(a: Any, val: Any) -> None:
    values = np.ravel(val)
    for i in range(min(of_rank(a, 2).shape) if len(values) else 0):
        a[i, i] = values[i % len(values)].astype(a.dtype)


@stands_for(np.meshgrid)
def meshgrid(x: Any, y: Any, *, indexing: str = "xy") -> Any:
    if indexing not in ("xy", "ij"):
        refuse("`indexing` must be 'xy' or 'ij'.\nPass one of those.")
    across, down = np.ravel(x), np.ravel(y)
    grids = (across[:, None], down) if indexing == "ij" else (across, down[:, None])
    shape = (len(across), len(down)) if indexing == "ij" else (len(down), len(across))
    return np.broadcast_to(grids[0], shape).copy(), np.broadcast_to(grids[1], shape).copy()


def _cosine_window(size: Any, constant: float, first: float, second: float) -> Any:
    if size == 1:
        return np.ones(1)
    angles = np.pi * np.arange(1 - size, size, 2) / (size - 1)
    return constant + first * np.cos(angles) + second * np.cos(2 * angles)


@stands_for(np.hanning)
def hanning(M: Any) -> Any:
    return _cosine_window(M, 0.5, 0.5, 0.0)


@stands_for(np.hamming)
def hamming(M: Any) -> Any:
    return _cosine_window(M, 0.54, 0.46, 0.0)


@stands_for(np.blackman)
def blackman(M: Any) -> Any:
    return _cosine_window(M, 0.42, 0.5, 0.08)


@stands_for(np.fromiter)
def fromiter(iterable: Any, dtype: Any, count: int = -1) -> Any:
    items = list(iterable if count < 0 else itertools.islice(iterable, count))
    if len(items) < count:
        raise ValueError("iterator too short")
    return np.array(items, dtype)
