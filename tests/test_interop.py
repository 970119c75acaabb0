"""Exchange with Arrow, and Parquet files."""

import gc
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from serrate.array import Array, array
from serrate.interop.parquet import read_parquet

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
ROWS = pa.array([[1, 2, 3], [], [4], [5, 6]])
NULLS = pa.array([[1, None], None, [], [2]])
TABLE = pa.table({"id": [1, 2, 3, 4], "rows": ROWS, "name": ["a", None, "c", "d"]})

FORMS = {
    "list": ROWS,
    "sliced": ROWS[2:],
    "no_rows": ROWS[2:2],
    "chunked": pa.chunked_array([ROWS[3:], ROWS[:0], NULLS]),
    "no_chunks": pa.chunked_array([], ROWS.type),
    "nulls": NULLS,
    "only_nulls": pa.array([[None], [], None]),
    "bools": pa.array([[True] * 9, [False, True]])[1:],
    "list_view": pa.ListViewArray.from_arrays([3, 0, 1], [2, 3, 1], pa.array(range(5))),
    "fixed": pa.array([[[1], []], [[2, 3], [4]]], pa.list_(ROWS.type, 2))[1:],
    "fixed_empty": pa.array([[], []], pa.list_(pa.int8(), 0)),
    "records": pa.array([[{"a": 1, "b": "x"}], [{"a": 2, "b": None}, None]]),
    "no_fields": pa.array([{}, {}]),
    "table": pa.concat_tables([TABLE, TABLE]).slice(3),
    "batch": TABLE.to_batches()[0],
    "string_view": pa.array(
        [["a", None], ["too long to fit in a view"]], pa.list_(pa.string_view())
    ),
    "dictionary": pa.array(["a", "b", "a"]).dictionary_encode(),
    "dictionary_of_ints": pa.array([7, 3, 7]).dictionary_encode(),
    "map": pa.array([[("a", 1)], None, []], pa.map_(pa.string(), pa.int8())),
    "zoned": pa.array([[datetime(2020, 2, 29, tzinfo=UTC)], []]),
    "decimal": pa.array([Decimal("1.25"), None]),
}


@pytest.mark.parametrize("source", FORMS.values(), ids=FORMS)
def test_round_trip(source):
    x, want = array(source), source.to_pylist()
    assert len(x) == len(list(x)) == x.shape[0] == len(want)
    assert repr(x).startswith("Array([")
    for key in np.s_[:, 1:, ::-1]:
        exported = pa.array(x[key])
        exported.validate(full=True)
        assert x[key].tolist() == exported.to_pylist() == want[key]
    assert pa.chunked_array(x).to_pylist() == want


def test_records_export_as_a_table():
    assert pa.table(array(TABLE)).to_pylist() == TABLE.to_pylist()


def test_export_as_a_requested_type():
    assert pa.array(array(ROWS), ROWS.type).equals(ROWS)


def test_import_shares_memory_and_outlives_its_source():
    gc.collect()
    before = pa.total_allocated_bytes()
    source = pa.array([[1.0] * 1000, [2.0] * 1000])
    x = array(source[1:])
    assert np.shares_memory(x.layout.values, source.values.to_numpy())
    del source
    gc.collect()
    assert pa.total_allocated_bytes() - before >= 16000
    assert x.tolist() == [[2.0] * 1000]


def test_export_shares_memory_and_outlives_its_source():
    values = np.arange(6.0)
    x = Array.from_lengths(values.reshape(3, 2), [1, 2])
    exported = pa.array(x)
    assert np.shares_memory(exported.values.values.to_numpy(), values)
    assert np.shares_memory(exported.offsets.to_numpy(), x.offsets)
    del values, x
    gc.collect()
    assert exported.to_pylist() == [[[0, 1]], [[2, 3], [4, 5]]]


def test_only_actual_nulls_count():
    assert array(NULLS[2:]).layout.values.tolist() == [2]
    assert array(TABLE)["rows"].layout.length == 4


def test_arrow_offsets_are_copied_and_checked():
    offsets = np.array([0, 2, 3, 4])
    source = pa.LargeListArray.from_arrays(offsets, pa.array(range(4)))
    x = array(source)
    for bad in (9, 1, -1):
        offsets[2] = bad
        for invalid in (source, pa.chunked_array([source, source]), pa.table({"a": source})):
            with pytest.raises(ValueError, match=r"invalid.*slot 2"):
                array(invalid)
    assert x.tolist() == [[0, 1], [2], [3]]


def test_invalid_utf8():
    with pytest.raises(ValueError, match="UTF8"):
        array(pa.array([b"\xff"]).view(pa.string()))


def test_chunks_that_overflow_32_bit_offsets():
    chunk = pa.ListArray.from_arrays(
        [0, 2**30], pa.Array.from_buffers(pa.struct([]), 2**30, [None])
    )
    assert array(pa.chunked_array([chunk] * 3)).offsets[-1] == 3 * 2**30


def test_arrow_depth_limit():
    kind = pa.int8()
    for _ in range(32):
        kind = pa.list_(kind)
    with pytest.raises(ValueError, match="32 levels"):
        array(pa.array([], kind))


@pytest.fixture
def path(tmp_path):
    pq.write_table(TABLE, tmp_path / "table.parquet", row_group_size=3)
    return tmp_path / "table.parquet"


def test_read_parquet(path):
    x = read_parquet(path)
    assert x.shape == (4,) and x.tolist() == TABLE.to_pylist()
    assert x["rows"].layout.values.tolist() == [1, 2, 3, 4, 5, 6]
    assert read_parquet(str(path), ["rows", "id", "rows"]).fields == ("rows", "id")
    assert read_parquet(path, []).tolist() == [{}] * 4


def test_bad_parquet(path):
    with pytest.raises(ValueError, match=r"no column 'row'.*\['id', 'rows', 'name'\]"):
        read_parquet(path, ["row"])
    with pytest.raises(TypeError, match=r"columns=\['id'\]"):
        read_parquet(path, "id")
    with pytest.raises(FileNotFoundError):
        read_parquet(path.with_name("absent.parquet"))
    whole = path.read_bytes()
    for damaged in (whole[:-20], b"", whole[:4] + b"\xff" * 40 + whole[44:]):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match=r"table\.parquet is truncated, damaged"):
            read_parquet(path)


@pytest.mark.skipif(not DATA.is_dir(), reason="../shared/data is not there")
def test_real_files():
    paths = sorted(DATA.rglob("*.parquet"))
    assert paths
    for path in paths:
        x, table = read_parquet(path), pq.read_table(path)
        assert len(x) == len(table), path
        assert x[-50:].tolist() == table[-min(50, len(table)) :].to_pylist(), path
        assert repr(x)
    assert read_parquet(DATA / "hzz_events.parquet")["jets"]["px"].layout.length == 2421
    assert read_parquet(DATA / "countries.parquet")["polygons"].layout.axes[-1] == 2
