"""`math.gamma` and `math.lgamma`, by Stirling's series, recurrence and reflection."""

from __future__ import annotations

import math

from serrate.frontend.natives import stands_for

_LARGE = 16.0  # from here on, the terms that the series leaves out are below 2e-18
_LARGEST = 172.0
_ROOT_OF_TAU = math.sqrt(math.tau)


def _series(x: float) -> float:
    """The coefficients are B(2k) / (2k (2k - 1)), for the Bernoulli numbers B."""
    t = 1 / (x * x)
    tail = -1 / 1680 + t * (1 / 1188 - t * (691 / 360360))
    return (1 / 12 + t * (-1 / 360 + t * (1 / 1260 + t * tail))) / x


def _factors(x: float) -> tuple[float, float]:
    """Two numbers whose product is gamma(x), for `0 < x < 256`. Neither overflows."""
    divisor = 1.0
    while x < _LARGE:
        divisor *= x
        x += 1
    root = math.pow(x, x / 2 - 0.25)
    return root * math.exp(-x) * (_ROOT_OF_TAU * math.exp(_series(x))) / divisor, root


def _sine_of_pi_times(x: float) -> float:
    nearest = round(x)
    return math.sin(math.pi * (x - nearest)) * (-1 if nearest % 2 else 1)


def _check_not_pole(x: float) -> None:
    if x <= 0 and (math.isinf(x) or x.is_integer()):
        raise ValueError("math domain error")


@stands_for(math.gamma)
def gamma(value: float, /) -> float:
    x = math.copysign(value, value)
    _check_not_pole(x)
    if not math.isfinite(x):
        return x
    if x.is_integer() and x <= 23:  # these factorials are exact
        return math.prod(range(1, int(x)), start=1.0)
    if x < -200:
        return math.copysign(0.0, _sine_of_pi_times(x))
    first, second = _factors(min(x, _LARGEST) if x > 0 else -x)
    if abs(x) < 1e-20:
        found = 1 / x
    elif x > 0:
        found = first * second
    else:
        found = -math.pi / (_sine_of_pi_times(x) * x) / first / second
    if math.isinf(found):
        raise OverflowError("math range error")
    return found


@stands_for(math.lgamma)
def lgamma(value: float, /) -> float:
    x = math.copysign(value, value)
    if not math.isfinite(x):
        return abs(x)
    _check_not_pole(x)
    size = abs(x)
    if size < 1e-20:
        return -math.log(size)
    if size < _LARGE:
        return math.log(abs(gamma(x)))
    found = (size - 0.5) * (math.log(size) - 1) + (math.log(_ROOT_OF_TAU) - 0.5) + _series(size)
    if math.isinf(found):
        raise OverflowError("math range error")
    return found if x > 0 else math.log(math.pi / abs(_sine_of_pi_times(x) * x)) - found
