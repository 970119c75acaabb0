"""The attributes of complex numbers and times, and of arrays of anything but plain numbers."""

from __future__ import annotations

import datetime
from collections.abc import Callable

import numpy as np

from serrate.errors import Refusal
from serrate.frontend import iteration, objects
from serrate.frontend.attempt import current_attempt
from serrate.frontend.natives import (
    METHODS,
    PROPERTIES,
    Native,
    call,
    evaluate,
    is_plain,
    method_of,
    plain,
    property_of,
    stands_for,
)
from serrate.ops import OPS, complex_ops, structure, times
from serrate.ops.registry import normal_axes
from serrate.ops.time_counts import is_time
from serrate.staged import lists
from serrate.staged.compound import (
    Compound,
    CompoundArray,
    CompoundNumpy,
    masks_of,
    merged,
    skeleton,
    unmasked,
    with_nulls,
)
from serrate.staged.control import fail, split
from serrate.staged.numbers import static, to_float
from serrate.staged.parts import COMPLEX128, Parts, PartsArray, of_parts
from serrate.staged.records import Record, Records
from serrate.staged.tensor import Ragged, Tensor
from serrate.staged.values import Value, number

_ARRAYS = (CompoundArray, CompoundNumpy)
_SCALARS = (np.complexfloating, complex)


def _attribute(name: str) -> Callable[[Value], Value]:
    return lambda part: objects.get_attribute(part, name)


def _op(name: str) -> Native:
    """Looked up when it is called, so that it does not matter which module is loaded first."""
    return Native(lambda *args, **kwargs: OPS[name](*args, **kwargs))


def _layout(x: Value) -> Value:
    return skeleton(x) if isinstance(x, Compound) else x.values[0]


def _dtype(x: Value) -> Value:
    if isinstance(x := unmasked(x), Record):
        raise Refusal("The dtype of records cannot be read in compiled code.\nUse that of a field.")
    return x.dtype.numpy if isinstance(x, Tensor) else x.dtype


def _of_layout(name: str) -> Native:
    return Native(lambda x: objects.get_attribute(_layout(x), name))


def _method_of_layout(name: str) -> Native:
    return Native(lambda x, *a, **k: call(objects.get_attribute(_layout(x), name), *a, **k))


def _of_each_part(name: str) -> Native:
    return Native(lambda x: x.each(_attribute(name)))


def _method_of_each_part(name: str) -> Native:
    return Native(lambda x, *a, **k: x.each(lambda part: call(_attribute(name)(part), *a, **k)))


for _cls in (*_ARRAYS, np.complexfloating, np.datetime64, np.timedelta64):
    PROPERTIES[_cls, "dtype"] = Native(_dtype)
    PROPERTIES.update({(_cls, name): _of_layout(name) for name in ("shape", "ndim", "size")})
    METHODS.update({(_cls, name): _op(name) for name in ("cumsum", "conj", "copy")})
for _cls in (*_ARRAYS, *_SCALARS):
    PROPERTIES.update({(_cls, name): _op(name) for name in ("real", "imag")})
    METHODS[_cls, "conjugate"] = _op("conj")
PROPERTIES[CompoundArray, "offsets"] = _of_layout("offsets")
PROPERTIES[CompoundNumpy, "T"] = _of_each_part("T")
METHODS[CompoundArray, "row_ids"] = _method_of_layout("row_ids")
METHODS[CompoundArray, "to_padded"] = _op("to_padded")

for _name in ("reshape", "flatten", "ravel", "transpose"):
    METHODS[CompoundNumpy, _name] = _method_of_each_part(_name)


@property_of(CompoundArray)
def values(x: Compound) -> Value:
    normal_axes(1, x.ndim)
    return merged(x, 2)


@property_of(CompoundArray)
def flat_values(x: Compound) -> Value:
    return merged(x, max((k for k, a in enumerate(x.axes) if isinstance(a, Ragged)), default=0) + 1)


@property_of(CompoundArray)
def fields(x: Compound) -> Value:
    return unmasked(x).names() if isinstance(unmasked(x), Records) else ()


@method_of(CompoundArray)
def lengths(x: Compound, axis: Value = 1) -> Value:
    found = structure.lengths(skeleton(x), axis)
    return with_nulls(found, *masks_of(x)) if isinstance(found, Tensor) else found


@method_of(CompoundNumpy, name="__setitem__")
def _set_item(x: Parts, key: Value, value: Value) -> Value:
    raise Refusal(
        f"An array of {x.dtype.name} cannot be changed in compiled code.\n"
        "Make a new one, as with `np.where`."
    )


@method_of(*_ARRAYS)
def tolist(x: Value) -> Value:
    if is_time(x) or type(x) is Record:
        raise Refusal("`tolist` cannot be compiled for times or records.\nUse `list(...)`.")
    if not isinstance(x, Compound):
        is_python = x is None or objects.class_of(x) in (str, bytes)
        return (
            x
            if is_python
            else call(objects.get_attribute(x, "tolist" if isinstance(x, Tensor) else "item"))
        )
    made = lists.new_list()
    iteration.for_each(x, lambda row: lists.append(made, split(tolist, row)))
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


@method_of(np.datetime64, np.timedelta64, name="item")
def _as_python_time(time: Value) -> Value:
    raise Refusal(
        "Python's `datetime` objects cannot be made from data in compiled code.\n"
        'Use NumPy\'s arithmetic: the year of `t` is `1970 + t.astype("M8[Y]").astype(int)`.'
    )


def _time_constructor(cls: type) -> None:
    @stands_for(cls)
    def make(*args: Value) -> Value:
        if all(is_plain(plain(arg)) for arg in args):
            return evaluate(cls, *map(plain, args))
        if objects.class_of(args[0]) is str:
            raise Refusal("Only constant text can be read as a time.\nConvert the column first.")
        units = static(args[1:], "The unit")
        if (
            not (units or is_time(args[0]) or times.is_python_time(args[0]))
            and cls is np.datetime64
        ):
            fail(ValueError, "Converting an integer to a NumPy datetime requires a specified unit")
        if objects.class_of(args[0]) in (float, np.float32, np.float64):
            fail(ValueError, f"Could not convert object to NumPy {cls.__name__}")
        return OPS["astype"](times.from_python(args[0]), evaluate(cls, "NaT", *units).dtype)


def _python_time_constructor(cls: type) -> None:
    @stands_for(cls)
    def make(*args: Value, **kwargs: Value) -> Value:
        what = f"An argument of `{cls.__name__}`"
        known = {name: static(value, what) for name, value in kwargs.items()}
        return current_attempt().inputs.constant(evaluate(cls, *static(args, what), **known))


_time_constructor(np.datetime64)
_time_constructor(np.timedelta64)
for _cls in (datetime.date, datetime.datetime, datetime.timedelta):
    _python_time_constructor(_cls)
