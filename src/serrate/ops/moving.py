"""Copies whole items, ragged or not, to new places.

The lengths on each ragged axis are moved first, just as the elements will be. So the size of the
result is known, and checked, before it is filled.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from serrate.ir.nodes import ONE, Atom
from serrate.ir.types import I64
from serrate.ops.layouts import checked_size, count_of, growing_axis
from serrate.ops.structure import flattened, merged
from serrate.staged.lifting import build, copied, indexed, packed
from serrate.staged.stage import current
from serrate.staged.tensor import Axis, Ragged, Tensor, row_axes, size_of
from serrate.staged.values import Value, number

# Given the axes of a result and arrays to take from, makes it. It must never read an element.
Move = Callable[[Sequence[Axis], Sequence[Tensor]], Tensor]


def lengths_along(x: Tensor, k: int) -> Tensor:
    return build(x.axes[:k], k, lambda row: number(row.length), x)


def moved(name: str, move: Move, known: Sequence[Axis | None], sources: Sequence[Tensor]) -> Tensor:
    """`move` of the sources. An axis that is None is ragged, with lengths that follow the items."""
    axes: list[Axis] = []
    for k, axis in enumerate(known):
        if axis is None:
            rows = checked_size(name, axes, I64)
            lengths = flattened(move(axes, [lengths_along(x, k) for x in sources]))
            axis = _axis_of(name, axes[0] if k == 1 else rows, lengths)  # type: ignore[arg-type]
        axes.append(axis)
    checked_size(name, axes, max((x.dtype for x in sources), key=lambda dtype: dtype.size))
    return move(axes, sources)


def _axis_of(name: str, rows: Atom, lengths: Tensor) -> Ragged:
    return growing_axis(name, rows, lambda i: lengths.row(i).atom)


def following(axes: Sequence[Axis]) -> list[Axis | None]:
    """These axes as `moved` takes them, for items that keep their shapes."""
    return [None if isinstance(axis, Ragged) else axis for axis in axes]


def fill_rows(axes: Sequence[Axis], row: Callable[[Atom], Value]) -> Tensor:
    """The new array with `axes` whose item `i` has the elements of `row(i)`."""

    def item(index: Sequence[Atom]) -> Value:
        given = row(index[0])
        if not isinstance(given, Tensor):
            return given
        if axes[0] is ONE:  # there is then no map to make the copy
            given = copied(given)
        return packed(given).recut([size_of(row_axes(axes, index[0]))])

    return indexed(axes, 1, item)


def take_rows(name: str, x: Tensor, count: Atom, source: Callable[[Atom], Atom]) -> Tensor:
    """The array whose item `i` is `x[source(i)]`, which must be in range."""

    def move(axes: Sequence[Axis], sources: Sequence[Tensor]) -> Tensor:
        return fill_rows(axes, lambda i: sources[0].row(source(i)))

    return moved(name, move, [count, *following(x.axes[1:])], [x])


def take_nested(name: str, x: Tensor, places: Tensor) -> Tensor:
    """`x[places]`, for places that are in range and not negative."""
    flat = flattened(places)
    items = take_rows(name, x, flat.length, lambda i: flat.row(i).atom)
    return items if places.ndim == 1 else items.recut([*places.axes, *items.axes[1:]])


def flat_place(axes: Sequence[Axis], index: Sequence[Atom]) -> Atom:
    """Where the item at `index` lies among all those at its depth."""
    place = index[0]
    for axis, i in zip(axes[1:], index[1:]):
        place = current().add(size_of((place, axis)), i)
    return place


def places_of(axes: Sequence[Axis]) -> Tensor:
    """The array with these axes that counts up from 0."""
    return indexed(axes, len(axes), lambda index: number(flat_place(axes, index)))


def at_depth(name: str, x: Tensor, depth: int, arrange: Callable[[Tensor], Value]) -> Value:
    """Rearrange the items `depth` levels down as `arrange` does the elements of an array."""
    if depth == x.ndim:
        return arrange(x)
    items = replace(merged(x, depth), axes=(count_of(x.axes[:depth]), *x.axes[depth:]))
    return take_nested(name, items, arrange(places_of(x.axes[:depth])))
