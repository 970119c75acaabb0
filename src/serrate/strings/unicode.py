"""Code points, and the scripts that they belong to."""

from typing import Any

import numpy as np

from serrate.runtime.compiled import rowwise
from serrate.runtime.hosted import hosted
from serrate.strings.buffers import byte_rows, is_ascii, unpack
from serrate.strings.kernels.unicode import code_points
from serrate.strings.operands import choice, numeric, text
from serrate.strings.scripts import script_table

_code_points = rowwise(code_points)


@hosted(
    inputs=["x: string"],
    outputs=["code_points: int32"],
    attrs=["input_encoding: {'UTF-8'} = 'UTF-8'"],
    ragged=("x",),
    per="element",
    tensorflow="strings.unicode_decode",
    namespace="strings",
)
def unicode_decode(x: Any, input_encoding: str = "UTF-8") -> Any:
    """The code points of each string, along a new ragged axis. Invalid bytes give U+FFFD."""
    source = text("unicode_decode", x)
    choice(source.op, input_encoding, "input_encoding", ("UTF-8",))
    if is_ascii(source.flat):
        offsets, data = unpack(source.flat)
        return source.numbers(data.astype(np.int32), offsets)
    _, axes, codes = _code_points(byte_rows(source.flat)).layout
    return source.numbers(codes, *axes)


@hosted(
    inputs=["code_points: T"],
    outputs=["script: int32"],
    attrs=["T: {int8, int16, int32, int64, uint8, uint16, uint32, uint64}"],
    ragged=("code_points",),
    per="element",
    tensorflow="strings.unicode_script",
    namespace="strings",
)
def unicode_script(code_points: Any) -> Any:
    """ICU's `UScriptCode` for each code point: 103 if it is unassigned, -1 if it is out of range.

    This needs the `scripts` extra.
    """
    frame, codes = numeric("unicode_script", code_points, "code_points", "iu", "integers")
    # As unsigned, a negative code is past the end too, where the table's last entry is.
    places = codes.astype(np.int64).view(np.uint64)
    table = script_table()
    np.minimum(places, len(table) - 1, out=places)
    return frame.numbers(table.take(places.view(np.int64)).astype(np.int32))
