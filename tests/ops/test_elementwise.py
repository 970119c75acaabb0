"""Elementwise ops against NumPy on the flat values."""

import numpy as np
import pytest
from layouts import DTYPES, LAYOUTS, assert_equal, awkward, elements, flat, random_array

import serrate as sr

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def binary(x, y):
    arithmetic = x + y, x * y, x / y, x // y, x % y, np.fmod(x, y)
    comparisons = x == y, x != y, x < y, x <= y, x > y, x >= y, np.logical_xor(x, y)
    choices = np.maximum(x, y), np.minimum(x, y), np.fmax(x, y), np.where(x > 1, x, y)
    return *arithmetic, *comparisons, *choices, np.clip(x, y, 3)


def bitwise(x, y):
    return x - y, x & y, x | y, x ^ y, x << y, x >> y, ~x, np.gcd(x, y), np.lcm(x, y), x**3


def unary(x):
    rounded = np.floor(x), np.ceil(x), np.trunc(x), np.round(x, 1), np.round(x, -1)
    tests = np.isnan(x), np.isinf(x), np.isfinite(x), np.logical_not(x), x < -1, x == 300
    others = -x, abs(x), np.sign(x), np.square(x), np.nan_to_num(x), np.ones_like(x)
    return *rounded, *tests, *others, x + 1, x * 0.5, x**2, x.astype(np.float32), x.astype(bool)


def maths(x):
    powers = np.sqrt(x), np.exp(x), np.log(x), np.log1p(x), x**0.5, x**-1, 2**x, np.cbrt(x)
    return *powers, np.sin(x), np.arctan2(x, 2), np.tanh(x), np.logaddexp(x, 1), np.heaviside(x, 3)


def assert_as_on_values(function, *arrays, tolerance=0.0):
    for got, want in zip(sr.jit(function)(*arrays), function(*map(flat, arrays)), strict=True):
        assert got.shape == arrays[0].shape and elements(got).keys() == elements(arrays[0]).keys()
        assert_equal(flat(got), want, tolerance)


def pair(k, first, second):
    """Two arrays with equal lengths, but offsets of their own."""
    inner = LAYOUTS[k % len(LAYOUTS)]

    def values(seed):
        return lambda _, dtype, count: awkward(np.random.default_rng(seed), dtype, count)

    return (random_array(k, inner, dtype, 20, values(j)) for j, dtype in enumerate((first, second)))


@pytest.mark.parametrize("k", range(len(DTYPES)))
def test_binary_ops_promote(k):
    assert_as_on_values(binary, *pair(k, DTYPES[k], DTYPES[(5 * k + 9) % len(DTYPES)]))


def test_uint64_against_int64():
    assert_as_on_values(binary, *pair(0, "uint64", "int64"))


@pytest.mark.parametrize("dtypes", [("int8", "int8"), ("uint16", "int32"), ("uint64", "uint8")])
def test_bitwise_ops(dtypes):
    assert_as_on_values(bitwise, *pair(1, *dtypes))


@pytest.mark.parametrize(("k", "dtype"), list(enumerate(["int16", "uint32", "float32", "float64"])))
def test_unary_ops(k, dtype):
    x = random_array(k, LAYOUTS[k], dtype, 20, lambda *a: np.minimum(awkward(*a), 999))
    assert_as_on_values(unary, np.maximum(x, -999) if dtype == "int16" else x)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_math_functions(dtype):
    x = random_array(0, (None,), dtype, 90)
    assert_as_on_values(maths, x, tolerance=8 * float(np.finfo(dtype).eps))


@pytest.mark.parametrize("inner", LAYOUTS)
def test_eager_broadcasting_of_a_value_for_each_row(inner):
    x = random_array(3, inner, "int32")
    per_row = np.arange(len(x)).reshape(-1, *[1] * len(inner))
    assert elements(per_row - x) == {index: index[0] - v for index, v in elements(x).items()}


def test_a_dense_inner_axis_broadcasts():
    x = random_array(4, (None, 2), "float64")
    assert_equal((x * [2, 3]).flat_values, np.asarray(x.flat_values) * [2, 3])


def test_like_ops_keep_the_rows():
    x = sr.array([[1, 2], [], [3]])
    assert np.full_like(x, 2.5).tolist() == [[2, 2], [], [2]]
    assert sr.zeros_like(x, dtype=bool).tolist() == [[False, False], [], [False]]


def test_mismatched_rows_name_the_row():
    with pytest.raises(ValueError, match="row lengths differ") as caught:
        sr.array([[1], [2, 3], [4]]) + sr.array([[1], [2], [3, 4]])
    assert "row 1" in " ".join(caught.value.__notes__)


def test_one_value_a_row_needs_an_axis():
    with pytest.raises(ValueError, match=r"\[:, None\]"):
        sr.array([[1, 2], [3]]) + np.array([1, 2])


def test_wrong_dtypes():
    with pytest.raises(TypeError, match=r"bitwise_and.*float64"):
        sr.array([[1.5]]) & 1
    with pytest.raises(OverflowError, match="300"):
        sr.array([[1]], np.int8) + 300
