"""Arithmetic on one complex number, as a pair of floats. Infinities and zeros follow C99."""

from __future__ import annotations

import math

from serrate.ir.nodes import Atom, const
from serrate.ir.types import F64
from serrate.staged.numbers import is_finite, is_infinite, is_nan
from serrate.staged.stage import current

Pair = tuple[Atom, Atom]

_EXP_OVERFLOWS = 700.0  # a little before it does
_HUGE, _TINY = 2.0**1000, 2.0**-1000


def multiply(a: Atom, b: Atom, c: Atom, d: Atom) -> Pair:
    s = current()
    return s.sub(s.mul(a, c), s.mul(b, d)), s.add(s.mul(a, d), s.mul(b, c))


def divide(a: Atom, b: Atom, c: Atom, d: Atom) -> Pair:
    """Smith's method, which divides through by the larger part so that nothing is squared."""
    s = current()
    is_wide = s.prim("le", s.prim("abs", d), s.prim("abs", c))
    large, small = s.select(is_wide, c, d), s.select(is_wide, d, c)
    is_zero = s.both(is_wide, s.prim("eq", c, 0))
    ratio = s.prim("div", small, large)
    divisor = s.select(is_zero, 0.0, s.add(large, s.mul(small, ratio)))
    a_scaled, b_scaled = s.mul(a, ratio), s.mul(b, ratio)
    real = s.select(is_wide, s.add(a, b_scaled), s.add(a_scaled, b))
    imag = s.select(is_wide, s.sub(b, a_scaled), s.sub(b_scaled, a))
    return (
        s.prim("div", s.select(is_zero, a, real), divisor),
        s.prim("div", s.select(is_zero, b, imag), divisor),
    )


def reciprocal(a: Atom, b: Atom) -> Pair:
    s = current()
    is_wide = s.prim("le", s.prim("abs", b), s.prim("abs", a))
    large, small = s.select(is_wide, a, b), s.select(is_wide, b, a)
    ratio = s.prim("div", small, large)
    divisor = s.add(large, s.mul(small, ratio))
    real, imag = s.select(is_wide, 1.0, ratio), s.select(is_wide, ratio, 1.0)
    return s.prim("div", real, divisor), s.prim("div", s.prim("neg", imag), divisor)


# ---- These take float64. ----


def _times_exp(factor: Atom, x: Atom, usual: Atom, scale: float = 1.0) -> Atom:
    """`factor * usual`, where for a large `x`, `usual` is `scale * exp(x)` and may overflow."""
    s = current()
    root = s.prim("exp", s.mul(x, 0.5))
    in_steps = s.mul(s.mul(s.mul(factor, scale), root), root)
    return s.select(s.prim("lt", _EXP_OVERFLOWS, x), in_steps, s.mul(factor, usual))


def exp(a: Atom, b: Atom) -> Pair:
    s = current()
    size = s.prim("exp", a)
    real, imag = (_times_exp(s.prim(name, b), a, size) for name in ("cos", "sin"))
    has_no_angle = s.both(is_infinite(a), s.negate(is_finite(b)))
    imag = s.select(s.both(has_no_angle, s.prim("lt", a, 0)), s.prim("copysign", 0.0, b), imag)
    return s.select(has_no_angle, size, real), s.select(s.prim("eq", b, 0), b, imag)


def _scaled(a: Atom, b: Atom) -> tuple[Atom, Atom, Atom]:
    """The magnitudes of the parts, times a power of two that keeps `hypot` normal, and that."""
    s = current()
    x, y = s.prim("abs", a), s.prim("abs", b)
    is_huge = s.either(s.prim("lt", _HUGE, x), s.prim("lt", _HUGE, y))
    is_tiny = s.both(s.prim("lt", x, _TINY), s.prim("lt", y, _TINY))
    scale = s.select(is_huge, 0.25, s.select(is_tiny, 2.0**108, const(1, F64)))
    return s.mul(x, scale), s.mul(y, scale), scale


def log(a: Atom, b: Atom) -> Pair:
    s = current()
    x, y, scale = _scaled(a, b)
    size = s.prim("hypot", x, y)
    is_wide = s.prim("lt", y, x)
    large, small = s.select(is_wide, x, y), s.select(is_wide, y, x)
    # Near the unit circle, `hypot` would round away most of the answer.
    excess = s.add(s.mul(s.sub(large, 1.0), s.add(large, 1.0)), s.mul(small, small))
    is_near = s.both(s.prim("lt", 0.71, size), s.prim("lt", size, 1.73))
    far = s.sub(s.prim("log", size), s.prim("log", scale))
    return s.select(is_near, s.mul(s.prim("log1p", excess), 0.5), far), s.prim("atan2", b, a)


def sqrt(a: Atom, b: Atom) -> Pair:
    s = current()
    x, y, scale = _scaled(a, b)
    root = s.prim("sqrt", s.mul(s.add(x, s.prim("hypot", x, y)), 0.5))
    large = s.prim("div", root, s.prim("sqrt", scale))
    small = s.prim("div", s.prim("abs", b), s.add(large, large))
    small = s.select(s.prim("eq", large, 0), 0.0, small)
    is_left = s.prim("lt", a, 0)
    real, imag = s.select(is_left, small, large), s.select(is_left, large, small)
    real, imag = (s.select(is_infinite(b), math.inf, part) for part in (real, imag))
    return real, s.prim("copysign", imag, b)


def _turned(b: Atom, even: Atom, odd: Atom) -> Pair:
    """`(even * cosh(b), odd * sinh(b))`, for factors that are sines or cosines."""
    s = current()
    size, sign = s.prim("abs", b), s.prim("copysign", 1.0, b)
    real = _times_exp(even, size, s.prim("cosh", b), 0.5)
    imag = _times_exp(s.mul(odd, sign), size, s.prim("sinh", size), 0.5)
    real = s.select(s.prim("eq", even, 0), even, real)
    imag = s.select(s.prim("eq", odd, 0), s.mul(odd, sign), imag)
    return real, s.select(s.both(s.prim("eq", b, 0), is_nan(odd)), b, imag)


def _grows_with_no_angle(a: Atom, b: Atom) -> Atom:
    return current().both(is_infinite(b), current().negate(is_finite(a)))


def sin(a: Atom, b: Atom) -> Pair:
    s = current()
    real, imag = _turned(b, s.prim("sin", a), s.prim("cos", a))
    return real, s.select(_grows_with_no_angle(a, b), math.inf, imag)


def cos(a: Atom, b: Atom) -> Pair:
    s = current()
    real, imag = _turned(b, s.prim("cos", a), s.prim("neg", s.prim("sin", a)))
    return s.select(_grows_with_no_angle(a, b), math.inf, real), imag
