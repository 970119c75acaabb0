"""NumPy's functions that join arrays, or copy their elements to other places."""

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
from serrate.frontend.natives import method_of, stands_for


def _at(axis: int, key: Any) -> Any:
    """The index that applies `key` to one axis."""
    return (slice(None),) * axis + (key,)


def _joined(arrays: Any, shaped: Any, axis: Any, dtype: Any = None) -> Any:
    """Concatenate `shaped(part)` for each part. The number of parts may depend on the data."""
    if isinstance(arrays, Array):
        arrays = dense(arrays)
    if len(arrays) == 0:
        raise ValueError("need at least one array to concatenate")
    first = shaped(arrays[0])
    if first.ndim == 0:
        raise ValueError("zero-dimensional arrays cannot be concatenated")
    k = axis_of(first, axis)
    before, after = first.shape[:k], first.shape[k + 1 :]
    type_, total = first.dtype, 0
    for given in arrays:
        part = shaped(given)
        if part.ndim != first.ndim or part.shape[:k] != before or part.shape[k + 1 :] != after:
            raise ValueError("the arrays must match on all axes but the one they are joined along")
        type_, total = np.result_type(type_, part), total + part.shape[k]
    if dtype is not None:
        if "buif".index(type_.kind) > "buif".index(np.dtype(dtype).kind):
            raise TypeError("Cannot cast the arrays to `dtype` according to the rule 'same_kind'")
        type_ = dtype
    out, start = np.empty((*before, total, *after), type_), 0
    for given in arrays:
        part = shaped(given)
        out[_at(k, slice(start, start + part.shape[k]))] = part
        start += part.shape[k]
    return out


@stands_for(np.concatenate)
def concatenate(arrays: Any, /, axis: Any = 0, *, dtype: Any = None) -> Any:
    if isinstance(arrays, (list, tuple, np.ndarray, Array)):
        return (
            _joined(arrays, flat, 0, dtype) if axis is None else _joined(arrays, dense, axis, dtype)
        )
    raise TypeError("the arrays to concatenate must be in a list or a tuple")


@stands_for(np.append)
def append(arr: Any, values: Any, axis: Any = None) -> Any:
    return concatenate((arr, values), axis)


@stands_for(np.stack)
def stack(arrays: Any, axis: Any = 0, *, dtype: Any = None) -> Any:
    return _joined(arrays, lambda part: np.expand_dims(dense(part), axis), axis, dtype)


@stands_for(np.vstack)
def vstack(tup: Any, *, dtype: Any = None) -> Any:
    return _joined(tup, np.atleast_2d, 0, dtype)


@stands_for(np.hstack)
def hstack(tup: Any, *, dtype: Any = None) -> Any:
    if len(tup) == 0:
        raise ValueError("need at least one array to concatenate")
    return _joined(tup, np.atleast_1d, 1 if dense(tup[0]).ndim > 1 else 0, dtype)


@stands_for(np.column_stack)
def column_stack(tup: Any) -> Any:
    return _joined(tup, lambda part: dense(part) if np.ndim(part) > 1 else flat(part)[:, None], 1)


def _positions(obj: Any, size: int) -> Any:
    """An index, a slice or a list of indices, as an array of them."""
    if isinstance(obj, slice):
        return np.arange(size)[obj]
    places = flat(obj)
    if places.dtype.kind == "f" and (len(places) > 0 or isinstance(obj, np.ndarray)):
        raise IndexError("arrays used as indices must be of integer (or boolean) type")
    return places.astype(np.int64)


def _is_mask(obj: Any) -> Any:
    return not isinstance(obj, slice) and dense(obj).dtype.kind == "b"


@stands_for(np.delete)
def delete(arr: Any, obj: Any, axis: Any = None) -> Any:
    arr, k = (flat(arr), 0) if axis is None else (dense(arr), axis_of(arr, axis))
    kept = np.ones(arr.shape[k], bool)
    if _is_mask(obj):
        if np.shape(obj) != kept.shape:
            raise ValueError("a mask for `delete` must be 1-D and as long as the axis")
        kept[dense(obj)] = False
    else:
        kept[_positions(obj, len(kept))] = False
    return arr[_at(k, kept)]


@stands_for(np.insert)
def insert(arr: Any, obj: Any, values: Any, axis: Any = None) -> Any:
    arr, k = (flat(arr), 0) if axis is None else (dense(arr), axis_of(arr, axis))
    size = arr.shape[k]
    is_single = not isinstance(obj, slice) and of_rank(obj, 0, 1).ndim == 0
    if _is_mask(obj) or (arr.ndim > 1 and not (is_single and np.ndim(values) < arr.ndim)):
        refuse(
            "`np.insert` can be compiled with integer positions in a 1-D array, "
            "or to add one row or column.\nUse `np.concatenate`."
        )
    if is_single and dense(obj).dtype.kind == "f":
        raise TypeError("the position for `insert` must be an integer")
    places = _positions(obj, size)
    if np.any((places < -size) | (places > size)):
        raise IndexError("an index is out of bounds for `insert`")
    places = np.where(places < 0, places + size, places)
    new = np.atleast_1d(np.asarray(values, arr.dtype))
    if arr.ndim > 1:
        targets: Any = places[0]
        added = 1
    elif is_single or len(places) == 1:
        added = len(of_rank(new, 1))
        targets = places[0] + np.arange(added)
    else:
        added, targets = len(places), places.copy()
        targets[np.argsort(places)] += np.arange(added)
    out = np.empty((*arr.shape[:k], size + added, *arr.shape[k + 1 :]), arr.dtype)
    is_old = np.ones(size + added, bool)
    is_old[targets] = False
    out[_at(k, targets)] = new
    out[_at(k, is_old)] = arr
    return out


def _pad_row(row: Any, before: int, after: int, mode: str, fills: Any) -> Any:
    size = len(row)

    def item(place: int) -> Any:
        i = place - before
        if mode == "constant":
            return fills[0] if i < 0 else fills[1] if i >= size else stored(row, i)
        if mode == "edge":
            return stored(row, min(max(i, 0), size - 1))
        if mode == "wrap":
            return stored(row, i % size)
        if mode == "symmetric":
            return stored(row, min(i % (2 * size), (-1 - i) % (2 * size)))
        period = max(2 * size - 2, 1)
        return stored(row, min(i % period, -i % period))

    return tabulate(before + size + after, item)


def _pad_from(a: Any, axis: int, widths: Any, mode: str, fills: Any) -> Any:
    before, after, size = int(widths[axis, 0]), int(widths[axis, 1]), a.shape[axis]
    if before < 0 or after < 0:
        raise ValueError("index can't contain negative values")
    if mode != "constant" and size == 0 and before + after > 0:
        raise ValueError("can't extend an empty axis using modes other than 'constant'")
    ends = a.dtype.type(fills[axis, 0].item()), a.dtype.type(fills[axis, 1].item())
    a = along(lambda row: _pad_row(row, before, after, mode, ends), a, axis, before + size + after)
    return a if axis + 1 == a.ndim else _pad_from(a, axis + 1, widths, mode, fills)


@stands_for(np.pad)
def pad(array: Any, pad_width: Any, mode: Any = "constant", *, constant_values: Any = None) -> Any:
    if mode not in ("constant", "edge", "wrap", "reflect", "symmetric"):
        refuse(
            "This mode of `np.pad` cannot be compiled.\n"
            "Use 'constant', 'edge', 'wrap', 'reflect' or 'symmetric'."
        )
    if mode != "constant" and constant_values is not None:
        raise ValueError("`constant_values` is only for the mode 'constant'")
    array, widths = of_rank(array, 1, 2, 3), dense(pad_width)
    if widths.dtype.kind != "i":
        raise TypeError("`pad_width` must be of integral type.")
    fills = np.broadcast_to(0 if constant_values is None else constant_values, (array.ndim, 2))
    return _pad_from(array, 0, np.broadcast_to(widths, (array.ndim, 2)), mode, fills)


def _roll_row(row: Any, shift: Any) -> Any:
    size = len(row)
    cut = int(shift) % max(size, 1)
    return tabulate(size, lambda i: stored(row, i - cut + (size if i < cut else 0)))


@stands_for(np.roll)
def roll(a: Any, shift: Any, axis: Any = None) -> Any:
    a, shift = of_rank(a, 1, 2, 3), of_rank(shift, 0)
    if isinstance(axis, (tuple, list)):
        refuse("`np.roll` can be compiled for one axis.\nCall it once for each.")
    if axis is None:
        return _roll_row(flat(a), shift).reshape(a.shape)
    return along(lambda row: _roll_row(row, shift), a, axis, a.shape[axis_of(a, axis)])


def _repeat_row(row: Any, counts: Any, total: int) -> Any:
    out, start = np.empty(total, row.dtype), 0
    for i in range(len(row)):
        for j in range(start, start + counts[i]):
            out[j] = row[i]
        start += int(counts[i])
    return out


@stands_for(np.repeat)
@method_of(np.ndarray)
def repeat(a: Any, repeats: Any, axis: Any = None) -> Any:
    a, k = (flat(a), 0) if axis is None else (np.atleast_1d(a), axis)
    size, counts = a.shape[axis_of(a, k)], of_rank(repeats, 0, 1)
    if isinstance(repeats, np.ndarray) and counts.dtype.kind == "f":
        raise TypeError("repeats must be integers")
    counts = counts.astype(np.int64)
    if np.any(np.broadcast_to(counts, size) < 0):
        raise ValueError("repeats may not contain negative values.")
    if counts.ndim == 0:
        counts = np.maximum(counts, 0)
        total = size * int(counts)
        return along(lambda row: tabulate(total, lambda i: stored(row, i // counts)), a, k, total)
    counts = np.broadcast_to(counts, size)
    total = int(counts.sum())
    return along(lambda row: _repeat_row(row, counts, total), a, k, total)


def _tile_from(a: Any, axis: int, reps: Any) -> Any:
    """Tile `axis` and the later ones. `reps` has an entry for each, counting from the end."""
    size, times = a.shape[axis], reps[axis - a.ndim]
    if times < 0:
        raise ValueError("negative dimensions are not allowed")
    total = size * times
    a = along(lambda row: tabulate(total, lambda i: stored(row, i % size)), a, axis, total)
    return a if axis + 1 == a.ndim else _tile_from(a, axis + 1, reps)


@stands_for(np.tile)
def tile(A: Any, reps: Any) -> Any:
    reps = (reps,) if np.ndim(reps) == 0 else tuple(reps)
    a = np.atleast_1d(A)
    a = a[(None,) * (len(reps) - a.ndim)]
    return _tile_from(a, a.ndim - len(reps), reps)


@stands_for(np.take_along_axis)
def take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> Any:
    arr, k = (flat(arr), 0) if axis is None else (of_rank(arr, 1, 2), axis_of(arr, axis))
    indices = dense(indices)
    if indices.dtype.kind not in "iu":
        raise IndexError("`indices` must be an integer array")
    if indices.ndim != arr.ndim:
        raise ValueError("`indices` and `arr` must have the same number of dimensions")
    if arr.ndim == 1:
        return arr[indices]
    if k == 0:
        return arr[indices, np.arange(arr.shape[1])]
    return arr[np.arange(len(arr))[:, None], indices]
