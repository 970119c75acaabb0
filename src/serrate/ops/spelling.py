"""Reads a call that is spelled for NumPy's signature as a call of the op's own."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from serrate.staged.values import Value

Arguments = tuple[tuple[Value, ...], dict[str, Value]]


def _takes(signature: inspect.Signature, args: Sequence[Value], kwargs: dict[str, Value]) -> bool:
    try:
        signature.bind(*args, **kwargs)
    except TypeError:
        return False
    return True


def respelled(
    own: inspect.Signature,
    function: Callable[..., Any] | None,
    args: tuple[Value, ...],
    kwargs: dict[str, Value],
) -> Arguments:
    """The arguments for `own`, if only NumPy's `function` takes them as they are.

    Required parameters pair off by position and the others by name. One that the op lacks is
    dropped if it has NumPy's default. A call that still does not fit is returned unchanged.
    """
    if function is None or _takes(own, args, kwargs):
        return args, kwargs
    try:
        theirs = inspect.signature(function)
        extra = {k: v for k, v in kwargs.items() if k not in theirs.parameters}
        given = theirs.bind(*args, **{k: v for k, v in kwargs.items() if k not in extra}).arguments
    except (TypeError, ValueError):
        return args, kwargs
    required = []
    for name, value in given.items():
        param = theirs.parameters[name]
        if param.kind in (param.VAR_POSITIONAL, param.VAR_KEYWORD):
            return args, kwargs
        if param.default is param.empty:
            required.append(value)
        elif type(value) is not type(param.default) or value != param.default:
            extra[name] = value
    return (tuple(required), extra) if _takes(own, required, extra) else (args, kwargs)
