"""The tables by which `Array` reaches the ops, which import it and so cannot be imported by it."""

from collections.abc import Callable
from typing import Any

OPS: dict[str, Callable[..., Any]] = {}
"""Ops by name, for methods and indexing."""

NUMPY: dict[Callable[..., Any], Callable[..., Any]] = {}
"""Ops by the NumPy ufunc or function that they stand in for."""
