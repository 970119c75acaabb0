"""A column of nothing but nulls takes the type of what it meets."""

import pickle

import numpy as np
import pyarrow as pa
import pytest

import serrate as sr

NULLS, LARGE = sr.array([None, None]), 2**60 + 1
DAY = np.datetime64("2020-01-02")


@pytest.mark.parametrize("item", [LARGE, True, "a", DAY, [1, 2], {"name": "a"}], ids=repr)
def test_joined(item):
    other = sr.array([item])
    made = np.concatenate([NULLS, other])
    assert made.tolist() == [None, None, *other.tolist()] and made.dtype == other.dtype


@pytest.mark.parametrize("value", [LARGE, "a", DAY], ids=repr)
def test_filled(value):
    want = sr.array([value, value])
    for made in (sr.fill_null(NULLS, value), sr.fill_null(pa.nulls(2), value)):
        assert made.tolist() == want.tolist() and made.dtype == want.dtype


def test_fields_of_tables():
    early, late = [{"id": None, "tags": None}], [{"id": LARGE, "tags": ["a"]}]
    assert np.concatenate([sr.array(early), sr.array(late)]).tolist() == early + late


def test_strings():
    assert (NULLS == "a").tolist() == sr.strings.upper(NULLS).tolist() == [None, None]
    assert sr.strings.length(pa.array([[], []])).tolist() == [[], []]
    assert sr.array([[None], []]).to_padded("a").tolist() == [[None], ["a"]]


def test_moved_nulls_stay_untyped_in_and_out_of_compiled_code():
    def program(table):
        kept = table[1:].note[np.array([True, False])]
        return sr.fill_null(np.concatenate([kept, table[::2].note]), "a")

    table = pickle.loads(pickle.dumps(sr.array([{"note": None}] * 3)))
    assert program(table).tolist() == sr.jit(program)(table).tolist() == ["a"] * 3


def test_nulls_that_have_a_type_keep_it():
    assert NULLS.dtype == (NULLS + 1).dtype == np.float64
    for floats in (sr.array(NULLS, float), pa.nulls(2, pa.float64()), NULLS.astype(float)):
        assert sr.fill_null(floats, 1).dtype == np.float64
    assert sr.array(NULLS, str).dtype.kind == "U"


def test_no_elements_at_all():
    empty = sr.array(pa.array([[], []]))
    assert np.concatenate([empty, sr.array([["a"], []])], axis=1).tolist() == [["a"], []]
    assert sr.grad(lambda x: np.sum(x * x))(empty).tolist() == [[], []]


def test_in_a_lazy_table(tmp_path):
    (path := tmp_path / "notes.jsonl").write_text('{"note": null}\n' * 3)
    assert sr.fill_null(sr.scan_jsonl(path).note, "a").collect().tolist() == ["a"] * 3


def test_files_of_which_only_one_has_a_type(tmp_path):
    blank, typed = [{"id": None, "tags": [None]}], [{"id": LARGE, "tags": ["a"]}]
    for k, rows in enumerate([blank, typed, blank]):
        sr.write_parquet(rows, tmp_path / f"{k}.parquet")
    table = sr.scan_parquet(tmp_path)
    assert table.collect().tolist() == blank + typed + blank
    assert (table.id + 1).collect().tolist() == [None, LARGE + 1, None]


def test_as_a_key():
    groups = sr.group_by({"key": NULLS, "day": NULLS, "n": [1, 2]}, "key", order_by="day")
    assert groups.tolist() == [{"key": None, "day": [None, None], "n": [1, 2]}]
