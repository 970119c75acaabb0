"""Ops whose one body is ordinary Python on real arrays. Compiled code calls back to run it."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from serrate.frontend.natives import call, stands_for
from serrate.ops.registry import register
from serrate.staged.values import Value

F = TypeVar("F", bound=Callable[..., Any])


def hosted(*other_names: str, **fields: Any) -> Callable[[F], F]:
    """Declare an op, as `@op` does, from a function of real values to an array or a scalar."""

    def decorate(function: F) -> F:
        @functools.wraps(function)
        def body(*args: Value, **kwargs: Value) -> Value:
            from serrate.frontend.host import call_on_host

            return call_on_host(function, args, kwargs)

        made = register(function.__name__.rstrip("_"), body, *other_names, **fields)
        stands_for(function, takes_unions=True)(lambda *args, **kwargs: call(made, *args, **kwargs))
        return function

    return decorate
