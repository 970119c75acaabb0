"""Ops whose one body is ordinary Python on real arrays. Compiled code calls back to run it."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from serrate.array import Array, array, dispatch, is_array_type
from serrate.array.nodes import Untyped, levels
from serrate.frontend.host import call_on_host
from serrate.frontend.natives import FUNCTIONS
from serrate.ops.parted import TAKE_PARTS
from serrate.ops.registry import register
from serrate.runtime.eager import function_of
from serrate.staged.values import Value

F = TypeVar("F", bound=Callable[..., Any])


def _needs_compiling(value: Any) -> bool:
    """Whether an operand is lazy or has nulls, which the function itself cannot take."""
    if isinstance(value, dispatch.Lazy):
        return True
    if isinstance(value, list | tuple):
        return any(
            each is None or (isinstance(each, Array | dispatch.Lazy) and _needs_compiling(each))
            for each in value
        )
    if isinstance(value, np.ndarray) or not is_array_type(type(value)):
        return False
    _, masks, leaf = levels(array(value)._node)
    return isinstance(leaf, Untyped) or any(mask is not None for mask in masks)


def hosted(*other_names: str, **fields: Any) -> Callable[[F], F]:
    """Declare an op, as `@op` does, from a function of real values to an array or a scalar.

    The function checks its own arguments, must take arrays with no rows, and must not keep its
    operands. The dtype and the kinds of axis of its result may depend only on theirs, and on attrs.
    """
    inputs = [spec.partition(":")[0].strip() for spec in fields.get("inputs", ())]

    def decorate(function: F) -> F:
        @functools.wraps(function)
        def body(*args: Value, **kwargs: Value) -> Value:
            return call_on_host(function, inputs, args, kwargs)

        made = register(function.__name__.rstrip("_"), body, *other_names, **fields)
        TAKE_PARTS.add(made)

        @functools.wraps(function)
        def eager(*args: Any, **kwargs: Any) -> Any:
            if any(map(_needs_compiling, args[:1] or kwargs.values())):
                return function_of(made)(*args, **kwargs)
            return function(*args, **kwargs)

        FUNCTIONS[eager] = made
        return cast(F, eager)

    return decorate
