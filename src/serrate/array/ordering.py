"""The stable order of rows by several columns.

Each column becomes unsigned *codes* that compare as its values do. A pass packs as many bits of
them as fit above each row's position, and sorts the packed numbers, least significant bits first.
NumPy sorts plain integers with vector instructions, many times faster than its stable `argsort`.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from serrate.array.arrow import to_arrow
from serrate.array.describe import type_text
from serrate.array.nodes import Node, Nullable, Opaque, Text, Values, unmasked
from serrate.array.offsets import Ints


class Codes(NamedTuple):
    values: NDArray[np.uint64]
    bits: int


def codes_of(column: Node, name: str) -> list[Codes]:
    """Codes, most significant first, that put NaN after numbers and null after all."""
    integers = _as_integers(unmasked(column), name)
    if not isinstance(column, Nullable):
        return [_from_zero(integers)]
    valid = column.valid
    return [_from_zero(~valid), _from_zero(np.where(valid, integers, integers[valid.argmax()]))]


def _as_integers(column: Node, name: str) -> NDArray[Any]:
    problem = f"Cannot group or order by {name!r}, which holds {type_text(column)}."
    if isinstance(column, Values) and column.data.dtype.kind != "c":
        data = column.data
        if data.dtype.kind in "mM":
            return np.asarray(data.view(np.int64) - 1)  # NaT wraps round to be the greatest
        if data.dtype.kind != "f":
            return data
        one_zero_one_nan = np.where(np.isnan(data), data.dtype.type(np.nan), data + 0)
        bits: NDArray[Any] = one_zero_one_nan.view(f"i{data.itemsize}")
        return np.asarray(np.where(bits < 0, bits ^ np.iinfo(bits.dtype).max, bits))
    if not isinstance(column, Text | Opaque):
        raise TypeError(problem)

    import pyarrow as pa
    import pyarrow.compute as pc

    try:
        encoded = to_arrow(column).dictionary_encode(null_encoding="encode")
        ranks = pc.rank(encoded.dictionary).to_numpy()
    except (pa.ArrowNotImplementedError, pa.ArrowTypeError):
        raise TypeError(problem) from None
    return np.asarray(ranks.take(encoded.indices.to_numpy()))


def _from_zero(integers: NDArray[Any]) -> Codes:
    codes = integers.astype(np.uint64)
    if not len(codes):
        return Codes(codes, 0)
    low, high = int(integers.min()), int(integers.max())
    codes -= np.uint64(low % 2**64)
    return Codes(codes, (high - low).bit_length())


def stable_order(columns: Sequence[Codes], length: int) -> Ints | None:
    """The rows' positions in sorted order, or `None` if they are in that order already."""
    position_bits = length.bit_length()
    order: Ints | None = None
    if _is_sorted(columns, length):
        return order
    for digits in _digits(columns, 64 - position_bits):
        packed = digits if order is None else digits.take(order)
        packed <<= np.uint64(position_bits)
        packed |= np.arange(length, dtype=np.uint64)
        packed.sort()
        packed &= np.uint64(2**position_bits - 1)
        order = packed.view(np.int64) if order is None else order.take(packed.view(np.int64))
    return order


def _is_sorted(columns: Sequence[Codes], length: int) -> bool:
    tied = np.ones(max(length - 1, 0), bool)
    for values, _ in columns:
        if (tied & (values[1:] < values[:-1])).any():
            return False
        tied &= values[1:] == values[:-1]
    return True


def _digits(columns: Sequence[Codes], width: int) -> Iterator[NDArray[np.uint64]]:
    """All bits of the columns, least significant first, in new arrays of `width` bits or fewer."""
    digits, used = None, 0
    for values, bits in reversed(columns):
        done = 0
        while done < bits:
            count = min(bits - done, width - used)
            piece = values >> np.uint64(done)
            piece &= np.uint64(2**count - 1)
            piece <<= np.uint64(used)
            digits = piece if digits is None else np.bitwise_or(digits, piece, out=digits)
            done, used = done + count, used + count
            if used == width:
                yield digits
                digits, used = None, 0
    if digits is not None:
        yield digits
