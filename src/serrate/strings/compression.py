"""Inflating strings. Each is a stream of its own, and so takes its own call of zlib."""

import zlib
from itertools import pairwise
from typing import Any

import numpy as np

from serrate.array import Offsets
from serrate.runtime.hosted import hosted
from serrate.strings.buffers import pack, retyped, unpack
from serrate.strings.operands import choice, integer, text

_WINDOW_BITS = {"ZLIB": zlib.MAX_WBITS, "GZIP": 16 + zlib.MAX_WBITS}
_LIMIT = 1 << 30
# Bytes fed at a time. Deflate expands by 1,032 at most, so little is made between size checks.
_STEP = 1 << 14


@hosted(
    inputs=["x: string"],
    outputs=["decoded: string"],
    attrs=["compression_type: {'', 'ZLIB', 'GZIP'} = ''", f"max_bytes: int >= 0 = {_LIMIT}"],
    ragged=("x",),
    per="element",
    tensorflow="io.decode_compressed",
    namespace="strings",
)
def decode_compressed(x: Any, compression_type: str = "", max_bytes: int = _LIMIT) -> Any:
    """Each string decompressed, as `bytes`. Bad or truncated data is a `ValueError`.

    compression_type: `"ZLIB"`, `"GZIP"`, or `""` for data that is not compressed.
    max_bytes: The most to inflate, over all the strings: by default 1 GiB. More is a `ValueError`.
    """
    source = text("decode_compressed", x)
    kind = choice(source.op, compression_type, "compression_type", ("", *_WINDOW_BITS))
    if (limit := integer(source.op, max_bytes, "max_bytes")) < 0:
        raise ValueError(f"{source.op}: `max_bytes` must be at least 0, not {limit}.")
    if not kind:
        return source.strings(retyped(source.flat, False))
    offsets, data = unpack(source.flat)
    packed, out, ends = data.data, bytearray(), [0]
    for i, (start, stop) in enumerate(pairwise(offsets.array.tolist())):
        try:
            _inflate(packed[start:stop], kind, out, limit)
        except zlib.error as error:
            raise ValueError(source.fault(i, f"is not {kind} data: {error}")) from None
        if len(out) > limit:
            raise ValueError(source.fault(i, f"takes the result past max_bytes={limit}"))
        ends.append(len(out))
    return source.strings(pack(Offsets(np.array(ends, np.int64)), out, False))


def _inflate(packed: memoryview, kind: str, out: bytearray, limit: int) -> None:
    """Add one string's contents to `out`, stopping early once that is longer than `limit`."""
    stream, at = zlib.decompressobj(_WINDOW_BITS[kind]), 0
    while at < len(packed):
        if stream.eof:
            if kind != "GZIP":  # whose members may follow each other
                raise zlib.error("bytes follow the end of the stream")
            stream = zlib.decompressobj(_WINDOW_BITS[kind])
        step = packed[at : at + _STEP]
        out += stream.decompress(step)
        if len(out) > limit:
            return
        at += len(step) - len(stream.unused_data)
    if not stream.eof:
        raise zlib.error("the stream is cut short")
