"""Matches the axes of several operands by NumPy's rules, extended to ragged axes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from serrate.ir.nodes import ONE, TRUE, ZERO, Atom, Const, const
from serrate.ir.types import I64
from serrate.staged.control import check
from serrate.staged.lifting import Body, stack, with_unit_axes
from serrate.staged.stage import changed, current
from serrate.staged.tensor import Axis, Ragged, Tensor, as_length, check_size
from serrate.staged.values import Value

_ONE_A_ROW = "; for one value a row, reduce with `keepdims=True` or write `values[:, None]`"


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
