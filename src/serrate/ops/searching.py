"""Ops that look elements up in another array: where they belong, and whether they are there."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from serrate.ir.nodes import FALSE, TRUE, Atom, Const, const
from serrate.ir.types import BOOL, I64, U64, Scalar
from serrate.ops.elementwise import compare
from serrate.ops.keys import insertion_point, kept, sorted_row
from serrate.ops.registry import normal_axis, op, scalar_type
from serrate.ops.rows import (
    at,
    check_same_rows,
    each_row,
    fold,
    in_order,
    put,
    reduced_along,
    tabulate,
)
from serrate.ops.structure import flattened, tensor_like
from serrate.staged.broadcasting import elementwise
from serrate.staged.control import fail
from serrate.staged.convert import array_like, dense_array
from serrate.staged.lifting import packed
from serrate.staged.numbers import static
from serrate.staged.stage import current
from serrate.staged.tensor import Tensor, as_length
from serrate.staged.values import Value, as_num, number

_TYPE = "T: {realnumbertype, bool, string}"
_UNROLLED = 8
_MOST_COMPARED = 96  # tests that it is quicker to compare with than to sort and search
_WIDEST_TABLE = 1 << 24


def _strong(value: Value) -> Value:
    """An operand as an array or a NumPy scalar: these ops do not treat Python numbers as weak."""
    value = array_like(value)
    return value if isinstance(value, Tensor) else dense_array(value)


def _common(a: Scalar, b: Scalar) -> Scalar:
    return scalar_type(np.result_type(a.numpy, b.numpy))


def _each_element(x: Value, body: Callable[[Atom], Atom]) -> Value:
    """`body` of each element. Its loops run across the elements, whatever rows those are in."""
    if not isinstance(x, Tensor):
        return number(body(as_num(x).atom))
    row = flattened(x)
    made = tabulate(row.length, lambda j: body(at(row, j)))
    return made if x.ndim == 1 else made.recut(x.axes)


@op(
    inputs=["a: T", "v: T"],
    outputs=["indices: int64"],
    attrs=[_TYPE, "side: {'left', 'right'} = 'left'"],
    ragged=("a", "v"),
    orders=("a", "v"),
    tensorflow="searchsorted",
)
def searchsorted(a: Value, v: Value, side: Value = "left") -> Value:
    """Where each element of `v` belongs in the same row of `a`, whose last axis is sorted.

    The result has the shape of `v`. A scalar `v` gives one answer for each row, and a 1-D `a`
    serves every element of `v`.

    side: Whether an element goes before or after those that equal it.
    """
    s, a, v, side = current(), array_like(a), _strong(v), static(side, "`side`")
    if not isinstance(a, Tensor):
        fail(ValueError, "searchsorted: `a` must have at least one axis")
    type_, depth = _common(a.dtype, v.dtype if isinstance(v, Tensor) else v.type), a.ndim - 1

    def find(row: Tensor, value: Atom) -> Atom:
        return insertion_point(row, s.cast(value, type_), side == "right", isinstance(v, Tensor))

    if not isinstance(v, Tensor):
        return reduced_along(a, depth, lambda row: find(row, v.atom))
    if v.ndim < depth:
        fail(ValueError, f"searchsorted: `v` must have the first {depth} axes of `a`")
    check_same_rows("searchsorted: `a` and `v`", a, v, depth)

    def search(_: object, values: Value, row: Tensor) -> list[Value]:
        return [_each_element(values, lambda value: find(row, value))]

    return each_row(depth, search, [v, a], v.axes)[0]


def _comparable(tests: Tensor, dtype: Scalar) -> Tensor:
    """The tests, in the dtype to compare in. Integers that `dtype` cannot hold are left out."""
    s = current()
    if tests.dtype is dtype:
        return packed(tests)
    if dtype.is_float or tests.dtype.is_float:
        type_ = _common(dtype, tests.dtype)
        return tabulate(tests.length, lambda j: s.cast(at(tests, j), type_))

    def fits(j: Atom) -> Atom:
        return as_num(compare("eq", tests.row(j), number(s.cast(at(tests, j), dtype)))).atom

    return kept(tests.length, lambda j: s.cast(at(tests, j), dtype), fits)


def _by_comparing(x: Value, tests: Tensor) -> Value:
    s = current()

    def holds(value: Atom) -> Atom:
        value = s.cast(value, tests.dtype)
        return s.loop(
            tests.length,
            [FALSE],
            lambda j, found: [TRUE, s.either(found, s.prim("eq", at(tests, j), value))],
        )[0]

    return _each_element(x, holds)


def _by_searching(x: Value, tests: Tensor) -> Value:
    s, ordered = current(), sorted_row(tests)

    def holds(value: Atom) -> Atom:
        value = s.cast(value, tests.dtype)
        place = s.prim("min", insertion_point(ordered, value, False, False), s.sub(tests.length, 1))
        return s.prim("eq", at(ordered, place), value)

    return _each_element(x, holds)


def _by_table(x: Value, tests: Tensor, low: Atom, span: Atom) -> Value:
    """For integers from `low` to `low + span`. One entry more stands for all the others."""
    s = current()

    def entry(value: Atom) -> Atom:
        gap = s.sub(s.cast(value, U64), s.cast(low, U64))
        return s.cast(s.prim("min", gap, s.add(span, 1)), I64)

    table = tabulate(as_length(s.add(s.cast(span, I64), 2)), lambda _: FALSE).buffer
    in_order(tests.length, lambda j: put(table, entry(at(tests, j)), TRUE))
    return _each_element(x, lambda value: s.load(table, entry(value)))


def _members(x: Tensor, tests: Tensor, is_shared: bool) -> Tensor:
    """Which elements of one row are among the tests, by the cheapest way for their number."""
    s, tests = current(), _comparable(tests, x.dtype)

    def among_many() -> list[Atom]:
        if not (is_shared and tests.dtype.is_integer):
            return [_by_searching(x, tests).buffer]
        low, high = (fold(kind, tests.length, lambda j: at(tests, j)) for kind in ("min", "max"))
        span = s.sub(s.cast(high, U64), s.cast(low, U64))
        widest = s.prim("min", s.mul(s.add(x.length, tests.length), 8), _WIDEST_TABLE)
        return list(
            s.branch(
                s.prim("lt", span, s.cast(widest, U64)),
                lambda: [_by_table(x, tests, low, span).buffer],
                lambda: [_by_searching(x, tests).buffer],
            )
        )

    # Sorting the tests pays only if there are enough elements to look up.
    most = _MOST_COMPARED // 4 if is_shared and tests.dtype.is_integer else _MOST_COMPARED
    is_few = s.either(s.prim("le", tests.length, most), s.prim("le", x.length, 16))
    (found,) = s.branch(is_few, lambda: [_by_comparing(x, tests).buffer], among_many)
    return Tensor(found, (x.length,))


def _in_all(x: Value, tests: Tensor) -> Value:
    s = current()
    if isinstance(tests.length, Const) and tests.length.value <= _UNROLLED:
        items = [tests.row(const(j)) for j in range(tests.length.value)]

        def holds(value: Value) -> Value:
            found: Atom = FALSE
            for item in items:
                found = s.either(found, as_num(compare("eq", value, item)).atom)
            return number(found)

        return elementwise(holds, x)
    if not isinstance(x, Tensor):
        return number(fold("or", tests.length, lambda j: compare("eq", x, tests.row(j)).atom))
    return _members(flattened(x), tests, is_shared=True).recut(x.axes)


@op(
    inputs=["x: T", "test: T"],
    outputs=["found: bool"],
    attrs=[_TYPE, "invert: bool = false", "axis: int"],
    ragged=("x", "test"),
    orders=("x", "test"),
)
def isin(
    x: Value,
    test: Value,
    /,
    assume_unique: Value = False,
    invert: Value = False,
    *,
    axis: Value = None,
    kind: Value = None,
) -> Value:
    """Whether each element of `x` is in `test`. NaN is in nothing.

    NumPy's `assume_unique` and `kind` are accepted and ignored.

    axis: None tests against all of `test`. With -1, each row is tested against its row of `test`.
    """
    s, x, test = current(), _strong(x), _strong(test)
    if static(axis, "An axis") is None:
        found = _in_all(x, flattened(tensor_like(test)))
    else:
        depth = normal_axis(axis, getattr(x, "ndim", 0))
        if depth != x.ndim - 1:
            fail(ValueError, f"isin: `axis` must be the last axis or None, not {depth}")
        if getattr(test, "ndim", 0) != x.ndim:
            fail(ValueError, f"isin: with `axis`, `test` must have {x.ndim} axes, as `x` has")
        check_same_rows("isin: `x` and `test`", x, test, depth)
        (found,) = each_row(depth, lambda _, a, b: [_members(a, b, False)], [x, test], x.axes)
    if not static(invert, "`invert`"):
        return found
    return elementwise(lambda value: number(s.negate(value.atom), BOOL), found)
