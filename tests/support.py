"""What the tests share: seeded ragged data, and comparison with CPython."""

import dataclasses
import math
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import serrate as sr
from serrate.settings import settings

SHARED = Path(__file__).resolve().parents[2] / "shared"
LENGTHS = (0, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 65)


def needs_shared(part):
    return pytest.mark.skipif(not (SHARED / part).exists(), reason=f"no ../shared/{part} here")


def ragged(dtype="float64", lengths=LENGTHS * 3, seed=0, low=-20, high=20, inner=()):
    """Seeded rows. Floats are eighths, so that their sums are exact and ties are common."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    shape = (sum(lengths), *inner)
    if dtype.kind == "f":
        values = rng.integers(8 * low, 8 * high + 1, shape) / 8
    else:
        low, high = (0, 1) if dtype.kind == "b" else (max(low, np.iinfo(dtype).min), high)
        values = rng.integers(low, high + 1, shape)
    return sr.Array.from_lengths(values.astype(dtype), list(lengths))


@contextmanager
def using(**changes):
    """Change `threads`, `schedule` or `cpu` for a while."""
    before = dataclasses.asdict(settings)
    vars(settings).update(changes)
    try:
        yield
    finally:
        vars(settings).update(before)


def plain(value):
    """Nested lists and dicts of Python scalars."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if dataclasses.is_dataclass(value):
        value = vars(value)
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return [plain(item) for item in value] if isinstance(value, list | tuple) else value


def is_close(got, want, tolerance):
    if isinstance(want, dict):
        same_keys = isinstance(got, dict) and got.keys() == want.keys()
        return same_keys and all(is_close(got[key], want[key], tolerance) for key in want)
    if isinstance(want, list):
        same_length = isinstance(got, list) and len(got) == len(want)
        return same_length and all(is_close(g, w, tolerance) for g, w in zip(got, want))
    if isinstance(want, float) and isinstance(got, int | float):
        both_nan = got != got and want != want
        return both_nan or math.isclose(got, want, rel_tol=tolerance, abs_tol=tolerance)
    return got == want


def assert_same(got, want, tolerance=0.0):
    got, want = plain(got), plain(want)
    if not is_close(got, want, tolerance):
        assert got == want


def assert_matches(function, *args, tolerance=0.0, compile=sr.rowwise, **kwargs):
    """The compiled function gives CPython's result, or raises CPython's class of exception."""
    compiled = compile(function)
    try:
        with np.errstate(all="ignore"):
            want = compiled.reference(*args, **kwargs)
    except Exception as error:
        with pytest.raises(type(error)):
            compiled(*args, **kwargs)
        return type(error)
    assert_same(compiled(*args, **kwargs), want, tolerance)
    return None
