"""Copies a function with what it reads from outside, which is then fixed as of now."""

from __future__ import annotations

import dis
import functools
from collections.abc import Callable
from contextlib import suppress
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any

import numpy as np

from serrate.frontend.outside import is_trusted
from serrate.frontend.source import KEPT_SOURCE, nested_code
from serrate.lazy import trees
from serrate.runtime.compiled import Compiled, Rowwise
from serrate.runtime.gradients import unchanging

_ALWAYS = ("__name__", "__package__", "__builtins__", KEPT_SOURCE)


@functools.lru_cache(maxsize=1024)
def _globals(code: CodeType) -> list[str]:
    steps = (step for each in (code, *nested_code(code)) for step in dis.get_instructions(each))
    return sorted({step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")})


def snapshot(
    value: Any, change: Callable[[Any], Any] = lambda value: value, **builtins: Any
) -> Any:
    """A copy of the containers, arrays and the user's functions in `value`, at any depth.

    That takes in their globals, closures and defaults. What is not opened goes through `change`.
    The copies see `builtins` in place of Python's.
    """
    copies: dict[int, Any] = {}

    def copied(value: Any) -> Any:
        return trees.mapped(leaf, value)

    def leaf(obj: Any) -> Any:
        if id(obj) in copies:
            return copies[id(obj)]
        if isinstance(obj, FunctionType) and not is_trusted(obj):
            return function(obj)
        if type(obj) in (Compiled, Rowwise):
            made = copies[id(obj)] = object.__new__(type(obj))
            vars(made).update(vars(obj), function=copied(obj.function))
            return made
        if type(obj) is functools.partial:
            return functools.partial(copied(obj.func), *copied(obj.args), **copied(obj.keywords))
        if isinstance(obj, MethodType) and isinstance(obj.__func__, FunctionType):
            return MethodType(leaf(obj.__func__), copied(obj.__self__))
        if isinstance(obj, np.ndarray):
            return copies.setdefault(id(obj), change(unchanging(obj)))
        return change(obj)

    def function(old: FunctionType) -> FunctionType:
        code, outside = old.__code__, old.__globals__
        cells = tuple(CellType() for _ in code.co_freevars)
        names = builtins | {name: outside[name] for name in _ALWAYS if name in outside}
        new = copies[id(old)] = FunctionType(code, names, old.__name__, None, cells)
        names.update({name: copied(outside[name]) for name in _globals(code) if name in outside})
        for cell, old_cell in zip(cells, old.__closure__ or ()):
            with suppress(ValueError):  # it has no value yet
                cell.cell_contents = copied(old_cell.cell_contents)
        new.__defaults__, new.__kwdefaults__ = copied((old.__defaults__, old.__kwdefaults__))
        new.__qualname__ = old.__qualname__
        vars(new).update(vars(old))
        return new

    return copied(value)
