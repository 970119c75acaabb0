"""Convolution, interpolation, polynomials, and comparisons with a tolerance."""

from __future__ import annotations

from typing import Any

import numpy as np

from serrate.frontend.arrays.primitives import (
    dense,
    each,
    flat,
    of_rank,
    refuse,
    tabulate,
)
from serrate.frontend.library.primitives import stored
from serrate.frontend.natives import stands_for
from serrate.staged.numpy_changes import INTERPOLATES_NOTHING


def _correlation(a: Any, v: Any, mode: Any, rounds_up: Any) -> Any:
    """A window of the full correlation. In mode 'same' its start may need rounding."""
    if len(a) == 0 or len(v) == 0:
        raise ValueError("the arrays cannot be empty")
    short, long = min(len(a), len(v)), max(len(a), len(v))
    if mode == "full":
        start, count = 0, long + short - 1
    elif mode == "same":
        start, count = (short - 1 + rounds_up) // 2, long
    elif mode == "valid":
        start, count = short - 1, long - short + 1
    elif isinstance(mode, str):
        raise ValueError("mode must be one of 'valid', 'same', or 'full'")
    else:
        refuse("`mode` can be compiled only as a name.\nUse 'valid', 'same' or 'full'.")

    def at(k: int) -> Any:
        shift = start + k - (len(v) - 1)
        total = np.result_type(a, v).type(0)
        for j in range(max(-shift, 0), min(len(v), len(a) - shift)):
            total += stored(a, shift + j) * stored(v, j)
        return total

    return tabulate(count, at)


@stands_for(np.correlate)
def correlate(a: Any, v: Any, mode: Any = "valid") -> Any:
    a, v = of_rank(a, 1), of_rank(v, 1)
    return _correlation(a, v, mode, len(a) < len(v))


@stands_for(np.convolve)
def convolve(a: Any, v: Any, mode: Any = "full") -> Any:
    return _correlation(flat(of_rank(a, 0, 1)), flat(of_rank(v, 0, 1))[::-1], mode, False)


def _interpolated(x: Any, xp: Any, fp: Any, left: Any, right: Any) -> Any:
    if x != x:
        return x if len(xp) > 1 else fp[0]
    if x > xp[-1]:
        return right
    j = np.searchsorted(xp, x, "right") - 1
    if j < 0:
        return left
    if j == len(xp) - 1 or xp[j] == x:
        return fp[j]
    slope = (fp[j + 1] - fp[j]) / (xp[j + 1] - xp[j])
    found = slope * (x - xp[j]) + fp[j]
    if found != found:  # an infinite end spoils only the line drawn from it
        found = slope * (x - xp[j + 1]) + fp[j + 1]
    return fp[j] if found != found and fp[j] == fp[j + 1] else found


@stands_for(np.interp)
def interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    xp, fp = np.asarray(of_rank(xp, 1), float), np.asarray(of_rank(fp, 1), float)
    if len(xp) != len(fp):
        raise ValueError("fp and xp are not of the same length.")
    if len(xp) == 0 and not (INTERPOLATES_NOTHING and np.asarray(x).size == 0):
        raise ValueError("array of sample points is empty")

    def one(value: Any) -> Any:
        low = fp[0] if left is None else np.float64(of_rank(left, 0))
        high = fp[-1] if right is None else np.float64(of_rank(right, 0))
        return _interpolated(np.float64(value), xp, fp, low, high)

    return each(one, x)


@stands_for(np.polyval)
def polyval(p: Any, x: Any) -> Any:
    p = of_rank(p, 1)

    def horner(value: Any) -> Any:
        total = np.result_type(p, value).type(0)
        for coefficient in p:
            total = total * value + coefficient
        return total

    return each(horner, x)


@stands_for(np.sinc)
def sinc(x: Any) -> Any:
    angle = np.pi * dense(x)
    return np.where(angle == 0, 1, np.sin(angle) / angle)


@stands_for(np.isclose)
def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: Any = False) -> Any:
    a = a if isinstance(a, (int, float)) else dense(a)
    b = (b if isinstance(b, (int, float)) else dense(b)) * 1.0
    close = ((abs(a - b) <= atol + rtol * abs(b)) & np.isfinite(b)) | (a == b)
    return close | (np.isnan(a) & np.isnan(b)) if equal_nan else close


@stands_for(np.allclose)
def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: Any = False) -> Any:
    return bool(np.all(isclose(a, b, rtol, atol, equal_nan)))


@stands_for(np.array_equal)
def array_equal(a1: Any, a2: Any, equal_nan: Any = False) -> Any:
    a, b = dense(a1), dense(a2)
    if a.shape != b.shape:
        return False
    return bool(np.all((a == b) | (np.isnan(a) & np.isnan(b)) if equal_nan else a == b))


@stands_for(np.select)
def select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    if len(condlist) != len(choicelist) or len(condlist) == 0:
        raise ValueError("select needs as many choices as conditions, and at least one")
    choices = [c if isinstance(c, (int, float)) else dense(c) for c in choicelist]
    default = default if isinstance(default, (int, float)) else dense(default)
    chosen = dense(default).astype(np.result_type(default, *choices))
    for k in range(len(choices) - 1, -1, -1):
        condition = dense(condlist[k])
        if condition.dtype.kind != "b":
            raise TypeError("invalid entry in condlist: should be boolean ndarray")
        chosen = np.where(condition, dense(choices[k]).astype(chosen.dtype), chosen)
    return chosen
