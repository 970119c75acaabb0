"""The attributes and methods of arrays and of NumPy scalars."""

from __future__ import annotations

import numpy as np

from serrate.array import Array
from serrate.frontend import iteration
from serrate.frontend.natives import METHODS, PROPERTIES, call, method_of, property_of, stands_for
from serrate.ops import OPS, assignment, constructors, structure
from serrate.ops.registry import normal_axes
from serrate.staged import lists
from serrate.staged.control import check, fail
from serrate.staged.convert import array_like
from serrate.staged.lifting import copied, only_element
from serrate.staged.stage import current
from serrate.staged.tensor import Ragged, Tensor, size_of
from serrate.staged.values import Value, number

_ALL = (np.ndarray, Array, np.generic)
_PYTHON_KINDS = {"b": bool, "i": int, "u": int, "f": float}
_REDUCTIONS = ("sum", "prod", "min", "max", "mean", "var", "std", "any", "all", "argmin", "argmax")


@stands_for(np.shape)
@property_of(*_ALL)
def shape(x: Value) -> Value:
    axes = getattr(array_like(x), "axes", ())
    return tuple(None if isinstance(axis, Ragged) else number(axis, int) for axis in axes)


@property_of(*_ALL)
def dtype(x: Value) -> Value:
    return (x.dtype if isinstance(x, Tensor) else x.type).numpy


property_of(*_ALL)(structure.ndim)
property_of(*_ALL)(structure.size)
property_of(Array)(structure.offsets)
method_of(Array)(structure.lengths)
method_of(Array)(structure.row_ids)
method_of(Array)(constructors.to_padded)


@property_of(Array)
def values(x: Tensor) -> Value:
    normal_axes(1, x.ndim)
    return structure.merged(x, 2)


@property_of(Array)
def flat_values(x: Tensor) -> Value:
    ragged = [k for k, axis in enumerate(x.axes) if isinstance(axis, Ragged)]
    return structure.merged(x, max(ragged, default=0) + 1)


for _name in (*_REDUCTIONS, "astype", "clip", "round"):
    METHODS.update({(cls, _name): OPS[_name] for cls in _ALL})
for _name in ("copy", "ravel", "nonzero", "take", "repeat", "squeeze"):
    METHODS[np.ndarray, _name] = OPS[_name]
METHODS[np.generic, "copy"] = OPS["copy"]
METHODS[np.generic, "__getitem__"] = OPS["getitem"]


@method_of(*_ALL)
def item(x: Value) -> Value:
    if isinstance(x, Tensor):
        message = "can only convert an array of size 1 to a Python scalar"
        check(current().prim("eq", size_of(x.axes), 1), ValueError, message)
        x = only_element(structure.flattened(x))
    return call(_PYTHON_KINDS[x.type.kind], x)


@method_of(*_ALL)
def tolist(x: Value) -> Value:
    if not isinstance(x, Tensor):
        return item(x)
    made = lists.new_list()
    iteration.for_each(x, lambda row: lists.append(made, tolist(row)))
    return made


@method_of(np.ndarray)
def fill(x: Tensor, value: Value) -> None:
    if isinstance(array_like(value), Tensor):
        fail(ValueError, "setting an array element with a sequence.")
    assignment.setitem(x, ..., value)


@method_of(np.ndarray)
def flatten(x: Tensor) -> Value:
    return structure.flattened(copied(x))


for _name in ("real", "imag"):
    PROPERTIES.update({(cls, _name): OPS[_name] for cls in _ALL})
