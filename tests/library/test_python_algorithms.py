"""Lists, builtins, `heapq`, `bisect`, `itertools` and their kin against CPython."""

import bisect
import copy
import dataclasses
import functools
import heapq
import itertools as it
import operator

import numpy as np
import pytest
from support import assert_matches, ragged

import serrate as sr

ROWS = ragged("int64")


@dataclasses.dataclass
class Point:
    x: int
    y: int = 2


def list_methods(row):
    items = list(row)
    items.insert(-2, 7)
    items.extend(items)
    items.remove(7)
    popped = items.pop(len(row) // 2)
    items.reverse()
    del items[1::3]
    items[1:3] = [1, 2, 3]
    return items, popped, items.count(2), items.index(3), items * 2 + [0], items < list(row)


def sorting(row):
    items = list(row)
    items.sort(key=lambda v: v % 5, reverse=True)
    return items, sorted(row), [i for _, i in sorted(zip(row, range(99)), reverse=True)]


def folds(row):
    best = max(row, key=abs, default=0), min(row, default=-1), min(3, len(row), 9)
    rounded = [round(float(v) / 7, 2) + round(int(v) * 5, -1) + round(v / 2) for v in row]
    return (
        best,
        sum(v * 0.1 for v in row.tolist()),
        rounded,
        [a * b for a, b in zip(row, row, strict=True)],
    )


def heaps(row):
    heap, out = list(row), []
    heapq.heapify(heap)
    first = heap.copy()
    for v in row:
        heapq.heappush(heap, v * 2)
        out.append(heapq.heappop(heap) if v % 2 else heapq.heapreplace(heap, -v))
        out.append(heapq.heappushpop(heap, v))
    return first, heap, out


def heap_of_tuples(row):
    heap, ticket = [], it.count()
    for v in row:
        heapq.heappush(heap, (v % 4, next(ticket)))
    merged = list(heapq.merge(row, row[::-1], [0, 5], key=abs))
    return [i for _, i in heap], heapq.nlargest(3, row, key=abs), heapq.nsmallest(2, row), merged


def bisection(row):
    items, by_size = [], []
    for v in row:
        bisect.insort(items, v)
        bisect.insort_left(by_size, v, key=abs)
    found = bisect.bisect_left(items, 3), bisect.bisect(row, 0, len(row) // 2, len(row))
    return items, by_size, found


def fixed_selections(row):
    few = row[:5]
    return (
        [a - b for a, b in it.combinations(row, 2)],
        [a - b * c for a, b, c in it.combinations_with_replacement(few, 3)],
        [a - 2 * b for a, b in it.permutations(few, 2)],
        [a * b - c * d for a, b, c, d in it.product(few, (1, 2), repeat=2)],
    )


def varying_selections(row):
    few, r = row[:4], len(row) % 4
    return (
        [list(each) for each in it.combinations(few, r)],
        [list(each) for each in it.combinations_with_replacement(few, r)],
        [list(each) for each in it.permutations(few, r)],
        [list(each) for each in it.product(few, repeat=r)],
    )


def neighbours(row):
    return (
        [i * (b - a) for i, (a, b) in enumerate(it.pairwise(row))],
        [a + d for (a, _), (_, d) in zip(it.pairwise(row), it.pairwise(row[1:]))],
        [b - a for a, b in it.pairwise(v * v for v in row)],
        list(it.accumulate(row, max)) + list(it.accumulate(row, initial=3)),
    )


def streams(row):
    return (
        list(it.islice(it.chain(row, it.cycle(row)), 1, 9, 2)),
        list(it.takewhile(lambda v: v < len(row), it.count(0.5, 1.5))),
        list(it.dropwhile(lambda v: v < 5, row)) + list(it.filterfalse(lambda v: v % 2, row)),
        list(it.compress(row, it.cycle((1, 0)))),
        list(map(operator.mul, row, it.repeat(3))),
        list(it.chain.from_iterable(it.repeat(v, v % 3) for v in row)),
        [a - b for a, b in it.zip_longest(row, row[2:], fillvalue=1)],
        [key * len(list(group)) for key, group in it.groupby(row, lambda v: v // 16)],
    )


def functions(row):
    pairs = [(v % 3, v) for v in row]
    return (
        functools.reduce(lambda a, b: a * 3 % 101 + b, row, 1),
        [v for _, v in sorted(pairs, key=operator.itemgetter(0))],
        sorted(row, key=functools.cmp_to_key(lambda a, b: b % 7 - a % 7)),
        operator.attrgetter("y", "x")(Point(len(row))),
    )


def copies(row):
    shared = list(row)
    grid = [shared, [1], shared]
    deep, shallow = copy.deepcopy(grid), copy.copy(grid)
    deep[0].append(5)
    shallow[1].append(6)
    moved = dataclasses.replace(Point(len(row)), y=4)
    return grid, deep, dataclasses.astuple(moved), dataclasses.asdict(moved)


@pytest.mark.parametrize(
    "function",
    [
        *(list_methods, sorting, folds, heaps, heap_of_tuples, bisection, fixed_selections),
        *(varying_selections, neighbours, streams, functions, copies),
    ],
)
def test_values(function):
    assert assert_matches(function, ROWS) is None


@pytest.mark.skipif(not hasattr(it, "batched"), reason="new in Python 3.12")
def test_batched():
    assert assert_matches(lambda row: [sum(each) for each in it.batched(row, 3)], ROWS) is None


@pytest.mark.parametrize(
    ("function", "error"),
    [
        (lambda row: max(row), ValueError),
        (lambda row: list(row).pop(), IndexError),
        (lambda row: list(row).index(99), ValueError),
        (lambda row: sum(a * b for a, b in zip(row, row[2:], strict=True)), ValueError),
        (lambda row: heapq.heappop(list(row)), IndexError),
        (lambda row: bisect.bisect(row, 0, -1), ValueError),
        (lambda row: functools.reduce(operator.add, row), TypeError),
        (lambda row: list(it.islice(row, len(row) - 1)), ValueError),
    ],
)
def test_exceptions(function, error):
    assert assert_matches(function, ROWS) is error


def test_nan_is_sorted_only_where_it_decides_nothing():
    rows = sr.array([[2.0, np.nan, 1.0]])
    assert assert_matches(lambda row: [v for _, v in sorted(enumerate(row))], rows) is None
    with pytest.raises(ValueError, match="NaN"):
        sr.rowwise(lambda row: sorted(row))(rows)
