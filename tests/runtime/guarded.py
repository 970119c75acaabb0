"""Calls functions on values that touch an unreadable page, so that any stray load is fatal."""

import ctypes
import mmap

import numpy as np
from kernels import bits
from support import using

import serrate as sr

_libc = ctypes.CDLL(None)
_libc.mprotect.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]

# Odd lengths at both ends, in batches of short rows and of long ones.
LENGTHS = [
    *([n] for n in (0, 1, 2, 3, 7, 8, 9, 15, 17, 31, 33, 63, 65)),
    [0, 1, 5, 0, *[3] * 300, 2, 1, 0, 0],
    *([n, *[150] * 19, n] for n in (0, 1, 7, 33, 65)),
]


def against_guard(values, side):
    """A read-only copy that starts just after, or ends just before, a page that faults."""
    page = mmap.PAGESIZE
    room = -(-values.nbytes // page) * page
    memory = np.frombuffer(mmap.mmap(-1, room + 2 * page), np.uint8)
    start = page if side == "start" else page + room - values.nbytes
    copy = memory[start : start + values.nbytes].view(values.dtype)
    copy[:] = values
    assert _libc.mprotect(memory.ctypes.data, len(memory), 0) == 0
    assert _libc.mprotect(memory.ctypes.data + page, room, mmap.PROT_READ) == 0
    return copy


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
