"""Reductions on every axis of ragged layouts, against NumPy on the elements behind each result."""

import itertools
from collections import defaultdict

import numpy as np
import pytest
from layouts import DTYPES, LAYOUTS, assert_equal, elements, random_array
from support import assert_same

import serrate as sr

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

NAMES = ("sum", "prod", "min", "max", "any", "all", "count_nonzero", "mean", "var", "std")


def reduce_all(x, axis, keepdims):
    def by(function):
        return function(x, axis=axis, keepdims=keepdims)

    folds = by(np.sum), by(np.prod), by(np.min), by(np.max), by(np.any), by(np.all)
    return *folds, by(np.count_nonzero), by(np.mean), by(np.var), by(np.std)


def on_group(name, values):
    if len(values) or name not in ("min", "max"):
        return np.asarray(getattr(np, name)(values))
    kind = values.dtype.kind
    ends = (-np.inf, np.inf) if kind == "f" else (0, 1)
    if kind in "iu":
        ends = np.iinfo(values.dtype).min, np.iinfo(values.dtype).max
    return np.array(ends[name == "min"], values.dtype)


def groups(x, axes, keepdims):
    found = defaultdict(dict)
    for index, value in elements(x).items():
        key = [0 if k in axes else i for k, i in enumerate(index) if keepdims or k not in axes]
        found[tuple(key)][index] = value
    return found


def assert_reduces(name, got, x, axes, keepdims):
    behind, results = groups(x, axes, keepdims), elements(got)
    assert behind.keys() <= results.keys()
    for index, result in results.items():
        want = on_group(name, np.array(list(behind[index].values()), x.dtype))
        assert got.dtype == want.dtype, name
        assert_same(result, want, 1e-4 if want.dtype == np.float32 else 1e-9)


def is_tested(inner, axes):
    """Each single axis; all of them; and, for the smaller layouts, each pair."""
    return len(axes) in (1, len(inner) + 1) or (len(inner) == 2 and inner[0] is None)


CASES = [
    (inner, axes)
    for inner in LAYOUTS
    for count in range(1, len(inner) + 2)
    for axes in itertools.combinations(range(len(inner) + 1), count)
    if is_tested(inner, axes)
]


@pytest.mark.parametrize("k", range(len(CASES)), ids=[str(case) for case in CASES])
def test_every_axis(k):
    (inner, axes), keepdims = CASES[k], k % 3 == 1
    x = random_array(k, inner, DTYPES[k % len(DTYPES)])
    if x.dtype.itemsize == 8 and x.dtype.kind != "f":  # float sums of extremes depend on order
        x = np.clip(x, -99, 99)
    compiled = sr.jit(lambda x: reduce_all(x, axes, keepdims))
    for name, got in zip(NAMES, compiled(x), strict=True):
        assert_reduces(name, got, x, axes, keepdims)


@pytest.mark.parametrize(
    ("inner", "axis"), [(inner, k) for inner in LAYOUTS[:4] for k in range(len(inner) + 1)]
)
def test_eager_argmax(inner, axis):
    x = random_array(axis, inner, "float64")
    behind = groups(x, (axis,), False)
    for index, got in elements(sr.argmax(x, axis=axis)).items():
        places, values = [i[axis] for i in behind[index]], list(behind[index].values())
        assert got == (places[np.argmax(values)] if values else -1)


@pytest.mark.parametrize("axis", [None, 0, 1, -1, (0, 2)])
def test_dense_arrays(axis):
    x = random_array(0, (3, 4), "int16")
    got = sr.jit(lambda x: reduce_all(x, axis, True))(x)
    for result, want in zip(got, reduce_all(x, axis, True), strict=True):
        assert_equal(result, want, 1e-12)


def test_no_rows():
    x = sr.array([[1.0]])[:0]
    assert (sr.sum(x, axis=1).tolist(), sr.sum(x, axis=0).tolist(), sr.sum(x)) == ([], [], 0)


def test_bad_axes_and_empty_dense_arrays():
    with pytest.raises(np.exceptions.AxisError):
        sr.sum(sr.array([[1]]), axis=2)
    with pytest.raises(ValueError, match="zero-size"):
        sr.max(np.zeros((2, 0)), axis=1)
