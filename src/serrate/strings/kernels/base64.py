"""Base64, on one string. The alphabet comes as a table, for one direction or the other."""

from typing import Any

import numpy as np

PAD = ord("=")
NOT_A_DIGIT = 64
"""What the table for decoding gives for a byte outside the alphabet."""


def encoded(row: Any, digits: Any, pad: bool) -> Any:
    size = len(row)
    used = (4 * size + 2) // 3
    out = np.full((size + 2) // 3 * 4 if pad else used, PAD, np.uint8)
    for k in range(used):
        bit = 6 * k
        i = bit >> 3
        pair = int(row[i]) << 8 | (int(row[i + 1]) if i + 1 < size else 0)
        out[k] = digits[pair >> (10 - (bit & 7)) & 63]
    return out


def decoded(row: Any, values: Any) -> tuple[Any, bool]:
    """The bytes, and whether the text was bad."""
    size = len(row)
    if size and size % 4 == 0 and row[size - 1] == PAD:
        size -= 2 if row[size - 2] == PAD else 1
    out = np.empty(3 * size // 4, np.uint8)
    seen, bits, held, done = 0, 0, 0, 0
    for i in range(size):
        value = int(values[row[i]])
        seen |= value
        bits = (bits & 0xFF) << 6 | value
        held += 6
        if held >= 8:
            held -= 8
            out[done] = bits >> held & 0xFF
            done += 1
    return out, seen >= NOT_A_DIGIT or size % 4 == 1
