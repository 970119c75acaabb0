"""The few functions of NumPy's that are not ops, and yet take lazy arrays."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from serrate.frontend.natives import call, stands_for
from serrate.lazy import merges
from serrate.lazy.building import lined_up, merged, rank_of, untyped
from serrate.lazy.examples import example_result
from serrate.lazy.graph import refusal
from serrate.lazy.rules import op
from serrate.staged.values import Value


@stands_for()
def _bincount(x: Value, weights: Value, minlength: Value) -> Value:
    return call(np.bincount, x, weights, minlength)


def bincount(x: Any, /, weights: Any = None, minlength: Any = 0) -> Any:
    if weights is not None:
        (x, weights), _ = lined_up([x, weights])
    example = example_result(untyped(_bincount, [x, weights, minlength]))
    return merged(_bincount, [x, weights, minlength], partial(merges.folded, "sum"), example)


def dot(a: Any, b: Any, /) -> Any:
    if rank_of(b) > 2:
        raise refusal("`np.dot` takes a lazy array only with a vector or a matrix.", "Use `@`.")
    return op("matmul" if rank_of(a) and rank_of(b) else "multiply", a, b)


NUMPY: dict[Any, Callable[..., Any]] = {
    np.bincount: bincount,
    np.dot: dot,
}
