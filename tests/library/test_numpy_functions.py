"""NumPy's functions on a row and on local arrays: values, dtypes, views and exceptions."""

import linecache

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from support import assert_matches, assert_same, ragged

import serrate as sr

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

SOME = (2, 3, 4, 5, 8, 17, 40)
ANY = (0, 1, *SOME, 0)


def with_specials(x):
    values = np.array(x.flat_values)
    values.flat[3::11], values.flat[7::23], values.flat[12::29] = np.nan, np.inf, -np.inf
    return sr.Array.from_offsets(values, x.offsets)


def function_of(expressions):
    """`lambda r: (expression, ...)`, with source for the compiler to read."""
    source = f"def f(r):\n    return ({', '.join(expressions)},)\n"
    name = f"<case {len(linecache.cache)}>"
    linecache.cache[name] = (len(source), None, source.splitlines(True), name)
    scope = {"np": np, "sr": sr, "windows": sliding_window_view, "__name__": "cases"}
    exec(compile(source, name, "exec"), scope)
    return scope["f"]


def assert_agrees(function, x):
    """The same values and dtypes as NumPy gives, which must not raise."""
    got = sr.rowwise(function)(x)
    for i, row in enumerate(x):
        assert_part(got, function(np.asarray(row)), i, 2e-4 if x.dtype == np.float32 else 1e-10)


def assert_part(column, want, i, tolerance):
    if isinstance(want, tuple):
        assert len(column) == len(want)
        for part, wanted in zip(column, want):
            assert_part(part, wanted, i, tolerance)
    else:
        assert_same(column[i], want, tolerance)
        assert column.dtype == np.asarray(want).dtype


def cases(text):
    """A test for each line. Its expressions, parted by `;`, are compiled together."""
    return [[part.strip() for part in line.split(";")] for line in text.strip().splitlines()]


ANY_ROW = cases("""
np.arange(len(r)); np.arange(2, len(r), 3); np.arange(len(r), 0, -2); np.arange(0.5, len(r), 0.3)
np.arange(len(r), dtype=np.float32); np.linspace(0, 1, len(r)); np.linspace(2, 9, len(r), False)
np.eye(len(r), 3, 1); np.identity(2, int); np.diag(r, -1); np.triu_indices(len(r), 1)
np.concatenate([r, [1], r[::-1]]); np.append(r, 1.5); np.hstack((0, r))
np.stack([r, r * 2], 1); np.vstack([r, r]); np.column_stack((r, np.arange(len(r))))
np.concatenate([r[:k] for k in range(len(r) % 4 + 1)]); np.stack([r * k for k in range(1, 3)])
np.insert(r, 0, 7); np.delete(r, slice(None, None, 2)); np.delete(r, r > 0)
np.pad(r, 2); np.pad(r, (1, 0), constant_values=9); np.roll(r, 3); np.roll(r, -1); np.flip(r)
np.repeat(r, 2); r.repeat(np.arange(len(r)) % 3); np.tile(r, 2); np.tile(r, (2, 1))
np.atleast_2d(r); np.atleast_1d(len(r)); np.squeeze(r[None], 0); r[::-1].reshape(-1, 1)
np.diff(r); np.diff(r, 2); np.diff(r, prepend=0); np.diff(r > 0); np.ediff1d(r, to_begin=r[:1])
r.cumsum(); np.cumprod(r[:5]); np.cumsum(r > 0); np.maximum.accumulate(r); np.trapezoid(r)
np.add.reduce(r); np.multiply.reduce(r[:4]); np.logical_or.reduce(r); np.subtract.outer(r, r[:3])
np.sort(r); r.argsort(kind="stable"); np.flatnonzero(r > 1); np.argwhere(r > 1)
np.searchsorted(np.sort(r), r, "right"); np.digitize(r, [0, 2, 5]); np.digitize(r, [5, 2], True)
np.unique(r, True, True, True); np.isin(r, [1, 2, 3]); np.isin(r, r[3:])
np.union1d(r, [1]); np.intersect1d(r, r[2:]); np.setdiff1d(r, r[:2])
np.bincount((r > 0) + 1 * (r > 4), minlength=2); np.histogram(r, 4, (-5, 11))
np.histogram(r, [-9, 0, 1, 30]); np.median(r); np.nanmedian(r)
np.nansum(r); np.nanmean(r); np.nanstd(r); np.nanvar(r, ddof=1); np.nancumsum(r); np.nan_to_num(r)
r @ r; r.dot(r * 0.5); np.outer(r, r[:2]); np.linalg.norm(r); np.linalg.norm(r, 1)
np.interp(r, [-3, 0, 8], [1, 5, 2]); np.polyval([2, 0, 1], r); np.sinc(r)
np.isclose(r, r[::-1]); np.allclose(r, r); np.array_equal(r, r[1:]); np.array_equal(r, r, True)
np.select([r > 5, r < 0], [r, 7], 1); np.zeros_like(r); np.full_like(r, 2.5); np.ones_like(r, bool)
""")

LONGER_ROW = cases("""
np.insert(r, [1, 0, -1], [7, 8, 9]); np.insert(r, -1, [1, 2]); np.delete(r, [0, -1])
np.pad(r, 3, "edge"); np.pad(r, (5, 4), "reflect"); np.pad(r, 5, "wrap"); np.pad(r, 5, "symmetric")
np.gradient(r); np.gradient(r, 2); np.gradient(r, np.arange(len(r)) ** 2); np.trapezoid(r, r)
np.partition(r, 1)[1]; r[np.argpartition(r, -1)[-1]]; np.subtract.reduce(r); np.ptp(r)
np.percentile(r, 30); np.quantile(r, [0, 0.5, 0.9]); np.quantile(r, 1)
np.average(r); np.average(r, weights=np.arange(len(r))); np.nanmin(r); np.nanargmax(r)
np.cov(r); np.cov(r, r[::-1]); np.corrcoef(r, np.arange(len(r))); np.linalg.norm(r, np.inf)
np.convolve(r, [1, 2, 3, 4], "same"); np.convolve(r, r[:2]); np.correlate(r, [1, 2, 3, 4], "same")
np.polyfit(np.arange(len(r)), r, 1); np.polyfit(np.arange(len(r)) + 1, r, 2)
np.correlate(r, r[:2]); windows(r, 2).sum(1); np.take_along_axis(r, np.array([1, 0]), 0)
""")

MATRIX = cases("""
np.concatenate([r, r], 1); np.concatenate([r, r], None); np.hstack([r, r]); np.append(r, r, 0)
np.insert(r, 1, 5, 0); np.insert(r, 1, r[:, 0], 1); np.delete(r, 0, 1); np.pad(r, ((1, 0), (0, 2)))
np.flipud(r); np.fliplr(r); np.roll(r, 1, 0); np.roll(r, 2); r.swapaxes(0, 1); np.diag(r, 1)
np.repeat(r, 2, 0); np.repeat(r, [1, 0, 2], 1); np.tile(r, 2); np.triu(r); np.tril(r, -1); r.trace()
np.diff(r, axis=0); r.cumsum(0); r.cumsum(1); r.cumsum(); np.gradient(r, axis=0); np.argwhere(r)
np.sort(r, 0); np.take_along_axis(r, np.argsort(r, stable=True), 1); np.minimum.reduce(r)
np.median(r, 0); np.median(r, 1, keepdims=True); np.percentile(r, [25, 75], 0); np.ptp(r, 0)
np.average(r, 1, [1, 2, 3]); np.nanmean(r, 0); np.nanmax(r, 1); np.cov(r, rowvar=False)
r @ r.T; r.T @ r[:, 0]; r[:, 0] @ r; np.inner(r, r); np.cross(r, r[0]); np.cross(r[0], r[1])
np.linalg.norm(r, axis=1); r.T.flat[4]; r.flat[1:4]; sum(v for v in r.T.flat); windows(r, (2, 2))
np.linalg.det(r[:2, :2] + 50 * np.eye(2)); np.linalg.solve(r[:2, :2] + 50 * np.eye(2), r[0, :2])
np.linalg.inv(r.T @ r + 50 * np.eye(3)); np.histogram(r, 3, density=True)
""")


def dtype_for(k):
    """Every line runs on float64, and on one other dtype in turn."""
    return ("int32", "float32", "int64")[k % 3]


def over(table):
    numbered = [
        (line, dtype) for k, line in enumerate(table) for dtype in ("float64", dtype_for(k))
    ]
    return pytest.mark.parametrize(
        ("line", "dtype"), numbered, ids=[f"{line[0]} {dtype}" for line, dtype in numbered]
    )


@over(ANY_ROW)
def test_any_row(line, dtype):
    x = ragged(dtype, ANY, low=-6, high=6)
    if dtype == "float64":  # the same compiled code then meets NaN and the infinities
        special = with_specials(x)
        x = sr.array(x.tolist() + special.tolist())
    assert_agrees(function_of(line), x)


@over(LONGER_ROW)
def test_row_of_two_or_more(line, dtype):
    assert_agrees(function_of(line), ragged(dtype, SOME))


@over(MATRIX)
def test_matrix(line, dtype):
    assert_agrees(function_of(line), ragged(dtype, SOME[:5], inner=(3,)))


@pytest.mark.parametrize("line", [*ANY_ROW[3:22:3], *MATRIX[1::3]], ids=lambda line: line[0])
def test_whole_arrays_in_jit(line):
    r = np.asarray(ragged(lengths=[9], inner=(3,) if line in MATRIX else ())[0])
    function = function_of(line)
    assert_same(sr.jit(function)(r), function(r), 1e-10)


def test_integer_functions():
    line = ["np.gcd(r, 12)", "np.lcm(r, r[::-1])", "np.gcd.reduce(r)", "np.bitwise_and.reduce(r)"]
    assert_agrees(function_of(line), ragged("int16", ANY))


def test_views_write_through_and_copies_do_not():
    def f(r):
        a = np.arange(12.0) + len(r)
        m = a.reshape(3, 4)
        m.T[1] = -1
        m.ravel()[2] = -2
        np.flip(m, 0)[0, 0] = -3
        np.swapaxes(m, 0, 1)[3, 1] = -4
        a[::2].reshape(2, 3)[1, 2] = -5
        np.atleast_2d(a)[0, 3] += 100
        for copy in (m.flatten(), np.roll(a, 0), np.tile(a, 1), np.take(m, 0, 0), np.sort(a)):
            copy[0] = 99
        m[0].sort()
        return a

    assert_agrees(f, ragged(lengths=SOME))


def test_ufunc_at_applies_repeated_indices():
    def f(r):
        counts, table = np.zeros(5, np.int64), np.zeros((3, 2))
        np.add.at(counts, r % 5, 1)
        np.maximum.at(table, (r % 3, r % 2), r)
        np.add.at(table, r % 3, [0.5, 1])
        return counts, table

    assert_agrees(f, ragged("int64", ANY))


@pytest.mark.parametrize(
    ("expression", "error"),
    [
        ("np.arange(0, 5, len(r) * 0)", ZeroDivisionError),
        ("np.linspace(0, 1, len(r) - 1)", ValueError),
        ("np.stack([r, r[1:]])", ValueError),
        ("np.concatenate([r, r[None]])", ValueError),
        ("np.cumsum(r, axis=1)", np.exceptions.AxisError),
        ("np.delete(r, 3)", IndexError),
        ("np.insert(r, 3, 0)", IndexError),
        ("np.pad(r, 1, 'edge')", ValueError),
        ("np.repeat(r, [1, 2])", ValueError),
        ("np.gradient(r)", ValueError),
        ("np.bincount(r)", TypeError),
        ("np.percentile(r, 50)", IndexError),
        ("np.quantile(r, 1.5)", ValueError),
        ("np.nanmax(r)", ValueError),
        ("np.average(r, weights=r * 0)", ZeroDivisionError),
        ("r @ r[:1]", ValueError),
        ("np.convolve(r, [1])", ValueError),
        ("np.interp(0, r, r)", ValueError),
        ("windows(r, 2)", ValueError),
        ("r.reshape(-1, 2)", ValueError),
        ("np.linalg.inv(np.zeros((2, 2)) * len(r))", np.linalg.LinAlgError),
    ],
)
def test_errors_are_numpys(expression, error):
    assert assert_matches(function_of([expression]), ragged(lengths=ANY)) is error


@pytest.mark.parametrize(
    "expression",
    [
        *(f"np.{name}(r)" for name in ("gradient", "sinc")),
        *(f"np.{name}(r, r)" for name in ("dot", "outer", "convolve", "isclose")),
        "np.concatenate(r)",
        "np.percentile(r[0], 50, method='lower')",
        "np.squeeze(r[0] [r[0] > 0])",
    ],
)
def test_ragged_arrays_and_other_arguments_are_refused(expression):
    with pytest.raises(sr.CompileError):
        sr.jit(function_of([expression]))(ragged(lengths=SOME))


def test_writing_to_what_may_be_a_view_is_refused():
    def f(r):
        m = np.ones((len(r), 3))
        m[:, : len(r)].ravel()[:] = 0
        return m

    with pytest.raises(sr.CompileError):
        sr.rowwise(f)(ragged(lengths=SOME))


def test_a_list_of_ints_and_floats_is_an_array_to_any_function():
    def uses(row, *, mixed):
        views = np.transpose(mixed), np.atleast_2d(mixed)[0], np.ascontiguousarray(mixed)
        joined = np.stack([mixed, mixed], -1), np.concatenate([mixed, row]), np.vstack([mixed])
        return np.shape(mixed), np.ndim(mixed), np.digitize(row, mixed), *views, *joined

    assert assert_matches(uses, sr.array([[1.0, -4.0], []]), mixed=[-2, 0.5, 3]) is None
