"""The earliest failing operation decides, then its lowest row, however the work is shared."""

import numpy as np
import pytest
from support import using

import serrate as sr

ROWS = 40_000


@pytest.fixture(params=["scalar", "split", "lanes", ""], ids=lambda name: name or "chosen")
def schedule(request):
    with using(schedule=request.param):
        yield


@pytest.fixture(params=[1, 2, 5])
def threads(request):
    with using(threads=request.param):
        yield


def ones_except(length, changes):
    """Rows of ones, with `changes[row]` as the last value of some."""
    values = np.ones((ROWS, length), np.int64)
    for row, value in changes.items():
        values[row, -1] = value
    return sr.Array.from_lengths(values.ravel(), np.full(ROWS, length))


def assert_names_row(error, row):
    assert f"in row {row}," in "\n".join(error.value.__notes__)


@sr.rowwise
def fragile(row):
    total = 0
    for value in row:
        total += 100 // int(value) + row[value]
    return total


@pytest.mark.usefixtures("schedule", "threads")
@pytest.mark.parametrize("length", [3, 20])
def test_the_lowest_failing_row_decides(length):
    for first, later in [(0, ROWS - 1), (19_990, 20_010), (7, 8), (ROWS - 2, ROWS - 1)]:
        for value, other, kind in [(0, 99, ZeroDivisionError), (99, 0, IndexError)]:
            with pytest.raises(kind) as error:
                fragile(ones_except(length, {first: value, later: other}))
            assert_names_row(error, first)


@pytest.mark.usefixtures("schedule", "threads")
def test_a_late_failure_in_a_long_row_beats_an_early_one_in_the_next():
    values = np.ones(300_000 + 40 * 20, np.int64)
    values[299_999], values[300_000:] = 0, 99
    with pytest.raises(ZeroDivisionError) as error:
        fragile(sr.Array.from_lengths(values, [300_000, *[20] * 40]))
    assert_names_row(error, 0)


@sr.jit
def two_lookups(a, b, table):
    first = table[a]
    second = table[b]
    return np.sum(first + second, axis=1)


@pytest.mark.usefixtures("schedule", "threads")
def test_the_earliest_failing_op_decides_in_jit():
    a, b = ones_except(3, {30_000: 77, 35_000: 66}), ones_except(3, {2: 88})
    with pytest.raises(IndexError, match="77") as error:
        two_lookups(a, b, sr.array([1.0, 2.0]))
    assert_names_row(error, 30_000)
    assert "first = table[a]" in error.value.__notes__[0]


def test_an_unused_result_still_fails():
    @sr.jit
    def ignores(ids, table):
        table[ids]
        return ids + 1

    with pytest.raises(IndexError) as error:
        ignores(sr.array([[0], [], [1, 2]]), sr.array([1.0, 2.0]))
    assert_names_row(error, 2)


@pytest.mark.usefixtures("threads")
def test_a_function_works_after_it_has_failed():
    with pytest.raises(ZeroDivisionError):
        fragile(ones_except(3, {5: 0}))
    assert np.all(np.asarray(fragile(ones_except(3, {}))) == 303)
