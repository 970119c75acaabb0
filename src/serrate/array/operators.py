"""Operators, methods and NumPy's protocols, all of which hand over to the tables of `dispatch`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from serrate.array.dispatch import NUMPY, OPS, find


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
        f"`{name}` does not take Serrate arrays. Apply it to np.asarray(x.flat_values) or "
        "np.asarray(x.to_padded(fill)), or write it with sr.rowwise."
    )


class Operators(NDArrayOperatorsMixin):
    """What an array can compute. NumPy's mixin turns each operator into its ufunc."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        if method != "__call__":
            raise _unsupported(f"{ufunc.__name__}.{method}")
        if "out" in kwargs:
            raise TypeError(
                f"`{ufunc.__name__}` takes no `out=` with Serrate arrays. Use its result: "
                "write `a = a + x` for `a += x`."
            )
        if (op := NUMPY.get(ufunc) or find(ufunc)) is None:
            raise _unsupported(ufunc.__name__)
        return op(*inputs, **kwargs)

    def __array_function__(
        self, function: Callable[..., Any], types: Any, args: Any, kwargs: dict[str, Any]
    ) -> Any:
        if kwargs.get("out") is not None:
            raise TypeError(f"`{function.__name__}` takes no `out=` with Serrate arrays.")
        if (op := NUMPY.get(function) or find(function)) is not None:
            return op(*args, **kwargs)
        if function in (np.shape, np.ndim, np.size) and len(args) + len(kwargs) == 1:
            return getattr(self, function.__name__)
        raise _unsupported(f"{function.__module__}.{function.__name__}")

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
