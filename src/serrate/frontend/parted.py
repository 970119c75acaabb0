"""The attributes and operators of complex numbers, and of arrays of them or of strings."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from serrate.array import Array
from serrate.errors import Refusal
from serrate.frontend import iteration, objects, subscripts
from serrate.frontend.natives import METHODS, PROPERTIES, Native, call, method_of, stands_for
from serrate.ops import OPS, complex_ops, text
from serrate.staged import lists
from serrate.staged.control import fail
from serrate.staged.numbers import to_float
from serrate.staged.parts import (
    COMPLEX128,
    PartedArray,
    PartedNumpy,
    Parts,
    PartsArray,
    of_parts,
)
from serrate.staged.values import Value, number

_ARRAYS = (PartedArray, PartedNumpy)
_SCALARS = (np.complexfloating, complex)


def _attribute(name: str) -> Callable[[Value], Value]:
    return lambda part: objects.get_attribute(part, name)


def _op(name: str) -> Native:
    """Looked up when it is called, so that it does not matter which module is loaded first."""
    return Native(lambda *args, **kwargs: OPS[name](*args, **kwargs))


def _of_layout(name: str) -> Native:
    return Native(lambda x: objects.get_attribute(x.values[0], name))


def _method_of_layout(name: str) -> Native:
    return Native(lambda x, *a, **k: call(objects.get_attribute(x.values[0], name), *a, **k))


def _of_each_part(name: str) -> Native:
    return Native(lambda x: x.each(_attribute(name)))


def _method_of_each_part(name: str) -> Native:
    return Native(lambda x, *a, **k: x.each(lambda part: call(_attribute(name)(part), *a, **k)))


for _cls in (*_ARRAYS, np.complexfloating):
    PROPERTIES[_cls, "dtype"] = Native(lambda x: x.dtype)
    PROPERTIES.update({(_cls, name): _of_layout(name) for name in ("shape", "ndim", "size")})
    METHODS.update({(_cls, name): _op(name) for name in ("cumsum", "conj", "copy")})
for _cls in (*_ARRAYS, *_SCALARS):
    PROPERTIES.update({(_cls, name): _op(name) for name in ("real", "imag")})
    METHODS[_cls, "conjugate"] = _op("conj")
PROPERTIES[PartedArray, "offsets"] = _of_layout("offsets")
PROPERTIES.update({(PartedArray, name): _of_each_part(name) for name in ("values", "flat_values")})
PROPERTIES[PartedNumpy, "T"] = _of_each_part("T")
METHODS.update({(PartedArray, name): _method_of_layout(name) for name in ("lengths", "row_ids")})
for _name in ("reshape", "flatten", "ravel", "transpose"):
    METHODS[PartedNumpy, _name] = _method_of_each_part(_name)


@method_of(*_ARRAYS, name="__getitem__")
def _get_item(x: Parts, key: Value) -> Value:
    return x.each(lambda part: subscripts.get_item(part, key))


@method_of(PartedNumpy, name="__setitem__")
def _set_item(x: Parts, key: Value, value: Value) -> Value:
    raise Refusal(
        f"An array of {x.dtype.name} cannot be changed in compiled code.\n"
        "Make a new one, as with `np.where`."
    )


@method_of(PartedArray)
def to_padded(x: Parts, fill: Value) -> Value:
    if x.is_text:
        fills = [text.codes_of(fill, text.common_dtype("to_padded", [x, fill]))]
    else:
        fills = [complex_ops.part(fill, k, complex_ops.part_type(x.dtype)) for k in (0, 1)]
    pad = METHODS[Array, "to_padded"]
    return of_parts(x.dtype, [call(pad, part, each) for part, each in zip(x.values, fills)])


@method_of(*_ARRAYS)
def tolist(x: Value) -> Value:
    if not isinstance(x, PartsArray):
        return x if x.is_text else item(x)
    made = lists.new_list()
    iteration.for_each(x, lambda row: lists.append(made, tolist(row)))
    return made


@method_of(np.complexfloating)
def item(z: Parts) -> Value:
    return complex_ops.as_python(z)


@method_of(complex)
def conjugate(z: Parts) -> Value:
    return complex_ops.as_python(OPS["conj"](z))


@stands_for(complex)
def _complex(real: Value = 0.0, imag: Value = None) -> Value:
    if isinstance(real, PartsArray):
        fail(TypeError, "complex() takes one number, and this is an array")
    if isinstance(real, Parts) and not real.is_text and imag is None:
        return complex_ops.as_python(real)
    parts = real, 0.0 if imag is None else imag
    return of_parts(COMPLEX128, [number(to_float(each), float) for each in parts])
