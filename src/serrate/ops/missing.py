"""Ops that find, fill and drop nulls."""

from __future__ import annotations

from serrate.ir.nodes import ZERO
from serrate.ops.null_rows import kept
from serrate.ops.picking import typed_like, valid_at
from serrate.ops.registry import OPS, normal_axis, op
from serrate.staged import lists, sequences
from serrate.staged.compound import (
    is_array,
    keeping_masks,
    mask_at,
    masks_of,
    unmasked,
    with_nulls,
)
from serrate.staged.control import fail
from serrate.staged.convert import listed_array
from serrate.staged.numbers import static
from serrate.staged.tensor import Ragged, Tensor
from serrate.staged.values import Value, as_num, number


def _above(x: Value, depth: int) -> list[Value]:
    return [mask for mask in masks_of(x) if mask.ndim < depth]


@op(
    inputs=["x: T"],
    outputs=["flags: bool"],
    attrs=["T: type", "axis: int = -1"],
    ragged=("x",),
    takes_any=True,
    awkward="is_none",
)
def is_null(x: Value, /, axis: Value = -1) -> Value:
    """Whether each item along `axis` is null. NaN, NaT and empty rows are not.

    axis: The last is for elements, and 0 for whole rows. The result has the axes up to this one.
    """
    if not is_array(x := listed_array(x)):
        return number(as_num(x is None).atom)
    depth = normal_axis(axis, x.ndim) + 1
    return with_nulls(OPS["logical_not"](valid_at(x, depth)), *_above(x, depth))


@op(
    inputs=["x: T", "value: T"],
    outputs=["filled: T"],
    attrs=["T: type"],
    ragged=("x", "value"),
    takes_any=True,
    awkward="fill_none",
)
def fill_null(x: Value, /, value: Value) -> Value:
    """`x` with `value` in place of each null element. Null rows stay null.

    value: It broadcasts, and promotes the dtype, as in `where`. With `[]`, null ragged rows become
      empty instead, and elements are left alone.
    """
    if not is_array(x := listed_array(x)):
        return value if x is None else x
    if (lists.is_list(value) or isinstance(value, tuple)) and sequences.length(value) is ZERO:
        return keeping_masks(x, lambda d: d == x.ndim or not isinstance(x.axes[d], Ragged))
    if getattr(value, "ndim", 0) > x.ndim:
        fail(ValueError, "fill_null: `value` has more axes than `x`")
    x = typed_like(x, [value])
    valid = mask_at(x, x.ndim)
    if valid is None and not isinstance(unmasked(x), Tensor):  # numbers are promoted even so
        return x
    bare = keeping_masks(x, lambda depth: depth < x.ndim)
    return OPS["where"](True if valid is None else valid, bare, value)


@op(
    inputs=["x: T"],
    outputs=["present: T"],
    attrs=["T: type", "axis: int"],
    ragged=("x",),
    takes_any=True,
    awkward="drop_none",
)
def drop_null(x: Value, /, axis: Value = None) -> Value:
    """`x` without its nulls. An axis from which any could be dropped becomes ragged.

    axis: The one axis whose null items are dropped. None is for all of them.
    """
    if not is_array(x := listed_array(x)):
        fail(ValueError, "drop_null: `x` needs at least one axis")
    every = static(axis, "An axis") is None
    for depth in range(1, x.ndim + 1) if every else [normal_axis(axis, x.ndim) + 1]:
        if valid := mask_at(x, depth):
            x = with_nulls(kept(x, valid), *_above(x, depth))
    return x
