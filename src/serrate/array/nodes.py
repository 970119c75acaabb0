"""The tree behind an `Array`. Each node is a sequence of `length` items, laid out as in Arrow.

A child is exactly as long as its parent needs: nothing lies before, between or after the rows.
Constructors trust their input. A node is never changed, so trees share nodes freely.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from serrate.array.offsets import Offsets

MAX_DEPTH = 32
"""The most levels, axes and records together, that data from outside may have."""

Bools = NDArray[np.bool_]

Axis = int | Offsets
"""An axis after the first: the size of a dense one, or the offsets of a ragged one."""


@dataclass(frozen=True, slots=True, eq=False)
class Values:
    """Numbers or times, in a buffer that is 1-D, contiguous, aligned and in native byte order."""

    data: NDArray[Any]

    @classmethod
    def borrow(cls, data: NDArray[Any]) -> Values:
        """The elements of such an array, copied only if a kernel could not read them."""
        usable = np.require(data, data.dtype.newbyteorder("="), ["C", "A", "E"])
        return cls(read_only(usable.reshape(-1)))

    @property
    def length(self) -> int:
        return len(self.data)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.borrow, (self.data,)  # a pickle's buffer may be unaligned


class Untyped(Values):
    """What lies under nulls of no type. It counts as `float64` until it meets another type."""

    __slots__ = ()


@dataclass(frozen=True, slots=True, eq=False)
class Ragged:
    """Lists of any length: Arrow's large list."""

    offsets: Offsets
    child: Node

    @property
    def length(self) -> int:
        return self.offsets.rows


@dataclass(frozen=True, slots=True, eq=False)
class Fixed:
    """Lists of `size` items each: a dense axis, and Arrow's fixed-size list."""

    length: int
    size: int
    child: Node


@dataclass(frozen=True, slots=True, eq=False)
class Record:
    """Records, stored as one column a field: Arrow's struct."""

    length: int
    fields: Mapping[str, Node]
    """Often `Deferred`: its keys are free, but reading a value may make that field."""


@dataclass(frozen=True, slots=True, eq=False)
class Text:
    """Strings, as valid UTF-8, or bytes: Arrow's large string and large binary."""

    offsets: Offsets
    data: NDArray[np.uint8]
    is_str: bool

    @property
    def length(self) -> int:
        return self.offsets.rows

    @staticmethod
    def of_arrow(flat: Any) -> Text:
        """Trusted Arrow strings or bytes, ignoring any nulls. The large types are shared."""
        import pyarrow as pa

        is_str = flat.type in (pa.large_string(), pa.string(), pa.string_view())
        if not len(flat):
            return Text(Offsets.uniform(0, 0), np.empty(0, np.uint8), is_str)
        if flat.type != (kind := pa.large_string() if is_str else pa.large_binary()):
            flat = flat.cast(kind)
        _, ends, encoded = flat.buffers()
        bounds = np.frombuffer(ends, np.int64, len(flat) + 1, 8 * flat.offset)
        first = bounds.item(0)
        data = np.frombuffer(encoded or b"", np.uint8)[first : bounds.item(-1)]
        bounds = bounds - first if first or not bounds.flags.aligned else bounds
        return Text(Offsets(bounds), read_only(data), is_str)

    def to_arrow(self, bitmap: Any = None) -> Any:
        import pyarrow as pa

        kind = pa.large_string() if self.is_str else pa.large_binary()
        buffers = [bitmap, pa.py_buffer(self.offsets.array), pa.py_buffer(self.data)]
        return pa.Array.from_buffers(kind, self.length, buffers)


@dataclass(frozen=True, slots=True, eq=False)
class Nullable:
    """Items of which at least one is null. The child has a place for each, and is not `Nullable`.

    What lies under a null is *blank*: a list or string is empty, and the fields of a record and
    the items of a fixed-size list are null too. A number there is arbitrary.
    """

    valid: Bools
    child: Node
    bitmap: Any = None
    """The same mask as Arrow packed it, if it came from there, to hand back without a copy."""

    @property
    def length(self) -> int:
        return len(self.valid)


@dataclass(frozen=True, slots=True, eq=False)
class Opaque:
    """A valid `pyarrow.Array` of any other type, which is moved but not read."""

    data: Any

    @property
    def length(self) -> int:
        return len(self.data)


Leaf = Values | Record | Text | Opaque
Node = Values | Ragged | Fixed | Record | Text | Nullable | Opaque


class Levels(NamedTuple):
    """A node taken apart down to its elements."""

    axes: list[Axis]
    """The axes after the first."""

    masks: list[Bools | None]
    """For each axis, the first too, which of its items are not null. The last is for elements."""

    leaf: Leaf


def levels(node: Node) -> Levels:
    axes: list[Axis] = []
    masks: list[Bools | None] = []
    while True:
        masks.append(node.valid if isinstance(node, Nullable) else None)
        items = unmasked(node)
        if not isinstance(items, Ragged | Fixed):
            return Levels(axes, masks, items)
        axes.append(items.offsets if isinstance(items, Ragged) else items.size)
        node = items.child


def unmasked(node: Node) -> Leaf | Ragged | Fixed:
    return unmasked(node.child) if isinstance(node, Nullable) else node


def with_elements(node: Node, elements: Node) -> Node:
    """The same axes and null rows over other elements, which are null wherever the old ones are."""
    match node:
        case Ragged(offsets, child):
            return Ragged(offsets, with_elements(child, elements))
        case Fixed(length, size, child):
            return Fixed(length, size, with_elements(child, elements))
        case Nullable(valid, Ragged() | Fixed() as child, bitmap):
            return Nullable(valid, with_elements(child, elements), bitmap)
    return elements


def split(node: Node) -> tuple[list[Axis], Leaf | Nullable]:
    """The axes after the first, down to the elements or a level with nulls, and the node there."""
    axes: list[Axis] = []
    while isinstance(node, Ragged | Fixed):
        axes.append(node.offsets if isinstance(node, Ragged) else node.size)
        node = node.child
    return axes, node


def nest(length: int, axes: Sequence[Axis], leaf: Node) -> Node:
    """The inverse of `split`: `length` rows with these axes over `leaf`."""
    if not axes:
        return leaf
    axis = axes[0]
    if isinstance(axis, Offsets):
        return Ragged(axis, nest(axis.total, axes[1:], leaf))
    return Fixed(length, axis, nest(length * axis, axes[1:], leaf))


def dense_view(node: Node) -> NDArray[Any] | None:
    """The node as a read-only NumPy array, if it is `Values` under dense axes."""
    axes, leaf = split(node)
    sizes = [axis for axis in axes if not isinstance(axis, Offsets)]
    if len(sizes) < len(axes) or not isinstance(leaf, Values):
        return None
    return read_only(leaf.data).reshape(node.length, *sizes)


def read_only(data: NDArray[Any]) -> NDArray[Any]:
    """A read-only view, which leaves the flags of `data` alone."""
    view = data.view()
    view.setflags(write=False)
    return view


def check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise ValueError(f"The data is nested more than {MAX_DEPTH} levels deep.")
