"""A seeded table, files that hold it in random parts, and a comparison of results."""

import dataclasses
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import serrate as sr

ROWS = 60


def make_table(seed=0, rows=ROWS):
    rng = np.random.default_rng(seed)
    lengths, jets = rng.integers(0, 5, rows), rng.integers(0, 4, rows)
    return pa.table(
        {
            "id": np.arange(rows),
            "n": rng.integers(0, 5, rows),
            "f": rng.normal(size=rows),
            "v": [rng.normal(size=k).tolist() for k in lengths],
            "k": [rng.integers(0, 5, k).tolist() for k in lengths],
            "d": pa.FixedSizeListArray.from_arrays(pa.array(rng.normal(size=3 * rows)), 3),
            "deep": [
                [rng.integers(0, 9, rng.integers(3)).tolist() for _ in range(k)] for k in jets
            ],
            "jets": [
                [{"pt": rng.random(), "q": int(rng.integers(3))} for _ in range(k)] for k in jets
            ],
            "maybe": [None if i % 17 == 16 else i % 7 for i in range(rows)],
            "name": [f"row {i % 11}" for i in range(rows)],
            "time": np.datetime64("2020-01-01", "ms") + rng.integers(0, 10**9, rows),
        }
    )


def write_in_parts(table, folder, seed):
    """Several files of several row groups. Some of each are empty, and some have one row."""
    rng = np.random.default_rng(seed)
    cuts = rng.integers(0, len(table) + 1, 5).tolist()
    cuts = sorted([0, 0, *cuts, cuts[0], min(cuts[1] + 1, len(table)), len(table)])
    parts = [table.slice(a, b - a) for a, b in pairwise(cuts)]
    paths = []
    while parts:
        paths.append(folder / f"part-{seed}-{len(paths)}.parquet")
        with pq.ParquetWriter(paths[-1], table.schema) as writer:
            for _ in range(min(rng.integers(0, 4), len(parts))):
                writer.write_table(parts.pop(0))
    return paths


def plain(value):
    if isinstance(value, tuple | list):
        return list(map(plain, value))
    if isinstance(value, dict) or dataclasses.is_dataclass(value):
        items = value if isinstance(value, dict) else vars(value)
        return {key: plain(item) for key, item in items.items()}
    return plain(value.tolist()) if hasattr(value, "tolist") else value


def assert_same(got, want, rtol=0.0):
    """The types agree, and so do the values: floats to within `rtol`, and all else exactly."""
    if isinstance(want, tuple | dict):
        assert type(got) is type(want) and len(got) == len(want)
        for key in want if isinstance(want, dict) else range(len(want)):
            assert_same(got[key], want[key], rtol)
        return
    if isinstance(want, sr.Array):
        assert isinstance(got, sr.Array) and (got.shape, got.dtype) == (want.shape, want.dtype)
    elif not isinstance(want, dict):
        assert type(got) is type(want)
    _assert_close(plain(got), plain(want), rtol)


def _assert_close(got, want, rtol):
    if isinstance(want, list | dict):
        assert len(got) == len(want)
        for key in want if isinstance(want, dict) else range(len(want)):
            _assert_close(got[key], want[key], rtol)
    elif isinstance(want, float):
        np.testing.assert_allclose(got, want, rtol=rtol, atol=rtol)
    else:
        assert got == want
