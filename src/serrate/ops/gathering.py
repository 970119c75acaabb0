"""Ops that pick items by arrays of integers. An index never reaches outside its own row."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from serrate.ir.nodes import ONE, ZERO, Atom, Const, const
from serrate.ir.types import I64
from serrate.ops.indexing import OUT_OF_RANGE, by_row, getitem
from serrate.ops.layouts import as_int64, blaming, checked_size, integers, kinds_of, matched
from serrate.ops.moving import at_depth
from serrate.ops.promotion import common_type
from serrate.ops.registry import OPS, normal_axis, op
from serrate.ops.structure import flattened, tensor_like, transposed
from serrate.staged import lists, sequences
from serrate.staged.broadcasting import broadcast_to, elementwise, same_size
from serrate.staged.control import check, fail
from serrate.staged.convert import array_like, dense_array
from serrate.staged.lifting import build, copied, with_unit_axes
from serrate.staged.numbers import operand, static, to_index
from serrate.staged.schema import Schema
from serrate.staged.stage import current
from serrate.staged.tensor import Ragged, Tensor, as_length
from serrate.staged.values import Num, Value, number

_SPECS = {"inputs": ["x: T", "ids: I"], "ragged": ("x", "ids"), "moves": ("x",)}
_TYPES = ["T: type", "I: type"]


def _indices(ids: Value, name: str) -> Value:
    """`ids` as one int64, or as a tensor of integers."""
    if lists.is_list(ids) and not Schema().add(ids).leaf().kinds:
        return dense_array(ids, I64)
    ids = array_like(ids)
    if not isinstance(ids, Tensor):
        with blaming(name, "ids"):
            return number(to_index(ids))
    if ids.dtype.is_float:
        fail(TypeError, f"{name}: `ids` must hold integers, not {ids.dtype.numpy}")
    return ids if ids.dtype.is_integer else OPS["astype"](ids, int)


@op(
    **_SPECS,
    outputs=["taken: T"],
    attrs=[*_TYPES, "axis: int", "mode: {'raise', 'wrap', 'clip'} = 'raise'"],
    tensorflow="gather",
)
def take(x: Value, ids: Value, /, axis: Value = None, *, mode: Value = "raise") -> Value:
    """The items of `x` at `ids` along `axis`, or of the flattened `x`. `ids` may be ragged.

    The shape is `x.shape[:axis] + ids.shape + x.shape[axis + 1:]`.

    mode: What an index outside its row does. `clip` also takes a negative one as 0.
    """
    x = tensor_like(x)
    ids = _indices(dense_array(ids, I64) if lists.is_list(ids) else ids, "take")
    x, k = (flattened(x), 0) if axis is None else (x, normal_axis(axis, x.ndim))
    with blaming("take", "ids"):
        return _take(x, ids, k) if mode == "raise" else _take_in_range(x, ids, k, mode)


def _take_in_range(x: Tensor, ids: Value, k: int, mode: str) -> Value:
    s, size = current(), x.axes[k]
    if isinstance(size, Ragged):
        kinds = kinds_of([*x.axes[1:k], *getattr(ids, "axes", ()), *x.axes[k + 1 :]])
        return by_row(x.length, lambda i: _take_in_range(x.row(i), ids, k - 1, mode), kinds)

    def in_range(index: Num) -> Value:
        i = as_int64(index.atom)
        if mode == "wrap":
            return number(s.prim("mod", i, size))
        return number(s.prim("max", s.prim("min", i, s.sub(size, 1)), 0))

    return _take(x, elementwise(in_range, ids), k)


def _take(x: Tensor, ids: Value, k: int) -> Value:
    if not isinstance(ids, Tensor):  # unlike indexing, this copies
        item = getitem(x, (*[slice(None)] * k, ids))
        return copied(item) if isinstance(item, Tensor) and not x.is_ragged else item
    if k == 0 or not ids.is_ragged:
        return getitem(x, (*[slice(None)] * k, ids))
    kinds = kinds_of([*x.axes[1:k], *ids.axes, *x.axes[k + 1 :]])
    return by_row(x.length, lambda i: _take(x.row(i), ids, k - 1), kinds)


@op(
    **_SPECS,
    outputs=["gathered: T"],
    attrs=[*_TYPES, "axis: int", "batch_dims: int = 0"],
    tensorflow="gather",
)
def gather(x: Value, ids: Value, /, axis: Value = None, batch_dims: Value = 0) -> Value:
    """The items of `x` at `ids` along `axis`, which by default is `batch_dims`.

    The first `batch_dims` axes of `x` and `ids` must match, and each part of `ids` picks from its
    own part of `x`. The shape is `x.shape[:axis] + ids.shape[batch_dims:] + x.shape[axis + 1:]`.
    """
    return _gather("gather", x, _indices(ids, "gather"), axis, batch_dims)


@op(**_SPECS, outputs=["gathered: T"], attrs=_TYPES, tensorflow="compat.v1.batch_gather")
def batch_gather(x: Value, ids: Value, /) -> Value:
    """`gather` with `batch_dims = ids.ndim - 1`: each last row of `ids` picks from its own."""
    ids = _indices(ids, "batch_gather")
    if not isinstance(ids, Tensor):
        fail(ValueError, "batch_gather: `ids` needs at least one axis")
    return _gather("batch_gather", x, ids, None, ids.ndim - 1)


def _gather(name: str, x: Value, ids: Value, axis: Value, batch_dims: Value) -> Value:
    x, rank, given = tensor_like(x), getattr(ids, "ndim", 0), static(batch_dims, "`batch_dims`")
    if not isinstance(given, int):
        fail(TypeError, f"{name}: `batch_dims` must be an integer")
    batch = given + rank if given < 0 else given
    if not 0 <= batch <= min(rank, x.ndim - 1):
        fail(ValueError, f"{name}: `batch_dims` is {given}; `x` has {x.ndim} axes and `ids` {rank}")
    k = batch if axis is None else normal_axis(axis, x.ndim)
    if k < batch:
        fail(ValueError, f"{name}: `axis` is {k}, which is one of the {batch} batch axes")
    if batch:
        ids = matched(ids, x.axes[:batch], name, "`x` and `ids`")
    if batch and k == batch:
        checked_size(name, ids.axes, x.dtype)
        return at_depth(name, x, k + 1, lambda items: _pick(name, items, ids, batch))

    def level(part: Tensor, own: Value, depth: int) -> Value:
        if depth == batch:
            return _take(part, own, k - batch)
        kinds = kinds_of([*x.axes[depth + 1 : k], *ids.axes[batch:], *x.axes[k + 1 :]])
        return by_row(part.length, lambda i: level(part.row(i), own.row(i), depth + 1), kinds)

    with blaming(name, "ids"):
        return level(x, ids, 0)


def _pick(name: str, x: Tensor, ids: Tensor, batch: int, fill: Atom | None = None) -> Tensor:
    """Elements from the rows of `x`, which lie under the same `batch` axes as `ids`."""
    s = current()

    def one(row: Tensor, index: Num) -> Value:
        i = as_int64(index.atom)
        if fill is None:
            return row.row(sequences.position(i, row.length, f"{name}: `ids`: {OUT_OF_RANGE}"))
        i = s.select(s.prim("lt", i, 0), s.add(i, row.length), i)
        (value,) = s.branch(
            s.prim("in_range", i, row.length),
            lambda: [s.cast(row.row(i).atom, fill.type)],  # type: ignore[arg-type]
            lambda: [fill],
        )
        return number(value)

    def from_row(row: Tensor, own: Value) -> Value:
        if not isinstance(own, Tensor):
            return one(row, own)
        return build(own.axes, own.ndim, lambda index: one(row, index), own)

    if x.is_ragged and not ids.is_ragged and batch and ids.length is not ONE:  # to name the row
        return by_row(ids.length, lambda i: _pick_in(from_row, x.row(i), ids.row(i), batch - 1), ())
    made: Tensor = _pick_in(from_row, x, ids, batch)
    return made


def _pick_in(
    from_row: Callable[[Tensor, Value], Value], x: Tensor, ids: Value, batch: int
) -> Value:
    return build(ids.axes, batch, from_row, x, ids) if batch else from_row(x, ids)


@op(**_SPECS, outputs=["gathered: T"], attrs=_TYPES, tensorflow="gather_nd")
def gather_nd(x: Value, ids: Value, /) -> Value:
    """The items of `x` at the coordinates along the last axis of `ids`, which is dense.

    For `k` coordinates, the shape is `ids.shape[:-1] + x.shape[k:]`.
    """
    x, ids = tensor_like(x), _indices(ids, "gather_nd")
    if not isinstance(ids, Tensor) or isinstance(size := ids.axes[-1], Ragged):
        fail(ValueError, "gather_nd: the last axis of `ids` must be dense, to hold coordinates")
    count = size.value if isinstance(size, Const) else static(Num(size, int), "The last axis")
    if count > x.ndim:
        fail(IndexError, f"gather_nd: `ids` has {count} coordinates, but `x` has {x.ndim} axes")

    def column(k: int) -> Value:
        def coordinate(point: Tensor) -> Value:
            return point.row(const(k)) if count else number(ZERO)

        outer = ids.axes[:-1]
        return build(outer, len(outer), coordinate, ids) if outer else coordinate(ids)

    source = x if count else with_unit_axes(x, [0])
    with blaming("gather_nd", "ids"):
        return getitem(source, tuple(column(k) for k in range(max(count, 1))))


@op(
    inputs=["x: T", "ids: I", "fill_value: T"],
    outputs=["taken: T"],
    attrs=[*_TYPES, "axis: int = -1"],
    ragged=("x", "ids"),
    per="axis",
    moves=("x", "fill_value"),
    awkward="x[ids]",
)
def take_along_axis(x: Value, ids: Value, /, axis: Value = -1, fill_value: Value = None) -> Value:
    """From each last row of `x`, the elements at the same row of `ids`. It has the shape of `ids`.

    A `fill_value` stands for an index that is out of range, in place of `IndexError`. Dense
    arrays take any axis, and their other axes broadcast, as in NumPy.
    """
    name, x = "take_along_axis", tensor_like(x)
    ids = integers(tensor_like(ids), name, "ids", IndexError)
    x, k = (flattened(x), 0) if axis is None else (x, normal_axis(axis, x.ndim))
    if ids.ndim != x.ndim:
        fail(ValueError, f"{name}: `x` has {x.ndim} axes, but `ids` has {ids.ndim}")
    fill, last = None, x.ndim - 1
    if fill_value is not None:
        if isinstance(value := array_like(fill_value), Tensor):
            fail(ValueError, f"{name}: `fill_value` must be one number")
        fill = operand(value, common_type(x, value))
    if x.is_ragged or ids.is_ragged:
        if k != last:
            fail(ValueError, f"{name}: with a ragged array, `axis` must be the last one")
        return _pick(name, matched(x, ids.axes[:last], name, "`ids` and `x`"), ids, last, fill)
    if k < last:
        x, ids = (transposed(t, [*range(k), *range(k + 1, x.ndim), k]) for t in (x, ids))
    outer = [_broadcast_size(a, b) for a, b in zip(ids.shape[:last], x.shape)]
    checked_size(name, [*outer, ids.axes[last]], x.dtype)
    made = _pick(name, _stretched(x, outer), _stretched(ids, outer), last, fill)
    return copied(transposed(made, [*range(k), last, *range(k, last)])) if k < last else made


def _broadcast_size(a: Atom, b: Atom) -> Atom:
    s = current()
    if same_size(a, b):
        return a
    fits = s.either(s.prim("eq", a, b), s.either(s.prim("eq", a, 1), s.prim("eq", b, 1)))
    message = "take_along_axis: `ids` and `x` differ along another axis: {0} and {1}"
    check(fits, IndexError, message, a, b)
    return as_length(s.select(s.prim("eq", a, 1), b, a))


def _stretched(x: Tensor, outer: Sequence[Atom]) -> Tensor:
    if all(same_size(a, b) and (a is ONE) == (b is ONE) for a, b in zip(outer, x.shape)):
        return replace(x, axes=(*outer, x.axes[-1]))
    return broadcast_to(x, [*outer, x.shape[-1]])
