"""Sizes and offsets that are read before a kernel runs must not rely on the checks inside it."""

import numpy as np
import pytest
from support import assert_matches

import serrate as sr


def tail(row):
    _ = row[0]
    return list(row[1:])


def steps(row):
    _ = row[0]
    return row[1:] - row[:-1]


def all_but(row, k):
    return np.ones(len(row) - k)


def ones(row, k):
    return np.ones(k)


@pytest.mark.parametrize("function", [tail, steps])
@pytest.mark.parametrize("lengths", [[0, 0], [100_000] + [0] * 99_990, [3, 0, 1, 5], [3, 1, 2]])
def test_a_length_that_is_negative_in_a_failing_row(function, lengths):
    assert_matches(function, sr.Array.from_lengths(np.arange(sum(lengths)) ** 2, lengths))


@pytest.mark.parametrize("function", [all_but, ones])
@pytest.mark.parametrize("k", [-3, 0, 1, 2, 50])
def test_a_length_that_depends_on_an_argument(function, k):
    assert_matches(function, sr.array([[1, 2, 3], [4], [5, 6]]), k)


def sums(table, first, count):
    return [table[i].sum() for i in range(count)]


def copies(table, first, count):
    return [table[first + i] * 2 for i in range(count)]


def picked(table, first, count):
    return table[np.arange(count)]


def picked_sums(table, first, count):
    return np.sum(table[np.arange(count) + first], axis=1)


@pytest.mark.parametrize("function", [sums, copies, picked, picked_sums])
@pytest.mark.parametrize(("first", "count"), [(0, 3), (1, 2), (0, 4), (1 << 40, 2), (0, 1 << 24)])
def test_rows_whose_numbers_are_checked_in_the_kernel(function, first, count):
    table = sr.array([[1, 2, 3], [4], [5, 6]])
    assert_matches(function, table, first, count, compile=sr.jit)


@pytest.mark.parametrize("k", [1, 1 << 40])
def test_a_flat_loop_does_not_read_a_shared_row_before_its_check(k):
    def scaled(row, *, table, k):
        return row * len(table[k + len(row)])

    table = sr.array([[1]] * 5)
    assert_matches(scaled, sr.array([[1.0, 2.0, 3.0], [4.0]]), table=table, k=k)
