"""The lengths of strings, and parts of them."""

from typing import Any

from serrate.array.offsets import first_true
from serrate.runtime.compiled import rowwise
from serrate.runtime.hosted import hosted
from serrate.strings.buffers import byte_rows, compute, from_byte_rows, is_ascii, retyped, to_numpy
from serrate.strings.kernels.unicode import characters
from serrate.strings.operands import Text, choice, integer, text

_UNIT = "unit: {'BYTE', 'UTF8_CHAR'}"
_characters = rowwise(characters)


@hosted(
    inputs=["x: string"],
    outputs=["length: int64"],
    attrs=[_UNIT],
    ragged=("x",),
    per="element",
    tensorflow="strings.length",
    awkward="str.length",
    namespace="strings",
)
def length(x: Any, unit: str | None = None) -> Any:
    """The length of each string.

    unit: What to count. By default, the code points of `str` and the bytes of `bytes`.
    """
    source = text("length", x)
    return source.numbers(_lengths(source, _is_by_bytes(source, unit)))


@hosted(
    inputs=["x: string"],
    outputs=["part: string"],
    attrs=["pos: int", "len: int", _UNIT],
    ragged=("x",),
    per="element",
    tensorflow="strings.substr",
    awkward="str.slice",
    namespace="strings",
)
def substr(x: Any, pos: int, len: int, unit: str | None = None) -> Any:
    """A part of each string.

    pos: Where it starts, from the end if negative. Outside a string, it is an `IndexError`.
    len: How long it is at most. If negative, it is the rest of the string.
    unit: What `pos` and `len` count, as in `length`. `"BYTE"` gives `bytes`.
    """
    source = text("substr", x)
    pos, count = integer(source.op, pos, "pos"), integer(source.op, len, "len")
    by_bytes = _is_by_bytes(source, unit)
    is_str = source.is_str and not by_bytes
    by_bytes = by_bytes or is_ascii(source.flat)
    sizes = _lengths(source, by_bytes)
    if (i := first_true(sizes < abs(pos))) is not None:
        raise IndexError(source.fault(i, f"has length {sizes[i]}, too short for pos={pos}"))
    if not sizes.size:
        return source.strings(retyped(source.flat, is_str))
    longest = int(sizes.max())
    count = count if 0 <= count < longest else longest
    stop = longest if pos < 0 <= pos + count else pos + count
    if by_bytes:
        parts = compute().binary_slice(retyped(source.flat, False), pos, stop)
    elif is_str:
        parts = compute().utf8_slice_codeunits(source.flat, pos, stop)
    else:  # Arrow's kernel is safe only on valid UTF-8
        parts = from_byte_rows(_characters(byte_rows(source.flat), first=pos, count=count), False)
    return source.strings(retyped(parts, is_str))


def _is_by_bytes(source: Text, unit: str | None) -> bool:
    if unit is None:
        return not source.is_str
    return choice(source.op, unit, "unit", ("BYTE", "UTF8_CHAR")) == "BYTE"


def _lengths(source: Text, by_bytes: bool) -> Any:
    if by_bytes or is_ascii(source.flat):
        return to_numpy(compute().binary_length(source.flat))
    return to_numpy(compute().utf8_length(retyped(source.flat, True)))
