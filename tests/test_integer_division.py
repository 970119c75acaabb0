"""Division of integers, which vectors do in floating point."""

import numpy as np
import pytest
from differential.running import define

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


@pytest.mark.parametrize("divisor", [3, 10, 16383, 16385, 10**9 + 7, 2**53 + 1, 2**63 - 1])
def test_constant_divisors_match_numpy(divisor: int) -> None:
    divide = sr.jit(define(f"def main(a):\n    return a // {divisor}, a % {divisor}\n"))
    info, rng = np.iinfo(np.int64), np.random.default_rng(0)
    # In order of size, so that some vectors hold no large number.
    drawn = rng.integers(info.min, info.max, 6400) >> np.arange(6400) // 100
    near = np.concatenate([drawn // divisor * divisor + step for step in (-1, 0, 1, divisor // 2)])
    values = np.concatenate([drawn, near, [info.min, info.max, 2**49 - 1, -(2**49)]])
    for got, wanted in zip(divide(values), np.divmod(values, divisor)):
        np.testing.assert_array_equal(got, wanted)
