"""Buffers of which each lane has its own, interleaved so that element `i` of all is a vector."""

from __future__ import annotations

from typing import NamedTuple

from serrate.backend.llvm import Value, greatest, least, select
from serrate.ir.types import MAX_LENGTH, U64, Scalar


def room(length: Value, mask: Value | None, width: int) -> Value:
    """How many elements hold a buffer of this length for each lane."""
    wanted = length if mask is None or length.width == 1 else select(mask, length, 0)
    # A negative length stays too large to allocate, as it is for one lane.
    return least(wanted.bitcast(U64).fold(greatest), MAX_LENGTH).bitcast(length.type) * width


class Private(NamedTuple):
    start: Value  # of lane 0's elements, in the block that each lane is using
    type: Scalar
    width: int

    def shifted(self, index: Value) -> Value:
        return self.start.at(index * self.width, self.type)

    def _at(self, index: Value) -> Value:
        first = self.shifted(index)
        return first if first.width == 1 else first.at(first.fn.lanes(self.width), self.type)

    def load(self, index: Value, mask: Value | None) -> Value:
        address = self._at(index)
        return address.load(self.type, self.width, mask if address.width > 1 else None)

    def store(self, index: Value, value: Value, mask: Value | None, is_in_range: bool) -> None:
        address = self._at(index)
        if mask is not None and address.width == 1 and is_in_range:  # quicker than a masked store
            value, mask = select(mask, value, address.load(self.type, self.width)), None
        address.store(value, mask)
