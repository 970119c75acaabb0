"""Reading `x[key]`: views, masks and gathers. On a dense array these are NumPy's rules."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from serrate.errors import Refusal
from serrate.ir.nodes import ONE, ZERO, Atom, Output
from serrate.ir.types import BOOL, I64
from serrate.ops.layouts import as_int64, blaming, count_of, kinds_of, length_at, ragged_axis
from serrate.ops.moving import take_nested
from serrate.ops.registry import op
from serrate.ops.structure import flattened, merged, ndim, transposed
from serrate.staged import sequences
from serrate.staged.broadcasting import elementwise, same_size
from serrate.staged.control import check, fail
from serrate.staged.convert import array_like, dense_array
from serrate.staged.lifting import build, copied, indexed, packed, stack, with_unit_axes
from serrate.staged.numbers import to_index
from serrate.staged.schema import Schema
from serrate.staged.stage import changed, current
from serrate.staged.tensor import Axis, Ragged, Tensor, check_size, size_of
from serrate.staged.values import Value, number

OUT_OF_RANGE = "index {0} is out of bounds for an axis of size {1}"


def _is_mask(key: Value) -> bool:
    return isinstance(key, Tensor) and key.dtype is BOOL


def is_everything(key: Value) -> bool:
    return isinstance(key, slice) and key.start is key.stop is key.step is None


def axes_used(key: Value) -> int:
    return 0 if key is None or key is Ellipsis else key.ndim if _is_mask(key) else 1


def normal_keys(key: Value, rank: int) -> list[Value]:
    """One key for each axis: an int64 atom, a slice or a tensor; and None for each new axis."""
    keys: list[Value] = []
    for each in key if isinstance(key, tuple) else (key,):
        if sequences.is_sequence(each) and not isinstance(each, Tensor | str):
            each = dense_array(each, None if Schema().add(each).leaf().kinds else I64)
        if isinstance(each, range):
            each = array_like(each)
        if isinstance(each, Tensor) and each.dtype.is_float:
            fail(IndexError, "arrays used as indices must be of integer (or boolean) type")
        is_scalar = not (each is None or each is Ellipsis or isinstance(each, Tensor | slice))
        keys.append(to_index(each, IndexError, takes_bool=False) if is_scalar else each)
    missing = rank - sum(map(axes_used, keys))
    gaps = [k for k, each in enumerate(keys) if each is Ellipsis]
    if missing < 0:
        fail(IndexError, f"too many indices for an array of {rank} dimensions")
    if len(gaps) > 1:
        fail(IndexError, "an index can only have a single ellipsis ('...')")
    gap = gaps[0] if gaps else len(keys)
    around = [*keys[gap - 1 : gap], *keys[gap + 1 : gap + 2]]
    parts_arrays = len(around) == 2 and all(isinstance(each, Tensor | Atom) for each in around)
    if parts_arrays and not missing and gap > 1 and any(isinstance(e, Tensor) for e in keys):
        raise Refusal("This `...` stands for no axes, yet reorders the result.\nLeave it out.")
    return [*keys[:gap], *[slice(None)] * missing, *keys[gap + 1 :]]


@op(
    is_public=False,
    inputs=["x: T"],
    outputs=["item: T"],
    attrs=["T: type"],
    ragged=("x",),
    moves=("x",),
    tensorflow="RaggedTensor.__getitem__",
)
def getitem(x: Value, key: Value, /) -> Value:
    """`x[key]`."""
    return _index(x, normal_keys(key, ndim(x)))


def _index(x: Value, keys: Sequence[Value]) -> Value:
    if all(key is None or is_everything(key) for key in keys):
        new = [k for k, key in enumerate(keys) if key is None]
        if isinstance(x, Tensor):
            return with_unit_axes(x, new)
        return stack(ONE, lambda _: x, [ONE] * len(new)) if new else x
    first, rest = keys[0], keys[1:]
    arrays = [key for key in keys if isinstance(key, Tensor)]
    if isinstance(first, Atom) and (x.is_ragged or not arrays):
        return _index(x.row(sequences.position(first, x.length, OUT_OF_RANGE)), rest)
    if _is_mask(first) and all(map(is_everything, rest)):
        is_flat = first.ndim == 1 or x.is_ragged or first.is_ragged
        return _masked(x, first) if is_flat else _flat_mask(x, first)
    if not x.is_ragged:
        selection = select(x, keys)
        return selection.gather() if arrays else selection.view
    if (found := _within_deep_rows(x, keys)) is not None:
        return found
    if first is None:
        inner = _index(x, rest)
        if not isinstance(inner, Tensor):
            return stack(ONE, lambda _: inner)
        return with_unit_axes(inner, [0])
    if isinstance(first, slice):
        start, step, count = sequences.slice_range(first, x.length)
        return by_row(
            count,
            lambda i: _index(x.row(current().add(start, current().mul(i, step))), rest),
            _kinds(x.axes[1:], rest),
        )
    leading = next(
        (k for k, key in enumerate(keys) if not isinstance(key, Tensor | Atom)), len(keys)
    )
    return _gather_rows(x, keys[:leading], keys[leading:])


def _within_deep_rows(x: Tensor, keys: Sequence[Value]) -> Tensor | None:
    """An index or a slice along a deep axis. The result keeps the offsets above it."""
    k, *others = (k for k, key in enumerate(keys) if not is_everything(key))
    key, below = keys[k], x.axes[k + 1 :]
    if k < 2 or others or not isinstance(key, Atom | slice) or any(kinds_of(below)):
        return None
    cut: list[Axis] = []
    if isinstance(key, slice):
        axis = x.axes[k]
        sequences.slice_range(key, ZERO)  # a bad slice raises even if there are no rows

        def length(i: Atom) -> Atom:
            return sequences.slice_range(key, length_at(axis, i))[2]

        is_ragged = isinstance(axis, Ragged)
        cut = [ragged_axis(count_of(x.axes[:k]), length) if is_ragged else length(ZERO)]

    def item(row: Tensor) -> Value:
        found = _index(row, keys[k:])
        return packed(found) if isinstance(found, Tensor) else found

    return build([*x.axes[:k], *cut, *below], k, item, x)


def _kinds(axes: Sequence[Axis], keys: Sequence[Value]) -> list[bool]:
    """Which axes are ragged after indexing with these keys."""
    kinds: list[bool] = []
    left, has_gathered = list(axes), False
    for key in keys:
        used, left = left[: axes_used(key)], left[axes_used(key) :]
        if key is None or isinstance(key, slice):
            kinds.append(bool(used) and isinstance(used[0], Ragged))
        elif isinstance(key, Tensor) and not has_gathered:
            has_gathered = True
            kinds += [False] if _is_mask(key) else [isinstance(axis, Ragged) for axis in key.axes]
    return kinds


def by_row(count: Atom, body: Callable[[Atom], Value], ragged: Sequence[bool]) -> Tensor:
    s = current()

    def row(i: Atom) -> Value:
        with changed(s, row=s.row or i):
            return body(i)

    return stack(count, row, None, ragged)


def _gather_rows(x: Tensor, ids: Sequence[Value], rest: Sequence[Value]) -> Tensor:
    """Index the leading axes of a ragged array with arrays, then each item with `rest`."""
    columns = [c for key in ids for c in (nonzero(key) if _is_mask(key) else [key])]
    values = [number(c) if isinstance(c, Atom) else c for c in columns]
    if all(map(is_everything, rest)):
        return _gather_whole(x, values)
    spread = [elementwise(lambda *all_, k=k: all_[k], *values) for k in range(len(values))]
    tail = _kinds(x.axes[len(columns) :], rest)

    def level(parts: Sequence[Value]) -> Value:
        if isinstance(parts[0], Tensor):
            kinds = [isinstance(axis, Ragged) for axis in parts[0].axes[1:]] + tail
            return by_row(parts[0].length, lambda i: level([part.row(i) for part in parts]), kinds)
        return _index(x, [*(as_int64(part.atom) for part in parts), *rest])

    result: Tensor = level(spread)
    return result


def _gather_whole(x: Tensor, columns: Sequence[Value]) -> Tensor:
    """The items at these coordinates, which broadcast together."""
    s, depth = current(), len(columns)

    def place(*indices: Value) -> Value:
        at: Atom = ZERO
        for axis, index in zip(x.axes, indices):
            i = sequences.position(as_int64(index.atom), length_at(axis, at), OUT_OF_RANGE)
            at = s.add(size_of((at, axis)), i)
        return number(s.load(x.buffer, at) if depth == x.ndim else at)

    found: Tensor = elementwise(place, *columns, mismatch=IndexError)
    return found if depth == x.ndim else take_nested("indexing", merged(x, depth), found)


# ---- Dense arrays ----


class Selection(NamedTuple):
    """What a key picks from a dense array: a `view` at each of the `offsets`, if there are any."""

    view: Tensor  # it may have no axes
    offsets: Tensor | None
    place: int  # where the axes of the offsets go among the view's

    def at(self, offset: Atom) -> Tensor:
        return replace(self.view, start=current().add(self.view.start, offset))

    def gather(self) -> Tensor:
        s, offsets = current(), self.offsets
        assert offsets is not None

        def item(offset: Value) -> Value:
            part = self.at(offset.atom)
            return copied(part) if part.axes else number(s.load(part.buffer, part.start))

        check_size(axes := (*offsets.axes, *self.view.axes))
        result = build(axes, offsets.ndim, item, offsets)
        if not self.place:
            return result
        if offsets.is_ragged:
            fail(IndexError, "ragged indices can pick only along the first axis; use `sr.take`")
        return transposed(result, self.order(inverse=False))

    def order(self, inverse: bool) -> list[int]:
        """The result's axes among the offsets' followed by the view's, or the other way round."""
        count = self.offsets.ndim if self.offsets else 0
        own = list(range(count, count + self.view.ndim))
        order = [*own[: self.place], *range(count), *own[self.place :]]
        return sorted(range(len(order)), key=order.__getitem__) if inverse else order


def select(x: Tensor, keys: Sequence[Value]) -> Selection:
    s, x = current(), x.view()
    assert x.strides is not None
    source, start = iter(zip(x.shape, x.strides)), x.start
    kept: list[tuple[Atom, Atom]] = []
    gathers: list[tuple[Tensor, Atom, Atom]] = []
    places: list[int] = []
    for key in keys:
        used = [next(source) for _ in range(axes_used(key))]
        if key is None:
            kept.append((ONE, ZERO))
        elif isinstance(key, slice):
            first, step, count = sequences.slice_range(key, used[0][0])
            start = s.add(start, s.mul(s.select(s.prim("lt", first, 0), 0, first), used[0][1]))
            kept.append((count, s.mul(used[0][1], step)))
        elif isinstance(key, Tensor):
            places.append(len(kept))
            if _is_mask(key):
                for size, (wanted, _) in zip(key.shape, used):
                    _check_mask_length(size, wanted)
            gathers += [
                (i, *axis) for i, axis in zip(nonzero(key) if _is_mask(key) else [key], used)
            ]
        else:
            places.append(len(kept))
            start = s.add(
                start, s.mul(sequences.position(key, used[0][0], OUT_OF_RANGE), used[0][1])
            )
    view = replace(
        x, start=start, axes=tuple(a for a, _ in kept), strides=tuple(a for _, a in kept)
    )
    if not gathers:
        return Selection(view, None, 0)

    def offset(*indices: Value) -> Value:
        total: Atom = ZERO
        for index, (_, size, stride) in zip(indices, gathers):
            total = s.add(
                total, s.mul(sequences.position(as_int64(index.atom), size, OUT_OF_RANGE), stride)
            )
        return number(total)

    offsets = elementwise(offset, *(ids for ids, _, _ in gathers), mismatch=IndexError)
    return Selection(view, offsets, places[0] if len(set(places)) == 1 else 0)


# ---- Masks ----


def _check_mask_length(size: Atom, wanted: Atom) -> None:
    if not same_size(size, wanted):
        message = "the mask has {0} items along an axis where the array has {1}"
        check(current().prim("eq", size, wanted), IndexError, message, size, wanted)


def _kept(flags: Tensor, value: Callable[[Atom], Atom]) -> Tensor:
    def item(i: Atom) -> list[Output]:
        wanted = current().cast(flags.row(i).atom, BOOL)
        return [Output("keep", (value(i), wanted)), Output("count", (wanted,))]

    buffer, count = current().map(flags.length, item)
    return Tensor(buffer, (count,))


@op(
    inputs=["x: T", "mask: bool"],
    outputs=["kept: T"],
    attrs=["T: type"],
    ragged=("x", "mask"),
    moves=("x",),
    tensorflow="ragged.boolean_mask",
    awkward="x[mask]",
)
def boolean_mask(x: Value, mask: Value, /) -> Value:
    """The items of `x` where `mask` holds. The mask's last axis is filtered and becomes ragged."""
    x, mask = array_like(x), array_like(mask)
    with blaming("boolean_mask", "mask"):
        return _masked(x, mask)


def _masked(x: Value, mask: Value) -> Tensor:
    if not (isinstance(x, Tensor) and _is_mask(mask) and mask.ndim <= x.ndim):
        fail(IndexError, "a mask is an array of bools that matches the leading axes of the array")
    _check_mask_length(mask.length, x.length)
    kinds = kinds_of(x.axes[1:])
    if mask.ndim > 1:
        outer = [a or isinstance(b, Ragged) for a, b in zip(kinds, mask.axes[1:-1])]
        kinds = [*outer, True, *kinds[mask.ndim - 1 :]]
        return by_row(x.length, lambda i: _masked(x.row(i), mask.row(i)), kinds)
    mask = replace(mask, axes=(x.length,))
    if x.ndim == 1:
        return _kept(mask, lambda i: x.row(i).atom)
    return take_nested("indexing", x, _kept(mask, lambda i: i))


def _flat_mask(x: Tensor, mask: Tensor) -> Value:
    for size, wanted in zip(mask.shape, x.shape):
        _check_mask_length(size, wanted)
    count = size_of(x.axes[: mask.ndim])
    return _masked(packed(x).recut([count, *x.axes[mask.ndim :]]), packed(mask).recut([count]))


def coordinates(x: Tensor) -> list[Tensor]:
    """For each axis, where the nonzero elements lie along it, in rows like those of `x`."""

    def found(item: Tensor) -> Tensor:
        if item.ndim == 1:
            return _kept(item, lambda i: i)
        return by_row(item.length, lambda i: found(item.row(i)), [*kinds_of(item.axes[1:-1]), True])

    last = found(x)
    outer = [
        indexed(last.axes, x.ndim, lambda index, k=k: number(index[k])) for k in range(x.ndim - 1)
    ]
    return [*outer, last]


@op(
    inputs=["x: T"],
    outputs=["columns: N * int64"],
    attrs=["T: type", "N: int >= 1 = 1"],
    ragged=("x",),
    awkward="where",
)
def nonzero(x: Value, /) -> Value:
    """The coordinates of the nonzero elements, as a tuple of columns."""
    x = array_like(x)
    if not isinstance(x, Tensor):
        fail(ValueError, "nonzero: `x` needs at least one axis")
    return tuple(map(flattened, coordinates(x)))
