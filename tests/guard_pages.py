"""Copies of arrays that touch an unreadable page, so that a stray load or any store is fatal."""

import ctypes
import mmap

import numpy as np

import serrate as sr
from serrate.array import Offsets

SIDES = ("start", "end")

_libc = ctypes.CDLL(None)
_libc.mprotect.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]


def against_guard(values, side):
    """A read-only copy that starts just after, or ends just before, a page that faults."""
    page = mmap.PAGESIZE
    room = -(-values.nbytes // page) * page
    memory = np.frombuffer(mmap.mmap(-1, room + 2 * page), np.uint8)
    start = page if side == "start" else page + room - values.nbytes
    copy = memory[start : start + values.nbytes].view(values.dtype).reshape(values.shape)
    copy[...] = values
    assert _libc.mprotect(memory.ctypes.data, len(memory), 0) == 0
    assert _libc.mprotect(memory.ctypes.data + page, room, mmap.PROT_READ) == 0
    return copy


def guarded(argument, side):
    """The same argument, with its values and its offsets each against a guard."""
    if isinstance(argument, np.ndarray):
        return against_guard(argument, side)
    if not isinstance(argument, sr.Array):
        return argument
    length, axes, values = layout = argument.layout
    axes = tuple(
        Offsets(against_guard(axis.array, side)) if isinstance(axis, Offsets) else axis
        for axis in axes
    )
    return sr.Array.from_layout(type(layout)(length, axes, against_guard(values, side)))
