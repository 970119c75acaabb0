"""Ops that make one array out of several."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from serrate.errors import Refusal
from serrate.ir.nodes import ONE, ZERO, Atom, Output, element
from serrate.ir.types import BOOL, Scalar
from serrate.ops.checking import is_mixed_list
from serrate.ops.layouts import check_axis, count_of, kinds_of, length_at, matched, ragged_axis
from serrate.ops.moving import fill_rows, moved
from serrate.ops.promotion import common_type
from serrate.ops.registry import normal_axis, op, scalar_type
from serrate.ops.structure import expand_dims, flattened, tensor_like, transposed
from serrate.staged import lists, sequences
from serrate.staged.control import branch, check, fail, split
from serrate.staged.convert import array_like, cast
from serrate.staged.lifting import build, copied, stack_many
from serrate.staged.schema import Schema
from serrate.staged.stage import current
from serrate.staged.tensor import Axis, Ragged, Tensor, as_length, size_of
from serrate.staged.values import Value, number

Shaper = Callable[[Value], Value]  # from an operand to the array that is joined


@op(
    inputs=["xs: N * T"],
    outputs=["joined: T"],
    attrs=["N: int >= 1", "T: type", "axis: int = 0"],
    ragged=("xs",),
    moves=("xs",),
    tensorflow="concat",
    awkward="concatenate",
)
def concatenate(xs: Value, /, axis: Value = 0, *, dtype: Value = None) -> Value:
    """The arrays joined along `axis`, row by row. With `axis=None` they are flattened first.

    Earlier axes must match. An axis is ragged if it is in any input, and dense sizes after `axis`
    must agree. Dtypes promote.
    """
    if axis is None:
        return join("concatenate", xs, lambda x: flattened(tensor_like(x)), 0, dtype)
    return join("concatenate", xs, array_like, axis, dtype)


@op(
    inputs=["xs: N * T"],
    outputs=["stacked: T"],
    attrs=["N: int >= 1", "T: type", "axis: int = 0"],
    ragged=("xs",),
    moves=("xs",),
    tensorflow="stack",
)
def stack(xs: Value, /, axis: Value = 0, *, dtype: Value = None) -> Value:
    """The arrays joined along a new dense axis.

    With `axis=0` and a ragged input the old first axis becomes ragged, so row counts may differ.
    """

    def shaped(given: Value) -> Value:
        x = expand_dims(given, normal_axis(axis, getattr(array_like(given), "ndim", 0) + 1))
        if not (x.is_ragged and normal_axis(axis, x.ndim) == 0):
            return x
        return x.recut([ONE, ragged_axis(ONE, lambda _: x.axes[1]), *x.axes[2:]])

    return join("stack", xs, shaped, axis, dtype)


def join(name: str, xs: Value, shaped: Shaper, axis: Value, dtype: Value = None) -> Value:
    """Concatenate `shaped(x)` for each of `xs`, whose number may depend on the data."""
    if not (isinstance(xs, tuple | Tensor) or lists.is_list(xs)):
        fail(TypeError, f"{name}: the arrays `xs` must be in a list or a tuple")
    if isinstance(xs, Tensor) and xs.is_ragged:
        raise Refusal("`xs` must be a list or a tuple.\nTo join an array's rows, use `sr.flatten`.")
    message = f"{name}: `xs` needs at least one array"
    check(current().prim("ne", sequences.length(xs), 0), ValueError, message)

    def part(given: Value) -> Tensor:
        x = shaped(given)
        if not isinstance(x, Tensor):
            fail(ValueError, f"{name}: `xs` holds a number, which has no axis to join along")
        return x

    if (items := lists.known_items(xs)) is None:
        return _join_any_number(name, xs, part, axis, dtype)
    items = tuple(array_like(item) if is_mixed_list(item) else item for item in items)
    return split(lambda *cases: _join(name, [part(x) for x in cases], axis, dtype), *items)


def _joined_type(name: str, natural: Scalar, dtype: Value) -> Scalar:
    type_ = natural if dtype is None else scalar_type(dtype)
    if not np.can_cast(natural.numpy, type_.numpy, "same_kind"):
        fail(TypeError, f"{name}: cannot cast {natural.numpy} to the `dtype` {type_.numpy}")
    return type_


def _as_type(x: Tensor, type_: Scalar) -> Tensor:
    return x if x.dtype is type_ else cast(x, type_)


def _check_ranks(name: str, what: str, ranks: Sequence[int]) -> None:
    if len(set(ranks)) > 1:
        fail(ValueError, f"{name}: {what} differ in their numbers of axes: {sorted(set(ranks))}")


def _shared_axes(name: str, what: str, parts: Sequence[Tensor], first: int) -> list[Axis | None]:
    """The axes from `first` on of items that come from all the parts: None for a ragged one."""
    shared: list[Axis | None] = []
    for k in range(first, parts[0].ndim):
        axes = [part.axes[k] for part in parts]
        shared.append(None if any(kinds_of(axes)) else axes[0])
        for other in axes[1:] if shared[-1] else ():
            message = f"{name}: {what} differ in size along axis {k}: {{0}} and {{1}}"
            check_axis((), axes[0], other, message)
    return shared


def _join(name: str, parts: Sequence[Tensor], axis: Value, dtype: Value) -> Tensor:
    s, what = current(), "the arrays in `xs`"
    _check_ranks(name, what, [part.ndim for part in parts])
    k, is_serrate = normal_axis(axis, parts[0].ndim), any(p.cls is not np.ndarray for p in parts)
    type_ = _joined_type(name, common_type(*parts), dtype)
    columns = list(zip(*(part.axes for part in parts)))
    outer = [next((a for a in axes if isinstance(a, Ragged)), axes[0]) for axes in columns[:k]]
    parts = [matched(part, outer, name, what) for part in parts]

    def length(i: Atom) -> Atom:
        return reduce(s.add, [length_at(each, i) for each in columns[k]])

    is_ragged = any(kinds_of(columns[k]))
    along = ragged_axis(count_of(outer), length) if is_ragged else as_length(length(ZERO))
    known = [*outer, along, *_shared_axes(name, what, parts, k + 1)]

    def move(axes: Sequence[Axis], sources: Sequence[Tensor]) -> Tensor:
        wanted = type_ if sources is parts else sources[0].dtype
        if k == 0:
            return replace(_end_to_end(wanted, *sources), axes=tuple(axes))
        return build(axes, k, partial(_end_to_end, wanted), *sources)

    return replace(moved(name, move, known, parts), is_serrate=is_serrate)


def _end_to_end(type_: Scalar, *pieces: Tensor) -> Tensor:
    s, sizes = current(), [size_of(piece.axes) for piece in pieces]
    total = reduce(s.add, sizes)
    buffer = s.alloc(type_, total)
    start: Atom = ZERO
    for piece, size in zip(pieces, sizes):
        _write(piece, buffer, start)
        start = s.add(start, size)
    return Tensor(buffer, (total,))


def _write(item: Value, buffer: Atom, start: Atom) -> None:
    """Store the elements of an item, in order, from `start` on."""
    s = current()
    if not isinstance(item, Tensor):
        s.store(buffer, start, s.cast(item.atom, element(buffer)))
    elif item.length is ONE:
        _write(item.row(ZERO), buffer, start)
    else:
        rows = flattened(item) if item.strides is None else item
        step = size_of(rows.axes[1:])
        s.map(rows.length, lambda i: _write(rows.row(i), buffer, s.add(start, s.mul(i, step))))


def _join_any_number(name: str, xs: Value, part: Shaper, axis: Value, dtype: Value) -> Tensor:
    """Each part is laid out with the joined axis first, so that they lie end to end."""
    s, what = current(), "the arrays in `xs`"
    type_ = _joined_type(name, Schema().add(xs).leaf().dtype(weak=False), dtype)

    def turned(given: Value) -> Tensor:
        x = part(given)
        if x.is_ragged:
            raise Refusal(
                "Ragged arrays can be joined only if it is known how many there are.\n"
                "Write them out in a list or a tuple."
            )
        k = normal_axis(axis, x.ndim)
        return transposed(x, [k, *range(k), *range(k + 1, x.ndim)]) if k else x

    def sizes(given: Value) -> Value:
        return tuple(number(size) for size in turned(given).shape[1:])

    others = [size.atom for size in split(sizes, sequences.item(xs, ZERO))]

    def piece(given: Value) -> Value:
        x = turned(given)
        for wanted, size in zip(others, x.shape[1:]):
            message = f"{name}: {what} differ in size off the joined axis: {{0}} and {{1}}"
            check_axis((), wanted, size, message)
        return flattened(_as_type(x, type_)), number(x.length)

    count = sequences.length(xs)
    made = stack_many(count, lambda i: split(piece, sequences.item(xs, i)))
    if made is None:
        fail(ValueError, f"{name}: {what} cannot be joined")
    values, widths = made
    (total,) = s.map(count, lambda i: [Output("add", (widths.row(i).atom,))])
    joined = values.recut([as_length(total), *others])
    k = normal_axis(axis, joined.ndim)
    order = [*range(1, k + 1), 0, *range(k + 1, joined.ndim)]
    return copied(transposed(joined, order)) if k else joined


@op(
    inputs=["condition: C", "x: T", "y: T"],
    outputs=["chosen: T"],
    attrs=["C: type", "T: type"],
    ragged=("x", "y"),
    moves=("x", "y"),
    tensorflow="compat.v1.where",
)
def where_rows(condition: Value, x: Value, y: Value, /) -> Value:
    """Row `i` of `x` if `condition[i]`, else of `y`. Row lengths may differ; row counts may not."""
    s, name, flags, x, y = current(), "where_rows", *map(array_like, (condition, x, y))
    if getattr(flags, "ndim", 0) != 1:
        fail(ValueError, f"{name}: `condition` must have one axis")
    if not (isinstance(x, Tensor) and isinstance(y, Tensor)):
        fail(ValueError, f"{name}: `x` and `y` must have rows, but one is a number")
    _check_ranks(name, "`x` and `y`", [x.ndim, y.ndim])
    type_ = common_type(x, y)
    parts = [
        matched(_as_type(each, type_), flags.axes, name, f"`condition` and `{label}`")
        for label, each in (("x", x), ("y", y))
    ]

    def move(axes: Sequence[Axis], sources: Sequence[Tensor]) -> Tensor:
        def row(i: Atom) -> Value:
            holds, (a, b) = s.cast(flags.row(i).atom, BOOL), (each.row(i) for each in sources)
            if not isinstance(a, Tensor):
                return number(s.select(holds, a.atom, b.atom))
            return branch(holds, lambda: _elements(a), lambda: _elements(b))

        return fill_rows(axes, row)

    return moved(name, move, [flags.length, *_shared_axes(name, "`x` and `y`", parts, 1)], parts)


def _elements(x: Tensor) -> Tensor:
    """The elements along one axis, in a form that merges with those of any other array."""
    return replace(flattened(x), is_serrate=False)
