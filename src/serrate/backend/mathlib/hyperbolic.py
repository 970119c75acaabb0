"""Hyperbolic functions and their inverses, in forms that neither cancel nor overflow early."""

import math

from serrate.backend.llvm import Value, select
from serrate.backend.mathlib.coefficients import SINH
from serrate.backend.mathlib.exponential import half_expm1, quarter_exp
from serrate.backend.mathlib.floats import FORMATS, at_most, copysign, fma, polynomial, sqrt
from serrate.backend.mathlib.logarithm import shifted_log1p


def sinh(x: Value) -> Value:
    size = abs(x)
    z = size * size
    near = fma(size * z, polynomial(z, SINH[x.type]), size)
    quarter = quarter_exp(size)
    return copysign(select(size < 1.0, near, fma(quarter, 2.0, -0.125 / quarter)), x)


def cosh(x: Value) -> Value:
    quarter = quarter_exp(abs(x))
    return fma(quarter, 2.0, 0.125 / quarter)


def tanh(x: Value) -> Value:
    half = half_expm1(at_most(abs(x), 20.0) * 2.0)
    return copysign(half / (half + 1.0), x)


def asinh(x: Value) -> Value:
    size = abs(x)
    excess = fma(size, size / (sqrt(fma(size, size, 1.0)) + 1.0), size)
    return copysign(_log1p_or_log_of_double(excess, size), x)


def acosh(x: Value) -> Value:
    t = x - 1.0
    excess = t + sqrt(fma(t, t, t + t))
    return select(x < 1.0, math.nan, _log1p_or_log_of_double(excess, x))


def atanh(x: Value) -> Value:
    size = abs(x)
    return copysign(shifted_log1p((size + size) / (1.0 - size), x.like(0.0)) * 0.5, x)


def _log1p_or_log_of_double(excess: Value, size: Value) -> Value:
    """`log1p(excess)`. For a huge `size`, whose square may overflow, that is `log(2 size)`."""
    huge = size > 2.0 ** (FORMATS[size.type].fraction + 8)
    return shifted_log1p(select(huge, size, excess), select(huge, size.like(1.0), 0.0))
