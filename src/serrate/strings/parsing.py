"""Numbers from text."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from serrate.runtime.hosted import hosted
from serrate.strings.buffers import Flat, arrow, compute, in_threads, to_numpy, unpack
from serrate.strings.operands import first_refused, text
from serrate.strings.splitting import stripped

_TYPES = ("float32", "float64", *(f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)))


@hosted(
    inputs=["x: string"],
    outputs=["number: out_type"],
    attrs=[f"out_type: {{{', '.join(_TYPES)}}} = DT_FLOAT"],
    ragged=("x",),
    per="element",
    tensorflow="strings.to_number",
    namespace="strings",
)
def to_number(x: Any, out_type: DTypeLike = "float32") -> Any:
    """The number that each string spells in decimal, with an optional sign and outer white space.

    Floats may have an exponent, or be `inf` or `nan`. Anything else, or an integer that is out of
    range, is a `ValueError`.

    out_type: The dtype of the result.
    """
    source = text("to_number", x)
    name = _type_name(source.op, out_type)
    flat = stripped(source)
    try:
        return source.numbers(to_numpy(in_threads(lambda part: _parse(part, name), flat)))
    except arrow().ArrowInvalid:
        i = first_refused(flat, lambda part: _parse(part, name))
        raise ValueError(source.fault(i, f"is not a decimal {name}")) from None


def _type_name(op: str, out_type: Any) -> str:
    try:
        name: str = np.dtype("float32" if out_type is None else out_type).name
    except TypeError:
        name = repr(out_type)
    if name not in _TYPES:
        raise TypeError(f"{op}: `out_type` must be one of {', '.join(_TYPES)}, not {name}.")
    return name


def _parse(flat: Flat, name: str) -> Any:
    """Arrow's cast, less its hexadecimal and `nan(...)`, and with `+` before integers."""
    data = unpack(flat)[1]
    if data.max(initial=0) >= 0x80 or ((data | 0x20) == ord("x")).any() or (data == ord("(")).any():
        raise arrow().ArrowInvalid
    if (data == ord("+")).any():
        flat = compute().replace_substring_regex(flat, r"^\+([^-+])", r"\1")
    return flat.cast(name)
