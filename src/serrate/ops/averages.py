"""The weighted mean."""

from __future__ import annotations

import numpy as np

from serrate.errors import Refusal
from serrate.ops.promotion import common_type
from serrate.ops.registry import OPS, normal_axes, op
from serrate.ops.rows import check_same_rows
from serrate.staged.compound import is_array, masks_of, unmasked
from serrate.staged.control import check, fail, split
from serrate.staged.convert import array_like
from serrate.staged.numbers import static
from serrate.staged.stage import current
from serrate.staged.tensor import Ragged, Tensor
from serrate.staged.values import Value, as_num

_NEEDS_AXIS = "average: `axis` must be given unless `weights` has the shape of `x`"


@op(
    inputs=["x: T", "weights: T"],
    outputs=["y: R"],
    attrs=["T: type", "R: type", "axis: list(int)", "keepdims: bool = false"],
    ragged=("x", "weights"),
    takes_any=True,
    awkward="mean",
)
def average(
    x: Value, /, axis: Value = None, weights: Value = None, *, keepdims: Value = False
) -> Value:
    """The mean along `axis`, with weights. An element is skipped if it or its weight is null.

    Weights that add up to 0 give NaN or an infinity in a ragged array, and else raise
    `ZeroDivisionError`.

    weights: Of the shape of `x`, or one for each position along `axis`.
    """
    if weights is None:
        return OPS["mean"](x, axis, keepdims=keepdims)
    operands = (each if is_array(each) else array_like(each) for each in (x, weights))
    return split(lambda x, w: _weighted(x, _lined_up(w, x, axis), axis, keepdims), *operands)


def _lined_up(weights: Value, x: Value, axis: Value) -> Value:
    rank, own = getattr(x, "ndim", 0), getattr(weights, "ndim", 0)
    axes = normal_axes(axis, rank)
    if own == rank:
        if rank and axis is None and not (x.is_ragged or weights.is_ragged):
            for a, b in zip(x.axes, weights.axes):
                check(current().prim("eq", a, b), TypeError, _NEEDS_AXIS)
        elif rank and not masks_of(x) and not masks_of(weights):  # null rows need not match
            check_same_rows("average: `x` and `weights`", x, weights, rank)
        return weights
    if static(axis, "An axis") is None:
        fail(TypeError, _NEEDS_AXIS)
    if own != len(axes):
        fail(ValueError, "average: `weights` must have the shape of `x`, or that of `axis`")
    if own > 1:
        raise Refusal("`average` takes weights for one axis, or for all.\nBroadcast them first.")
    if not isinstance(size := x.axes[axes[0]], Ragged):
        message = "average: there are {0} weights for an axis of size {1}"
        check(
            current().prim("eq", weights.axes[0], size), ValueError, message, weights.axes[0], size
        )
    return OPS["expand_dims"](weights, tuple(k for k in range(rank) if k != axes[0]))


def _weighted(x: Value, weights: Value, axis: Value, keepdims: Value) -> Value:
    values, bare = unmasked(x), unmasked(weights)
    if is_array(values) and not isinstance(values, Tensor):
        fail(TypeError, "average: only real numbers can be weighted")
    dtype = common_type(values, bare).numpy if common_type(values).is_float else np.float64
    weights = OPS["multiply"](OPS["ones_like"](x, dtype), weights)
    total = OPS["sum"](weights, axis, keepdims=keepdims)
    if not (getattr(x, "is_ragged", False) or masks_of(weights)):
        message = "Weights sum to zero, can't be normalized"
        check(as_num(OPS["all"](total)).atom, ZeroDivisionError, message)
    return OPS["divide"](OPS["sum"](OPS["multiply"](x, weights), axis, keepdims=keepdims), total)
