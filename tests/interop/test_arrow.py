"""Exchange with Arrow."""

import gc
import pickle
import random
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from serrate.array import Array, array
from serrate.array.nodes import Fixed, Nullable, Ragged, Record, Text, Values

ROWS = pa.array([[1, 2, 3], [], [4], [5, 6]])
NULLS = pa.array([[1, None], None, [], [2]])
TABLE = pa.table({"id": [1, 2, 3, 4], "rows": ROWS, "name": ["a", None, "c", "d"]})
CODED = pa.array(["a", None, "b"]).dictionary_encode()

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
    "map_of_views": pa.array([[("a", "b")], None], pa.map_(pa.string_view(), pa.string_view())),
    "shared_dictionary": pa.chunked_array([CODED[1:], CODED, pa.array(["c"]).dictionary_encode()]),
    "zoned": pa.array([[datetime(2020, 2, 29, tzinfo=UTC)], []]),
    "times": pa.array([[datetime(2020, 2, 29, 1, 2, 3, 4), None]], pa.list_(pa.timestamp("ns"))),
    "dates": pa.array([date(1969, 12, 31), None, date(2020, 2, 29)], pa.date64()),
    "durations": pa.array([timedelta(seconds=-1.5), None]),
    "time_of_day": pa.array([time(1, 2), None]),
    "runs": pa.RunEndEncodedArray.from_arrays([2, 3, 6], ["a", None, "b"])[1:],
    "null_dictionary": pa.array([None, None], pa.string()).dictionary_encode(),
    "union": pa.UnionArray.from_sparse(
        pa.array([0, 1], pa.int8()), [ROWS[:2], pa.array(["a", None])]
    ),
    "extension": pa.array([b"0123456789abcdef", None], pa.uuid()),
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


def random_arrow(rng, length, depth):
    """A slice of an array of a random type, whose nulls cover data."""
    count = length + (skipped := rng.randrange(10))
    mask = pa.array([rng.random() < 0.3 for _ in range(count)], pa.bool_())
    mask = mask if rng.random() < 0.6 else None
    kind = rng.choice(["list", "fixed", "record"] if depth else ["leaf"])
    if kind == "list":
        ends = np.cumsum([rng.randrange(3) for _ in range(count + 1)]).tolist()
        data = pa.ListArray.from_arrays(ends, random_arrow(rng, ends[-1], depth - 1), mask=mask)
    elif kind == "fixed":
        items = random_arrow(rng, 2 * count, depth - 1)
        data = pa.FixedSizeListArray.from_arrays(items, 2, mask=mask)
    elif kind == "record":
        fields = [random_arrow(rng, count, rng.randrange(depth)) for _ in "ab"]
        data = pa.StructArray.from_arrays(fields, ["a", "b"], mask=mask)
    else:
        make = rng.choice([int, float, bool, "é".__mul__, Decimal, timedelta])
        data = pa.array([make(rng.randrange(4)) for _ in range(count + 1)])[:count]
        data = pa.StructArray.from_arrays([data], ["covered"], mask=mask).flatten()[0]
    return data[skipped:]


def check_node(node, covered=None):
    """What kernels rely on: a mask has a null, and all that is under one is blank."""
    null = ~node.valid if isinstance(node, Nullable) else np.zeros(node.length, bool)
    assert covered is None or null[covered].all()
    if isinstance(node, Nullable):
        assert null.any() and null.dtype == bool and node.child.length == node.length
        node = node.child
    assert not isinstance(node, Nullable)
    if isinstance(node, Ragged | Text):
        assert node.offsets.array[0] == 0 and not node.offsets.lengths()[null].any()
        assert node.offsets.total == (len(node.data) if type(node) is Text else node.child.length)
    if isinstance(node, Ragged):
        check_node(node.child)
    if isinstance(node, Fixed):
        check_node(node.child, np.repeat(null, node.size))
    if isinstance(node, Record):
        for field in node.fields.values():
            check_node(field, null)


@pytest.mark.parametrize("seed", range(150))
def test_random_types_with_nulls_at_any_level(seed):
    rng = random.Random(seed)
    data = random_arrow(rng, rng.randrange(12), seed % 4)
    source = pa.chunked_array([data, data[3:], data[:2]]) if seed % 3 else data
    want = source.to_pylist()
    for x in (array(source), array(want)):
        assert repr(x) and x._repr_html_()
        for key in np.s_[2:7, ::-2, :]:
            exported = pa.array(x[key])
            exported.validate(full=True)
            assert x[key].tolist() == exported.to_pylist() == want[key]
            assert pa.field(x[key]).type == exported.type
            check_node(x[key]._node)
        assert pickle.loads(pickle.dumps(x)).tolist() == want


def test_nulls_strings_and_times_are_shared_both_ways():
    for source in (
        pa.array([1.5, None, 2.5]),
        pa.array([1, None, 2], pa.timestamp("ms")),
        pa.array(["ab", None, "c"], pa.large_string()),
    ):
        back = pa.array(array(source))
        assert back.equals(source)
        assert back.buffers()[-1].address == source.buffers()[-1].address
        assert pa.types.is_timestamp(source.type) or (
            back.buffers()[0].address == source.buffers()[0].address
        )


def test_times_are_numpy_values():
    x = array([date(2020, 2, 29)])
    assert isinstance(x._node, Values) and x.dtype == "datetime64[D]"
    assert array(x, "datetime64[s]").tolist() == [datetime(2020, 2, 29)]
    with pytest.raises(TypeError, match="date and datetime"):
        array([date(2020, 2, 29), datetime(2020, 2, 29, 12)])
    hours = array(np.array([1, "NaT"], "timedelta64[h]"))
    assert pa.array(hours).to_pylist() == hours.tolist() == [timedelta(hours=1), None]


def test_null_records_make_a_table_of_null_fields():
    x = array([{"a": 1}, None])
    assert pa.table(x).to_pylist() == [{"a": 1}, {"a": None}]
    assert pa.array(x).to_pylist() == [{"a": 1}, None]


def test_a_field_is_checked_and_joined_only_when_read():
    count = 100_000
    bad = pa.array([b"\xff"] * count).view(pa.string())
    table = pa.table({"good": np.arange(count), "bad": bad})
    x = array(pa.concat_tables([table, table]))[1:][::2]
    assert x.dtype.names == ("good", "bad") and x["good"][-1] == count - 1
    with pytest.raises(ValueError, match=r"field 'bad' is invalid.*UTF8"):
        x["bad"]


def test_large_invalid_data():
    offsets = np.arange(100_001)
    lists = pa.LargeListArray.from_arrays(offsets, pa.array(np.arange(100_000)))
    coded = pa.DictionaryArray.from_arrays(offsets, ["a"], safe=False)
    offsets[7] = 10**9
    with pytest.raises(ValueError, match=r"invalid.*row 6 ends at 1000000000"):
        array(lists)
    with pytest.raises(ValueError, match=r"invalid.*outside a dictionary of 1"):
        array(coded)


def test_records_sliced_many_times_over():
    x = array(pa.table({"a": np.arange(3000)}))
    for _ in range(2000):
        x = x[1:]
    assert x["a"][0] == 2000 and [row["a"] for row in x] == list(range(2000, 3000))
