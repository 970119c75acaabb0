"""Builtins that go through iterables."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from serrate.frontend.library.sets import in_any_order
from serrate.frontend.natives import stands_for

NOTHING: Any = object()
_SUM_IS_COMPENSATED = sys.version_info >= (3, 12)
_COMPENSATED = (float, int, bool) if sys.version_info >= (3, 14) else (float,)


def enumerate_(iterable: Iterable[Any], start: int) -> Iterator[Any]:
    count = int(start)
    for item in iterable:
        yield count, item
        count += 1


def zip_(before: Any, driver: Iterator[Any], after: Any, strict: bool) -> Iterator[Any]:
    """Only `driver` may be a generator, so its loop is the one, and the others are pulled."""
    first = _next_of_each(before, strict, False)
    if first is None:
        _check_spent(strict, (driver, *after))
        return
    for item in driver:
        last = _next_of_each(after, strict, True)
        if last is None:
            return
        yield *first, item, *last
        following = _next_of_each(before, strict, False)
        if following is None:
            _check_spent(strict, after)
            return
        first = following
    if strict and before:
        raise ValueError("zip() arguments have different lengths")
    _check_spent(strict, after)


def _next_of_each(iterators: Any, strict: bool, has_begun: bool) -> Any:
    items: Any = ()
    for iterator in iterators:
        item = next(iterator, NOTHING)
        if item is NOTHING:
            if strict and (has_begun or items):
                raise ValueError("zip() arguments have different lengths")
            return None
        items = (*items, item)
    return items


def _check_spent(strict: bool, iterators: Any) -> None:
    if strict:
        for iterator in iterators:
            for _ in iterator:
                raise ValueError("zip() arguments have different lengths")


@stands_for(itertools.chain)
def chain(*iterables: Iterable[Any]) -> Iterator[Any]:
    for iterable in iterables:
        yield from iterable


@stands_for(map)
def map_(function: Callable[..., Any], iterable: Iterable[Any], *others: Iterable[Any]) -> Any:
    if others:
        return (function(*items) for items in zip(iterable, *others))
    return (function(item) for item in iterable)


@stands_for(filter)
def filter_(function: Callable[[Any], Any] | None, iterable: Iterable[Any]) -> Iterator[Any]:
    return (item for item in iterable if (item if function is None else function(item)))


@stands_for(sum)
def sum_(iterable: Iterable[Any], /, start: Any = 0) -> Any:
    """From Python 3.12, the first run of Python's own floats is added with compensation."""
    total, lost = start, 0.0
    compensates = _SUM_IS_COMPENSATED and type(start) in (int, float)
    for item in iterable:
        if compensates and type(total) is float and type(item) in _COMPENSATED:
            x = float(item)
            rounded = total + x
            lost += (total - rounded) + x if abs(total) >= abs(x) else (x - rounded) + total
            total = rounded
        elif compensates and type(total) is float and type(item) not in (int, bool):
            total, compensates = _corrected(total, lost) + item, False
        else:
            total = total + item
    return _corrected(total, lost) if compensates and type(total) is float else total


def _corrected(total: float, lost: float) -> float:
    return total + lost if lost and lost - lost == 0 else total


@stands_for(any)
def any_(iterable: Iterable[Any]) -> bool:
    for item in iterable:  # noqa: SIM110
        if item:
            return True
    return False


@stands_for(all)
def all_(iterable: Iterable[Any]) -> bool:
    for item in iterable:  # noqa: SIM110
        if not item:
            return False
    return True


@stands_for(min)
def min_(first: Any, /, *rest: Any, key: Any = None, default: Any = NOTHING) -> Any:
    return _best((first, *rest) if rest else first, key, default, False)


@stands_for(max)
def max_(first: Any, /, *rest: Any, key: Any = None, default: Any = NOTHING) -> Any:
    return _best((first, *rest) if rest else first, key, default, True)


def _best(items: Iterable[Any], key: Any, default: Any, largest: bool) -> Any:
    best = best_rank = NOTHING
    for item in in_any_order(items) if key is None else items:
        rank = item if key is None else key(item)
        if best_rank is NOTHING or (rank > best_rank if largest else rank < best_rank):
            best_rank = rank
            if key is not None:
                best = item
    if key is None:
        best = best_rank
    if best is NOTHING:
        if default is NOTHING:
            raise ValueError(
                "max() arg is an empty sequence" if largest else "min() arg is an empty sequence"
            )
        return default
    return best
