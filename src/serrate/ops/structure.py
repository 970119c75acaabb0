"""Ops that describe an array's layout, or give the same elements another."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from serrate.ir.nodes import ONE, Atom
from serrate.ops.layouts import check_axis, count_of, length_at, ragged_axis
from serrate.ops.registry import as_serrate, normal_axes, normal_axis, op
from serrate.staged.control import fail
from serrate.staged.convert import array_like
from serrate.staged.lifting import build, only_element, packed, stack, with_unit_axes
from serrate.staged.numbers import static
from serrate.staged.stage import current
from serrate.staged.tensor import Axis, Memory, Ragged, Tensor, as_length, size_of
from serrate.staged.values import Value, number


def tensor_like(value: Value) -> Tensor:
    """An operand as a tensor, which for a number has one element."""
    found = array_like(value)
    return found if isinstance(found, Tensor) else stack(ONE, lambda _: found)


@op(
    inputs=["x: T"],
    outputs=["rank: int64"],
    attrs=["T: type"],
    ragged=("x",),
    moves=("x",),
    tensorflow="rank",
)
def ndim(x: Value, /) -> Value:
    """The number of axes."""
    return getattr(array_like(x), "ndim", 0)


@op(
    inputs=["x: T"],
    outputs=["count: int64"],
    attrs=["T: type", "axis: list(int)"],
    ragged=("x",),
    moves=("x",),
    tensorflow="size",
)
def size(x: Value, /, axis: Value = None) -> Value:
    """The number of elements, or the size of a dense `axis`."""
    axes = getattr(array_like(x), "axes", ())
    if axis is not None:
        axes = [axes[k] for k in normal_axes(axis, len(axes))]
        if any(isinstance(each, Ragged) for each in axes):
            fail(ValueError, "size: a ragged `axis` has no one size. Use `x.lengths(axis)`.")
    return number(as_length(size_of(axes or [ONE])), int)


def merged(x: Tensor, count: int) -> Tensor:
    """`x` with its first `count` axes made one."""
    if count == 1:
        return x
    return packed(x).recut([as_length(size_of(x.axes[:count])), *x.axes[count:]])


def flattened(x: Tensor) -> Tensor:
    """The elements along one axis, for reading: it may be a view or a copy."""
    return merged(x, x.ndim)


def transposed(x: Tensor, order: Sequence[int]) -> Tensor:
    x = x.view()
    assert x.strides is not None
    return replace(
        x, axes=tuple(x.axes[k] for k in order), strides=tuple(x.strides[k] for k in order)
    )


def in_order(x: Tensor) -> Tensor:
    """`x` in row-major order, where NumPy gives a view if the strides happen to allow one.

    If that cannot be told yet, this is a copy, and writing to either array is refused.
    """
    made = packed(x)
    if made.memory is x.memory or x.cls is not np.ndarray:
        return made
    x.memory.root().is_lent = True
    return replace(made, memory=Memory("a reshaped array, which may be a view or a copy"))


@op(
    inputs=["x: T"],
    outputs=["flat: T"],
    attrs=["T: type"],
    ragged=("x",),
    moves=("x",),
    awkward="ravel",
)
def ravel(x: Value, /) -> Value:
    """All the elements, in order, along one axis."""
    return flattened(in_order(tensor_like(x)))


@op(
    inputs=["x: T"],
    outputs=["expanded: T"],
    attrs=["T: type", "axis: list(int)"],
    ragged=("x",),
    moves=("x",),
    tensorflow="expand_dims",
)
def expand_dims(x: Value, /, axis: Value) -> Value:
    """`x` with a dense axis of 1 at `axis`."""
    x, axis = array_like(x), static(axis, "An axis")
    added = len(axis) if isinstance(axis, tuple) else 1
    positions = normal_axes(axis, ndim(x) + added)
    return (
        with_unit_axes(x, positions)
        if isinstance(x, Tensor)
        else stack(ONE, lambda _: x, [ONE] * added)
    )


@op(
    inputs=["x: T"],
    outputs=["flat: T"],
    attrs=["T: type", "axis: int = 1"],
    ragged=("x",),
    moves=("x",),
    tensorflow="RaggedTensor.merge_dims",
    awkward="flatten",
)
def flatten(x: Value, /, axis: Value = 1) -> Value:
    """`x` with `axis` merged into the axis before it, which is dense only if both were.

    With `axis=None` it is `ravel`. No element is copied.
    """
    if axis is None:
        return ravel(x)
    s, x = current(), in_order(tensor_like(x))
    k = normal_axis(axis, x.ndim)
    if k == 0:
        fail(ValueError, "flatten: `axis` must be 1 or more, since it joins the axis before it")
    if k == 1:
        return merged(x, 2)
    outer, inner = x.axes[k - 1 : k + 1]

    def length(i: Atom) -> Atom:
        if not isinstance(inner, Ragged):
            return s.mul(length_at(outer, i), inner)
        return s.span(inner.offsets, s.add(inner.first, size_of((i, outer))), length_at(outer, i))

    is_dense = isinstance(outer, Atom) and isinstance(inner, Atom)
    both = as_length(length(ONE)) if is_dense else ragged_axis(count_of(x.axes[: k - 1]), length)
    return x.recut([*x.axes[: k - 1], both, *x.axes[k + 1 :]])


@op(
    inputs=["x: T"],
    outputs=["squeezed: T"],
    attrs=["T: type", "axis: list(int)"],
    ragged=("x",),
    per="axis",
    moves=("x",),
    tensorflow="squeeze",
)
def squeeze(x: Value, /, axis: Value = None) -> Value:
    """`x` without these axes, whose rows must all have length 1.

    A dense array needs no `axis`, and then loses every axis of size 1.
    """
    x = array_like(x)
    gone = normal_axes(axis, ndim(x))
    if not isinstance(x, Tensor):
        return x
    if axis is None:
        if x.is_ragged:
            fail(ValueError, "squeeze: a ragged array needs `axis`")
        what = "With no `axis` to squeeze, the size of each axis"
        gone = tuple(k for k in gone if static(number(x.shape[k], int), what) == 1)
    for k in sorted(gone):
        message = f"squeeze: `x` has length {{0}} along axis {k}, not {{1}}"
        check_axis(x.axes[:k], x.axes[k], ONE, message)
    kept = [k for k in range(x.ndim) if k not in gone]
    if not kept:
        return only_element(x)
    if x.strides is not None:
        return transposed(x, kept)
    axes: list[Axis] = [count_of(x.axes[: kept[0] + 1]), *(x.axes[k] for k in kept[1:])]
    return x.recut(axes) if gone else x


def lengths(x: Tensor, axis: Value = 1) -> Value:
    (k,) = normal_axes(axis, x.ndim)
    if k == 0:
        return number(x.length)
    return as_serrate(build(x.axes[:k], k, lambda row: number(row.length), x))


def offsets(x: Tensor) -> Tensor:
    normal_axes(1, x.ndim)
    return stack(as_length(current().add(x.length, 1)), lambda i: number(size_of((i, x.axes[1]))))


def row_ids(x: Tensor) -> Value:
    normal_axes(1, x.ndim)
    ids = stack(x.length, lambda i: stack(x.row(i).length, lambda _: number(i)))
    return as_serrate(merged(ids, 2))


def as_numpy(x: Tensor) -> Tensor:
    """`np.asarray(x)`."""
    if x.is_ragged:
        fail(ValueError, "a ragged array has no NumPy form; use `to_padded` or `flat_values`")
    if x.cls is np.ndarray:
        return x
    return replace(x, is_serrate=False, memory=Memory("a view of an sr.Array, which is read-only"))
