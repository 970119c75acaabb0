"""The rest of `itertools`. The loop's body is staged at each `yield`, so most have only one."""

from __future__ import annotations

import itertools
import operator
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from serrate.frontend.library.combinatorics import snapshot
from serrate.frontend.library.iterators import NOTHING
from serrate.frontend.library.primitives import indexed, is_unchanging, stored
from serrate.frontend.natives import stands_for

_ENDLESS = sys.maxsize - 1


@stands_for(itertools.pairwise)
def pairwise(iterable: Any, /) -> Iterator[Any]:
    if is_unchanging(iterable):
        return indexed(len(iterable) - 1, _pair, iterable)
    return _pairs(iterable)


def _pair(i: int, items: Any) -> tuple[Any, Any]:
    return stored(items, i), stored(items, i + 1)


def _pairs(iterable: Iterable[Any]) -> Iterator[Any]:
    before = NOTHING
    for item in iterable:
        if before is not NOTHING:
            yield before, item
        before = item


@stands_for(itertools.count)
def count(start: Any = 0, step: Any = 1) -> Iterator[Any]:
    if type(start) is int and type(step) is int:
        return indexed(_ENDLESS, _counted, start, step)
    return _counting(start, step)


def _counted(i: int, start: int, step: int) -> int:
    return start + i * step


def _counting(value: Any, step: Any) -> Iterator[Any]:
    while True:
        yield value
        value = value + step


@stands_for(itertools.repeat)
def repeat(object: Any, times: int = _ENDLESS) -> Iterator[Any]:
    return indexed(times, _same, object)


def _same(_: int, item: Any) -> Any:
    return item


@stands_for(itertools.cycle)
def cycle(iterable: Iterable[Any], /) -> Iterator[Any]:
    """The input is read to its end first."""
    items = snapshot(iterable)
    return indexed(_ENDLESS if len(items) else 0, _cycled, items)


def _cycled(i: int, items: Any) -> Any:
    return items[i % len(items)]


@stands_for(itertools.accumulate)
def accumulate(iterable: Iterable[Any], func: Any = None, *, initial: Any = None) -> Iterator[Any]:
    total = NOTHING
    if initial is not None:
        total = initial
        yield total
    for item in iterable:
        total = item if total is NOTHING else total + item if func is None else func(total, item)
        yield total


@stands_for(itertools.chain.from_iterable)
def from_iterable(iterables: Iterable[Iterable[Any]], /) -> Iterator[Any]:
    for iterable in iterables:
        yield from iterable


@stands_for(itertools.islice)
def islice(iterable: Iterable[Any], first: Any, /, *rest: Any) -> Iterator[Any]:
    span = slice(first, *rest)
    start = 0 if span.start is None else operator.index(span.start)
    step = 1 if span.step is None else operator.index(span.step)
    stop = _ENDLESS if span.stop is None else operator.index(span.stop)
    if start < 0 or stop < 0 or step < 1:
        raise ValueError("islice() takes indices that are not negative, and a positive step")
    return _sliced(iterable, start, max(start, stop), step)


def _sliced(iterable: Iterable[Any], wanted: int, stop: int, step: int) -> Iterator[Any]:
    """Takes `stop` items and no more, since the rest may be wanted elsewhere."""
    taken = 0
    if stop:
        for item in iterable:
            if taken == wanted:
                yield item
                wanted += step
            taken += 1
            if taken == stop:
                return


@stands_for(itertools.takewhile)
def takewhile(predicate: Callable[[Any], Any], iterable: Iterable[Any], /) -> Iterator[Any]:
    for item in iterable:
        if not predicate(item):
            return
        yield item


@stands_for(itertools.dropwhile)
def dropwhile(predicate: Callable[[Any], Any], iterable: Iterable[Any], /) -> Iterator[Any]:
    has_begun = False
    for item in iterable:
        if has_begun or not predicate(item):
            has_begun = True
            yield item


@stands_for(itertools.filterfalse)
def filterfalse(predicate: Any, iterable: Iterable[Any], /) -> Iterator[Any]:
    return (item for item in iterable if not (item if predicate is None else predicate(item)))


@stands_for(itertools.compress)
def compress(data: Iterable[Any], selectors: Iterable[Any]) -> Iterator[Any]:
    return (item for item, is_kept in zip(data, selectors) if is_kept)


@stands_for(itertools.starmap)
def starmap(function: Callable[..., Any], iterable: Iterable[Any], /) -> Iterator[Any]:
    return (function(*args) for args in iterable)


@stands_for(itertools.zip_longest)
def zip_longest(*iterables: Iterable[Any], fillvalue: Any = None) -> Iterator[Any]:
    iterators = [iter(iterable) for iterable in iterables]
    while True:
        items: Any = ()
        has_any = False
        for iterator in iterators:
            item = next(iterator, NOTHING)
            has_any |= item is not NOTHING
            items = (*items, fillvalue if item is NOTHING else item)
        if not has_any:
            return
        yield items


@stands_for(itertools.groupby)
def groupby(iterable: Iterable[Any], key: Any = None) -> Iterator[Any]:
    """The input is read to its end first. A group is emptied when the next is asked for."""
    items = snapshot(iterable)
    ranks = items if key is None else [key(item) for item in items]
    start = 0
    while start < len(items):
        rank, group = stored(ranks, start), [stored(items, start)]
        start += 1
        while start < len(items) and rank == stored(ranks, start):
            group.append(stored(items, start))
            start += 1
        yield rank, iter(group)
        group.clear()


def batched(iterable: Iterable[Any], n: int, *, strict: bool = False) -> Iterator[Any]:
    if n < 1:
        raise ValueError("n must be at least one")
    return _batches(iterable, n, strict)


def _batches(iterable: Iterable[Any], size: int, strict: bool) -> Iterator[Any]:
    batch = []
    for item in iterable:
        batch.append(item)
        if len(batch) == size:
            yield tuple(batch)
            batch.clear()
    if batch:
        if strict:
            raise ValueError("batched(): incomplete batch")
        yield tuple(batch)


def lenient_batched(iterable: Iterable[Any], n: int) -> Iterator[Any]:
    return batched(iterable, n)


if sys.version_info >= (3, 12):
    stands_for(itertools.batched)(batched if sys.version_info >= (3, 13) else lenient_batched)
