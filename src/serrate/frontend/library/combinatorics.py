"""The products and selections of `itertools`. Those of a known size are nested counted loops."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from serrate.frontend.library.primitives import constant, is_constant, is_unchanging, stored
from serrate.frontend.natives import stands_for

_MOST_LOOPS = 6


def snapshot(iterable: Iterable[Any]) -> Any:
    """The items as they are now. They are copied only if they could change."""
    return iterable if is_unchanging(iterable) else list(iterable)


def _is_few(r: int) -> bool:
    if r < 0:
        raise ValueError("r must be non-negative")
    return is_constant(r) and r <= _MOST_LOOPS


@stands_for(itertools.combinations)
def combinations(iterable: Iterable[Any], r: int) -> Iterator[Any]:
    pool = snapshot(iterable)
    return _rising_loops(pool, r, 1, 0, ()) if _is_few(r) else _rising(pool, r, 1)


@stands_for(itertools.combinations_with_replacement)
def combinations_with_replacement(iterable: Iterable[Any], r: int) -> Iterator[Any]:
    pool = snapshot(iterable)
    return _rising_loops(pool, r, 0, 0, ()) if _is_few(r) else _rising(pool, r, 0)


def _rising_loops(pool: Any, r: int, gap: int, start: int, chosen: Any) -> Iterator[Any]:
    """Selections in which each position is at least `gap` after the one before."""
    if r == 0:
        yield chosen
    else:
        for i in range(start, len(pool)):
            yield from _rising_loops(pool, r - 1, gap, i + gap, (*chosen, stored(pool, i)))


def _rising(pool: Any, r: int, gap: int) -> Iterator[Any]:
    places = [gap * k for k in range(r)]
    if r and places[-1] >= len(pool):
        return
    while True:
        yield tuple([pool[i] for i in places])
        k = r - 1
        while k >= 0 and places[k] == len(pool) - 1 - gap * (r - 1 - k):
            k -= 1
        if k < 0:
            return
        places[k] += 1
        for later in range(k + 1, r):
            places[later] = places[later - 1] + gap


@stands_for(itertools.permutations)
def permutations(iterable: Iterable[Any], r: int | None = None) -> Iterator[Any]:
    pool = snapshot(iterable)
    if r is not None and not isinstance(r, int):
        raise TypeError("Expected int as r")
    count = len(pool) if r is None else r
    return _distinct_loops(pool, count, (), ()) if _is_few(count) else _distinct(pool, count)


def _distinct_loops(pool: Any, r: int, taken: Any, chosen: Any) -> Iterator[Any]:
    if r == 0:
        yield chosen
    else:
        for i in range(len(pool)):
            if i not in taken:
                yield from _distinct_loops(pool, r - 1, (*taken, i), (*chosen, stored(pool, i)))


def _distinct(pool: Any, r: int) -> Iterator[Any]:
    """With the unused positions put last and falling, the next permutation changes a used one."""
    places, size = list(range(len(pool))), len(pool)
    while r <= size:
        yield tuple([pool[places[k]] for k in range(r)])
        _reverse_from(places, r)
        k = size - 2
        while k >= 0 and places[k] > places[k + 1]:
            k -= 1
        if k < 0:
            return
        larger = size - 1
        while places[larger] < places[k]:
            larger -= 1
        places[k], places[larger] = places[larger], places[k]
        _reverse_from(places, k + 1)


def _reverse_from(places: list[int], start: int) -> None:
    for k in range((len(places) - start) // 2):
        places[start + k], places[-1 - k] = places[-1 - k], places[start + k]


@stands_for(itertools.product)
def product(*iterables: Iterable[Any], repeat: int = 1) -> Iterator[Any]:
    if repeat < 0:
        raise ValueError("repeat argument cannot be negative")
    pools = _snapshots(iterables)
    if len(pools) == 1 and not _is_few(repeat):
        return _words(pools[0], repeat)
    return _product_loops(pools * constant(repeat, "`repeat`"), ())


def _snapshots(iterables: Any) -> Any:
    return (snapshot(iterables[0]), *_snapshots(iterables[1:])) if iterables else ()


def _product_loops(pools: Any, chosen: Any) -> Iterator[Any]:
    if not pools:
        yield chosen
    else:
        for item in pools[0]:
            yield from _product_loops(pools[1:], (*chosen, item))


def _words(pool: Any, size: int) -> Iterator[Any]:
    places = [0] * size
    while len(pool) or not size:
        yield tuple([pool[i] for i in places])
        k = size - 1
        while k >= 0 and places[k] == len(pool) - 1:
            places[k] = 0
            k -= 1
        if k < 0:
            return
        places[k] += 1
