"""Staged forms of `sr.Array`'s constructors, and of `to_padded`."""

from __future__ import annotations

from dataclasses import replace

from serrate.ir.nodes import ONE, TRUE, ZERO, Atom, Output
from serrate.ir.types import I64
from serrate.ops.elementwise import compare
from serrate.ops.filling import filled, new_shape
from serrate.ops.layouts import checked_size
from serrate.ops.registry import normal_axes, op
from serrate.staged.control import check, fail
from serrate.staged.convert import array_like, cast
from serrate.staged.lifting import packed, stack
from serrate.staged.loops import parallel
from serrate.staged.numbers import converted
from serrate.staged.stage import changed, current
from serrate.staged.tensor import Ragged, Tensor, as_length, size_of
from serrate.staged.values import Num, Value, number


def _values(values: Value) -> Tensor:
    found = array_like(values)
    if not isinstance(found, Tensor):
        fail(TypeError, "the values must be an array, not one number")
    return found


def _integers(values: Value, what: str) -> Tensor:
    found = array_like(values)
    if not isinstance(found, Tensor) or found.ndim != 1:
        fail(ValueError, f"{what} must have one dimension")
    if not found.dtype.is_integer:  # an empty list has no dtype to be wrong about
        message = f"{what} must be integers, not {found.dtype.numpy}"
        check(current().prim("eq", found.length, 0), TypeError, message)
    return cast(found, I64)


def _offsets(sizes: Tensor, most: Atom) -> Atom:
    s = current()

    def checked(i: Atom) -> list[Output]:
        with changed(s, row=s.row or i):
            size = sizes.row(i).atom
            fits = s.prim("in_range", size, s.add(most, 1))
            check(fits, ValueError, "a row's length must be from 0 to {1}, not {0}", size, most)
            return [Output("offsets", (size,))]

    made = parallel(sizes.length, checked) or s.map(ZERO, lambda _: [Output("offsets", (ZERO,))])
    return made[0]


def _inner_kinds(x: Tensor) -> list[bool]:
    return [isinstance(axis, Ragged) for axis in x.axes[1:]]


def from_lengths(values: Value, lengths: Value) -> Tensor:
    s, values, sizes = current(), _values(values), _integers(lengths, "lengths")
    offsets = _offsets(sizes, values.length)
    total = s.span(offsets, ZERO, sizes.length)
    message = "the lengths add up to {0}, but there are {1} values"
    check(s.prim("eq", total, values.length), ValueError, message, total, values.length)
    axes = [sizes.length, Ragged(offsets), *values.axes[1:]]
    return replace(packed(values).recut(axes), is_serrate=True)


def from_offsets(values: Value, offsets: Value) -> Tensor:
    s, values, ends = current(), _values(values), _integers(offsets, "offsets")
    check(s.prim("lt", 0, ends.length), ValueError, "offsets need at least one entry")
    rows = as_length(s.sub(ends.length, 1))
    first, last = ends.row(ZERO).atom, ends.row(rows).atom
    rises = s.both(s.prim("le", 0, first), s.prim("le", first, last))
    fits = s.both(rises, s.prim("le", last, values.length))
    message = "offsets run from {0} to {1}, but there are {2} values"
    check(fits, ValueError, message, first, last, values.length)
    count = as_length(s.sub(last, first))
    used = stack(count, lambda i: values.row(s.add(first, i)), None, _inner_kinds(values))
    sizes = stack(rows, lambda i: number(s.sub(ends.row(s.add(i, 1)).atom, ends.row(i).atom)))
    return from_lengths(used, sizes)


def from_row_ids(values: Value, row_ids: Value, nrows: Value = None) -> Tensor:
    s, values, ids = current(), _values(values), _integers(row_ids, "row_ids")
    message = "there are {0} row ids for {1} values"
    check(s.prim("eq", ids.length, values.length), ValueError, message, ids.length, values.length)
    if nrows is None:
        (last,) = s.map(ids.length, lambda j: [Output("max", (ids.row(j).atom,))])
        nrows = number(s.add(s.prim("max", last, -1), 1))
    sizes = filled(new_shape(nrows), 0, I64)

    def count(j: Atom, previous: Atom) -> list[Atom]:
        row = ids.row(j).atom
        message = "row id {0} is out of range for {1} rows"
        check(s.prim("in_range", row, sizes.length), ValueError, message, row, sizes.length)
        message = "row ids must be sorted, but {0} follows {1}"
        check(s.prim("le", previous, row), ValueError, message, row, previous)
        s.store(sizes.buffer, row, s.add(s.load(sizes.buffer, row), 1))
        return [TRUE, row]

    s.loop(ids.length, [ZERO], count)
    return from_lengths(values, sizes)


def _longest(x: Tensor, k: int) -> Atom:
    """The size of axis `k`, or of its longest row."""
    s, axis = current(), x.axes[k]
    if not isinstance(axis, Ragged):
        return axis

    def length(i: Atom) -> list[Output]:
        return [Output("max", (s.span(axis.offsets, s.add(axis.first, i), ONE),))]

    return as_length(s.prim("max", s.map(size_of(x.axes[:k]), length)[0], 0))


def from_padded(dense: Value, lengths: Value) -> Tensor:
    s, dense, sizes = current(), _values(dense), _integers(lengths, "lengths")
    normal_axes(1, dense.ndim)
    message = "there are {0} lengths for {1} rows"
    check(s.prim("eq", sizes.length, dense.length), ValueError, message, sizes.length, dense.length)
    width = _longest(dense, 1)
    is_even = s.prim("eq", size_of(dense.axes[:2]), s.size_product(dense.length, width))
    check(is_even, ValueError, "the padded rows must all have one length")
    offsets, kinds = _offsets(sizes, width), _inner_kinds(dense)[1:]

    def prefix(i: Atom) -> Tensor:
        return stack(s.span(offsets, i, ONE), dense.row(i).row, None, kinds)

    return replace(stack(dense.length, prefix, None, [True, *kinds]), is_serrate=True)


@op(
    inputs=["x: T", "fill: T"],
    outputs=["padded: T"],
    attrs=["T: type"],
    ragged=("x",),
    moves=("x", "fill"),
    tensorflow="RaggedTensor.to_tensor",
    awkward="pad_none",
    is_public=False,
)
def to_padded(x: Tensor, fill: Value) -> Tensor:
    """A dense array of the same dtype, with each ragged axis as long as its longest row."""
    s = current()
    if not x.is_ragged:
        return x
    if not isinstance(fill, Num | int | float):
        fail(TypeError, "the fill must be one number")
    padding = number(converted(fill, x.dtype))
    if not x.dtype.is_float:
        message = f"the fill cannot be held by {x.dtype.numpy}"
        check(compare("eq", padding, fill).atom, ValueError, message)
    sizes = [_longest(x, k) for k in range(x.ndim)]
    buffer = s.alloc(x.dtype, checked_size("to_padded", sizes, x.dtype))

    def place(item: Value, start: Atom, k: int) -> None:
        if not isinstance(item, Tensor):
            s.store(buffer, start, item.atom)
            return
        step = size_of(sizes[k + 1 :])
        s.map(item.length, lambda i: place(item.row(i), s.add(start, s.mul(i, step)), k + 1))
        if isinstance(x.axes[k], Ragged):
            end = s.add(start, s.mul(item.length, step))
            left = s.mul(s.sub(sizes[k], item.length), step)
            s.map(left, lambda j: s.store(buffer, s.add(end, j), padding.atom))

    place(x, ZERO, 0)
    return Tensor(buffer, tuple(sizes), is_serrate=True)
