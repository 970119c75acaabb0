"""Joining, repeating and relabelling, against the same done to nested lists."""

import numpy as np
import pytest
from layouts import LAYOUTS, elements, flat, random_array

import serrate as sr

SOME = LAYOUTS[:4] + LAYOUTS[5:6]


def counting(rng, dtype, count):
    return rng.integers(-99, 100, count).astype(dtype)


def samples(seed, inner, dtype="int32"):
    """Arrays of one layout, which share their code: two with rows, and one with none."""
    return [random_array(seed + rows, inner, dtype, rows, counting) for rows in (6, 1, 0)]


def at(depth, change, *items):
    """`change` of the lists `depth` levels down."""
    if not depth:
        return change(*items)
    return [at(depth - 1, change, *parts) for parts in zip(*items, strict=True)]


def assert_all(got, want):
    assert [each.tolist() for each in got] == want


@pytest.mark.parametrize("inner", SOME)
def test_concatenate_joins_the_rows_on_each_axis(inner):
    axes = range(len(inner) + 1)
    joined = sr.jit(lambda x: [np.concatenate([x, np.flip(x, k) * 0.5], k) for k in axes])
    for x in samples(1, inner):
        rows, halves = x.tolist(), at(x.ndim, lambda v: v / 2, x.tolist())
        got = joined(x)
        assert_all(got, [at(k, lambda a, b: a + b[::-1], rows, halves) for k in axes])
        assert all(each.dtype == np.float64 for each in got)


@pytest.mark.parametrize("inner", SOME[:4])
def test_stack_pairs_the_items_on_each_axis(inner):
    axes = range(len(inner) + 2)
    stacked = sr.jit(lambda x: [np.stack((x, -x), k) for k in axes])
    for x in samples(2, inner):
        rows, negated = x.tolist(), at(x.ndim, lambda v: -v, x.tolist())
        assert_all(stacked(x), [at(k, lambda a, b: [a, b], rows, negated) for k in axes])


@pytest.mark.parametrize("inner", SOME[:4])
def test_tile_and_repeat_copy_rows_and_items(inner):
    tiled = sr.jit(lambda x, reps: np.tile(x, reps))
    repeated = sr.jit(lambda x, n: [np.repeat(x, n, k) for k in range(x.ndim)])
    rng = np.random.default_rng(3)
    for x in samples(3, inner):
        for n in (0, 1, 3):
            reps, want = tuple(rng.integers(0 if n == 0 else 1, 4, x.ndim).tolist()), x.tolist()
            for k, times in enumerate(reps):
                want = at(k, lambda row, times=times: row * times, want)
            assert tiled(x, reps).tolist() == want

            def each(row, n=n):
                return [item for item in row for _ in range(n)]

            assert_all(repeated(x, n), [at(k, each, x.tolist()) for k in range(x.ndim)])


@pytest.mark.parametrize("inner", SOME[:4])
def test_repeat_takes_a_count_for_each_item(inner):
    def each(row):
        return [item for i, item in enumerate(row) for _ in range(i % 3)]

    repeated = sr.jit(lambda x: [sr.repeat(x, sr.local_index(x, k) % 3, k) for k in range(x.ndim)])
    for x in samples(4, inner):
        assert_all(repeated(x), [at(k, each, x.tolist()) for k in range(x.ndim)])


@pytest.mark.parametrize("inner", LAYOUTS)
def test_relabelling_keeps_the_values_where_they_are(inner):
    def relabel(x):
        merged = [sr.flatten(x, k) for k in range(1, x.ndim)]
        return *merged, sr.ravel(x), sr.squeeze(sr.expand_dims(x, (0, 2)), (0, 2))

    compiled = sr.jit(relabel)
    for x in samples(5, inner):
        rows, got = x.tolist(), compiled(x)
        merged = [at(k, lambda row: [v for r in row for v in r], rows) for k in range(len(inner))]
        assert_all(got, [*merged, flat(x).tolist(), rows])
        assert not x.size or all(np.shares_memory(flat(each), flat(x)) for each in got)


@pytest.mark.parametrize("inner", SOME)
def test_positions_are_those_of_the_lists(inner):
    def split(row):
        lists = []
        for value in row:
            if value % 3 == 0 or not lists:
                lists.append([])
            lists[-1].append(value)
        return lists

    found = sr.jit(lambda x: (np.argwhere(x > 0), sr.split_rows(x, x % 3 == 0), np.flip(x)))
    for x in samples(6, inner):
        places, flipped = [list(i) for i, v in elements(x).items() if v > 0], x.tolist()
        for k in range(x.ndim):
            flipped = at(k, lambda row: row[::-1], flipped)
        assert_all(found(x), [places, at(len(inner), split, x.tolist()), flipped])


@pytest.mark.parametrize("inner", SOME[:4])
def test_where_rows_picks_whole_rows(inner):
    rng = np.random.default_rng(7)
    for x, y in zip(samples(7, inner), samples(17, inner)):
        flags = rng.random(len(x)) < 0.5
        want = [a if flag else b for flag, a, b in zip(flags, x.tolist(), y.tolist())]
        assert sr.where_rows(flags, x, y).tolist() == want


@pytest.mark.parametrize("inner", SOME[:4])
def test_gathers_stay_within_their_rows(inner):
    def picks(x, ids):
        return [sr.gather(x, ids[k], batch_dims=k) for k in range(x.ndim)]

    rng, compiled = np.random.default_rng(8), sr.jit(picks)

    def choose(row):
        return rng.integers(-len(row), len(row), rng.integers(4)).tolist() if row else []

    for x in samples(8, inner):
        rows = x.tolist()
        ids = [at(k, choose, rows) for k in range(x.ndim)]
        want = [at(k, lambda r, own: [r[i] for i in own], rows, ids[k]) for k in range(x.ndim)]
        arrays = tuple(sr.array(each, np.int64, ragged_rank=k) for k, each in enumerate(ids))
        assert_all(compiled(x, arrays), want)
        assert sr.take_along_axis(x, arrays[-1]).tolist() == want[-1]
        points = np.array(list(elements(x)), np.int64).reshape(-1, x.ndim)
        assert sr.gather_nd(x, points[::-1]).tolist() == flat(x)[::-1].tolist()


def test_a_fill_stands_for_an_index_outside_the_row():
    x, ids = sr.array([[1, 2], [], [3]]), sr.array([[2, -2, -3], [0, -1], [0]])
    assert sr.take_along_axis(x, ids, fill_value=9).tolist() == [[9, 1, 9], [9, 9], [3]]
    huge = sr.array([[2**64 - 1], [], [0]], np.uint64)
    assert sr.take_along_axis(x, huge, fill_value=0.5).tolist() == [[0.5], [], [3.0]]


@pytest.mark.parametrize("scale", [1, 0.3])
def test_arange_is_numpys_on_each_row(scale):
    rng = np.random.default_rng(9)
    start, stop = rng.integers(-9, 10, (2, 200)) * scale
    step = rng.choice([-3, -1, 1, 2, 7], 200) * scale
    want = [np.arange(*ends).tolist() for ends in zip(start, stop, step)]
    assert sr.arange(start, stop, step).tolist() == want


def test_dense_arrays_follow_numpy():
    def arranged(a):
        order = (a[:, :1] * 7 + np.arange(2)[:, None]) % 3
        return (
            np.concatenate([a[::-1].T, a.T[:, :1]], 1),
            np.concatenate([a[:, :k] for k in range(a[0, 0, 1] + 2)], 1),
            np.stack(a, 1),
            np.tile(a[:, ::2], (2, 1, 1, 3)),
            np.tile(a, (2, 0)),
            np.repeat(a.T, [2, 0, 1], 1),
            np.take_along_axis(a, order[:1], 1),
            np.squeeze(a[:, 1:2, ::-1], 1),
            np.argwhere(a % 5),
        )

    a = np.arange(24).reshape(2, 3, 4)
    for got, want in zip(sr.jit(arranged)(a), arranged(a), strict=True):
        assert (got.shape, got.tolist()) == (want.shape, want.tolist())


def test_a_copy_shares_no_memory():
    def written(a):
        one = a[:1] + 0
        for copy in (np.concatenate([one]), np.tile(one, 1), np.repeat(one, 1, 0), np.stack([one])):
            copy[0] = -1
        return one

    assert sr.jit(written)(np.ones((2, 3))).tolist() == [[1, 1, 1]]


@pytest.mark.parametrize("inner", SOME)
def test_padding_in_compiled_code_is_the_same(inner):
    padded = sr.jit(lambda x: x.to_padded(-1))
    for x in samples(10, inner):
        np.testing.assert_array_equal(padded(x), x.to_padded(-1), strict=True)


X = sr.array([[1, 2], [3], [4, 5, 6]])
Y = sr.array([[0, 0], [0], [0, 0]])


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda: sr.stack([X, Y], 2), ValueError, r"(?s)stack: .*`xs`.* 3 and 2.*row 2"),
        (lambda: sr.squeeze(X[1:], 1), ValueError, r"(?s)squeeze: `x` has length 3.*row 1"),
        (lambda: sr.repeat(X, 3 - X, 1), ValueError, r"(?s)repeat: `repeats` holds -1.*row 2"),
        (lambda: sr.batch_gather(X, Y + 1), IndexError, r"(?s)batch_gather: `ids`.*row 1"),
        (lambda: sr.take(X, [1], axis=1), IndexError, r"(?s)take: `ids`.*row 1"),
        (lambda: X[np.array([2**64 - 1], np.uint64)], IndexError, "out of bounds"),
        (lambda: sr.arange(0, 3, [1, 0]), ValueError, r"(?s)arange: `step`.*row 1"),
        (lambda: sr.split_rows(X, Y > 0), ValueError, r"(?s)split_rows: .*`flags`.*row 2"),
        (lambda: sr.tile(X, (2**31, 2**31)), MemoryError, "tile"),
        (lambda: sr.tile(X[:, :0], (2**62, 1)), MemoryError, "tile"),
        (lambda: sr.repeat(X, 2**63 - 1, 1), MemoryError, "repeat"),
        (lambda: sr.repeat(X, np.array([2**63 - 1, 2**63 - 1, 3]), 0), MemoryError, "repeat"),
        (lambda: sr.arange(np.full(4, 2**62)), MemoryError, "arange"),
        (lambda: sr.arange(-(2**63), 2**63 - 1), MemoryError, "arange"),
        (lambda: sr.arange(np.array([10**6]))[np.zeros(10**6, int)], MemoryError, "indexing"),
    ],
)
def test_errors_name_the_op_the_argument_and_the_row(call, error, text):
    with pytest.raises(error, match=text):
        call()


def test_many_copies_of_nothing_take_no_time():
    assert sr.tile(X[:, :0], 2**47).tolist() == sr.repeat(X[:, :0], 2**47, 1).tolist() == [[]] * 3
    assert sr.tile(sr.arange(np.array([10**6])), (10**6, 0)).shape == (10**6, None)


def test_many_arrays_promote_all_at_once():
    xs = [np.ones(1, dtype) for dtype in ["int16", "uint16"] * 8 + ["float32"]]
    assert sr.concatenate(xs).dtype == np.concatenate(xs).dtype == np.float32


def test_many_arrays_may_mix_dense_and_ragged():
    xs = [np.ones((1, 2))] * 8 + [np.ones((1, 3))] * 8 + [sr.array([[1.0], []])]
    assert sr.concatenate(xs).lengths().tolist() == [2] * 8 + [3] * 8 + [1, 0]


def test_the_length_of_a_range_does_not_wrap():
    with pytest.raises(MemoryError):
        sr.arange(np.array([-(2**63)]), np.array([2**63 - 1]), np.array([1]))
