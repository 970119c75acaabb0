"""The vector sort, at every length where it changes method, and on each width of vector."""

import numpy as np
import pytest
from differential.running import interpreted, staged
from support import assert_same, using

import serrate as sr
from serrate.backend.machine import machine_named
from serrate.ir.verifier import verify

LENGTHS = [*range(140), 255, 256, 257, 665, 1025, 4095, 4096, 4097, 8191, 8192, 8193, 40_001]
IS_X86 = machine_named("").triple.startswith("x86_64")
CPUS = ["", *(["x86-64"] * IS_X86), *(["haswell"] * (machine_named("").vector_bytes >= 32))]


def assert_sorts(values, lengths):
    x, rows = sr.Array.from_lengths(values, lengths), np.split(values, np.cumsum(lengths)[:-1])
    orders = [np.argsort(row, stable=True) for row in rows]
    want = np.concatenate([row[order] for row, order in zip(rows, orders)])
    assert np.asarray(sr.sort(x).flat_values).tobytes() == want.tobytes()
    assert np.array_equal(np.asarray(sr.argsort(x).flat_values), np.concatenate(orders))


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_every_length(cpu, dtype):
    rng, limits = np.random.default_rng(0), np.iinfo(dtype)
    values = rng.integers(limits.min, limits.max, sum(LENGTHS), dtype, endpoint=True)
    values[::7], values[3::11] = limits.max, limits.min
    with using(cpu=cpu):
        assert_sorts(values, LENGTHS)


def patterns(size):
    ramp = np.arange(size)
    yield from (ramp, -ramp, ramp * 0, ramp % 2, ramp % 1000, np.minimum(ramp, size - ramp))
    yield 1 << (ramp % 31)
    # The least keys lie where pivots are sampled.
    yield np.where(ramp % (size // 128) < 40, ramp, ramp + size)


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_patterns_that_defeat_pivots(dtype):
    for values in patterns(1 << 16):
        assert_sorts(values.astype(dtype), [len(values)])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_zeros_keep_their_order_and_nan_is_last(dtype):
    choices = np.array([0.0, -0.0, np.nan, np.inf, -np.inf, 1.5, -1.5, 1e-45, -1e-45], dtype)
    assert_sorts(np.random.default_rng(0).choice(choices, sum(LENGTHS)), LENGTHS)


@pytest.mark.parametrize("dtype", ["float64", "uint64"])
def test_keys_that_differ_only_in_their_last_bits(dtype):
    rng = np.random.default_rng(0)
    bits = rng.integers(0, 3000, sum(LENGTHS)) + (rng.integers(500, 503, sum(LENGTHS)) << 52)
    assert_sorts(values := bits.view(dtype), LENGTHS)
    rows = np.split(values, np.cumsum(LENGTHS)[:-1])
    for k in (1, 5, 100):
        indices = sr.top_k(sr.Array.from_lengths(values, LENGTHS), k)[1]
        want = [np.argsort(~row.view(np.int64), stable=True)[:k].tolist() for row in rows]
        assert indices.tolist() == want


def test_the_interpreter_agrees_at_every_stage():
    @sr.jit
    def ordered(x):
        return sr.sort(x), sr.argsort(x, descending=True)

    x = np.array([[2.0, 0.0, -0.0, np.nextafter(2, 3)], [np.nan, 1.0, -1.0, 1.0]])
    version, values = staged(ordered, x)
    for func in (version.program.func, version.optimised):
        verify(func)
        assert_same(interpreted(version, func, values), ordered(x))
