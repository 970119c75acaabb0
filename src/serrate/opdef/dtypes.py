"""The names of dtypes and of classes of them. They are TensorFlow's, so not all have arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

_PLAIN = """bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 complex64 complex128 string
    bfloat16 qint8 quint8 qint16 quint16 qint32 int2 uint2 int4 uint4 resource variant float8_e5m2
    float8_e4m3fn float8_e4m3fnuz float8_e4m3b11fnuz float8_e5m2fnuz float4_e2m1fn"""
_FLOATS = {"half": "float16", "float": "float32", "double": "float64"}
_NUMBERS = """float32 float64 int32 uint8 int16 int8 complex64 int64 qint8 quint8 qint32 bfloat16
    qint16 quint16 uint16 complex128 float16 uint32 uint64"""

_SPELLINGS = {name: name for name in _PLAIN.split()} | _FLOATS
IN_SPECS = _SPELLINGS | {name: name for name in _FLOATS.values()}
IN_DEFAULTS = {f"DT_{spelling.upper()}": name for spelling, name in _SPELLINGS.items()}

_REALS = tuple(name for name in _NUMBERS.split() if not name.startswith(("q", "complex")))
CLASSES = {
    **dict.fromkeys(["numbertype", "numerictype"], tuple(_NUMBERS.split())),
    **dict.fromkeys(["realnumbertype", "realnumerictype"], _REALS),
    "quantizedtype": ("qint8", "quint8", "qint32", "qint16", "quint16"),
}

# Those that Serrate has arrays of, in the order in which messages list them.
SIGNED = ("int8", "int16", "int32", "int64")
INTEGERS = (*SIGNED, *(f"u{name}" for name in SIGNED))
FLOATS = ("float32", "float64")
REAL = ("bool", *INTEGERS, *FLOATS)
WITH_ARRAYS = (*REAL, "complex64", "complex128", "string")


def name_of(dtype: Any) -> str:
    """The language's name for whatever NumPy takes as a dtype. Other things raise `TypeError`."""
    if isinstance(dtype, str) and dtype in _PLAIN.split():
        return dtype
    found = np.dtype(dtype)
    return "string" if found.kind in "SUT" else found.name


def takes_scalar(dtype: str, scalar: object) -> bool:
    """Whether a Python scalar of this kind can have this dtype."""
    if isinstance(scalar, str | bytes):
        return dtype == "string"
    if isinstance(scalar, bool) and dtype == "bool":
        return True
    if isinstance(scalar, int) and "int" in dtype:
        return True
    return "complex" in dtype or ("float" in dtype and not isinstance(scalar, complex))
