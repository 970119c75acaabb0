"""Ops whose one body is ordinary Python on real arrays. Compiled code calls back to run it."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from serrate.frontend.host import call_on_host
from serrate.frontend.natives import FUNCTIONS
from serrate.ops.parted import TAKE_PARTS
from serrate.ops.registry import register
from serrate.staged.values import Value

F = TypeVar("F", bound=Callable[..., Any])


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
        FUNCTIONS[function] = made
        return function

    return decorate
