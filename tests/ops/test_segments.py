"""Segment reductions, against a dict of the elements that go to each place."""

import math
from collections import defaultdict

import numpy as np
import pytest
from layouts import LAYOUTS, elements, random_array
from support import using

import serrate as sr

MODELS = {
    "segment_sum": sum,
    "segment_prod": math.prod,
    "segment_min": lambda values: min(values, default=math.inf),
    "segment_max": lambda values: max(values, default=-math.inf),
    "segment_mean": lambda values: sum(values) / len(values) if values else math.nan,
    "segment_sqrt_n": lambda values: sum(values) / len(values) ** 0.5 if values else math.nan,
}


def small(rng, dtype, count):
    return rng.integers(-4, 5, count).astype(dtype)


def grouped(x, ids):
    groups, owners = defaultdict(list), elements(ids)
    for index, value in elements(x).items():
        if (owner := owners[index[: ids.ndim]]) >= 0:
            groups[owner, *index[ids.ndim :]].append(value)
    return groups


@pytest.mark.parametrize(("inner", "name"), list(zip(LAYOUTS, MODELS)))
def test_each_result_folds_the_elements_with_its_id(inner, name):
    for rows in (9, 1, 0):
        x = random_array(rows, inner, "float64", rows, small)
        for k in {0, 1, len(inner)}:
            ids = sr.local_index(x, k) * 7 % 5 - 1
            got, groups = getattr(sr, name)(x, ids, 5), grouped(x, ids)
            assert got.shape == (5, *x.shape[k + 1 :])
            found = elements(got)
            assert found.keys() >= groups.keys()
            want = [MODELS[name](groups.get(index, [])) for index in found]
            np.testing.assert_allclose(list(found.values()), want, rtol=1e-13)
            if got.shape[-1] is None:
                assert found.keys() == groups.keys()


def test_threads_do_not_change_a_bit():
    rng = np.random.default_rng(0)
    x, ids = rng.normal(size=600_000) * 1e6, rng.integers(-1, 50, 600_000)
    results = set()
    for threads in (1, 2, 3):
        with using(threads=threads):
            results.add(np.asarray(got := sr.segment_sum(x, ids, 50)).tobytes())
    assert len(results) == 1
    np.testing.assert_allclose(got, np.bincount(ids + 1, x)[1:], rtol=1e-9)


def test_bools_and_small_integers_keep_their_dtype():
    ids = np.array([0, 0, 2], np.uint8)
    assert sr.segment_sum(np.array([100, 100, 1], np.int8), ids, 3).tolist() == [-56, 0, 1]
    assert sr.segment_min(np.array([True, False, True]), ids, 3).tolist() == [False, True, True]


def test_a_bad_id_names_its_row():
    x = sr.array([[1], [], [0, 2**64 - 1]], np.uint64)
    with pytest.raises(IndexError, match=r"(?s)segment_max: `segment_ids` holds 1844.*row 2"):
        sr.segment_max(x, x, 2)
    with pytest.raises(MemoryError, match="segment_sum"):
        sr.segment_sum(x, x, 2**62)
