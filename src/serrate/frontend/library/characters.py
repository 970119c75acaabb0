"""Strings as sequences of code points over UTF-8: length, order, indexing, and making new ones.

A *place* counts bytes and a *position* counts characters.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from serrate.errors import UnsupportedValueError
from serrate.frontend.library.primitives import (
    by_position,
    from_bits,
    is_constant,
    refuse,
    stored,
    to_bits,
)
from serrate.frontend.natives import method_of
from serrate.frontend.text import (
    arena,
    as_bytes,
    as_str,
    byte_at,
    byte_count,
    is_last_written,
    is_narrow,
    piece,
    text_method,
    written_since,
)

TEXT: Any = (str, bytes)
_FEW_BYTES = 4


def kind(text: Any) -> Any:
    return str if isinstance(text, str) else bytes


def continues(text: Any, place: int) -> Any:
    return byte_at(text, place) & 0xC0 == 0x80


def position_of(text: Any, place: int) -> int:
    if is_narrow(text):
        return place
    count = place
    for i in range(place):
        count -= continues(text, i)
    return count


def after(text: Any, place: int) -> int:
    """Where the character at `place` ends."""
    end = place + 1
    if not is_narrow(text):
        for i in range(end, byte_count(text)):
            if not continues(text, i):
                break
            end = i + 1
    return end


def before(text: Any, place: int) -> int:
    """Where the character that ends at `place` starts."""
    start = place - 1
    if not is_narrow(text):
        for i in range(place - 1, 0, -1):
            if not continues(text, i):
                break
            start = i - 1
    return start


def place_of(text: Any, position: int) -> int:
    """The position is not negative. One beyond the end gives the end."""
    size = byte_count(text)
    if is_narrow(text):
        return position if position < size else size
    left = position
    for i in range(size):
        if not continues(text, i):
            if left == 0:
                return i
            left -= 1
    return size  # type: ignore[no-any-return]


def code_point(text: Any, start: int, stop: int) -> int:
    first: int = byte_at(text, start)
    if stop == start + 1:
        return first
    code = first & (0xFF >> min(stop - start + 1, 8))
    for i in range(start + 1, min(stop, start + 4)):
        code = (code << 6) | (byte_at(text, i) & 0x3F)
    return code


@text_method(str, bytes, name="__len__")
def length(text: Any) -> int:
    return position_of(text, byte_count(text))


@text_method(str, bytes, name="__bool__")
def is_not_empty(text: Any) -> Any:
    return byte_count(text) > 0


@text_method(str, bytes, name="__iter__")
def iterate(text: Any) -> Any:
    return iter(characters(text))


@text_method(str, bytes, name="__list__")
def characters(text: Any) -> Any:
    """A sequence of them. Only text that is not narrow has to be gone through first."""
    if not isinstance(text, str):
        return by_position(byte_count(text), _byte, text)
    starts = [0]
    if not is_narrow(text):
        starts += [i for i in range(1, byte_count(text)) if not continues(text, i)]
        starts.append(byte_count(text))
    count = byte_count(text) if is_narrow(text) or not text else len(starts) - 1
    return by_position(count, _character, text, starts)


def _character(i: int, text: Any, starts: list[int]) -> Any:
    if is_narrow(text):
        return piece(text, i, i + 1)
    return piece(text, stored(starts, i), stored(starts, i + 1))


def _byte(i: int, text: Any) -> Any:
    return byte_at(text, i)


@text_method(str, bytes, name="__getitem__")
def get_item(text: Any, key: Any) -> Any:
    if isinstance(key, slice):
        return _sliced(text, key)
    if not isinstance(key, (int, np.integer)):
        raise TypeError("string indices must be integers")
    position = int(key) + length(text) if key < 0 else int(key)
    start = byte_count(text) if position < 0 else place_of(text, position)
    if start >= byte_count(text):
        raise IndexError("string index out of range")
    return piece(text, start, after(text, start)) if isinstance(text, str) else byte_at(text, start)


def _sliced(text: Any, key: slice) -> Any:
    if key.step is not None:
        chosen = list(characters(text))[key]
        if isinstance(text, str):
            return join("", chosen)
        return to_bytes(chosen)
    chosen_range = range(length(text))[key]
    start = place_of(text, chosen_range.start)
    return piece(text, start, max(start, place_of(text, chosen_range.stop)))


# ---- Order, which for UTF-8 is that of the code points ----


def matches_at(text: Any, place: int, part: Any) -> bool:
    """There must be room for `part`."""
    if is_constant(part) and byte_count(part) <= _FEW_BYTES:
        return _all_match(text, place, part, byte_count(part))
    for i in range(byte_count(part)):  # noqa: SIM110
        if byte_at(text, place + i) != byte_at(part, i):
            return False
    return True


def _all_match(text: Any, place: int, part: Any, count: int) -> bool:
    """With no branch for each byte, since a first one that matches is hard to predict."""
    if not count:
        return True
    last = byte_at(text, place + (count - 1)) == byte_at(part, count - 1)
    return bool(_all_match(text, place, part, count - 1) & last)


def _order(a: Any, b: Any) -> int:
    for i in range(min(byte_count(a), byte_count(b))):
        if gap := byte_at(a, i) - byte_at(b, i):
            return int(gap)
    return int(byte_count(a) - byte_count(b))


def _is_like(a: Any, b: Any) -> bool:
    return isinstance(b, kind(a))


@text_method(str, bytes, name="__eq__")
def equal(a: Any, b: Any) -> Any:
    if not _is_like(a, b):
        return NotImplemented
    return byte_count(a) == byte_count(b) and matches_at(a, 0, b)


@text_method(str, bytes, name="__lt__")
def less(a: Any, b: Any) -> Any:
    return _order(a, b) < 0 if _is_like(a, b) else NotImplemented


@text_method(str, bytes, name="__le__")
def at_most(a: Any, b: Any) -> Any:
    return _order(a, b) <= 0 if _is_like(a, b) else NotImplemented


def text_hash(text: Any) -> int:
    """FNV-1a, as `constant_hash` gives for a constant."""
    bits = to_bits(0xCBF29CE484222325)
    for i in range(byte_count(text)):
        bits = (bits ^ to_bits(byte_at(text, i))) * to_bits(0x100000001B3)
    return from_bits(bits >> 1)


# ---- New strings ----


def write(text: Any) -> None:
    out = arena()
    for i in range(byte_count(text)):
        out.append(np.uint8(byte_at(text, i) & 0xFF))


@text_method(str, bytes, name="__add__")
def concatenated(a: Any, b: Any) -> Any:
    """Adding to the latest string does not copy it, so building one up takes linear time."""
    if not _is_like(a, b):
        return NotImplemented
    start = len(arena())
    if is_last_written(a):
        start -= byte_count(a)
    else:
        write(a)
    write(b)
    return written_since(start, kind(a), is_narrow(a) & is_narrow(b))


@text_method(str, bytes, name="__rmul__")
@text_method(str, bytes, name="__mul__")
def repeated(text: Any, count: Any) -> Any:
    if not isinstance(count, (int, np.integer)):
        return NotImplemented
    start = len(arena())
    for _ in range(count if byte_count(text) else 0):
        write(text)
    return written_since(start, kind(text), is_narrow(text))


@text_method(str, bytes)
def join(separator: Any, iterable: Iterable[Any], /) -> Any:
    items = iterable if isinstance(iterable, tuple) else list(iterable)  # which may make strings
    start, narrow, is_first = len(arena()), is_narrow(separator), True
    for item in items:
        if not _is_like(separator, item):
            raise TypeError("sequence item: expected a string of the separator's type")
        if not is_first:
            write(separator)
        write(item)
        narrow, is_first = narrow & is_narrow(item), False
    return written_since(start, kind(separator), narrow)


@method_of(int, name="__format__")
def decimal(whole: Any) -> Any:
    out, start = arena(), len(arena())
    size = -to_bits(whole) if whole < 0 else to_bits(whole)
    if whole < 0:
        out.append(np.uint8(45))
    power = to_bits(1)
    for _ in range(19):
        if size // power < 10:
            break
        power *= 10
    for _ in range(20):
        out.append(np.uint8(48 + size // power % 10))
        power //= 10
        if not power:
            break
    return written_since(start, str, True)


def to_bytes(source: Any, *encoding: Any) -> Any:
    if isinstance(source, TEXT):
        return encode(source, *encoding) if encoding else source + b""
    if isinstance(source, np.ndarray):
        return tobytes(source)
    items = [0] * range(source).stop if isinstance(source, (int, np.integer)) else list(source)
    if isinstance(source, (int, np.integer)) and source < 0:
        raise ValueError("negative count")
    out, start = arena(), len(arena())
    for item in items:
        if not 0 <= range(item).stop < 256:
            raise ValueError("bytes must be in range(0, 256)")
        out.append(np.uint8(int(item) & 0xFF))
    return written_since(start, bytes, True)


@method_of(np.ndarray)
def tobytes(values: Any) -> Any:
    if values.dtype != np.uint8:
        refuse("Only an array of uint8 can be made `bytes`.\nConvert it with `astype` first.")
    return to_bytes(list(values.ravel()))


@text_method()
def encode(text: Any, encoding: str = "utf-8") -> Any:
    if encoding.lower() not in ("utf-8", "utf8"):
        refuse("Text can be encoded only as UTF-8.\nDo it outside, with `sr.strings`.")
    return as_bytes(text)


def _sequence_end(data: Any, start: int) -> int:
    """Where the character of several bytes at `start` ends, or -1 if it is not valid UTF-8."""
    first = byte_at(data, start)
    size = 2 if first < 0xE0 else 3 if first < 0xF0 else 4
    if not 0xC2 <= first <= 0xF4 or start + size > byte_count(data):
        return -1
    if not all(continues(data, i) for i in range(start + 1, start + size)):
        return -1
    code = code_point(data, start, start + size)
    least = 0x80 if size == 2 else 0x800 if size == 3 else 0x10000
    return start + size if least <= code < 0x110000 and not 0xD800 <= code < 0xE000 else -1


@text_method(bytes)
def decode(data: Any, encoding: str = "utf-8") -> Any:
    if encoding.lower() not in ("utf-8", "utf8"):
        refuse("Bytes can be decoded only as UTF-8.\nDo it outside, with pyarrow.")
    place, is_ascii = 0, True
    while place < byte_count(data):
        if byte_at(data, place) < 0x80:
            place += 1
        else:
            place, is_ascii = _sequence_end(data, place), False
            if place < 0:
                raise UnsupportedValueError("compiled code decodes only valid UTF-8")
    return as_str(data, is_ascii)


def ordinal(text: Any) -> int:
    if not isinstance(text, TEXT) or length(text) != 1:
        raise TypeError("ord() expected a character")
    return code_point(text, 0, byte_count(text))


def character(code: Any) -> Any:
    code = range(code, code + 1).start
    if not 0 <= code < 0x110000:
        raise ValueError("chr() arg not in range(0x110000)")
    if 0xD800 <= code < 0xE000:
        raise UnsupportedValueError("compiled code cannot hold a lone surrogate in a string")
    out, start = arena(), len(arena())
    more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)
    out.append(np.uint8(((0xF80 >> more if more else 0) | code >> 6 * more) & 0xFF))
    for k in range(more - 1, -1, -1):
        out.append(np.uint8(0x80 | (code >> 6 * k) & 0x3F))
    return written_since(start, str, more == 0)
