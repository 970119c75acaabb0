"""Sets and hashes against CPython. Lists of keys are compared unsorted: the order is the point."""

import dataclasses

import numpy as np
import pytest
from support import assert_matches, ragged

import serrate as sr

LENGTHS = (*range(40), 80, 200, 400)
A, B = ragged("int64", LENGTHS, low=-60, high=200), ragged("int64", LENGTHS[::-1], 1, -60, 200)
ALLOWED = frozenset({3, 11, 19, -4, 40})


@dataclasses.dataclass(frozen=True)
class Cell:
    x: int
    y: int


def of_numbers(a, b):
    return list(set(a)), list({v / 8 for v in b}), len(frozenset(a))


def of_tuples(a, b):
    return [x * 1000 + y for x, y in set(zip(a, b))]


def of_instances(a, b):
    return [cell.x for cell in {Cell(int(v) % 7, int(v) % 3) for v in a}]


def of_frozensets(a, b):
    return [sum(pair) for pair in {frozenset((v % 5, v % 3)) for v in a}]


def edits(a, b):
    keys, popped = set(), []
    for v in a:
        if v % 3 == 0:
            keys.discard(v % 64 + 1)
        elif v % 7 == 0 and keys:
            popped.append(keys.pop())
        elif v == 100:
            keys.clear()
        else:
            keys.add(v % 64)
    return list(keys), popped, [v in keys for v in b], list(keys.copy())


def union_and_intersection(a, b):
    x, y = set(a), set(b)
    return list(x | y), list(x & y), list(x.intersection(b))


def differences(a, b):
    x, y = set(a), set(b)
    return list(x - y), list(x ^ y), list(x.difference(b))


def in_place(a, b):
    x, y = set(a), set(b)
    alias = x
    x -= y
    first = list(alias)
    x |= y
    x ^= {1, len(a)}
    second = list(alias)
    x &= y
    return first, second, list(alias)


def comparisons(a, b):
    x, y = {v % 5 for v in a}, frozenset(v % 4 for v in b)
    return x == y, x != y, x < y, x <= y, x > y, x >= y, x.isdisjoint(b), x.issubset(b)


def with_constants(a, b):
    x = set(a)
    return sorted(x & ALLOWED), list(x - ALLOWED), max(ALLOWED | x), x >= ALLOWED


def from_dicts(a, b):
    x, y = dict.fromkeys(a), dict.fromkeys(b)
    return list(set(x)), list(x.keys() & y.keys()), list(x.keys() - y.keys())


@pytest.mark.parametrize(
    "function",
    [
        *(of_numbers, of_tuples, of_instances, of_frozensets, edits, union_and_intersection),
        *(differences, in_place, comparisons, with_constants, from_dicts),
    ],
)
def test_values_and_order(function):
    assert assert_matches(function, A, B) is None


def test_hashes():
    def hashes(row):
        return [hash(v) for v in row], [hash((v, (1, v))) for v in row], hash(frozenset(row))

    whole = [0, -1, -2, 2**61 - 1, 2**61, -(2**61), 2**63 - 1, -(2**63)]
    real = [0.0, -0.0, -1.0, 0.1, 5e-324, 1e308, -2.5e-310, np.inf, -np.inf, 2.0**61]
    for values in (whole, real):
        assert assert_matches(hashes, sr.array([values, []])) is None


def test_exceptions():
    def grows(row):
        keys = set(row)
        for key in keys:
            keys.add(key + 1000)
        return len(keys)

    assert assert_matches(grows, A) is RuntimeError
    assert assert_matches(lambda row: set(row).pop(), A) is KeyError
    assert assert_matches(lambda row: set(row).remove(999), A) is KeyError
    assert assert_matches(lambda row: len({[len(row)]}), A) is TypeError


def test_an_order_that_is_not_known_is_refused():
    with pytest.raises(sr.CompileError, match="sorted"):
        sr.rowwise(lambda row: list(set(row) | ALLOWED))(A)
    with pytest.raises(sr.CompileError, match="sorted"):
        sr.rowwise(lambda row: [len(w) for w in {"up" if v > 0 else "down" for v in row}])(A)


def test_nan_is_not_kept():
    with pytest.raises(ValueError, match="NaN"):
        sr.rowwise(lambda row: len(set(row)))(sr.array([[np.nan]]))


def test_a_captured_set_gives_sets():
    known, words = {1, 2}, frozenset(("up", "left", "right"))

    def extended(row):
        mine = known.copy()
        mine.add(len(row))
        return sorted(mine), len({"up" if v > 0 else "down" for v in row} & words)

    assert assert_matches(extended, A) is None


def test_slices_as_keys():
    assert (
        assert_matches(lambda a: len({tuple(a[i : i + 2] % 3) for i in range(len(a))}), A) is None
    )
