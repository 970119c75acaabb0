"""Powers, as `exp(y log(x))` in more than the result's precision, and the cube root.

The error before the last rounding is a small part of an ULP, so a result that is a float is exact.
"""

import math
from fractions import Fraction

from serrate.backend.llvm import Value, intrinsic, select
from serrate.backend.mathlib.coefficients import LN2, POW_LOG
from serrate.backend.mathlib.exponential import exp, exp_of_pair, narrowed_exp
from serrate.backend.mathlib.floats import FORMATS, copysign, fma, polynomial, top_bit
from serrate.backend.mathlib.logarithm import decompose, decompose_normal, log
from serrate.backend.mathlib.pairs import Pair, exact_product, exact_sum
from serrate.ir.types import F32, F64

SMALL_POWERS = frozenset(range(-16, 17)) - {0}


def pow(x: Value, y: Value) -> Value:
    result = (_narrow_power if x.type is F32 else _wide_power)(abs(x), y)
    # One test spares the usual vector, of positive finite bases, all the other cases.
    usual = (x > 0.0) & (x < math.inf) & (abs(y) < math.inf)
    patched = x.fn.cell(result)
    with x.fn.when((~usual).any()):
        patched.set(_with_special_cases(result, x, y))
    return patched.get()


def whole_power(x: Value, n: int) -> Value:
    """`x**n` for `n` in `SMALL_POWERS`, by squaring in twice the precision."""
    inverse = 1.0 / x
    base = (x,) if n > 0 else (inverse, fma(-inverse, x, 1.0) * inverse)
    power = Pair(x, x.like(0.0)) if n > 0 else Pair(*base)
    for bit in f"{abs(n):b}"[1:]:
        power = power.times(*power)
        power = power.times(*base) if bit == "1" else power
    total = power.high + power.low  # NaN if anything was infinite
    return copysign(select(total.eq(total), total, power.high), power.high)


def cbrt(x: Value) -> Value:
    """An estimate and one step of Newton's method, scaled to keep the residual in range."""
    size, scale = abs(x), 2.0 ** FORMATS[x.type].fraction
    small = size < 1.0
    cube = size * select(small, x.like(scale**3), scale**-3)
    root = exp(log(cube) * (1 / 3))
    square, error = exact_product(root, root)
    root -= fma(error, root, fma(square, root, -cube)) / (square * 3.0)
    root *= select(small, x.like(1 / scale), scale)
    return select((size > 0.0) & (size < math.inf), copysign(root, x), x)


def _narrow_power(size: Value, y: Value) -> Value:
    k, f = decompose_normal(size.cast(F64))
    s = f / (f + 2.0)
    series = polynomial(s * s, (2.0, 2 / 3, 2 / 5, *POW_LOG[F32]))
    return narrowed_exp(fma(k, math.log(2), s * series) * y.cast(F64))


def _wide_power(size: Value, y: Value) -> Value:
    return exp_of_pair(_log_pair(size).times(y))


def _log_pair(x: Value) -> Pair:
    """`log(x)` to about 69 bits, because `exp` magnifies its error up to 745 times."""
    k, f = decompose(x)
    divisor = exact_sum(f.like(2.0), f)
    inverse = 1.0 / divisor.high
    quotient = f * inverse
    s = Pair(quotient, fma(-quotient, divisor.low, fma(-quotient, divisor.high, f)) * inverse)
    z = s.times(*s)
    total, error = exact_sum(f.like(2 / 5), z.high * polynomial(z.high, POW_LOG[F64]))
    series = Pair(total, error + _rounding_error(2, 5))
    series = series.times(*z).added_to(2 / 3, _rounding_error(2, 3)).times(*z).added_to(2.0)
    high, low = LN2[F64]
    whole, error = exact_product(k, high)
    return series.times(*s).added_to(whole, fma(k, low, error))


def _rounding_error(numerator: int, denominator: int) -> float:
    return float(Fraction(numerator, denominator) - Fraction(numerator / denominator))


def _with_special_cases(result: Value, x: Value, y: Value) -> Value:
    """C's `pow(x, y)`, given `|x|**y` for finite arguments and a nonzero `x`."""
    size = abs(x)
    extreme = size.eq(0.0) | size.eq(math.inf) | abs(y).eq(math.inf)
    result = select(extreme, select((size > 1.0) ^ (y > 0.0), x.like(0.0), math.inf), result)
    whole, half = intrinsic("floor", y).eq(y), y * 0.5
    odd = whole & intrinsic("floor", half).ne(half)
    result = select(size.eq(1.0), 1.0, result)
    result = select(odd & top_bit(x), -result, result)
    undefined = ((x < 0.0) & (x > -math.inf) & ~whole) | x.ne(x) | y.ne(y)
    return select(x.eq(1.0) | y.eq(0.0), 1.0, select(undefined, math.nan, result))
