"""The constructors of NumPy arrays, of NumPy scalars and of `sr.Array`."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from serrate.array import Array, array
from serrate.errors import Refusal
from serrate.frontend import iteration
from serrate.frontend.arrays.primitives import of_rank
from serrate.frontend.natives import evaluate, stands_for
from serrate.ir.types import SCALARS, Scalar
from serrate.ops import OPS, constructors, positions, structure, times
from serrate.ops.filling import filled, new_shape
from serrate.ops.picking import counting, picked
from serrate.ops.promotion import common_type
from serrate.ops.registry import as_serrate, scalar_type
from serrate.staged import convert
from serrate.staged.compound import Compound, is_array, marked, merged
from serrate.staged.control import check, split
from serrate.staged.convert import array_like, dense_array
from serrate.staged.lifting import copied
from serrate.staged.numbers import converted, static
from serrate.staged.parts import Parts, has_compound
from serrate.staged.schema import Schema
from serrate.staged.stage import current
from serrate.staged.tensor import Memory, Tensor
from serrate.staged.values import Num, Value, number


@stands_for(np.full)
def full(shape: Value, fill_value: Value, dtype: Value = None) -> Value:
    type_ = common_type(array_like(fill_value)) if dtype is None else scalar_type(dtype)
    return filled(new_shape(shape), fill_value, type_)


# `np.empty` is zeroed too: a result must never depend on what the memory held before.
@stands_for(np.zeros, np.empty)  # type: ignore[arg-type]
def zeros(shape: Value, dtype: Value = None) -> Value:
    return filled(new_shape(shape), 0, scalar_type(dtype))


@stands_for(np.ones)  # type: ignore[arg-type]
def ones(shape: Value, dtype: Value = None) -> Value:
    return filled(new_shape(shape), 1, scalar_type(dtype))


@stands_for(np.arange)
def arange(start: Value, stop: Value = None, step: Value = None, dtype: Value = None) -> Value:
    """The op, but NumPy's takes only numbers, and divides by its step."""
    ends = [of_rank(each, 0) for each in (start, stop, step) if each is not None]
    if step is not None and all(getattr(each, "is_python", True) for each in (start, stop, step)):
        is_zero = current().prim("eq", ends[-1].atom, 0)
        check(current().negate(is_zero), ZeroDivisionError, "division by zero")
    # Fusion often leaves nothing of it to store.
    return positions.ranges(start, stop, step, dtype, is_stored=False)


@stands_for(np.array)
def _array(value: Value, dtype: Value = None, *, copy: Value = True) -> Value:
    copy = static(copy, "`copy`")
    if copy is None:
        return _asarray(value, dtype)
    if not copy:
        raise Refusal("`np.array(..., copy=False)` cannot be compiled.\nUse `np.asarray`.")
    if has_compound(value) or times.as_time_dtype(dtype) is not None:
        made = value if is_array(value) or isinstance(value, Parts) else dense_array(value)
        return marked(made if dtype is None else OPS["astype"](made, dtype), is_serrate=False)
    type_ = None if dtype is None else scalar_type(dtype)
    if isinstance(value, Tensor):
        return convert.cast(structure.as_numpy(value), type_ or value.dtype)
    if isinstance(value, Num) and not value.is_python:
        return number(current().cast(value.atom, type_ or value.type))
    return dense_array(iteration.as_sequence(value) or value, type_)


@stands_for(np.asarray, np.asanyarray)
def _asarray(value: Value, dtype: Value = None) -> Value:
    if isinstance(value, Tensor) and (dtype is None or scalar_type(dtype) is value.dtype):
        return structure.as_numpy(value)
    return _array(value, dtype)


@stands_for(np.ascontiguousarray)
def _contiguous(a: Value, dtype: Value = None) -> Value:
    return split(lambda x: structure.in_order(structure.tensor_like(x)), _asarray(a, dtype))


@stands_for(array)
def _serrate_array(value: Value, dtype: Value = None) -> Value:
    if getattr(value, "cls", None) is dict and dtype is None:  # a table, from its columns
        return as_serrate(OPS["zip"](value, 1))
    schema = Schema().add(value, tuples_are_records=True).all_ragged()
    if schema.item and not schema.holds_numbers:
        made = convert.any_array(value, schema)
        return as_serrate(made if dtype is None else OPS["astype"](made, dtype))
    type_ = None if dtype is None else scalar_type(dtype)
    if isinstance(value, Tensor):
        return as_serrate(convert.cast(value, type_) if type_ else value)
    leaf, paths = schema.leaf(), list(schema.paths())
    if not schema.item:
        raise Refusal(
            "In compiled code, `sr.array` takes an array, nested lists or a dict of columns.\n"
            "Make the array outside and pass it in."
        )
    made = convert.column(value, schema, paths[0], type_ or leaf.dtype(weak=False))
    return replace(copied(made), is_serrate=True, memory=Memory())


def _constructor(name: str, depth: int) -> None:
    """It arranges the items `depth` levels down: numbers themselves, and others by place."""

    def make(values: Value, /, *args: Value, **kwargs: Value) -> Value:
        arrange = getattr(constructors, name)
        if not isinstance(values, Compound):
            return arrange(values, *args, **kwargs)
        places = arrange(counting(values.axes[:depth]), *args, **kwargs)
        return as_serrate(picked(merged(values, depth), places))

    first = "dense" if name == "from_padded" else "values"
    stands_for(getattr(Array, name))(
        lambda *args, **kwargs: make(*(args or [kwargs.pop(first)]), **kwargs)
    )


for _name in ("from_offsets", "from_lengths", "from_row_ids", "from_padded"):
    _constructor(_name, 1 + (_name == "from_padded"))


def _scalar_constructor(type_: Scalar) -> None:
    cls: Any = type_.numpy.type

    def one(value: Value) -> Value:
        if isinstance(value, str):
            return evaluate(cls, value)
        if not isinstance(value, Num | int | float):
            return _asarray(value, type_.numpy)
        if isinstance(value, Num) and not value.is_python and not value.type.is_float:
            return number(current().cast(value.atom, type_))
        return number(converted(value, type_))

    stands_for(cls, takes_unions=True)(lambda value=0: split(one, value, pure=True))


for _type in SCALARS.values():
    _scalar_constructor(_type)
