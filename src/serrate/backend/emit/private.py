"""Buffers of which each lane has its own, interleaved so that element `i` of all is a vector."""

from __future__ import annotations

from serrate.backend.emit.frame import Frame
from serrate.backend.llvm import Value, greatest, least, select
from serrate.ir.types import MAX_LENGTH, U64, Scalar


class Private:
    """All the names of one buffer share this, since a resize in any lane moves it for all."""

    def __init__(self, frame: Frame, slot: Value, type_: Scalar, width: int) -> None:
        self.frame, self.slot, self.type, self.width = frame, slot, type_, width
        self.data = frame.fn.cell(slot)

    def reserve(self, length: Value, mask: Value | None, keep: bool) -> None:
        wanted = length if mask is None or length.width == 1 else select(mask, length, 0)
        # A negative length stays too large to allocate, as it is for one lane.
        longest = least(wanted.bitcast(U64).fold(greatest), MAX_LENGTH).bitcast(length.type)
        self.data.set(self.frame.ensure(self.slot, longest * self.width, self.type, keep))

    def _at(self, index: Value) -> Value:
        position = index * self.width
        if index.width > 1:
            position += self.frame.fn.lanes(self.width)
        return self.data.get().at(position, self.type)

    def load(self, index: Value, mask: Value | None) -> Value:
        return self._at(index).load(self.type, self.width, mask if index.width > 1 else None)

    def store(self, index: Value, value: Value, mask: Value | None, is_in_range: bool) -> None:
        address = self._at(index)
        if mask is not None and index.width == 1 and is_in_range:  # quicker than a masked store
            value, mask = select(mask, value, address.load(self.type, self.width)), None
        address.store(value, mask)
