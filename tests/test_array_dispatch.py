"""Operators, methods and NumPy's functions reach the tables of `dispatch`."""

import operator

import numpy as np
import pytest

import serrate as sr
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
    for function, name in [(np.fft.fft, "fft"), (np.gcd.reduce, "gcd.reduce")]:
        with pytest.raises(TypeError, match=f"{name}` does not take"):
            function(X)


def test_dense_numbers_go_to_numpy_where_there_is_no_op():
    plain = np.arange(6.0).reshape(2, 3)
    x, w = array(plain), np.ones(3)
    w -= 0.5 * x[1]
    assert type(w) is np.ndarray and w.tolist() == [-0.5, -1, -1.5]
    for call in (
        lambda a: np.vstack([a, a[0]]),
        lambda a: np.fft.fft(a),
        lambda a: np.subtract.outer(a, a),
        lambda a: np.quantile(a, 0.3, method="lower"),
        lambda a: np.sum(a, 0, out=np.empty(3)),
        lambda a: a.T.reshape(-1),
    ):
        assert np.array_equal(call(x), call(plain))
    assert sr.jit(lambda a: a.T.reshape(-1))(x).tolist() == [0, 3, 1, 4, 2, 5]
    assert not hasattr(X, "T")
    with pytest.raises(TypeError, match="does not take"):
        np.vstack([x, array([1.0, None, 2.0])])


def test_numpy_cannot_write_to_a_dense_array():
    x = array(np.zeros(2))
    for write in (
        lambda: np.add(x, 1, out=x),
        lambda: np.add.at(x, [0], 1),
        lambda: np.copyto(x, 1),
        lambda: x.fill(1),
    ):
        with pytest.raises((TypeError, ValueError)):
            write()
    assert x.tolist() == [0, 0]


def test_scipy_minimises_with_our_gradient():
    optimize = pytest.importorskip("scipy.optimize")
    loss = sr.value_and_grad(lambda w: np.sum((w - np.array([1.0, 2.0])) ** 2))
    for method in ("BFGS", "L-BFGS-B", "CG", "TNC", "SLSQP"):
        found = optimize.minimize(loss, np.zeros(2), jac=True, method=method)
        np.testing.assert_allclose(found.x, [1, 2], 1e-4)


def test_shape_functions():
    assert (np.shape(X), np.ndim(X), np.size(X)) == ((2, None), 2, 3)
