"""Writing `x[key] = value` and `x += value`, for the NumPy arrays that a function makes itself."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from serrate.ir.nodes import TRUE, Atom, element
from serrate.ops.indexing import Selection, normal_keys, select
from serrate.ops.promotion import loop_types
from serrate.ops.registry import OPS
from serrate.ops.structure import transposed
from serrate.staged import lists
from serrate.staged.broadcasting import broadcast_to
from serrate.staged.control import fail, split
from serrate.staged.convert import array_like, dense_array
from serrate.staged.lifting import copied
from serrate.staged.loops import parallel
from serrate.staged.numbers import converted
from serrate.staged.stage import current
from serrate.staged.tensor import Tensor
from serrate.staged.values import Value, cases_of, is_number, number

Combine = Callable[[Value, Value], Value]  # from the old element and the given one, the new


def setitem(x: Tensor, key: Value, value: Value) -> None:
    if x.cls is not np.ndarray:
        fail(
            TypeError, "an sr.Array cannot be changed; build a new one, with `np.where` for example"
        )
    x.claim()
    selection = select(x, normal_keys(key, x.ndim))

    def assign(case: Value) -> None:
        # Each item of a list is converted as if stored alone, so one that does not fit raises.
        is_listed = isinstance(case, tuple) or lists.is_list(case)
        _assign(selection, _source(dense_array(case, x.dtype) if is_listed else case, x))

    if all(map(is_number, cases_of(value))):  # one store, whichever kind of number it is
        value = split(lambda case: number(converted(case, x.dtype)), value, pure=True)
    split(assign, value)


def _source(value: Value, target: Tensor) -> Value:
    """The value to write. NumPy reads all of it first, so it is copied if the two may overlap."""
    value = array_like(value)
    if not isinstance(value, Tensor):
        return value
    if value.is_ragged:
        fail(ValueError, "a ragged array cannot be stored in a NumPy array")
    memory = value.memory.root()
    may_overlap = memory is target.memory.root() or (memory.shared and not value.buffer.frozen)
    return copied(value) if may_overlap else value


def _assign(selection: Selection, value: Value) -> None:
    view, offsets = selection.view, selection.offsets
    if not isinstance(value, Tensor):
        value = number(converted(value, view.dtype))
    if offsets is None:
        return _write(view, value, lambda _, new: new)
    if isinstance(value, Tensor):
        axes = [*offsets.shape, *view.shape]
        value = broadcast_to(value, [axes[k] for k in selection.order(inverse=False)])
        value = transposed(value, selection.order(inverse=True))

    def scatter(places: Value, given: Value) -> list[Atom]:
        """In order, since of several writes to one place the last must stay."""
        if isinstance(places, Tensor):
            current().loop(places.length, [], lambda i: scatter(places.row(i), _row(given, i)))
        else:
            _write(selection.at(places.atom), given, lambda _, new: new)
        return [TRUE]

    scatter(offsets, value)


def _row(value: Value, i: Atom) -> Value:
    return value.row(i) if isinstance(value, Tensor) else value


def _write(view: Tensor, value: Value, combine: Combine) -> None:
    s = current()
    if isinstance(value, Tensor):
        if not view.axes:
            fail(ValueError, "setting an array element with a sequence.")
        value = broadcast_to(value, view.shape)

    def level(part: Tensor, given: Value) -> tuple[()]:
        if not part.axes:
            new = combine(number(s.load(part.buffer, part.start)), given)
            s.store(part.buffer, part.start, s.cast(new.atom, element(part.buffer)))
            return ()
        assert part.strides is not None
        stride, inner = part.strides[0], replace(part, axes=part.axes[1:], strides=part.strides[1:])
        parallel(
            part.length,
            lambda i: level(
                replace(inner, start=s.add(part.start, s.mul(i, stride))), _row(given, i)
            ),
        )
        return ()

    level(view, value)


def update(x: Tensor, ufunc: str, value: Value) -> Tensor:
    """`x += value` and the like, in place."""
    x.claim()
    value = _source(value, x)
    if isinstance(value, Tensor) and value.ndim > x.ndim:
        fail(ValueError, f"a {value.ndim}-D result cannot be stored in a {x.ndim}-D array")
    result = loop_types(getattr(np, ufunc), [x, value])[-1].numpy
    if not np.can_cast(result, x.dtype.numpy, "same_kind"):
        fail(TypeError, f"Cannot cast ufunc '{ufunc}' output from {result} to {x.dtype.numpy}")
    _write(x.view(), value, OPS[ufunc])
    return x
