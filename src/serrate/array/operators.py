"""Operators, methods and NumPy's protocols, all of which hand over to the tables of `dispatch`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray

from serrate.array.dispatch import NUMPY, OPS, UFUNC_METHODS, Unsupported, along_first_axis, find


def _method(name: str) -> Callable[..., Any]:
    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        if (op := OPS.get(name)) is None:
            raise TypeError(f"Serrate has no op `{name}`.")
        return op(self, *args, **kwargs)

    method.__name__, method.__qualname__ = name, f"Array.{name}"
    method.__doc__ = f"The same as `sr.{name}(self, ...)`."
    return method


def _unsupported(name: str) -> TypeError:
    return TypeError(
        f"`{name}` does not take Serrate arrays, except dense numbers with no nulls. Apply it to "
        "x.flat_values or x.to_padded(fill), or write it with sr.rowwise."
    )


def _takes_no_out(name: str) -> TypeError:
    return TypeError(
        f"`{name}` takes `out=` only if that is a NumPy array and the operands are dense. Use its "
        "result: write `a = a + x` for `a += x`."
    )


def _in_numpy(
    function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any], refusal: TypeError
) -> Any:
    """NumPy's own result, if it can view each of our arrays. Otherwise `refusal` is raised."""
    views: list[NDArray[Any] | None] = []

    def viewed(value: Any) -> Any:
        if isinstance(value, Operators):
            views.append(value._dense())
            return views[-1]
        return type(value)(map(viewed, value)) if type(value) in (list, tuple) else value

    viewed(kwargs.get("out"))
    writes_ours = bool(views)
    args, kwargs = viewed(tuple(args)), {name: viewed(value) for name, value in kwargs.items()}
    if writes_ours or not views or any(view is None for view in views):
        raise refusal
    return function(*args, **kwargs)


class Operators(NDArrayOperatorsMixin):
    """What an array can compute. NumPy's mixin turns each operator into its ufunc."""

    def _dense(self) -> NDArray[Any] | None:
        """The array as NumPy's, if that loses nothing and copies nothing."""
        return None

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        if method == "__call__":
            op, options = NUMPY.get(ufunc) or find(ufunc), kwargs
        else:
            op = OPS.get(UFUNC_METHODS.get((ufunc, method), ""))
            options = along_first_axis(inputs, kwargs)
        try:
            if op is not None and "out" not in kwargs:
                return op(*inputs, **options)
            name = f"{ufunc.__name__}.{method}".removesuffix(".__call__")
            refusal = _takes_no_out(name) if "out" in kwargs else _unsupported(name)
        except Unsupported as error:
            refusal = error
        if method == "at" and isinstance(inputs[0], Operators):  # NumPy would write to it
            raise refusal
        return _in_numpy(getattr(ufunc, method), inputs, kwargs, refusal)

    def __array_function__(
        self, function: Callable[..., Any], types: Any, args: Any, kwargs: dict[str, Any]
    ) -> Any:
        if function in (np.shape, np.ndim, np.size) and len(args) + len(kwargs) == 1:
            return getattr(self, function.__name__)
        if kwargs.get("out") is not None:
            return _in_numpy(function, args, kwargs, _takes_no_out(function.__name__))
        try:
            if (op := NUMPY.get(function) or find(function)) is not None:
                return op(*args, **kwargs)
            refusal = _unsupported(f"{function.__module__}.{function.__name__}")
        except Unsupported as error:
            refusal = error
        return _in_numpy(function, args, kwargs, refusal)

    def _rebind(self, other: Any) -> Any:
        """Decline to work in place, so that Python runs `x += y` as `x = x + y`."""
        return NotImplemented

    __iadd__ = __isub__ = __imul__ = __imatmul__ = __itruediv__ = __ifloordiv__ = _rebind
    __imod__ = __ipow__ = __ilshift__ = __irshift__ = __iand__ = __ixor__ = __ior__ = _rebind

    sum = _method("sum")
    prod = _method("prod")
    min = _method("min")
    max = _method("max")
    mean = _method("mean")
    var = _method("var")
    std = _method("std")
    any = _method("any")
    all = _method("all")
    argmin = _method("argmin")
    argmax = _method("argmax")
    cumsum = _method("cumsum")
    astype = _method("astype")
    clip = _method("clip")
    round = _method("round")
    real = property(_method("real"))
    imag = property(_method("imag"))
    _getitem = _method("getitem")
    _to_padded = _method("to_padded")
