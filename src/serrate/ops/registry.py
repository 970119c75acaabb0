"""The table of ops, by name and by the NumPy function that each stands in for."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeVar

import numpy as np

from serrate.errors import Refusal
from serrate.ir.types import SCALARS, Scalar
from serrate.opdef import OpDef
from serrate.ops.checking import check_call, check_where, is_mixed_list, naming_operands
from serrate.ops.options import WHERE, Misused, Option, expanded
from serrate.ops.spelling import respelled
from serrate.staged.compound import is_serrate, marked
from serrate.staged.control import fail, split
from serrate.staged.convert import array_like
from serrate.staged.numbers import static, type_name
from serrate.staged.values import Ref, Value, contents

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True, eq=False)
class Op:
    """`body` works on staged values. The specs name its parameters; its docstring is the doc."""

    name: str
    body: Callable[..., Value]
    other_names: Sequence[str] = ()
    inputs: Sequence[str] = ()
    outputs: Sequence[str] = ()
    attrs: Sequence[str] = ()
    ragged: Sequence[str] = ()  # the inputs that may be ragged
    # What it takes of those at a time: an element, each line along its `axis`, each row of the last
    # axis, or all. That says how it splits over partitions, and which nulls it passes on.
    per: Literal["element", "axis", "row", "array"] = "array"
    # The op in terms of others. It takes an `Apply`, and then the arguments.
    recipe: Callable[..., Value] | None = None
    moves: Sequence[str] = ()  # the inputs whose elements reach the outputs unread
    orders: Sequence[str] = ()  # the inputs whose elements are only compared and moved
    takes_any: bool = False  # whether the body itself deals with records, nulls and the rest
    options: Sequence[Option] = ()  # keywords that never reach the body
    tensorflow: str = ""
    awkward: str = ""
    is_public: bool = True  # whether it is `sr.NAME` too
    namespace: str = ""
    scipy: str = ""  # the `__name__` of the function in `scipy.special` that it stands in for

    @property
    def full_name(self) -> str:
        return f"{self.namespace}.{self.name}".lstrip(".")

    @property
    def family(self) -> str:
        """The name of the module that holds the body."""
        return self.body.__module__.rpartition(".")[2]

    @cached_property
    def definition(self) -> OpDef:
        doc = inspect.cleandoc(self.body.__doc__ or "")
        return OpDef.parse(self.full_name, self.inputs, self.outputs, self.attrs, doc)

    @cached_property
    def signature(self) -> inspect.Signature:
        own, kind = inspect.signature(self.body), inspect.Parameter.KEYWORD_ONLY
        more = [inspect.Parameter(each.name, kind, default=each.default) for each in self.options]
        return own.replace(parameters=[*own.parameters.values(), *more])

    def option_among(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Option | None:
        return next((each for each in self.options if args and each.name in kwargs), None)

    def _with_option(
        self, option: Option, args: Sequence[Value], kwargs: dict[str, Value]
    ) -> Value:
        def one(x: Value, value: Value) -> Value:
            check_call(self.definition, self.ragged, {option.name: value})
            if option is WHERE:
                check_where(self.name, x, value)
            given = kwargs | {option.name: value}
            try:
                return expanded(staged, self.name, option, (x, *args[1:]), given)
            except Misused as error:
                fail(ValueError, str(error))

        return split(one, args[0], kwargs[option.name])

    def _checked_body(self, args: Sequence[Value], kwargs: dict[str, Value]) -> Value:
        try:
            bound = self.signature.bind(*args, **kwargs)
        except TypeError:
            return self.body(*args, **kwargs)  # which says what is wrong
        given = bound.arguments
        mixed = [name for name in self._single_inputs if is_mixed_list(given.get(name))]

        def run(*arrays: Value) -> Value:
            given.update(zip(mixed, arrays))
            check_call(self.definition, self.ragged, given)
            return self.body(*bound.args, **bound.kwargs) if mixed else self.body(*args, **kwargs)

        with naming_operands(self.definition, given):
            return split(run, *(array_like(given[name]) for name in mixed))

    @cached_property
    def _single_inputs(self) -> list[str]:
        return [arg.name for arg in self.definition.inputs if not arg.is_sequence]

    def __call__(self, *args: Value, **kwargs: Value) -> Value:
        """Stage the op as NumPy would call it: the result is an `sr.Array` if an operand is."""
        in_numpy = None if self.namespace else getattr(np, self.name, None)
        args, kwargs = respelled(self.signature, in_numpy, args, kwargs)
        if option := self.option_among(args, kwargs):
            return self._with_option(option, args, kwargs)
        for handler in () if self.takes_any else HANDLERS:
            if (handled := handler(self, args, kwargs)) is not NotImplemented:
                return handled

        def one(*values: Value) -> Value:
            result = self._checked_body(values[: len(args)], dict(zip(kwargs, values[len(args) :])))
            return as_serrate(result) if any(map(is_serrate, contents(*values))) else result

        return split(one, *args, *kwargs.values(), pure=True)


def staged(name: str, /, *args: Value, **kwargs: Value) -> Value:
    """The `Apply` for staged values."""
    return OPS[name](*args, **kwargs)


def as_serrate(value: Value) -> Value:
    return marked(value, is_serrate=True)


class Rules(dict[str, F]):
    """What some ops do in one situation, such as on nulls, by their names."""

    def of(self, *names: str) -> Callable[[F], F]:
        def add(rule: F) -> F:
            self.update(dict.fromkeys(names, rule))
            return rule

        return add


class _ByFunction(dict[Callable[..., Any], Op]):
    """Also finds SciPy's functions, without importing it: a caller who has one has done that."""

    def get(self, function: Any, default: Any = None) -> Any:
        name = getattr(function, "__name__", None)
        is_named = isinstance(name, str) and name in _BY_SCIPY
        if is_named and getattr(sys.modules.get("scipy.special"), str(name), None) is function:
            return _BY_SCIPY[str(name)]
        return super().get(function, default)

    def __contains__(self, function: object) -> bool:
        return self.get(function) is not None


OPS: dict[str, Op] = {}  # by full name, as in "sum" and "strings.upper"
BY_NUMPY: dict[Callable[..., Any], Op] = _ByFunction()
_BY_SCIPY: dict[str, Op] = {}
# Each may take a call away from the op's body, or return NotImplemented.
HANDLERS: list[Callable[[Op, tuple[Value, ...], dict[str, Value]], Value]] = []


def register(name: str, body: Callable[..., Value], *other_names: str, **fields: Any) -> Op:
    """Add an op under `name` and its other names, and for NumPy's functions of those names."""
    made = Op(name, body, other_names, **fields)
    for each in (name, *other_names):
        OPS[f"{made.namespace}.{each}".lstrip(".")] = made
        if not made.namespace and hasattr(np, each):
            BY_NUMPY[getattr(np, each)] = made
    if made.scipy:
        _BY_SCIPY[made.scipy] = made
    return made


def op(*other_names: str, **fields: Any) -> Callable[[F], F]:
    """Declare the op whose body this decorates. The keywords are the fields of `Op`."""

    def decorate(body: F) -> F:
        register(body.__name__.rstrip("_"), body, *other_names, **fields)
        return body

    return decorate


def scalar_type(dtype: Value) -> Scalar:
    """The IR's type for anything that NumPy takes as a dtype."""
    dtype = static(dtype, "A dtype")
    if isinstance(dtype, Ref):
        raise Refusal("Compiled code has no structured dtypes.\nUse one array for each field.")
    try:
        found = np.dtype(dtype)
    except TypeError as error:
        fail(TypeError, str(error))
    if found not in SCALARS:
        raise Refusal(
            f"Compiled code has no {found} numbers.\n"
            "Convert the operands to float32, float64 or a wider integer first."
        )
    return SCALARS[found]


def normal_axes(axis: Value, rank: int) -> tuple[int, ...]:
    """`axis`, which may be None or a tuple, as positions from the front."""
    axis = static(axis, "An axis")
    if isinstance(axis, Ref):
        raise Refusal("A list of axes cannot be compiled.\nUse a tuple.")
    try:
        return np.lib.array_utils.normalize_axis_tuple(range(rank) if axis is None else axis, rank)
    except (ValueError, TypeError) as error:
        fail(type(error), str(error))


def normal_axis(axis: Value, rank: int) -> int:
    """A single axis, as a position from the front."""
    axis = static(axis, "An axis")
    if not isinstance(axis, int):
        fail(TypeError, f"an axis must be one integer, not {type_name(axis)}")
    return normal_axes(axis, rank)[0]
