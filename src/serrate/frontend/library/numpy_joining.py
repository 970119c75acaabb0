"""NumPy's functions that join arrays, or copy their elements to other places."""

from __future__ import annotations

from typing import Any

import numpy as np

from serrate.frontend.arrays.primitives import (
    along,
    axis_of,
    dense,
    flat,
    joined,
    of_rank,
    operand,
    refuse,
    tabulate,
)
from serrate.frontend.library.primitives import constant, stored
from serrate.frontend.natives import stands_for


def _at(axis: int, key: Any) -> Any:
    """The index that applies `key` to one axis."""
    return (slice(None),) * axis + (key,)


@stands_for(np.append)
def append(arr: Any, values: Any, axis: Any = None) -> Any:
    return np.concatenate((operand(arr), operand(values)), axis)


def _size_to_share(a: Any, axis: int) -> Any:
    if a.shape[axis] is None:
        refuse("A ragged axis can be split only at given positions.\nGive a list of them.")
    return a.shape[axis]


@stands_for(np.array_split)
def array_split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Any]:
    a, cuts = operand(ary), indices_or_sections
    k = axis_of(a, axis)
    if isinstance(cuts, (int, np.integer)):
        count = constant(cuts, "The number of sections")
        if count <= 0:
            raise ValueError("number sections must be larger than 0.")
        size, longer = divmod(_size_to_share(a, k), count)
        cuts = [j * size + min(j, longer) for j in range(1, count)]
    ends = [0, *[int(cut) for cut in cuts], a.shape[k]]
    return [a[_at(k, slice(ends[j], ends[j + 1]))] for j in range(len(ends) - 1)]


@stands_for(np.split)
def split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Any]:
    a, cuts = operand(ary), indices_or_sections
    if isinstance(cuts, (int, np.integer)) and _size_to_share(a, axis) % cuts:
        raise ValueError("array split does not result in an equal division")
    return array_split(a, cuts, axis)


@stands_for(np.vstack)
def vstack(tup: Any, *, dtype: Any = None) -> Any:
    return joined("vstack", tup, np.atleast_2d, 0, dtype)


@stands_for(np.hstack)
def hstack(tup: Any, *, dtype: Any = None) -> Any:
    if len(tup) == 0:
        raise ValueError("need at least one array to concatenate")
    return joined("hstack", tup, np.atleast_1d, 1 if dense(tup[0]).ndim > 1 else 0, dtype)


@stands_for(np.column_stack)
def column_stack(tup: Any) -> Any:
    return joined(
        "column_stack",
        tup,
        lambda part: dense(part) if np.ndim(part) > 1 else flat(part)[:, None],
        1,
    )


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
