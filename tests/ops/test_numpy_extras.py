"""NumPy's optional arguments, the statistics made of other ops, and the methods of ufuncs."""

import warnings

import numpy as np
import pytest
from differential.running import define
from support import assert_matches, assert_same, ragged

import serrate as sr

LENGTHS = [3, 1, 9, 2, 17]
VALUES = np.asarray(ragged(lengths=LENGTHS).flat_values).copy()
VALUES[[1, 3, 7, 20]] = np.nan
X = sr.Array.from_lengths(VALUES, LENGTHS)

# Each has one meaning for a row, with `axis` 0, and for all the rows, with `axis` 1.
CALLS = [
    "np.sum(x, axis, where=x > 0), np.mean(x, axis, where=x > 0), np.all(x > 3, axis, where=x > 0)",
    "np.max(x, axis, where=x < 0, initial=-7), np.std(x, axis, where=x == x, keepdims=True)",
    "np.sum(x > 0, axis, initial=2.9), np.prod(x, axis, initial=2, where=x > 5)",
    "np.var(x, axis, np.float32), np.add(x > 0, x > 1, dtype=np.int8), np.sqrt(x, dtype='float32')",
    "np.take(x, [-40, 2, 33], axis, mode='wrap'), np.take(x, [-1, 1, 9], axis, mode='clip')",
    "np.ptp(x, axis), np.percentile(x.astype('f'), 30, axis), np.average(x, axis, x * x + 1)",
    "np.nansum(x, axis), np.nanprod(x / 8, axis), np.nanmean(x, axis, keepdims=True)",
    "np.nanvar(x, axis, ddof=1), np.nanstd(x, axis), np.nanmin(x, axis), np.nanmax(x, axis)",
    "np.maximum.accumulate(x, axis), np.minimum.accumulate(x > 0, axis)",
    "np.add.accumulate(x, axis), np.fmax.reduce(x, axis), np.logical_or.reduce(x > 9, axis)",
]


@pytest.mark.parametrize("call", CALLS)
def test_each_row_gets_numpys_answer(call):
    function = define(f"def main(x, axis):\n    return {call}\n")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        wanted = list(zip(*(function(np.asarray(row), 0) for row in X)))
    in_rows = sr.rowwise(lambda x: function(x, 0))
    for results in (function(X, 1), in_rows(X)):
        for got, want in zip(results, wanted, strict=True):
            assert got.dtype == want[0].dtype
            assert_same(got, want, 1e-6)


def test_empty_rows_and_nulls():
    x = sr.array([[2.0, None, np.nan, 1.0], None, []])

    @sr.jit
    def statistics(x):
        known = np.nan_to_num(x)
        return (
            (np.nanmax(x, 1), np.nanmean(x, 1), np.ptp(known, 1), np.average(known, 1, known)),
            (np.sum(x, 1, where=x > 1, initial=5), np.minimum.accumulate(known, 1)),
        )

    reduced = [[2, None, -np.inf], [1.5, None, np.nan], [2, None, 0], [5 / 3, None, np.nan]]
    assert_same(statistics(x), [reduced, [[7, None, 5], [[2, None, 0, 0], None, []]]], 1e-15)


def test_times():
    rows = [np.array(row, "m8[s]") for row in ([4, 9, "NaT", 2], [3, 1, 7])]

    def statistics(t, axis):
        late = t > np.timedelta64(2, "s")
        extremes = np.nanmin(t, axis), np.maximum.accumulate(t, axis), np.ptp(t, axis)
        extremes += (np.nansum(t, axis),)
        return *extremes, np.sum(t, axis, where=late, initial=np.timedelta64(1, "m"))

    assert_same(sr.jit(statistics)(sr.array(rows), 1), [*zip(*(statistics(t, 0) for t in rows))])


def test_numbers_lists_and_dense_arrays():
    def dense(a):
        sizes = np.size(a, 1), np.size(a, (0, 1)), np.sum(a[0, 0], where=False)
        taken = np.take(a, 7, 1, mode="wrap"), np.take(a, [[9]], mode="clip")
        return *sizes, *taken, np.nanmean([1, np.nan]), np.mean(a, 1, where=[True, False, True])

    assert_matches(dense, np.arange(6.0).reshape(2, 3), compile=sr.jit)


def test_complex_numbers():
    z = np.array([1j, 2, 3 - 1j], np.complex64)
    assert_matches(
        lambda z: (np.sum(z, initial=1j, where=z.real < 3), np.ones_like(z), np.nansum(z)),
        z,
        compile=sr.jit,
    )


def test_lazy_arrays(tmp_path):
    sr.write_parquet({"x": X}, tmp_path / "x.parquet", row_group_size=2)

    def statistics(x):
        totals = np.sum(x, where=x > 0, initial=3), np.var(x, dtype="float32", where=x == x)
        return *totals, np.nanmax(x), np.nanmean(x, 1), np.ptp(x, 1)

    lazy = sr.scan_parquet(tmp_path / "x.parquet")["x"]
    assert_same(sr.collect(statistics(lazy)), statistics(X), 1e-6)
    assert sr.collect(np.max(lazy, where=lazy < 0)) == np.max(X, where=X < 0)
    with pytest.raises(ValueError, match="max: on a dense array"):
        np.max(lazy[:, 0], where=lazy[:, 0] < 0)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: np.sum(X, where=X), TypeError, "`where` must be bool"),
        (lambda: np.sum(X[0], where=X > 0), ValueError, "sum: `where` has more axes"),
        (lambda: np.sum(X[0, :1], where=X[0] > 0), ValueError, "`where` has an axis of size 3"),
        (lambda: np.min(X[0], where=X[0] > 0), ValueError, "needs `initial`"),
        (lambda: np.sum(X, initial=[1, 2]), ValueError, "`initial` must be one number"),
        (lambda: np.var(X, dtype=int), TypeError, "var: `dtype`"),
        (lambda: np.add(X, X, dtype=int), TypeError, "add"),
        (lambda: np.add(X * 1j, X, dtype="complex64"), TypeError, "only for real numbers"),
        (lambda: np.take(X, 0, mode="fill"), ValueError, "take: `mode`"),
        (lambda: np.take(X[:, :0], 0, 1, mode="clip"), IndexError, "take"),
        (lambda: np.size(X, 1), ValueError, "lengths"),
        (lambda: np.average(X, 1, X[:, 1:]), ValueError, "average"),
    ],
)
def test_bad_arguments(call, error, words):
    with pytest.raises(error, match=words):
        call()


@pytest.mark.parametrize(
    "call", ["np.cov(x)", "np.linalg.det(x)", "np.sum(x, order=1)", "np.gcd.reduce(x)"]
)
def test_a_refusal_names_the_function(call):
    with pytest.raises(sr.CompileError, match=f"`{call.partition('(')[0]}`: "):
        sr.jit(define(f"def main(x):\n    return {call}\n"))(X)
