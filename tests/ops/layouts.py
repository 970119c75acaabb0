"""Random layouts and awkward values, with nested lists of NumPy scalars as their model."""

import numpy as np
from support import assert_same

import serrate as sr

DTYPES = ["bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
DTYPES += ["float32", "float64"]
# The axes after the first: a size, or None for a ragged one.
LAYOUTS = [(None,), (None, None), (None, 2), (2, None), (1, None), (None, 3, None), (None,) * 3]


def awkward(rng, dtype, count):
    """Small numbers, mixed with the extremes of the dtype."""
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return rng.random(count) < 0.5
    if dtype.kind == "f":
        special = [np.nan, np.inf, -np.inf, -0.0, 0.0]
        values = (rng.integers(-40, 41, count) / 8).astype(dtype)
    else:
        special = [np.iinfo(dtype).min, np.iinfo(dtype).max, 0]
        values = rng.integers(0 if dtype.kind == "u" else -5, 6, count).astype(dtype)
    return np.where(rng.random(count) < 0.15, rng.choice(np.array(special, dtype), count), values)


def random_array(seed, inner, dtype, rows=6, values=awkward):
    """A slice of a longer array, so that its offsets do not start at 0."""
    rng = np.random.default_rng(seed)

    def level(count, axes):
        if None not in axes:
            return values(rng, dtype, count * int(np.prod(axes))).reshape(count, *axes)
        if axes[0] is None:
            lengths = rng.choice([0, 0, 1, 2, 3, 5, 9], count)
            return sr.Array.from_lengths(level(int(lengths.sum()), axes[1:]), lengths)
        child = level(count * axes[0], axes[1:]).layout
        return sr.Array.from_layout(child._make((count, (axes[0], *child[1]), child[2])))

    return level(rows + 2, inner)[1:-1]


def elements(x):
    """Each element's coordinates and value."""

    def walk(item, index):
        if not isinstance(item, list):
            yield index, item
            return
        for i, inner in enumerate(item):
            yield from walk(inner, (*index, i))

    return dict(walk(x.tolist(), ()))


def flat(x):
    return np.asarray(x.flat_values).ravel()


def assert_equal(got, want, tolerance=0.0):
    assert got.dtype == want.dtype
    assert_same(got, want, tolerance)
