"""Exponentials, from `x = n log(2) + r` with `|r| <= log(2) / 2` and a polynomial in `r`."""

import math

from serrate.backend.llvm import Value, select
from serrate.backend.mathlib.coefficients import EXP, EXP2, EXPM1, LN2, POW_EXP
from serrate.backend.mathlib.floats import FORMATS, at_least, at_most, bits_of, fma, polynomial
from serrate.backend.mathlib.pairs import Pair, exact_product
from serrate.ir.types import F32, F64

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


def times_exp(factor: Value, x: Value) -> Value:
    """`factor * exp(x)`, scaled last so that a subnormal result loses nothing early."""
    significand, exponent = _exp_parts(_clamp(x, _LN2), 2 * FORMATS[x.type].bias)
    return _scale(significand * factor, exponent)


def exp_of_pair(x: Pair) -> Value:
    """`exp(x)` in float64, within about 0.02 ULP before the last rounding."""
    high, low = LN2[F64]
    limited = _clamp(x.high, _LN2)
    n, exponent = _steps(limited, 2 * FORMATS[F64].bias)
    r = fma(n, -high, limited)  # exact
    rest = fma(n, -low, select(limited.eq(x.high), x.low, 0.0))
    square, error = exact_product(r, r)
    cubic = fma(square * r, polynomial(r, POW_EXP[F64]), error * 0.5)
    head, tail = Pair(square * 0.5, cubic).added_to(r).added_to(1.0)
    return _scale(head + fma(head + tail, rest, tail), exponent)


def narrowed_exp(x: Value) -> Value:
    """`exp(x)` of a float64 as a float32, with only the terms that this needs."""
    x = at_most(at_least(x, -110.0), 90.0)
    n, exponent = _steps(x, FORMATS[F64].bias)
    significand = polynomial(fma(n, -_LN2, x), (1.0, 1.0, 0.5, *POW_EXP[F32]))
    return (significand * _power_of_two(exponent, x)).cast(F32)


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
