"""The library's quicker ways with numbers and ASCII give what its general ways do."""

import bisect
import math

import numpy as np
import pytest
from support import LENGTHS, assert_matches, ragged

import serrate as sr

X = ragged(lengths=(*LENGTHS, 700), low=-3, high=3)


def sorts_numbers(x):
    zeros = [math.copysign(1, v) for v in sorted([float(v) * 0 for v in x], reverse=True)]
    return sorted(x), zeros, sorted(range(len(x)), key=lambda i: abs(x[i]), reverse=True)


def sorts_tuples(x):
    rows = [(v > 0, int(v), 7, -v) for v in x]
    return [row[3] for row in sorted(rows)], sorted(x, key=lambda v: (int(v), v % 1), reverse=True)


def sorts_mixed_numbers(x):
    return sorted([int(v) if v > 0 else float(v) for v in x], reverse=len(x) % 2 == 1)


def bisects(x):
    found = []
    for v in x:
        bisect.insort(found, v)
    return found, bisect.bisect_left(found, 0.5), bisect.bisect_right(found, 0.5, 2)


@pytest.mark.parametrize("function", [sorts_numbers, sorts_tuples, sorts_mixed_numbers, bisects])
def test_lists_of_numbers(function):
    assert_matches(function, X)


def test_nan_is_sorted_only_where_it_decides_nothing():
    def by_position(x):
        return [v for _, v in sorted([(-i, v) for i, v in enumerate(x)])]

    rows = sr.array([[1.0, math.nan, 0.5]])
    assert_matches(by_position, rows)
    with pytest.raises(ValueError, match="cannot sort NaN"):
        sr.rowwise(lambda x: sorted(x))(rows)


def reads_text(text):
    kinds = [
        (c in "aeiou@\x7f") + 2 * c.isdigit() + 4 * c.isspace() + 8 * c.isupper() for c in text
    ]
    return kinds, text.split(), text.count("at"), text.find("é "), text.strip("t é"), text[::-2]


def test_text_may_stop_being_ascii_between_calls():
    compiled = sr.rowwise(reads_text)
    narrow = ["", " ", "a", "that cat\tsat\x1c@ 12 \x7fT ", "\x00at"]
    for rows in (narrow, [*narrow, "é \u2003É\xa0at ٣", "\u3000"], narrow):
        got, want = compiled(sr.array(rows)), compiled.reference(sr.array(rows))
        assert [each.tolist() for each in got] == [each.tolist() for each in want]


def test_an_integer_of_either_kind_wraps_only_if_it_is_numpys():
    def climbs(x):
        total = len(x) + (2**63 - 20)
        for v in x:
            total = (total + v if v > 0 else total) + 1
        return total

    with np.errstate(over="ignore"):
        assert_matches(climbs, sr.array([[0, 50, 0, 0], [0]]))
        assert_matches(climbs, sr.array([[0, 15, 0, 0]]))
    with pytest.raises(OverflowError):
        sr.rowwise(climbs)(sr.array([[0] * 15]))
