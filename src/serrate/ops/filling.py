"""New arrays that hold one value throughout, and the shapes that they are given."""

from __future__ import annotations

from collections.abc import Sequence

from serrate.errors import Refusal
from serrate.ir.nodes import Atom, Const, const
from serrate.ir.types import MAX_LENGTH, Scalar
from serrate.ops.promotion import common_type
from serrate.ops.registry import op, scalar_type
from serrate.staged import sequences
from serrate.staged.broadcasting import broadcast_to
from serrate.staged.control import check, fail
from serrate.staged.convert import array_like, cast
from serrate.staged.lifting import build
from serrate.staged.numbers import operand, static, to_index
from serrate.staged.stage import current
from serrate.staged.tensor import Axis, Ragged, Tensor, as_length, check_size
from serrate.staged.values import Num, Value, number


def integers_of(value: Value) -> list[Atom]:
    """One integer, or a sequence of a known number of them."""
    if not sequences.is_sequence(value):
        return [to_index(value)]
    length = sequences.length(value)
    count = length.value if isinstance(length, Const) else static(Num(length, int), "The rank")
    return [to_index(sequences.item(value, const(k))) for k in range(count)]


def checked_shape(sizes: Sequence[Atom]) -> list[Atom]:
    s = current()
    if not sizes:
        raise Refusal("An array with no axes cannot be compiled.\nUse a number.")
    for size in sizes:
        check(s.prim("le", 0, size), ValueError, "negative dimensions are not allowed")
        check(s.prim("le", size, MAX_LENGTH), MemoryError, "cannot allocate {0} elements", size)
    check_size(sizes)
    return [as_length(size) for size in sizes]


def new_shape(shape: Value) -> list[Atom]:
    return checked_shape(integers_of(shape))


def filled(axes: Sequence[Axis], value: Value, dtype: Scalar) -> Value:
    """`value`, broadcast to `axes` and cast. With no axes it is a number."""
    value = array_like(value)
    if not isinstance(value, Tensor):
        is_numpy = isinstance(value, Num) and not value.is_python
        item = number(current().cast(value.atom, dtype) if is_numpy else operand(value, dtype))
        return build(axes, len(axes), lambda: item) if axes else item
    sizes = [axis for axis in axes if not isinstance(axis, Ragged)]
    if len(sizes) == len(axes) > 0 and not value.is_ragged:
        return cast(broadcast_to(value, sizes), dtype)
    fail(ValueError, "this array can be filled only with a number")


@op(
    inputs=["x: T", "fill_value: T"],
    outputs=["filled: T"],
    attrs=["T: type"],
    ragged=("x",),
    per="element",
    awkward="full_like",
)
def full_like(x: Value, /, fill_value: Value, dtype: Value = None, *, shape: Value = None) -> Value:
    """An array with the axes and dtype of `x`, holding `fill_value`."""
    x = array_like(x)
    axes = getattr(x, "axes", ()) if shape is None else new_shape(shape)
    return filled(axes, fill_value, common_type(x) if dtype is None else scalar_type(dtype))


# `empty_like` is zeroed too: a result must never depend on what the memory held before.
@op(
    "empty_like",
    inputs=["x: T"],
    outputs=["zeros: T"],
    attrs=["T: type"],
    ragged=("x",),
    per="element",
    tensorflow="zeros_like",
    awkward="zeros_like",
)
def zeros_like(x: Value, /, dtype: Value = None, *, shape: Value = None) -> Value:
    """Zeros with the axes and dtype of `x`."""
    return full_like(x, 0, dtype, shape=shape)


@op(
    inputs=["x: T"],
    outputs=["ones: T"],
    attrs=["T: type"],
    ragged=("x",),
    per="element",
    tensorflow="ones_like",
    awkward="ones_like",
)
def ones_like(x: Value, /, dtype: Value = None, *, shape: Value = None) -> Value:
    """Ones with the axes and dtype of `x`."""
    return full_like(x, 1, dtype, shape=shape)
