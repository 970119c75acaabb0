"""Calls functions on values that touch an unreadable page, so that any stray load is fatal."""

import numpy as np
from guard_pages import against_guard
from kernels import bits
from support import using

import serrate as sr

# Odd lengths at both ends, in batches of short rows and of long ones.
LENGTHS = [
    *([n] for n in (0, 1, 2, 3, 7, 8, 9, 15, 17, 31, 33, 63, 65)),
    [0, 1, 5, 0, *[3] * 300, 2, 1, 0, 0],
    *([n, *[150] * 19, n] for n in (0, 1, 7, 33, 65)),
]


@sr.jit
def arrays(x, table):
    above = x > 0
    return np.sum(x, axis=1), x + np.max(x, axis=1, keepdims=True), x[above], table[above * 2]


@sr.rowwise
def loops(row):
    rises = level = 0
    for i in range(1, len(row)):
        if row[i] > row[i - 1]:
            rises += 1
    for value in row:
        level = level + 1 if value else 0
    for value in row[::-1]:
        level = level + 1 if value else level // 2
    return rises, level, bool(row[-1]) if len(row) else False


def check(dtype, schedule):
    def results(values, table, lengths):
        x = sr.Array.from_lengths(values, lengths)
        assert not len(values) or np.shares_memory(np.asarray(x.flat_values), values)
        return [bits(part) for part in (*arrays(x, sr.array(table)), *loops(x))]

    table = np.arange(3).astype(dtype)
    for lengths in LENGTHS:
        values = np.random.default_rng(0).integers(0, 4, sum(lengths)).astype(dtype)
        with using(schedule=schedule):
            want = results(values, table, lengths)
            for side in ("start", "end"):
                print(dtype, schedule, side, lengths[:4], flush=True)
                guarded = against_guard(values, side), against_guard(table, side)
                assert results(*guarded, lengths) == want
