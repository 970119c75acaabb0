"""Elements that lie backwards or a few apart. Masks and shuffles beat gathers and scatters."""

from __future__ import annotations

from typing import NamedTuple

from serrate.backend.llvm import Value
from serrate.ir.types import BOOL, Scalar

STEPS = (-1, 2, 3, 4)


class Nearby(NamedTuple):
    """Lane `k` has the element `k * step` on from `first`. No other element is touched.

    With a `coordinate`, those are the starts of whole points, of which each lane has that element.
    One load then serves all the coordinates.
    """

    first: Value
    type: Scalar
    step: int
    width: int
    mask: Value | None
    coordinate: int | None = None

    def _places(self) -> list[int]:
        """Where each lane's element is in the span of memory that holds them all."""
        places = [lane * abs(self.step) for lane in range(self.width)]
        return places[::-1] if self.step < 0 else places

    def _lanes(self) -> list[int]:
        """The lane of each element of the span, or `width` for one that has none."""
        reach = range(1 if self.coordinate is None else self.step)
        lanes = {place + k: lane for lane, place in enumerate(self._places()) for k in reach}
        return [lanes.get(place, self.width) for place in range(1 << max(lanes).bit_length())]

    def _span(self) -> tuple[Value, Value]:
        """Where the span starts, and which of its elements are wanted."""
        fn = self.first.fn
        on = fn.const(1, BOOL) if self.mask is None else self.mask
        mask = on.spread(self.width).shuffle(self._lanes(), fn.const(0, BOOL, self.width))
        return self.first.at(-self._places()[0], self.type), mask

    def load(self) -> Value:
        start, mask = self._span()
        places = [place + (self.coordinate or 0) for place in self._places()]
        return start.load(self.type, mask.width, mask).shuffle(places)

    def store(self, value: Value) -> None:
        start, mask = self._span()
        start.store(value.shuffle(self._lanes(), value), mask)
