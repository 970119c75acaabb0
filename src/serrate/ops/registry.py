"""The table of ops, by name and by the NumPy function that each stands in for."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from serrate.errors import Refusal
from serrate.ir.types import SCALARS, Scalar
from serrate.staged.control import fail, split
from serrate.staged.numbers import static, type_name
from serrate.staged.tensor import Tensor
from serrate.staged.values import Ref, Value, children, contents, with_children

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True, eq=False)
class Op:
    """`body` works on staged values, and its signature and docstring are the op's."""

    name: str
    body: Callable[..., Value]
    is_public: bool = True  # whether it is `sr.NAME` too

    def __call__(self, *args: Value, **kwargs: Value) -> Value:
        """Stage the op as NumPy would call it: the result is an `sr.Array` if an operand is."""

        def one(*values: Value) -> Value:
            result = self.body(*values[: len(args)], **dict(zip(kwargs, values[len(args) :])))
            tensors = [item for item in contents(*values) if isinstance(item, Tensor)]
            return as_serrate(result) if any(t.cls is not np.ndarray for t in tensors) else result

        return split(one, *args, *kwargs.values(), pure=True)


def as_serrate(value: Value) -> Value:
    if isinstance(value, Tensor):
        return replace(value, is_serrate=True)
    return with_children(value, [as_serrate(part) for part in children(value)])


OPS: dict[str, Op] = {}
BY_NUMPY: dict[Callable[..., Any], Op] = {}


def register(name: str, body: Callable[..., Value], *also: str, is_public: bool = True) -> Op:
    """Add an op under `name` and its other names, and for NumPy's functions of those names."""
    made = Op(name, body, is_public)
    for each in (name, *also):
        OPS[each] = made
        if hasattr(np, each):
            BY_NUMPY[getattr(np, each)] = made
    return made


def op(*also: str, is_public: bool = True) -> Callable[[F], F]:
    def decorate(body: F) -> F:
        register(body.__name__.rstrip("_"), body, *also, is_public=is_public)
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
