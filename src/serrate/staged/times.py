"""A `datetime64` or `timedelta64` is one int64 part: a count of its unit, or NaT."""

from __future__ import annotations

from fractions import Fraction
from typing import Any

import numpy as np

from serrate.ir.nodes import Atom, const
from serrate.ir.types import I64
from serrate.staged.control import check, fail
from serrate.staged.numpy_changes import TIMES_OVERFLOW
from serrate.staged.stage import current

NAT = const(I64.low)

_DAY = 86_400
_SECONDS = {"Y": 31_556_952, "M": 2_629_746, "W": 7 * _DAY, "D": _DAY, "h": 3600, "m": 60, "s": 1}
_FRACTIONS = ("ms", "us", "ns", "ps", "fs", "as")
_DAYS = np.dtype("M8[D]")
_MONTHS = np.dtype("M8[M]")
_ERA, _EPOCH = 146_097, 719_468  # days in 400 years, and from 0000-03-01 to 1970-01-01


def is_nat(count: Atom) -> Atom:
    return current().prim("eq", count, NAT)


def check_fits(name: str, a: Atom, b: Atom, is_missing: Atom) -> None:
    """Raise if NumPy would, as `add`, `sub` or `mul` of these is out of range or looks like NaT."""
    if TIMES_OVERFLOW:
        s = current()
        is_beyond = s.either(s.prim(f"{name}_overflows", a, b), is_nat(s.prim(name, a, b)))
        check(s.either(is_missing, s.negate(is_beyond)), OverflowError, "overflow in times")


def common_time(dtypes: list[np.dtype[Any]]) -> np.dtype[Any]:
    """The finest unit among times of one kind."""
    if len({dtype.kind for dtype in dtypes}) > 1:
        fail(TypeError, "datetime64 and timedelta64 have no common dtype")
    try:
        return np.result_type(*dtypes)
    except (TypeError, OverflowError) as error:
        fail(type(error), str(error))


def _seconds(dtype: np.dtype[Any]) -> Fraction:
    unit, count = np.datetime_data(dtype)
    if unit in _SECONDS:
        return Fraction(count * _SECONDS[unit])
    return Fraction(count, 1000 ** (1 + _FRACTIONS.index(unit)))


def _follows_calendar(dtype: np.dtype[Any]) -> bool:
    return dtype.kind == "M" and np.datetime_data(dtype)[0] in ("Y", "M")


def rescaled(count: Atom, source: np.dtype[Any], target: np.dtype[Any]) -> Atom:
    """The same time in another unit, rounded down."""
    units = {np.datetime_data(source)[0], np.datetime_data(target)[0]}
    if source == target or source.kind != target.kind or "generic" in units:
        return count
    if _follows_calendar(source) == _follows_calendar(target):
        found = _scaled(count, source, target)
        if (factor := (_seconds(source) / _seconds(target)).numerator) > 1:
            check_fits("mul", count, const(factor), is_nat(count))
    elif _follows_calendar(source):
        found = _scaled(_first_day(_scaled(count, source, _MONTHS)), _DAYS, target)
    else:
        found = _scaled(_month(_scaled(count, source, _DAYS)), _MONTHS, target)
    return current().select(is_nat(count), NAT, found)


def _scaled(count: Atom, source: np.dtype[Any], target: np.dtype[Any]) -> Atom:
    ratio = _seconds(source) / _seconds(target)
    if max(ratio.numerator, ratio.denominator) > I64.high:
        fail(OverflowError, f"the units of {source} and {target} are too far apart")
    return _quotient(current().mul(count, ratio.numerator), ratio.denominator)


def _quotient(count: Atom, divisor: int) -> Atom:
    return count if divisor == 1 else current().prim("floordiv", count, divisor)


# Years start in March here, which puts the leap day last.


def _days_before(year: Atom) -> Atom:
    s = current()
    leaps = s.add(s.sub(_quotient(year, 4), _quotient(year, 100)), _quotient(year, 400))
    return s.add(s.mul(year, 365), leaps)


def _first_day(month: Atom) -> Atom:
    s = current()
    since_march = s.add(month, 1970 * 12 - 2)
    within = _quotient(s.add(s.mul(s.prim("mod", since_march, 12), 153), 2), 5)
    return s.sub(s.add(_days_before(_quotient(since_march, 12)), within), _EPOCH)


def _month(day: Atom) -> Atom:
    s = current()
    day = s.add(day, _EPOCH)
    guess = _quotient(s.add(s.mul(day, 400), 591), _ERA)  # never low, and at most one too high
    year = s.sub(guess, s.cast(s.prim("lt", day, _days_before(guess)), I64))
    within = _quotient(s.add(s.mul(s.sub(day, _days_before(year)), 5), 2), 153)
    return s.sub(s.add(s.mul(year, 12), within), 1970 * 12 - 2)
