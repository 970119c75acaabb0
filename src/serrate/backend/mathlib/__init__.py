"""Math functions as inline code, for float32 and float64 at any vector width.

Our own functions use only operations that IEEE 754 defines exactly, so a lane's result depends on
neither the width, the processor nor the other lanes. No input traps. See `docs/math.md`.
"""

from collections.abc import Callable

from serrate.backend.llvm import Value
from serrate.backend.mathlib.error_function import erf, erfc
from serrate.backend.mathlib.exponential import exp, exp2, expm1
from serrate.backend.mathlib.hyperbolic import acosh, asinh, atanh, cosh, sinh, tanh
from serrate.backend.mathlib.hypotenuse import hypot
from serrate.backend.mathlib.inverse_trigonometric import acos, asin, atan, atan2
from serrate.backend.mathlib.logarithm import log, log1p, log2, log10
from serrate.backend.mathlib.power import cbrt, pow
from serrate.backend.mathlib.remainder import fmod
from serrate.backend.mathlib.trigonometric import cos, sin, tan

_OWN: tuple[Callable[..., Value], ...] = (
    *(exp, exp2, expm1, log, log2, log10, log1p, pow, cbrt, erf, erfc),
    *(sin, cos, tan, asin, acos, atan, atan2),
    *(sinh, cosh, tanh, asinh, acosh, atanh, hypot, fmod),
)

# Each takes values of one float type and width, and returns a value of the same.
FUNCTIONS: dict[str, Callable[..., Value]] = {function.__name__: function for function in _OWN}
