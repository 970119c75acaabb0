"""Ops that pick tuples of items from each row: combinations, and Cartesian products.

The results are counted, and their size checked, before any is made. A tuple's place in its row
then has a closed form, so the loops over its members need no order.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce

from serrate.ir.nodes import ONE, ZERO, Atom, Const, const
from serrate.ir.types import F64, I64, MAX_LENGTH, U8
from serrate.ops.layouts import check_room, count_of, kinds_of, length_at, ragged_axis
from serrate.ops.registry import normal_axis, op
from serrate.ops.rows import at, check_same_rows, each_row, fold, put, when
from serrate.staged import sequences
from serrate.staged.control import fail
from serrate.staged.convert import array_like
from serrate.staged.lifting import stack
from serrate.staged.numbers import static
from serrate.staged.stage import current
from serrate.staged.tensor import Axis, Ragged, Tensor, as_length, size_of
from serrate.staged.values import Value, number

_MOST_MEMBERS = 64  # each is a nested loop


Visit = Callable[[Atom, Sequence[Atom]], None]  # takes a tuple's place, and its members' positions


def _check_bytes(name: str, size: Atom) -> None:
    """Sizes are added up as floats, which cannot wrap."""
    s = current()
    check_room(name, s.cast(s.select(s.prim("lt", size, MAX_LENGTH), size, MAX_LENGTH), I64), U8)


def _tuple_axis(
    name: str, members: Sequence[Tensor], k: int, count: Callable[[Sequence[Atom]], Atom]
) -> Axis:
    """The axis of the tuples, if they fit in memory. `count` takes the lengths of one row."""
    s, rows = current(), count_of(members[0].axes[:k])

    def of_row(i: Atom) -> Atom:
        return as_length(count([length_at(x.axes[k], i) for x in members]))

    is_ragged = any(isinstance(x.axes[k], Ragged) for x in members)
    if is_ragged:
        total = fold("add", rows, lambda i: s.cast(of_row(i), F64))
    else:
        total = s.mul(s.cast(of_row(ZERO), F64), s.cast(s.prim("max", rows, 1), F64))
    _check_bytes(name, s.mul(total, sum(x.dtype.size if x.ndim == k + 1 else 8 for x in members)))
    return ragged_axis(rows, of_row) if is_ragged else of_row(ZERO)


def _tuples(
    name: str,
    members: Sequence[Tensor],
    k: int,
    count: Callable[[Sequence[Atom]], Atom],
    walk: Callable[[Sequence[Atom], Visit], None],
) -> tuple[Tensor, ...]:
    """An array for each member. `walk` visits the tuples of rows that have these lengths."""
    s = current()
    axes = (*members[0].axes[:k], _tuple_axis(name, members, k, count))

    def of_rows(shape: tuple[Atom], *rows: Tensor) -> list[Tensor]:
        """Numbers are placed at once. Larger items leave their positions, to be fetched later."""
        buffers = [s.alloc(row.dtype if row.ndim == 1 else I64, shape[0]) for row in rows]

        def visit(place: Atom, positions: Sequence[Atom]) -> None:
            for buffer, row, j in zip(buffers, rows, positions):
                put(buffer, place, at(row, j) if row.ndim == 1 else j)

        when(s.prim("lt", 0, shape[0]), lambda: walk([row.length for row in rows], visit))
        return [Tensor(buffer, shape) for buffer in buffers]

    picks = each_row(k, of_rows, members, axes)
    deep = [(x, made) for x, made in zip(members, picks) if x.ndim > k + 1]
    if deep:
        _check_bytes(name, reduce(s.add, (_fetched_bytes(x, made, k) for x, made in deep)))
    return tuple(
        _fetched(x, made, k) if x.ndim > k + 1 else made for x, made in zip(members, picks)
    )


def _fetched_bytes(x: Tensor, positions: Tensor, k: int) -> Atom:
    s = current()

    def of_item(item: Tensor) -> Atom:
        ragged = [j for j, axis in enumerate(item.axes) if isinstance(axis, Ragged)]
        sizes = [s.mul(s.cast(size_of(item.axes[:j]), F64), 8) for j in ragged]
        return reduce(s.add, sizes, s.mul(s.cast(size_of(item.axes), F64), x.dtype.size))

    def total(x: Tensor, positions: Tensor) -> Atom:
        if positions.ndim == 1:
            return fold("add", positions.length, lambda j: of_item(x.row(at(positions, j))))
        return fold("add", positions.length, lambda i: total(x.row(i), positions.row(i)))

    return total(x, positions)


def _fetched(x: Tensor, positions: Tensor, k: int) -> Value:
    kinds = kinds_of((*positions.axes, *x.axes[k + 1 :]))
    axes = None if any(kinds[k + 1 :]) else (*positions.axes, *x.axes[k + 1 :])

    def of_row(shape: Sequence[Axis] | None, picks: Tensor, row: Tensor) -> list[Value]:
        return [stack(picks.length, lambda j: row.row(at(picks, j)), shape, kinds[k + 1 :])]

    return each_row(k, of_row, [positions, x], axes, kinds)[0]


def _choices(spare: Atom, size: int, saturates: bool = False) -> Atom:
    """The number of ways to choose `size` of `size + spare` items, where `spare >= -1`.

    It only grows on the way, so a count that `saturates` is too large in the end as well.
    """
    s = current()
    ways: Atom = ONE
    for k in range(1, size + 1):
        ways = (s.size_product if saturates else s.mul)(ways, s.add(spare, k))
        ways = s.prim("floordiv", ways, k) if k > 1 else ways
        ways = s.prim("min", ways, MAX_LENGTH) if saturates else ways
    return ways


def _operand(x: Value, axis: Value) -> tuple[Tensor, int]:
    x = array_like(x)
    return x, normal_axis(axis, getattr(x, "ndim", 0))


@op(
    inputs=["x: T"],
    outputs=["members: n * T"],
    attrs=["T: type", "n: int >= 1", "axis: int = 1", "replacement: bool = false"],
    ragged=("x",),
    per="axis",
    moves=("x",),
    awkward="combinations",
)
def combinations(x: Value, /, n: Value, axis: Value = 1, replacement: Value = False) -> Value:
    """Every choice of `n` items from each row, in `itertools` order, as a tuple of `n` arrays.

    A result too large for memory raises `MemoryError` before any of it is made.

    replacement: Whether an item may be chosen more than once.
    """
    s, size = current(), static(n, "`n`")
    if not isinstance(size, int):
        fail(TypeError, "combinations: `n` must be an integer")
    if not 1 <= size <= _MOST_MEMBERS:
        fail(ValueError, f"combinations: `n` must be from 1 to {_MOST_MEMBERS}, not {size}")
    x, k = _operand(x, axis)
    gap = 0 if static(replacement, "`replacement`") else 1

    def spare_of(length: Atom) -> Atom:
        """How many places each member can move beyond its earliest."""
        return s.prim("max", s.sub(length, 1 + gap * (size - 1)), -1)

    def walk(lengths: Sequence[Atom], visit: Visit) -> None:
        def choose(place: Atom, first: Atom, spare: Atom, chosen: tuple[Atom, ...]) -> None:
            left = size - len(chosen)

            def moved_by(j: Atom) -> None:
                position, rest = s.add(first, j), s.sub(spare, j)
                if left == 1:
                    return visit(s.add(place, j), (*chosen, position))
                passed = s.sub(_choices(spare, left), _choices(rest, left))
                return choose(s.add(place, passed), s.add(position, gap), rest, (*chosen, position))

            s.map(as_length(s.add(spare, 1)), moved_by)

        choose(ZERO, ZERO, spare_of(lengths[0]), ())

    def count(lengths: Sequence[Atom]) -> Atom:
        return _choices(spare_of(lengths[0]), size, saturates=True)

    return _tuples("combinations", [x] * size, k, count, walk)


@op(
    inputs=["xs: Ts"],
    outputs=["members: Ts"],
    attrs=["Ts: list(type)", "axis: int = 1"],
    ragged=("xs",),
    moves=("xs",),
    awkward="cartesian",
)
def cartesian(xs: Value, /, axis: Value = 1) -> Value:
    """Every tuple of one item from the same row of each array, in `itertools.product` order.

    The result is a tuple with an array for each of `xs`, whose earlier axes must match. One too
    large for memory raises `MemoryError` before any of it is made.
    """
    s = current()
    if isinstance(xs, Tensor) or not sequences.is_sequence(xs):
        fail(TypeError, "cartesian: `xs` must be a list or a tuple of arrays")
    length = sequences.length(xs)
    size = length.value if isinstance(length, Const) else static(number(length), "`len(xs)`")
    if not 1 <= size <= _MOST_MEMBERS:
        fail(ValueError, f"cartesian: `xs` must hold from 1 to {_MOST_MEMBERS} arrays, not {size}")
    found = [_operand(sequences.item(xs, const(j)), axis) for j in range(size)]
    members, k = [x for x, _ in found], found[0][1]
    for j, (x, own) in enumerate(found):
        if own != k:
            fail(ValueError, f"cartesian: `axis` is {k} in `xs[0]`, but {own} in `xs[{j}]`")
        check_same_rows(f"cartesian: `xs[0]` and `xs[{j}]`", members[0], x, k)

    def walk(lengths: Sequence[Atom], visit: Visit) -> None:
        def choose(place: Atom, chosen: tuple[Atom, ...]) -> None:
            if len(chosen) == size:
                visit(place, chosen)
                return
            length = lengths[len(chosen)]
            s.map(length, lambda j: choose(s.add(s.mul(place, length), j), (*chosen, j)))

        choose(ZERO, ())

    def count(lengths: Sequence[Atom]) -> Atom:
        return s.prim("min", reduce(s.size_product, lengths), MAX_LENGTH)

    return _tuples("cartesian", members, k, count, walk)
