"""Sine, cosine and tangent, from `x = n pi/2 + r` with `|r| <= pi/4`."""

import math

from serrate.backend.llvm import Value, select
from serrate.backend.mathlib import libm
from serrate.backend.mathlib.coefficients import COS, HALF_PI, SIN
from serrate.backend.mathlib.floats import FORMATS, bits_of, fma, polynomial, top_bit
from serrate.ir.types import F32, F64

# Up to here three parts of pi/2 give `r` in full, even for the floats nearest to a multiple.
REDUCTION_LIMIT = {F32: 2.0**17, F64: 2.0**40}


def sin(x: Value) -> Value:
    return _patch_huge(_turned_sin(x, 0), "sin", x)


def cos(x: Value) -> Value:
    return _patch_huge(_turned_sin(x, 1), "cos", x)


def tan(x: Value) -> Value:
    sine, cosine, quadrant = _reduce(x, 0)
    odd = _is_odd(quadrant)
    return _patch_huge(select(odd, -cosine, sine) / select(odd, sine, cosine), "tan", x)


def _turned_sin(x: Value, turns: int) -> Value:
    """`sin(x + turns * pi/2)`."""
    sine, cosine, quadrant = _reduce(x, turns)
    sign = (quadrant << (x.type.bits - 2)) & (1 << (x.type.bits - 1))
    return (bits_of(select(_is_odd(quadrant), cosine, sine)) ^ sign).bitcast(x.type)


def _reduce(x: Value, turns: int) -> tuple[Value, Value, Value]:
    """`sin(r)`, `cos(r)`, and an integer with `n + turns` in its low bits."""
    shifter = FORMATS[x.type].shifter + turns
    shifted = fma(x, 2 / math.pi, shifter)
    n, r = shifted - shifter, x
    for part in HALF_PI[x.type]:
        r = fma(n, -part, r)
    z = r * r
    # Adding 0 makes a zero product positive, so that sin(-0.0) is -0.0.
    sine = fma(r, fma(z, polynomial(z, SIN[x.type]), 0.0), r)
    return sine, polynomial(z, (1.0, *COS[x.type])), bits_of(shifted)


def _is_odd(quadrant: Value) -> Value:
    return top_bit(quadrant << (quadrant.type.bits - 1))


def _patch_huge(result: Value, name: str, x: Value) -> Value:
    return libm.patch(result, abs(x) > REDUCTION_LIMIT[x.type], name, x)
