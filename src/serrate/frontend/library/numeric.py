"""Builtins on numbers."""

from __future__ import annotations

import math
from typing import Any

from serrate.errors import TooLargeError
from serrate.frontend.library.integers import power_modulo
from serrate.frontend.library.primitives import fused_multiply_add
from serrate.frontend.natives import stands_for

_POWERS_OF_TEN = tuple(float(10**k) for k in range(23))  # all that a float holds exactly


@stands_for(divmod)
def divmod_(a: Any, b: Any) -> Any:
    return a // b, a % b


@stands_for(pow)
def pow_(base: Any, exp: Any, mod: Any = None) -> Any:
    return base**exp if mod is None else power_modulo(base, exp, mod)


def round_int(value: int, digits: int) -> int:
    if digits >= 0:
        return int(value)
    unit: int = 10**-digits
    whole, rest = divmod(value, unit)
    return (whole + (2 * rest > unit or (2 * rest == unit and whole % 2 == 1))) * unit


def round_float(value: float, digits: int) -> float:
    """Python rounds the exact decimal value, so a tie is a tie only if scaling lost nothing."""
    if abs(digits) > 22:
        raise TooLargeError("compiled code rounds to at most 22 digits")
    scale = _POWERS_OF_TEN[abs(digits)]
    scaled = value * scale if digits >= 0 else value / scale
    if not abs(scaled) < 2.0**53:
        return value
    if digits >= 0:
        lost = fused_multiply_add(value, scale, -scaled)
    else:
        lost = fused_multiply_add(-scaled, scale, value)
    whole = float(round(scaled))
    if abs(scaled - whole) == 0.5 and lost != 0:
        whole = scaled + math.copysign(0.5, lost)
    return math.copysign(whole / scale if digits >= 0 else whole * scale, value)


def hypot(*coordinates: float) -> float:
    length = 0.0
    for coordinate in coordinates:
        length = math.hypot(length, coordinate)
    return length
