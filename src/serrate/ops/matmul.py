"""The product of each vector along the last axis with a dense matrix."""

from __future__ import annotations

from collections.abc import Sequence

from serrate.errors import Refusal
from serrate.ir.nodes import TRUE, Atom, const
from serrate.ir.types import BOOL
from serrate.ops.layouts import check_axis, checked_size
from serrate.ops.promotion import common_type
from serrate.ops.registry import op
from serrate.ops.rows import at, each_row, fold, tabulate
from serrate.staged.control import fail
from serrate.staged.convert import array_like
from serrate.staged.lifting import packed
from serrate.staged.stage import current
from serrate.staged.tensor import Tensor
from serrate.staged.values import Value, number


@op(
    inputs=["x: T", "w: T"],
    outputs=["product: T"],
    attrs=["T: {realnumbertype, bool}"],
    ragged=("x",),
    tensorflow="matmul",
)
def matmul(x: Value, w: Value, /) -> Value:
    """`x @ w`: each row along the last axis of `x`, which has `k` elements, times `w`.

    w: Dense, of shape `(k, m)` or `(k,)`. A dense axis `m` replaces the last of `x`, or none does.
    """
    s, x, w = current(), array_like(x), array_like(w)
    if not (isinstance(x, Tensor) and isinstance(w, Tensor)):
        fail(ValueError, "matmul: `x` and `w` must each have at least one axis")
    if w.ndim > 2:
        raise Refusal("`matmul` takes a `w` of one or two axes.\nLoop over its matrices.")
    type_, k = common_type(x, w), w.length
    plus, times = ("or", "and") if type_ is BOOL else ("add", "mul")
    message = "matmul: the last axis of `x` has {0} items, but the first of `w` has {1}"
    check_axis(x.axes[:-1], x.axes[-1], k, message)
    axes = (*x.axes[:-1], *w.axes[1:])
    checked_size("matmul", axes, type_)
    weights = packed(w) if w.ndim == 2 else w  # so that vectors load along its rows

    def term(a: Atom, b: Atom) -> Atom:
        return s.prim(times, s.cast(a, type_), s.cast(b, type_))

    def of_row(shape: Sequence[Atom], row: Tensor) -> list[Value]:
        if not shape:
            return [number(fold(plus, row.length, lambda p: term(at(row, p), at(weights, p))))]

        def column(j: Atom) -> Atom:
            def step(p: Atom, total: Atom) -> list[Atom]:
                weight = s.load(weights.buffer, s.add(s.mul(p, shape[0]), j))
                return [TRUE, s.prim(plus, total, term(at(row, p), weight))]

            return s.loop(k, [const(0, type_)], step)[0]

        return [tabulate(shape[0], column)]

    return each_row(x.ndim - 1, of_row, [x], axes)[0]
