"""Reductions over the items that share an id.

The items are cut into blocks, each block is folded in order into a table of its own, and the
tables are folded in order. The cuts depend only on sizes, so threads never change a result.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from serrate.ir.nodes import ONE, TRUE, ZERO, Atom, Output, const
from serrate.ir.prims import fold_identity
from serrate.ir.types import BOOL, F64, I64, Scalar
from serrate.ops.elementwise import extreme
from serrate.ops.layouts import (
    as_int64,
    blaming,
    check_items,
    checked_size,
    count_of,
    integers,
    kinds_of,
    length_at,
    matched,
    ragged_axis,
)
from serrate.ops.registry import op
from serrate.ops.structure import flattened, tensor_like
from serrate.staged.control import check, fail
from serrate.staged.convert import array_like
from serrate.staged.lifting import copied, packed, stack, with_unit_axes
from serrate.staged.numbers import to_index
from serrate.staged.stage import current
from serrate.staged.tensor import Axis, Ragged, Tensor, as_length, size_of
from serrate.staged.values import Value, number

Lookup = Callable[[Atom], Atom]

_MOST_BLOCKS = 16
_BLOCK = 1 << 16  # the fewest elements that are worth a table
_ELEMENTS_A_SLOT = 4  # so that the tables cost little beside the elements


def _combine(kind: str, a: Atom, b: Atom) -> Atom:
    if a.type is BOOL:
        return current().prim("or" if kind in ("add", "max") else "and", a, b)
    return extreme(kind, a, b) if kind in ("min", "max") else current().prim(kind, a, b)


def _scatter(
    kind: str,
    type_: Scalar,
    source: Sequence[Axis],
    target: Sequence[Axis],
    owner: Lookup,
    value: Lookup,
) -> Lookup:
    """Fold item `i` of `source` into item `owner(i)` of `target`, or nowhere if there is none.

    Only the first inner axis may be ragged. `value` and the result take flat positions.
    """
    s, count, size = current(), count_of(source[:1]), as_length(size_of(target))
    worth = s.prim("max", s.mul(size, _ELEMENTS_A_SLOT), _BLOCK)
    blocks = s.prim("min", s.prim("floordiv", size_of(source), worth), _MOST_BLOCKS)
    blocks = as_length(s.prim("max", blocks, 1))
    identity = const(kind in ("mul", "min") if type_ is BOOL else fold_identity(kind, type_), type_)

    def start(block: Atom) -> Atom:
        return s.prim("floordiv", s.mul(count, block), blocks)

    # As offsets, the cuts tell the scheduler how much work each block is.
    cuts = ragged_axis(blocks, lambda block: s.sub(start(s.add(block, 1)), start(block)))

    def fold_block(block: Atom) -> list[Output]:
        first, items = size_of((block, cuts)), length_at(cuts, block)
        table = s.alloc(type_, s.add(size, 1))  # the last slot takes what is dropped
        s.map(s.add(size, 1), lambda j: s.store(table, j, identity))

        def update(place: Atom, i: Atom) -> None:
            s.store(table, place, _combine(kind, s.load(table, place), s.cast(value(i), type_)))

        def item(j: Atom) -> list[Atom]:
            to = owner(i := s.add(first, j))
            is_dropped = s.negate(s.prim("in_range", to, count_of(target[:1])))
            if len(source) == 1:
                update(s.select(is_dropped, size, to), i)
                return [TRUE]
            at = size_of((i, *source[1:]))
            place = size_of((s.select(is_dropped, ZERO, to), *target[1:]))
            width = size_of((length_at(source[1], i), *source[2:]))
            s.map(
                s.select(is_dropped, ZERO, width), lambda k: update(s.add(place, k), s.add(at, k))
            )
            return [TRUE]

        s.loop(items, [], item)
        return [Output("concat", (table, size))]

    (tables,) = s.map(blocks, fold_block)

    def total(place: Atom) -> Atom:
        def step(block: Atom, so_far: Atom) -> list[Atom]:
            found = s.load(tables, s.add(s.mul(s.add(block, 1), size), place))
            return [TRUE, _combine(kind, so_far, found)]

        return s.loop(s.sub(blocks, 1), [s.load(tables, place)], step)[0]

    return total


def _children(count: Atom, axis: Axis, kept: Axis, owner: Lookup) -> Lookup:
    """The owner of each item one level down. Rows are aligned at their starts."""
    s = current()

    def row(i: Atom) -> Tensor:
        is_dropped, first = s.prim("lt", owner(i), 0), size_of((s.prim("max", owner(i), 0), kept))
        return stack(
            length_at(axis, i), lambda j: number(s.select(is_dropped, -1, s.add(first, j)))
        )

    owners = flattened(stack(count, row, [count, axis]))
    return lambda i: owners.row(i).atom


def _longest(count: Atom, axis: Axis, nodes: Atom, owner: Lookup) -> Ragged:
    """The axis whose rows are each as long as the longest that goes into it."""
    most = _scatter("max", I64, [count], [nodes], owner, lambda i: length_at(axis, i))
    return ragged_axis(nodes, lambda node: current().prim("max", most(node), 0))


def _operands(name: str, data: Value, ids: Value, segments: Value) -> tuple[Tensor, Tensor, Atom]:
    """The data, ids that match its leading axes and are in range, and the number of segments."""
    s, data, ids = current(), array_like(data), array_like(ids)
    if not isinstance(ids, Tensor):
        data = with_unit_axes(data, [0]) if isinstance(data, Tensor) else tensor_like(data)
    ids = integers(tensor_like(ids), name, "segment_ids")
    if not isinstance(data, Tensor) or ids.ndim > data.ndim:
        fail(ValueError, f"{name}: `segment_ids` has more axes than `data`")
    ids = matched(ids, data.axes[: ids.ndim], name, "`data` and `segment_ids`")
    if any(isinstance(axis, Ragged) for axis in data.axes[ids.ndim :]):
        ids = copied(ids)  # they decide the rows' lengths, so they must not change meanwhile
    with blaming(name, "num_segments"):
        count = to_index(segments)
        check(s.prim("le", 0, count), ValueError, "{0} is negative", count)
    checked_size(name, [count], I64)
    flat = flattened(ids)
    check_items(
        ids.axes,
        lambda i: s.prim("lt", as_int64(flat.row(i).atom), count),
        IndexError,
        f"{name}: `segment_ids` holds {{0}}, but there are {{1}} segments",
        lambda i: [flat.row(i).atom, count],
    )
    return packed(data), ids, as_length(count)


def _reduce(
    name: str,
    kind: str,
    data: Value,
    ids: Value,
    segments: Value,
    divisor: Lookup | None = None,
) -> Tensor:
    """Fold by `kind`, then divide each result by `divisor` of how many went into it."""
    s, (x, ids, nodes) = current(), _operands(name, data, ids, segments)
    flat, depth = flattened(ids), ids.ndim

    def given(i: Atom) -> Atom:
        return as_int64(flat.row(i).atom)

    owner: Lookup = given
    last = max(
        (k for k in range(depth, x.ndim) if isinstance(x.axes[k], Ragged)), default=depth - 1
    )
    shape: list[Axis] = [nodes]
    source: list[Axis] = [count_of(x.axes[:depth])]
    target: list[Axis] = [nodes]
    for k in range(depth, last + 1):
        count, axis, nodes = count_of(x.axes[:k]), x.axes[k], checked_size(name, shape, I64)
        kept = _longest(count, axis, nodes, owner) if any(kinds_of([axis])) else axis
        shape.append(kept)
        source, target = [count, axis], [nodes, kept]
        if k < last:
            owner = _children(count, axis, kept, owner)
    dense = x.axes[last + 1 :]
    result = F64 if divisor and not x.dtype.is_float else x.dtype
    wide = F64 if kind == "add" and result.is_float else result
    checked_size(name, [*shape, *dense], wide)
    total = _scatter(
        kind, wide, [*source, *dense], [*target, *dense], owner, lambda i: s.load(x.buffer, i)
    )
    tally = divisor and _scatter("add", I64, source, target, owner, lambda _: ONE)
    width = count_of(dense)

    def results(i: Atom) -> Value:
        scale = divisor(s.cast(tally(i), F64)) if divisor and tally else None

        def one(j: Atom) -> Value:
            found = total(s.add(s.mul(i, width), j))
            return number(s.cast(s.prim("div", found, scale) if scale else found, result))

        return stack(width, one) if dense else one(ZERO)

    return stack(count_of(shape), results).recut([*shape, *dense])


def _specs(name: str, output: str = "T") -> dict[str, Any]:
    return {
        "inputs": ["data: T", "segment_ids: I"],
        "outputs": [f"segments: {output}"],
        "attrs": ["T: type", "I: type", "num_segments: int >= 0"]
        + ["U: {float32, float64}"] * (output == "U"),
        "ragged": ("data", "segment_ids"),
        "tensorflow": f"math.unsorted_segment_{name}",
    }


@op(**_specs("sum"))
def segment_sum(data: Value, segment_ids: Value, num_segments: Value) -> Value:
    """The sum of the items of `data` that have each id, in the dtype of `data`.

    `segment_ids` matches the leading axes of `data`, and is in any order. A negative id drops its
    item. The shape is `(num_segments,) + data.shape[segment_ids.ndim:]`, with ragged rows aligned
    at their starts. An empty segment gives 0.
    """
    return _reduce("segment_sum", "add", data, segment_ids, num_segments)


@op(**_specs("prod"))
def segment_prod(data: Value, segment_ids: Value, num_segments: Value) -> Value:
    """The product of each segment, as in `segment_sum`. An empty one gives 1."""
    return _reduce("segment_prod", "mul", data, segment_ids, num_segments)


@op(**_specs("min"))
def segment_min(data: Value, segment_ids: Value, num_segments: Value) -> Value:
    """The least of each segment, as in `segment_sum`. NaN wins; none gives the greatest number."""
    return _reduce("segment_min", "min", data, segment_ids, num_segments)


@op(**_specs("max"))
def segment_max(data: Value, segment_ids: Value, num_segments: Value) -> Value:
    """The greatest of each segment, as in `segment_sum`. NaN wins; none gives the least number."""
    return _reduce("segment_max", "max", data, segment_ids, num_segments)


@op(**_specs("mean", "U"))
def segment_mean(data: Value, segment_ids: Value, num_segments: Value) -> Value:
    """The mean of each segment, as in `segment_sum`: float64 for integers, and NaN of nothing."""
    return _reduce("segment_mean", "add", data, segment_ids, num_segments, lambda count: count)


@op(**_specs("sqrt_n", "U"))
def segment_sqrt_n(data: Value, segment_ids: Value, num_segments: Value) -> Value:
    """The sum of each segment over the square root of its count, with the dtype of the mean."""

    def root(count: Atom) -> Atom:
        return current().prim("sqrt", count)

    return _reduce("segment_sqrt_n", "add", data, segment_ids, num_segments, root)
