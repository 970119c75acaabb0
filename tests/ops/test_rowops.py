"""Each row op against NumPy applied to one row at a time, on random layouts."""

import itertools

import numpy as np
import pytest
from layouts import DTYPES, flat, random_array
from support import assert_same

import serrate as sr

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

# The axes after the first, the axis to work along, and the dtype.
CASES = [
    ((None,), 1, "float32"),
    ((None,), 1, "uint64"),
    ((None, None), 2, "float64"),
    ((None, 2), 1, "int8"),
    ((None, 3), 2, "float32"),
    ((None, 1), 1, "int64"),
    ((1, None), 2, "uint32"),
    ((2, None), 2, "int16"),
]
LAST = [case for case in CASES if case[0][-1] is None]


def arrays(inner, dtype):
    return [random_array(seed, inner, dtype, rows) for seed, rows in enumerate((0, 1, 7, 30))]


def by_rows(function, depth, *operands):
    """`function` of the dense items `depth` levels down, as nested lists."""
    if depth == 0:
        return np.asarray(function(*map(np.asarray, operands))).tolist()
    rows = range(len(operands[0]))
    return [by_rows(function, depth - 1, *(x[i] for x in operands)) for i in rows]


def assert_rows(got, function, depth, *operands, tolerance=0.0):
    assert_same(got.tolist(), by_rows(function, depth, *operands), tolerance)


def falling(a):
    """The stable descending order along axis 0, with NaN last."""
    return np.argsort(-a if a.dtype.kind == "f" else ~a, 0, stable=True)


def softmax(a):
    a = a if a.dtype.kind == "f" else a.astype(float)
    powers = np.exp(a - a.max(0, initial=-np.inf))
    return powers / powers.sum(0)


def log_softmax(a):
    a = a if a.dtype.kind == "f" else a.astype(float)
    peak = a.max(0, initial=-np.inf)
    shifted = a - np.where(np.isfinite(peak), peak, 0)
    return shifted - np.log(np.exp(shifted).sum(0))


def quantile(a, q):
    a = a if a.dtype.kind == "f" else a.astype(float)
    return np.quantile(a, q, 0) if len(a) else np.full(a.shape[1:], np.nan)


@pytest.mark.parametrize(("inner", "axis", "dtype"), CASES)
def test_sorts(inner, axis, dtype):
    for x in arrays(inner, dtype):
        assert_rows(sr.sort(x, axis), lambda a: np.sort(a, 0, stable=True), axis, x)
        assert_rows(sr.argsort(x, axis, True), falling, axis, x)
        assert sr.sort(x, axis).shape == x.shape


@pytest.mark.parametrize(("inner", "axis", "dtype"), CASES)
def test_scans(inner, axis, dtype):
    every = sr.jit(lambda x: (x.cumsum(axis), np.cumprod(x, axis), np.diff(x, 2, axis)))
    for x in arrays(inner, dtype):
        sums, products, differences = every(x)
        assert_rows(sums, lambda a: np.cumsum(a, 0), axis, x)
        assert_rows(products, lambda a: np.cumprod(a, 0), axis, x)
        assert_rows(differences, lambda a: np.diff(a, 2, 0), axis, x)
        assert sums.dtype == np.cumsum(flat(x)).dtype


@pytest.mark.parametrize(("inner", "axis", "dtype"), CASES[::2] + CASES[3:4])
def test_softmax_and_quantiles(inner, axis, dtype):
    for x in arrays(inner, dtype):
        assert_rows(sr.softmax(x, axis), softmax, axis, x, tolerance=1e-5)
        assert_rows(sr.log_softmax(x, axis), log_softmax, axis, x, tolerance=1e-5)
        assert_rows(sr.median(x, axis), lambda a: np.median(a, 0), axis, x)
        assert_rows(sr.quantile(x, 0.3, axis), lambda a: quantile(a, 0.3), axis, x, tolerance=1e-6)


@pytest.mark.parametrize(("inner", "axis", "dtype"), LAST)
def test_top_k_and_unique(inner, axis, dtype):
    def top(a):
        return len(a) - 1 - np.argsort(a[::-1], stable=True)[::-1][:3]

    for x in arrays(inner, dtype):
        values, indices = sr.top_k(x, 3)
        assert_rows(indices, top, axis, x)
        assert_rows(values, lambda a: a[top(a)], axis, x)
        for k, got in enumerate(sr.unique(x, True, True, True, axis)):
            assert_rows(got, lambda a, k=k: np.unique(a, True, True, True)[k], axis, x)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_sorts_falling(dtype):
    x = random_array(3, (None,), dtype, 40)
    assert_rows(sr.sort(x, descending=True), lambda a: a[falling(a)], 1, x)


@pytest.mark.parametrize(
    ("own", "other"), [("float32", "float64"), ("int8", "int64"), ("int64", "uint64")]
)
def test_searching(own, other):
    for seed, rows in enumerate((0, 1, 30)):
        x, y = random_array(seed, (None,), own, rows), random_array(seed + 9, (None,), other, rows)
        a, everything, tests = sr.sort(x), np.sort(flat(x)), flat(y)
        for side in ("left", "right"):
            assert_rows(
                sr.searchsorted(a, y, side), lambda r, v, s=side: r.searchsorted(v, s), 1, a, y
            )
        assert_rows(sr.searchsorted(a, 2), lambda r: r.searchsorted(2), 1, a)
        assert_rows(sr.searchsorted(everything, y), everything.searchsorted, 1, y)
        assert_rows(sr.isin(x, y, axis=-1), lambda r, t: (r[:, None] == t).any(1), 1, x, y)
        assert_rows(sr.isin(x, y), lambda r, t=tests: (r[:, None] == t).any(1), 1, x)


@pytest.mark.parametrize(("dtype", "scale"), [("int64", 1), ("int64", 1 << 50), ("float32", 1)])
def test_isin_with_many_tests(dtype, scale):
    rng = np.random.default_rng(0)
    values, tests = ((rng.integers(-n, n, 900) * scale).astype(dtype) for n in (999, 500))
    x, t = (sr.Array.from_lengths(v, [300, 0, 5, 595]) for v in (values, tests))
    assert np.array_equal(flat(sr.isin(x, tests, invert=True)), ~np.isin(values, tests))
    assert_rows(sr.isin(x, t, axis=1), np.isin, 1, x, t)


def members(tuples, x, depth, count):
    """For each member, the nested lists of it in the `tuples` of each row."""

    def walk(k, depth, *items):
        if depth == 0:
            return [each[k] for each in tuples(*items)]
        return [walk(k, depth - 1, *rows) for rows in zip(*items, strict=True)]

    return [walk(k, depth, *(each.tolist() for each in x)) for k in range(count)]


@pytest.mark.parametrize(
    ("inner", "axis", "n", "replacement"),
    [
        ((None,), 1, 2, False),
        ((None,), 1, 4, False),
        ((None,), 1, 3, True),
        ((None, None), 1, 2, False),
        ((None, None), 2, 2, True),
        ((None, 2), 1, 1, False),
        ((None, 3), 2, 2, False),
    ],
)
def test_combinations(inner, axis, n, replacement):
    choose = itertools.combinations_with_replacement if replacement else itertools.combinations
    for x in arrays(inner, "int16"):
        got = [member.tolist() for member in sr.combinations(x, n, axis, replacement)]
        assert got == members(lambda row: choose(row, n), [x], axis, n)


def test_cartesian():
    for rows in (0, 1, 20):
        layouts = [((None,), "int8"), ((None, None), "int64"), ((None, 2), "bool")]
        xs = [random_array(seed, *layout, rows) for seed, layout in enumerate(layouts)]
        got = [member.tolist() for member in sr.cartesian(xs)]
        assert got == members(itertools.product, xs, 1, 3)


@pytest.mark.parametrize("shape", [(3,), (3, 1), (3, 37)])
def test_matmul(shape):
    w = np.arange(np.prod(shape), dtype=np.int32).reshape(shape)
    for x in arrays((None, 3), "int64"):
        assert_rows(x @ w, lambda a: a @ w, 1, x)
    even = sr.array([[1, 2, 3], [4, 5, 6]])
    assert_rows(even @ w, lambda a: a @ w, 1, even)


def test_dense_matmul_of_views():
    a, b = np.random.default_rng(0).normal(size=(2, 70, 90))
    assert np.allclose(np.asarray(sr.matmul(a[::2], b.T)), a[::2] @ b.T)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int16"])
def test_histogram(dtype):
    rng = np.random.default_rng(0)
    values = (rng.integers(-300, 300, 200_000) / 10).astype(dtype)
    x = sr.Array.from_lengths(values, [150_000, 0, 50_000])
    for arguments in [(30,), (70, (-3.3, 3.7)), (np.array([-9, 0, 0, 1, 12]),)]:
        for got, want in zip(sr.histogram(x, *arguments), np.histogram(values, *arguments)):
            assert got.dtype == want.dtype
            assert np.array_equal(np.asarray(got), want)
    got = sr.histogram(x, 5, density=True, weights=x * x)[0]
    assert np.allclose(np.asarray(got), np.histogram(values, 5, None, True, values * values)[0])


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_dense_arrays_get_numpys_answers(axis):
    def every(a):
        return (
            *np.unique(a, True, True, True, axis),
            np.sort(a, axis),
            np.argsort(a, axis, "stable"),
            np.diff(a, 1, axis, 7, a),
            np.diff(a, 6, axis),
            np.median(a, (axis, axis - 1), keepdims=True),
            np.quantile(a, [0.25, 1], axis),
        )

    compiled = sr.jit(every)
    for shape in [(30, 2, 2), (2, 30, 1), (1, 3, 20)]:
        a = np.random.default_rng(0).integers(0, 2, shape)
        assert_same(compiled(a), every(a))


def test_on_a_row():
    def each(row):
        values, indices = sr.top_k(row, 2)
        return values, indices, np.unique(row), np.diff(row, len(row) // 2), np.median(row)

    x = random_array(0, (None,), "float64", 30)
    values, indices, distinct, differences, medians = sr.rowwise(each)(x)
    assert_same((values, indices), sr.top_k(x, 2))
    assert_rows(distinct, np.unique, 1, x)
    assert_rows(differences, lambda a: np.diff(a, len(a) // 2), 1, x)
    assert_rows(medians, np.median, 1, x)


def test_axis_none_takes_all_the_elements():
    x = random_array(1, (None, None), "int32", 9)
    for name in ("sort", "cumsum", "unique", "median"):
        want = getattr(np, name)(flat(x), axis=None)
        assert_same(getattr(sr, name)(x, axis=None).tolist(), want.tolist())
    assert sr.median(x, keepdims=True).shape == (1, 1, 1)
    assert sr.quantile(x, np.array([0.1, 0.9]), 2).shape == (2, 9, None)


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda x: sr.sort(x, axis=0), ValueError, "sort: `axis`"),
        (lambda x: sr.softmax(x, axis=0), ValueError, "softmax: `axis`"),
        (lambda x: sr.top_k(x, -1), ValueError, "top_k.*k"),
        (lambda x: sr.diff(x, -1), ValueError, "diff.*n"),
        (lambda x: sr.quantile(x, np.nan, 1), ValueError, "quantile: `q`"),
        (lambda x: sr.searchsorted(x, x[1:]), ValueError, "searchsorted: `a` and `v`"),
        (
            lambda x: sr.isin(x[..., None], x[::-1, :, None], axis=-1),
            ValueError,
            "isin: `x` and `test`",
        ),
        (lambda x: x @ np.ones(2), ValueError, "(?s)matmul.*row 1"),
        (lambda x: sr.histogram(x, 0), ValueError, "histogram.*bins"),
        (lambda x: sr.histogram(x, weights=x[::-1]), ValueError, "histogram.*weights"),
    ],
)
def test_errors_name_the_op_and_argument(call, error, text):
    with pytest.raises(error, match=text):
        call(sr.array([[1, 2], [3]]))


@pytest.mark.parametrize("n", [3, 9])
def test_enormous_results_are_refused_before_they_are_made(n):
    x = sr.Array.from_lengths(np.zeros(1 << 18, np.int8), [1 << 16] * 4)
    with pytest.raises(MemoryError, match="combinations"):
        sr.combinations(x, n)
    with pytest.raises(MemoryError, match="cartesian"):
        sr.cartesian([x] * n)


def test_enormous_items_are_refused_too():
    inner = sr.Array.from_lengths(np.zeros(1 << 26, np.int8), [1 << 26])
    x = sr.Array.from_lengths(inner, [1])
    with pytest.raises(MemoryError, match="cartesian"):
        sr.cartesian([x, sr.Array.from_lengths(np.zeros(1 << 20, np.int8), [1 << 20])])
