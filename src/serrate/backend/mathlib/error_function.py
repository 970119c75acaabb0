"""The error function and its complement."""

from serrate.backend.llvm import Value, select
from serrate.backend.mathlib.coefficients import ERF, ERFC
from serrate.backend.mathlib.exponential import times_exp
from serrate.backend.mathlib.floats import at_most, copysign, fma, polynomial
from serrate.backend.mathlib.pairs import exact_product


def erf(x: Value) -> Value:
    size = at_most(abs(x), 6.0)  # from here on, the result rounds to 1
    near = fma(size, polynomial(size * size, ERF[x.type]), size)
    return copysign(select(size < 1.0, near, 1.0 - _tail(size)), x)


def erfc(x: Value) -> Value:
    tail = _tail(at_most(abs(x), 27.5))  # from here on, it rounds to 0
    return select(x < 0.0, 2.0 - tail, tail)


def _tail(x: Value) -> Value:
    """`erfc(x)` for `x >= 0`, as `exp(-x^2) / (1 + 2 x)` times a factor between 1 and 1.3."""
    u = x / (x + 3.0)
    excess = u * polynomial(u - 0.5, ERFC[x.type])
    square, error = exact_product(x, x)
    # `exp` would magnify the rounding of the square, so `exp(-error)` joins the factor.
    factor = fma(excess + 1.0, -error, excess) + 1.0
    return times_exp(factor / fma(x, 2.0, 1.0), -square)
