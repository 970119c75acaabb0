"""Statistics that are made of other ops, and so take nulls, times and lazy arrays as those do."""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable
from typing import Any

from serrate.ops.options import Apply, skipping
from serrate.ops.registry import register, staged
from serrate.staged.compound import unmasked
from serrate.staged.numbers import to_float
from serrate.staged.numpy_changes import SKIPS_NAT
from serrate.staged.stage import current
from serrate.staged.values import Num, Value, number

Recipe = Callable[..., Value]


def _derived(
    *attrs: str, inputs: tuple[str, ...] = (), awkward: str = ""
) -> Callable[[Recipe], Recipe]:
    def decorate(recipe: Recipe) -> Recipe:
        body: Any = functools.update_wrapper(functools.partial(recipe, staged), recipe)
        _, *parameters = inspect.signature(recipe).parameters.values()
        body.__signature__ = inspect.Signature(parameters)
        register(
            recipe.__name__,
            body,
            inputs=["x: T", *inputs],
            outputs=["y: R"],
            attrs=["T: type", "R: type", "axis: list(int)", "keepdims: bool = false", *attrs],
            ragged=("x",),
            recipe=recipe,
            takes_any=True,
            awkward=awkward,
        )
        return recipe

    return decorate


@_derived(awkward="ptp")
def ptp(apply: Apply, x: Value, /, axis: Value = None, *, keepdims: Value = False) -> Value:
    """The greatest element along `axis`, less the least. An empty ragged row gives 0."""
    most, least = (apply(name, x, axis, keepdims=keepdims) for name in ("max", "min"))
    gap = apply("subtract", most, least)
    return apply("where", apply("less", most, least), apply("zeros_like", gap), gap)


@_derived("Q: {realnumbertype, bool}", inputs=("q: Q",))
def percentile(
    apply: Apply,
    x: Value,
    /,
    q: Value,
    axis: Value = None,
    *,
    method: Value = "linear",
    keepdims: Value = False,
) -> Value:
    """`quantile`, with `q` from 0 to 100."""
    if isinstance(q, Num) and q.is_python:  # it must stay Python's, or it would widen float32
        share = number(current().prim("div", to_float(q), 100.0), float)
    else:
        share = q / 100 if type(q) in (int, float) else apply("divide", q, 100)
    return apply("quantile", x, share, axis, method=method, keepdims=keepdims)


# ---- Skipping NaN ----


def _may_hold_nan(x: Value) -> bool:
    kind = getattr(getattr(unmasked(x), "dtype", None), "kind", "f")
    return kind in "fc" or (kind == "m" and SKIPS_NAT)


def _nan_as(apply: Apply, x: Value, fill: bool) -> Value:
    """A bool takes the dtype of whatever it meets."""
    return apply("where", apply("isnan", x), fill, x) if _may_hold_nan(x) else x


def _numbers(apply: Apply, x: Value) -> Value:
    return skipping(apply, x, apply("logical_not", apply("isnan", x)))


@_derived("dtype: type", awkward="nansum")
def nansum(
    apply: Apply, x: Value, /, axis: Value = None, dtype: Value = None, *, keepdims: Value = False
) -> Value:
    """`sum`, skipping NaN."""
    return apply("sum", _nan_as(apply, x, False), axis, dtype, keepdims=keepdims)


@_derived("dtype: type", awkward="nanprod")
def nanprod(
    apply: Apply, x: Value, /, axis: Value = None, dtype: Value = None, *, keepdims: Value = False
) -> Value:
    """`prod`, skipping NaN."""
    return apply("prod", _nan_as(apply, x, True), axis, dtype, keepdims=keepdims)


@_derived("dtype: type", awkward="nanmean")
def nanmean(
    apply: Apply, x: Value, /, axis: Value = None, dtype: Value = None, *, keepdims: Value = False
) -> Value:
    """`mean`, skipping NaN. With nothing else, it is NaN."""
    present = _numbers(apply, x) if _may_hold_nan(x) else x
    return apply("mean", present, axis, dtype, keepdims=keepdims)


def _spread(apply: Apply, name: str, x: Value, axis: Value, ddof: Value, keepdims: Value) -> Value:
    if not _may_hold_nan(x):
        return apply(name, x, axis, ddof=ddof, keepdims=keepdims)
    count = apply("count_nonzero", apply("logical_not", apply("isnan", x)), axis, keepdims=keepdims)
    found = apply(name, _numbers(apply, x), axis, ddof=ddof, keepdims=keepdims)
    return apply("where", apply("greater", count, ddof), found, math.nan)


@_derived("ddof: float = 0", awkward="nanvar")
def nanvar(
    apply: Apply, x: Value, /, axis: Value = None, *, ddof: Value = 0, keepdims: Value = False
) -> Value:
    """`var`, skipping NaN. With no more than `ddof` other elements, it is NaN."""
    return _spread(apply, "var", x, axis, ddof, keepdims)


@_derived("ddof: float = 0", awkward="nanstd")
def nanstd(
    apply: Apply, x: Value, /, axis: Value = None, *, ddof: Value = 0, keepdims: Value = False
) -> Value:
    """The square root of `nanvar`."""
    return _spread(apply, "std", x, axis, ddof, keepdims)


def _extreme(apply: Apply, name: str, x: Value, axis: Value, keepdims: Value) -> Value:
    has_no_number = apply("all", apply("isnan", x), axis, keepdims=keepdims)
    of_all, of_numbers = (apply(name, v, axis, keepdims=keepdims) for v in (x, _numbers(apply, x)))
    return apply("where", has_no_number, of_all, of_numbers)


@_derived(awkward="nanmin")
def nanmin(apply: Apply, x: Value, /, axis: Value = None, *, keepdims: Value = False) -> Value:
    """`min`, skipping NaN and NaT unless there is nothing else."""
    return _extreme(apply, "min", x, axis, keepdims)


@_derived(awkward="nanmax")
def nanmax(apply: Apply, x: Value, /, axis: Value = None, *, keepdims: Value = False) -> Value:
    """`max`, skipping NaN and NaT unless there is nothing else."""
    return _extreme(apply, "max", x, axis, keepdims)
