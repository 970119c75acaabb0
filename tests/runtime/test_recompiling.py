"""A function is staged once a signature, and compiled once for each kind of rows that it meets."""

from collections import Counter

import numpy as np
import pytest
from kernels import BATCHES, batch, rows, softmax
from support import assert_same

import serrate as sr
from serrate.backend.schedule import Rows
from serrate.runtime import compiled, executable


@pytest.fixture
def counts(monkeypatch):
    """How often a function was staged, and how often machine code was made or fetched."""
    counts = Counter()

    def count(module, name, label):
        function = getattr(module, name)

        def counting(*args, **kwargs):
            counts[label] += 1
            return function(*args, **kwargs)

        monkeypatch.setattr(module, name, counting)

    count(compiled, "stage_call", "staged")
    count(executable, "cached", "compiled")
    return counts


def count_above(row, floor, step=1):
    count = 0
    for value in row:
        if value > floor:
            count += step
    return count


def test_new_lengths_do_not_recompile(counts):
    function = sr.jit(softmax.function)
    for lengths in ([3, 4], [1], [1, 1], [0], [], [5] * 1000, [900, 0, 2], [8] * 8):
        assert function(rows("float32", lengths)).lengths().tolist() == lengths
    assert counts == {"staged": 1, "compiled": 1}


def test_each_kind_of_rows_compiles_once_on_first_use(counts):
    function = sr.rowwise(count_above)
    for name, lengths in BATCHES.items():
        function(batch("float64", name), 0.0)
        function(rows("float64", np.array(lengths) + 1), 0.0)
    assert counts == {"staged": 1, "compiled": len(Rows)}


def test_slices_do_not_recompile(counts):
    function, x = sr.rowwise(count_above), rows("float64", [3] * 20)
    for part in (x, x[5:], x[:1], x[7:9], x[3:3]):
        assert function(part, 0.0).tolist() == [count_above(row, 0.0) for row in part.tolist()]
    assert counts == {"staged": 1, "compiled": 1}


def test_new_scalar_arguments_do_not_recompile(counts):
    function, x = sr.rowwise(count_above), rows("float64", [3, 0, 9])
    for floor, step in [(0.5, 2), (0.0, 1), (-1.0, 0), (1.0, -7), (np.inf, 1 << 40)]:
        assert_same(function(x, floor, step=step), function.reference(x, floor, step=step))
    assert counts == {"staged": 1, "compiled": 1}


def test_new_captured_scalars_do_not_recompile(counts):
    scale = 0.0
    function, x = sr.jit(lambda x: x * scale), sr.array([[1.0], [], [2.0]])
    for step in range(4):
        scale = step / 2
        assert function(x).tolist() == [[scale], [], [2 * scale]]
    assert counts == {"staged": 1, "compiled": 1}


def test_each_dtype_compiles_once(counts):
    function = sr.rowwise(count_above)
    for dtype in ["float32", "int16"] * 2:
        function(rows(dtype, [2, 3]), 0)
    assert counts == {"staged": 2, "compiled": 2}
