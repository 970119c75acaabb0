"""The functions of `math` that take floats apart, or go through many of them."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np

from serrate.frontend.library.primitives import (
    float_bits,
    float_from_bits,
    from_bits,
    fused_multiply_add,
    store,
    stored,
    to_bits,
    truncate,
)
from serrate.frontend.natives import method_of, stands_for

_SMALLEST_NORMAL = 2.0**-1022


def _real(x: Any) -> float:
    if isinstance(x, str):
        raise TypeError("must be real number, not str")
    return float(x)


@stands_for(math.prod)
def prod(iterable: Iterable[Any], /, *, start: Any = 1) -> Any:
    for item in iterable:
        start = start * item
    return start


@stands_for(math.fsum)
def fsum(iterable: Iterable[Any], /) -> float:
    """Shewchuk's exact sum: floats of rising size that do not overlap add up to the total."""
    parts: list[float] = []
    special = infinities = 0.0
    for item in iterable:
        x = _real(item)
        if not math.isfinite(x):
            special += x
            infinities += x if math.isinf(x) else 0.0
            truncate(parts, 0)
            continue
        kept = 0
        for i in range(len(parts)):
            y = stored(parts, i)
            total = x + y
            lost = y - (total - x) if abs(x) >= abs(y) else x - (total - y)
            store(parts, kept, lost)
            x, kept = total, kept + (lost != 0)
        if not math.isfinite(x):
            raise OverflowError("intermediate overflow in fsum")
        truncate(parts, kept)
        if x:
            parts.append(x)
    if math.isnan(infinities):
        raise ValueError("-inf + inf in fsum")
    return special if special else _rounded(parts)


def _rounded(parts: list[float]) -> float:
    total = lost = 0.0
    while parts and not lost:
        before, part = total, parts.pop()
        total = before + part
        lost = part - (total - before)
    # What looked like a tie is not one if the parts below lean the same way.
    if parts and (lost < 0) == (parts[-1] < 0) and (total + 2 * lost) - total == 2 * lost:
        return total + 2 * lost
    return total


def sumprod(p: Iterable[Any], q: Iterable[Any], /) -> Any:
    """After any ints, one run of Python's floats is summed in three parts, and so rounded once."""
    total: Any = 0
    parts, may_run, is_running = (0.0, 0.0, 0.0), True, False
    for a, b in zip(p, q, strict=True):
        are_plain = type(a) in (float, int, bool) and type(b) in (float, int, bool)
        if may_run and are_plain and (type(a) is float or type(b) is float):
            more = _with_product(parts, float(a), float(b))
            if math.isfinite(more[0]):
                parts, is_running = more, True
                continue
        if is_running:
            total = total + _collapsed(parts)
        may_run = may_run and not is_running and type(a) is int and type(b) is int
        total, is_running = total + a * b, False
    return total + _collapsed(parts) if is_running else total


def _sum_and_error(a: float, b: float) -> tuple[float, float]:
    total = a + b
    kept = total - a
    return total, (a - (total - kept)) + (b - kept)


def _with_product(parts: tuple[float, ...], a: float, b: float) -> tuple[float, float, float]:
    high, carried = _sum_and_error(parts[0], a * b)
    middle, first = _sum_and_error(parts[1], fused_multiply_add(a, b, -(a * b)))
    middle, second = _sum_and_error(middle, carried)
    return high, middle, parts[2] + first + second


def _collapsed(parts: tuple[float, ...]) -> float:
    total, lost = _sum_and_error(parts[1], parts[0])
    return parts[2] + lost + total


def fma(x: float, y: float, z: float, /) -> float:
    a, b, c = _real(x), _real(y), _real(z)
    result = fused_multiply_add(a, b, c)
    if math.isnan(result) and not (math.isnan(a) or math.isnan(b) or math.isnan(c)):
        raise ValueError("invalid operation in fma")
    if math.isinf(result) and math.isfinite(a) and math.isfinite(b) and math.isfinite(c):
        raise OverflowError("overflow in fma")
    return result


@stands_for(math.dist)
def dist(p: Iterable[Any], q: Iterable[Any], /) -> float:
    length = 0.0
    for a, b in zip(p, q, strict=True):
        length = math.hypot(length, _real(a) - _real(b))
    return length


@stands_for(math.isclose)
def isclose(a: float, b: float, *, rel_tol: float = 1e-09, abs_tol: float = 0.0) -> bool:
    x, y, relative, absolute = _real(a), _real(b), _real(rel_tol), _real(abs_tol)
    if relative < 0 or absolute < 0:
        raise ValueError("tolerances must be non-negative")
    if x == y or math.isinf(x) or math.isinf(y):
        return x == y
    gap = abs(x - y)
    return gap <= abs(relative * x) or gap <= abs(relative * y) or gap <= absolute


def _scaled(x: float, exponent: int) -> float:
    """`x * 2**exponent`, by exact powers of two, for an exponent within 1,022 of zero."""
    return x * float_from_bits(to_bits(exponent + 1023) << 52)


@stands_for(math.frexp)
def frexp(value: float, /) -> tuple[float, int]:
    x = _real(value)
    if x == 0 or not math.isfinite(x):
        return x, 0
    is_tiny = abs(x) < _SMALLEST_NORMAL
    bits = float_bits(x * 2.0**64 if is_tiny else x)
    fraction = float_from_bits((bits & 0x800F_FFFF_FFFF_FFFF) | (1022 << 52))
    return fraction, (from_bits(bits >> 52) & 0x7FF) - 1022 - 64 * is_tiny


@stands_for(math.ldexp)
def ldexp(value: float, i: int, /) -> float:
    if not isinstance(i, int):
        raise TypeError("Expected an int as second argument to ldexp.")
    fraction, exponent = frexp(value)
    exponent = max(exponent + max(min(i, 4000), -4000), -1100)
    if fraction == 0 or not math.isfinite(fraction):
        return fraction
    if exponent > 1024:
        raise OverflowError("math range error")
    half = exponent >> 1  # the first step is exact, so the result is rounded once
    return _scaled(_scaled(fraction, half), exponent - half)


@stands_for(math.modf)
def modf(value: float, /) -> tuple[float, float]:
    x = _real(value)
    whole = float(np.trunc(x))
    return math.copysign(0.0 if math.isinf(x) else x - whole, x), whole


@stands_for(math.remainder)
def remainder(a: float, b: float, /) -> float:
    x, y = _real(a), abs(_real(b))
    below = abs(math.fmod(x, y))
    above = y - below
    if below == above:  # a tie goes to the even multiple
        nearest = below - 2.0 * math.fmod(0.5 * (abs(x) - below), y)
    else:
        nearest = below if below < above else -above
    return math.copysign(1.0, x) * nearest


@stands_for(float.is_integer)
@method_of(float, np.floating)
def is_integer(x: float) -> bool:
    return math.isfinite(x) and bool(np.trunc(x) == x)


@method_of(np.integer, name="is_integer")
def is_whole(n: int) -> bool:
    return True


if sys.version_info >= (3, 12):
    stands_for(math.sumprod)(sumprod)
    method_of(int, name="is_integer")(is_whole)
if sys.version_info >= (3, 13):
    stands_for(math.fma)(fma)
