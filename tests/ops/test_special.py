"""Special functions against SciPy, and the elementwise ops that NumPy lacks."""

import math

import numpy as np
import pytest
from layouts import DTYPES, LAYOUTS, assert_equal, awkward, flat, random_array

import serrate as sr

special = pytest.importorskip("scipy.special")
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

NAMES = ["erf", "erfc", "gammaln", "digamma", "expit", "log_expit", "logit", "ndtr", "log_ndtr"]


@pytest.mark.parametrize("name", NAMES)
def test_scipys_ufuncs_dispatch_and_agree(name):
    rng, function = np.random.default_rng(0), getattr(special, name)
    edges = [0.0, -0.0, np.inf, -np.inf, np.nan, 1e-300, -1e-300, 1e300, -1e300, -(2.0**53)]
    values = np.concatenate([edges, np.arange(-30, 30, 0.5), rng.normal(0, 6, 4000)])
    for dtype, tolerance in (("float64", 1e-11), ("float32", 1e-5)):
        x = values.astype(dtype)
        got = flat(function(sr.Array.from_lengths(x, [3, 0, len(x) - 3])))
        assert got.dtype == dtype
        np.testing.assert_allclose(got, function(x.astype(float)).astype(dtype), tolerance, 1e-37)


@pytest.mark.parametrize("name", ["xlogy", "xlog1py"])
def test_products_with_logarithms(name):
    edges = np.array([0, -0.5, -1, -2, 1, 3, np.inf, -np.inf, np.nan])
    function, x = getattr(special, name), edges[:, None]
    np.testing.assert_allclose(function(sr.array(x), edges), function(x, edges), 1e-15)
    slopes = sr.grad(lambda x, y: np.sum(function(x, y)), (0, 1))(np.zeros(2), edges[[5, 2]])
    np.testing.assert_allclose(slopes, [[function(1, 3), 0], [0, 0]])


def test_softmax_in_compiled_code():
    both = sr.jit(lambda x: (special.softmax(x, axis=1), special.log_softmax(x, axis=1)))
    shares, logs = both(sr.array([[1.0, 2.0], []]))
    np.testing.assert_allclose([shares[0], np.exp(logs[0])], [special.softmax([1, 2])] * 2)


def test_accuracy_beside_the_zeros():
    mpmath = pytest.importorskip("mpmath")
    gaps = np.outer([-1, 1], 10.0 ** -np.arange(1, 16)).ravel()
    x = np.concatenate(
        [np.add.outer([1, 2, 1.4616321449683622], gaps).ravel(), np.arange(3, 99) / 7]
    )
    with mpmath.workdps(40):
        for ours, exact in ((sr.gammaln, mpmath.loggamma), (sr.digamma, mpmath.digamma)):
            np.testing.assert_allclose(ours(x).tolist(), [float(exact(v)) for v in x], 4e-15)


def test_scipy_in_compiled_code():
    x = sr.array([[1, 2], [], [3]], dtype="int8")
    rows = sr.rowwise(lambda row: special.expit(row).sum() + special.psi(len(row) + 1))
    np.testing.assert_allclose(rows(x).tolist(), rows.reference(x).tolist())


@pytest.mark.parametrize("source", DTYPES)
def test_saturate_cast(source):
    wide = [-1e300, -(2.0**63), -(2.0**31) - 300, 127.5, 255.5, 2.0**31, 2.0**63, 2.0**64, 1e300]
    values = awkward(np.random.default_rng(0), source, 200)
    values = np.append(values, np.array(wide).astype(source)) if "float" in source else values
    targets = tuple(DTYPES[1:])

    def clamped(value, dtype):
        if "float" in dtype:
            largest = float(np.finfo(dtype).max)
            return np.clip(float(value), -largest, largest)
        return (
            0
            if math.isnan(value)
            else int(min(max(value, np.iinfo(dtype).min), np.iinfo(dtype).max))
        )

    results = sr.jit(lambda x: [sr.saturate_cast(x, dtype) for dtype in targets])(values)
    for got, dtype in zip(results, targets, strict=True):
        assert_equal(flat(got), np.array([clamped(v, dtype) for v in values.tolist()], dtype))


def extras(x, y):
    parts = np.real(x), np.imag(x), np.conj(x), np.angle(x), np.angle(x, deg=True)
    ours = sr.rsqrt(x), sr.squared_difference(x, y), sr.divide_no_nan(x, y), sr.truncatediv(x, y)
    return *parts, *ours, sr.add_n([x, y, x]), sr.stop_gradient(x)


@pytest.mark.parametrize(("k", "dtype"), [*enumerate(["int32", "uint64", "float32", "float64"])])
def test_ops_beyond_numpy(k, dtype):
    first = random_array(k, LAYOUTS[k], dtype, 30)
    second = random_array(k, LAYOUTS[k], dtype, 30, lambda *args: awkward(*args)[::-1])
    x, y = flat(first), flat(second)
    towards_zero = np.trunc(x / y) if "float" in dtype else (x - np.fmod(x, y)) // y
    wanted = x.real, x.imag, np.conj(x), np.angle(x), np.angle(x, deg=True), 1 / np.sqrt(x)
    wanted += np.square(x - y), np.where(y == 0, 0, x / y), towards_zero, x + y + x, x
    for got, want in zip(sr.jit(extras)(first, second), wanted, strict=True):
        assert got.shape == first.shape
        assert_equal(flat(got), want, 1e-6)


def test_check_numerics_names_the_row():
    with pytest.raises(ValueError, match=r"\{loss\}: `x` holds inf") as raised:
        sr.check_numerics(sr.array([[1.0], [], [2.0, np.inf]]), "{loss}")
    assert "row 2" in raised.value.__notes__[0]
