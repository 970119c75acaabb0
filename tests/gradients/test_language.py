"""The float functions among the language tests, against finite differences."""

import importlib
import inspect
import sys
from pathlib import Path

import numpy as np
import pytest
from programs.cases import CASES, draw_all, outcome
from programs.test_programs import REFUSED, batch
from support import ragged

import serrate as sr
from gradients.finite import assert_gradient, flat, is_float, like

sys.path.append(str(Path(__file__).parents[1] / "frontend"))
TOPICS = "language functions classes containers numbers exceptions aliasing"
LANGUAGE = [
    pytest.param(*case, id=case[0].__name__)
    for topic in TOPICS.split()
    for case in importlib.import_module(f"test_{topic}").CASES.of_floats
    if "round(" not in inspect.getsource(case[0])  # steps finer than those of the differences
]


def without_ties(values):
    """The tests' floats are eighths, which would put most results on a kink."""
    if not is_float(values):
        return values
    return like(values, flat(values) + np.random.default_rng(0).uniform(0, 0.01, flat(values).size))


@pytest.mark.parametrize(("function", "dtypes", "data"), LANGUAGE)
def test_language(function, dtypes, data):
    args = [without_ties(ragged(dtype, seed=seed, **data)) for seed, dtype in enumerate(dtypes)]
    assert_gradient(sr.rowwise(function), *args)


def has_floats(case):
    return any(getattr(arg, "dtype", None) == np.float64 for arg in draw_all(case)[0])


PROGRAMS = [case for case in CASES if case.fn.__name__ not in REFUSED and has_floats(case)]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("case", PROGRAMS, ids=lambda case: case.fn.__name__)
def test_programs(case):
    rows = [row for row in draw_all(case)[:24] if not isinstance(outcome(case, row), Exception)]
    args = batch(case.inputs, rows) if case.mode == "rowwise" else rows[0]
    function = sr.rowwise(case.fn) if case.mode == "rowwise" else case.fn
    assert_gradient(function, *map(without_ties, args), **case.shared)
