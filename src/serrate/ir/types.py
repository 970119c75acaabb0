"""The types of the IR. Each exists once, so they compare by identity."""

from __future__ import annotations

from typing import Any

import numpy as np


class Scalar:
    """A machine number. `kind` is NumPy's: `b`ool, `i`nt, `u`nsigned or `f`loat."""

    def __init__(self, name: str, numpy: str) -> None:
        self.name = name
        self.numpy: np.dtype[Any] = np.dtype(numpy)
        self.kind: str = self.numpy.kind
        self.size: int = self.numpy.itemsize
        self.bits = 8 * self.size
        self.is_float = self.kind == "f"
        self.is_integer = self.kind in "iu"
        self.buffer = Buffer(self)
        # The least and greatest value of an integer or a bool.
        self.low = -(1 << (self.bits - 1)) if self.kind == "i" else 0
        self.high = 1 if self.kind == "b" else self.low + (1 << self.bits) - 1

    def __repr__(self) -> str:
        return self.name


class Buffer:
    """A handle on a run of numbers in memory. Its length is an ordinary integer kept beside it."""

    def __init__(self, element: Scalar) -> None:
        self.element = element
        self.name = f"{element.name}[]"

    def __repr__(self) -> str:
        return self.name


Type = Scalar | Buffer

BOOL = Scalar("bool", "bool")
I8, I16, I32, I64 = (Scalar(f"i{bits}", f"int{bits}") for bits in (8, 16, 32, 64))
U8, U16, U32, U64 = (Scalar(f"u{bits}", f"uint{bits}") for bits in (8, 16, 32, 64))
F32, F64 = Scalar("f32", "float32"), Scalar("f64", "float64")

SCALARS = {t.numpy: t for t in (BOOL, I8, I16, I32, I64, U8, U16, U32, U64, F32, F64)}
SIGNED = {t.size: t for t in (I8, I16, I32, I64)}
UNSIGNED = {t.size: t for t in (U8, U16, U32, U64)}

# No buffer holds this many elements, so sums and small multiples of lengths cannot overflow.
MAX_LENGTH = 1 << 48
CACHE_LINE = 64  # bytes
