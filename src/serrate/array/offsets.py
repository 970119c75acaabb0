"""Where the rows of a ragged axis start, and the checks that make offsets from outside safe.

Kernels trust offsets. So each `checked_*` function takes a private copy, which nobody can change
once it has been checked, and returns offsets that start at 0 and never decrease.
"""

from __future__ import annotations

import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]


class Offsets:
    """Row `i` holds the items `array[i]` to `array[i + 1]`; there are `total` items in `rows` rows.

    The constructor trusts its input, contiguous `int64` from 0, and makes it read-only.
    """

    __slots__ = ("_unequal", "array", "rows", "total")

    def __init__(self, array: Ints) -> None:
        array.setflags(write=False)
        self.array = array
        self.rows = len(array) - 1
        self.total: int = array.item(-1)
        self._unequal: weakref.ref[Ints] | None = None

    @classmethod
    def of_lengths(cls, lengths: Ints) -> Offsets:
        """The offsets of rows with these trusted lengths."""
        array = np.zeros(len(lengths) + 1, np.int64)
        np.cumsum(lengths, out=array[1:])
        return cls(array)

    @classmethod
    def uniform(cls, rows: int, size: int) -> Offsets:
        """The offsets of a dense axis."""
        return cls.of_lengths(np.broadcast_to(np.int64(size), rows))

    def lengths(self) -> Ints:
        return np.diff(self.array)

    def matches(self, other: Offsets) -> bool:
        """Whether the rows have the same lengths. Asking again does not compare values again.

        Equal offsets come to share one `array`, so keep a reference to any that a kernel reads.
        """
        mine, theirs = self.array, other.array
        if mine is theirs:
            return True
        if self.rows != other.rows or self.total != other.total:
            return False
        if (self._unequal and self._unequal() is theirs) or (
            other._unequal and other._unequal() is mine
        ):
            return False
        if np.array_equal(mine, theirs):
            # Choosing by a fixed order lets any number of equal offsets settle on one array.
            self.array = other.array = min(mine, theirs, key=id)
            return True
        self._unequal, other._unequal = weakref.ref(theirs), weakref.ref(mine)
        return False

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self.array, self.total)

    def __repr__(self) -> str:
        return f"Offsets({self.array})"


def _unpickle(array: Ints, total: int) -> Offsets:
    # An out-of-band pickle buffer still belongs to whoever passed it in.
    offsets, _ = checked_offsets(array, total)
    if offsets.total != total:
        raise ValueError(f"The pickled offsets cover {offsets.total} values, not {total}.")
    return offsets


def checked_offsets(offsets: NDArray[Any], count: int) -> tuple[Offsets, int]:
    """Offsets into `count` values, moved to start at 0, and the position where they started."""
    array = _private_copy(offsets, "offsets")
    if len(array) == 0:
        raise ValueError("Offsets need one entry more than there are rows; no rows is [0].")
    if (i := first_true((array < 0) | (array > count))) is not None:
        where = f"row {i - 1} ends" if i else "row 0 starts"
        raise ValueError(f"Offsets must lie in 0..{count}, the values: {where} at {array[i]}.")
    if (i := first_true(array[1:] < array[:-1])) is not None:
        raise ValueError(
            f"Offsets must not decrease: row {i} starts at {array[i]} and ends at {array[i + 1]}."
        )
    if start := array.item(0):
        array -= start
    return Offsets(array), start


def checked_lengths(lengths: NDArray[Any], count: int) -> Offsets:
    """The offsets of rows with these lengths, which must use up `count` values."""
    array = _private_copy(lengths, "lengths")
    if (i := first_true(array < 0)) is not None:
        raise ValueError(f"Lengths must not be negative: row {i} has length {array[i]}.")
    offsets = Offsets.of_lengths(array)
    ends = offsets.array[1:]
    rule = f"Lengths must sum to {count}, the number of values"
    if (
        i := first_true((ends > count) | (ends < 0))
    ) is not None:  # a negative end has wrapped around
        raise ValueError(f"{rule}: row {i} ends at {offsets.array.item(i) + array.item(i)}.")
    if offsets.total != count:
        raise ValueError(f"{rule}: they sum to {offsets.total}.")
    return offsets


def checked_row_ids(row_ids: NDArray[Any], count: int, rows: int | None) -> Offsets:
    """The offsets of `rows` rows, given the row of each of `count` values."""
    ids = _private_copy(row_ids, "row_ids")
    if len(ids) != count:
        raise ValueError(f"Each value needs one row id: got {len(ids)} ids for {count} values.")
    if (i := first_true(ids < 0)) is not None:
        raise ValueError(f"Row ids must not be negative: value {i} is in row {ids[i]}.")
    if (i := first_true(ids[1:] < ids[:-1])) is not None:
        raise ValueError(
            f"Row ids must be sorted: value {i + 1} is in row {ids[i + 1]}, after row {ids[i]}."
        )
    if rows is None:
        rows = ids.item(-1) + 1 if count else 0
    if not 0 <= rows < np.iinfo(np.int64).max:
        raise ValueError(f"An array cannot have {rows} rows.")
    if (i := first_true(ids >= rows)) is not None:
        raise ValueError(f"Row ids must be below nrows={rows}: value {i} is in row {ids[i]}.")
    return Offsets.of_lengths(np.bincount(ids, minlength=rows))


def checked_prefixes(lengths: NDArray[Any], rows: int, width: int) -> Offsets:
    """The offsets of the first `lengths[i]` items of each of `rows` rows of `width` items."""
    array = _private_copy(lengths, "lengths")
    if len(array) != rows:
        raise ValueError(f"Each row needs one length: got {len(array)} lengths for {rows} rows.")
    if (i := first_true((array < 0) | (array > width))) is not None:
        raise ValueError(
            f"Lengths must lie in 0..{width}, the padded width: row {i} has length {array[i]}."
        )
    return Offsets.of_lengths(array)


def _private_copy(integers: NDArray[Any], name: str) -> Ints:
    if integers.dtype.kind not in "iu" and len(integers):  # `[]` has no dtype of its own
        raise TypeError(f"`{name}` must hold integers, not {integers.dtype}.")
    array = integers.astype(np.int64)
    if integers.dtype.kind == "u" and (i := first_true(array < 0)) is not None:
        raise ValueError(f"`{name}` must fit in int64: entry {i} is {integers[i]}.")
    return array


def first_true(mask: NDArray[np.bool_]) -> int | None:
    return int(mask.argmax()) if mask.any() else None
