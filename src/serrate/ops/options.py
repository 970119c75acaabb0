"""NumPy's optional arguments that can be put in terms of the same op without them.

They are taken out of a call before anything else sees it, so they work alike for every kind of
element, and on lazy arrays.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from serrate.staged.compound import is_array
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
    return apply("where", counts, x if apply("ndim", x) else apply("ravel", x), None)


def _where(apply: Apply, _: str, where: Value, x: Value, run: Callable[[Value], Value]) -> Value:
    return run(skipping(apply, x, where))


def _initial(
    apply: Apply, name: str, initial: Value, x: Value, run: Callable[[Value], Value]
) -> Value:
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
    if fault := _fault(apply, name, option, args[0], kwargs):
        raise Misused(f"{name}: {fault}")
    return option.expand(apply, name, value, args[0], lambda x: apply(name, x, *args[1:], **others))


def _fault(apply: Apply, name: str, option: Option, x: Value, kwargs: dict[str, Value]) -> str:
    if option is INITIAL and apply("ndim", kwargs["initial"]):
        return "`initial` must be one number"
    if option is not WHERE:
        return ""
    if apply("ndim", kwargs["where"]) > apply("ndim", x):
        return "`where` has more axes than `x`"
    lacks_identity = name in ("min", "max") and kwargs.get("initial") is None
    if lacks_identity and not _is_ragged(x):
        return "on a dense array, `where` needs `initial`"
    return ""


def _is_ragged(x: Value) -> bool:
    if is_array(x):
        return bool(x.is_ragged)
    return any(size is None for size in getattr(x, "shape", ())[1:])
