"""Nulls, in ops and in row functions."""

import math

import numpy as np
import pyarrow as pa
import pytest
from support import assert_same, plain

import serrate as sr

N = None
ROWS = [[3, N, 1], N, [], [N], [4, 5], [N, 2, 2]]
DEEP = [[[1, N], N, [2]], N, [], [[], [3, 4]]]
GRID = pa.array([[1, N], N, [3, 4]], pa.list_(pa.int64(), 2))
WORDS = [["b", N, "a"], N, [], [N]]
LOW, HIGH, NAN = -(2**63), 2**63 - 1, math.nan

CASES = {
    "add": (ROWS, lambda x: x + 1, [[4, N, 2], N, [], [N], [5, 6], [N, 3, 3]]),
    "both": (ROWS, lambda x: x * sr.flip(x, 1), [[3, N, 3], N, [], [N], [20, 20], [N, 4, N]]),
    "compare": (
        ROWS,
        lambda x: x > 2,
        [[True, N, False], N, [], [N], [True] * 2, [N, False, False]],
    ),
    "host_ufunc": ([[1.0, N], N], lambda x: np.nextafter(x, x), [[1.0, N], N]),
    "centre": (
        ROWS,
        lambda x: x - sr.mean(x, 1, keepdims=True),
        [[1, N, -1], N, [], [N], [-0.5, 0.5], [N, 0, 0]],
    ),
    "null_row_meets_items": ([[1], N], lambda x: x + sr.array([[1], [2, 3]]), [[2], N]),
    "null_row_meets_dense": ([[1, 2], N], lambda x: x * np.array([1, 10]), [[1, 20], N]),
    "null_per_row": ([1, N], lambda x: sr.array([[1], [2, 3]]) + x[:, None], [[2], [N, N]]),
    "dense": (GRID, lambda x: x + np.array([10, 20]), [[11, N], N, [13, 24]]),
    "sum": (ROWS, lambda x: sr.sum(x, 1), [4, N, 0, 0, 9, 4]),
    "sum_all": (ROWS, sr.sum, 17),
    "sum_down": (ROWS, lambda x: sr.sum(x, 0), [7, 7, 3]),
    "sum_dense": (GRID, lambda x: (sr.sum(x, 0), sr.sum(x, 1)), [[4, 4], [1, N, 7]]),
    "sum_deep": (DEEP, lambda x: sr.sum(x, -1), [[1, N, 2], N, [], [0, 7]]),
    "sum_two": (DEEP, lambda x: sr.sum(x, (1, 2)), [3, N, 0, 7]),
    "mean": (ROWS, lambda x: sr.mean(x, 1), [2, N, NAN, NAN, 4.5, 2]),
    "var": (ROWS, lambda x: sr.var(x, 1), [1, N, NAN, NAN, 0.25, 0]),
    "min": (ROWS, lambda x: sr.min(x, 1), [1, N, HIGH, HIGH, 4, 2]),
    "argmin": (ROWS, lambda x: sr.argmin(x, 1), [2, N, -1, -1, 0, 1]),
    "argmax_all": (ROWS, sr.argmax, 5),
    "all": (ROWS, lambda x: sr.all(x > 1, 1), [False, N, True, True, True, True]),
    "median": (ROWS, lambda x: sr.median(x, 1), [2, N, NAN, NAN, 4.5, 2]),
    "complex": ([[1j, N, 2], N], lambda x: sr.sum(x, 1), [2 + 1j, N]),
    "cumsum": (ROWS, lambda x: sr.cumsum(x, 1), [[3, N, 4], N, [], [N], [4, 9], [N, 2, 4]]),
    "softmax": ([[0.0, N, 0.0]], lambda x: sr.softmax(x, 1), [[0.5, N, 0.5]]),
    "diff": (ROWS, sr.diff, [[N, N], N, [], [], [1], [N, 0]]),
    "sort": (ROWS, sr.sort, [[1, 3, N], N, [], [N], [4, 5], [2, 2, N]]),
    "argsort": (
        ROWS,
        lambda x: sr.argsort(x, descending=True),
        [[0, 2, 1], N, [], [0], [1, 0], [1, 2, 0]],
    ),
    "unique": (ROWS, lambda x: sr.unique(x, axis=1), [[1, 3], N, [], [], [4, 5], [2]]),
    "top_k": (ROWS, lambda x: sr.top_k(x, 1)[1], [[0], N, [], [], [1], [1]]),
    "isin": (ROWS, lambda x: sr.isin(x[:2], x[-1]), [[False, N, False], N]),
    "searchsorted": ([2, N], lambda x: sr.searchsorted(np.array([1, 3]), x), [1, N]),
    "histogram": (ROWS, lambda x: sr.histogram(x, np.array([0, 3, 9]))[0], [3, 3]),
    "segments": ([1, N, 3], lambda x: sr.segment_mean(x, np.array([0, 0, 1]), 2), [1, 3]),
    "segment_ids": ([0, N, 0], lambda i: sr.segment_sum(np.array([1, 2, 4]), i, 1), [5]),
    "segment_rows": (GRID, lambda x: sr.segment_max(x, np.array([0, 0, 0]), 1), [[3, 4]]),
    "mask": (ROWS, lambda x: x[x > 1], [[3], N, [], [], [4, 5], [2, 2]]),
    "rows": (ROWS, lambda x: x[np.array([1, 0, 1])], [N, [3, N, 1], N]),
    "slices": (ROWS, lambda x: x[1::3, :1], [N, [4]]),
    "first": ([[1], N, [N, 2]], lambda x: x[:, 0], [1, N, N]),
    "item": (ROWS, lambda x: (x[1], x[0, 1], x[1, 5], x[0, 2]), [N, N, N, 1]),
    "deep_slices": (DEEP, lambda x: x[:, ::-1, :1], [[[2], N, [1]], N, [], [[3], []]]),
    "null_index": ([1, N], lambda i: sr.take(np.array([5, 6]), i), [6, N]),
    "null_index_of_nothing": (
        [[N], [0]],
        lambda i: sr.take_along_axis(sr.array([[], [7]]), i, 1),
        [[N], [7]],
    ),
    "concatenate": ([[1], N], lambda x: sr.concatenate([x, sr.array([[2.5]])]), [[1], N, [2.5]]),
    "concatenate_rows": ([[1, N], N], lambda x: sr.concatenate([x, x], 1), [[1, N, 1, N], N]),
    "stack": ([[1], N], lambda x: sr.stack([x, x], 1), [[[1], [1]], [N, N]]),
    "flatten": (
        DEEP,
        lambda x: (sr.flatten(x), sr.ravel(x)),
        [[[1, N], N, [2], [], [3, 4]], [1, N, 2, 3, 4]],
    ),
    "flatten_inner": (DEEP, lambda x: sr.flatten(x, 2), [[1, N, 2], N, [], [3, 4]]),
    "combinations": (
        [[1, N, 3], N],
        lambda x: sr.combinations(x, 2),
        [[[1, 1, N], N], [[N, 3, 3], N]],
    ),
    "where": ([1, N, 3], lambda x: sr.where(x > 1, 0, x), [1, N, 0]),
    "where_none": ([[1, 2], []], lambda x: sr.where(x > 1, x, None), [[N, 2], []]),
    "flip_all": ([[1, N], N, []], sr.flip, [[], N, [N, 1]]),
    "tile": ([[1, N], N], lambda x: sr.tile(x, (2, 2)), [[1, N, 1, N], N] * 2),
    "padded": ([[1, N], N, []], lambda x: x.to_padded(0), [[1, N], N, [0, 0]]),
    "gather_nd": ([[1], N], lambda x: sr.gather_nd(x, np.array([1, 0])[:, None]), [N, [1]]),
    "quantiles": (
        [[1, N, 3], N],
        lambda x: sr.quantile(x, np.array([0.5, 1]), 1),
        [[2, N], [3, N]],
    ),
    "matmul": (GRID, lambda x: x @ np.array([1, 10]), [1, N, 43]),
    "arange": ([2, N, 0], lambda n: sr.arange(1, n + 1), [[1, 2], N, []]),
    "lengths": (ROWS, lambda x: x.lengths(), [3, N, 0, 1, 2, 3]),
    "local_index": ([[7, N], N], sr.local_index, [[0, 1], N]),
    "is_null": (
        [[1, N], N],
        lambda x: (sr.is_null(x), sr.is_null(x, 0)),
        [[[False, True], N], [False, True]],
    ),
    "is_null_plain": ([[NAN], []], sr.is_null, [[False], []]),
    "fill_null": (ROWS, lambda x: sr.fill_null(x, 0.5)[:2], [[3, 0.5, 1], N]),
    "fill_rows": (DEEP, lambda x: sr.fill_null(x, []), [[[1, N], [], [2]], [], [], [[], [3, 4]]]),
    "drop_null": (DEEP, sr.drop_null, [[[1], [2]], [], [[], [3, 4]]]),
    "drop_null_axis": (DEEP, lambda x: sr.drop_null(x, 1), [[[1, N], [2]], N, [], [[], [3, 4]]]),
    "words_equal": (WORDS, lambda x: x == "a", [[False, N, True], N, [], [N]]),
    "words_sorted": (WORDS, sr.sort, [["a", "b", N], N, [], [N]]),
    "words_filled": (WORDS, lambda x: sr.fill_null(x, "?"), [["b", "?", "a"], N, [], ["?"]]),
    "words_upper": (WORDS, lambda x: sr.strings.upper(x), [["B", N, "A"], N, [], [N]]),
    "words_parsed": (["1", N], lambda x: sr.strings.to_number(x), [1, N]),
    "words_joined": (WORDS, lambda x: sr.strings.reduce_join(x, axis=1), ["ba", N, "", ""]),
    "field_of_null": ([{"a": [1]}, N], lambda x: x[::-1]["a"], [N, [1]]),
    "records": (
        [{"a": 1}, N],
        lambda x: (sr.drop_null(x), sr.fill_null(x, x[:1])),
        [[{"a": 1}], [{"a": 1}] * 2],
    ),
    "no_records": ([{"a": 1}], lambda x: sr.take(x[:0], sr.where(x.a > 1, 0, None)).a, [N]),
}


@pytest.mark.parametrize("name", CASES)
def test_ops(name):
    data, function, want = CASES[name]
    x = sr.array(data)
    assert_same(sr.jit(lambda x: function(x))(x), want)


@pytest.mark.parametrize(
    "name", ["add", "sum", "mask", "first", "padded", "is_null", "words_upper"]
)
def test_eager_ops(name):
    data, function, want = CASES[name]
    assert_same(function(sr.array(data)), want)


def test_what_lies_under_a_null_is_not_data():
    def hiding(values):
        given = pa.array(values)
        mask = pa.array([True, False]).buffers()[1]
        return pa.Array.from_buffers(given.type, 2, [mask, given.buffers()[1]])

    assert sr.power(2, hiding([3, -1])).tolist() == [8, None]
    assert sr.check_numerics(hiding([1.0, NAN]), "x").tolist() == [1.0, None]
    assert sr.take(np.array([5]), hiding([0, 99])).tolist() == [5, None]
    assert sr.max(hiding([1.0, NAN])) == 1.0
    assert sr.rowwise(lambda v: 1 // int(v))(hiding([1, 0])).tolist() == [1, None]


def test_an_op_with_no_rule_raises_only_for_actual_nulls():
    counted = sr.jit(lambda x, limit: np.bincount(sr.where(x < limit, x, None)))
    assert counted(np.array([1, 1]), 2).tolist() == [0, 2]
    with pytest.raises(TypeError, match=r"holds nulls.*bincount.*fill_null"):
        counted(np.array([1, 1]), 0)


def test_a_users_op_takes_nulls():
    definition = sr.OpDef.parse("f", ["x: T"], ["y: T"], ["T: realnumbertype"])
    inverse = sr.op(definition, per="element")(lambda x: 12 // int(x))
    assert inverse(ROWS[0]).tolist() == [4, N, 12]
    assert inverse(sr.array(GRID)).tolist() == [[12, N], N, [4, 3]]
    shifted = sr.op(definition, per="row")(lambda x: x + np.sum(x))
    assert shifted(sr.array(DEEP)).tolist() == [[[2, N], N, [4]], N, [], [[], [10, 11]]]
    total = sr.op(definition)(lambda x: np.sum(x, axis=1))
    assert total(sr.array(ROWS)).tolist() == [4, N, 0, 0, 9, 4]


def test_null_rows_that_operands_share_are_not_copied_around():
    x = sr.array([[1.0, 2.0], None, [3.0]])
    assert sr.jit(lambda x: np.sum(x * x - x, axis=1)).ir(x).count("map") == 2


def test_a_column_without_nulls_is_plain():
    total = sr.jit(lambda x: np.sum(x, axis=1))
    total(sr.array([[1.0], []]))
    total(sr.array(pa.array([[1.0], None, [None]])[:1]))
    assert len(total.versions) == 1


def forward_fill(row):
    last, filled = None, []
    for value in row:
        last = last if value is None else value
        filled.append(last)
    return filled


@pytest.mark.parametrize(
    ("function", "data"),
    [
        (forward_fill, ROWS),
        (forward_fill, WORDS),
        (lambda row: sum(v for v in row if v is not None), ROWS),
        (lambda row: [len(item) if item is not None else -1 for item in row], DEEP),
        (lambda row: row, DEEP),
        (lambda row: [row[k:] for k in range(len(row))], ROWS),
        (lambda row: row[::-1], WORDS),
        (lambda row: None in row, ROWS),
        (lambda row: row["a"] or 0, [{"a": 1}, None, {"a": None}]),
        (lambda row: [r and r["a"] for r in row], [[{"a": "x"}, None], None]),
    ],
)
def test_rows(function, data):
    want = [None if row is None else function(row) for row in data]
    compiled = sr.rowwise(function)
    assert compiled(data).tolist() == compiled.reference(data).tolist() == want


def test_numpy_on_a_row_with_nulls():
    scaled = sr.rowwise(lambda row: (np.sum(row), row * 2))
    want = [[4, N, 0, 0, 9, 4], [[6, N, 2], N, [], [N], [8, 10], [N, 4, 4]]]
    assert plain(scaled(ROWS)) == plain(scaled.reference(ROWS)) == want
    norm = sr.rowwise(lambda row: -1 if None in row else np.dot(row, row.copy()))
    assert norm(ROWS).tolist() == [-1, N, 0, -1, 41, -1]


def test_a_row_without_nulls_is_a_numpy_array():
    @sr.rowwise
    def raised(row):
        if None in row or not len(row):
            return None
        made = row * 2
        made[0] += 1
        return made.reshape(-1, 1)

    assert raised(ROWS).tolist() == [N, N, N, N, [[9], [10]], N]


def test_a_null_row_does_not_run():
    first = sr.rowwise(lambda row, k: (row[0], k))
    assert plain(first([[1], None, [2]], [5, 6, None])) == [[1, N, N], [5, N, N]]


def test_none_in_arithmetic_raises_as_in_python():
    with pytest.raises(TypeError, match="row 0"):
        sr.rowwise(lambda row: sum(row))(ROWS)


def test_a_row_functions_nulls_flow_on():
    first = sr.rowwise(lambda row: row[0] if len(row) else None)
    assert sr.jit(lambda x: sr.fill_null(first(x) * 2, -1))(sr.array([[1], []])).tolist() == [2, -1]
