"""A staged array: a layout over a flat buffer. It stands for a NumPy array or an `sr.Array`.

A *packed* tensor lies in row-major order, and if a map made its buffer, the map's pieces are the
tensor's rows, at every level but those of axes known to be 1. `row` tells the IR so, which is what
lets fusion follow it. A *view* has a start and strides instead, and only dense axes.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from serrate.array import Array
from serrate.errors import Refusal
from serrate.ir.nodes import ONE, ZERO, Atom, Const, element
from serrate.ir.types import I64, MAX_LENGTH, Scalar
from serrate.staged.control import check, claim
from serrate.staged.forms import Hole
from serrate.staged.stage import current
from serrate.staged.values import Composite, Value, clock, number


class Ragged(NamedTuple):
    """An axis whose lengths are those of the rows of `offsets`, from row `first` on."""

    offsets: Atom
    first: Atom = ZERO


Axis = Atom | Ragged


class Memory:
    """What is known about the memory of an array and of its views. Merging paths joins it."""

    def __init__(self, shared: str = "") -> None:
        self.birth, self.shared, self.is_lent = next(clock), shared, False
        self.parent: Memory | None = None

    def root(self) -> Memory:
        memory = self
        while memory.parent:
            memory = memory.parent
        return memory

    def join(self, other: Memory) -> Memory:
        """The memory of an array that is either. One that the caller owns stays itself."""
        a, b = self.root(), other.root()
        if a.shared or b.shared:
            return a if a.shared else b
        if a is not b:
            b.parent, a.birth, a.is_lent = a, min(a.birth, b.birth), a.is_lent or b.is_lent
        return a


@dataclass(eq=False)
class Tensor(Composite):
    buffer: Atom
    axes: tuple[Axis, ...]  # the first is never ragged
    start: Atom = ZERO
    strides: tuple[Atom, ...] | None = None
    is_serrate: bool = False  # an `sr.Array`, and so immutable
    memory: Memory = field(default_factory=Memory)

    @property
    def cls(self) -> type:
        return Array if self.is_serrate or self.is_ragged else np.ndarray

    @property
    def dtype(self) -> Scalar:
        return element(self.buffer)

    @property
    def ndim(self) -> int:
        return len(self.axes)

    @property
    def is_ragged(self) -> bool:
        return any(isinstance(axis, Ragged) for axis in self.axes)

    @property
    def length(self) -> Atom:
        assert not isinstance(self.axes[0], Ragged)
        return self.axes[0]

    @property
    def shape(self) -> tuple[Atom, ...]:
        """The sizes of a dense tensor."""
        assert not self.is_ragged
        return self.axes  # type: ignore[return-value]

    def row(self, i: Atom) -> Value:
        """Item `i` of the first axis, which must be in range: a number, or a tensor."""
        s = current()
        if self.strides is not None:
            start = s.add(self.start, s.mul(i, self.strides[0]))
            if self.ndim == 1:
                return number(s.load(self.buffer, start))
            return replace(self, axes=self.axes[1:], start=start, strides=self.strides[1:])
        if self.ndim == 1:
            return number(s.load(self.buffer, i))
        axes = row_axes(self.axes, ZERO if self.length is ONE else i)
        if self.length is ONE:
            return replace(self, axes=axes)
        if all(axis is ONE for axis in axes):
            return replace(self, axes=axes, start=i, strides=(ZERO,) * len(axes))
        piece = s.slice(self.buffer, size_of((i, *self.axes[1:])), size_of(axes), i)
        return replace(self, buffer=piece, axes=axes)

    def view(self) -> Tensor:
        """This dense tensor with its strides spelled out."""
        if self.strides is not None:
            return self
        strides: list[Atom] = [ONE]
        for size in self.shape[:0:-1]:
            strides.insert(0, current().mul(strides[0], size))
        return replace(self, strides=tuple(strides))

    @property
    def is_argument(self) -> bool:
        """Whether the elements come from outside, so that no computing of them could fuse."""
        return self.buffer not in current().defs and current().depth(self.buffer) == 0

    def recut(self, axes: Sequence[Axis], start: Atom = ZERO) -> Tensor:
        """The elements from `start` on, which lie in order, under other axes."""
        buffer = current().slice(self.buffer, start, size_of(axes))
        return replace(self, buffer=buffer, axes=tuple(axes), start=ZERO, strides=None)

    def claim(self) -> None:
        """Refuse unless this array may be written."""
        memory = self.memory.root()
        claim(memory.birth, memory.shared)
        if memory.is_lent:
            raise Refusal(
                "This array is changed after being put in a list or reshaped, which copied it.\n"
                "Use `array.copy()` there, or finish changing it first."
            )

    # ---- Merging ----

    def kind(self) -> object:
        pattern = [(isinstance(axis, Ragged), self.is_ragged and axis is ONE) for axis in self.axes]
        return Tensor, self.dtype, self.cls, *pattern

    def layout(self) -> object:
        return self.strides is None, bool(self.memory.root().shared)

    def parts(self) -> Sequence[Any]:
        return self.buffer, self.start, *self.axes, *(self.strides or ())

    def with_parts(self, parts: Sequence[Any]) -> Tensor:
        strides = None if self.strides is None else tuple(parts[2 + self.ndim :])
        axes = tuple(parts[2 : 2 + self.ndim])
        return replace(self, buffer=parts[0], start=parts[1], axes=axes, strides=strides)

    def common(self, other: Tensor) -> tuple[Tensor, Tensor]:
        a, b = replace(self, memory=self.memory.join(other.memory)), other
        same_cut = [axis is ONE for axis in a.axes] == [axis is ONE for axis in b.axes]
        if a.strides is None and b.strides is None and same_cut:
            return a, b
        unknown: Any = (*[Hole(I64)] * (self.ndim - 1), ONE)
        return replace(a, strides=a.strides or unknown), replace(b, strides=b.strides or unknown)

    def laid_out_as(self, form: Tensor) -> Tensor:
        return self if form.strides is None else self.view()


def size_of(axes: Sequence[Axis]) -> Atom:
    """The number of elements under these axes."""
    s = current()
    size: Atom = ONE
    for axis in axes:
        size = (
            s.span(axis.offsets, axis.first, size)
            if isinstance(axis, Ragged)
            else s.mul(size, axis)
        )
    return size


def row_axes(axes: Sequence[Axis], i: Atom) -> tuple[Axis, ...]:
    """The axes of item `i`."""
    s = current()
    inner: list[Axis] = []
    for k, axis in enumerate(axes[1:], 1):
        if isinstance(axis, Ragged):
            first = s.add(axis.first, size_of((i, *axes[1:k])))
            axis = s.span(axis.offsets, first, ONE) if k == 1 else Ragged(axis.offsets, first)
        inner.append(axis)
    return tuple(inner)


def as_length(size: Atom) -> Atom:
    return current().prim("length", size)


def check_size(axes: Sequence[Axis]) -> None:
    """Raise `MemoryError` for a new array whose size would wrap, or could never be held."""
    s = current()
    for k in range(2, len(axes) + 1):
        factor = axes[k - 1]
        if not isinstance(factor, Ragged) and not (isinstance(factor, Const) and factor.value <= 8):
            size = s.size_product(size_of(axes[: k - 1]), factor)
            check(s.prim("le", size, MAX_LENGTH), MemoryError, "the array would be too large")
