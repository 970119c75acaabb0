"""Inverse trigonometric functions. Each is a multiple of pi/2 plus an odd series in a small `u`."""

from serrate.backend.llvm import Value, select
from serrate.backend.mathlib.coefficients import ASIN, ATAN, HALF_PI, Table
from serrate.backend.mathlib.floats import at_most, copysign, fma, polynomial, sqrt, top_bit


def asin(x: Value) -> Value:
    """Above 1/2, `asin(a) = pi/2 - 2 asin(sqrt((1 - a) / 2))`."""
    size = abs(x)
    far, z = _fold_at_half(size)
    u = select(far, sqrt(z) * -2.0, size)
    return copysign(_angle(_one_if(far, x), u, z, ASIN), x)


def acos(x: Value) -> Value:
    """`pi/2 - asin(x)`, with the multiples of pi/2 cancelled before anything is rounded."""
    far, z = _fold_at_half(abs(x))
    u = select(far, copysign(sqrt(z) * 2.0, x), -x)
    return _angle(select(far, select(x < 0.0, x.like(2.0), 0.0), 1.0), u, z, ASIN)


def atan(x: Value) -> Value:
    """Above 1, `atan(a) = pi/2 - atan(1 / a)`."""
    size = abs(x)
    steep = size > 1.0
    u = select(steep, -1.0 / size, size)
    return copysign(_angle(_one_if(steep, x), u, u * u, ATAN), x)


def atan2(y: Value, x: Value) -> Value:
    rise, run = abs(y), abs(x)
    steep, behind = rise > run, top_bit(x)
    ratio = select(steep, run, rise) / select(steep, rise, run)
    ratio = select(rise.eq(run), _one_if(run > 0.0, x), ratio)  # 0/0 and inf/inf
    u = select(steep ^ behind, -ratio, ratio)
    turns = select(steep, 1.0, select(behind, x.like(2.0), 0.0))
    return copysign(_angle(turns, u, u * u, ATAN), y)


def _one_if(condition: Value, model: Value) -> Value:
    return select(condition, model.like(1.0), 0.0)


def _fold_at_half(size: Value) -> tuple[Value, Value]:
    """Whether `size` is above 1/2, and the square of the arcsine series' argument."""
    return size > 0.5, at_most(size * size, fma(size, -0.5, 0.5))


def _angle(turns: Value, u: Value, z: Value, series: Table) -> Value:
    """`turns * pi/2 + u + u z P(z)`, summed from the smallest term."""
    high, low, _ = HALF_PI[u.type]
    tail = fma(u * z, polynomial(z, series[u.type]), turns * low)
    return fma(turns, high, u + tail)
