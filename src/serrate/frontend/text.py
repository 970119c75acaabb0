"""What the library's string methods are written with: the bytes of a string, and new strings."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from serrate.frontend.attempt import current_attempt
from serrate.frontend.natives import (
    FUNCTIONS,
    METHODS,
    Native,
    call,
    evaluate,
    is_plain,
    plain,
    stands_for,
)
from serrate.ir.nodes import TRUE, ZERO, Atom, Const, const
from serrate.ir.types import BOOL, F64, I64, U8, U64
from serrate.staged import lists, texts
from serrate.staged.host import call_host
from serrate.staged.loops import GROWING_STRINGS
from serrate.staged.numbers import to_index
from serrate.staged.parts import Parts, Strings
from serrate.staged.stage import current
from serrate.staged.tensor import Tensor, as_length
from serrate.staged.texts import Text
from serrate.staged.values import Value, as_num, number

F = TypeVar("F", bound=Callable[..., Any])


def text_method(*classes: type, name: str = "") -> Callable[[F], F]:
    """Make a library function a method of strings. Python still does it for constants."""

    def register(function: F) -> F:
        method = name or function.__name__.rstrip("_")
        for cls in classes or (str,):
            original = getattr(cls, method, None)
            METHODS[cls, method] = Native(_on_text(function, original))
            if original is not None and not method.startswith("__"):
                FUNCTIONS[original] = METHODS[cls, method]
        return function

    return register


def _on_text(function: Callable[..., Any], original: Any) -> Callable[..., Value]:
    def run(*args: Value, **kwargs: Value) -> Value:
        known = [plain(each) for each in (*args, *kwargs.values())]
        if function.__name__ == "join" and len(known) == 2:
            known[1] = lists.known_items(known[1]) or known[1]
        if original is not None and all(map(is_plain, known)):
            return evaluate(original, *known[: len(args)], **dict(zip(kwargs, known[len(args) :])))
        return call(function, *(as_text(a) if texts.is_text(a) else a for a in args), **kwargs)

    return run


def as_text(value: Value) -> Text:
    """Any `str` or `bytes`, as its bytes."""
    if isinstance(value, Text):
        return value
    if isinstance(value, Parts):
        return texts.at_code(texts.in_reach(value))
    if not is_plain(value):  # a message, with numbers in it
        return as_text(call(METHODS[str, "join"], "", value.pieces()))
    inputs, encoded = current_attempt().inputs, _encoded(value)
    inputs.note_as_data(value)
    cls, is_narrow = (bytes, TRUE) if isinstance(value, bytes) else (str, value.isascii())
    if encoded not in inputs.encodings:
        data = inputs.param(U8.buffer, inputs.name_of(np.frombuffer(encoded, np.uint8)), "text")
        inputs.encodings[encoded] = Strings(ZERO, ZERO, data, TRUE)
    return Text(cls, inputs.encodings[encoded], ZERO, const(len(encoded)), const(is_narrow, BOOL))


def to_extend(value: Value) -> Value:
    """A constant string, made at run time if a loop around here may be building one up."""
    s = current()
    if not isinstance(value, str | bytes) or GROWING_STRINGS not in s.lessons.marks:
        return value
    return value if s.history is None or current_attempt().in_library else as_text(value)


def _encoded(value: str | bytes) -> bytes:
    return value if isinstance(value, bytes) else value.encode()


@stands_for()
def byte_count(text: Value) -> Any:
    if not is_plain(text):
        return number(as_length(as_text(text).size), int)
    current_attempt().inputs.note_as_data(text)
    return len(_encoded(text))


@stands_for()
def byte_at(text: Value, i: Value) -> Any:
    """A byte, as an int. `i` must be in range."""
    s, place = current(), to_index(i)
    if is_plain(text) and isinstance(place, Const):
        return (_encoded(text)[place.value :] or b"\0")[0]  # out of range on a path that is dead
    return number(s.cast(as_text(text).byte(place), I64), int)


@stands_for()
def is_byte_of(text: Value, byte: Value) -> Any:
    """Whether a constant string has this byte. A word of bits stands for each 64 values."""
    s = current()
    code = s.cast(to_index(byte), U64)
    current_attempt().inputs.note_as_data(text)
    found: Atom = const(0, U64)
    for first in sorted({each & -64 for each in _encoded(text)}):
        word = sum(1 << each - first for each in set(_encoded(text)) if each & -64 == first)
        found = s.prim("or", found, s.prim("shr", const(word, U64), s.sub(code, first)))
    return number(s.prim("ne", s.prim("and", found, 1), 0), bool)


@stands_for()
def is_narrow(text: Value) -> Any:
    """If this is true, each byte is a whole character. If it is not, they may still be."""
    return number(as_text(text).is_narrow, bool)


@stands_for()
def piece(text: Value, start: Value, stop: Value) -> Any:
    """The bytes from `start` to `stop`, which must be in range and in order. Nothing is copied."""
    s, whole, first = current(), as_text(text), to_index(start)
    size = s.sub(to_index(stop), first)
    return Text(whole.cls, whole.store, s.add(whole.start, first), size, whole.is_narrow)


@stands_for()
def as_bytes(text: Value) -> Any:
    return replace(as_text(text), cls=bytes, is_narrow=TRUE)


@stands_for()
def as_str(text: Value, narrow: Value) -> Any:
    """These bytes must be UTF-8."""
    return replace(as_text(text), cls=str, is_narrow=as_num(narrow).atom)


@stands_for()
def arena() -> Any:
    """The list of `np.uint8` to whose end the row's new strings are written."""
    return texts.arena()


@stands_for()
def written_since(start: Value, cls: Value, narrow: Value) -> Any:
    first, store = to_index(start), texts.arena()
    return Text(cls, store, first, current().sub(lists.length(store), first), as_num(narrow).atom)


@stands_for()
def is_last_written(text: Value) -> Any:
    """Whether the next byte written would follow this string."""
    s, store = current(), texts.arena()
    if not isinstance(text, Text) or text.store is not store:
        return False
    return number(s.prim("eq", s.add(text.start, text.size), lists.length(store)), bool)


# ---- What needs Unicode's tables, or correct rounding, is left to Python ----


def _in_python(name: str, text: Value, run: Callable[[str], Any], *types: Any) -> Any:
    encoded = as_text(text).encoded()
    operands = encoded.buffer, encoded.length
    return call_host(name, lambda _, data: run(data.tobytes().decode()), operands, types)


@stands_for()
def converted_in_python(text: Value, method: str) -> Any:
    """The bytes of `text.method()`."""

    def run(given: str) -> list[Any]:
        made = np.frombuffer(getattr(given, method)().encode(), np.uint8)
        return [made, len(made)]

    data, size = _in_python(method, text, run, U8.buffer, I64)
    return Tensor(data, (as_length(size),))


@stands_for()
def tested_in_python(text: Value, method: str) -> Any:
    return number(_in_python(method, text, lambda s: [getattr(s, method)()], BOOL)[0], bool)


@stands_for()
def parsed_in_python(text: Value, cls: type) -> Any:
    """Whether `cls(text)` is a number, whether that fits 64 bits, and the number."""

    def run(given: str) -> list[Any]:
        try:
            found = cls(given)
        except ValueError:
            return [False, False, 0]
        fits = cls is float or I64.low <= found <= I64.high
        return [True, fits, found if fits else 0]

    *flags, found = _in_python(cls.__name__, text, run, BOOL, BOOL, F64 if cls is float else I64)
    return *(number(flag, bool) for flag in flags), number(found, cls)
