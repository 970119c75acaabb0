"""Functions like those of the benchmarks, batches of each kind of rows, and comparison by bits."""

import math
import platform
from functools import cache

import numpy as np
from llvmlite.binding import get_host_cpu_features

import serrate as sr

RUNS_HASWELL = platform.machine() == "x86_64" and get_host_cpu_features().get("avx2", False)
TABLE = np.random.default_rng(0).standard_normal((50, 3)).astype("float32")


@sr.jit
def row_sum(x):
    return np.sum(x, axis=1)


@sr.jit
def total(x):
    return np.sum(x * x)


@sr.jit
def softmax(x):
    e = np.exp(x - np.max(x, axis=1, keepdims=True))
    return e / np.sum(e, axis=1, keepdims=True)


@sr.jit
def zscore(x):
    centred = x - np.mean(x, axis=1, keepdims=True)
    return centred / np.sqrt(np.mean(centred * centred, axis=1, keepdims=True) + 1e-6)


@sr.jit
def keep_positive(x):
    return x[x > 0]


@sr.jit
def embedding_mean(ids):
    return sr.mean(sr.array(TABLE)[ids], axis=1)


@sr.rowwise
def drawdown(changes):
    peak, worst = 1.0, 0.0
    for change in changes:
        if change > peak:
            peak = change
        elif (peak - change) / peak > worst:
            worst = (peak - change) / peak
    return worst


@sr.rowwise
def smooth(readings):
    smoothed, level = [], 0.0
    for reading in readings:
        level = reading if abs(reading - level) > 1.5 else level + 0.1 * (reading - level)
        smoothed.append(level)
    return smoothed


@sr.rowwise
def jumps(times):
    found = []
    for i in range(1, len(times)):
        if times[i] - times[i - 1] > 20:
            found.append(i)
    return found


@sr.rowwise
def arc_length(angles):
    length = 0.0
    for i in range(1, len(angles)):
        length += math.asin(abs(math.sin(angles[i] - angles[i - 1]))) * math.exp(-angles[i])
    return length


# Each function with the dtype that it is given.
KERNELS = {
    "row_sum": (row_sum, "float32"),
    "total": (total, "float64"),
    "softmax": (softmax, "float32"),
    "zscore": (zscore, "float64"),
    "keep_positive": (keep_positive, "float32"),
    "embedding_mean": (embedding_mean, "int64"),
    "drawdown": (drawdown, "float64"),
    "smooth": (smooth, "float64"),
    "jumps": (jumps, "int32"),
    "arc_length": (arc_length, "float64"),
}

_rng = np.random.default_rng(0)
# All but the empty batches have enough work to be shared between threads.
BATCHES = {
    "short": _rng.poisson(3, 60_001),
    "tiny": np.random.default_rng(1).poisson(0.8, 20_001),
    "medium": _rng.geometric(1 / 40, 5001) - 1,
    "long": _rng.lognormal(6, 1.3, 301).astype(int),
    "empty rows": [0] * 100,
    "no rows": [],
    "few": [70_001, 0, 4096, 4097, 33],
    "huge": [300_007],
}


def rows(dtype, lengths):
    """Floats use all their bits, so that any change in the order of a sum shows."""
    rng, lengths = np.random.default_rng(1), np.array(lengths, int)
    size = lengths.sum()
    is_float = np.dtype(dtype).kind == "f"
    values = rng.standard_normal(size) if is_float else rng.integers(0, len(TABLE), size)
    return sr.Array.from_lengths(values.astype(dtype), lengths)


@cache
def batch(dtype, name):
    return rows(dtype, BATCHES[name])


def bits(result):
    """A result's dtype, row lengths and bytes. The sign and payload of a NaN are not promised."""
    is_ragged = None in result.shape
    values = np.array(result.flat_values if is_ragged else result)
    if values.dtype.kind == "f":
        values[np.isnan(values)] = np.nan
    lengths = np.asarray(result.lengths()).tobytes() if is_ragged else result.shape
    return values.dtype.name, lengths, values.tobytes()
