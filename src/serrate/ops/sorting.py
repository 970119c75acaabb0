"""Ops that put each row in order: sorts, the largest elements, and the distinct ones."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from serrate.ir.nodes import TRUE, Atom, const
from serrate.ir.types import I64
from serrate.ops.keys import Order, kept, precedes, sorted_row, sorting_positions
from serrate.ops.layouts import kinds_of
from serrate.ops.registry import op
from serrate.ops.rows import along, at, each_row, fold, in_order, put, resized, row_axis, tabulate
from serrate.ops.structure import transposed
from serrate.staged.control import fail
from serrate.staged.convert import array_like
from serrate.staged.lifting import packed, stack
from serrate.staged.numbers import static, to_index
from serrate.staged.stage import current
from serrate.staged.tensor import Ragged, Tensor, as_length, size_of
from serrate.staged.values import Value

Test = Callable[[Atom], Atom]  # of a position

_TYPE = "T: {realnumbertype, bool, string}"
_KINDS = (None, "quicksort", "mergesort", "heapsort", "stable")


def _is_descending(name: str, descending: Value, kind: Value) -> bool:
    descending, kind = static(descending, "`descending`"), static(kind, "`kind`")
    if isinstance(kind, bool):  # `descending`, given in the place where NumPy has `kind`
        return kind
    if kind not in _KINDS:
        fail(ValueError, f"{name}: `kind` must be one of {_KINDS}, not {kind!r}")
    return bool(descending)


@op(
    inputs=["x: T"],
    outputs=["ordered: T"],
    attrs=[_TYPE, "axis: int = -1", "descending: bool = false"],
    ragged=("x",),
    per="axis",
    orders=("x",),
    tensorflow="sort",
    awkward="sort",
)
def sort(
    x: Value,
    /,
    axis: Value = -1,
    kind: Value = None,
    *,
    descending: Value = False,
    stable: Value = None,
) -> Value:
    """Each row in order. The sort is stable and puts NaN last, in both directions.

    NumPy's `kind` and `stable` are accepted and ignored.

    axis: The last ragged axis or a later one. None sorts all the elements as one row.
    """
    falls = _is_descending("sort", descending, kind)
    return along(*row_axis("sort", x, axis), lambda row, _: sorted_row(row, falls))


@op(
    inputs=["x: T"],
    outputs=["indices: int64"],
    attrs=[_TYPE, "axis: int = -1", "descending: bool = false"],
    ragged=("x",),
    per="axis",
    orders=("x",),
    tensorflow="argsort",
    awkward="argsort",
)
def argsort(
    x: Value,
    /,
    axis: Value = -1,
    kind: Value = None,
    *,
    descending: Value = False,
    stable: Value = None,
) -> Value:
    """The positions within each row that sort it. Ties keep their order, and NaN is last.

    axis: The last ragged axis or a later one. None sorts all the elements as one row.
    """
    falls = _is_descending("argsort", descending, kind)
    x, k = row_axis("argsort", x, axis)
    return along(x, k, lambda row, _: sorting_positions(row, Order(row.dtype, falls)))


@op(
    inputs=["x: T"],
    outputs=["values: T", "indices: int64"],
    attrs=[_TYPE, "k: int >= 0"],
    ragged=("x",),
    per="row",
    orders=("x",),
    tensorflow="math.top_k",
)
def top_k(x: Value, /, k: Value) -> Value:
    """The `k` largest elements along the last axis, largest first, and their positions.

    NaN counts as largest, and the first of equals comes first. A short row gives all it has.
    """
    s, wanted = current(), to_index(k)
    x, last = row_axis("top_k", x, -1)

    def largest(shape: tuple[Atom], row: Tensor) -> list[Tensor]:
        positions = sorting_positions(row, Order(row.dtype, True, nan_first=True), shape[0])
        return [tabulate(shape[0], lambda j: at(row, at(positions, j))), positions]

    axes = resized("top_k", x, last, lambda n: as_length(s.prim("min", n, wanted)))
    return tuple(each_row(last, largest, [x], axes))


def _distinct(row: Tensor, flags: Sequence[bool]) -> list[Tensor]:
    s, n = current(), row.length
    positions = sorting_positions(row, Order(row.dtype)) if any(flags[:2]) else row
    ordered = (
        tabulate(n, lambda j: at(row, at(positions, j))) if any(flags[:2]) else sorted_row(row)
    )
    is_first = _run_starts(lambda j: precedes(at(ordered, s.sub(j, 1)), at(ordered, j)))
    return [kept(n, lambda j: at(ordered, j), is_first), *_extras(positions, is_first, flags)]


def _distinct_slices(x: Tensor, k: int, flags: Sequence[bool]) -> list[Tensor]:
    """Stable sorts by each element of the slices, from the last to the first, order them all."""
    s, n = current(), x.shape[k]
    moved = packed(transposed(x, [k, *range(k), *range(k + 1, x.ndim)]))
    width = as_length(size_of(moved.axes[1:]))
    positions = tabulate(n, lambda j: j)

    def item(j: Atom, column: Atom) -> Atom:
        return s.load(moved.buffer, s.add(s.mul(at(positions, j), width), column))

    def sort_by(step: Atom) -> None:
        column = tabulate(n, lambda j: item(j, s.sub(s.sub(width, 1), step)))
        order = sorting_positions(column, Order(x.dtype))
        s.copy(tabulate(n, lambda j: at(positions, at(order, j))).buffer, positions.buffer, n)

    in_order(width, sort_by)
    is_first = _run_starts(
        lambda j: fold("or", width, lambda c: s.prim("ne", item(s.sub(j, 1), c), item(j, c)))
    )
    firsts = kept(n, lambda j: at(positions, j), is_first)
    slices = stack(firsts.length, lambda j: moved.row(at(firsts, j)))
    values = packed(transposed(slices, [*range(1, k + 1), 0, *range(k + 1, x.ndim)]))
    return [values, *_extras(positions, is_first, flags)]


def _run_starts(differs_from_previous: Test) -> Test:
    s = current()
    return lambda j: s.branch(
        s.prim("lt", 0, j), lambda: [differs_from_previous(j)], lambda: [TRUE]
    )[0]


def _extras(positions: Tensor, is_first: Test, flags: Sequence[bool]) -> list[Tensor]:
    """The indices, inverse and counts that the flags ask for. Counts do not read `positions`."""
    s, n = current(), positions.length
    results = [kept(n, lambda j: at(positions, j), is_first)] if flags[0] else []
    if flags[1]:
        inverse = s.alloc(I64, n)

        def place(j: Atom, rank: Atom) -> list[Atom]:
            put(inverse, at(positions, j), rank := s.add(rank, s.cast(is_first(j), I64)))
            return [TRUE, rank]

        s.loop(n, [const(-1)], place)
        results.append(Tensor(inverse, (n,)))
    if flags[2]:
        starts = kept(n, lambda j: j, is_first)

        def count(j: Atom) -> Atom:
            has_next = s.prim("lt", after := s.add(j, 1), starts.length)
            (end,) = s.branch(has_next, lambda: [at(starts, after)], lambda: [n])
            return s.sub(end, at(starts, j))

        results.append(tabulate(starts.length, count))
    return results


@op(
    inputs=["x: T"],
    outputs=["values: T"],
    attrs=[
        _TYPE,
        "return_index: bool = false",
        "return_inverse: bool = false",
        "return_counts: bool = false",
        "axis: int",
    ],
    ragged=("x",),
    orders=("x",),
    tensorflow="unique",
)
def unique(
    x: Value,
    /,
    return_index: Value = False,
    return_inverse: Value = False,
    return_counts: Value = False,
    axis: Value = None,
) -> Value:
    """The distinct values, sorted. NaNs count as one. Any flag makes the result a tuple.

    return_index: Also give the position of each value's first appearance.
    return_inverse: Also give the position of each element among the values.
    return_counts: Also give how often each value appears.
    axis: A ragged last axis gives the values of each row. On a dense array, whole slices are
      compared, as in NumPy. None takes all the elements together.
    """
    flags = [static(flag, "A flag") for flag in (return_index, return_inverse, return_counts)]
    if not all(isinstance(flag, bool) for flag in flags):
        fail(TypeError, "unique: the `return_` flags must be bools; give `axis` by name")
    given = array_like(x)
    x, k = row_axis("unique", given, axis)
    if x.ndim > 1 and not x.is_ragged:
        results = _distinct_slices(x, k, flags)
    elif x.ndim > 1 and not isinstance(x.axes[-1], Ragged):
        fail(ValueError, "unique: on a ragged array, `axis` must be None or a ragged last axis")
    else:
        kinds = kinds_of(x.axes)
        results = each_row(k, lambda _, row: _distinct(row, flags), [x], None, kinds)
        if flags[1] and isinstance(given, Tensor):
            results[1 + flags[0]] = results[1 + flags[0]].recut(given.axes)
    return tuple(results) if any(flags) else results[0]
