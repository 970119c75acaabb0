"""Exchange with pandas, Polars, DuckDB, Awkward, torch and DLPack."""

import gc
import subprocess
import sys
from datetime import datetime

import awkward as ak
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support import SHARED, needs_shared

import serrate as sr
from serrate.array import is_array_type

EVENTS = [
    {"id": 1, "jets": [{"pt": 1.5, "tag": "b"}, None], "at": datetime(2020, 1, 2)},
    {"id": 2, "jets": None, "at": None},
    {"id": 3, "jets": [], "at": datetime(2021, 3, 4)},
]


def shares(x, values):
    return np.shares_memory(np.asarray(x.flat_values), values)


def rows_over(values):
    return sr.Array.from_lengths(values, [1, 0, len(values) - 1])


def test_polars():
    frame = pl.DataFrame(sr.array(EVENTS))
    assert frame.to_dicts() == sr.array(frame).tolist() == EVENTS
    values = np.arange(5.0)
    series = pl.Series(rows_over(values))
    back = sr.array(series[1:])
    assert shares(back, values)
    del series, values
    gc.collect()
    assert back.tolist() == [[], [1, 2, 3, 4]]


def test_duckdb():
    events = sr.array(EVENTS)  # noqa: F841 (the query finds it by name)
    result = duckdb.connect().sql("select * from events where id > 1 order by id")
    assert sr.array(result).tolist() == EVENTS[1:]


def test_pandas_takes_a_table():
    for frame in (pd.DataFrame.from_arrow(sr.array(EVENTS)), sr.array(EVENTS).to_pandas()):
        assert list(frame.columns) == ["id", "jets", "at"] and frame["id"].dtype == np.int64
        assert sr.array(frame).tolist() == EVENTS


def test_pandas_and_numpy_share_numbers():
    values = np.arange(3.0)
    table = sr.array({"v": values, "n": np.ma.masked_equal(values, 1)})
    assert np.shares_memory(table.to_pandas()["v"].to_numpy(), values)
    assert np.shares_memory(table["v"].to_pandas().to_numpy(), values)
    assert table["n"].to_numpy().tolist() == [0, None, 2]
    assert table.to_numpy().dtype == np.dtype([("v", float), ("n", object)])
    assert sr.array(table.to_numpy()).tolist() == table.tolist()


def test_pandas_columns():
    frame = pd.DataFrame(
        {
            "float": [1.0, np.nan],
            "int": pd.array([1, None], "Int32"),
            "text": ["a", None],
            "category": pd.Categorical([None, "x"]),
            "lists": [np.nan, np.ones(2, "f4")],
            "at": pd.to_datetime(["2020-01-02", None]),
            7: [True, False],
            "mixed": [1, "a"],
        },
        index=[5, 3],
    )
    x = sr.array(frame)
    assert shares(x["float"], frame["float"].to_numpy()) and np.isnan(x["float"][1])
    assert [x[name].tolist() for name in x.fields[1:-1]] == [
        [1, None],
        ["a", None],
        [None, "x"],
        [None, [1, 1]],
        [datetime(2020, 1, 2), None],
        [True, False],
    ]
    assert x["lists"].dtype == np.float32
    with pytest.raises(TypeError, match="int and str"):
        x["mixed"]


def test_other_pandas_objects():
    assert sr.array(pd.Index(["a", None])).tolist() == ["a", None]
    assert sr.array(pd.Categorical([1, None])).tolist() == [1, None]
    for exact in (pd.Timestamp(1), pd.Timestamp(1, tz="UTC"), pd.Timedelta(1)):
        assert sr.array([exact, None]).tolist() == [exact, None]


def test_a_named_pandas_index_is_a_column():
    grouped = pd.DataFrame({"k": [2, 1, 2], "v": [1, 2, 3]}).groupby("k").agg(list)
    assert sr.array(grouped).tolist() == [{"k": 1, "v": [2]}, {"k": 2, "v": [1, 3]}]


def test_awkward_shares_memory_both_ways():
    values = np.arange(5, dtype=np.float32)
    there = sr.array({"x": rows_over(values)}).to_awkward()
    assert str(there.type) == "3 * {x: var * float32}"
    assert shares(sr.array(there[1:])["x"], values)
    assert shares(sr.array(ak.from_arrow(pa.array(rows_over(values)))), values)


def test_awkward_layouts():
    events = sr.array(EVENTS).to_awkward()
    assert ak.validity_error(events) == "" and events.jets.to_list() == [e["jets"] for e in EVENTS]
    assert sr.array(events[[2, 0, 1]]).tolist() == [EVENTS[k] for k in (2, 0, 1)]
    rows = ak.Array([[1, 2, 3], [], [4, 5]])
    for source in (
        rows[::-1, 1:],
        ak.mask(rows, [False, True, True]),
        ak.pad_none(rows, 2, clip=True)[1:],
        ak.unflatten(np.arange(6)[::2], [2, 1]),
        ak.Array([[1, "a"], []]),
        ak.Array([[], []]),
        ak.str.to_categorical(["a", "b", "a"]),
    ):
        assert sr.array(source).tolist() == ak.Array(sr.array(source)).to_list() == source.to_list()
    assert sr.array(ak.combinations(rows, 2))["1"].tolist() == [[2, 3, 3], [], [5]]


def test_dlpack():
    class OnlyDLPack:
        def __init__(self, data):
            self.__dlpack__, self.__dlpack_device__ = data.__dlpack__, data.__dlpack_device__

    values = np.arange(6.0).reshape(2, 3)
    x = sr.array(OnlyDLPack(values))
    out = np.from_dlpack(x)
    assert np.shares_memory(out, values) and not out.flags.writeable
    del x, values
    gc.collect()
    assert out.tolist() == [[0, 1, 2], [3, 4, 5]]
    with pytest.raises(AttributeError, match="flat_values"):
        np.from_dlpack(sr.array([[1], []]))


def test_an_older_consumer_of_dlpack_gets_a_copy():
    class Older:
        def __dlpack__(self, **_):
            return x.__dlpack__(stream=None)

    x = sr.array(values := np.arange(3.0))
    out = np.from_dlpack(Older())
    assert out.tolist() == [0, 1, 2] and not np.shares_memory(out, values)
    with pytest.raises(BufferError):
        x.__dlpack__(copy=False)


def test_torch():
    torch = pytest.importorskip("torch")
    values = torch.arange(6.0)
    jagged = torch.nested.nested_tensor_from_jagged
    x = sr.array(jagged(values, torch.tensor([0, 2, 6])))
    assert x.tolist() == [[0, 1], [2, 3, 4, 5]]
    assert torch.from_dlpack(x.flat_values).data_ptr() == values.data_ptr()
    holes = jagged(values, torch.tensor([0, 2, 6]), lengths=torch.tensor([1, 2]))
    assert sr.array(holes).tolist() == [[0], [2, 3]]
    assert sr.array([values[:1], values[4:]]).tolist() == [[0], [4, 5]]
    assert sr.array(values.bfloat16()).dtype == np.float32
    with pytest.raises(ValueError, match=r"Row 1 .* outside"):
        sr.array(jagged(values, torch.tensor([0, 2, 6]), lengths=torch.tensor([1, 5])))


def test_a_dict_of_columns():
    assert sr.array({"a": [1], "b": {"c": np.ones(1)}}).tolist() == [{"a": 1, "b": {"c": 1.0}}]
    with pytest.raises(ValueError, match="one length"):
        sr.array({"a": [1], "b": []})


def test_which_classes_are_arrays():
    arrays = [np.ndarray, sr.Array, pa.Table, pd.Series, pl.DataFrame, ak.Array]
    assert all(map(is_array_type, [*arrays, duckdb.DuckDBPyRelation]))
    assert not any(map(is_array_type, [np.float64, str, dict, list, pa.Int64Scalar]))


@needs_shared("conformance/check_inputs.py")
def test_every_form_of_input():
    command = [sys.executable, "-B", SHARED / "conformance" / "check_inputs.py"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
