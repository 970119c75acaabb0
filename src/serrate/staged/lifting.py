"""Lifts a body for one element, or one row, to arrays of any rank."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from serrate.ir.nodes import ONE, ZERO, Atom, Output, placeholder
from serrate.ir.types import F64
from serrate.staged.control import carry_on, may_catch
from serrate.staged.loops import loop, parallel
from serrate.staged.stage import changed, current
from serrate.staged.tensor import Axis, Ragged, Tensor, row_axes, size_of
from serrate.staged.values import Num, Value, as_num, clock

Body = Callable[..., Value]


def stack_many(
    count: Atom,
    body: Callable[[Atom], Sequence[Value]],
    axes: Sequence[Axis] | None = None,
    ragged: Sequence[bool] = (),
) -> list[Tensor] | None:
    """For each number or tensor that `body(i)` returns, the tensor of them all.

    `axes` are those of the results, if known. Otherwise an inner axis is ragged if its size
    varies, or `ragged` says so. Returns None if the body always fails.
    """
    s = current()
    depth = len(s.scopes)
    rows: list[Value] = []
    varying: list[list[int]] = []  # for each result, the inner axes that need offsets

    def varies(k: int, axis: Axis) -> bool:
        return isinstance(axis, Ragged) or s.depth(axis) >= depth or any(ragged[k : k + 1])

    def outputs(i: Atom) -> list[Output]:
        rows.extend(packed(row) if isinstance(row, Tensor) else as_num(row) for row in body(i))
        collected = []
        for row in rows:
            inner = row.axes if isinstance(row, Tensor) and axes is None else ()
            varying.append([k for k, axis in enumerate(inner) if varies(k, axis)])
            if isinstance(row, Num):
                collected.append(Output("each", (row.atom,)))
            else:
                collected.append(Output("concat", (row.buffer, size_of(row.axes))))
            collected += [_lengths_output(inner, k) for k in varying[-1]]
        return collected

    handlers = s.handlers
    if may_catch():  # nothing can jump out of a map, so a loop looks for the exception first
        with changed(s, floor=next(clock)):
            loop(count, body)
        carry_on()
        handlers = []
    with changed(s, handlers=handlers):
        made = parallel(count, outputs)
    if made is None:
        return None
    results, tensors = iter(made), []
    for row, needs_offsets in zip(rows, varying):
        buffer, inner = next(results), row.axes if isinstance(row, Tensor) else ()
        found: list[Axis] = [count]
        for k, axis in enumerate(inner if axes is None else ()):
            found.append(_offsets(next(results), found) if k in needs_offsets else axis)
        tensor = Tensor(buffer, tuple(found if axes is None else axes))
        miscut = count is ONE or any(inner[k] is ONE for k in needs_offsets)
        tensors.append(tensor.recut(tensor.axes) if miscut and inner else tensor)
    return tensors


def _lengths_output(axes: Sequence[Axis], k: int) -> Output:
    """The lengths of axis `k` of one row, for the offsets of all rows."""
    s, axis = current(), axes[k]
    if k == 0:
        assert not isinstance(axis, Ragged)
        return Output("offsets", (axis,))

    def length(j: Atom) -> list[Output]:
        size = s.span(axis.offsets, s.add(axis.first, j), ONE) if isinstance(axis, Ragged) else axis
        return [Output("each", (size,))]

    return Output("concat", (s.map(size_of(axes[:k]), length)[0], size_of(axes[:k])))


def _offsets(collected: Atom, outer: Sequence[Axis]) -> Ragged:
    s = current()
    if len(outer) == 1:
        return Ragged(collected)
    return Ragged(s.map(size_of(outer), lambda j: [Output("offsets", (s.load(collected, j),))])[0])


def stack(
    count: Atom,
    body: Callable[[Atom], Value],
    axes: Sequence[Axis] | None = None,
    ragged: Sequence[bool] = (),
) -> Tensor:
    made = stack_many(count, lambda i: [body(i)], axes, ragged)
    # If the body always fails, there is a result only when there are no rows.
    return made[0] if made else Tensor(placeholder(F64.buffer), tuple(axes or (count,)))


def build(axes: Sequence[Axis], depth: int, leaf: Body, *operands: Tensor) -> Tensor:
    """The tensor with `axes` whose items `depth` levels down are `leaf` of the operands' items."""
    return indexed(axes, depth, lambda _, *items: leaf(*items), *operands)


def indexed(axes: Sequence[Axis], depth: int, leaf: Body, *operands: Tensor) -> Tensor:
    """`build`, with the tuple of an item's indices as the first argument of `leaf`."""
    s, is_ragged = current(), any(isinstance(axis, Ragged) for axis in axes)

    def level(axes: Sequence[Axis], index: tuple[Atom, ...], items: Sequence[Value]) -> Value:
        if len(index) == depth:
            value = leaf(index, *items)
            is_single = isinstance(value, Tensor) and all(axis is ONE for axis in value.axes)
            return only_element(value) if is_single else value

        def item(i: Atom) -> Value:
            names_row = is_ragged and not index and s.row is None
            with changed(s, row=i if names_row else s.row):
                return level(row_axes(axes, i), (*index, i), [each.row(i) for each in items])

        count = axes[0]
        assert not isinstance(count, Ragged)
        if count is not ONE:
            return stack(count, item, axes)
        value = item(ZERO)
        return replace(packed(value), axes=tuple(axes)) if isinstance(value, Tensor) else value

    value = level(axes, (), operands)
    return value if isinstance(value, Tensor) else stack(ONE, lambda _: value, axes)


def only_element(tensor: Tensor) -> Value:
    value: Value = tensor
    while isinstance(value, Tensor):
        value = value.row(ZERO)
    return value


def copied(tensor: Tensor) -> Tensor:
    return build(tensor.axes, tensor.ndim, lambda value: value, tensor)


def packed(tensor: Tensor) -> Tensor:
    """`tensor` in row-major order. It is a copy only if it has to be."""
    if tensor.strides is None:
        return tensor
    if tensor.strides == replace(tensor, strides=None).view().strides:
        return tensor.recut(tensor.axes, tensor.start)
    return replace(copied(tensor), is_serrate=tensor.is_serrate)


def with_unit_axes(tensor: Tensor, positions: Sequence[int]) -> Tensor:
    """`tensor` with an axis of 1 at each of these positions of the result."""
    axes, strides = list(tensor.axes), list(tensor.strides or ())
    for position in sorted(positions):
        axes.insert(position, ONE)
        strides.insert(position, ZERO)
    return replace(tensor, axes=tuple(axes), strides=tensor.strides and tuple(strides))
