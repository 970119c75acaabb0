"""Random arrays of strings, with nested lists as their model."""

import random

import numpy as np
import pyarrow as pa

import serrate as sr
from serrate.array import Offsets, from_text_layout

# The axes after the first: a size, or None for a ragged one.
LAYOUTS = [(), (None,), (2,), (None, None), (None, 2), (2, None), (None, 0), (None, 3, None)]
LETTERS = "aabB1 ,\t\n\x1c\x00"
WIDER = "éßİΣ\xa0\x85\u3000日😀"


def word(rng, dtype, letters):
    spelt = "".join(rng.choices(letters, k=rng.choice([0, 1, 2, 3, 5, 9])))
    if dtype is str:
        return spelt
    encoded = spelt.encode()
    return encoded if rng.random() < 0.7 else encoded[rng.randrange(3) :] + rng.randbytes(1)


def random_texts(rng, inner, dtype, rows):
    """A slice of a longer array, so that no offsets start at 0."""
    axes, count = [], rows + 2
    for size in inner:
        if size is None:
            lengths = np.array(rng.choices([0, 0, 1, 2, 4], k=count), np.int64)
            axes.append(Offsets.of_lengths(lengths))
        else:
            axes.append(size)
        count = axes[-1].total if size is None else count * size
    letters = rng.choice([LETTERS.replace("\x1c", ""), LETTERS, LETTERS + WIDER, LETTERS + WIDER])
    words = [word(rng, dtype, letters) for _ in range(count)]
    # Arrow widens a slice of 32-bit offsets to an array whose own offsets do not start at 0.
    kind = rng.choice(["", "large_"]) + ("string" if dtype is str else "binary")
    return from_text_layout(rows + 2, axes, pa.array(words, kind))[1:-1]


def samples(dtype, rounds=3):
    rng = random.Random(0)
    for inner in LAYOUTS:
        for rows in [0, *[7] * rounds]:
            yield random_texts(rng, inner, dtype, rows)


def mapped(model, *items):
    if isinstance(items[0], list):
        return [mapped(model, *each) for each in zip(*items, strict=True)]
    return model(*items)


def assert_elementwise(op, model, dtype, adds=()):
    for x in samples(dtype):
        got = op(x)
        assert isinstance(got, sr.Array)
        assert got.tolist() == mapped(model, x.tolist())
        assert got.shape == x.shape + adds
        assert got.dtype == op(x[:0]).dtype


def utf8(value):
    return value.encode() if isinstance(value, str) else value
