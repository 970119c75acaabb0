"""Computing later changes nothing: a call means what it would have meant in memory, at once."""

import types

import numpy as np
import pytest

import serrate as sr
from lazy.tables import ROWS, assert_same, make_table

TABLE = make_table()
IN_MEMORY = sr.array(TABLE)


@pytest.fixture(scope="module")
def scan(tmp_path_factory):
    sr.write_parquet(TABLE, path := tmp_path_factory.mktemp("one") / "t.parquet", row_group_size=25)
    return sr.scan_parquet(path)


def test_arrays_are_read_as_of_the_call(scan):
    def program(t):
        weights, mask, wanted = np.ones(3), np.arange(ROWS) < 9, [1, 2]
        results = (
            t.d * weights,
            t.id[mask],
            np.isin(t.n, wanted),
            sr.rowwise(lambda n: n * weights[0])(t.n),
            sr.rowwise(lambda n, *, by: n * by[1])(t.n, by=weights),
            sr.jit(lambda d, by: d @ by)(t.d, weights),
        )
        weights[:], mask[:], wanted[0] = 7, True, 4
        return results

    assert_same(sr.collect(program(scan)), program(IN_MEMORY))


class Cut:
    level = 1


@pytest.mark.parametrize("owner", [types.SimpleNamespace(), types.ModuleType("cuts"), Cut])
def test_a_changed_attribute_is_refused(scan, owner):
    owner.level, owner.table = 1, np.zeros(5)
    over = sr.rowwise(lambda n: n + owner.table[n] > owner.level)
    first = over(scan.n)
    owner.level = 3
    second = over(scan.n)
    assert_same(second.collect(), IN_MEMORY.n > 3)
    owner.table[2] = 9
    for stale in (first, second):
        with pytest.raises(sr.CompileError, match=r"over\(scan.n\)[^$]*changed after this call"):
            stale.sum().collect()


def test_row_numbers_survive_a_run_that_cut_the_rows_elsewhere(scan, monkeypatch):
    monkeypatch.setattr("serrate.lazy.sources.PARTITION_BYTES", 300)
    numbers = sr.local_index(scan.n[scan.n > 1])
    assert int(numbers.max()) == np.sum(IN_MEMORY.n > 1) - 1
    found, _ = sr.collect((numbers, scan.d))
    assert found.tolist() == list(range(len(found)))


@sr.jit
def rewrites_a_local(t):
    shift = np.zeros(3)
    before = t.d + shift
    shift += np.max(t.d, axis=0)
    return before, t.d + shift


@sr.jit
def iterates(t):
    level, rounds = 0, 0
    while np.sum(t.n > level) > 20:
        level, rounds = level + 1, rounds + 1
    for k in range(2):
        level += t.n[k]
    return t.n - level, rounds


@sr.jit
def formats(t):
    return f"{t.n.sum()} of {t.id.max()}", str(t.n.min()), round(t.f.max() * 10)


@sr.jit
def divides_by_sizes(t):
    x = t.f.astype(np.float32)
    return x.max() / (x.size - 1), x / (2 * x[x > 0].shape[0]) ** 2


@sr.jit
def asks_what_it_has(t):
    is_whole = sr.rowwise(lambda n: isinstance(n, np.integer))(t.n)
    return t.maybe[16] is None, t[3]["maybe"] is None, isinstance(t.n, sr.Array), is_whole


@sr.jit
def catches_in_python_alone(t):
    try:
        level = {"low": 1}["high"]
    except KeyError:
        level = 2
    return t.n > level


@pytest.mark.parametrize(
    "function",
    [
        rewrites_a_local,
        iterates,
        formats,
        divides_by_sizes,
        asks_what_it_has,
        catches_in_python_alone,
    ],
)
def test_python_around_the_ops(scan, function):
    assert_same(sr.collect(function(scan)), function(IN_MEMORY))


@sr.rowwise
def require_below(n, *, limit):
    assert n < limit
    return n


@sr.jit
def validated(t, limit):
    require_below(t.id, limit=limit)
    return t.n * 2


def test_an_unused_call_still_raises_and_costs_no_pass(scan, tmp_path):
    assert_same(validated(scan, ROWS).collect(), IN_MEMORY.n * 2)
    assert validated(scan, ROWS).explain().count("pass ") == 1
    with pytest.raises(AssertionError, match="in row 40 of"):
        validated(scan, 40).sum().collect()
    with pytest.raises(AssertionError, match="in row 40 of"):
        validated(scan, 40).sink_parquet(tmp_path / "out.parquet")
    assert not list(tmp_path.iterdir())


@sr.jit
def falls_back(t):
    try:
        return np.median(t.f)
    except Exception:
        return 0.0


@sr.jit
def by_position(t):
    total = 0
    for k in range(1000):
        total += t.n[k % ROWS]
    return total


def test_what_python_would_do_differently_is_refused(scan):
    with pytest.raises(sr.CompileError, match="this `try` could not catch"):
        falls_back(scan)
    with pytest.raises(sr.CompileError, match="A loop over the rows"):
        by_position(scan)
