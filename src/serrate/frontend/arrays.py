"""NumPy's constructors, and the attributes and methods of arrays and of NumPy scalars."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from serrate.array import Array, array
from serrate.errors import Refusal
from serrate.frontend import iteration
from serrate.frontend.natives import METHODS, call, evaluate, method_of, property_of, stands_for
from serrate.ir.nodes import Atom, Const
from serrate.ir.types import MAX_LENGTH, SCALARS, Scalar
from serrate.ops import OPS, assignment, structure
from serrate.ops.elementwise import common_type
from serrate.ops.indexing import transposed
from serrate.ops.registry import as_serrate, normal_axes, scalar_type
from serrate.staged import convert, lists, sequences
from serrate.staged.control import check, fail, split
from serrate.staged.convert import Schema, array_like, dense_array
from serrate.staged.lifting import broadcast_to, build, copied, only_element, packed
from serrate.staged.numbers import converted, static, to_index
from serrate.staged.stage import current
from serrate.staged.tensor import Memory, Ragged, Tensor, as_length, check_size, size_of
from serrate.staged.values import Num, Value, as_num, is_number, number

_ARRAYS = (np.ndarray, Array)
_PYTHON_KINDS = {"b": bool, "i": int, "u": int, "f": float}


def _sizes(shape: Value) -> list[Atom]:
    items = iteration.items_of(shape, what="A shape") if sequences.is_sequence(shape) else [shape]
    return [to_index(item) for item in items]


def _new_shape(shape: Value) -> list[Atom]:
    s, sizes = current(), _sizes(shape)
    if not sizes:
        raise Refusal("An array with no axes cannot be compiled.\nUse a number.")
    for size in sizes:
        check(s.prim("le", 0, size), ValueError, "negative dimensions are not allowed")
        check(s.prim("le", size, MAX_LENGTH), MemoryError, "cannot allocate {0} elements", size)
    check_size(sizes)
    return [as_length(size) for size in sizes]


def _filled(axes: Sequence[Any], value: Value, dtype: Scalar) -> Tensor:
    value = array_like(value)
    if isinstance(value, Tensor):
        return convert.cast(broadcast_to(value, axes), dtype)
    num = as_num(value)
    item = number(converted(num, dtype) if num.kind is int else current().cast(num.atom, dtype))
    return build(axes, len(axes), lambda: item)


@stands_for(np.full)
def full(shape: Value, fill_value: Value, dtype: Value = None) -> Value:
    type_ = common_type(array_like(fill_value)) if dtype is None else scalar_type(dtype)
    return _filled(_new_shape(shape), fill_value, type_)


@stands_for(np.full_like)
def full_like(
    model: Value, fill_value: Value, dtype: Value = None, *, shape: Value = None
) -> Value:
    model = structure.tensor_like(model)
    axes = model.axes if shape is None else _new_shape(shape)
    made = _filled(axes, fill_value, model.dtype if dtype is None else scalar_type(dtype))
    return replace(made, is_serrate=model.is_serrate)


# `np.empty` is zeroed too: a result must never depend on what the memory held before.
for _new, _like, _value in (
    (np.zeros, np.zeros_like, 0),
    (np.empty, np.empty_like, 0),
    (np.ones, np.ones_like, 1),
):
    stands_for(_new)(
        lambda shape, dtype=float, *, _value=_value: full(shape, _value, dtype or float)
    )
    stands_for(_like)(
        lambda model, dtype=None, *, shape=None, _value=_value: full_like(
            model, _value, dtype, shape=shape
        )
    )


@stands_for(np.array)
def _array(value: Value, dtype: Value = None, *, copy: Value = True) -> Value:
    if static(copy, "`copy`") is not True:
        return _asarray(value, dtype)
    value = structure.as_numpy(value) if isinstance(value, Tensor) else value
    type_ = None if dtype is None else scalar_type(dtype)
    return (
        convert.cast(value, type_ or value.dtype)
        if isinstance(value, Tensor)
        else dense_array(iteration.as_sequence(value) or value, type_)
    )


@stands_for(np.asarray, np.asanyarray)
def _asarray(value: Value, dtype: Value = None) -> Value:
    if isinstance(value, Tensor) and (dtype is None or scalar_type(dtype) is value.dtype):
        return structure.as_numpy(value)
    return _array(value, dtype)


@stands_for(array)
def _serrate_array(value: Value, dtype: Value = None) -> Value:
    type_ = None if dtype is None else scalar_type(dtype)
    if isinstance(value, Tensor):
        return as_serrate(convert.cast(value, type_) if type_ else value)
    schema = Schema().add(value).all_ragged()
    return as_serrate(
        copied(
            convert.column(
                value, schema, next(schema.paths()), type_ or schema.leaf().dtype(weak=False)
            )
        )
    )


stands_for(Array.from_offsets)(structure.from_offsets)
stands_for(Array.from_lengths)(structure.from_lengths)


def _scalar_constructor(type_: Scalar) -> None:
    def one(value: Value) -> Value:
        if isinstance(value, str):
            return evaluate(type_.numpy.type, value)
        if not isinstance(value, Num | int | float):
            return _array(value, type_.numpy)
        is_numpy = isinstance(value, Num) and not value.is_python and not value.type.is_float
        return number(current().cast(value.atom, type_) if is_numpy else converted(value, type_))

    stands_for(type_.numpy.type, takes_unions=True)(lambda value=0: split(one, value, pure=True))


for _type in SCALARS.values():
    _scalar_constructor(_type)


# ---- Attributes ----


@stands_for(np.shape)
@property_of(*_ARRAYS, np.generic)
def shape(x: Value) -> Value:
    axes = getattr(array_like(x), "axes", ())
    return tuple(None if isinstance(axis, Ragged) else number(axis, int) for axis in axes)


@property_of(*_ARRAYS, np.generic)
def dtype(x: Value) -> Value:
    return (x.dtype if isinstance(x, Tensor) else x.type).numpy


property_of(*_ARRAYS, np.generic)(structure.ndim)
property_of(*_ARRAYS, np.generic)(structure.size)
property_of(Array)(structure.offsets)
method_of(Array)(structure.lengths)
method_of(Array)(structure.row_ids)


@property_of(Array)
def values(x: Tensor) -> Value:
    normal_axes(1, x.ndim)
    return structure.merged(x, 2)


@property_of(Array)
def flat_values(x: Tensor) -> Value:
    return structure.merged(
        x, max((k + 1 for k, a in enumerate(x.axes) if isinstance(a, Ragged)), default=1)
    )


for _name in "sum prod min max mean var std any all argmin argmax astype clip round".split():
    METHODS.update({(cls, _name): OPS[_name] for cls in (*_ARRAYS, np.generic)})
for _name in ("copy", "ravel", "nonzero", "take"):
    METHODS[np.ndarray, _name] = OPS[_name]
METHODS[np.generic, "copy"] = OPS["copy"]


@method_of(*_ARRAYS, np.generic)
def item(x: Value) -> Value:
    if isinstance(x, Tensor):
        check(
            current().prim("eq", size_of(x.axes), 1),
            ValueError,
            "can only convert an array of size 1 to a Python scalar",
        )
        x = only_element(structure.ravel(x))
    return call(_PYTHON_KINDS[x.type.kind], x)


@method_of(*_ARRAYS, np.generic)
def tolist(x: Value) -> Value:
    if not isinstance(x, Tensor):
        return item(x)
    made = lists.new_list()
    iteration.for_each(x, lambda row: lists.append(made, tolist(row)))
    return made


@method_of(np.ndarray)
def fill(x: Tensor, value: Value) -> None:
    assignment.setitem(x, ..., value)


# ---- Views ----


def _dense(x: Value) -> Tensor:
    tensor = structure.tensor_like(x)
    if tensor.is_ragged:
        fail(TypeError, "this needs an array with no ragged axis")
    return tensor


@stands_for(np.transpose)
@method_of(np.ndarray)
def transpose(x: Value, *axes: Value) -> Value:
    x = _dense(x)
    order = axes[0] if len(axes) == 1 and not is_number(axes[0]) else axes
    positions = (
        normal_axes(iteration.items_of(order, what="The axes"), x.ndim)
        if order
        else range(x.ndim)[::-1]
    )
    if len(positions) != x.ndim:
        fail(ValueError, "axes don't match array")
    return transposed(x, positions)


property_of(np.ndarray, name="T")(lambda x: transpose(x))


@stands_for(np.broadcast_to)
def _broadcast_to(x: Value, shape: Value) -> Value:
    view = broadcast_to(_dense(x), _new_shape(shape))
    return replace(view, memory=Memory("a broadcast view, which is read-only"))


@stands_for(np.reshape)
@method_of(np.ndarray)
def reshape(x: Value, *shape: Value) -> Value:
    s, x = current(), _dense(x)
    sizes, total = _sizes(shape[0] if len(shape) == 1 else shape), size_of(x.axes)
    unknown = [k for k, size in enumerate(sizes) if isinstance(size, Const) and size.value < 0][:1]
    known = _new_shape(tuple(number(size) for k, size in enumerate(sizes) if k not in unknown) or 1)
    message = "cannot reshape an array of {0} elements into this shape"
    for k in unknown:
        check(s.prim("ne", size_of(known), 0), ValueError, message, total)
        known = [*known[:k], as_length(s.prim("floordiv", total, size_of(known))), *known[k:]][
            : len(sizes)
        ]
    check(s.prim("eq", size_of(known), total), ValueError, message, total)
    source = packed(x)
    if source.memory is not x.memory:  # NumPy might have made a view, through which writes show
        x.memory.root().is_lent, source = (
            True,
            replace(source, memory=Memory("a reshaped copy of a strided array")),
        )
    return source.recut(known)


@method_of(np.ndarray)
def flatten(x: Tensor) -> Value:
    return structure.ravel(copied(x))
