"""Reducing an axis above a ragged one: gathers the elements behind each result into a row.

Rows are aligned at their starts. Going down the axes, each item is given the *node* of the result
that it belongs to; a counting sort by node then makes the rows, in time linear in the elements.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from serrate.ir.nodes import ONE, ZERO, Atom, Output
from serrate.ir.types import I64
from serrate.ops.layouts import length_at
from serrate.ops.rows import fold, in_order
from serrate.staged.lifting import packed
from serrate.staged.stage import current
from serrate.staged.tensor import Axis, Ragged, Tensor, as_length, size_of


def _tally(count: Atom, nodes: Atom, owners: Atom, update: Callable[[Atom, Atom], Atom]) -> Atom:
    """Offsets whose lengths come from `update(length so far, item)` for each node's items."""
    s, lengths = current(), fold("each", nodes, lambda _: ZERO)

    def step(i: Atom) -> None:
        node = s.load(owners, i)
        s.store(lengths, node, update(s.load(lengths, node), i))

    in_order(count, step)
    return fold("offsets", nodes, lambda node: s.load(lengths, node))


def _descend(count: Atom, axis: Axis, child: Callable[[Atom, Atom], Atom]) -> Atom:
    """`child(parent, j)` for every item along `axis`, under `count` parents."""

    def children(parent: Atom) -> list[Output]:
        size = length_at(axis, parent)
        return [Output("concat", (fold("each", size, lambda j: child(parent, j)), size))]

    return current().map(count, children)[0]


def _longer(axis: Axis, length: Atom, parent: Atom) -> Atom:
    return current().prim("max", length, length_at(axis, parent))


def regroup(x: Tensor, reduced: Sequence[int], keepdims: bool) -> tuple[Tensor, Tensor, list[Axis]]:
    """A row for each result: its elements, and their positions on a reduced axis; and its axes."""
    s = current()
    owners = positions = fold("each", ONE, lambda _: ZERO)
    shape: list[Axis] = []
    for k, axis in enumerate(x.axes):
        count, nodes = as_length(size_of(x.axes[:k])), size_of(shape)
        kept = axis
        if k not in reduced and isinstance(axis, Ragged):
            kept = Ragged(_tally(count, nodes, owners, partial(_longer, axis)))

        def owner(
            parent: Atom, j: Atom, k: int = k, kept: Axis = kept, owners: Atom = owners
        ) -> Atom:
            node = s.load(owners, parent)
            return node if k in reduced else s.add(size_of([node, kept]), j)

        def position(parent: Atom, j: Atom, k: int = k, positions: Atom = positions) -> Atom:
            return j if k in reduced else s.load(positions, parent)

        owners, positions = _descend(count, axis, owner), _descend(count, axis, position)
        if k not in reduced:
            shape.append(kept if shape else length_at(kept, ZERO))
        elif keepdims:
            shape.append(ONE)
    count, nodes = as_length(size_of(x.axes)), as_length(size_of(shape))
    offsets = _tally(count, nodes, owners, lambda n, _: s.add(n, 1))
    cursors = fold("each", nodes, lambda node: s.span(offsets, ZERO, node))
    sources = (packed(x).buffer, positions)
    targets = (s.alloc(x.dtype, count), s.alloc(I64, count))

    def place(i: Atom) -> None:
        at = s.load(cursors, node := s.load(owners, i))
        s.store(cursors, node, s.add(at, 1))
        for source, target in zip(sources, targets):
            s.store(target, at, s.load(source, i))

    in_order(count, place)
    values, places = (Tensor(target, (nodes, Ragged(offsets))) for target in targets)
    return values, places, shape
