"""`grad`, `value_and_grad` and `vjp`, outside compiled code and in it."""

from __future__ import annotations

import copy
import dataclasses
import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NoReturn

import numpy as np

from serrate.frontend import gradients
from serrate.frontend.blocks import frozen, thawed
from serrate.frontend.natives import Method, Native, call, stands_for
from serrate.frontend.trees import Path
from serrate.runtime.compiled import Compiled
from serrate.staged.numbers import static
from serrate.staged.values import Value

Function = Callable[..., Any]


def _only_compiled(*_: Any, **__: Any) -> NoReturn:
    raise TypeError("Python cannot run a gradient itself: call `.reference` of the function alone")


# What compiled code calls. Each takes the function and the options, and then the arguments.
# `lazy/gradients.py` has a version of each for lazy arrays.
def gradient(*args: Any, **kwargs: Any) -> Any:
    _only_compiled()


def value_and_gradient(*args: Any, **kwargs: Any) -> Any:
    _only_compiled()


def pulled_back(*args: Any) -> Any:
    _only_compiled()


def _called(function: Function, /, *args: Any, **kwargs: Any) -> Any:
    return function(*args, **kwargs)


stands_for(gradient)(gradients.gradient)
stands_for(value_and_gradient)(gradients.value_and_gradient)
stands_for(pulled_back)(gradients.pulled_back)
stands_for(_called)(call)


class _Applied(functools.partial[Any]):
    def __repr__(self) -> str:
        return f"{self.func.__name__.strip('_').replace('_', ' ')} of {self.args[0]!r}"


def _compiled(how: Function, function: Function, *options: Hashable) -> Compiled:
    """Kept for a while, so that `sr.grad(f)(x)` in a loop compiles once."""
    if not callable(function):
        raise TypeError(f"expected a function to differentiate, not {type(function).__name__}")
    make = _recent if isinstance(function, Hashable) else _recent.__wrapped__
    return make(how, function, *options)


@functools.lru_cache(maxsize=64)
def _recent(how: Function, function: Function, *options: Hashable) -> Compiled:
    applied = _Applied(how, function, *options)
    return Compiled(functools.update_wrapper(applied, function, updated=()))


def _positions(argnums: int | Sequence[int]) -> int | tuple[int, ...]:
    return tuple(argnums) if isinstance(argnums, Sequence) else argnums


def grad(function: Function, argnums: int | Sequence[int] = 0, has_aux: bool = False) -> Compiled:
    """The compiled gradient of a function that returns one float.

    The gradient is by the positional argument at `argnums`, and has its form. For a tuple of
    positions, it is a tuple. With `has_aux`, the function returns `(value, aux)`, and this
    gives `(gradient, aux)`.
    """
    return _compiled(gradient, function, _positions(argnums), bool(has_aux))


def value_and_grad(
    function: Function, argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Compiled:
    """Like `grad`, but it gives `(value, gradient)`, or `((value, aux), gradient)`."""
    return _compiled(value_and_gradient, function, _positions(argnums), bool(has_aux))


def vjp(function: Function, *args: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """`(out, pull_back)` for `out = function(*args)`, and then the aux if it `has_aux`.

    `pull_back(cotangent)` takes a value of the form of `out`, and gives a tuple with the cotangent
    of each argument. It runs the function again, so nothing but the arguments is kept for it.
    """
    out, kept = plain(function)(*args), map_leaves(args, snapshot)

    def pull_back(cotangent: Any) -> tuple[Any, ...]:
        return tuple(puller(function, bool(has_aux), None)(kept, (), cotangent))

    if has_aux and not (isinstance(out, tuple | list) and len(out) == 2):
        raise TypeError("With `has_aux`, the function must return a pair.")
    return (out[0], pull_back, out[1]) if has_aux else (out, pull_back)


def plain(function: Function) -> Compiled:
    return function if isinstance(function, Compiled) else _compiled(_called, function)


def puller(function: Function, has_aux: bool, paths: tuple[Path, ...] | None) -> Compiled:
    """A function of the arguments, the keywords as pairs, and a cotangent."""
    return _compiled(pulled_back, function, has_aux, paths)


def unchanging(value: Any) -> Any:
    """A NumPy array that someone could still write to is copied."""
    owner = value
    while isinstance(owner, np.ndarray) and not owner.flags.writeable:
        owner = owner.base
    if not isinstance(owner, np.ndarray):
        return value
    made = value.copy()
    made.flags.writeable = False
    return made


def snapshot(value: Any, _: Path) -> Any:
    """An argument that is safe from later writes."""
    return unchanging(value)


def map_leaves(
    tree: Any,
    change: Callable[[Any, Path], Any],
    is_leaf: Callable[[Any, Path], bool] | None = None,
) -> Any:
    """New containers for `tree`, with `change(leaf, keys)` for each leaf."""

    def visit(part: Any, path: Path) -> Any:
        if is_leaf and is_leaf(part, path):
            return change(part, path)
        if isinstance(part, dict):
            return {key: visit(item, (*path, key)) for key, item in part.items()}
        if dataclasses.is_dataclass(type(part)):
            made = copy.copy(part)
            for name in (field.name for field in dataclasses.fields(part)):
                object.__setattr__(made, name, visit(getattr(part, name), (*path, name)))
            return made
        if not isinstance(part, tuple | list):
            return change(part, path)
        items = [visit(item, (*path, k)) for k, item in enumerate(part)]
        return items if isinstance(part, list) else getattr(part, "_make", tuple)(items)

    return visit(tree, ())


# ---- The same, called in compiled code ----


@stands_for(grad)
def _staged_grad(function: Value, argnums: Value = 0, has_aux: Value = False) -> Value:
    return Method(Native(gradients.gradient), (function, argnums, has_aux))


@stands_for(value_and_grad)
def _staged_value_and_grad(function: Value, argnums: Value = 0, has_aux: Value = False) -> Value:
    return Method(Native(gradients.value_and_gradient), (function, argnums, has_aux))


@stands_for(vjp)
def _staged_vjp(function: Value, *args: Value, has_aux: Value = False) -> Value:
    kept = thawed(frozen(args, gradients.snapshot))
    out = call(function, *args)
    pull_back = Method(Native(gradients.pulled_back), (function, has_aux, None, kept, ()))
    value, aux = gradients.with_aux(out, has_aux)
    return (value, pull_back, aux) if static(has_aux, "`has_aux`") else (value, pull_back)
