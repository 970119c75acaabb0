"""Ops that describe an array's layout, or give the same elements another."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from serrate.ir.nodes import ONE
from serrate.ops.registry import as_serrate, normal_axes, op
from serrate.staged.control import fail
from serrate.staged.convert import array_like
from serrate.staged.lifting import build, packed, stack, with_unit_axes
from serrate.staged.numbers import static
from serrate.staged.stage import current
from serrate.staged.tensor import Memory, Tensor, as_length, size_of
from serrate.staged.values import Value, number


def tensor_like(value: Value) -> Tensor:
    """An operand as a tensor, which for a number has one element."""
    found = array_like(value)
    return found if isinstance(found, Tensor) else stack(ONE, lambda _: found)


@op()
def ndim(x: Value, /) -> Value:
    """The number of axes."""
    return getattr(array_like(x), "ndim", 0)


@op()
def size(x: Value, /) -> Value:
    """The number of elements."""
    return number(as_length(size_of(tensor_like(x).axes)), int)


def merged(x: Tensor, count: int) -> Tensor:
    """`x` with its first `count` axes made one."""
    if count == 1:
        return x
    return packed(x).recut([as_length(size_of(x.axes[:count])), *x.axes[count:]])


def flattened(x: Tensor) -> Tensor:
    """The elements along one axis, for reading: it may be a view or a copy."""
    return merged(x, x.ndim)


def in_order(x: Tensor) -> Tensor:
    """`x` in row-major order, where NumPy gives a view if the strides happen to allow one.

    If that cannot be told yet, this is a copy, and writing to either array is refused.
    """
    made = packed(x)
    if made.memory is x.memory or x.cls is not np.ndarray:
        return made
    x.memory.root().is_lent = True
    return replace(made, memory=Memory("a reshaped array, which may be a view or a copy"))


@op()
def ravel(x: Value, /) -> Value:
    """All the elements, in order, along one axis."""
    return flattened(in_order(tensor_like(x)))


@op()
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
