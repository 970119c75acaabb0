"""Reading and writing `x[key]`, and building ragged arrays in compiled code."""

import numpy as np
import pytest
from layouts import LAYOUTS, assert_equal, flat, random_array
from support import assert_same

import serrate as sr

S = np.s_


@pytest.mark.parametrize("inner", LAYOUTS)
def test_masks_filter_the_last_axis(inner):
    def kept(item, depth):
        return [kept(row, depth - 1) for row in item] if depth else [v for v in item if v > 0]

    x = random_array(1, inner, "float32")
    want = kept(x.tolist(), len(inner))
    assert x[x > 0].tolist() == sr.jit(lambda x: x[x > 0])(x).tolist() == want


@pytest.mark.parametrize("inner", LAYOUTS[:4])
def test_slices_and_gathers_work_as_on_lists(inner):
    def pick(x, ids):
        return x[::-2, 1:], x[1:, :-1], x[:, ::-1], x[ids], x[x.lengths() > 1]

    x, ids = random_array(2, inner, "int16"), np.array([3, -1, 0, 3])
    rows = x.tolist()
    want = (
        [row[1:] for row in rows[::-2]],
        [row[:-1] for row in rows[1:]],
        [row[::-1] for row in rows],
        [rows[i] for i in ids],
        [row for row in rows if len(row) > 1],
    )
    assert_same(sr.jit(pick)(x, ids), want)
    assert_same(pick(x, ids), want)


@pytest.mark.parametrize("inner", LAYOUTS[:4])
def test_ragged_ids_look_up_a_table(inner):
    ids = random_array(3, inner, "int32", values=lambda rng, t, n: rng.integers(-5, 5, n, t))
    table = np.arange(15.0).reshape(5, 3)
    got = sr.jit(lambda table, ids: table[ids])(table, ids)
    assert got.shape == (*ids.shape, 3)
    assert_equal(flat(got), table[flat(ids)].ravel())


IDS, COLUMN = np.array([2, 0, 2, -1]), np.array([[1], [0]])
MASK = np.arange(12).reshape(3, 4) % 3 == 0
KEYS = [
    S[1, ::-1, None],
    S[..., -2:0:-1],
    S[IDS],
    S[:, IDS, 1],
    S[COLUMN, :, IDS],
    S[1, :, IDS],
    S[:, COLUMN, IDS],
    S[MASK],
    S[MASK, 1:3],
    S[:, MASK[0], None],
    S[IDS[:0]],
]


@pytest.mark.parametrize("key", KEYS, ids=range(len(KEYS)))
def test_dense_keys_read_and_write_as_in_numpy(key):
    def f(x):
        a, b, c = x.copy(), x.copy(), x.copy()
        a[key] = x[key] * 1.5
        b[key] += 100
        c[key] = c[::-1][key]
        return x[key], a, b, c

    x = np.arange(60, dtype=np.int32).reshape(3, 4, 5)
    for got, want in zip(sr.jit(f)(x), f(x), strict=True):
        assert got.shape == want.shape
        assert_equal(got, want)


def test_overlapping_and_repeated_writes():
    def f(x):
        a, b, c, d = x.copy(), x.copy(), x.copy(), x.copy()
        a[1:] = a[:-1]
        b[1:] += b[:-1]
        c[[0, 0, 1]] = [7, 8, 9]
        d[d] = np.arange(len(d))
        return a, b, c, d

    x = np.arange(70)[::-1] // 2
    assert_same(sr.jit(f)(x), f(x))


def test_writes_that_do_not_fit():
    def stores_300(x):
        x.astype(np.int8)[:2] = [1, 300]

    def adds_floats(x):
        a = x.copy()
        a += 0.5

    def adds_a_matrix(x):
        a = x.copy()
        a += x[None]

    for f, error in (
        (stores_300, OverflowError),
        (adds_floats, TypeError),
        (adds_a_matrix, ValueError),
    ):
        for run in (f, sr.jit(f)):
            with pytest.raises(error):
                run(np.arange(3))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x[:, 1], "index 1 is out of bounds"),
        (lambda x: np.arange(4)[x], "index 4 is out of bounds"),
        (lambda x: x[x[:, :2] > 0][x[::-1] > 0], "the mask has"),
    ],
)
def test_an_index_error_names_the_row(function, message):
    x = sr.array([[0, 1], [2, 3], [4], [1, 1]])
    with pytest.raises(IndexError, match=message) as caught:
        sr.jit(function)(x)
    assert f"row {0 if 'mask' in message else 2}" in " ".join(caught.value.__notes__)


@pytest.mark.parametrize("inner", LAYOUTS)
def test_constructors_and_padding_match_their_eager_forms(inner):
    def f(x):
        padded = x.to_padded(-1)
        by_ids = sr.Array.from_row_ids(x.values, x.row_ids(), len(x))
        by_offsets = sr.Array.from_offsets(x.values, x.offsets[1:])
        return padded, sr.Array.from_padded(padded, x.lengths()), by_ids, by_offsets

    x = random_array(5, inner, "int32")
    for got, want in zip(sr.jit(f)(x), f(x), strict=True):
        assert got.shape == want.shape
        assert_equal(got, want)


@pytest.mark.parametrize(
    "function",
    [
        lambda v: sr.Array.from_row_ids(v, v[::-1]),
        lambda v: sr.Array.from_row_ids(v, v, 2),
        lambda v: sr.Array.from_padded(v[:, None], v),
        lambda v: sr.Array.from_lengths(v, v + 1),
        lambda v: sr.Array.from_lengths(v, v).to_padded(0.5),
    ],
)
def test_bad_layouts(function):
    for run in (function, sr.jit(function)):
        with pytest.raises(ValueError):
            run(np.arange(3))
