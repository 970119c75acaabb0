"""NumPy's functions that return a view: the same memory under other axes or strides."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from serrate.errors import Refusal
from serrate.frontend.arrays.primitives import axis_of, dense, of_rank
from serrate.frontend.natives import method_of, property_of, stands_for
from serrate.ir.nodes import FALSE, ONE, Atom
from serrate.ops import OPS, structure
from serrate.ops.filling import checked_shape, integers_of, new_shape
from serrate.ops.indexing import OUT_OF_RANGE
from serrate.ops.registry import normal_axes
from serrate.ops.structure import transposed
from serrate.staged import sequences
from serrate.staged.broadcasting import broadcast_to
from serrate.staged.control import check, fail
from serrate.staged.lifting import with_unit_axes
from serrate.staged.numbers import to_index
from serrate.staged.stage import current
from serrate.staged.tensor import Memory, Tensor, as_length, size_of
from serrate.staged.values import Value, is_number, number


def _tensor(x: Value) -> Tensor:
    return structure.tensor_like(dense(x))


def _read_only(view: Tensor, what: str) -> Tensor:
    return replace(view, memory=Memory(f"{what}, which is read-only"))


def _axes(axes: Value, rank: int) -> tuple[int, ...]:
    return normal_axes(tuple(number(axis, int) for axis in integers_of(axes)), rank)


@stands_for(np.transpose)
def transpose(a: Value, axes: Value = None) -> Value:
    a = dense(a)
    rank = structure.ndim(a)
    order = range(rank)[::-1] if axes is None else _axes(axes, rank)
    if len(order) != rank:
        fail(ValueError, "axes don't match array")
    return transposed(a, order) if rank > 1 else a


method_of(np.ndarray, name="transpose")(
    lambda a, *axes: transpose(a, axes[0] if len(axes) == 1 else axes or None)
)
property_of(np.ndarray, np.generic, name="T")(lambda a: transpose(a))


@stands_for(np.swapaxes)
@method_of(np.ndarray)
def swapaxes(a: Value, axis1: Value, axis2: Value) -> Value:
    a = dense(a)
    i, j = axis_of(a, axis1), axis_of(a, axis2)
    return a if i == j else transposed(a, [{i: j, j: i}.get(k, k) for k in range(a.ndim)])


@stands_for(np.moveaxis)
def moveaxis(a: Value, source: Value, destination: Value) -> Value:
    a = dense(a)
    if not (is_number(source) and is_number(destination)):
        raise Refusal("`np.moveaxis` can be compiled for one axis.\nUse `np.transpose`.")
    i, j = axis_of(a, source), axis_of(a, destination)
    others = [k for k in range(a.ndim) if k != i]
    return a if i == j else transposed(a, [*others[:j], i, *others[j:]])


stands_for(np.flipud)(lambda m: OPS["flip"](m, 0))
stands_for(np.fliplr)(lambda m: OPS["flip"](m, 1))


@stands_for(np.atleast_1d)
def atleast_1d(a: Value, /) -> Value:
    return _tensor(a)


@stands_for(np.atleast_2d)
def atleast_2d(a: Value, /) -> Value:
    a = _tensor(a)
    return with_unit_axes(a, range(2 - a.ndim))


@stands_for(np.broadcast_to)
def _broadcast_to(array: Value, shape: Value) -> Value:
    array, sizes = _tensor(array), new_shape(shape)
    if array.ndim > len(sizes):
        fail(ValueError, "the array has more dimensions than the shape to broadcast it to")
    return _read_only(broadcast_to(array, sizes), "a broadcast view")


@stands_for(np.reshape)
def reshape(a: Value, /, shape: Value) -> Value:
    s, a = current(), _tensor(a)
    sizes, total = integers_of(shape), size_of(a.axes)
    message = "cannot reshape an array of {0} elements into this shape"
    unknown = [s.prim("lt", size, 0) for size in sizes]
    known = size_of(
        checked_shape([s.select(flag, ONE, size) for flag, size in zip(unknown, sizes)])
    )
    seen: Atom = FALSE
    for flag in unknown:
        check(s.negate(s.both(seen, flag)), ValueError, "can only specify one unknown dimension")
        seen = s.either(seen, flag)
    rest = s.prim("floordiv", total, known)
    divides = s.both(s.prim("ne", known, 0), s.prim("eq", s.mul(rest, known), total))
    check(s.select(seen, divides, s.prim("eq", known, total)), ValueError, message, total)
    axes = [as_length(s.select(flag, rest, size)) for flag, size in zip(unknown, sizes)]
    if a.ndim == 1 and a.strides is not None:  # evenly spaced elements can be cut in any way
        strides = [s.mul(a.strides[0], size_of(axes[k + 1 :])) for k in range(len(axes))]
        return replace(a, axes=tuple(axes), strides=tuple(strides))
    return structure.in_order(a).recut(axes)


method_of(np.ndarray, name="reshape")(
    lambda a, *shape: reshape(a, shape[0] if len(shape) == 1 else shape)
)


@stands_for(np.diagonal)
@method_of(np.ndarray)
def diagonal(a: Value, offset: Value = 0) -> Value:
    s, a, k = current(), of_rank(a, 2).view(), to_index(offset)
    (rows, columns), (down, across) = a.shape, a.strides
    top = s.prim("min", s.prim("max", s.sub(0, s.prim("max", k, s.sub(0, rows))), 0), rows)
    left = s.prim("min", s.prim("max", k, 0), columns)
    count = as_length(s.prim("min", s.sub(rows, top), s.sub(columns, left)))
    start = s.add(a.start, s.add(s.mul(top, down), s.mul(left, across)))
    view = replace(a, axes=(count,), start=start, strides=(s.add(down, across),))
    return _read_only(view, "a diagonal")


@stands_for(np.lib.stride_tricks.sliding_window_view)
def sliding_window_view(x: Value, window_shape: Value, axis: Value = None) -> Value:
    s, x, windows = current(), _tensor(x).view(), integers_of(window_shape)
    along = (
        range(x.ndim) if axis is None else [axis_of(x, number(k, int)) for k in integers_of(axis)]
    )
    if len(along) != len(windows):
        fail(ValueError, "`window_shape` needs one size for each axis that it slides along")
    axes, strides = list(x.shape), list(x.strides)
    for k, window in zip(along, windows):
        fits = s.both(s.prim("le", 0, window), s.prim("le", window, axes[k]))
        check(fits, ValueError, "a window of {0} does not fit an axis of {1}", window, axes[k])
        axes[k] = as_length(s.add(s.sub(axes[k], window), 1))
        axes.append(as_length(window))
        strides.append(strides[k])
    return _read_only(replace(x, axes=tuple(axes), strides=tuple(strides)), "a sliding window")


@dataclass(eq=False)
class Flat(sequences.Indexable):
    """`a.flat`, which reads the array as it is at the time."""

    array: Tensor
    cls = np.flatiter

    def kind(self) -> Hashable:
        return Flat, self.array.kind()

    def parts(self) -> Sequence[Any]:
        return (self.array,)

    def with_parts(self, parts: Sequence[Any]) -> Flat:
        return Flat(parts[0])

    def length(self) -> Atom:
        return as_length(size_of(self.array.axes))

    def item(self, i: Atom) -> Value:
        s, index = current(), []
        if self.array.strides is None:
            return structure.flattened(self.array).row(i)
        for size in self.array.shape[:0:-1]:
            index.append(s.prim("mod", i, size))
            i = s.prim("floordiv", i, size)
        return reduce(Tensor.row, [i, *index[::-1]], self.array)


property_of(np.ndarray, name="flat")(lambda a: Flat(a))


@method_of(np.flatiter, name="__getitem__")
def _flat_item(flat: Flat, key: Value) -> Value:
    if is_number(key):
        index = to_index(key, IndexError, takes_bool=False)
        return flat.item(sequences.position(index, flat.length(), OUT_OF_RANGE))
    return OPS["copy"](OPS["getitem"](structure.flattened(flat.array), key))


@method_of(np.flatiter, name="__setitem__")
def _set_flat_item(flat: Flat, key: Value, value: Value) -> None:
    raise Refusal("Writing through `.flat` cannot be compiled.\nIndex the array itself.")
