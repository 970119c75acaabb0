"""The exact remainder of a truncating division."""

import math

from serrate.backend.llvm import Value, intrinsic, select
from serrate.backend.mathlib import libm
from serrate.backend.mathlib.floats import FORMATS, copysign, fma


def fmod(x: Value, y: Value) -> Value:
    """While floats hold every integer, the rounded quotient is right or one too great.

    Either way its remainder is a float, so the fused product gives it exactly.
    """
    size, divisor = abs(x), abs(y)
    quotient = intrinsic("floor", size / divisor)
    rest = fma(-quotient, divisor, size)
    rest = select(rest < 0.0, rest + divisor, rest)
    huge = (quotient >= 2.0 ** (FORMATS[x.type].fraction + 1)) & (divisor > 0.0)
    return libm.patch(copysign(rest, x), huge | divisor.eq(math.inf), "fmod", x, y)
