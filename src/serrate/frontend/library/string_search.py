"""The methods of strings that look for something: finding, splitting, stripping and replacing."""

from __future__ import annotations

from typing import Any

from serrate.frontend.library.characters import (
    after,
    before,
    characters,
    code_point,
    concatenated,
    continues,
    join,
    kind,
    length,
    matches_at,
    place_of,
    position_of,
)
from serrate.frontend.library.primitives import is_constant, stored
from serrate.frontend.text import byte_at, byte_count, is_byte_of, is_narrow, piece, text_method


def _check(text: Any, part: Any) -> None:
    if not isinstance(part, kind(text)):
        raise TypeError("the argument must be a string of the same type")


def _window(text: Any, start: Any, end: Any) -> tuple[int, int]:
    """The places between which to search. If `start` is past the end, the first is the greater."""
    if start is None and end is None:
        return 0, byte_count(text)
    size = length(text)
    chosen = range(size)[start:end]
    if (start is not None and start > size) or chosen.start > chosen.stop:
        return 1, 0
    return place_of(text, chosen.start), place_of(text, chosen.stop)


def _first(text: Any, part: Any, start: int, stop: int) -> int:
    """The first place of `part`, or -1. In UTF-8 a match always starts at a character."""
    for place in range(start, stop - byte_count(part) + 1):
        if matches_at(text, place, part):
            return place
    return -1


def _last(text: Any, part: Any, start: int, stop: int) -> int:
    for place in range(stop - byte_count(part), start - 1, -1):
        if matches_at(text, place, part):
            return place
    return -1


@text_method(str, bytes, name="__contains__")
def contains(text: Any, part: Any) -> bool:
    if isinstance(text, bytes) and not isinstance(part, (str, bytes)):
        return any(byte_at(text, i) == part for i in range(byte_count(text)))
    _check(text, part)
    return _holds(text, part)


def _holds(text: Any, part: Any) -> bool:
    if is_constant(text) and byte_count(part) == 1:
        return bool(is_byte_of(text, byte_at(part, 0)))
    return _first(text, part, 0, byte_count(text)) >= 0


@text_method(str, bytes)
def find(text: Any, part: Any, start: Any = None, end: Any = None, /) -> int:
    _check(text, part)
    place = _first(text, part, *_window(text, start, end))
    return -1 if place < 0 else position_of(text, place)


@text_method(str, bytes)
def rfind(text: Any, part: Any, start: Any = None, end: Any = None, /) -> int:
    _check(text, part)
    place = _last(text, part, *_window(text, start, end))
    return -1 if place < 0 else position_of(text, place)


def _found(position: int) -> int:
    if position < 0:
        raise ValueError("substring not found")
    return position


@text_method(str, bytes)
def index(text: Any, part: Any, start: Any = None, end: Any = None, /) -> int:
    return _found(find(text, part, start, end))


@text_method(str, bytes)
def rindex(text: Any, part: Any, start: Any = None, end: Any = None, /) -> int:
    return _found(rfind(text, part, start, end))


@text_method(str, bytes)
def count(text: Any, part: Any, start: Any = None, end: Any = None, /) -> int:
    _check(text, part)
    first, stop = _window(text, start, end)
    if not byte_count(part):
        return 0 if first > stop else length(piece(text, first, stop)) + 1
    found = 0
    for place in range(first, stop - byte_count(part) + 1):
        if place >= first and matches_at(text, place, part):
            found, first = found + 1, place + byte_count(part)
    return found


def _has_end(text: Any, parts: Any, start: Any, end: Any, is_prefix: bool) -> bool:
    first, stop = _window(text, start, end)
    for part in parts if isinstance(parts, tuple) else (parts,):
        _check(text, part)
        last = stop - byte_count(part)
        if last >= first and matches_at(text, first if is_prefix else last, part):
            return True
    return False


@text_method(str, bytes)
def startswith(text: Any, prefix: Any, start: Any = None, end: Any = None, /) -> bool:
    return _has_end(text, prefix, start, end, True)


@text_method(str, bytes)
def endswith(text: Any, suffix: Any, start: Any = None, end: Any = None, /) -> bool:
    return _has_end(text, suffix, start, end, False)


@text_method(str, bytes)
def removeprefix(text: Any, prefix: Any, /) -> Any:
    _check(text, prefix)
    return piece(text, byte_count(prefix) if startswith(text, prefix) else 0, byte_count(text))


@text_method(str, bytes)
def removesuffix(text: Any, suffix: Any, /) -> Any:
    _check(text, suffix)
    return piece(text, 0, byte_count(text) - (byte_count(suffix) if endswith(text, suffix) else 0))


# ---- Stripping ----


def is_ascii_space(text: Any, byte: int) -> Any:
    return is_byte_of(
        " \t\n\v\f\r\x1c\x1d\x1e\x1f" if isinstance(text, str) else " \t\n\v\f\r", byte
    )


def is_space(text: Any, start: int, stop: int) -> Any:
    code = code_point(text, start, stop)
    if code < 0x80 or not isinstance(text, str):
        return is_ascii_space(text, code)
    return 0x2000 <= code <= 0x200A or code in _WIDE_SPACES


_WIDE_SPACES = (0x85, 0xA0, 0x1680, 0x2028, 0x2029, 0x202F, 0x205F, 0x3000)
_LINE_ENDS = (10, 11, 12, 13, 28, 29, 30, 0x85, 0x2028, 0x2029)


def _is_among(text: Any, start: int, stop: int, chars: Any) -> Any:
    if chars is None:
        return is_space(text, start, stop)
    return _holds(chars, piece(text, start, stop))


@text_method(str, bytes)
def lstrip(text: Any, chars: Any = None, /) -> Any:
    _check(text, text if chars is None else chars)
    start, size = 0, byte_count(text)
    for _ in range(size):
        if start == size or not _is_among(text, start, stop := after(text, start), chars):
            break
        start = stop
    return piece(text, start, size)


@text_method(str, bytes)
def rstrip(text: Any, chars: Any = None, /) -> Any:
    _check(text, text if chars is None else chars)
    stop = byte_count(text)
    for _ in range(stop):
        if stop == 0 or not _is_among(text, start := before(text, stop), stop, chars):
            break
        stop = start
    return piece(text, 0, stop)


@text_method(str, bytes)
def strip(text: Any, chars: Any = None, /) -> Any:
    return rstrip(lstrip(text, chars), chars)


# ---- Splitting ----


def _check_separator(text: Any, sep: Any) -> None:
    _check(text, sep)
    if not byte_count(sep):
        raise ValueError("empty separator")


def _words(text: Any) -> list[tuple[int, int]]:
    """Where each run of characters that are not spaces starts and stops."""
    edges, was_space = [], True
    for place in range(byte_count(text)):
        byte = byte_at(text, place)
        now = is_ascii_space(text, byte)
        if not is_narrow(text) and byte >= 0x80:
            now = was_space if continues(text, place) else is_space(text, place, after(text, place))
        if now != was_space:
            edges.append(place)
        was_space = now
    edges.append(byte_count(text))
    return [(stored(edges, 2 * k), stored(edges, 2 * k + 1)) for k in range(len(edges) >> 1)]


@text_method(str, bytes)
def split(text: Any, sep: Any = None, maxsplit: int = -1) -> list[Any]:
    size = byte_count(text)
    if sep is None:
        words = _words(text)
        if 0 <= maxsplit < len(words):
            words[maxsplit] = words[maxsplit][0], size
            del words[maxsplit + 1 :]
        return [piece(text, start, stop) for start, stop in words]
    _check_separator(text, sep)
    found: list[Any] = []
    start = 0
    for place in range(size - byte_count(sep) + 1):
        if place >= start and len(found) != maxsplit and matches_at(text, place, sep):
            found.append(piece(text, start, place))
            start = place + byte_count(sep)
    found.append(piece(text, start, size))
    return found


@text_method(str, bytes)
def rsplit(text: Any, sep: Any = None, maxsplit: int = -1) -> list[Any]:
    if sep is None:
        words = _words(text)
        first = len(words) - maxsplit - 1 if 0 <= maxsplit < len(words) else -1
        return [
            piece(text, 0 if k == first else words[k][0], words[k][1])
            for k in range(max(first, 0), len(words))
        ]
    _check_separator(text, sep)
    found: list[Any] = []
    stop, width = byte_count(text), byte_count(sep)
    for place in range(stop - width, -1, -1):
        if place + width <= stop and len(found) != maxsplit and matches_at(text, place, sep):
            found.append(piece(text, place + width, stop))
            stop = place
    found.append(piece(text, 0, stop))
    return found[::-1]


@text_method()
def splitlines(text: Any, keepends: bool = False) -> list[Any]:
    found, start, following, size = [], 0, 0, byte_count(text)
    for place in range(size):
        if place == following:
            following = after(text, place)
            code = code_point(text, place, following)
            if code in _LINE_ENDS:
                following += code == 13 and following < size and byte_at(text, following) == 10
                found.append(piece(text, start, following if keepends else place))
                start = following
    if start < size:
        found.append(piece(text, start, size))
    return found


def _around(text: Any, start: int, stop: int) -> tuple[Any, Any, Any]:
    return piece(text, 0, start), piece(text, start, stop), piece(text, stop, byte_count(text))


@text_method(str, bytes)
def partition(text: Any, sep: Any, /) -> tuple[Any, Any, Any]:
    _check_separator(text, sep)
    size = byte_count(text)
    place = _first(text, sep, 0, size)
    return _around(text, *((size, size) if place < 0 else (place, place + byte_count(sep))))


@text_method(str, bytes)
def rpartition(text: Any, sep: Any, /) -> tuple[Any, Any, Any]:
    _check_separator(text, sep)
    place = _last(text, sep, 0, byte_count(text))
    return _around(text, *((0, 0) if place < 0 else (place, place + byte_count(sep))))


@text_method()
def replace(text: Any, old: Any, new: Any, count: int = -1, /) -> Any:
    _check(text, old)
    _check(text, new)
    if byte_count(old):
        return join(new, split(text, old, count))
    pieces = [piece(text, 0, 0), *characters(text), piece(text, 0, 0)]
    used = len(pieces) - 1 if count < 0 else min(count, len(pieces) - 1)
    return concatenated(join(new, pieces[: used + 1]), join("", pieces[used + 1 :]))
