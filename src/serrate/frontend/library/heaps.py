"""`heapq`. Items move as they do in CPython, so that the list itself is the same."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator
from typing import Any

from serrate.frontend.library.primitives import store, stored, truncate
from serrate.frontend.natives import stands_for


def _check(heap: Any) -> None:
    if not isinstance(heap, list):
        raise TypeError("heap argument must be a list")


def _rise(heap: list[Any], item: Any, hole: int, top: int) -> None:
    """Put `item` in the hole, or as far above it as it belongs."""
    while hole > top:
        above = (hole - 1) >> 1
        parent = stored(heap, above)
        if not item < parent:
            break
        store(heap, hole, parent)
        hole = above
    store(heap, hole, item)


def _sink(heap: list[Any], item: Any, top: int) -> None:
    """Move the hole at `top` down the smaller children to a leaf, then let `item` rise."""
    hole, size = top, len(heap)
    while hole < size >> 1:
        child = 2 * hole + 1
        if child + 1 < size:
            child += not stored(heap, child) < stored(heap, child + 1)
        store(heap, hole, stored(heap, child))
        hole = child
    _rise(heap, item, hole, top)


@stands_for(heapq.heappush)
def heappush(heap: list[Any], item: Any, /) -> None:
    _check(heap)
    heap.append(item)
    _rise(heap, item, len(heap) - 1, 0)


@stands_for(heapq.heappop)
def heappop(heap: list[Any], /) -> Any:
    _check(heap)
    if not heap:
        raise IndexError("index out of range")
    least, last = stored(heap, 0), stored(heap, len(heap) - 1)
    truncate(heap, len(heap) - 1)
    if heap:
        _sink(heap, last, 0)
    return least


@stands_for(heapq.heapreplace)
def heapreplace(heap: list[Any], item: Any, /) -> Any:
    _check(heap)
    least = heap[0]
    _sink(heap, item, 0)
    return least


@stands_for(heapq.heappushpop)
def heappushpop(heap: list[Any], item: Any, /) -> Any:
    _check(heap)
    return heapreplace(heap, item) if heap and stored(heap, 0) < item else item


@stands_for(heapq.heapify)
def heapify(heap: list[Any], /) -> None:
    _check(heap)
    for top in range(len(heap) // 2 - 1, -1, -1):
        _sink(heap, stored(heap, top), top)


@stands_for(heapq.nsmallest)
def nsmallest(n: int, iterable: Iterable[Any], key: Any = None) -> list[Any]:
    return sorted(iterable, key=key)[:n] if n > 0 else []


@stands_for(heapq.nlargest)
def nlargest(n: int, iterable: Iterable[Any], key: Any = None) -> list[Any]:
    return sorted(iterable, key=key, reverse=True)[:n] if n > 0 else []


@stands_for(heapq.merge)
def merge(*iterables: Iterable[Any], key: Any = None, reverse: bool = False) -> Iterator[Any]:
    """The inputs are read to their ends first."""
    items: list[Any] = []
    heads, ends = [], []
    for iterable in iterables:
        heads.append(len(items))
        items.extend(iterable)
        ends.append(len(items))
    ranks = items if key is None else [key(item) for item in items]
    for _ in range(len(items)):
        best = -1
        for k in range(len(iterables)):
            if heads[k] < ends[k] and (
                best < 0 or _precedes(ranks[heads[k]], ranks[heads[best]], reverse)
            ):
                best = k
        yield items[heads[best]]
        heads[best] += 1


def _precedes(a: Any, b: Any, reverse: bool) -> Any:
    return b < a if reverse else a < b
