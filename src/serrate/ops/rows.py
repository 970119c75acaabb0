"""Lifts a body for one row along an axis of an array, and what such bodies are written with."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from serrate.ir.nodes import ONE, TRUE, ZERO, Atom, Output, Store
from serrate.ops.layouts import check_axis, count_of, growing_axis, length_at
from serrate.ops.registry import normal_axis
from serrate.ops.structure import flattened, tensor_like, transposed
from serrate.staged.control import fail
from serrate.staged.convert import array_like
from serrate.staged.lifting import copied, only_element, packed, stack, stack_many, with_unit_axes
from serrate.staged.numbers import static
from serrate.staged.stage import changed, current
from serrate.staged.tensor import Axis, Ragged, Tensor, row_axes
from serrate.staged.values import Value, as_num, number

# ---- Within a row ----


def at(row: Tensor, j: Atom) -> Atom:
    """Element `j`, which must be in range."""
    return as_num(row.row(j)).atom


def put(buffer: Atom, j: Atom, value: Atom) -> None:
    """Write to a buffer of the op's own. Nothing else sees it, so the op still counts as pure."""
    current().emit(Store(), [buffer, j, value])


def tabulate(count: Atom, item: Callable[[Atom], Atom]) -> Tensor:
    return Tensor(current().map(count, lambda j: [Output("each", (item(j),))])[0], (count,))


def fold(kind: str, count: Atom, term: Callable[[Atom], Atom]) -> Atom:
    return current().map(count, lambda j: [Output(kind, (term(j),))])[0]


def in_order(count: Atom, step: Callable[[Atom], object]) -> None:
    def trip(j: Atom) -> list[Atom]:
        step(j)
        return [TRUE]

    current().loop(count, [], trip)


def when(condition: Atom, action: Callable[[], object]) -> None:
    def arm() -> list[Atom]:
        action()
        return []

    current().branch(condition, arm)


# ---- Choosing the axis ----


def row_axis(name: str, x: Value, axis: Value) -> tuple[Tensor, int]:
    """The operand and the position of its axis, below which all is dense. None flattens."""
    x = array_like(x)
    if static(axis, "An axis") is None:
        return flattened(tensor_like(x)), 0
    k = normal_axis(axis, getattr(x, "ndim", 0))
    check_row_axis(name, x, k)
    return x, k


def check_row_axis(name: str, x: Tensor, k: int) -> None:
    last = max((j for j, axis in enumerate(x.axes) if isinstance(axis, Ragged)), default=0)
    if k < last:
        fail(ValueError, f"{name}: `axis` must be the last ragged axis, {last}, or later, not {k}")


def resized(name: str, x: Tensor, k: int, length: Callable[[Atom], Atom]) -> tuple[Axis, ...]:
    """The axes of `x`, with each row along axis `k` given a `length` made from its own."""
    axis = x.axes[k]
    if isinstance(axis, Ragged):
        axis = growing_axis(name, count_of(x.axes[:k]), lambda i: length(length_at(x.axes[k], i)))
    else:
        axis = length(axis)
    return (*x.axes[:k], axis, *x.axes[k + 1 :])


# ---- Lifting ----


def each_row(
    depth: int,
    body: Callable[..., Sequence[Value]],
    operands: Sequence[Tensor],
    axes: Sequence[Axis] | None,
    kinds: Sequence[bool] = (),
) -> list[Value]:
    """Stack what `body(axes of a result's item, *items)` makes of the items `depth` levels down.

    The operands match down to there. If the results' `axes` are not known ahead, `kinds` says
    which of them are ragged.
    """
    s, is_ragged = current(), any(x.is_ragged for x in operands)

    def level(k: int, axes: Sequence[Axis] | None, items: Sequence[Value]) -> list[Value]:
        if k == depth:
            return list(body(axes, *items))

        def item(i: Atom) -> list[Value]:
            with changed(s, row=i if is_ragged and not k and s.row is None else s.row):
                # A schedule follows the first lengths that it sees, which should be the operand's.
                rows = [x.row(i) for x in items]
                made = level(k + 1, axes and row_axes(axes, i), rows)
            return [only_element(v) if axes and _is_single(v) else v for v in made]

        count = items[0].length
        if count is ONE and axes:
            return [
                replace(packed(v), axes=tuple(axes)) if isinstance(v, Tensor) else _alone(v, axes)
                for v in item(ZERO)
            ]
        made = stack_many(count, item, axes, kinds[k + 1 :])
        assert made is not None
        return list(made)

    return level(0, axes, operands)


def _is_single(value: Value) -> bool:
    return isinstance(value, Tensor) and all(axis is ONE for axis in value.axes)


def _alone(value: Value, axes: Sequence[Axis]) -> Tensor:
    return stack(ONE, lambda _: value, axes)


def check_same_rows(what: str, a: Tensor, b: Tensor, depth: int) -> None:
    """Raise `ValueError` unless the first `depth` axes have equal lengths throughout."""
    for k in range(depth):
        message = f"{what} differ in length along axis {k}: {{0}} and {{1}}"
        check_axis(a.axes[:k], a.axes[k], b.axes[k], message)


def along(
    x: Tensor, k: int, body: Callable[[Tensor, Atom], Tensor], axes: Sequence[Axis] | None = None
) -> Value:
    """Replace each row along axis `k` by `body(row, new length)`. The result has these `axes`."""

    def block(shape: Sequence[Atom], item: Tensor) -> list[Value]:
        if item.ndim == 1:
            return [body(item, shape[0])]
        last = item.ndim - 1
        columns = transposed(item, [*range(1, item.ndim), 0])
        (made,) = each_row(last, block, [columns], [*shape[1:], shape[0]])
        return [copied(transposed(made, [last, *range(last)]))]

    return each_row(k, block, [x], axes or x.axes)[0]


def reduced_along(x: Tensor, k: int, body: Callable[[Tensor], Atom]) -> Value:
    """Replace each row along axis `k` by one number."""

    def block(shape: Sequence[Atom], item: Tensor) -> list[Value]:
        if item.ndim == 1:
            return [number(body(item))]
        return each_row(item.ndim - 1, block, [transposed(item, [*range(1, item.ndim), 0])], shape)

    return each_row(k, block, [x], (*x.axes[:k], *x.axes[k + 1 :]))[0]


def with_kept_axes(result: Value, positions: Sequence[int]) -> Value:
    """A reduction's result, with an axis of 1 for each that it removed."""
    if isinstance(result, Tensor):
        return with_unit_axes(result, positions)
    return _alone(result, [ONE] * len(positions)) if positions else result
