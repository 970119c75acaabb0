"""Decides when the sizes of inner axes, such as a layer's width, get machine code of their own.

That code has no masks and fewer loops, and gives the same bits. It is compiled once calls with
those sizes have taken about as long as compiling does, so waiting never costs much.
"""

from __future__ import annotations

from serrate.ir.nodes import Func, walk
from serrate.ir.printer import callees

Widths = tuple[int, ...]

_COMPILE_SECONDS, _SECONDS_A_STATEMENT = 0.02, 3e-4
_MOST_HOT, _MOST_WATCHED = 8, 64


class Warmth:
    def __init__(self, func: Func) -> None:
        size = sum(1 for each in callees(func) for _ in walk(each.body))
        self.enough = _COMPILE_SECONDS + _SECONDS_A_STATEMENT * size
        self.seconds: dict[Widths, float] = {}
        self.hot: set[Widths] = set()

    def add(self, widths: Widths, seconds: float) -> None:
        if len(self.seconds) > _MOST_WATCHED:
            self.seconds = {}
        self.seconds[widths] = total = self.seconds.get(widths, 0.0) + seconds
        if total > self.enough and len(self.hot) < _MOST_HOT:
            self.hot.add(widths)
