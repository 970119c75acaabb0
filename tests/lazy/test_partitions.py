"""Any partitioning gives the answer that the program has in memory, or the program is refused."""

import math
from typing import NamedTuple

import numpy as np
import pytest

import serrate as sr
from lazy.tables import ROWS, assert_same, make_table, write_in_parts
from serrate import SplitError

TABLE = make_table()
WEIGHTS, LOOKUP, COLUMN = np.array([0.5, -1.0, 2.0]), np.arange(10.0).reshape(5, 2), np.arange(ROWS)


class Ends(NamedTuple):
    low: float
    high: float


@sr.rowwise
def ends(row, *, pad):
    return Ends(min(row) - pad, max(row) + pad) if len(row) else None


@sr.rowwise
def summary(event):
    return {"n": len(event.jets), "hard": [jet.pt for jet in event.jets if jet.q]}


@sr.jit
def looked_up(t):
    return LOOKUP[t["k"]], LOOKUP[t["n"], 1]


@sr.jit
def standardised(x):
    spread = math.sqrt(np.sum((x - np.mean(x)) ** 2) / len(x))
    return (x - x.mean()) / spread if spread > 0 else x


@sr.jit
def above_the_mean(x):
    level = np.mean(x)
    return sr.rowwise(lambda row: sum(value > level for value in row))(x)


# Each gives a tuple, whose parts share their passes and their compiling.
EXACT = {
    "elementwise": lambda t: (np.exp(t.v) * t.f[:, None] + t.k, t.d * WEIGHTS, t.n + COLUMN),
    "along rows": lambda t: (np.sum(t.v, axis=1), np.sort(t.k), np.cumsum(t.k, axis=1), t.v[:, 1:]),
    "joins": lambda t: (np.concatenate([t.k, t.k], axis=1), sr.combinations(t.k, 2), t.d @ WEIGHTS),
    "filters": lambda t: (t.v[t.f > 0], t.v[t.v > 0], t[t.n > 1][["id", "jets"]], t.id[t.n > 9]),
    "flattening": lambda t: (t.v.flat_values * t.k.flat_values, t.deep.values, t.v.lengths()),
    "row numbers": lambda t: (
        sr.local_index(t.v, 0),
        sr.local_index(t.n[t.n > 1]),
        np.nonzero(t.k),
        t.k.row_ids(),
    ),
    "slices": lambda t: (t.id[5:40:3], t.id[t.n > 0][-7:], t.id[:9] + t.n[0:9], t.v[-3], t[4]),
    "picks": lambda t: (t.name[np.argmax(t.f)], t.d[np.arange(ROWS), t.n % 3], *looked_up(t)),
    "rowwise": lambda t: (ends(t.v, pad=1.0), summary(t), ends(t.k, pad=t.n.max())),
    "nulls": lambda t: (
        sr.fill_null(t.maybe, -1),
        sr.drop_null(t.maybe),
        t.maybe.sum(),
        t.maybe.argmax(),
        np.histogram(t.maybe, 3),
        np.histogram(t.id + 100 * sr.is_null(t.maybe), 3, weights=t.maybe),
    ),
    "strings and time": lambda t: (
        sr.strings.upper(t.name),
        t.name == "row 3",
        t.time - t.time.min(),
    ),
    "integer totals": lambda t: (
        t.k.sum(),
        t.k.sum(axis=0),
        t.deep.sum(axis=0),
        np.prod(t.n + 1),
        np.count_nonzero(t.k),
        (t.k > 3).any(),
        (t.k > 0).all(axis=0),
        t.k.size,
        t.n[t.n > 1].shape[0],
    ),
    "extremes": lambda t: (
        t.v.max(),
        t.d.min(axis=0),
        t.v.max(axis=0, keepdims=True),
        t.f[t.n == 4].min(),
        np.max(t.f[t.n > 9], initial=3.0),
    ),
    "positions": lambda t: (t.n.argmax(), t.k.argmin(), t.k.argmax(axis=0), t.d.argmin(axis=0)),
    "bins": lambda t: (
        np.histogram(t.v, 4),
        np.histogram(t.f, 3, (-1, 1)),
        np.histogram(t.k, [0, 2, 4], weights=t.k),
        sr.jit(lambda n: np.bincount(n))(t.n),
    ),
    "options": lambda t: (
        np.sum(t.n, where=t.f > 0, initial=3),
        np.max(t.f, where=t.id > 50, initial=-9),
        np.sum(t.k, axis=1, where=t.v > 0),
        sr.take(WEIGHTS, t.n, mode="wrap"),
        np.size(t.d, 0),
        np.size(t.d, 1),
    ),
    "made of ops": lambda t: (
        np.ptp(t.d, axis=0),
        np.nanmax(np.log(t.f)),
        np.percentile(t.v, 30, axis=1),
        np.maximum.accumulate(t.v, axis=1),
        sr.xlogy(t.n, t.id),
    ),
    "segments": lambda t: (
        sr.segment_sum(t.k, t.n, 6),
        sr.segment_max(t.f, t.n, t.n.max() + 1),
        sr.segment_min(t.d, COLUMN % 4, 4),
    ),
}
ROUNDED = {
    "sums": lambda t: (t.v.sum(), t.d.sum(axis=0), sr.logsumexp(t.v), t.f @ t.d, t.maybe.mean()),
    "other means": lambda t: ((t.time - t.time[0]).mean(), t.deep.mean(axis=0, keepdims=True)),
    "means": lambda t: (t.k.mean(), t.v.mean(axis=0), t.d - t.d.mean(axis=0, keepdims=True)),
    "variances": lambda t: (t.v.var(), t.d.std(axis=0, ddof=1), t.v.var(axis=0), (t.f + 1e6).var()),
    "weighted": lambda t: (
        np.average(t.maybe, weights=t.n),
        np.average(t.d, 0, COLUMN, keepdims=True),
        np.average(t.d, 1, WEIGHTS),
        np.average(t.v, 1, t.k),
    ),
    "skipping": lambda t: (np.nanmean(np.log(t.v)), np.nanvar(np.log(t.d), axis=0)),
    "rounds": lambda t: (standardised(t.f), above_the_mean(t.v), sr.softmax(t.f)),
    "shares": lambda t: (sr.segment_mean(t.v, t.k, 6), np.histogram(t.f, density=True)),
}


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    return [sr.scan_parquet(write_in_parts(TABLE, folder, seed)) for seed in range(6)]


@pytest.mark.parametrize("name", EXACT | ROUNDED)
def test_any_partitioning_gives_the_answer_in_memory(scans, name):
    program = (EXACT | ROUNDED)[name]
    want = program(sr.array(TABLE))
    for scan in scans:
        assert_same(sr.collect(program(scan)), want, rtol=1e-9 if name in ROUNDED else 0)


def test_a_large_row_group_is_read_in_several_partitions(tmp_path, monkeypatch):
    monkeypatch.setattr("serrate.lazy.sources.PARTITION_BYTES", 300)
    sr.write_parquet(TABLE, path := tmp_path / "one.parquet")
    for name in ("row numbers", "slices", "positions"):
        assert_same(sr.collect(EXACT[name](sr.scan_parquet(path))), EXACT[name](sr.array(TABLE)))


def test_ops_see_the_dtype_that_all_rows_give_together(scans, tmp_path):
    late = sr.rowwise(lambda i, k: [math.inf] if i == 59 else [value + 1 for value in k])
    filled = sr.rowwise(lambda event: 0.5 if event.maybe is None else event.id)

    def program(t):
        return {"top": np.max(late(t.id, t.k), axis=1), "inverse": filled(t) // 0}

    want = program(sr.array(TABLE))
    assert_same(sr.collect(program(scans[0])), want)
    program(scans[1])["inverse"].sink_parquet(tmp_path / "out.parquet")
    assert_same(sr.read_parquet(tmp_path / "out.parquet")["value"], want["inverse"])


def test_weights_that_sum_to_zero(scans):
    with pytest.raises(ZeroDivisionError):
        np.average(scans[0].f, weights=scans[0].n * 0).collect()


def test_no_rows_at_all(tmp_path):
    sr.write_parquet(TABLE.slice(0, 0), path := tmp_path / "empty.parquet")
    t = sr.scan_parquet(path)
    assert len(t) == 0 and t.v.sum().collect() == 0 and math.isnan(t.f.mean().collect())
    assert (t.v * 2).collect().shape == (0, None)
    with pytest.raises(ValueError, match="zero-size array"):
        t.f.max().collect()


REFUSED = {
    "sort": lambda t: np.sort(t.f),
    "median": lambda t: np.median(t.v),
    "cumsum": lambda t: np.cumsum(t.f),
    "cumsum down columns": lambda t: np.cumsum(t.d, axis=0),
    "running maximum": lambda t: np.maximum.accumulate(t.f),
    "percentile": lambda t: np.percentile(t.f, 30),
    "diff": lambda t: np.diff(t.f),
    "neighbours": lambda t: t.f[1:] - t.f[:-1],
    "in jit": sr.jit(lambda t: t.f[1:] - t.f[:-1]),
    "reversed": lambda t: t.f[::-1],
    "unique": lambda t: np.unique(t.n),
    "top_k": lambda t: sr.top_k(t.f, 3),
    "gathered rows": lambda t: t.f[t.n],
    "taken rows": lambda t: sr.take(t.f, [0, 5]),
    "appended": lambda t: np.concatenate([t.f, t.f]),
    "outer product": lambda t: t.f[:, None] * t.f,
    "new first axis": lambda t: t.f[None],
    "padded": lambda t: t.v.to_padded(0),
    "looked up in": lambda t: np.isin(t.n, t.id),
    "searched": lambda t: np.searchsorted(t.id, t.n),
    "shared by rows": lambda t: ends(t.v, pad=t.f),
    "looped over": sr.jit(lambda t: sum(len(row) for row in t.v)),
    "no op": lambda t: np.roll(t.f, 1),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_crosses_partitions_is_refused_with_its_place(scans, name):
    with pytest.raises(SplitError, match=rf'test_partitions.py, line \d+.*\n +"{name}"'):
        REFUSED[name](scans[0])


def test_the_whole_text_of_a_refusal(scans):
    with pytest.raises(sr.CompileError) as raised:
        ordered = np.sort(scans[0].f)  # noqa: F841
    assert str(raised.value).splitlines()[1:] == [
        "    ordered = np.sort(scans[0].f)  # noqa: F841",
        "              ^^^^^^^^^^^^^^^^^^^",
        "`sort` cannot be split over partitions: called so, it needs rows from more than one at a "
        "time.",
        "Reduce or filter the data, `.collect()` it, and do this in memory.",
    ]


def test_rows_that_do_not_line_up_are_never_broadcast(scans):
    t = scans[0]
    with pytest.raises(ValueError, match="do not line up"):
        (t.f[t.id < 30] + t.f[t.id >= 30]).collect()
    with pytest.raises(ValueError, match="has 3 rows, and the lazy array beside it has 60"):
        (t.f + WEIGHTS).collect()
    with pytest.raises(sr.CompileError, match="different files"):
        t.f + scans[1].f
    assert_same((t.n - scans[1].n.max()).collect(), sr.array(TABLE).n - 4)


def test_a_lazy_array_is_never_loaded_by_accident(scans):
    for load in (np.asarray, sr.array, bool, float):
        with pytest.raises(TypeError, match=r"Call `\.collect\(\)`"):
            load(scans[0].f)


def test_independent_merges_share_a_pass(scans):
    x = scans[0].f
    assert sr.jit(lambda x: (x.sum(), x.max(), x.var()))(x).explain().count("pass ") == 1
    assert np.sum((x - x.mean()) ** 2).explain().count("pass ") == 2


def test_a_value_that_was_needed_on_the_spot_is_not_computed_again(scans):
    mean = scans[0].n.mean()
    assert float(mean) == pytest.approx(np.mean(TABLE["n"]))
    assert (scans[0].n - mean).explain().count("pass ") == 1


def test_a_function_of_merged_values_stays_lazy(scans):
    @sr.jit
    def first_to_reach(counts, level):
        for k, count in enumerate(counts):
            if count >= level:
                return k
        return -1

    def program(t):
        return first_to_reach(np.histogram(t.f, 9, (-3, 3))[0], t.n.max())

    assert program(scans[0]).explain().count("pass ") == 1
    assert_same(program(scans[0]).collect(), program(sr.array(TABLE)))


LIMIT = 0


def test_globals_are_read_as_of_the_call(scans, monkeypatch):
    over = sr.rowwise(lambda n: n > LIMIT)
    first = over(scans[0].n)
    monkeypatch.setitem(globals(), "LIMIT", 3)
    second, n = over(scans[0].n), sr.array(TABLE).n
    assert_same(sr.collect((first, second)), (n > 0, n > 3))


def test_users_ops(scans):
    definition = sr.OpDef.parse("twice", ["x: float64"], ["y: float64"])
    twice = sr.op(definition, per="element")(lambda x: 2 * x)
    assert_same(twice(scans[0].v).collect(), sr.array(TABLE).v * 2)
    with pytest.raises(sr.CompileError, match="`twice` cannot be split"):
        sr.op(definition)(lambda x: 2 * x)(scans[0].f)
