"""What the NumPy functions of `library/` are written with. These run only in compiled code."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any, NoReturn

import numpy as np

from serrate.errors import Refusal
from serrate.frontend.natives import call, evaluate, is_plain, stands_for
from serrate.frontend.ragged_functions import is_beyond_numpy
from serrate.ir.nodes import Atom
from serrate.ops import structure
from serrate.ops.filling import checked_shape, new_shape
from serrate.ops.joining import join
from serrate.ops.promotion import kind_of
from serrate.ops.registry import normal_axis
from serrate.ops.structure import transposed
from serrate.staged.broadcasting import elementwise
from serrate.staged.compound import is_array, marked
from serrate.staged.control import check, split
from serrate.staged.convert import array_like, dense_array
from serrate.staged.lifting import build, copied, packed, stack
from serrate.staged.numbers import to_index
from serrate.staged.parts import PartsArray
from serrate.staged.records import Records
from serrate.staged.stage import current
from serrate.staged.tensor import Tensor
from serrate.staged.values import Num, Value, is_number, number


@stands_for()
def refuse(message: str) -> NoReturn:
    raise Refusal(message)


@stands_for()
def dense(a: Value) -> Value:
    """`np.asarray(a)`, with a NumPy scalar for a number. A ragged array is refused."""
    if isinstance(a, PartsArray | Records) and not a.is_ragged:  # the ops know what to do
        return marked(a, is_serrate=False)
    return split(_as_dense, array_like(a))  # the dtype of a mixed list depends on the data


def _as_dense(a: Value) -> Value:
    if not isinstance(a, Tensor):
        return a if isinstance(a, Num) and not a.is_python else dense_array(a)
    if a.is_ragged:
        raise Refusal(
            "This NumPy function cannot be compiled for a ragged array.\n"
            "Apply it to each row with `sr.rowwise`, or to `x.flat_values`."
        )
    return structure.as_numpy(a)


def operand(a: Any) -> Any:
    """`dense(a)`, but an array that is ragged, lazy or has nulls is left for the ops to take."""
    return a if hasattr(a, "ndim") else np.asarray(a)


@stands_for(operand)
def _operand(a: Value) -> Value:
    return a if is_beyond_numpy(a) else dense(a)


@stands_for()
def flat(a: Value) -> Value:
    """The elements along one axis, to be read at once: it may be a view or a copy."""
    return split(lambda case: structure.flattened(structure.tensor_like(case)), dense(a))


@stands_for()
def of_rank(a: Value, *ranks: int) -> Value:
    """`dense(a)`, refused unless it has one of these numbers of axes."""
    return split(lambda case: _of_rank(case, ranks), dense(a))


def _of_rank(a: Value, ranks: tuple[int, ...]) -> Value:
    if structure.ndim(a) not in ranks:
        wanted = " or ".join(f"{rank}-D" for rank in ranks)
        raise Refusal(
            f"This NumPy function can be compiled for {wanted} arrays, "
            f"but this is {structure.ndim(a)}-D.\nReshape it, or loop over its rows."
        )
    return a


@stands_for()
def is_known(value: Value) -> bool:
    """Whether this is a constant, whatever the data."""
    return is_plain(value)


@stands_for()
def axis_of(a: Value, axis: Value) -> int:
    """One axis of `a`, counted from the front."""
    return normal_axis(axis, a.ndim if is_array(a) else structure.ndim(a))


@stands_for(np.result_type)
def result_type(*operands: Value) -> Value:
    def model(operand: Value) -> Any:
        if is_number(operand) or isinstance(operand, Tensor):
            kind = kind_of(operand)
            return kind() if isinstance(kind, type) else kind.numpy
        if not is_plain(operand):
            raise Refusal("`np.result_type` takes arrays, numbers and dtypes.\nUse `np.asarray`.")
        return operand

    return evaluate(np.result_type, *map(model, operands))


@stands_for()
def tabulate(count: Value, item: Value) -> Value:
    """The array of `item(i)` for `i < count`. The items are of one dtype and shape."""
    (size,) = checked_shape([to_index(count)])
    made = stack(size, lambda i: call(item, number(i, int)))
    assert not made.is_ragged
    return made


@stands_for()
def joined(name: str, arrays: Value, shaped: Value, axis: Value, dtype: Value = None) -> Value:
    """`np.concatenate` of `shaped(a)` for each of the arrays, on behalf of the function `name`."""
    return join(name, arrays, lambda a: call(shaped, a), axis, dtype)


@stands_for()
def each(function: Value, *arrays: Value) -> Value:
    """`function` of each element, with broadcasting. It returns numbers of one dtype."""
    return split(partial(elementwise, lambda *values: call(function, *values)), *map(dense, arrays))


@stands_for()
def along(function: Value, a: Value, axis: Value, length: Value = None) -> Value:
    """Apply a function of one row along an axis.

    It returns a new row of `length` items or, if there is no `length`, a number.
    """
    a = dense(a)
    k = axis_of(a, axis)
    if a.ndim == 1:
        return call(function, a)
    others = [j for j in range(a.ndim) if j != k]
    rows = transposed(a, [*others, k]) if k < len(others) else a
    inner: list[Atom] = [] if length is None else new_shape(length)

    def one(row: Tensor) -> Value:
        made = call(function, row)
        if not inner:
            return made
        check(current().prim("eq", made.length, inner[0]), ValueError, "rows differ in length")
        return replace(packed(made), axes=tuple(inner))

    made = build([*rows.axes[:-1], *inner], len(others), one, rows)
    if not inner or k == len(others):
        return made
    return copied(transposed(made, [*range(k), len(others), *range(k, len(others))]))
