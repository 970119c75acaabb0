"""Reads the value of an attr from a spec. Its kind decides which syntax is read."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from typing import Any

from serrate.opdef import dtypes
from serrate.opdef.parts import FuncValue, TensorValue
from serrate.opdef.scanner import NAME, BadSpec, Scanner

_REAL = r"[-+]?(([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|inf|nan)"
_STRING = r"""'([^'\\]|\\.)*'|"([^"\\]|\\.)*\""""
_ESCAPE = rb"\\([0-7]{1,3}|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)"
_MOST_ELEMENTS = 1 << 20  # of a tensor, which a few characters can ask for
_LETTERS = dict(zip(b"abfnrtv\\'\"?", b"\a\b\f\n\r\t\v\\'\"?"))


def integer(scanner: Scanner, pattern: str = r"[-+]?[0-9]+") -> int:
    token = scanner.read(pattern, "an integer")
    digits = token.lstrip("+-0") or "0"
    # Twenty digits are already too many, and `int` refuses thousands.
    value = int(digits[:20]) * (-1 if token[0] == "-" else 1)
    if not -(2**63) <= value < 2**63:
        raise BadSpec(f"{token} does not fit int64")
    return value


def _real(scanner: Scanner) -> float:
    return float(scanner.read(_REAL, "a number"))


def _boolean(scanner: Scanner) -> bool:
    return scanner.read("true|false|True|False|1|0", "`true` or `false`")[0] in "tT1"


def _unescaped(match: re.Match[bytes]) -> bytes:
    escape = match.group(1)
    if escape[0] in b"01234567":
        return bytes([int(escape, 8)])
    if len(escape) > 1:
        code = int(escape[1:], 16)
        return bytes([code]) if escape.startswith(b"x") else chr(code).encode()
    if escape[0] not in _LETTERS:
        raise BadSpec(f"`\\{escape.decode(errors='replace')}` is not an escape")
    return bytes([_LETTERS[escape[0]]])


def string(scanner: Scanner) -> str:
    token = scanner.read(_STRING, "a quoted string")
    try:
        return re.sub(_ESCAPE, _unescaped, token[1:-1].encode(), flags=re.DOTALL).decode()
    except (ValueError, OverflowError):
        raise BadSpec(f"{token} is not UTF-8") from None


def _dtype(scanner: Scanner) -> str:
    word = scanner.read(NAME, "a dtype such as DT_INT32")
    if word not in dtypes.IN_DEFAULTS:
        raise BadSpec(f"`{word}` is not a dtype; in a default they are spelled like DT_INT32")
    return dtypes.IN_DEFAULTS[word]


def _shape(scanner: Scanner) -> tuple[int | None, ...] | None:
    scanner.expect("{")
    if scanner.take_word("unknown_rank"):
        scanner.expect(":")
        is_unknown = _boolean(scanner)
        scanner.expect("}")
        return None if is_unknown else ()
    sizes: list[int | None] = []
    while not scanner.take("}"):
        scanner.expect_word("dim")
        scanner.take(":")
        scanner.expect("{")
        scanner.expect_word("size")
        scanner.expect(":")
        if (size := integer(scanner)) < -1:
            raise BadSpec(f"a size is at least -1, not {size}")
        sizes.append(None if size == -1 else size)
        scanner.expect("}")
    return tuple(sizes)


def _list(scanner: Scanner, item: Callable[[Scanner], Any]) -> tuple[Any, ...]:
    scanner.expect("[")
    return () if scanner.take("]") else tuple(scanner.items(lambda: item(scanner), "]"))


# For each dtype that a tensor may have: the field that holds its values, and their syntax.
_FIELDS: dict[str, tuple[str, Callable[[Scanner], Any]]] = {
    **dict.fromkeys(["int8", "int16", "int32", "uint8", "uint16"], ("int_val", integer)),
    "int64": ("int64_val", integer),
    "float32": ("float_val", _real),
    "float64": ("double_val", _real),
    "bool": ("bool_val", _boolean),
    "string": ("string_val", string),
}


def _tensor(scanner: Scanner) -> TensorValue:
    scanner.expect("{")
    scanner.expect_word("dtype")
    scanner.expect(":")
    dtype, sizes = _dtype(scanner), []
    if scanner.take_word("tensor_shape"):
        scanner.take(":")
        shape = _shape(scanner)
        if shape is None or None in shape:
            raise BadSpec("the shape of a tensor must be known")
        sizes = [size or 0 for size in shape]
    if math.prod(sizes) > _MOST_ELEMENTS:
        raise BadSpec(f"a tensor in a default has at most {_MOST_ELEMENTS:,} elements")
    values: list[Any] = []
    while not scanner.take("}"):
        if dtype not in _FIELDS:
            raise BadSpec(f"a tensor of {dtype} cannot be given values")
        field, item = _FIELDS[dtype]
        scanner.expect_word(field)
        scanner.expect(":")
        values += _list(scanner, item) if scanner.rest.startswith("[") else [item(scanner)]
    if len(values) > math.prod(sizes):
        raise BadSpec(f"a tensor of shape {sizes} cannot hold {len(values)} values")
    return TensorValue(dtype, tuple(sizes), tuple(values))


def _func(scanner: Scanner) -> FuncValue:
    scanner.expect("{")
    name = ""
    if scanner.take_word("name"):
        scanner.expect(":")
        name = string(scanner)
    scanner.expect("}")
    return FuncValue(name)


KINDS: dict[str, Callable[[Scanner], Any]] = {
    "string": string,
    "int": integer,
    "float": _real,
    "bool": _boolean,
    "type": _dtype,
    "shape": _shape,
    "tensor": _tensor,
    "func": _func,
}


def default(scanner: Scanner, kind: str, is_list: bool) -> Any:
    return _list(scanner, KINDS[kind]) if is_list else KINDS[kind](scanner)
