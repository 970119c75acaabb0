"""Exponentials, from `x = n log(2) + r` with `|r| <= log(2) / 2` and a polynomial in `r`."""

import math

from serrate.backend.llvm import Value, select
from serrate.backend.mathlib.coefficients import EXP, EXP2, EXPM1, LN2
from serrate.backend.mathlib.floats import FORMATS, at_least, at_most, bits_of, fma, polynomial

_LN2 = math.log(2)


def exp(x: Value) -> Value:
    significand, exponent = _exp_parts(_clamp(x, _LN2), 2 * FORMATS[x.type].bias)
    return _scale(significand, exponent)


def exp2(x: Value) -> Value:
    form = FORMATS[x.type]
    x = _clamp(x, 1.0)
    shifter = form.shifter + 2 * form.bias
    shifted = x + shifter
    r = x - (shifted - shifter)
    return _scale(polynomial(r, (1.0, *EXP2[x.type])), bits_of(shifted))


def expm1(x: Value) -> Value:
    form = FORMATS[x.type]
    half = half_expm1(at_most(at_least(x, -40.0), (form.bias + 1.25) * _LN2))
    # Halving loses the last bit of a subnormal, and the sums lose the sign of a zero.
    return select(abs(x) < 2.0 ** -(form.fraction + 2), x, half + half)


def half_expm1(x: Value) -> Value:
    """`(exp(x) - 1) / 2`, for `x` from -40 to just past where `exp` overflows."""
    high, low = LN2[x.type]
    n, exponent = _steps(x, FORMATS[x.type].bias - 1)
    # `head` is exact. It stays apart from the rest, because it may cancel against `scale - 0.5`.
    head, tail = fma(n, -high, x), n * -low
    r = head + tail
    tail = fma(r * r, polynomial(r, EXPM1[x.type]), tail)
    scale = _power_of_two(exponent, x)
    return fma(scale, tail, fma(scale, head, scale - 0.5))


def quarter_exp(x: Value) -> Value:
    """`exp(x) / 4` for `x >= 0`, which is finite wherever `cosh(x)` is."""
    bias = FORMATS[x.type].bias
    significand, exponent = _exp_parts(at_most(x, (bias + 3) * _LN2), bias - 2)
    return significand * _power_of_two(exponent, x)


def _clamp(x: Value, doubling: float) -> Value:
    """Limit `x` to where the result is 0 and infinity. It doubles as `x` grows by `doubling`."""
    form = FORMATS[x.type]
    lowest, highest = -(form.bias + form.fraction + 8), form.bias + 2
    return at_most(at_least(x, lowest * doubling), highest * doubling)


def _steps(x: Value, offset: int) -> tuple[Value, Value]:
    """`n`, which is `x / log(2)` rounded, and an integer with `n + offset` in its low bits."""
    shifter = FORMATS[x.type].shifter + offset
    shifted = fma(x, 1 / _LN2, shifter)
    return shifted - shifter, bits_of(shifted)


def _exp_parts(x: Value, offset: int) -> tuple[Value, Value]:
    """`exp(r)`, and an integer with `n + offset` in its low bits."""
    high, low = LN2[x.type]
    n, exponent = _steps(x, offset)
    r = fma(n, -low, fma(n, -high, x))
    return polynomial(r, (1.0, 1.0, *EXP[x.type])), exponent


def _power_of_two(exponent: Value, model: Value) -> Value:
    """The float of `model`'s type whose exponent field is the low bits of `exponent`."""
    return (exponent << FORMATS[model.type].fraction).bitcast(model.type)


def _scale(x: Value, exponent: Value) -> Value:
    """`x * 2**n`, given `n` plus twice the bias. Two factors reach subnormals and infinity."""
    half = exponent >> 1
    return x * _power_of_two(half, x) * _power_of_two(exponent - half, x)
