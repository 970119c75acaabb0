"""A compiled function as a Python object: copies, pickles, tracebacks, and what results share."""

import copy
import pickle
import random
import traceback

import numpy as np
import pytest

import serrate as sr

ROWS = sr.array([[1.0, 2.0], [3.0], []])


@sr.jit
def doubled(x):
    return 2 * x


@sr.rowwise
def first(row):
    return row[0]


@sr.rowwise
def noise(row):
    return random.random()


def length(row):
    return len(row)


class Scaler:
    def __init__(self, factor):
        self.factor = factor

    @sr.jit
    def scaled(self, x):
        return self.factor * x


def through_pickle(value):
    return pickle.loads(pickle.dumps(value))


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, through_pickle])
def test_copies_and_pickles(clone):
    unnamed, method = sr.rowwise(length), Scaler(3).scaled
    doubled(ROWS), unnamed(ROWS), method(ROWS)
    assert clone(doubled) is doubled
    assert clone(Scaler.scaled) is Scaler.scaled
    assert clone(unnamed)(ROWS).tolist() == [2, 1, 0]
    assert clone(method)(ROWS).tolist() == [[3, 6], [9], []]


def test_a_local_function_can_be_deep_copied():
    function = sr.rowwise(lambda row: len(row))
    function(ROWS)
    assert copy.deepcopy({"f": function})["f"](ROWS).tolist() == [2, 1, 0]


@pytest.mark.parametrize(
    ("function", "arg", "cls", "frames"),
    [
        (first, ROWS, IndexError, ["first"]),
        (sr.jit(lambda x: x[7]), ROWS, IndexError, []),
        (first, np.zeros((2, 2), np.float16), TypeError, []),
        (noise, ROWS, sr.CompileError, []),
        (noise.explain, ROWS, sr.CompileError, []),
        (noise.ir, ROWS, sr.CompileError, []),
        (noise.assembly, ROWS, sr.CompileError, []),
    ],
)
def test_a_traceback_has_only_the_users_frames(function, arg, cls, frames):
    with pytest.raises(cls) as caught:
        function(arg)
    assert [frame.name for frame in traceback.extract_tb(caught.tb)][1:] == frames
    assert "During handling" not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("function", [doubled, np.exp, sr.rowwise(lambda row: row + 1)])
def test_a_result_with_its_inputs_row_lengths_has_its_offsets(function):
    assert function(ROWS).layout.axes[0] is ROWS.layout.axes[0]
