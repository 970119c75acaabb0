"""Reading eight bytes at a time in compiled code, as the hashes do.

A string may start at any byte, so each read is put together from the two aligned words around it.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from serrate.strings.buffers import Bytes

U64 = np.uint64
Word = Any
"""A `np.uint64`, whose arithmetic wraps."""


class Memory(NamedTuple):
    """Bytes as little-endian words. The bytes that do not fill the last word are in `tail`."""

    words: NDArray[np.uint64]
    tail: Word


def as_words(data: Bytes) -> Memory:
    """Memory that shares `data` unless it is misaligned."""
    whole = len(data) // 8 * 8
    words = np.require(data[:whole].view(np.uint64), requirements="A")
    return Memory(words, U64(int.from_bytes(data[whole:].tobytes(), "little")))


def _word(memory: Memory, i: int) -> Word:
    return memory.words[i] if 0 <= i < len(memory.words) else memory.tail


def read64(memory: Memory, at: int) -> Word:
    """The eight bytes from `at`. Any that lie past the end are arbitrary."""
    shift = U64(at & 7) << U64(3)
    low, high = _word(memory, at >> 3), _word(memory, (at >> 3) + 1)
    return (low >> shift) | (high << U64(1) << (shift ^ U64(63)))


def read_part(memory: Memory, at: int, count: int) -> Word:
    """The `0 <= count < 8` bytes from `at`."""
    return read64(memory, at) & ((U64(1) << (U64(count & 7) << U64(3))) - U64(1))


def rotate_right(word: Word, bits: int) -> Word:
    return (word >> U64(bits)) | (word << U64(64 - bits))


def rotate_left(word: Word, bits: int) -> Word:
    return rotate_right(word, 64 - bits)
