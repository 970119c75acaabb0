"""From long tables to one row a key, and back."""

import random
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import groupby

import numpy as np
import pyarrow as pa
import pytest

import serrate as sr

CHOICES = {
    "small": [3, -1, 0],
    "wide": [-(2**63), 2**63 - 1, 0, 2**40],
    "float": [-np.inf, -1.5, -1e-300, 0.0, 2.0, np.inf],
    "bool": [True, False],
    "text": ["b", "", "a", "ab", "é"],
    "time": [datetime(1969, 1, 1), datetime(2020, 1, 1)],
    "zoned": [datetime(2020, 1, day, tzinfo=UTC) for day in (2, 1)],
    "gap": [timedelta(-1), timedelta(1)],
    "decimal": [Decimal("10.5"), Decimal("9.5")],
}


@pytest.mark.parametrize("seed", range(60))
def test_group_by_is_a_stable_sort_cut_at_each_key(seed):
    rng = random.Random(seed)
    names = rng.sample(list(CHOICES), 4)
    keys, order_by = names[: 1 + seed % 2], names[2 : 2 + seed % 3]
    choices = {name: CHOICES[name] + [None] * rng.randrange(2) for name in names}
    rows = [
        {"line": i, **{name: rng.choice(choices[name]) for name in names}}
        for i in range(rng.choice([1, 2, 80, 80]))
    ]

    def by(names):
        return lambda row: [(row[name] is None, row[name]) for name in names]

    ordered = sorted(rows, key=by(keys + order_by))
    groups = [list(group) for _, group in groupby(ordered, by(keys))]
    want = [{n: g[0][n] if n in keys else [row[n] for row in g] for n in g[0]} for g in groups]
    got = sr.group_by(pa.Table.from_pylist(rows), keys, order_by)
    assert got[1:3].tolist() == want[1:3] and got.tolist() == want
    assert got.fields[: len(keys)] == tuple(keys)
    assert sr.ungroup(got).tolist() == ordered


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_zeros_are_one_key_and_so_are_nans(dtype):
    keys = np.ma.masked_equal(np.array([np.nan, 9, 0.0, -np.nan, -0.0, -1], dtype), 9)
    grouped = sr.group_by({"k": keys, "v": range(6)}, "k")
    assert grouped["v"].tolist() == [[5], [2, 4], [0, 3], [1]]


def test_unsigned_keys_and_not_a_time():
    for keys in (np.array([2**64 - 1, 0, 2**63], "u8"), np.array(["NaT", -5, 7], "m8[s]")):
        assert sr.group_by({"k": keys, "v": range(3)}, "k")["v"].tolist() == [[1], [2], [0]]


def test_a_sorted_table_is_not_copied():
    values = np.arange(4.0)
    grouped = sr.group_by({"k": [1, 1, 2, 5], "v": values, "w": values}, "k", order_by="v")
    assert np.shares_memory(grouped["v"].layout.values, values)
    assert grouped["v"].layout.axes[0] is grouped["w"].layout.axes[0]
    assert np.shares_memory(sr.ungroup(grouped)["v"].layout.values, values)


def test_no_rows():
    grouped = sr.group_by({"k": np.empty(0, str), "v": np.empty(0)}, "k")
    assert grouped["v"].shape == (0, None) and sr.ungroup(grouped).tolist() == []


def test_ungroup_some_columns():
    table = [{"id": 1, "a": [1, 2], "b": [3]}, {"id": 2, "a": None, "b": []}]
    assert sr.ungroup(table, "a").tolist() == [{"id": 1, "a": a, "b": [3]} for a in (1, 2)]
    with pytest.raises(ValueError, match="'a' together with 'b': in row 0"):
        sr.ungroup(table)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda t: sr.group_by(t, "key"), KeyError, r"'key'.*\['k', 'v'\]"),
        (lambda t: sr.group_by(t, "k", "v"), TypeError, r"'v', which holds \[int64\]"),
        (lambda t: sr.group_by(t, []), ValueError, "at least one key"),
        (lambda t: sr.group_by(t, np.array([1, 2])), TypeError, "names of columns"),
        (lambda t: sr.group_by([[1]], "k"), TypeError, "takes a table"),
        (lambda t: sr.ungroup(t, "k"), TypeError, "not lists"),
        (lambda t: sr.ungroup({"k": [1]}), ValueError, "column of lists"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call({"k": [1], "v": [[2]]})
