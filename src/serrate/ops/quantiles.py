"""Order statistics of each row: the median and other quantiles."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from serrate.errors import Refusal
from serrate.ir.nodes import Atom, const, element
from serrate.ir.types import F64, I64, Scalar
from serrate.ops.keys import sorted_row, with_ranks
from serrate.ops.promotion import common_type
from serrate.ops.registry import normal_axes, op
from serrate.ops.rows import along, at, fold, reduced_along, row_axis, with_kept_axes
from serrate.ops.structure import transposed
from serrate.staged.control import check, fail
from serrate.staged.convert import array_like
from serrate.staged.lifting import packed, stack
from serrate.staged.numbers import is_nan, static
from serrate.staged.stage import current
from serrate.staged.tensor import Tensor, as_length, size_of
from serrate.staged.values import Value, as_num

BAD_SHARE = "quantile: `q` must be from 0 to 1, or 0 to 100 for a percentile"
Pick = Callable[[Tensor, Sequence[Atom]], Sequence[Atom]]  # as `with_ranks` does


def rows_of(name: str, x: Value, axis: Value, keepdims: Value) -> tuple[Tensor, int, list[int]]:
    """The operand, its axis, and the axes of 1 to put back in the result."""
    given, axis = array_like(x), static(axis, "An axis")
    if not isinstance(axis, tuple):
        x, k = row_axis(name, given, axis)
        removed = list(range(getattr(given, "ndim", 0))) if axis is None else [k]
    elif getattr(given, "is_ragged", True):
        fail(TypeError, f"{name}: `axis` can be a tuple only for a dense array")
    else:
        removed = sorted(normal_axes(axis, given.ndim))
        others = [j for j in range(given.ndim) if j not in removed]
        moved, k = packed(transposed(given, [*others, *removed])), len(others)
        x = moved.recut([*moved.axes[:k], as_length(size_of(moved.axes[k:]))])
    return x, k, removed if static(keepdims, "`keepdims`") else []


def _in_sorted(row: Tensor, ranks: Sequence[Atom]) -> Sequence[Atom]:
    return [at(row, j) for j in (*ranks, current().sub(row.length, 1))]


def _or_nan(
    row: Tensor, pick: Pick, ranks: Sequence[Atom], type_: Scalar, statistic: Callable[..., Atom]
) -> Atom:
    """The statistic of the elements with these ranks, unless the row is empty or has a NaN."""
    s = current()

    def found() -> list[Atom]:
        *picked, last = pick(row, ranks)
        return [s.select(is_nan(last), math.nan, statistic(*(s.cast(x, type_) for x in picked)))]

    return s.branch(s.prim("lt", 0, row.length), found, lambda: [const(math.nan, type_)])[0]


@op(
    inputs=["x: T"],
    outputs=["middle: R"],
    attrs=[
        "T: {realnumbertype, bool}",
        "R: {float32, float64}",
        "axis: list(int)",
        "keepdims: bool = false",
    ],
    ragged=("x",),
    per="axis",
)
def median(x: Value, /, axis: Value = None, *, keepdims: Value = False) -> Value:
    """The median of each row. An empty row, or one with a NaN, gives NaN.

    axis: The last ragged axis or a later one. None takes all the elements together.
    """
    s = current()
    x, k, restored = rows_of("median", x, axis, keepdims)
    type_ = x.dtype if x.dtype.is_float else F64

    def of_row(row: Tensor) -> Atom:
        low, high = (s.prim("shr", end, 1) for end in (s.sub(row.length, 1), row.length))

        def middle(a: Atom, b: Atom) -> Atom:
            return s.select(s.prim("eq", low, high), a, s.mul(s.add(a, b), 0.5))

        return _or_nan(row, with_ranks, [low, high], type_, middle)

    return with_kept_axes(reduced_along(x, k, of_row), restored)


def _quantile(row: Tensor, pick: Pick, q: Atom, type_: Scalar) -> Atom:
    """By linear interpolation, from the nearer end as NumPy does it."""
    s, last = current(), current().sub(row.length, 1)
    if not (type_.is_float and element(q).is_float):  # `q` is 0 or 1
        end = [s.mul(last, s.cast(q, I64))]
        return _or_nan(row, pick, end, type_, lambda x: x) if type_.is_float else pick(row, end)[0]
    place = s.mul(s.cast(last, element(q)), q)
    low = s.prim("min", s.cast(place, I64), last)

    def between(a: Atom, b: Atom) -> Atom:
        share, gap = s.sub(place, s.cast(low, element(q))), s.sub(b, a)
        from_above = s.sub(b, s.mul(gap, s.cast(s.sub(1.0, share), type_)))
        from_below = s.add(a, s.mul(gap, s.cast(share, type_)))
        return s.select(s.prim("le", 0.5, share), from_above, from_below)

    return _or_nan(row, pick, [low, s.prim("min", s.add(low, 1), last)], type_, between)


@op(
    inputs=["x: T", "q: Q"],
    outputs=["value: R"],
    attrs=[
        "T: {realnumbertype, bool}",
        "R: type",
        "Q: {realnumbertype, bool}",
        "axis: list(int)",
        "keepdims: bool = false",
    ],
    ragged=("x",),
)
def quantile(
    x: Value, /, q: Value, axis: Value = None, *, method: Value = "linear", keepdims: Value = False
) -> Value:
    """The quantile `q` of each row, by linear interpolation.

    An empty ragged row, or a row with a NaN, gives NaN.

    q: From 0 to 1. A 1-D array of them adds a first axis to the result.
    axis: The last ragged axis or a later one. None takes all the elements together.
    """
    s, given, q = current(), array_like(x), array_like(q)
    if static(method, "`method`") != "linear":
        raise Refusal("Only the 'linear' method of quantiles can be compiled.\nIndex `np.sort(a)`.")
    if getattr(q, "ndim", 0) > 1:
        fail(ValueError, "quantile: `q` must be a number, or have one axis")
    x, k, restored = rows_of("quantile", given, axis, keepdims)

    def is_valid(share: Atom) -> Atom:
        return s.both(s.prim("le", 0, share), s.prim("le", share, 1))

    if isinstance(q, Tensor):
        valid = fold("and", q.length, lambda i: is_valid(at(q, i)))
    else:
        valid = is_valid(as_num(q).atom)
    check(valid, ValueError, BAD_SHARE)
    is_ragged = getattr(given, "is_ragged", False)
    type_ = common_type(x, q) if common_type(q).is_float else x.dtype
    type_ = F64 if is_ragged and not type_.is_float else type_
    if not is_ragged:
        check(s.prim("lt", 0, x.shape[k]), IndexError, "quantile: `x` has no elements along `axis`")

    def results(x: Tensor, pick: Pick, share: Atom) -> Value:
        made = reduced_along(x, k, lambda row: _quantile(row, pick, share, type_))
        return with_kept_axes(made, restored)

    if not isinstance(q, Tensor):
        return results(x, with_ranks, as_num(q).atom)
    ordered = along(x, k, lambda row, _: sorted_row(row))
    return stack(q.length, lambda i: results(ordered, _in_sorted, at(q, i)))
