"""The tables by which `Array` reaches the ops, which import it and so cannot be imported by it."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

OPS: dict[str, Callable[..., Any]] = {}
"""Ops by name, for methods and indexing."""

NUMPY: dict[Callable[..., Any], Callable[..., Any]] = {}
"""Ops by the NumPy ufunc or function that they stand in for."""

FINDERS: list[Callable[[Callable[..., Any]], Callable[..., Any] | None]] = []
"""Each gives the op for a function that is not yet in `NUMPY`, or None."""

UFUNC_METHODS: dict[tuple[np.ufunc, str], str] = {
    (np.add, "reduce"): "sum",
    (np.multiply, "reduce"): "prod",
    (np.minimum, "reduce"): "min",
    (np.maximum, "reduce"): "max",
    (np.fmin, "reduce"): "nanmin",
    (np.fmax, "reduce"): "nanmax",
    (np.logical_or, "reduce"): "any",
    (np.logical_and, "reduce"): "all",
    (np.logaddexp, "reduce"): "logsumexp",
    (np.add, "accumulate"): "cumsum",
    (np.multiply, "accumulate"): "cumprod",
    (np.minimum, "accumulate"): "cummin",
    (np.maximum, "accumulate"): "cummax",
}
"""The names of the ops that methods of ufuncs amount to."""


def along_first_axis(args: Sequence[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
    """The keywords of such a method, with its default axis, which is not that of the op."""
    return kwargs if len(args) > 1 else {"axis": 0} | kwargs


class Unsupported(TypeError):
    """A call that NumPy could make and no op can."""

    __module__ = "serrate"


def find(function: Callable[..., Any]) -> Callable[..., Any] | None:
    for finder in FINDERS:
        if (op := finder(function)) is not None:
            return NUMPY.setdefault(function, op)
    return None


class Lazy:
    """The base class of arrays that are not in memory. `serrate.lazy` has the one subclass."""

    @staticmethod
    def _defer(function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """The lazy result of a call of an op or a compiled function."""
        raise NotImplementedError


class LazyOperand(TypeError):
    """A lazy array was met where its elements are needed. A compiled function then defers."""

    def __init__(self, lazy: Lazy) -> None:
        super().__init__(
            "A lazy array is not in memory. Call `.collect()` to load it. To stay lazy, use ops "
            "and compiled functions on it, such as `sr.take(table, ids)` and `sr.zip(columns)`."
        )
        self.defer = lazy._defer
