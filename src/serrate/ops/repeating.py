"""Ops that repeat or reverse the items along an axis."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce

from serrate.ir.nodes import ONE, ZERO, Atom, Const
from serrate.ir.types import MAX_LENGTH
from serrate.ops.filling import integers_of
from serrate.ops.indexing import getitem
from serrate.ops.layouts import (
    as_int64,
    check_items,
    check_room,
    checked_size,
    count_of,
    growing_axis,
    length_at,
    matched,
    ragged_axis,
)
from serrate.ops.moving import at_depth, following, moved, take_rows
from serrate.ops.registry import normal_axes, normal_axis, op
from serrate.ops.structure import flattened, tensor_like
from serrate.staged.control import branch, check, fail
from serrate.staged.convert import array_like
from serrate.staged.lifting import build, copied, indexed, packed, stack, with_unit_axes
from serrate.staged.numbers import to_index
from serrate.staged.stage import current
from serrate.staged.tensor import Axis, Ragged, Tensor, as_length, size_of
from serrate.staged.values import Num, Value, number


def _scaled(name: str, axes: Sequence[Axis], times: Atom) -> Axis:
    """The last of these axes, with each of its rows `times` as long."""
    s, axis = current(), axes[-1]
    if isinstance(axis, Ragged):
        rows = count_of(axes[:-1])
        return growing_axis(name, rows, lambda i: s.size_product(length_at(axis, i), times))
    size = s.size_product(axis, times)
    fits = s.prim("le", size, MAX_LENGTH)
    check(fits, MemoryError, f"{name}: the result would not fit in memory")
    return as_length(size)


@op(
    inputs=["x: T"],
    outputs=["tiled: T"],
    attrs=["T: type", "reps: list(int)"],
    ragged=("x",),
    moves=("x",),
    tensorflow="tile",
)
def tile(x: Value, /, reps: Value) -> Value:
    """Each row of each axis repeated end to end. Short `reps` apply to the last axes."""
    s, x, times = current(), tensor_like(x), integers_of(reps)
    for each in times:
        check(s.prim("le", 0, each), ValueError, "tile: `reps` holds {0}, which is negative", each)
    x = with_unit_axes(x, range(len(times) - x.ndim))
    total = reduce(s.size_product, times, size_of(x.axes))
    check_room("tile", total, x.dtype)
    steps = [(k, each) for k, each in enumerate(times, x.ndim - len(times)) if each is not ONE]
    if not x.is_ragged:
        # An empty result must not pass through a large one, so nothing is copied for it.
        sizes = [ONE] * (x.ndim - len(times)) + times
        axes = [_scaled("tile", [size], each) for size, each in zip(x.shape, sizes)]
        checked_size("tile", axes, x.dtype)
        is_empty = s.prim("eq", total, 0)
        steps = [(k, s.select(is_empty, ZERO, n) if len(steps) > 1 else n) for k, n in steps]
        made = reduce(lambda so_far, step: _tile_axis(so_far, *step), steps, x)
        return made.recut(axes) if steps else copied(x)
    # Inner axes that end up empty are emptied first, so that no step is larger than the result.
    steps = [(k, s.prim("min", each, 1)) for k, each in steps[1:]] + steps
    for k, each in steps:
        if each is ONE:
            continue
        if isinstance(each, Const) or x.axes[k] is ONE:
            x = _tile_axis(x, k, each)
        else:
            x = branch(s.prim("eq", each, 1), partial(packed, x), partial(_tile_axis, x, k, each))
    return x


def _tile_axis(x: Tensor, k: int, times: Atom) -> Tensor:
    s = current()

    def block(item: Tensor) -> Tensor:
        flat = flattened(item)
        # Copies of nothing take no time, however many are asked for.
        count = s.select(s.prim("eq", flat.length, 0), ZERO, times)
        size = s.mul(flat.length, times)
        return Tensor(stack(count, lambda _: flat).buffer, (size,))

    def move(axes: Sequence[Axis], sources: Sequence[Tensor]) -> Tensor:
        # The pieces of the innermost map are copies, not rows, which a recut hides from fusion.
        return (build(axes, k, block, *sources) if k else block(*sources)).recut(axes)

    axes = [*x.axes[:k], _scaled("tile", x.axes[: k + 1], times), *following(x.axes[k + 1 :])]
    return replace(moved("tile", move, axes, [x]), is_serrate=x.is_serrate)


@op(
    inputs=["x: T", "repeats: R"],
    outputs=["repeated: T"],
    attrs=["T: type", "R: type", "axis: int"],
    ragged=("x", "repeats"),
    moves=("x",),
    tensorflow="repeat",
)
def repeat(x: Value, /, repeats: Value, axis: Value = None) -> Value:
    """Each item along `axis` repeated in place. With `axis=None`, `x` is flattened first.

    `repeats` is a number, or has the shape `x.shape[:axis + 1]`, which makes an inner axis ragged.
    A dense array also takes one count for each place along `axis`, as in NumPy.
    """
    s, x, counts = current(), tensor_like(x), array_like(repeats)
    if isinstance(repeats, Tensor) and counts.dtype.is_float:
        fail(TypeError, f"repeat: `repeats` must hold integers, not {counts.dtype.numpy}")
    if axis is None and getattr(counts, "ndim", 0) > 1 and counts.ndim == x.ndim:
        counts = flattened(matched(counts, x.axes, "repeat", "`x` and `repeats`"))
    x, k = (flattened(x), 0) if axis is None else (x, normal_axis(axis, x.ndim))
    if not isinstance(counts, Tensor):
        times = as_int64(counts.atom) if isinstance(counts, Num) else to_index(int(counts))
        is_fine = s.either(s.prim("le", 0, times), s.prim("eq", size_of(x.axes[: k + 1]), 0))
        check(is_fine, ValueError, "repeat: `repeats` is {0}, which is negative", times)
        return at_depth("repeat", x, k + 1, partial(_repeat_evenly, s.prim("max", times, 0)))
    if counts.ndim == 1 and isinstance(size := x.axes[k], Atom):
        return _repeat_places(x, k, size, counts)
    if counts.ndim != k + 1:
        fail(ValueError, f"repeat: `repeats` must be a number or have {k + 1} axes")
    flat = flattened(matched(counts, x.axes[: k + 1], "repeat", "`x` and `repeats`"))
    runs = _runs(x.axes[: k + 1], lambda i: as_int64(flat.row(i).atom))

    def length(row: Atom) -> Atom:
        return s.span(runs.offsets, size_of((row, x.axes[k])), length_at(x.axes[k], row))

    axes = [*x.axes[:k], ragged_axis(count_of(x.axes[:k]), length)]
    return at_depth("repeat", x, k + 1, lambda items: _spread(items, runs).recut(axes))


def _runs(axes: Sequence[Axis], count: Callable[[Atom], Atom]) -> Ragged:
    """A row for each item under `axes`, as long as its count."""
    s, message = current(), "repeat: `repeats` holds {0}, which is negative"
    check_items(
        axes, lambda i: s.prim("le", 0, count(i)), ValueError, message, lambda i: [count(i)]
    )
    return growing_axis("repeat", count_of(axes), count)


def _spread(x: Tensor, runs: Axis) -> Tensor:
    """A row for each element, filled with it."""
    flat = flattened(x)
    axes = [count_of(x.axes), runs]
    checked_size("repeat", axes, x.dtype)

    def run(i: Atom) -> Tensor:
        value = flat.row(i)
        return stack(length_at(runs, i), lambda _: value)

    return stack(count_of(x.axes), run, axes)


def _repeat_evenly(times: Atom, x: Tensor) -> Tensor:
    s = current()
    axes = [*x.axes[:-1], _scaled("repeat", x.axes, times)]
    checked_size("repeat", axes, x.dtype)
    if not isinstance(times, Const):
        times = as_length(s.select(s.prim("eq", size_of(x.axes), 0), ZERO, times))
    return _spread(x, times).recut(axes)


def _repeat_places(x: Tensor, k: int, size: Atom, counts: Tensor) -> Value:
    """Repeat along a dense axis, with one count for each place, or one for them all."""
    s = current()
    is_single = s.prim("eq", counts.length, 1)
    message = f"repeat: `repeats` has {{0}} items, but axis {k} of `x` has {{1}}"
    fits = s.either(is_single, s.prim("eq", counts.length, size))
    check(fits, ValueError, message, counts.length, size)
    runs = _runs([size], lambda i: as_int64(counts.row(s.select(is_single, ZERO, i)).atom))
    total = as_length(size_of([size, runs]))
    checked_size("repeat", [*x.axes[:k], total], x.dtype)

    def arrange(items: Tensor) -> Tensor:
        def row(values: Tensor) -> Tensor:
            return _spread(values, runs).recut([total])

        return build([*items.axes[:k], total], k, row, items) if k else row(items)

    return at_depth("repeat", x, k + 1, arrange)


@op(
    inputs=["x: T"],
    outputs=["flipped: T"],
    attrs=["T: type", "axis: list(int)"],
    ragged=("x",),
    per="axis",
    moves=("x",),
    tensorflow="reverse",
)
def flip(x: Value, /, axis: Value = None) -> Value:
    """`x` with each row along `axis` reversed. It takes several axes; None is all of them."""
    x = array_like(x)
    rank = getattr(x, "ndim", 0)
    given = None if axis is None else tuple(number(k, int) for k in integers_of(axis))
    axes = normal_axes(given, rank)
    if not isinstance(x, Tensor):
        return x
    if not x.is_ragged:
        return getitem(x, tuple(slice(None, None, -1 if k in axes else None) for k in range(rank)))
    if len(axes) == rank:
        return _flip_all(x)
    for k in axes:
        if k:
            x = at_depth("flip", x, k + 1, _flip_last)
        else:
            x = take_rows("flip", x, x.length, partial(_from_end, x.length))
    return x


def _from_end(length: Atom, i: Atom) -> Atom:
    return current().sub(current().sub(length, 1), i)


def _flip_last(x: Tensor) -> Tensor:
    def reversed_(row: Tensor) -> Tensor:
        return indexed(row.axes, 1, lambda index: row.row(_from_end(row.length, index[0])))

    return build(x.axes, x.ndim - 1, reversed_, x) if x.ndim > 1 else reversed_(x)


def _flip_all(x: Tensor) -> Tensor:
    """Reversing every axis reverses the elements, and the lengths at each level."""

    def reversed_(k: int, axis: Axis) -> Axis:
        if not isinstance(axis, Ragged):
            return axis
        rows = count_of(x.axes[:k])
        return ragged_axis(rows, lambda i: length_at(axis, _from_end(rows, i)))

    return _flip_last(flattened(x)).recut([reversed_(k, axis) for k, axis in enumerate(x.axes)])
