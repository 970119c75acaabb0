"""NumPy's optional arguments that can be put in terms of the same op without them.

They are taken out of a call before anything else sees it, so they work alike for every kind of
element, and on lazy arrays.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from serrate.staged.values import Value

Apply = Callable[..., Value]  # `apply(name, ...)` calls an op, on staged or on lazy arrays


class Misused(ValueError):
    """An option has a value that it cannot take."""


class Option(NamedTuple):
    """`expand(apply, op's name, this argument, x, run)`, where `run(x)` is the call without it."""

    name: str
    default: Any
    expand: Callable[[Apply, str, Value, Value, Callable[[Value], Value]], Value]


def skipping(apply: Apply, x: Value, counts: Value) -> Value:
    """`x` with a null, which reductions skip, wherever `counts` is false."""
    rank = apply("ndim", x)
    if apply("ndim", counts) > rank:
        raise Misused("`where` has more axes than `x`")
    return apply("where", counts, x if rank else apply("ravel", x), None)


def _where(apply: Apply, _: str, where: Value, x: Value, run: Callable[[Value], Value]) -> Value:
    return run(skipping(apply, x, where))


def _initial(
    apply: Apply, name: str, initial: Value, x: Value, run: Callable[[Value], Value]
) -> Value:
    if apply("ndim", initial):
        raise Misused("`initial` must be one number")
    total = run(x)
    return apply("add" if name == "sum" else "multiply", apply("full_like", total, initial), total)


def _dtype(apply: Apply, _: str, dtype: Value, x: Value, run: Callable[[Value], Value]) -> Value:
    return apply("astype", run(apply("multiply", x, apply("astype", 1, np.float64))), dtype)


WHERE = Option("where", True, _where)
INITIAL = Option("initial", None, _initial)  # of a sum or a product
FLOAT_DTYPE = Option("dtype", None, _dtype)


def expanded(
    apply: Apply, name: str, option: Option, args: Sequence[Value], kwargs: dict[str, Value]
) -> Value:
    """The result of a call whose keywords include this option."""
    others = {key: value for key, value in kwargs.items() if key != option.name}
    if (value := kwargs[option.name]) is option.default:
        return apply(name, *args, **others)
    return option.expand(apply, name, value, args[0], lambda x: apply(name, x, *args[1:], **others))
