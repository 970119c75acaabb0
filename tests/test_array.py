"""Making arrays, reading them back, and picking rows and fields."""

import copy
import pickle
import re
import subprocess
import sys

import numpy as np
import pytest

import serrate as sr
from serrate.array import Array, Layout, Offsets, array

ROWS = [[1, 2, 3], [], [4], [5, 6]]
EVENTS = [
    {"id": 1, "jets": [{"pt": 1.5, "tag": "b"}, {"pt": 2.5, "tag": "c"}]},
    {"id": 2, "jets": []},
    {"id": 3, "jets": [{"pt": 3.5, "tag": "b"}]},
]
DTYPES = ["bool", "float32", "float64"] + [f"{u}int{n}" for u in ("", "u") for n in (8, 16, 32, 64)]


def random_array(seed):
    """An array with dense and ragged axes in any order, and the lists that it stands for."""
    rng = np.random.default_rng(seed)
    length = count = int(rng.integers(0, 6))
    axes, levels = [], []
    for _ in range(rng.integers(0, 4)):
        dense, size = rng.random() < 0.4, int(rng.integers(0, 4))
        lengths = np.full(count, size) if dense else rng.integers(0, 4, count)
        axes.append(size if dense else Offsets.of_lengths(lengths))
        levels.append(lengths)
        count = int(lengths.sum())
    values = rng.integers(0, 100, count).astype(DTYPES[seed % len(DTYPES)])
    lists = values.tolist()
    for lengths in reversed(levels):
        items = iter(lists)
        lists = [[next(items) for _ in range(n)] for n in lengths]
    return Array.from_layout(Layout(length, tuple(axes), values)), lists


def check_layout(x):
    """What kernels rely on."""
    count, axes, values = x.layout
    for axis in axes:
        if isinstance(axis, Offsets):
            bounds = axis.array
            assert bounds.dtype == np.int64 and bounds.flags.c_contiguous
            assert not bounds.flags.writeable
            assert (bounds[0], bounds[-1], len(bounds)) == (0, axis.total, count + 1)
            assert axis.rows == count and (np.diff(bounds) >= 0).all()
        count = axis.total if isinstance(axis, Offsets) else count * axis
    assert type(values) is np.ndarray and values.shape == (count,)
    assert values.flags.c_contiguous and values.flags.aligned and values.dtype.isnative


def pad(lists, shape, fill):
    if not shape:
        return fill if lists is None else lists
    rows = (lists or []) + [None] * (shape[0] - len(lists or []))
    return [pad(row, shape[1:], fill) for row in rows]


@pytest.mark.parametrize("seed", range(80))
def test_random_arrays_behave_like_their_lists(seed):
    x, lists = random_array(seed)
    assert x.tolist() == lists
    assert [row.tolist() for row in x] == lists
    assert [x[i].tolist() for i in range(-len(x), len(x))] == lists * 2
    assert array(list(x)).tolist() == lists
    assert repr(x).startswith("Array([")
    for key in np.s_[:, 1:, :-1, 1:3, 3:1, ::2, ::-1, -2::-2, 9:, :: 2**70]:
        assert x[key].tolist() == lists[key]
        assert x[key].shape[1:] == x.shape[1:]
        check_layout(x[key])
    padded = x.to_padded(1)
    assert padded.dtype == x.dtype
    assert np.asarray(padded).tolist() == pad(lists, padded.shape, 1)
    if x.ndim > 1:
        assert x.lengths().tolist() == [len(row) for row in lists]
        assert x.values.tolist() == [item for row in lists for item in row]
        for again in (
            Array.from_offsets(x.values, x.offsets),
            Array.from_lengths(x.values, x.lengths()),
            Array.from_row_ids(x.values, x.row_ids(), len(x)),
        ):
            assert again.tolist() == lists
            check_layout(again)


@pytest.mark.parametrize(
    ("obj", "options", "shape", "dtype"),
    [
        (ROWS, {}, (4, None), "int64"),
        ([[True], []], {}, (2, None), "bool"),
        ([[True, 2], [0.5]], {}, (2, None), "float64"),
        ([[], [[]]], {}, (2, None, None), "float64"),
        ([], {"ragged_rank": 2}, (0, None, None), "float64"),
        ([[2**63]], {"dtype": np.uint64}, (1, None), "uint64"),
        ([[[1, 2]], []], {"dtype": ">i2", "ragged_rank": 1}, (2, None, 2), "int16"),
        ([[1, 2], [3, 4]], {"ragged_rank": 0}, (2, 2), "int64"),
        (np.ones((2, 3)), {}, (2, 3), "float64"),
        (np.ones((2, 3, 4)), {"ragged_rank": 1, "dtype": "int8"}, (2, None, 4), "int8"),
        ([np.ones(2, "f4"), np.ones(0, "f4")], {}, (2, None), "float32"),
        ([np.ones((2, 3)), np.ones((1, 3))], {}, (2, None, 3), "float64"),
        ([np.ones((2, 3)), np.ones((1, 2))], {}, (2, None, None), "float64"),
        ([np.ones(2, "i4"), (1.5,), range(2)], {}, (3, None), "float64"),
        ([np.array(1), np.array(2)], {}, (2,), "int64"),
        (memoryview(b"ab"), {}, (2,), "uint8"),
    ],
)
def test_shape_and_dtype(obj, options, shape, dtype):
    x = array(obj, **options)
    assert (x.shape, x.ndim, x.dtype) == (shape, len(shape), np.dtype(dtype))
    check_layout(x)


@pytest.mark.parametrize(
    ("obj", "options", "error", "message"),
    [
        ([[1], 2], {}, ValueError, "level 1 mixes int and list"),
        ([[1], [2, 3]], {"ragged_rank": 0}, ValueError, "row 1 has length 2"),
        ([[1]], {"ragged_rank": 2}, ValueError, "too deep"),
        ([[1]], {"ragged_rank": -1}, ValueError, "negative"),
        ([], {"ragged_rank": 10**12}, ValueError, "32 levels"),
        ([1, "a"], {}, TypeError, "int and str"),
        (["a", b"a"], {}, TypeError, "bytes and str"),
        (["1"], {"dtype": int}, TypeError, "str to int64"),
        ([np.ones(1)], {"dtype": str}, TypeError, "float64 to str"),
        ([object()], {}, TypeError, "Cannot store"),
        ([{1: 2}], {}, TypeError, "Field names"),
        ([{"a": 2}], {"dtype": int}, TypeError, "records"),
        ([1], {"dtype": object}, TypeError, "not supported"),
        ([2**63], {}, OverflowError, "too large"),
        (3, {}, TypeError, "type int"),
        ("abc", {}, TypeError, "type str"),
        (np.float32(1), {}, TypeError, "at least one axis"),
    ],
)
def test_bad_data(obj, options, error, message):
    with pytest.raises(error, match=message):
        array(obj, **options)


def test_data_that_contains_itself():
    once, often, after_leaf, record, boxed = [], [[]], [1], {}, np.empty(50, object)
    once.append(once)
    often.extend([often] * 1000)
    after_leaf.append(after_leaf)
    record["a"] = [record] * 1000
    boxed.fill(boxed)
    for obj in (once, often, after_leaf, [record], boxed):
        with pytest.raises(ValueError, match="contains itself"):
            array(obj)


def test_depth_limit():
    nested = [1]
    for _ in range(31):
        nested = [nested]
    deepest = array(nested)
    assert deepest.ndim == 32 and deepest.tolist() == nested
    with pytest.raises(ValueError, match="more than 32 levels"):
        Array.from_lengths(deepest, [1])
    for _ in range(5000):
        nested = [nested, nested]
    with pytest.raises(ValueError, match="more than 32 levels"):
        array(nested)


def test_a_repeated_row_is_not_a_cycle():
    row = [[]]
    assert array([row, row, [row]]).tolist() == [row, row, [row]]


def test_numpy_values_are_shared_and_read_only():
    source = np.arange(6.0)
    x = Array.from_offsets(source, [1, 3, 5])
    for view in (np.asarray(x.values), np.asarray(x[1]), x[1:].layout.values):
        assert np.shares_memory(view, source) and not view.flags.writeable
    assert source.flags.writeable
    assert np.array(x.values).flags.writeable
    del source
    assert x.tolist() == [[1, 2], [3, 4]]


def test_awkward_numpy_layouts_are_copied():
    grid = np.arange(12.0).reshape(3, 4)
    unaligned = np.frombuffer(b"\0" + grid.tobytes(), offset=1)
    for source in (grid.T, grid[::-1, ::2], grid.astype(">f4"), unaligned):
        assert array(source).tolist() == source.tolist()
        check_layout(array(source))


def test_masks_and_nulls_are_kept():
    masked = np.ma.masked_equal([[1, 2], [3, 4]], 2)
    for source in (masked, list(masked), [list(row) for row in masked], masked.tolist()):
        x = array(source)
        assert x.tolist() == [[1, None], [3, 4]]
        with pytest.raises(TypeError, match="nulls"):
            _ = x.layout
        with pytest.raises(TypeError, match="nulls"):
            np.asarray(x[0])
        check_layout(x[1:])
    assert array([None, None]).tolist() == [None, None]


def test_null_rows():
    x = array([[1, 2], None, [3]], "int8")
    assert (x.shape, x.dtype, x.size) == ((3, None), np.int8, 3)
    assert x[1] is None and x[2].tolist() == [3] and x[1:].item() == 3
    assert x[::-1].tolist() == [[3], None, [1, 2]]
    assert x.offsets.tolist() == [0, 2, 2, 3] and x.flat_values.tolist() == [1, 2, 3]
    assert x.lengths().tolist() == [2, None, 1]
    assert x.to_padded(0).tolist() == [[1, 2], None, [3, 0]]
    pairs = array([[1, 2], None, [3, None]], ragged_rank=0)
    assert pairs.shape == (3, 2) and pairs.tolist() == [[1, 2], None, [3, None]]
    assert array(pairs, "float32", ragged_rank=1).offsets.tolist() == [0, 2, 2, 4]


def test_fields():
    x = array(EVENTS)
    assert x.tolist() == EVENTS and x.fields == x.dtype.names == ("id", "jets")
    assert x["jets"]["pt"].tolist() == [[1.5, 2.5], [], [3.5]]
    assert x["jets"]["pt"].layout.axes[0] is x["jets"]["pt"].layout.axes[0]
    assert x[::-2]["jets"]["tag"].tolist() == [["b"], ["b", "c"]]
    assert x[2]["id"] == 3 and x[2]["jets"]["pt"].tolist() == [3.5]
    with pytest.raises(KeyError, match=r"'eta'.*\['pt', 'tag'\]"):
        x["jets"]["eta"]
    with pytest.raises(TypeError, match="holds int64"):
        x["id"]["id"]
    with pytest.raises(TypeError, match=r"records.*x\['id'\]"):
        _ = x.layout
    with pytest.raises(TypeError, match="holds str"):
        _ = x["jets"]["tag"].layout


def test_fields_under_nulls():
    x = array([[{"a": 1}, None, {}], None, [{"a": 2, "b": 3}]])
    assert x["a"].tolist() == [[1, None, None], None, [2]]


def test_structured_and_temporal_numpy_arrays():
    times = np.array([1, 2], "datetime64[ns]")
    x = array(np.rec.fromarrays([[1, 2], times], names="a,t"))
    assert x["a"].tolist() == [1, 2] and x["t"].dtype == times.dtype
    assert x["t"][1] == times[1] and (np.asarray(x["t"]) == times).all()


def test_integer_index():
    x = array(ROWS, "int16")
    assert type(x[0][np.uint8(1)]) is np.int16
    for index in (4, -5):
        with pytest.raises(IndexError, match=f"Index {index} .* length 4"):
            x[index]


def test_lengths_and_flat_values():
    x = array([[[[1, 2]], []], [[[3, 4], [5, 6]]]], ragged_rank=2)
    assert x.lengths(2).tolist() == [[1, 0], [2]]
    assert x.lengths(-1).tolist() == [[[2], []], [[2, 2]]]
    assert x.lengths(0) == 2
    assert x.flat_values.shape == (3, 2)
    with pytest.raises(np.exceptions.AxisError):
        x.lengths(4)
    with pytest.raises(np.exceptions.AxisError):
        _ = array([1]).offsets


def test_padding():
    assert Array.from_padded([[1, 2], [3, 4]], [1, 2]).tolist() == [[1], [3, 4]]
    assert array([["a"], []]).to_padded("?").tolist() == [["a"], ["?"]]
    assert array([[1.0], []]).to_padded(None).tolist() == [[1.0], [None]]
    for fill, error in [(0.5, ValueError), (np.nan, ValueError), ("1", TypeError)]:
        with pytest.raises(error):
            array(ROWS).to_padded(fill)
        with pytest.raises(error):
            array([[1, None], []]).to_padded(fill)
    assert array([[1, None], []]).to_padded(0).tolist() == [[1, None], [0, 0]]
    assert array([[{"a": 1}], []]).to_padded(None).tolist() == [[{"a": 1}], [None]]


def test_one_element_is_a_scalar():
    x = array([[], [2.5]])
    assert (x.item(), float(x), int(x), bool(x)) == (2.5, 2.5, 2, True)
    for convert, error in [(bool, ValueError), (Array.item, ValueError), (float, TypeError)]:
        with pytest.raises(error, match="6"):
            convert(array(ROWS))


def test_ragged_arrays_do_not_become_numpy_arrays():
    with pytest.raises(ValueError, match=r"to_padded.*sr\.take"):
        np.arange(9)[array(ROWS)]
    assert np.arange(9)[array([2, 1])].tolist() == [2, 1]


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        (lambda x: x.flatten(), "sr.flatten(x)"),
        (lambda x: x.to_list(), "x.tolist()"),
        (lambda x: x.row_lengths(), "x.lengths()"),
        (lambda x: sr.num(x), "x.lengths()"),
        (lambda x: x - np.mean(x, axis=1), "keepdims=True"),
        (lambda x: array(object()), "sr.Array.from_offsets"),
    ],
)
def test_habits_from_other_libraries_get_advice(mistake, advice):
    with pytest.raises((AttributeError, TypeError, ValueError), match=re.escape(advice)):
        mistake(array(ROWS))


def test_immutable():
    x = array(ROWS)
    with pytest.raises(AttributeError, match="immutable"):
        x.layout = None
    with pytest.raises(TypeError):
        x[0] = 1
    with pytest.raises(TypeError, match=r"sr\.array"):
        Array(ROWS)


@pytest.mark.parametrize("data", [ROWS, EVENTS, [[1, None], None]])
def test_pickle_and_deepcopy(data):
    x = array(data)
    for again in (copy.deepcopy(x), *(pickle.loads(pickle.dumps(x, p)) for p in (2, 5))):
        assert again.tolist() == data and again.shape == x.shape
        if data is ROWS:
            check_layout(again)
            assert not np.shares_memory(again.layout.values, x.layout.values)


def test_repr():
    assert repr(array(ROWS)) == "Array([[1, 2, 3], [], [4], [5, 6]], shape=(4, None), dtype=int64)"
    assert repr(array([{"a": [0.5, None], "b": "x"}])) == (
        "Array([{'a': [0.5, None], 'b': 'x'}], shape=(1,), dtype={a: [float64?], b: str})"
    )
    for huge in (np.empty((10**12, 0)), np.zeros((1000, 1000)), [["x" * 10**5] * 9, None] * 9):
        lines = repr(array(huge)).splitlines()
        assert len(lines) <= 10 and max(map(len, lines)) <= 88


def test_numbers_do_not_import_pyarrow():
    code = (
        "import sys; from serrate.array import array; import serrate.interop.parquet\n"
        "x = array([[1], []]); repr(x[::-1].to_padded(0)), x.tolist(), x.layout\n"
        "assert 'pyarrow' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
