"""The float functions among the language tests, against finite differences."""

import importlib
import inspect
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
from programs.cases import CASES, draw_all, outcome
from programs.test_programs import REFUSED, batch
from support import ragged

import serrate as sr
from gradients.finite import all_floats, assert_gradient, flat, is_float, like

sys.path.append(str(Path(__file__).parents[1] / "frontend"))
TOPICS = "language functions classes containers numbers exceptions aliasing"
# The functions whose floats are constant between jumps, so that the right gradient is zero.
LEVEL = """amortization_schedule default_binds_list_branch dict_or_empty internal_rate_of_return
    permutation_entropy"""


def without_ties(values):
    """The tests' floats are eighths, which would put most results on a kink."""
    if not is_float(values):
        return values
    return like(values, flat(values) + np.random.default_rng(0).uniform(0, 0.01, flat(values).size))


def language_calls():
    for topic in TOPICS.split():
        for function, dtypes, data in importlib.import_module(f"test_{topic}").CASES.of_floats:
            if "round(" not in inspect.getsource(function):  # steps finer than the differences'
                args = [ragged(dtype, seed=seed, **data) for seed, dtype in enumerate(dtypes)]
                yield sr.rowwise(function), args, {}


def program_calls():
    for case in CASES:
        rows = draw_all(case)[:24]
        has_floats = any(getattr(arg, "dtype", None) == np.float64 for arg in rows[0])
        if has_floats and case.fn.__name__ not in REFUSED:
            rows = [row for row in rows if not isinstance(outcome(case, row), Exception)]
            if case.mode == "rowwise":
                yield sr.rowwise(case.fn), batch(case.inputs, rows), case.shared
            else:
                largest = max(rows, key=lambda row: sum(map(np.size, row)))
                yield sr.jit(case.fn), largest, case.shared


def giving_floats(calls):
    """Those for which CPython gives a float."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return [
            pytest.param(function, args, kwargs, id=function.__name__)
            for function, args, kwargs in calls
            if all_floats(function.reference(*args, **kwargs)).size
        ]


LANGUAGE, PROGRAMS = giving_floats(language_calls()), giving_floats(program_calls())


def test_the_walk_finds_the_functions():
    assert len(LANGUAGE) >= 40 and len(PROGRAMS) >= 40


@pytest.mark.parametrize(("function", "args", "kwargs"), [*LANGUAGE, *PROGRAMS])
def test_against_finite_differences(function, args, kwargs):
    sloping = assert_gradient(function, *map(without_ties, args), **kwargs)
    assert sloping or function.__name__ in LEVEL.split()
