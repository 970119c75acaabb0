"""Logarithms, from `x = 2**k (1 + f)` with `1 + f` between `sqrt(1/2)` and `sqrt(2)`."""

import math

from serrate.backend.llvm import Value, select
from serrate.backend.mathlib.coefficients import LN2, LOG, LOG2_E, LOG10_2, LOG10_E
from serrate.backend.mathlib.floats import FORMATS, at_least, bits_of, copysign, fma, polynomial
from serrate.backend.mathlib.pairs import Pair, exact_product, exact_sum


def log(x: Value) -> Value:
    return _with_limits(_combine(*decompose(x)), x)


def log2(x: Value) -> Value:
    k, f = decompose(x)
    high, low = _log1p_pair(f).times(*LOG2_E[x.type]).added_to(k)
    return _with_limits(high + low, x)


def log10(x: Value) -> Value:
    """Only the last sum rounds by much, so a power of ten gives its exponent."""
    k, f = decompose(x)
    step, step_low = LOG10_2[x.type]
    whole, error = exact_product(k, step)
    high, low = _log1p_pair(f).times(*LOG10_E[x.type]).added_to(whole, fma(k, step_low, error))
    return _with_limits(high + low, x)


def decompose(x: Value) -> tuple[Value, Value]:
    """`k` and `f`, for a positive finite `x`."""
    form = FORMATS[x.type]
    subnormal = x < form.least_normal
    exponent, significand = _split(select(subnormal, x * 2.0**form.fraction, x))
    k = _unbias(exponent, x, select(subnormal, x.like(-form.fraction), 0.0))
    return k, significand - 1.0


def decompose_normal(x: Value) -> tuple[Value, Value]:
    """As `decompose`, for an `x` that is not subnormal."""
    exponent, significand = _split(x)
    return _unbias(exponent, x, x.like(0.0)), significand - 1.0


def log1p(x: Value) -> Value:
    return copysign(shifted_log1p(x, x.like(0.0)), x)


def shifted_log1p(x: Value, doublings: Value) -> Value:
    """`log((1 + x) * 2**doublings)`. A zero comes out positive."""
    form = FORMATS[x.type]
    total = x + 1.0
    lost = x - (total - 1.0)
    exponent, significand = _split(total)
    # This is 2**-k. For the greatest k it wraps to -inf, but there `lost` does not matter.
    scale = at_least(((2 * form.bias - exponent) << form.fraction).bitcast(x.type), 0.0)
    f = fma(lost, scale, significand - 1.0)
    return _with_limits(_combine(_unbias(exponent, x, doublings), f), total)


def _split(x: Value) -> tuple[Value, Value]:
    """The integer `k` plus the bias, and `1 + f`, for a positive normal `x`."""
    form = FORMATS[x.type]
    root_half = ((form.bias - 1) << form.fraction) + int((math.sqrt(2) - 1) * 2**form.fraction)
    # The sum carries into the exponent just when the significand reaches sqrt(2).
    moved = bits_of(x) + ((form.bias << form.fraction) - root_half)
    significand = (moved & ((1 << form.fraction) - 1)) + root_half
    return moved >> form.fraction, significand.bitcast(x.type)


def _unbias(exponent: Value, model: Value, extra: Value) -> Value:
    """`k + extra` as a float of `model`'s type."""
    form = FORMATS[model.type]
    shifted = (exponent | bits_of(model.like(form.shifter))).bitcast(model.type)
    return shifted + (extra - (form.shifter + form.bias))


def _combine(k: Value, f: Value) -> Value:
    """`k log(2) + log(1 + f)`."""
    high, low = LN2[f.type]
    return fma(k, high, f + fma(*_correction(f), k * low))


def _log1p_pair(f: Value) -> Pair:
    s, factor = _correction(f)
    return exact_sum(f, s * factor)


def _correction(f: Value) -> tuple[Value, Value]:
    """Two factors of `log(1 + f) - f`.

    With `s = f / (2 + f)`, the series is `2 s + s^3 P(s^2)`. Writing `2 s` as `f - s f` leaves the
    leading term exact, and the error of the division in a small one.
    """
    s = f / (f + 2.0)
    z = s * s
    return s, fma(z, polynomial(z, LOG[f.type]), -f)


def _with_limits(result: Value, x: Value) -> Value:
    """`result` where `x` is positive and finite, and `log(x)` elsewhere."""
    result = select(x.eq(math.inf), math.inf, result)
    return select(x > 0.0, result, select(x.eq(0.0), x.like(-math.inf), math.nan))
