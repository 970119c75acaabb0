"""Whether an op can stand in for a NumPy function: a call must mean the same to both."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from inspect import Parameter, Signature
from typing import Any

import numpy as np

_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


def disagreements(ours: Signature, outputs: int, function: Callable[..., Any]) -> Iterator[str]:
    """An op may lack the function's optional parameters, and add optional ones after them."""
    params = [p for p in ours.parameters.values() if p.kind not in _VARIADIC]
    positional = [p for p in params if p.kind is not Parameter.KEYWORD_ONLY]
    if isinstance(function, np.ufunc):
        required = [p for p in params if p.default is Parameter.empty]
        if len(required) != function.nin:
            yield f"it takes {function.nin} operands, and the op {len(required)}"
        if outputs != function.nout:
            yield f"it has {function.nout} results, and the op {outputs}"
        return
    try:
        theirs = inspect.signature(function).parameters
    except ValueError:  # older NumPy publishes no signature for a function written in C
        return
    if any(p.kind is Parameter.VAR_POSITIONAL for p in theirs.values()):
        return
    in_order = [p for p in theirs.values() if p.kind < Parameter.VAR_POSITIONAL]
    matched = {p.name: theirs[p.name] for p in params if p.name in theirs}
    for k, (param, other) in enumerate(zip(positional, in_order), 1):
        is_unnamed = Parameter.POSITIONAL_ONLY in (param.kind, other.kind)
        if is_unnamed or param.name == other.name:
            matched[param.name] = other
        else:
            yield f"its parameter {k} is `{other.name}`, and the op's is `{param.name}`"
    for param in params:
        match = matched.get(param.name)
        if match is None and param.default is Parameter.empty:
            yield f"the op requires `{param.name}`, which it does not have"
        elif match and _has_default(match) and not _same(param.default, match.default):
            shown = "none" if param.default is Parameter.empty else repr(param.default)
            yield f"its default for `{match.name}` is {match.default!r}, and the op's is {shown}"
    covered = {other.name for other in matched.values()}
    for other in theirs.values():
        is_required = other.default is Parameter.empty and other.kind not in _VARIADIC
        if is_required and other.name not in covered:
            yield f"it requires `{other.name}`, which the op does not have"


def _has_default(param: Parameter) -> bool:
    """NumPy's "no value" marks an optional parameter without saying what leaving it out means."""
    return param.default is not Parameter.empty and repr(param.default) != "<no value>"


def _same(ours: Any, theirs: Any) -> bool:
    """The language cannot write None, so any default may stand for it."""
    if ours is Parameter.empty:
        return False
    return theirs is None or bool(np.array_equal(ours, theirs))
