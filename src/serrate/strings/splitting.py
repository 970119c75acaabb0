"""Removing white space and separators from strings."""

from typing import Any

import numpy as np

from serrate.array import Offsets
from serrate.runtime.hosted import hosted
from serrate.strings.buffers import Flat, compute, in_threads, is_ascii, pack, retyped, unpack
from serrate.strings.operands import Text, integer, text


@hosted(
    inputs=["x: string"],
    outputs=["stripped: string"],
    ragged=("x",),
    per="element",
    tensorflow="strings.strip",
    awkward="str.trim_whitespace",
    namespace="strings",
)
def strip(x: Any) -> Any:
    """Each string without the white space at its ends: Unicode's in `str`, ASCII's in `bytes`."""
    source = text("strip", x)
    return source.strings(retyped(stripped(source), source.is_str))


@hosted(
    inputs=["x: string"],
    outputs=["pieces: string"],
    attrs=["sep: string", "maxsplit: int = -1"],
    ragged=("x",),
    per="element",
    tensorflow="strings.split",
    awkward="str.split_pattern",
    namespace="strings",
)
def split(x: Any, sep: str | bytes | None = None, maxsplit: int = -1) -> Any:
    """The pieces of each string along a new ragged axis, as Python's `split`.

    sep: What lies between pieces. By default, any run of white space, and no piece is empty.
    maxsplit: The most cuts to make in a string, from its start. If negative, there is no limit.
    """
    source, pc = text("split", x), compute()
    maxsplit = integer(source.op, maxsplit, "maxsplit")
    limit = maxsplit if 0 <= maxsplit < 2**63 else None
    if sep is None:
        family, flat = _family(source), retyped(source.flat, True)
        if limit is not None:  # Arrow would spend a cut on the white space at the start
            flat = getattr(pc, f"{family}_ltrim_whitespace")(flat)
        lists = getattr(pc, f"{family}_split_whitespace")(flat, max_splits=limit)
    elif separator := source.constant(sep, "sep"):
        lists = pc.split_pattern(source.flat, separator, max_splits=limit)
    else:
        raise ValueError(f"{source.op}: `sep` must not be empty.")
    rows, pieces = Offsets(lists.offsets.to_numpy().astype(np.int64)), lists.values
    if sep is None:
        rows, pieces = _without_empty(rows, pieces)
    return source.strings(retyped(pieces, source.is_str), rows)


def stripped(source: Text) -> Flat:
    """The strings without their outer white space, typed as `str` even if they are not."""
    trim = getattr(compute(), f"{_family(source)}_trim_whitespace")
    return in_threads(trim, retyped(source.flat, True))


def _family(source: Text) -> str:
    """Which of Arrow's kernels agree with Python. Those for ASCII are faster."""
    if not source.is_str:
        return "ascii"
    # In `str`, but not in `bytes`, the four separators 0x1C to 0x1F are white space.
    is_plain = is_ascii(source.flat) and (unpack(source.flat)[1] - 0x1C).min(initial=4) >= 4
    return "ascii" if is_plain else "utf8"


def _without_empty(rows: Offsets, pieces: Flat) -> tuple[Offsets, Flat]:
    bounds, data = unpack(pieces)
    empty = np.flatnonzero(bounds.array[1:] == bounds.array[:-1])
    if not len(empty):
        return rows, pieces
    kept = pack(Offsets(np.delete(bounds.array, empty)), data, True)
    return Offsets(rows.array - np.searchsorted(empty, rows.array)), kept
