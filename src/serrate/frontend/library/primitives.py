"""What the library needs beyond Python. These bodies give the meaning; `builtins.py` stages it."""

from __future__ import annotations

import zlib
from fractions import Fraction
from typing import Any

import numpy as np


def truncate(items: list[Any], size: int) -> None:
    """Shorten a list that has at least `size` items."""
    del items[size:]


def stored(items: Any, index: int) -> Any:
    """`items[index]`, with no check: `0 <= index < len(items)` must be certain."""
    return items[index]


def fused_multiply_add(a: float, b: float, c: float) -> float:
    return float(Fraction(a) * Fraction(b) + Fraction(c))


def float_bits(x: float) -> np.uint64:
    return np.float64(x).view(np.uint64)


def constant_hash(value: object) -> int:
    """A hash of text, None or any other constant."""
    return zlib.crc32(repr(value).encode())
