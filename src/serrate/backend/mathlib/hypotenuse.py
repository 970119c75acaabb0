"""The length of a two-dimensional vector."""

import math

from serrate.backend.llvm import Value, select
from serrate.backend.mathlib.floats import FORMATS, at_least, at_most, bits_of, fma, sqrt


def hypot(x: Value, y: Value) -> Value:
    """Scaling by a power of two keeps the squares in range, and exact cases exact."""
    form = FORMATS[x.type]
    x, y = abs(x), abs(y)
    long, short = at_least(x, y), at_most(y, x)  # a NaN stays in one of them
    limited = at_most(at_least(long, form.least_normal), 1 / form.least_normal)
    exponent = bits_of(limited) & bits_of(x.like(math.inf))
    shrink = (((2 * form.bias) << form.fraction) - exponent).bitcast(x.type)
    long, short = long * shrink, short * shrink
    length = sqrt(fma(long, long, short * short)) * exponent.bitcast(x.type)
    return select(x.eq(math.inf) | y.eq(math.inf), math.inf, length)  # even beside a NaN
