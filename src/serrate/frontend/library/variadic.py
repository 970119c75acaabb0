"""What `f(*items)` means, for a few functions, when the number of items depends on the data."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any


def _transposed(rows: list[Any]) -> Any:
    if not rows:
        return ()
    if isinstance(rows[0], tuple):
        return tuple([tuple(row[k] for row in rows) for k in range(_width(rows))])
    return [tuple(row[k] for row in rows) for k in range(_width(rows))]


def _width(rows: list[Any]) -> int:
    width = len(rows[0])
    for row in rows:
        width = min(width, len(row))
    return width


def _extreme(function: Callable[..., Any], items: list[Any], **options: Any) -> Any:
    if len(items) < 2:
        raise TypeError("expected an iterable, or at least two arguments")
    return function(items, **options)


def _folded(function: Callable[..., Any], first: Any, items: list[Any]) -> Any:
    return functools.reduce(function, items, first)


# Each is called with these arguments and then the list of items.
VARIADIC: dict[Any, tuple[Any, ...]] = {
    zip: (_transposed,),
    itertools.chain: (itertools.chain.from_iterable,),
    max: (_extreme, max),
    min: (_extreme, min),
    math.hypot: (_folded, math.hypot, 0.0),
    math.gcd: (_folded, math.gcd, 0),
    math.lcm: (_folded, math.lcm, 1),
}
