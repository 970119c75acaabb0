"""Small windows are unrolled, and compared roots squared, with no change to any bit."""

import math

import numpy as np
import pytest
from support import assert_matches, ragged, using

import serrate as sr

ROWS = ragged(lengths=range(40))
WIDTH = 6


def trailing_medians(x):
    out = np.empty(len(x))
    for i in range(len(x)):
        out[i] = np.median(x[max(0, i - 4) : i + 1])
    return out


def centred(x):
    return [x[max(i - 2, 0) : i + 4].max() - x[i : i + 3].min() for i in range(len(x))]


def running(x):
    total, seen = 0.0, []
    for i in range(len(x)):
        total = total / 2 + sum(x[i : min(i + 5, len(x))]) + np.sum(x[max(0, i - 1) : i] > 0)
        seen.append(total)
    return seen


def peaks(x):
    return [i for i in range(3, len(x) - 3) if x[i] == max(x[i - 3 : i + 4])]


def shifted_stores(x):
    out = np.zeros(len(x) + 1)
    for i in range(len(x)):
        out[i + 1] = out[i] + x[i]
    return out


def quartiles(x):
    return [np.percentile(x[i : i + WIDTH], 25) + np.median(x[: i + 1]) for i in range(len(x))]


@pytest.mark.parametrize(
    "function", [trailing_medians, centred, running, peaks, shifted_stores, quartiles]
)
def test_windows_match_python(function):
    assert_matches(function, ROWS)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int16"])
def test_medians_of_windows_with_nan_and_ties(dtype):
    values = np.random.default_rng(0).choice([np.nan, -np.inf, -1, 0, 2, 2, 3, 5, 7, 9], 300)
    values = np.nan_to_num(values, neginf=-9) if dtype == "int16" else values
    assert_matches(trailing_medians, sr.Array.from_lengths(values.astype(dtype), [100] * 3))


@pytest.mark.parametrize("schedule", ["split", "lanes"])
def test_a_constant_width_changes_no_bit(schedule):
    def folds(window):
        return window.sum(), window.max(), window.min()

    def fixed(x):
        return [folds(x[i : i + 11])[k] for i in range(len(x) - 10) for k in (0, 1, 2)]

    def given(x, *, width):
        return [folds(x[i : i + width])[k] for i in range(len(x) - 10) for k in (0, 1, 2)]

    values = np.random.default_rng(1).normal(size=400)
    values[50:70], values[70:90:2], values[71:90:2], values[200] = -0.0, 0.0, -0.0, np.nan
    rows = sr.Array.from_lengths(values, [100] * 4)
    with using(schedule=schedule):
        got, want = sr.rowwise(fixed)(rows), sr.rowwise(given)(rows, width=11)
    assert repr(got.tolist()) == repr(want.tolist())


@pytest.mark.parametrize("dtype", ["float32", "float64", "int64"])
def test_folds_of_points(dtype):
    def measures(points):
        return np.sum(points * points, axis=1), points.max(axis=1), np.any(points > 9, axis=1)

    assert_matches(measures, ragged(dtype, inner=(3,)))


def test_a_whole_window_has_no_loop():
    assert sr.rowwise(peaks).ir(ROWS).count("loop") <= 1


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_compared_roots_keep_their_answers(dtype):
    def tests(length):
        return length < 0.4, length <= 0.4, length > 0.4, length >= 0.4

    def compared(x, y):
        return tests(np.sqrt(x)), tests(np.hypot(np.sqrt(np.abs(x) / 2), y))

    odd = [0, -0.0, -1, math.inf, -math.inf, math.nan, 1e-30, 1e30]
    near = np.array(0.16, dtype) + np.arange(-8, 9).astype(dtype) * np.spacing(
        np.array(0.16, dtype)
    )
    x, y = (
        each.ravel().astype(dtype)
        for each in np.meshgrid([*near, *odd], [*np.sqrt(near / 2), *odd])
    )
    lengths = sr.jit(lambda x, y: (np.sqrt(x), np.hypot(np.sqrt(np.abs(x) / 2), y)))(x, y)
    for got, length in zip(sr.jit(compared)(x, y), lengths):
        np.testing.assert_array_equal(list(map(np.asarray, got)), tests(np.asarray(length)))
