"""Base64, on one string. The alphabet comes as a table, for one direction or the other."""

from typing import Any

import numpy as np

_PAD = np.uint8(ord("="))
NOT_A_DIGIT = 64
"""What the table for decoding gives for a byte outside the alphabet."""


def encoded(row: Any, digits: Any, pad: bool) -> list[np.uint8]:
    out = []
    bits, held = 0, 0  # the low `held` bits are not yet written
    for byte in row:
        bits, held = (bits & 0xFF) << 8 | int(byte), held + 2
        out.append(digits[bits >> held & 63])
        if held == 6:
            out.append(digits[bits & 63])
            held = 0
    if held:
        out.append(digits[bits << (6 - held) & 63])
    while pad and len(out) % 4:
        out.append(_PAD)
    return out


def decoded(row: Any, values: Any) -> tuple[list[np.uint8], bool]:
    """The bytes, and whether the text was bad."""
    size = len(row)
    if size and size % 4 == 0 and row[size - 1] == _PAD:
        size -= 2 if row[size - 2] == _PAD else 1
    out = []
    seen, bits, held = 0, 0, 0
    for byte in row[:size]:
        value = int(values[byte])
        seen |= value
        bits, held = (bits & 0xFF) << 6 | value, held + 6
        if held >= 8:
            held -= 8
            out.append(np.uint8(bits >> held & 0xFF))
    return out, seen >= NOT_A_DIGIT or size % 4 == 1
