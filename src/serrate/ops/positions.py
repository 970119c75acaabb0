"""Ops that count along rows, or find places in them."""

from __future__ import annotations

from serrate.errors import Refusal
from serrate.ir.nodes import Atom, const
from serrate.ir.types import BOOL, F64, I64, MAX_LENGTH, Scalar
from serrate.ops.indexing import boolean_mask, coordinates
from serrate.ops.joining import stack as stack_arrays
from serrate.ops.layouts import (
    blaming,
    checked_size,
    count_of,
    growing_axis,
    length_at,
    matched,
    ragged_axis,
)
from serrate.ops.moving import places_of
from serrate.ops.promotion import common_type
from serrate.ops.registry import normal_axis, op, scalar_type
from serrate.ops.structure import flattened, in_order, merged
from serrate.staged import sequences
from serrate.staged.broadcasting import elementwise
from serrate.staged.control import check, fail
from serrate.staged.convert import array_like
from serrate.staged.lifting import indexed, stack
from serrate.staged.numbers import converted, operand
from serrate.staged.stage import changed, current
from serrate.staged.tensor import Tensor, as_length
from serrate.staged.values import Value, number


@op(
    inputs=["x: T"],
    outputs=["index: int64"],
    attrs=["T: type", "axis: int = -1"],
    ragged=("x",),
    moves=("x",),
    awkward="local_index",
)
def local_index(x: Value, /, axis: Value = -1) -> Value:
    """Each item's position along `axis`, with the shape `x.shape[:axis + 1]`."""
    x = array_like(x)
    k = normal_axis(axis, getattr(x, "ndim", 0))
    return indexed(x.axes[: k + 1], k + 1, lambda index: number(index[k]))


@op(
    inputs=["x: T"],
    outputs=["coordinates: int64"],
    attrs=["T: type"],
    ragged=("x",),
    tensorflow="where",
)
def argwhere(x: Value, /) -> Value:
    """The coordinates of the nonzero elements, with the shape `(count, x.ndim)`."""
    x = array_like(x)
    if not isinstance(x, Tensor):
        count = current().cast(operand(x, BOOL), I64)
        return Tensor(current().alloc(I64, const(0)), (as_length(count), const(0)))
    return merged(stack_arrays(tuple(coordinates(x)), -1), x.ndim)


@op(
    inputs=["x: T", "flags: F"],
    outputs=["lists: T"],
    attrs=["T: type", "F: type"],
    ragged=("x", "flags"),
    moves=("x",),
    awkward="unflatten",
)
def split_rows(x: Value, flags: Value, /) -> Value:
    """`x` with a new inner list starting at each true flag. No element is copied.

    `flags` matches the leading axes of `x`, and its last axis is the one that is split. The items
    before a row's first true flag form a list too, and an empty row has no lists.
    """
    s, x, flags = current(), array_like(x), array_like(flags)
    if not (isinstance(x, Tensor) and isinstance(flags, Tensor) and flags.ndim <= x.ndim):
        fail(
            ValueError, "split_rows: `flags` must be an array that matches the leading axes of `x`"
        )
    outer = x.axes[: flags.ndim]
    flags = matched(flags, outer, "split_rows", "`x` and `flags`")

    def starts_list(index: tuple[Atom, ...], flag: Value) -> Value:
        return number(s.either(s.cast(flag.atom, BOOL), s.prim("eq", index[-1], 0)))

    starts = boolean_mask(places_of(outer), indexed(outer, len(outer), starts_list, flags))
    flat, total = flattened(starts), count_of(outer)

    def length(i: Atom) -> Atom:
        following = s.add(i, 1)
        start = flat.row(s.prim("min", following, s.sub(flat.length, 1))).atom
        return s.sub(s.select(s.prim("lt", following, flat.length), start, total), flat.row(i).atom)

    axes = [*outer[:-1], starts.axes[-1], ragged_axis(flat.length, length), *x.axes[len(outer) :]]
    return in_order(x).recut(axes)


# ---- Ranges ----


@op(
    inputs=["start: T", "stop: T", "step: T"],
    outputs=["ranges: T"],
    attrs=["T: type"],
    tensorflow="ragged.range",
)
def arange(start: Value, stop: Value = None, step: Value = 1, dtype: Value = None) -> Value:
    """Evenly spaced numbers, as int64 or float64. Given one argument, it is `stop`.

    Arguments of one axis broadcast together, and give a ragged array with one range in each row.
    """
    return ranges(start, stop, step, dtype, is_stored=True)


def ranges(start: Value, stop: Value, step: Value, dtype: Value, is_stored: bool) -> Tensor:
    """`arange`. One range that is not known to be stored may be longer than memory could hold."""
    s = current()
    start, stop = (0, start) if stop is None else (start, stop)
    ends = [array_like(each) for each in (start, stop, 1 if step is None else step)]
    if any(isinstance(each, Tensor) and each.ndim > 1 for each in ends):
        fail(ValueError, "arange: `start`, `stop` and `step` must be numbers or have one axis")
    natural = I64 if common_type(number(const(0)), *ends) is I64 else F64
    type_ = natural if dtype is None else scalar_type(dtype)
    if type_ is BOOL:
        raise Refusal("`arange` cannot be compiled for bools.\nUse an integer dtype.")
    if not any(isinstance(each, Tensor) for each in ends):
        count = _range_length(natural, *ends)
        check(s.prim("le", count, MAX_LENGTH), MemoryError, "arange: the range is too long")
        if is_stored:
            checked_size("arange", [count], type_)
        return _range(natural, type_, as_length(count), ends[0], ends[2])
    with blaming("arange", "start, stop, step"):
        columns = [
            elementwise(lambda *all_, k=k: all_[k], *ends) if isinstance(each, Tensor) else each
            for k, each in enumerate(ends)
        ]
    rows = next(each.length for each in columns if isinstance(each, Tensor))

    def at(i: Atom) -> list[Value]:
        return [each.row(i) if isinstance(each, Tensor) else each for each in columns]

    def length(i: Atom) -> Value:
        with changed(s, row=s.row or i):
            return number(_range_length(natural, *at(i)))

    lengths = stack(rows, length)
    axis = growing_axis("arange", rows, lambda i: s.cast(lengths.row(i).atom, I64))
    checked_size("arange", [rows, axis], type_)
    return stack(
        rows, lambda i: _range(natural, type_, length_at(axis, i), *at(i)[::2]), [rows, axis]
    )


def _real(*values: Value) -> Scalar:
    """The floats that NumPy's arithmetic on these numbers is done in."""
    type_ = common_type(*values)
    return type_ if type_.is_float else F64


def _range_length(natural: Scalar, start: Value, stop: Value, step: Value) -> Atom:
    s, real = current(), _real(start, stop, step)
    stride = operand(step, I64 if natural is I64 else real)
    check(s.prim("ne", stride, 0), ValueError, "arange: `step` must not be 0")
    if natural is I64:
        return sequences.length(sequences.Range(operand(start, I64), operand(stop, I64), stride))
    span = s.sub(operand(stop, _real(start, stop)), operand(start, _real(start, stop)))
    steps = s.cast(s.prim("div", s.cast(span, real), stride), F64)
    message = "arange: cannot compute a length from `start`, `stop` and `step`"
    check(s.prim("lt", s.prim("abs", steps), 2.0**63), ValueError, message)
    # A span so small beside the step that the quotient is 0 still holds the start.
    rises = s.prim("lt", 0, s.mul(s.cast(span, real), s.prim("copysign", const(1, real), stride)))
    count = s.prim("max", s.cast(s.prim("ceil", steps), I64), s.cast(rises, I64))
    return s.prim("min", count, 2 * MAX_LENGTH)


def _range(natural: Scalar, type_: Scalar, count: Atom, start: Value, step: Value) -> Tensor:
    s = current()
    if type_ is natural is I64:
        first, gap = operand(start, I64), operand(step, I64)
    else:
        # NumPy's step is the gap between the first two elements, once they are in the dtype.
        wide = I64 if natural is I64 else _real(start, step)
        second = s.add(operand(start, wide), operand(step, wide))
        kind = float if wide.is_float else int

        def held(value: Atom, place: int) -> Atom:
            used = s.select(s.prim("lt", place, count), value, 0)
            return converted(number(s.cast(used, F64 if wide.is_float else I64), kind), type_)

        first = held(operand(start, natural), 0)
        gap = s.select(s.prim("lt", 1, count), s.sub(held(second, 1), first), 0)
    return stack(count, lambda i: number(s.add(first, s.mul(s.cast(i, type_), gap))))
