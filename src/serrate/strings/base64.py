"""Base64, with the alphabet that is safe in URLs."""

import string
from typing import Any

import numpy as np

from serrate.array.offsets import first_true
from serrate.runtime.compiled import rowwise
from serrate.runtime.hosted import hosted
from serrate.strings.buffers import byte_rows, from_byte_rows, retyped
from serrate.strings.kernels.base64 import NOT_A_DIGIT, decoded, encoded
from serrate.strings.operands import text

_ALPHABET = f"{string.ascii_uppercase}{string.ascii_lowercase}{string.digits}-_"
_DIGITS = np.frombuffer(_ALPHABET.encode(), np.uint8)
_VALUES = np.full(256, NOT_A_DIGIT, np.uint8)
_VALUES[_DIGITS] = np.arange(64)

_encoded, _decoded = rowwise(encoded), rowwise(decoded)


@hosted(
    inputs=["x: string"],
    outputs=["encoded: string"],
    attrs=["pad: bool = false"],
    ragged=("x",),
    per="element",
    tensorflow="io.encode_base64",
    namespace="strings",
)
def encode_base64(x: Any, pad: bool = False) -> Any:
    """The bytes of each string in URL-safe base64, as `str`.

    pad: Whether to add `=` up to a multiple of four characters.
    """
    source = text("encode_base64", x)
    if not len(source.flat):
        return source.strings(retyped(source.flat, True))
    rows = _encoded(byte_rows(source.flat), digits=_DIGITS, pad=bool(pad))
    return source.strings(from_byte_rows(rows, True))


@hosted(
    inputs=["x: string"],
    outputs=["decoded: string"],
    ragged=("x",),
    per="element",
    tensorflow="io.decode_base64",
    namespace="strings",
)
def decode_base64(x: Any) -> Any:
    """The `bytes` that each string holds in URL-safe base64, padded or not.

    A character outside the alphabet, or an impossible length, is a `ValueError`.
    """
    source = text("decode_base64", x)
    if not len(source.flat):
        return source.strings(retyped(source.flat, False))
    rows, is_bad = _decoded(byte_rows(source.flat), values=_VALUES)
    if (i := first_true(np.asarray(is_bad))) is not None:
        raise ValueError(source.fault(i, "is not URL-safe base64"))
    return source.strings(from_byte_rows(rows, False))
