"""Rows of points, whose few coordinates lie side by side."""

import numpy as np
import pytest
from guard_pages import guarded
from support import assert_matches, assert_same, ragged, using

import serrate as sr

LENGTHS = {"short": [3, 1, 2, 9, 1] * 8, "medium": [1, 2, 70, 33, 8, 25, 17] * 6}


def steps(points):
    return np.sum((points[1:] - points[:-1]) ** 2, axis=1)


def centred(points):
    return points * len(points) - points.sum(axis=0)


def extent(points):
    return points.max(axis=0) - points.min(axis=0)


def followed(points):
    track, place = np.zeros_like(points), points[0].copy()
    for i in range(1, len(points)):
        place = np.maximum(place - 1, points[i])
        track[i] = place
    return track


@pytest.mark.parametrize("function", [steps, centred, extent, followed])
@pytest.mark.parametrize(
    ("rows", "width", "dtype", "schedule"),
    [("short", 3, "f8", ""), ("medium", 3, "f4", ""), ("medium", 2, "i8", "lanes")],
)
def test_the_answer_is_numpys(function, rows, width, dtype, schedule):
    points = ragged(dtype, LENGTHS[rows], inner=(width,), low=-4, high=4)
    with using(schedule=schedule):
        assert assert_matches(function, guarded(points, "end")) is None


def test_slices_of_rows_of_points_are_fused():
    path = sr.jit(lambda p: np.sum(np.sum(np.abs(p[:, 1:] - p[:, :-1]), axis=2), axis=1))
    points = ragged("f8", [0, *LENGTHS["medium"]], inner=(3,))
    assert_same(path(points), [np.abs(np.diff(np.asarray(p), axis=0)).sum() for p in points])
    assert "concat" not in path.ir(points)


def test_all_coordinates_are_reduced_in_one_loop():
    text = sr.jit(lambda p: np.sum(p, axis=1)).ir(ragged("f8", inner=(3,)))
    assert text.count("loop") == 1 and text.index("loop") < text.index("< 3")
