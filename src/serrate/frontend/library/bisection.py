"""`bisect`."""

from __future__ import annotations

import bisect
import operator
from typing import Any

from serrate.frontend.natives import stands_for


def _search(a: Any, x: Any, lo: int, hi: int | None, key: Any, after_equals: bool) -> int:
    low = operator.index(lo)
    if low < 0:
        raise ValueError("lo must be non-negative")
    high = len(a) if hi is None or hi == -1 else operator.index(hi)
    while low < high:
        middle = low + ((high - low) >> 1)
        rank = a[middle] if key is None else key(a[middle])
        if not x < rank if after_equals else rank < x:
            low = middle + 1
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
