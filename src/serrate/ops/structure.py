"""Ops that describe an array's layout, or give the same elements another."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from serrate.ir.nodes import ONE, ZERO, Atom, Output
from serrate.ir.types import I64
from serrate.ops.registry import as_serrate, normal_axes, op
from serrate.staged.control import check, fail, parallel
from serrate.staged.convert import array_like, cast
from serrate.staged.lifting import build, packed, stack, with_unit_axes
from serrate.staged.numbers import static
from serrate.staged.stage import changed, current
from serrate.staged.tensor import Ragged, Tensor, as_length, size_of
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
    return (
        x if count == 1 else packed(x).recut([as_length(size_of(x.axes[:count])), *x.axes[count:]])
    )


@op()
def ravel(x: Value, /) -> Value:
    """All the elements, in order, along one axis."""
    x = tensor_like(x)
    return merged(packed(x), x.ndim)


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
    return as_serrate(
        merged(stack(x.length, lambda i: stack(x.row(i).length, lambda _: number(i))), 2)
    )


def _integers(values: Value, what: str) -> Tensor:
    found = array_like(values)
    if not isinstance(found, Tensor) or found.ndim != 1:
        fail(ValueError, f"{what} must have one dimension")
    if not found.dtype.is_integer:
        fail(TypeError, f"{what} must be integers, not {found.dtype.numpy}")
    return cast(found, I64)


def from_lengths(values: Value, lengths: Value) -> Tensor:
    s, values, sizes = current(), tensor_like(values), _integers(lengths, "lengths")

    def checked(i: Atom) -> list[Output]:
        with changed(s, row=s.row or i):
            size = sizes.row(i).atom
            fits = s.prim("in_range", size, s.add(values.length, 1))
            check(fits, ValueError, "a row cannot have {0} of the {1} values", size, values.length)
            return [Output("offsets", (size,))]

    (made,) = parallel(sizes.length, checked) or ()
    total = s.span(made, ZERO, sizes.length)
    check(
        s.prim("eq", total, values.length),
        ValueError,
        "the lengths add up to {0}, but there are {1} values",
        total,
        values.length,
    )
    return replace(
        packed(values).recut([sizes.length, Ragged(made), *values.axes[1:]]), is_serrate=True
    )


def from_offsets(values: Value, offsets: Value) -> Tensor:
    s, values, ends = current(), tensor_like(values), _integers(offsets, "offsets")
    check(s.prim("lt", 0, ends.length), ValueError, "offsets need at least one entry")
    rows = as_length(s.sub(ends.length, 1))
    first, last = ends.row(ZERO).atom, ends.row(rows).atom
    fits = s.both(
        s.both(s.prim("le", 0, first), s.prim("le", first, last)), s.prim("le", last, values.length)
    )
    check(
        fits,
        ValueError,
        "offsets run from {0} to {1}, but there are {2} values",
        first,
        last,
        values.length,
    )
    used = stack(
        as_length(s.sub(last, first)),
        lambda i: values.row(s.add(first, i)),
        None,
        [isinstance(a, Ragged) for a in values.axes[1:]],
    )
    return from_lengths(
        used, stack(rows, lambda i: number(s.sub(ends.row(s.add(i, 1)).atom, ends.row(i).atom)))
    )


def as_numpy(x: Tensor) -> Tensor:
    """`np.asarray(x)`."""
    if x.is_ragged:
        fail(ValueError, "a ragged array has no NumPy form; use `to_padded` or `flat_values`")
    if x.cls is np.ndarray:
        return x
    return replace(
        x, is_serrate=False, memory=type(x.memory)("a view of an sr.Array, which is read-only")
    )
