"""The length of a two-dimensional vector."""

import math

from serrate.backend.llvm import Value, select
from serrate.backend.mathlib.floats import FORMATS, at_least, at_most, bits_of, fma, sqrt


def hypot(x: Value, y: Value) -> Value:
    form = FORMATS[x.type]
    x, y = abs(x), abs(y)
    long, short = at_least(x, y), at_most(y, x)  # a NaN stays in one of them
    square = fma(long, long, short * short)
    # One test spares the usual vector, whose squares are well in range, all the scaling.
    usual = (square > form.least_normal * 4.0**form.fraction) & (square < math.inf)
    length = x.fn.cell(sqrt(square))
    with x.fn.when((~usual).any()):
        length.set(select(usual, length.get(), _scaled(long, short)))
    return length.get()


def _scaled(long: Value, short: Value) -> Value:
    """Scaling by a power of two keeps the squares in range, and exact cases exact."""
    form, is_infinite = FORMATS[long.type], long.eq(math.inf) | short.eq(math.inf)
    limited = at_most(at_least(long, form.least_normal), 1 / form.least_normal)
    exponent = bits_of(limited) & bits_of(long.like(math.inf))
    shrink = (((2 * form.bias) << form.fraction) - exponent).bitcast(long.type)
    long, short = long * shrink, short * shrink
    length = sqrt(fma(long, long, short * short)) * exponent.bitcast(long.type)
    return select(is_infinite, math.inf, length)  # even beside a NaN
