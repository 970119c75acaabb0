"""Branches and loops on whole arrays, in `jit`."""

import numpy as np
import pytest
from support import assert_matches, plain, ragged

import serrate as sr


def shrinks(x):
    rounds = 0
    while len(x) > 1 and x.max() - x.min() > 2:
        x = (x[1:] + x[:-1]) / 2
        rounds += 1
    return x, rounds


def dtype_and_rank_depend_on_the_data(x):
    if x.sum() > 0:
        return (x > 0).sum()
    return x.astype(np.int32) if len(x) > 3 else None


def collects(x):
    found = []
    while len(x):
        found.append(x.argmax())
        x = x[: found[-1]]
    return found, {"count": len(found)}


def drops_outliers(x):
    for _ in range(4):
        kept = x[np.abs(x - np.mean(x, axis=1, keepdims=True)) < 12]
        if kept.size == x.size:
            break
        x = kept
    return x, x.lengths()


def rebinding_an_array_leaves_its_alias(x):
    y = z = x * 2
    y += 1
    return y, z


@pytest.mark.parametrize(
    "function",
    [shrinks, dtype_and_rank_depend_on_the_data, collects, rebinding_an_array_leaves_its_alias],
)
def test_dense(function):
    for n in (0, 1, 2, 9, 40):
        x = np.asarray(ragged(lengths=[n], seed=n).flat_values)
        assert assert_matches(function, x, compile=sr.jit) is None


@pytest.mark.parametrize("function", [drops_outliers, rebinding_an_array_leaves_its_alias])
def test_ragged(function):
    assert assert_matches(function, ragged(), compile=sr.jit) is None


def test_an_axis_of_one_stretches_whenever_it_comes():
    add = sr.jit(lambda a, b: a + b)
    for n, m in [(5, 5), (5, 1), (1, 5), (1, 1), (0, 1), (7, 7)]:
        assert add(np.arange(n), np.arange(m)).tolist() == (np.arange(n) + np.arange(m)).tolist()
    with pytest.raises(ValueError, match="3 items in one and 4 in another"):
        add(np.arange(3), np.arange(4))


def lists_of_every_kind(x):
    mixed = [v if v > 0 else int(v) if v > -9 else None for v in x]
    nested = [(i, [list(x[:i]), x[i:]], "up" if v > 0 else x[:1]) for i, v in enumerate(x)]
    return mixed, tuple(mixed), nested, range(len(x))


def test_lists_come_back_as_python_made_them():
    x = np.array([1.5, -2.0, -10.0, 4.0])
    got, want = sr.jit(lists_of_every_kind)(x), lists_of_every_kind(x)
    assert list(map(type, got[0])) == list(map(type, want[0]))
    assert (got[0], got[1], got[3]) == (want[0], want[1], want[3])
    assert plain(got[2]) == plain(want[2])
