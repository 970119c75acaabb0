"""Operators, methods and NumPy's functions reach the tables of `dispatch`."""

import operator

import numpy as np
import pytest

from serrate.array import array
from serrate.array.dispatch import NUMPY, OPS

X = array([[1, 2], [3]])


def echo(*args, **kwargs):
    return args, kwargs


@pytest.mark.parametrize(
    ("python", "ufunc"),
    [
        (operator.sub, np.subtract),
        (operator.pow, np.power),
        (operator.lshift, np.left_shift),
        (operator.matmul, np.matmul),
        (divmod, np.divmod),
    ],
)
def test_operators_in_either_order(monkeypatch, python, ufunc):
    monkeypatch.setitem(NUMPY, ufunc, echo)
    for other in (2, np.float32(2), np.ones(2), [1, 2]):
        assert python(X, other)[0][0] is X
        assert python(other, X)[0][1] is X


def test_augmented_assignment_rebinds(monkeypatch):
    monkeypatch.setitem(NUMPY, np.add, lambda a, b: "sum")
    x = X
    x += 1
    assert x == "sum" and X.tolist() == [[1, 2], [3]]


def test_keywords_are_passed_on(monkeypatch):
    for function in (np.abs, np.sum):
        monkeypatch.setitem(NUMPY, function, echo)
        assert function(X, dtype=int)[1] == {"dtype": int}
        with pytest.raises(TypeError, match="out="):
            function(X, out=np.ones(3))
    monkeypatch.setitem(OPS, "mean", echo)
    assert X.mean(1, keepdims=True) == ((X, 1), {"keepdims": True})


def test_other_indices_go_to_getitem(monkeypatch):
    monkeypatch.setitem(OPS, "getitem", lambda x, key: key)
    for key in ((0, 1), [0], None, ..., True, np.array([0]), X):
        assert X[key] is key


def test_what_is_missing_is_a_type_error():
    for function, name in [(np.fft.fft, "fft"), (np.add.reduce, "add.reduce")]:
        with pytest.raises(TypeError, match=f"{name}` does not take"):
            function(X)


def test_shape_functions():
    assert (np.shape(X), np.ndim(X), np.size(X)) == ((2, None), 2, 3)
