"""Calls outside compiled code of the NumPy functions that take ragged arrays but are not ops."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from serrate.array import Array, dispatch
from serrate.errors import CompileError
from serrate.frontend.ragged_functions import name_of
from serrate.runtime.compiled import Compiled


def _fixed(value: Any) -> Any:
    return tuple(value) if type(value) is list else value


class NumpyFunction:
    """Compiles the one call, unless NumPy itself can make it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self._compiled = function, Compiled(function)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if self.function in (np.split, np.array_split):  # the number of parts must be a constant
            args = tuple(map(_fixed, args))
            kwargs = {name: _fixed(value) for name, value in kwargs.items()}
        given = (*args, *kwargs.values())
        operands = [x for each in given for x in (each if type(each) is tuple else [each])]
        for x in operands:
            if isinstance(x, dispatch.Lazy):
                return x._defer(self, args, kwargs)
        if not any(isinstance(x, Array) and x._dense() is None for x in operands):
            raise dispatch.Unsupported(f"`{name_of(self.function)}` cannot take these arguments.")
        try:
            return self._compiled(*args, **kwargs)
        except CompileError as error:  # there is no code to blame, only the arguments
            raise dispatch.Unsupported(str(error)) from error.__cause__
