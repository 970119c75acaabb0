"""The dtypes that operands promote to, by NumPy's own rules."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np

from serrate.errors import Refusal
from serrate.ir.types import BOOL, Scalar
from serrate.ops.registry import scalar_type
from serrate.staged.control import fail
from serrate.staged.tensor import Tensor
from serrate.staged.values import Kind, Value, as_num, is_number


def kind_of(value: Value) -> Kind:
    """What promotion sees. Python's ints and floats are weak; its bools are NumPy's."""
    if isinstance(value, Tensor):
        return value.dtype
    kind = as_num(value).kind if is_number(value) else int
    return BOOL if kind is bool else kind


def common_type(*values: Value) -> Scalar:
    kinds = map(kind_of, values)
    return scalar_type(np.result_type(*(k.numpy if isinstance(k, Scalar) else k() for k in kinds)))


@cache
def _resolve(
    ufunc: np.ufunc, kinds: tuple[Kind, ...], result: Scalar | None
) -> tuple[np.dtype[Any], ...]:
    dtypes = [kind.numpy if isinstance(kind, Scalar) else kind for kind in kinds]
    wanted = (None,) * ufunc.nin + (result.numpy if result else None,) * ufunc.nout
    return ufunc.resolve_dtypes((*dtypes, *[None] * ufunc.nout), signature=wanted)


def loop_types(ufunc: np.ufunc, operands: list[Value], dtype: Value = None) -> list[Scalar]:
    """The types that NumPy would compute in, given this `dtype`, and then those of the results."""
    if ufunc.nin < len(operands) <= ufunc.nargs:
        raise Refusal(f"`{ufunc.__name__}` cannot be compiled with `out`.\nAssign its result.")
    if len(operands) != ufunc.nin:
        fail(TypeError, f"{ufunc.__name__}() takes {ufunc.nin} operands, not {len(operands)}")
    result = None if dtype is None else scalar_type(dtype)
    try:
        return list(map(scalar_type, _resolve(ufunc, tuple(map(kind_of, operands)), result)))
    except TypeError as error:
        kinds = map(kind_of, operands)
        names = ", ".join(str(k.numpy) if isinstance(k, Scalar) else k.__name__ for k in kinds)
        fail(TypeError, f"{ufunc.__name__} does not work on the dtypes ({names}): {error}")


REAL = "{bool, realnumbertype}"
NUMBERS = "{bool, realnumbertype, complex64, complex128}"
INTEGERS = "int8, int16, int32, int64, uint8, uint16, uint32, uint64"
