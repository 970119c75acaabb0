"""Division of narrow integers, which vectors do in floating point."""

import numpy as np
import pytest

import serrate as sr


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16", "int32", "uint32"])
def test_varying_divisors_match_numpy(dtype: str) -> None:
    def divide(a, b):
        return a // b, a % b, np.fmod(a, b)

    info, rng = np.iinfo(dtype), np.random.default_rng(0)
    ends = np.array([info.min, info.min + 1, -2, -1, 0, 1, 2, 3, info.max - 1, info.max])
    drawn = rng.integers(info.min, info.max, 200) >> rng.integers(0, info.bits, 200)
    values = np.concatenate([ends, drawn]).astype(dtype)
    a, b = (grid.ravel() for grid in np.meshgrid(values, values))
    with np.errstate(all="ignore"):
        expected = divide(a, b)
    for got, wanted in zip(sr.jit(divide)(a, b), expected):
        np.testing.assert_array_equal(got, wanted)
