"""`sr.op`: an op of the user's own, from a definition and a body in plain Python."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from inspect import Parameter
from typing import Any, Literal, TypeVar

import numpy as np

from serrate.array import Array, dispatch
from serrate.frontend.attempt import current_attempt
from serrate.frontend.natives import FUNCTIONS, call, stands_for
from serrate.frontend.user_ops import Declaration, stage
from serrate.opdef import OpDef, describe
from serrate.opdef.agreement import disagreements
from serrate.opdef.binding import by_name
from serrate.ops import BY_NUMPY
from serrate.runtime.compiled import Compiled
from serrate.runtime.eager import as_operand
from serrate.staged.differentiating import is_differentiating
from serrate.staged.values import Value, contents

Function = Callable[..., Any]
F = TypeVar("F", bound=Function)

# For each function that a user's op stands in for, what it meant in compiled code before.
_DISPLACED: dict[Callable[..., Any], Value] = {}


class UserOp(Compiled):
    """An op that `sr.op` made. `function` is its body, which Python can still run."""

    def __init__(self, declared: Declaration, body: Function, rule: Function | None = None) -> None:
        super().__init__(body)
        self.declared, self.definition, self.rule = declared, declared.definition, rule
        self.__signature__ = _signature(self.definition)
        text = describe.docstring(self.definition, self.__signature__.parameters, declared.ragged)
        own = "" if self.definition.summary else inspect.cleandoc(body.__doc__ or "")
        self.__doc__ = f"{own}\n\n{text}".strip()
        stands_for(self, takes_unions=True)(lambda *args, **kwargs: self._inline(args, kwargs))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if any(type(value) in (list, tuple) for value in (*args, *kwargs.values())):
            given = by_name(self.definition, args, kwargs)
            inputs = [as_operand(given.pop(arg.name), arg) for arg in self.definition.inputs]
            return super().__call__(*inputs, **given)
        return super().__call__(*args, **kwargs)

    def gradient(self, rule: F) -> F:
        """Give the op this derivative, in place of that of its body.

        The rule takes the cotangent of the output, or a tuple of them, and then what the body
        takes. It returns the gradient of each input, in a tuple if there are several, with None
        for one that has none.
        """
        if any(arg.is_ref for arg in self.definition.inputs):
            raise TypeError(f"{self.definition.name}: an op with a Ref input cannot have a rule")
        self.rule = rule
        return rule

    def _apply(self, function: Value, args: Sequence[Value], kwargs: dict[str, Value]) -> Value:
        inputs = current_attempt().inputs
        if is_differentiating():
            function = function, inputs.read(self.rule, f"{inputs.name_of(self)}.rule", "a rule")
        return stage(self.declared, function, args, kwargs)

    def _inline(self, args: Sequence[Value], kwargs: dict[str, Value]) -> Value:
        return self._apply(current_attempt().inputs.constant(self.function), args, kwargs)

    def reference(self, /, *args: Any, **kwargs: Any) -> Any:
        """Only compiled code promotes the inputs and lifts the body, so Python has no such call."""
        raise TypeError(f"{self.definition.name}: to run the body in Python, call its `.function`")

    def by_value(self) -> tuple[type, tuple[Any, ...]]:
        return UserOp, (self.declared, self.function, self.rule)

    def __repr__(self) -> str:
        return f"<op {self.definition.name}>"


def op(
    definition: OpDef,
    *,
    per: Literal["element", "row", "array"] = "array",
    ragged: Sequence[str] | None = None,
    numpy: Callable[..., Any] | None = None,
) -> Callable[[Callable[..., Any]], UserOp]:
    """Make an op of the decorated function, whose parameters are named after inputs and attrs.

    The function is given whole arrays, one row of the last axis, or one element, as `per` says.
    `ragged` names the inputs that are taken apart so, by default all. The others must be dense,
    and are given whole. With `numpy`, that function of NumPy's calls this op on an `sr.Array`.
    """
    if not isinstance(definition, OpDef):
        raise TypeError("sr.op takes a definition: write @sr.op(sr.OpDef.parse(...))")
    if per not in ("element", "row", "array"):
        raise ValueError(f"`per` must be 'element', 'row' or 'array', not {per!r}")
    inputs = tuple(arg.name for arg in definition.inputs)
    names = inputs if ragged is None else (ragged,) if isinstance(ragged, str) else tuple(ragged)
    if unknown := [name for name in names if name not in inputs]:
        raise ValueError(f"{definition.name}: `ragged` names `{unknown[0]}`, which is not an input")
    if per != "array" and not definition.outputs:
        raise ValueError(f"{definition.name}: an op per {per} needs an output")
    if per != "array" and any(arg.is_ref for arg in definition.inputs):
        raise ValueError(f"{definition.name}: an op with a Ref input must take whole arrays")

    def decorate(body: Callable[..., Any]) -> UserOp:
        made = UserOp(Declaration(definition, per, names, *_parameters(definition, body)), body)
        if numpy is not None:
            _stand_in(made, numpy)
        return made

    return decorate


def _signature(definition: OpDef) -> inspect.Signature:
    """The inputs and then the attrs. A required attr after an optional one needs its keyword."""
    params = [Parameter(arg.name, Parameter.POSITIONAL_OR_KEYWORD) for arg in definition.inputs]
    kind: Any = Parameter.POSITIONAL_OR_KEYWORD
    for attr in definition.passed_attrs:
        if not attr.has_default and params and params[-1].default is not Parameter.empty:
            kind = Parameter.KEYWORD_ONLY
        default = attr.default if attr.has_default else Parameter.empty
        params.append(Parameter(attr.name, kind, default=default))
    return inspect.Signature(params)


def _parameters(
    definition: OpDef, body: Callable[..., Any]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The names that the body takes by position and by keyword. It may leave out any attr."""
    params = inspect.signature(body).parameters
    declared = [arg.name for arg in definition.inputs] + [attr.name for attr in definition.attrs]
    for name, param in params.items():
        if name not in declared or param.kind in (param.VAR_POSITIONAL, param.VAR_KEYWORD):
            fault = f"the body's parameter `{param}` is not an input or an attr"
            raise TypeError(f"{definition.name}: {fault}; those are {', '.join(declared)}")
    if missing := [arg.name for arg in definition.inputs if arg.name not in params]:
        raise TypeError(f"{definition.name}: the body has no parameter for `{missing[0]}`")
    positional = tuple(name for name, p in params.items() if p.kind is p.POSITIONAL_ONLY)
    return positional, tuple(name for name in params if name not in positional)


def _stand_in(made: UserOp, function: Callable[..., Any]) -> None:
    name, other = made.definition.name, getattr(function, "__name__", repr(function))
    if not isinstance(function, np.ufunc | type(np.sum)):
        raise TypeError(f"{name}: NumPy does not dispatch `{other}` on the type of its arguments")
    if function in BY_NUMPY:
        raise ValueError(f"{name}: `{other}` already has a built-in op")
    if faults := list(disagreements(made.__signature__, len(made.definition.outputs), function)):
        raise TypeError(f"{name} cannot stand in for `{other}`: {'; '.join(faults)}")
    displaced = _DISPLACED.setdefault(function, FUNCTIONS.get(function))
    dispatch.NUMPY[function] = made

    @stands_for(function, takes_unions=True)
    def staged(*args: Value, **kwargs: Value) -> Value:
        inputs = current_attempt().inputs
        found = f"{inputs.name_of(dispatch.NUMPY)}.get({inputs.name_of(function)})"
        inputs.require(f"{found} is {inputs.name_of(made)}")
        # As in Python, NumPy's own code serves its own arrays, if we have that code.
        parts = contents(*args, *kwargs.values())
        is_ours = displaced is None or any(getattr(part, "cls", None) is Array for part in parts)
        return call(made if is_ours else displaced, *args, **kwargs)
