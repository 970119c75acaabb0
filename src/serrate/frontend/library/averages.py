"""`statistics`. CPython works in fractions; exact sums of floats come within a few roundings."""

from __future__ import annotations

import collections
import math
import statistics
from collections.abc import Iterable
from typing import Any

import numpy as np

from serrate.frontend.library.primitives import refuse
from serrate.frontend.natives import stands_for


def _some(data: list[Any], least: int = 1) -> list[Any]:
    if len(data) < least:
        raise statistics.StatisticsError("there are too few data points")
    return data


def _kind(data: list[Any]) -> Any:
    """A number of the type that the result has."""
    like = 0
    for item in data:
        if isinstance(item, (np.integer, np.bool_)):
            refuse(
                "`statistics` cuts the mean or variance of NumPy's integers down to an integer.\n"
                "Use `statistics.fmean`, `np.mean` or `np.var`, or convert with `.tolist()`."
            )
        like = like + type(item)(0)
    return like


def _quotient(total: int, count: int) -> Any:
    return total / count if total % count else total // count


def _float_mean(data: list[Any]) -> float:
    if all(math.isfinite(item) for item in data):
        return math.fsum(data) / len(data)
    return sum(float(item) for item in data if not math.isfinite(item)) + 0.0


@stands_for(statistics.mean)
def mean(data: Iterable[Any]) -> Any:
    items = _some(list(data))
    like = _kind(items)
    if isinstance(like, int):
        return _quotient(sum(int(item) for item in items), len(items))
    return type(like)(_float_mean(items))


@stands_for(statistics.fmean)
def fmean(data: Iterable[Any], weights: Iterable[Any] | None = None) -> float:
    items = _some(list(data))
    if weights is None:
        return math.fsum(items) / len(items)
    shares = list(weights)
    total = math.fsum(shares)
    if len(shares) != len(items) or not total:
        raise statistics.StatisticsError("weights must match the data, and not sum to zero")
    return math.fsum(item * share for item, share in zip(items, shares)) / total


def _variance(data: Iterable[Any], lost: int, as_float: bool) -> Any:
    """Deviations are from a rounded mean, so their own mean is taken off again."""
    items = _some(list(data), 1 + lost)
    like, count = _kind(items), len(items)
    if isinstance(like, int) and not as_float:
        gaps = [int(item) - int(items[0]) for item in items]
        spread = count * sum(gap * gap for gap in gaps) - sum(gaps) ** 2
        return _quotient(spread, count * (count - lost))
    centre = _float_mean(items)
    if not math.isfinite(centre):
        if as_float:
            raise ValueError("inf or nan encountered in data")
        return type(like)(centre)
    offsets = [float(item - items[0] if isinstance(like, int) else item) for item in items]
    centre = _float_mean(offsets) if isinstance(like, int) else centre
    drift = math.fsum(offset - centre for offset in offsets)
    squares = math.fsum((offset - centre) ** 2 for offset in offsets) - drift * drift / count
    found = max(squares, 0.0) / (count - lost)
    return found if as_float else type(like)(found)


@stands_for(statistics.variance)
def variance(data: Iterable[Any]) -> Any:
    return _variance(data, 1, False)


@stands_for(statistics.pvariance)
def pvariance(data: Iterable[Any]) -> Any:
    return _variance(data, 0, False)


@stands_for(statistics.stdev)
def stdev(data: Iterable[Any]) -> float:
    return math.sqrt(_variance(data, 1, True))


@stands_for(statistics.pstdev)
def pstdev(data: Iterable[Any]) -> float:
    return math.sqrt(_variance(data, 0, True))


@stands_for(statistics.median)
def median(data: Iterable[Any]) -> Any:
    items = _some(sorted(data))
    middle = len(items) // 2
    return items[middle] if len(items) % 2 else (items[middle - 1] + items[middle]) / 2


@stands_for(statistics.median_low)
def median_low(data: Iterable[Any]) -> Any:
    items = _some(sorted(data))
    return items[(len(items) - 1) // 2]


@stands_for(statistics.median_high)
def median_high(data: Iterable[Any]) -> Any:
    items = _some(sorted(data))
    return items[len(items) // 2]


@stands_for(statistics.mode)
def mode(data: Iterable[Any]) -> Any:
    return _some(collections.Counter(iter(data)).most_common(1))[0][0]


@stands_for(statistics.multimode)
def multimode(data: Iterable[Any]) -> list[Any]:
    counts = collections.Counter(iter(data))
    most = max(counts.values(), default=0)
    return [item for item, count in counts.items() if count == most]
