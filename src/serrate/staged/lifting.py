"""Lifts a body for one element, or one row, to arrays of any rank. Broadcasting lives here."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from serrate.ir.nodes import ONE, TRUE, ZERO, Atom, Const, Output, const, placeholder
from serrate.ir.types import F64, I64
from serrate.staged.control import carry_on, check, may_catch
from serrate.staged.loops import loop, parallel
from serrate.staged.stage import changed, current
from serrate.staged.tensor import Axis, Ragged, Tensor, as_length, check_size, row_axes, size_of
from serrate.staged.values import Num, Value, as_num, clock

Body = Callable[..., Value]

_ONE_A_ROW = "; for one value a row, reduce with `keepdims=True` or write `values[:, None]`"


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


# ---- Broadcasting ----


def same_size(a: Atom, b: Atom) -> bool:
    """Whether two sizes are known to be equal. Inputs that are equal now are assumed to stay so."""
    s = current()
    inputs = s.frontend.inputs
    while a in s.equal or b in s.equal:
        a, b = s.equal.get(a, a), s.equal.get(b, b)
    if a is not b and (size := inputs.example(a)) is not None and size == inputs.example(b):
        a, b = (b, a) if isinstance(a, Const) else (a, b)
        inputs.specialise(a, b)
        s.equal[a] = b
        return True
    return a is b


def _broadcast_sizes(sizes: Sequence[Atom], mismatch: type[Exception]) -> tuple[Atom, list[Atom]]:
    """The size of a dense axis, and for each operand its step along it: 1, or 0 if it stretches."""
    s = current()
    size: Atom = ONE
    for other in sizes:
        if other is ONE or (size is not ONE and same_size(size, other)):
            continue
        if size is ONE or same_size(size, ONE):
            size = other
        elif not same_size(other, ONE):
            is_same = s.prim("usually", s.prim("eq", size, other))
            fits = s.either(is_same, s.either(*(s.prim("eq", n, 1) for n in (size, other))))
            message = (
                "operands could not be broadcast together: "
                "an axis has {0} items in one and {1} in another"
            )
            check(fits, mismatch, message, size, other)
            fixed = [n for n in (size, other) if isinstance(n, Const)]
            stretches = s.both(s.negate(is_same), s.prim("eq", size, 1))
            size = fixed[0] if fixed else as_length(s.select(stretches, other, size))
    return size, [_step(n, size) for n in sizes]


def _step(size: Atom, wanted: Atom | None = None) -> Atom:
    """1 if an axis runs along with the result's, whose size is `wanted`, or 0 if it stretches."""
    s = current()
    if size is not ONE and wanted is not None and same_size(size, wanted):
        return ONE
    if size is ONE or s.equal.get(size) is ONE:
        return ZERO
    runs_along = s.prim("ne", size, 1) if wanted is None else s.prim("eq", size, wanted)
    return s.cast(runs_along if wanted is None else s.prim("usually", runs_along), I64)


def broadcast_to(value: Value, shape: Sequence[Atom]) -> Tensor:
    """A view of a number or a dense tensor with this shape."""
    s = current()
    tensor = value if isinstance(value, Tensor) else stack(ONE, lambda _: value)
    tensor = with_unit_axes(tensor.view(), range(len(shape) - tensor.ndim))
    extra = tensor.ndim - len(shape)
    assert tensor.strides is not None
    strides = []
    for size, stride, wanted in zip(tensor.shape, tensor.strides, [ONE] * extra + list(shape)):
        if not same_size(size, wanted):
            fits = s.either(s.prim("eq", size, wanted), s.prim("eq", size, 1))
            check(fits, ValueError, "could not broadcast an axis of {0} items to {1}", size, wanted)
        strides.append(s.mul(stride, _step(size, wanted)))
    return replace(tensor, axes=tuple(shape), strides=tuple(strides[extra:]))


def elementwise(body: Body, *operands: Value, mismatch: type[Exception] = ValueError) -> Value:
    """`body` of each element of the operands, which are tensors or single values."""
    s = current()
    tensors = [operand for operand in operands if isinstance(operand, Tensor)]
    if not tensors:
        return body(*operands)
    rank = max(tensor.ndim for tensor in tensors)
    tensors = [with_unit_axes(tensor, range(rank - tensor.ndim)) for tensor in tensors]
    sizes: list[Atom | None] = []  # None for a ragged axis
    steps: list[list[Atom]] = []
    for axes in zip(*(tensor.axes for tensor in tensors)):
        if any(isinstance(axis, Ragged) for axis in axes):
            sizes.append(None)
            steps.append([ONE if isinstance(axis, Ragged) else _step(axis) for axis in axes])
        else:
            size, step = _broadcast_sizes(axes, mismatch)
            sizes.append(size)
            steps.append(step)
    ragged_rank = max((k + 1 for k, size in enumerate(sizes) if size is None), default=0)

    def spans(t: int, k: int) -> bool:
        """Whether operand `t` has the result's axis `k`."""
        if sizes[k] is None:
            return isinstance(tensors[t].axes[k], Ragged)
        return steps[k][t] is ONE or sizes[k] is ONE

    # The result reuses the offsets of an operand that stretches along none of the outer axes.
    model = next(
        (t for t in range(len(tensors)) if all(spans(t, k) for k in range(ragged_rank))), None
    )

    def known_axes(k: int, items: Sequence[Tensor]) -> tuple[Axis, ...] | None:
        if model is None and k < ragged_rank:
            return None
        own = items[model or 0].axes
        return tuple(own[j] if size is None else size for j, size in enumerate(sizes[k:]))

    def level(k: int, items: Sequence[Value]) -> Value:
        if k == rank:
            values = iter(items)
            return body(*(next(values) if isinstance(o, Tensor) else o for o in operands))
        count = sizes[k] or _common_length(
            items, steps[k], [spans(t, k) for t in range(len(items))], model
        )
        axes = known_axes(k, items)

        def item(i: Atom) -> Value:
            with changed(s, row=i if ragged_rank and not k and s.row is None else s.row):
                return level(
                    k + 1, [each.row(s.mul(i, step)) for each, step in zip(items, steps[k])]
                )

        if count is not ONE or axes is None:
            return stack(count, item, axes, [size is None for size in sizes[k + 1 :]])
        value = item(ZERO)
        return replace(value, axes=axes) if isinstance(value, Tensor) else value

    whole = known_axes(0, tensors)
    if whole and not any(tensor.axes == whole for tensor in tensors):
        check_size(whole)
    value = level(0, tensors)
    return value if isinstance(value, Tensor) else stack(ONE, lambda _: value, whole)


def _common_length(
    rows: Sequence[Tensor], steps: Sequence[Atom], is_ragged: Sequence[bool], model: int | None
) -> Atom:
    """The length of one row of a ragged axis. Only a dense axis of 1 stretches to it."""
    s = current()
    length = rows[is_ragged.index(True) if model is None else model].length
    for row, step, ragged in zip(rows, steps, is_ragged):
        fits = s.either(s.prim("eq", row.length, length), s.prim("eq", step, const(0)))
        hint = "" if ragged else _ONE_A_ROW
        if fits is not TRUE:
            message = "row lengths differ: {0} in one operand and {1} in another" + hint
            check(fits, ValueError, message, length, row.length)
    return length
