"""`datetime64` and `timedelta64`, against NumPy."""

import datetime
import itertools

import numpy as np
import pytest

import serrate as sr

RNG = np.random.default_rng(0)
WHEN = RNG.integers(-(10**13), 10**13, 12).astype("M8[ms]")
SPANS = RNG.integers(-(10**5), 10**5, 12).astype("m8[s]")
WHEN[[3, 7]], SPANS[[3, 5]], SPANS[1], WHEN[9] = "NaT", "NaT", 0, WHEN[8]
LENGTHS = [3, 0, 2, 7]
NOON = np.datetime64("2020-02-29T12:00")


def assert_equal(got, want):
    got, want = np.asarray(got), np.asarray(want)
    assert got.dtype == want.dtype
    np.testing.assert_array_equal(got, want)


def arithmetic(t, d):
    other = d[::-1]
    return (
        *(t + d, t - d, t - t[::-1], t - NOON, d + other, -d, abs(d), t + 1, np.sign(d)),
        *(d * 3, 1.5 * d, d / 7, d // 7, d / 0.3, d / other, d // other, d % other, d / 0),
        *(t < t[::-1], t == t, t != t, d >= np.timedelta64(30, "m"), np.isnat(t), np.isfinite(d)),
        *(np.maximum(t, NOON), np.fmin(d, other), np.clip(t, NOON, NOON + np.timedelta64(1, "D"))),
        *(np.where(d > 0, t, NOON), np.concatenate([t, t.astype("M8[D]")]), t[d > 0]),
        *(t.astype(np.int64), d.astype(float), np.arange(3).astype("m8[h]"), np.zeros_like(d)),
    )


def along_rows(t, d):
    known, spans = t[~np.isnat(t)], d[~np.isnat(d)]
    return (
        *(t.min(), t.max(), known.min(), known.max(), t.argmax(), known.argmin(), np.ptp(known)),
        *(d.sum(), spans.sum(), spans.mean(), np.median(spans), np.median(spans[1:]), np.median(d)),
        *(np.diff(t), np.diff(d, 2), np.diff(known, prepend=known[0]), np.cumsum(d), np.sort(t)),
        *(np.argsort(t, kind="stable"), np.unique(t), np.searchsorted(np.sort(t), NOON)),
        *(np.isin(t, t[2:5]), np.quantile(known, 0.3), np.percentile(spans, 95)),
    )


@pytest.mark.parametrize("function", [arithmetic, along_rows])
def test_arrays_follow_numpy(function):
    with np.errstate(all="ignore"):
        want = function(WHEN, SPANS)
    for got, wanted in zip(sr.jit(function)(WHEN, SPANS), want, strict=True):
        assert_equal(got, wanted)


def test_units_convert_as_in_numpy():
    days = np.arange(-800_000, 800_000, 3).astype("M8[D]")
    months = sr.array(days).astype("M8[M]")
    assert_equal(months, days.astype("M8[M]"))
    assert_equal(months.astype("M8[D]"), days.astype("M8[M]").astype("M8[D]"))
    units = ("Y", "W", "5h", "us")

    def converted(t, d):
        return [t.astype(f"M8[{u}]").astype("M8[s]") for u in units], [
            d.astype(f"m8[{u}]") for u in units
        ]

    got, want = sr.jit(converted)(WHEN, SPANS), converted(WHEN, SPANS)
    for pair in zip(itertools.chain(*got), itertools.chain(*want), strict=True):
        assert_equal(*pair)


def test_ragged_rows():
    t = sr.Array.from_lengths(WHEN, LENGTHS)
    rows = np.split(WHEN, np.cumsum(LENGTHS)[:-1])
    for op, numpy in ((sr.min, np.min), (sr.max, np.max)):
        want = [numpy(row) if len(row) else "NaT" for row in rows]
        assert_equal(op(t, axis=1), np.array(want, WHEN.dtype))
    assert_equal(sr.diff(t).flat_values, np.concatenate(list(map(np.diff, rows))))
    assert_equal(sr.sort(t).flat_values, np.concatenate(list(map(np.sort, rows))))
    assert np.isnat(sr.sort(t, descending=True)[3][-1])


def test_nulls_are_not_nat():
    first, second = datetime.datetime(2020, 1, 1), datetime.datetime(2020, 1, 3)
    t = sr.array([[second, None, first], None])
    assert sr.min(t, axis=1).tolist() == [first, None]
    assert (t > first).tolist() == [[True, None, False], None]
    assert sr.sort(t).tolist() == [[first, second, None], None]


def gaps(times):
    return [b - a for a, b in itertools.pairwise(times) if b - a > datetime.timedelta(days=1)]


def sessions(times):
    starts = [t for k, t in enumerate(times) if k == 0 or t - times[k - 1] > np.timedelta64(9, "W")]
    return np.median(np.diff(starts)) / np.timedelta64(1, "D") if len(starts) > 1 else None


@pytest.mark.parametrize(
    "function",
    [
        gaps,
        sessions,
        lambda times: max(times, default=None),
        lambda times: sorted({t.astype("M8[Y]") for t in times}, reverse=True),
        lambda times: [min(t, NOON) for t in times],
        lambda times: times[times < np.datetime64("1999-01-01")],
        lambda times: [np.timedelta64(k, "h") + t for k, t in enumerate(times)],
        lambda times: np.array([t for t in times if t]).astype(np.int64).sum(),
    ],
)
def test_rows(function):
    times = sr.Array.from_lengths(np.sort(WHEN)[:10], [3, 0, 1, 6])
    compiled = sr.rowwise(function)
    assert compiled(times).tolist() == compiled.reference(times).tolist()


def test_a_new_time_does_not_recompile():
    since = sr.rowwise(lambda t, start: t - start)
    for start in (NOON, NOON + 1):
        assert_equal(since(WHEN, start), WHEN - start)
    assert len(since.versions) == 1


@pytest.mark.parametrize(
    "function", [lambda t: t + t, lambda t: t * 2, np.sqrt, np.sum, lambda t: t < 1.5]
)
def test_what_numpy_refuses_is_a_type_error(function):
    with pytest.raises(TypeError):
        function(sr.array(WHEN))
