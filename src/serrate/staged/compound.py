"""Arrays whose elements are more than one number: the base class, and nulls.

Nulls are masks beside the values. What lies under a null is *blank*: a ragged row is empty, the
items of a dense row are null too, a place may be -1, and a number is arbitrary.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from serrate.array import Array
from serrate.ir.builder import Scope
from serrate.ir.nodes import ZERO, Atom, Output, placeholder
from serrate.ir.types import I64
from serrate.staged import forms
from serrate.staged.broadcasting import elementwise
from serrate.staged.control import check, split
from serrate.staged.lifting import build, packed
from serrate.staged.sequences import Indexable
from serrate.staged.stage import current
from serrate.staged.tensor import Axis, Ragged, Tensor, as_length, row_axes, size_of
from serrate.staged.values import Composite, Union, Value, children, number, with_children

# The classes that these arrays claim to be. Their methods are found before those of numbers.
CompoundArray = type("Array", (Array,), {"__module__": __name__})
CompoundNumpy = type("ndarray", (np.ndarray,), {"__module__": __name__})


class Compound(Indexable):
    """An array that is made of other arrays, each of which begins with its axes or some of them."""

    cls: type = CompoundArray

    @property
    def axes(self) -> tuple[Axis, ...]:
        raise NotImplementedError

    @property
    def ndim(self) -> int:
        return len(self.axes)

    @property
    def is_ragged(self) -> bool:
        return any(isinstance(axis, Ragged) for axis in self.axes)

    def row(self, i: Atom) -> Value:
        raise NotImplementedError

    def item(self, i: Atom) -> Value:
        return self.row(i)

    def length(self) -> Atom:
        assert not isinstance(self.axes[0], Ragged)
        return self.axes[0]


@dataclass(eq=False)
class Run(Composite):
    """Places of records, which count up from `start`. With no axes, it is one place."""

    axes: tuple[Axis, ...]
    start: Atom = ZERO
    is_serrate: bool = False
    # The indices that lead here from the whole source, and where each was applied, if that is
    # known. Reading a field by them gives the same code as if it had been passed on its own.
    path: tuple[tuple[Atom, Scope], ...] | None = None

    def row(self, i: Atom) -> Run:
        axes = row_axes(self.axes, i)
        start = current().add(self.start, size_of((i, *self.axes[1:])))
        path = None if self.path is None else (*self.path, (i, current().scopes[-1]))
        return Run(axes, start, self.is_serrate, path)

    def kind(self) -> object:
        return Run, *(isinstance(axis, Ragged) for axis in self.axes)

    def parts(self) -> Sequence[Any]:
        return self.start, *self.axes

    def with_parts(self, parts: Sequence[Any]) -> Run:
        return Run(tuple(parts[1:]), parts[0], self.is_serrate)


def is_array(value: Value) -> bool:
    return isinstance(value, Tensor | Compound)


def skeleton(x: Value) -> Tensor:
    """A tensor with the axes of `x`, whose elements must not be read."""
    return Tensor(placeholder(I64.buffer), x.axes, is_serrate=is_serrate(x))


def is_serrate(x: Value) -> bool:
    """Whether the NumPy functions of this array give an `sr.Array`. Those of a row do not."""
    if isinstance(x, Tensor | Run):
        return x.is_serrate or any(isinstance(axis, Ragged) for axis in x.axes)
    return isinstance(x, Compound) and is_serrate(children(x)[0])


def marked(value: Value, **marks: Any) -> Value:
    """`value` with `is_serrate` or `memory` set on each array in it."""
    if isinstance(value, Tensor):
        return replace(value, **marks)
    if isinstance(value, Run):
        return replace(value, is_serrate=marks.get("is_serrate", value.is_serrate))
    return with_children(value, [marked(part, **marks) for part in children(value)])


def reshaped(x: Value, depth: int, axes: Sequence[Axis], skip: Atom = ZERO) -> Value:
    """The items `depth` levels down, from the one at `skip` on, under other axes. None is moved."""
    if isinstance(x, Masked):
        masks = [reshaped(mask, depth, axes, skip) for mask in x.masks if mask.ndim >= depth]
        return remasked(x, reshaped(x.values, depth, axes, skip), masks)
    if not isinstance(x, Tensor | Run):
        return with_children(x, [reshaped(part, depth, axes, skip) for part in children(x)])
    if skip is ZERO and tuple(axes) == x.axes[:depth]:
        return x
    s, inner = current(), list(x.axes[depth:])
    start = size_of((skip, *inner))
    for k, axis in enumerate(x.axes[depth:]):
        if isinstance(axis, Ragged):
            skipped = size_of((skip, *x.axes[depth : depth + k]))
            inner[k] = Ragged(axis.offsets, s.add(axis.first, skipped))
    if isinstance(x, Run):
        return Run((*axes, *inner), s.add(x.start, start), x.is_serrate)
    return packed(x).recut([*axes, *inner], start)


def merged(x: Value, depth: int) -> Value:
    """`x` with its first `depth` axes made one. Null rows among them count as empty."""
    return x if depth == 1 else reshaped(x, depth, [as_length(size_of(x.axes[:depth]))])


# ---- Nulls ----


@dataclass(eq=False)
class Masked(Compound):
    """An array with nulls. A mask of `k` axes is true for the items `k` levels down that are not.

    The masks are in order of depth. Make one with `with_nulls`.
    """

    values: Value
    masks: tuple[Tensor, ...]
    is_untyped: bool = False  # all its elements are null, and nothing has given them a type

    @property
    def axes(self) -> tuple[Axis, ...]:
        axes: tuple[Axis, ...] = self.values.axes
        return axes

    def row(self, i: Atom) -> Value:
        item, masks = self.values.row(i), [mask.row(i) for mask in self.masks]
        item = remasked(self, item, [mask for mask in masks if isinstance(mask, Tensor)])
        if isinstance(masks[0], Tensor):
            return item
        return Union([masks[0].atom, current().negate(masks[0].atom)], [item, None])

    def kind(self) -> object:
        return Masked, self.is_untyped, *map(forms.kind_of, self.parts())

    def parts(self) -> Sequence[Value]:
        return self.values, *self.masks

    def with_parts(self, parts: Sequence[Value]) -> Masked:
        return Masked(parts[0], tuple(parts[1:]), self.is_untyped)


def is_untyped(x: Value) -> bool:
    return isinstance(x, Masked) and x.is_untyped


def remasked(x: Value, values: Value, masks: Sequence[Tensor]) -> Value:
    """`values`, which are some of the elements of `x`, under these masks if there are any."""
    if not masks:
        return values
    return Masked(values, tuple(masks), is_untyped(x) and masks[-1].ndim == values.ndim)


def unmasked(x: Value) -> Value:
    return x.values if isinstance(x, Masked) else x


def masks_of(x: Value) -> tuple[Tensor, ...]:
    return x.masks if isinstance(x, Masked) else ()


def mask_at(x: Value, depth: int) -> Tensor | None:
    return next((mask for mask in masks_of(x) if len(mask.axes) == depth), None)


def keeping_masks(x: Value, keeps: Callable[[int], bool]) -> Value:
    """`x` with only the masks whose depth passes a test. Other null rows count as empty."""
    return remasked(x, unmasked(x), [mask for mask in masks_of(x) if keeps(mask.ndim)])


def with_nulls(x: Value, *masks: Tensor) -> Value:
    """`x` with nulls where the masks are false too. Ragged rows there must be empty already."""
    s, values = current(), unmasked(x)
    made: list[Tensor] = []
    for depth in range(1, x.ndim + 1):
        axes = values.axes[:depth]
        here = [reshaped(m, depth, axes) for m in (*masks_of(x), *masks) if m.ndim == depth]
        above = made[-1] if made and made[-1].ndim == depth - 1 else None
        if above and above is not mask_at(x, depth - 1) and not isinstance(axes[-1], Ragged):
            here.append(build(axes, depth - 1, _spreader(axes[-1]), above))
        while len(here) > 1:
            here.append(elementwise(lambda a, b: number(s.both(a.atom, b.atom)), *_pop_two(here)))
        made += here
    return remasked(x, values, made)


def _spreader(size: Atom) -> Callable[[Value], Tensor]:
    return lambda flag: build([size], 1, lambda: flag)


def _pop_two(items: list[Tensor]) -> tuple[Tensor, Tensor]:
    return items.pop(), items.pop()


def without_nulls(x: Value, user: str = "this operation") -> Value:
    """The values of `x`, for what has no rule for nulls. It raises if there turn out to be any."""
    s = current()

    def one(case: Value) -> Value:
        for mask in masks_of(case):
            flat = merged(mask, mask.ndim)
            (ok,) = s.map(flat.length, lambda i, flat=flat: [Output("and", (flat.row(i).atom,))])  # type: ignore[misc]
            advice = "Use sr.fill_null or sr.drop_null first."
            check(ok, TypeError, f"The array holds nulls, which {user} cannot take. {advice}")
        return unmasked(case)

    return split(one, x) if isinstance(x, Union) and any(map(masks_of, x.cases)) else one(x)
