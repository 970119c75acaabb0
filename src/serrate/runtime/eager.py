"""Ops called outside compiled code. Each call is a compiled program of one op."""

from __future__ import annotations

import importlib
import inspect
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from itertools import repeat
from typing import Any

import numpy as np

from serrate.array import Array, array, dispatch
from serrate.errors import CompileError
from serrate.frontend.natives import call, stands_for
from serrate.frontend.ragged_functions import FORMS
from serrate.frontend.ufuncs import ufunc_op
from serrate.opdef import Arg, OpDef, describe
from serrate.ops import BY_NUMPY, OPS, Op
from serrate.ops.options import expanded
from serrate.ops.registry import as_serrate
from serrate.ops.spelling import respelled
from serrate.runtime.compiled import Compiled
from serrate.runtime.numpy_calls import NumpyFunction
from serrate.staged.values import Value

# Code is made for each number of arrays, so these ops take a long list a group at a time.
_JOINS, _GROUP = ("concatenate", "stack"), 16


class _OneOp(Compiled):
    def __init__(self, op: Op) -> None:
        super().__init__(op.body)
        self.op, self.function = op, len  # nothing is interpreted, so any fixed callable will do

    def _apply(self, function: Value, args: Sequence[Value], kwargs: dict[str, Value]) -> Value:
        return call(self.op, *args, **kwargs)


def as_operand(value: Any, arg: Arg | None = None) -> Any:
    """A nested list is a dense operand, made an array here so that its size does not matter.

    So is a list for an input whose dtype would otherwise be known only when the program runs.
    """
    if type(value) is tuple or (type(value) is list and arg and arg.is_sequence):
        item = arg and Arg(arg.name)
        return tuple(as_operand(each, item) for each in value)
    if type(value) is dict:  # the fields of records
        return {key: array(each) if type(each) is list else each for key, each in value.items()}
    if type(value) is not list or not value:
        return value
    is_mixed = arg is not None and set(map(type, value)) == {int, float}
    is_nested = isinstance(value[0], list | np.ndarray)
    is_compound = arg is not None and any(each is None or type(each) is dict for each in value)
    return array(value, ragged_rank=0) if is_nested or is_mixed or is_compound else value


def _is_half(value: Any) -> bool:
    return isinstance(value, Array) and not value.fields and value.dtype == np.float16


def _joins_in_groups(xs: Any) -> bool:
    """Only arrays that are alike give the same result in steps as they do all at once."""
    if type(xs) is not tuple or len(xs) <= _GROUP:
        return False
    dtypes = {getattr(x, "dtype", None) for x in xs}
    ragged = {tuple(size is None for size in getattr(x, "shape", ())) for x in xs}
    return len(dtypes) == len(ragged) == 1


# `sr.sum` and its kin. It is a class, so that the docstring is made only for those who read it.
class OpFunction:
    def __init__(self, op: Op) -> None:
        self.op, self._is_made_of_ops = op, bool(op.options or op.recipe)
        self.__name__, self.__qualname__, self.__module__ = op.name, op.full_name, "serrate"
        stands_for(self, takes_unions=True)(
            lambda *args, **kwargs: as_serrate(call(op, *args, **kwargs))
        )

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        for value in (*args, *kwargs.values()) if kwargs else args:
            if type(value) in (list, tuple, dict):
                inputs = self._inputs
                args = tuple(as_operand(v, inputs.get(k)) for k, v in enumerate(args))
                kwargs = {name: as_operand(v, inputs.get(name)) for name, v in kwargs.items()}
                if self.op.name in _JOINS and args and _joins_in_groups(args[0]):
                    return self._in_groups(*args, **kwargs)
                break
        is_lazy = self._is_made_of_ops and _any_lazy(*args, *kwargs.values())
        if is_lazy and (made := self._spelled_out(args, kwargs)) is not NotImplemented:
            return made
        try:
            return self._compiled(*args, **kwargs)
        except CompileError as error:  # there is no code to blame, only the arguments
            if type(error) is not CompileError:  # a lazy array's has a place of its own
                raise
            raise dispatch.Unsupported(f"{self.op.full_name}: {error}") from error.__cause__
        except TypeError:
            if not any(map(_is_half, args)):
                raise
        return self._widened(args, kwargs)

    def _spelled_out(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """The call as calls of simpler ops, for which lazy arrays have rules."""
        op = self.op
        args, kwargs = respelled(op.signature, getattr(np, op.name, None), args, kwargs)
        if op.recipe:
            return op.recipe(_call, *args, **kwargs)
        option = op.option_among(args, kwargs)
        return expanded(_call, op.name, option, args, kwargs) if option else NotImplemented

    def _widened(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """As in NumPy, float16 is computed in float32, and the result is rounded."""
        made = self(*(array(x, np.float32) if _is_half(x) else x for x in args), **kwargs)
        given = [x.dtype for x in args if getattr(x, "dtype", np.dtype(bool)).kind in "iuf"]
        is_asked = "dtype" in self.op.signature.bind(*args, **kwargs).arguments
        if (
            is_asked
            or np.result_type(*given) != np.float16
            or getattr(made, "dtype", 0) != np.float32
        ):
            return made
        return array(made, np.float16) if isinstance(made, Array) else np.float16(made)

    def _in_groups(self, xs: tuple[Any, ...], /, *args: Any, **kwargs: Any) -> Any:
        parts = [self(xs[k : k + _GROUP], *args, **kwargs) for k in range(0, len(xs), _GROUP)]
        return _named("concatenate")(parts, *args, **kwargs)

    @cached_property
    def _compiled(self) -> Callable[..., Any]:
        return _OneOp(self.op).__call__  # a bound method is quicker to call than its object

    @cached_property
    def _inputs(self) -> dict[int | str, Arg]:
        """By position and by name."""
        named = {arg.name: arg for arg in self.definition.inputs}
        places = enumerate(self.op.signature.parameters)
        return {key: named[name] for k, name in places if name in named for key in (k, name)}

    @property
    def definition(self) -> OpDef:
        return self.op.definition

    @property
    def __signature__(self) -> inspect.Signature:
        return describe.plain_signature(self.op.signature)

    @property
    def __doc__(self) -> str:  # type: ignore[override]
        return describe.docstring(self.definition, self.op.signature.parameters, self.op.ragged)

    def __get__(self, owner: object, cls: type | None = None) -> OpFunction:
        """Makes `help` and `inspect` treat this as a function."""
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _named, (self.op.full_name,)

    def __repr__(self) -> str:
        return f"<op serrate.{self.op.full_name}>"


@cache
def function_of(op: Op) -> OpFunction:
    return OpFunction(op)


def _named(name: str) -> OpFunction:
    if namespace := name.rpartition(".")[0]:  # in another process, it may not be loaded yet
        importlib.import_module(f"serrate.{namespace}")
    return function_of(OPS[name])


def _call(name: str, /, *args: Any, **kwargs: Any) -> Any:
    return _named(name)(*args, **kwargs)


def _any_lazy(*values: Any) -> bool:
    return any(map(isinstance, values, repeat(dispatch.Lazy)))


def _find(function: Callable[..., Any]) -> Callable[..., Any] | None:
    if function in FORMS:
        return NumpyFunction(function)
    op = BY_NUMPY.get(function)
    if op is None and isinstance(function, np.ufunc):
        op = ufunc_op(function)
    return None if op is None else function_of(op).__call__


dispatch.OPS.update({name: function_of(op).__call__ for name, op in OPS.items()})
dispatch.FINDERS.append(_find)
PUBLIC = {name: function_of(op) for name, op in OPS.items() if op.is_public}
