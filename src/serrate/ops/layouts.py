"""Makes, compares and checks the axes of results, before any element is moved.

Each check here stands outside the maps that it covers, so later statements may rely on it. That
also keeps fusion from joining the map that makes offsets to the one that fills their rows, which
can then write each row straight into its place.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace

from serrate.array.limits import MEMORY_BYTES
from serrate.ir.nodes import ONE, TRUE, ZERO, Atom, Output, const, element
from serrate.ir.types import I64, MAX_LENGTH, U64, Scalar
from serrate.staged.broadcasting import same_size
from serrate.staged.control import branch, check, fail
from serrate.staged.lifting import packed
from serrate.staged.stage import changed, current
from serrate.staged.tensor import Axis, Ragged, Tensor, as_length, size_of

_LOW_BITS = 24  # lengths summed without these cannot wrap, however many fit in memory


def kinds_of(axes: Sequence[Axis]) -> list[bool]:
    """Which of these axes are ragged."""
    return [isinstance(axis, Ragged) for axis in axes]


def count_of(axes: Sequence[Axis]) -> Atom:
    """The number of items under these axes, as the count of a map."""
    first = axes[0] if len(axes) == 1 else None
    return first if isinstance(first, Atom) else as_length(size_of(axes))


def length_at(axis: Axis, i: Atom) -> Atom:
    """The length of row `i` of an axis, counting its rows through all the axes above."""
    s = current()
    return s.span(axis.offsets, s.add(axis.first, i), ONE) if isinstance(axis, Ragged) else axis


def as_int64(atom: Atom) -> Atom:
    """An index or a count. One too large for int64 stays too large, rather than wrap."""
    s = current()
    return s.cast(s.prim("min", atom, I64.high) if element(atom) is U64 else atom, I64)


def blaming(name: str, argument: str) -> AbstractContextManager[None]:
    """The failures staged meanwhile name this op and argument."""
    return current().rewording_failures(lambda message: f"{name}: `{argument}`: {message}")


# ---- New axes ----


def check_room(name: str, count: Atom, dtype: Scalar) -> None:
    """The system may grant more memory than it has, and kill the process that then fills it."""
    fits = current().prim("le", count, MEMORY_BYTES // dtype.size)
    check(fits, MemoryError, f"{name}: the result would not fit in memory")


def checked_size(name: str, axes: Sequence[Axis], dtype: Scalar) -> Atom:
    """The number of elements of a new array, which must fit in memory."""
    s = current()
    size: Atom = ONE
    for axis in axes:
        if isinstance(axis, Ragged):
            size = s.span(axis.offsets, axis.first, size)
        else:
            size = s.size_product(size, axis)
            fits = s.prim("le", s.prim("max", size, axis), MAX_LENGTH)
            check(fits, MemoryError, f"{name}: the result would not fit in memory")
    check_room(name, size, dtype)
    return size


def ragged_axis(rows: Atom, length: Callable[[Atom], Atom]) -> Ragged:
    """An axis whose lengths are known to add up to the size of something in memory."""
    return Ragged(current().map(rows, lambda i: [Output("offsets", (length(i),))])[0])


def growing_axis(name: str, rows: Atom, length: Callable[[Atom], Atom]) -> Ragged:
    """An axis whose lengths may be any that are not negative."""
    s = current()

    def row(i: Atom) -> list[Output]:
        size = s.prim("max", length(i), 0)  # a borrowed count may have changed since its check
        high = s.prim("shr", s.prim("min", size, 2 * MAX_LENGTH), _LOW_BITS)
        return [Output("offsets", (size,)), Output("add", (high,))]

    check_room(name, rows, I64)
    offsets, high = s.map(rows, row)
    fits = s.prim("le", high, MAX_LENGTH >> _LOW_BITS)
    check(fits, MemoryError, f"{name}: the result would not fit in memory")
    return Ragged(offsets)


# ---- Checks ----


def check_items(
    axes: Sequence[Axis],
    holds: Callable[[Atom], Atom],
    exception: type[Exception],
    message: str,
    details: Callable[[Atom], Sequence[Atom]],
) -> None:
    """Raise for the first item under `axes`, counted flat, that fails a test. It names the row."""
    s = current()

    def item(i: Atom) -> list[Output]:
        return [Output("min", (s.select(holds(i), const(I64.high), i),))]

    (first,) = s.map(count_of(axes), item)

    def is_before(row: Atom) -> list[Output]:
        return [Output("count", (s.prim("le", size_of((s.add(row, 1), *axes[1:])), first),))]

    def report() -> None:
        with changed(s, row=s.row or s.map(count_of(axes[:1]), is_before)[0]):
            fail(exception, message, *details(first))

    branch(s.prim("ne", first, I64.high), report, lambda: None)


def check_axis(outer: Sequence[Axis], a: Axis, b: Axis, message: str) -> None:
    """Raise `ValueError` unless two axes under `outer` have the same lengths, `{0}` and `{1}`."""
    s = current()
    if isinstance(a, Atom) and isinstance(b, Atom):
        check(TRUE if same_size(a, b) else s.prim("eq", a, b), ValueError, message, a, b)
    elif a != b:

        def lengths(i: Atom) -> tuple[Atom, Atom]:
            return length_at(a, i), length_at(b, i)

        check_items(outer, lambda i: s.prim("eq", *lengths(i)), ValueError, message, lengths)


def matched(x: Tensor, outer: Sequence[Axis], name: str, what: str) -> Tensor:
    """`x` under `outer` in place of its own leading axes, which must have the same lengths."""
    for k, (wanted, own) in enumerate(zip(outer, x.axes)):
        message = f"{name}: {what} differ in length along axis {k}: {{0}} and {{1}}"
        check_axis(outer[:k], wanted, own, message)
    axes = (*outer, *x.axes[len(outer) :])
    same_cut = all((a is ONE) == (b is ONE) for a, b in zip(axes, x.axes))
    if same_cut and kinds_of(axes) == kinds_of(x.axes):
        return replace(x, axes=axes)
    return packed(x).recut(axes)


def integers(x: Tensor, name: str, argument: str, error: type[Exception] = TypeError) -> Tensor:
    """`x`, which must hold integers."""
    if not x.dtype.is_integer:  # an empty list has no dtype to be wrong about
        message = f"{name}: `{argument}` must hold integers, not {x.dtype.numpy}"
        check(current().prim("eq", size_of(x.axes), ZERO), error, message)
    return x
