"""Ops for the methods of ufuncs, and for ufuncs with no body of ours, which run on the host."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from serrate.array.dispatch import UFUNC_METHODS, along_first_axis
from serrate.array.pools import Pools
from serrate.frontend.natives import FUNCTIONS, METHODS, Native, call, naming_refusals
from serrate.ops import BY_NUMPY, OPS, Op
from serrate.ops.promotion import loop_types
from serrate.staged.broadcasting import elementwise
from serrate.staged.compound import is_serrate
from serrate.staged.control import fail, split
from serrate.staged.convert import array_like
from serrate.staged.host import map_on_host
from serrate.staged.numbers import operand
from serrate.staged.parts import has_compound
from serrate.staged.tensor import Tensor
from serrate.staged.values import Value, number


@cache
def ufunc_op(ufunc: np.ufunc) -> Op:
    name = ufunc.__name__

    def run(_: Pools, *flat: Any) -> Sequence[Any]:
        results = ufunc(*flat)
        return list(results) if ufunc.nout > 1 else [results]

    def body(*args: Value, dtype: Value = None) -> Value:
        if ufunc.signature:
            fail(TypeError, f"{name} is not elementwise, and Serrate has no op for it")
        return split(apply, dtype, *map(array_like, args))

    def apply(dtype: Value, *given: Value) -> Value:
        types = loop_types(ufunc, list(given), dtype)
        tensors = [value for value in given if isinstance(value, Tensor)]

        def spread(k: int) -> Value:
            value = given[k]
            if not isinstance(value, Tensor):
                return number(operand(value, types[k]))
            if len(tensors) == 1 and value.dtype is types[k]:
                return value
            place = next(j for j, tensor in enumerate(tensors) if tensor is value)
            return elementwise(lambda *xs: number(operand(xs[place], types[k])), *tensors)

        operands = [spread(k) for k in range(ufunc.nin)]
        model = next((value for value in operands if isinstance(value, Tensor)), None)
        results = map_on_host(name, run, [model] * ufunc.nout, operands, *types[ufunc.nin :])
        return tuple(results) if ufunc.nout > 1 else results[0]

    body.__doc__ = f"`{name}` of each element, with broadcasting."
    return Op(name, body, per="element", is_public=False)


def ufunc_method(general: Callable[..., Any]) -> Callable[..., Any]:
    """Make a library function the method of its name, for calls that no op does better."""

    def method(ufunc: np.ufunc, /, *args: Value, **kwargs: Value) -> Value:
        name = UFUNC_METHODS.get((ufunc, general.__name__))
        is_beyond_numpy = args and (is_serrate(args[0]) or has_compound(args[0]))
        with naming_refusals(f"np.{ufunc.__name__}.{general.__name__}"):
            if name and (is_beyond_numpy or kwargs.keys() & {"where", "keepdims"}):
                return call(OPS[name], *args, **along_first_axis(args, kwargs))
            return call(general, ufunc, *args, **kwargs)

    METHODS[np.ufunc, general.__name__] = Native(method)
    return general


def op_for(function: Value, args: Sequence[Value], kwargs: dict[str, Value]) -> Op | None:
    """The op for a call that the library's own function, if there is one, cannot take."""
    if not callable(function) or type(function).__hash__ is None:
        return None
    if function in BY_NUMPY:
        return BY_NUMPY.get(function) if has_compound(*args, *kwargs.values()) else None
    is_missing = isinstance(function, np.ufunc) and function not in FUNCTIONS
    return ufunc_op(function) if is_missing else None
