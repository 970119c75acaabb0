"""How the partial results of two neighbouring runs of rows combine. Each way is associative."""

from __future__ import annotations

from typing import Any

import numpy as np

from serrate.array import Array, array
from serrate.array.core import wrap
from serrate.array.dispatch import OPS
from serrate.array.joining import joined

_UFUNCS: dict[str, np.ufunc] = {
    "sum": np.add,
    "prod": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
    "any": np.logical_or,
    "all": np.logical_and,
    "logsumexp": np.logaddexp,
}


def end_to_end(*parts: Array) -> Array:
    return wrap(joined([part._node for part in parts]))


def _are_alike(a: Any, b: Any) -> bool:
    return np.shape(a) == np.shape(b) and None not in np.shape(a)


def _as_numpy(value: Any) -> Any:
    return np.asarray(value) if isinstance(value, Array) and None not in value.shape else value


def folded(name: str, a: Any, b: Any) -> Any:
    """The reduction `name` of both. Ragged rows are aligned at their starts."""
    if _are_alike(a, b):
        with np.errstate(all="ignore"):
            made = _UFUNCS[name](_as_numpy(a), _as_numpy(b))
        return array(made) if np.ndim(made) else made
    made = OPS[name](Array.from_lengths(end_to_end(a, b), [len(a), len(b)]), axis=0)
    return made.astype(np.result_type(a.dtype, b.dtype))


def _padded(a: Any, b: Any) -> tuple[Any, Any]:
    """Both, each with zeros where only the other has elements."""
    if not _are_alike(a, b):
        a, b = folded("sum", a, np.zeros_like(b)), folded("sum", np.zeros_like(a), b)
    return _as_numpy(a), _as_numpy(b)


def _public(*values: Any) -> tuple[Any, ...]:
    return tuple(array(each) if np.ndim(each) else np.asarray(each)[()] for each in values)


def moments(first: Any, second: Any) -> tuple[Any, ...]:
    """Each is a count, a mean, and the sum of squared deviations from it (Chan and others)."""
    (n, m), (mean_a, mean_b), (squares_a, squares_b) = map(_padded, first, second)
    with np.errstate(all="ignore"):
        gap, share = mean_b - mean_a, m / (n + m)
        mean = mean_a + gap * share
        squares = squares_a + squares_b + gap * gap * share * n

    def unless_empty(both: Any, a: Any, b: Any) -> Any:
        return np.where(n == 0, b, np.where(m == 0, a, both))

    mean, squares = unless_empty(mean, mean_a, mean_b), unless_empty(squares, squares_a, squares_b)
    return _public(n + m, mean, squares)


def better(beats: np.ufunc, first: Any, second: Any) -> tuple[Any, ...]:
    """Each is the best value, its position from 1 or else 0, and how many items there were.

    NaN beats all, and the earlier wins a tie.
    """
    (a, b), (place_a, place_b) = map(_padded, first[:2], second[:2])
    wins = (place_b > 0) & ((place_a == 0) | beats(b, a) | ((b != b) & (a == a)))
    places = np.where(wins, place_b + first[2], place_a)
    return *_public(np.where(wins, b, a), places), first[2] + second[2]
