"""Ops that run along each row: running totals, differences and softmax."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

from serrate.ir.nodes import ONE, TRUE, Atom, Const, const, element
from serrate.ir.prims import fold_identity
from serrate.ir.types import BOOL, F64, I64, U64
from serrate.ops.elementwise import extreme
from serrate.ops.filling import filled
from serrate.ops.promotion import common_type
from serrate.ops.registry import OPS, normal_axes, op, scalar_type
from serrate.ops.rows import along, at, check_row_axis, in_order, put, resized, row_axis, tabulate
from serrate.ops.structure import tensor_like
from serrate.staged.broadcasting import elementwise
from serrate.staged.control import fail
from serrate.staged.convert import array_like, cast
from serrate.staged.numbers import is_finite, static, to_index
from serrate.staged.stage import current
from serrate.staged.tensor import Tensor, as_length
from serrate.staged.values import Value, as_num, number

_MOST_UNROLLED = 4  # the highest order of difference that is computed in one pass


def _running(name: str, prim: str, x: Value, axis: Value, dtype: Value) -> Value:
    s, x = current(), tensor_like(x)
    x, k = row_axis(name, x, axis)
    wide = x.dtype if x.dtype.is_float else U64 if x.dtype.kind == "u" else I64
    type_ = wide if dtype is None else scalar_type(dtype)
    first = const(-0.0 if prim == "add" else 1, type_)  # adding 0.0 would turn -0.0 into 0.0
    prim = {"add": "or", "mul": "and"}[prim] if type_ is BOOL else prim
    return _scanned(x, k, first, lambda total, value: s.prim(prim, total, value))


def _scanned(x: Tensor, k: int, first: Const, combine: Callable[[Atom, Atom], Atom]) -> Value:
    s, type_ = current(), element(first)

    def of_row(row: Tensor, n: Atom) -> Tensor:
        totals = s.alloc(type_, n)

        def step(j: Atom, total: Atom) -> list[Atom]:
            put(totals, j, total := combine(total, s.cast(at(row, j), type_)))
            return [TRUE, total]

        s.loop(n, [first], step)
        return Tensor(totals, (n,))

    return along(x, k, of_row)


@op(
    inputs=["x: T"],
    outputs=["totals: dtype"],
    attrs=["T: {realnumbertype, bool, complex64, complex128}", "axis: int", "dtype: type"],
    ragged=("x",),
    per="axis",
    tensorflow="cumsum",
)
def cumsum(x: Value, /, axis: Value = None, dtype: Value = None) -> Value:
    """The running sums of each row, added in order. Small integers widen to 64 bits.

    axis: The last ragged axis or a later one. None flattens.
    """
    return _running("cumsum", "add", x, axis, dtype)


@op(
    inputs=["x: T"],
    outputs=["products: dtype"],
    attrs=["T: {realnumbertype, bool}", "axis: int", "dtype: type"],
    ragged=("x",),
    per="axis",
    tensorflow="math.cumprod",
)
def cumprod(x: Value, /, axis: Value = None, dtype: Value = None) -> Value:
    """The running products of each row. Small integers widen to 64 bits.

    axis: The last ragged axis or a later one. None flattens.
    """
    return _running("cumprod", "mul", x, axis, dtype)


def _running_extreme(kind: str, x: Value, axis: Value) -> Value:
    x, k = row_axis(f"cum{kind}", tensor_like(x), axis)
    return _scanned(x, k, const(fold_identity(kind, x.dtype), x.dtype), partial(extreme, kind))


_EXTREMES = {
    "inputs": ["x: T"],
    "outputs": ["extremes: T"],
    "attrs": ["T: {realnumbertype, bool}", "axis: int"],
    "ragged": ("x",),
}


@op(**_EXTREMES, per="axis")
def cummin(x: Value, /, axis: Value = None) -> Value:
    """The least element so far in each row, as `np.minimum.accumulate` gives. NaN wins.

    axis: The last ragged axis or a later one. None flattens.
    """
    return _running_extreme("min", x, axis)


@op(**_EXTREMES, per="axis")
def cummax(x: Value, /, axis: Value = None) -> Value:
    """The greatest element so far in each row, as `np.maximum.accumulate` gives. NaN wins.

    axis: The last ragged axis or a later one. None flattens.
    """
    return _running_extreme("max", x, axis)


def _differences(row: Tensor, order: Atom, length: Atom) -> Tensor:
    s, minus = current(), "ne" if row.dtype is BOOL else "sub"
    if isinstance(order, Const) and order.value <= _MOST_UNROLLED:

        def difference(j: Atom) -> Atom:
            terms = [at(row, s.add(j, k)) for k in range(order.value + 1)]
            while len(terms) > 1:
                terms = [s.prim(minus, b, a) for a, b in pairwise(terms)]
            return terms[0]

        return tabulate(length, difference)
    work = tabulate(row.length, lambda j: at(row, j))

    def replace(j: Atom) -> None:
        put(work.buffer, j, s.prim(minus, at(work, s.add(j, 1)), at(work, j)))

    passes = s.select(s.prim("lt", 0, length), order, 0)
    in_order(passes, lambda k: in_order(s.sub(s.sub(row.length, k), 1), replace))
    return tabulate(length, lambda j: at(work, j))


def _with_ends(x: Tensor, k: int, before: Value, after: Value) -> Tensor:
    def as_part(end: Value) -> Value:
        if isinstance(end := array_like(end), Tensor):
            return end
        return filled([*x.axes[:k], ONE, *x.axes[k + 1 :]], end, common_type(end))

    parts = tuple(as_part(part) for part in (before, x, after) if part is not None)
    return x if len(parts) == 1 else OPS["concatenate"](parts, k)


@op(
    inputs=["x: T"],
    outputs=["differences: T"],
    attrs=["T: {realnumbertype, bool}", "n: int >= 0 = 1", "axis: int = -1"],
    ragged=("x",),
)
def diff(
    x: Value, /, n: Value = 1, axis: Value = -1, prepend: Value = None, append: Value = None
) -> Value:
    """The differences of neighbours in each row, taken `n` times. It empties a row of `n` or fewer.

    As in NumPy, `prepend` and `append` extend the rows first, and bools give `!=`.

    axis: The last ragged axis or a later one.
    """
    s, order = current(), to_index(n)
    if not isinstance(order, Const):
        s.frontend.pin(order)
    if not isinstance(x := array_like(x), Tensor):
        fail(ValueError, "diff: `x` must have at least one axis")
    if static(axis, "An axis") is None:
        fail(TypeError, "diff: `axis` must be an integer, not None")
    x, k = row_axis("diff", x, axis)
    if order is const(0):
        return x
    x = _with_ends(x, k, prepend, append)
    axes = resized("diff", x, k, lambda length: as_length(s.prim("max", s.sub(length, order), 0)))
    return along(x, k, lambda row, length: _differences(row, order, length), axes)


def _below_peak(name: str, x: Value, axis: Value, skips_infinite: bool) -> tuple[Value, Value]:
    """`x` in floats less the maximum along `axis`, so that no `exp` overflows; and the axes."""
    s, x = current(), array_like(x)
    axes: Sequence[int] | None = static(axis, "An axis")
    if not isinstance(x, Tensor):
        x = number(s.cast(as_num(x).atom, common_type(x, 1.0)))
    elif not x.dtype.is_float:
        x = cast(x, F64)
    if axes is not None:
        axes = normal_axes(axes, getattr(x, "ndim", 0))
        for k in axes:
            check_row_axis(name, x, k)
    peak = OPS["max"](x, axes, keepdims=axes is not None, initial=-math.inf)
    if skips_infinite:
        peak = elementwise(lambda v: number(s.select(is_finite(v.atom), v.atom, 0.0)), peak)
    return OPS["subtract"](x, peak), axes


@op(
    inputs=["x: T"],
    outputs=["shares: R"],
    attrs=["T: {realnumbertype, bool}", "R: {float32, float64}", "axis: list(int)"],
    ragged=("x",),
    tensorflow="nn.softmax",
    awkward="softmax",
    scipy="softmax",
)
def softmax(x: Value, /, axis: Value = None) -> Value:
    """`exp(x) / sum(exp(x))` for each row, with the row's maximum subtracted first.

    axis: The last ragged axis or a later one. None normalises over all the elements.
    """
    shifted, axes = _below_peak("softmax", x, axis, skips_infinite=False)
    powers = OPS["exp"](shifted)
    return OPS["divide"](powers, OPS["sum"](powers, axes, keepdims=axes is not None))


@op(
    inputs=["x: T"],
    outputs=["logs: R"],
    attrs=["T: {realnumbertype, bool}", "R: {float32, float64}", "axis: list(int)"],
    ragged=("x",),
    tensorflow="nn.log_softmax",
    scipy="log_softmax",
)
def log_softmax(x: Value, /, axis: Value = None) -> Value:
    """The logarithm of `softmax`, which stays accurate where that would round to 0.

    axis: The last ragged axis or a later one. None normalises over all the elements.
    """
    shifted, axes = _below_peak("log_softmax", x, axis, skips_infinite=True)
    total = OPS["sum"](OPS["exp"](shifted), axes, keepdims=axes is not None)
    return OPS["subtract"](shifted, OPS["log"](total))
