"""The tree behind an `Array`. Each node is a sequence of `length` items, laid out as in Arrow.

A child is exactly as long as its parent needs: nothing lies before, between or after the rows.
Constructors trust their input. A node is never changed, so trees share nodes freely.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from serrate.array.offsets import Offsets

MAX_DEPTH = 32
"""The most levels, axes and records together, that data from outside may have."""

Axis = int | Offsets
"""An axis after the first: the size of a dense one, or the offsets of a ragged one."""


@dataclass(frozen=True, slots=True, eq=False)
class Values:
    """Numbers, in a buffer that is 1-D, contiguous, aligned and in native byte order."""

    data: NDArray[Any]

    @staticmethod
    def borrow(data: NDArray[Any]) -> Values:
        """The elements of any numeric array, copied only if a kernel could not read them."""
        usable = np.require(data, data.dtype.newbyteorder("="), ["C", "A", "E"])
        return Values(read_only(usable.reshape(-1)))

    @property
    def length(self) -> int:
        return len(self.data)

    def __reduce__(self) -> tuple[Any, ...]:
        return Values.borrow, (self.data,)  # a pickle's buffer may be unaligned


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
    fields: dict[str, Node]


@dataclass(frozen=True, slots=True, eq=False)
class Opaque:
    """A valid `pyarrow.Array` of any other type, or with nulls, that is moved but not read."""

    data: Any

    @property
    def length(self) -> int:
        return len(self.data)


Node = Values | Ragged | Fixed | Record | Opaque


def split(node: Node) -> tuple[list[Axis], Values | Record | Opaque]:
    """The axes after the first, and the node under them."""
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
    """The node as a read-only NumPy array, if it holds numbers and has no ragged axis."""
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
