"""`bisect`."""

from __future__ import annotations

import bisect
import operator
from typing import Any

from serrate.frontend.library.hashes import FLOATS, WHOLES
from serrate.frontend.library.primitives import after, from_bits, stored, to_bits
from serrate.frontend.natives import stands_for


def _search(a: Any, x: Any, lo: int, hi: int | None, key: Any, after_equals: bool) -> int:
    low = operator.index(lo)
    if low < 0:
        raise ValueError("lo must be non-negative")
    high = len(a) if hi is None or hi == -1 else operator.index(hi)
    # Comparing numbers runs no code that could shorten the list.
    is_inside = hi is None and key is None and type(a) is list and isinstance(x, FLOATS + WHOLES)
    while low < high:
        middle = from_bits((to_bits(low) + to_bits(high)) >> 1)
        item = stored(a, middle) if is_inside else a[middle]
        rank = item if key is None else key(item)
        if not x < rank if after_equals else rank < x:
            low = after(middle)
        else:
            high = middle
    return low


@stands_for(bisect.bisect_left)
def bisect_left(a: Any, x: Any, lo: int = 0, hi: int | None = None, *, key: Any = None) -> int:
    return _search(a, x, lo, hi, key, False)


@stands_for(bisect.bisect_right)
def bisect_right(a: Any, x: Any, lo: int = 0, hi: int | None = None, *, key: Any = None) -> int:
    return _search(a, x, lo, hi, key, True)


@stands_for(bisect.insort_left)
def insort_left(a: Any, x: Any, lo: int = 0, hi: int | None = None, *, key: Any = None) -> None:
    a.insert(_search(a, x if key is None else key(x), lo, hi, key, False), x)


@stands_for(bisect.insort_right)
def insort_right(a: Any, x: Any, lo: int = 0, hi: int | None = None, *, key: Any = None) -> None:
    a.insert(_search(a, x if key is None else key(x), lo, hi, key, True), x)
