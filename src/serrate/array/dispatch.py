"""The tables by which `Array` reaches the ops, which import it and so cannot be imported by it."""

from collections.abc import Callable
from typing import Any

OPS: dict[str, Callable[..., Any]] = {}
"""Ops by name, for methods and indexing."""

NUMPY: dict[Callable[..., Any], Callable[..., Any]] = {}
"""Ops by the NumPy ufunc or function that they stand in for."""

FINDERS: list[Callable[[Callable[..., Any]], Callable[..., Any] | None]] = []
"""Each gives the op for a function that is not yet in `NUMPY`, or None."""


def find(function: Callable[..., Any]) -> Callable[..., Any] | None:
    for finder in FINDERS:
        if (op := finder(function)) is not None:
            return NUMPY.setdefault(function, op)
    return None
