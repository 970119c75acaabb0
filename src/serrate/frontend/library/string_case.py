"""The methods of strings that classify characters, change their case, pad them or parse them.

ASCII is done here. Other text needs Unicode's tables, so Python is called for that string.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from serrate.errors import TooLargeError
from serrate.frontend.library.characters import join, kind, length, repeated
from serrate.frontend.library.string_search import is_ascii_space, lstrip
from serrate.frontend.text import (
    arena,
    byte_at,
    byte_count,
    converted_in_python,
    is_narrow,
    parsed_in_python,
    piece,
    tested_in_python,
    text_method,
    written_since,
)


@text_method(name="isascii")
def _is_narrow(text: Any) -> bool:
    """Of `bytes`, this always holds: their methods know only ASCII."""
    return is_narrow(text) or all(byte_at(text, i) < 0x80 for i in range(byte_count(text)))


def _is_upper(byte: int) -> bool:
    return (byte >= 65) & (byte <= 90)


def _is_lower(byte: int) -> bool:
    return (byte >= 97) & (byte <= 122)


def _is_letter(byte: int) -> bool:
    return _is_lower(byte | 32)


def _is_digit(byte: int) -> bool:
    return (byte >= 48) & (byte <= 57)


def _count(text: Any, test: Any) -> int:
    return sum(test(byte_at(text, i)) for i in range(byte_count(text)))


def _are_all(text: Any, method: str, test: Any) -> Any:
    if byte_count(text) == 1:
        return test(byte_at(text, 0))
    if not _is_narrow(text):
        return tested_in_python(text, method)
    return 0 < _count(text, test) == byte_count(text)


@text_method(str, bytes)
def isalpha(text: Any) -> Any:
    return _are_all(text, "isalpha", _is_letter)


@text_method(str, bytes)
def isalnum(text: Any) -> Any:
    return _are_all(text, "isalnum", lambda byte: _is_letter(byte) | _is_digit(byte))


@text_method(str, bytes)
def isdigit(text: Any) -> Any:
    return _are_all(text, "isdigit", _is_digit)


@text_method()
def isdecimal(text: Any) -> Any:
    return _are_all(text, "isdecimal", _is_digit)


@text_method()
def isnumeric(text: Any) -> Any:
    return _are_all(text, "isnumeric", _is_digit)


@text_method(str, bytes)
def isspace(text: Any) -> Any:
    if byte_count(text) == 1:
        return is_ascii_space(text, byte_at(text, 0))
    return byte_count(text) > 0 and byte_count(lstrip(text)) == 0


def _has_only(text: Any, method: str, is_in_case: Any) -> Any:
    if byte_count(text) == 1:
        return is_in_case(byte_at(text, 0))
    if not _is_narrow(text):
        return tested_in_python(text, method)
    return 0 < _count(text, is_in_case) == _count(text, _is_letter)


@text_method(str, bytes)
def isupper(text: Any) -> Any:
    return _has_only(text, "isupper", _is_upper)


@text_method(str, bytes)
def islower(text: Any) -> Any:
    return _has_only(text, "islower", _is_lower)


@text_method()
def istitle(text: Any) -> Any:
    if not _is_narrow(text):
        return tested_in_python(text, "istitle")
    return _count(text, _is_letter) > 0 and title(text) == text


def _recased(text: Any, method: str, wants_upper: Any) -> Any:
    out, start, narrow = arena(), len(arena()), _is_narrow(text)
    if narrow:
        previous = -1
        for i in range(byte_count(text)):
            byte = byte_at(text, i)
            letter = byte & ~32 if wants_upper(byte, previous) else byte | 32
            out.append(np.uint8((letter if _is_letter(byte) else byte) & 0xFF))
            previous = byte
    else:
        out.extend(converted_in_python(text, method))
    return written_since(start, kind(text), narrow)


@text_method(str, bytes)
def lower(text: Any) -> Any:
    return _recased(text, "lower", lambda byte, previous: False)


@text_method()
def casefold(text: Any) -> Any:
    return _recased(text, "casefold", lambda byte, previous: False)


@text_method(str, bytes)
def upper(text: Any) -> Any:
    return _recased(text, "upper", lambda byte, previous: True)


@text_method(str, bytes)
def swapcase(text: Any) -> Any:
    return _recased(text, "swapcase", lambda byte, previous: _is_lower(byte))


@text_method(str, bytes)
def capitalize(text: Any) -> Any:
    return _recased(text, "capitalize", lambda byte, previous: previous < 0)


@text_method(str, bytes)
def title(text: Any) -> Any:
    return _recased(text, "title", lambda byte, previous: not _is_letter(previous))


# ---- Padding ----


def _padded(text: Any, fill: Any, left: int, right: int) -> Any:
    if not isinstance(fill, str) or length(fill) != 1:
        raise TypeError("The fill character must be exactly one character long")
    return join("", (repeated(fill, left), text, repeated(fill, right)))


@text_method()
def ljust(text: Any, width: int, fill: Any = " ", /) -> Any:
    return _padded(text, fill, 0, width - length(text))


@text_method()
def rjust(text: Any, width: int, fill: Any = " ", /) -> Any:
    return _padded(text, fill, width - length(text), 0)


@text_method()
def center(text: Any, width: int, fill: Any = " ", /) -> Any:
    spare = max(width - length(text), 0)
    left = spare // 2 + (spare & width & 1)
    return _padded(text, fill, left, spare - left)


def _sign_size(text: Any) -> int:
    return int(byte_count(text) > 0 and byte_at(text, 0) in (43, 45))


@text_method()
def zfill(text: Any, width: int, /) -> Any:
    sign, zeros = _sign_size(text), repeated("0", width - length(text))
    return join("", (piece(text, 0, sign), zeros, piece(text, sign, byte_count(text))))


# ---- Numbers ----


def _digits(text: Any) -> tuple[int, int]:
    """Up to 15 digits as one integer, and how many follow a point, or -1. Else the first is -1."""
    first, size = _sign_size(text), byte_count(text)
    digits, point = 0, -1
    if not 0 < size - first <= 15:
        return -1, -1
    for i in range(first, size):
        byte = byte_at(text, i)
        if _is_digit(byte):
            digits = digits * 10 + byte - 48
        elif byte == 46 and point < 0 and size - first > 1:
            point = size - 1 - i
        else:
            return -1, -1
    return digits, point


def _parsed(text: Any, cls: type) -> Any:
    is_number, fits, found = parsed_in_python(text, cls)
    if not is_number:
        raise ValueError("could not convert string to a number")
    if not fits:
        raise TooLargeError("this integer needs more than 64 bits")
    return found


@text_method(name="__int__")
def to_int(text: Any) -> Any:
    digits, point = _digits(text)
    if digits < 0 or point >= 0:
        return _parsed(text, int)
    return -digits if byte_at(text, 0) == 45 else digits


@text_method(name="__float__")
def to_float(text: Any) -> Any:
    """The digits and the power of ten are both exact, so one division rounds correctly."""
    digits, point = _digits(text)
    if digits < 0:
        return _parsed(text, float)
    scale = 1.0
    for _ in range(point):
        scale *= 10.0
    return -(digits / scale) if byte_at(text, 0) == 45 else digits / scale
