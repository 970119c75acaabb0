"""Reductions along any axes. Each is written for one `Group`: the elements behind one result."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from serrate.ir.nodes import ONE, TRUE, ZERO, Atom, Output, const
from serrate.ir.prims import fold_identity
from serrate.ir.types import BOOL, F64, I64, U64, Scalar
from serrate.ops.elementwise import extreme
from serrate.ops.options import FLOAT_DTYPE, INITIAL, WHERE, Option
from serrate.ops.promotion import NUMBERS, REAL
from serrate.ops.registry import normal_axes, op, scalar_type
from serrate.ops.regroup import regroup
from serrate.staged.compound import is_array, masks_of, reshaped, unmasked
from serrate.staged.control import check, fail
from serrate.staged.convert import array_like
from serrate.staged.differentiating import is_differentiating
from serrate.staged.lifting import build, indexed, packed, stack, with_unit_axes
from serrate.staged.numbers import converted, is_finite, is_nan, operand, static
from serrate.staged.stage import current
from serrate.staged.tensor import Ragged, Tensor, size_of
from serrate.staged.values import Num, Value, number

Term = Callable[[Atom, Atom], Atom]  # from an element and its position, what to fold


@dataclass
class Group:
    """The elements of `tensor` at the `index` of each kept axis. A reduced axis has None."""

    tensor: Tensor
    index: Sequence[Atom | None]
    positions: Tensor | None = None  # on the reduced axis, if not the order here
    valid: Tensor | None = None  # which elements are not null, if any may be

    @property
    def dtype(self) -> Scalar:
        return self.tensor.dtype

    def fold(self, kind: str, type_: Scalar, term: Term = lambda x, _: x) -> Atom:
        s = current()

        first = const(fold_identity(kind, type_), type_)

        def walk(item: Value, valid: Value, index: Sequence[Atom | None], position: Atom) -> Atom:
            if not index:
                position = self.positions.row(position).atom if self.positions else position
                found = s.cast(term(item.atom, position), type_)
                return s.select(valid.atom, found, first) if valid else found
            if index[0] is not None:
                return walk(item.row(index[0]), valid and valid.row(index[0]), index[1:], position)

            def inner(i: Atom) -> Atom:
                return walk(item.row(i), valid and valid.row(i), index[1:], i)

            # Above a kept axis the vectors run along that axis, so this one goes in order.
            in_order = any(i not in (None, ZERO) for i in index) or (
                kind == "mul" and type_.is_float
            )
            if not in_order:
                return s.map(item.length, lambda i: [Output(kind, (inner(i),))])[0]
            return s.loop(
                item.length, [first], lambda i, so_far: [TRUE, _combine(kind, so_far, inner(i))]
            )[0]

        return walk(self.tensor, self.valid, self.index, ZERO)

    def count(self) -> Atom:
        if not self.valid and (not self.tensor.is_ragged or not any(self.index)):
            return size_of([axis for axis, i in zip(self.tensor.axes, self.index) if i is None])
        return self.fold("add", I64, lambda *_: ONE)


def _combine(kind: str, a: Atom, b: Atom) -> Atom:
    return extreme(kind, a, b) if kind in ("min", "max") else current().prim(kind, a, b)


def reduction(
    body: Callable[[Group], Atom], x: Value, axis: Value, keepdims: Value, needs_elements: str = ""
) -> Value:
    """Apply `body` to each group. On a dense array, an op that `needs_elements` raises on none."""
    s, given, x = current(), x, array_like(unmasked(x))
    masks = masks_of(given)  # only that of the elements is left by now
    if not isinstance(x, Tensor):
        if static(axis, "An axis") not in (0, -1):  # NumPy allows these two on a number
            normal_axes(axis, 0)
        return reduction(body, stack(ONE, lambda _: x), None, False)
    axes, keep = normal_axes(axis, x.ndim), static(keepdims, "`keepdims`")
    if not axes:
        return reduction(
            body,
            reshaped(given, x.ndim, [*x.axes, ONE]) if masks else with_unit_axes(x, [x.ndim]),
            -1,
            False,
        )
    if needs_elements and not x.is_ragged:
        message = f"zero-size array to reduction operation {needs_elements} which has no identity"
        check(s.prim("ne", size_of([x.axes[k] for k in axes]), 0), ValueError, message)
    first = min(axes)
    if x.is_ragged and len(axes) == x.ndim and x.is_argument:
        # An argument needs no loop over its rows. What is computed keeps that loop, to fuse.
        flat, *valid = (packed(each).recut([size_of(x.axes)]) for each in (x, *masks))
        total = number(body(Group(flat, [None], None, *valid)))
        return stack(ONE, lambda _: total, [ONE] * x.ndim) if keep else total
    kept = [k for k in range(first, x.ndim) if k not in axes]
    if any(isinstance(x.axes[k], Ragged) for k in kept):
        values, positions, shape = regroup(x, axes, keep)
        rows = values, positions, *(regroup(mask, axes, keep)[0] for mask in masks)
        results = build(values.axes[:1], 1, lambda v, *r: number(body(Group(v, [None], *r))), *rows)
        return results.recut(shape)

    def one(index: Sequence[Atom], item: Tensor, *valid: Tensor) -> Value:
        chosen = dict(zip(kept, index))
        return number(
            body(Group(item, [chosen.get(k) for k in range(first, x.ndim)], None, *valid))
        )

    def below(*item: Tensor) -> Value:
        return indexed(inner, len(inner), lambda at: one(at, *item)) if kept else one((), *item)

    inner = [x.axes[k] for k in kept]
    result = (
        build([*x.axes[:first], *inner], first, below, x, *masks) if first else below(x, *masks)
    )
    if not keep:
        return result
    if isinstance(result, Num):
        return stack(ONE, lambda _: result, [ONE] * x.ndim)
    return with_unit_axes(result, axes)


def _declared(
    tensorflow: str,
    awkward: str,
    *attrs: str,
    dtypes: str = REAL,
    result: str = "R",
    axis: str = "list(int)",
    inputs: Sequence[str] = (),
    options: Sequence[Option] = (WHERE,),
) -> dict[str, Any]:
    """The declaration that the reductions share. `R` is a dtype that NumPy's rules compute."""
    shared = [f"T: {dtypes}", f"axis: {axis}", "keepdims: bool = false"]
    return {
        "inputs": ["x: T", *inputs, *(["where: bool"] if WHERE in options else [])],
        "outputs": [f"y: {result}"],
        "attrs": [*shared, *attrs, *(["R: type"] if result == "R" else [])],
        "ragged": ("x", "where") if WHERE in options else ("x",),
        "options": options,
        "tensorflow": tensorflow,
        "awkward": awkward,
    }


def _total_type(dtype: Value, given: Scalar) -> Scalar:
    if dtype is not None:
        return scalar_type(dtype)
    return given if given.is_float else U64 if given.kind == "u" else I64


def _mean_type(dtype: Value, given: Scalar) -> Scalar:
    return scalar_type(dtype) if dtype is not None else given if given.is_float else F64


def _total(kind: str, g: Group, dtype: Value) -> Atom:
    type_ = _total_type(dtype, g.dtype)
    return g.fold({"add": "or", "mul": "and"}[kind] if type_ is BOOL else kind, type_)


_TOTAL: dict[str, Any] = {"dtypes": NUMBERS, "inputs": ["initial: T"], "options": (INITIAL, WHERE)}
_FLOAT_DTYPE = "dtype: {float32, float64}"


@op(**_declared("reduce_sum", "sum", "dtype: type", **_TOTAL))
def sum_(x: Value, /, axis: Value = None, dtype: Value = None, *, keepdims: Value = False) -> Value:
    """The sum along `axis`. An empty row gives 0."""
    return reduction(lambda g: _total("add", g, dtype), x, axis, keepdims)


@op(**_declared("reduce_prod", "prod", "dtype: type", **_TOTAL))
def prod(x: Value, /, axis: Value = None, dtype: Value = None, *, keepdims: Value = False) -> Value:
    """The product along `axis`. An empty row gives 1."""
    return reduction(lambda g: _total("mul", g, dtype), x, axis, keepdims)


def _shared_extreme(kind: str, g: Group) -> Atom:
    """The extreme over several axes, with a gradient that all ties share, and not row by row."""
    s = current()
    found = g.fold(kind, g.dtype, lambda x, _: s.prim("constant", x))

    def less_mean_gap() -> list[Atom]:
        ties = g.fold("add", I64, lambda x, _: s.prim("eq", x, found))
        gaps = g.fold(
            "add", g.dtype, lambda x, _: s.select(s.prim("eq", x, found), s.sub(found, x), 0)
        )
        return [s.sub(found, s.prim("div", s.prim("abs", gaps), s.cast(ties, g.dtype)))]

    return s.branch(is_finite(found), less_mean_gap, lambda: [g.fold(kind, g.dtype)])[0]


def _extreme(kind: str, x: Value, axis: Value, keepdims: Value, initial: Value) -> Value:
    if initial is not None and isinstance(array_like(initial), Tensor):
        fail(ValueError, f"{kind}: `initial` must be one number")

    def body(g: Group) -> Atom:
        is_nested = is_differentiating() and g.dtype.is_float and g.index.count(None) > 1
        found = _shared_extreme(kind, g) if is_nested else g.fold(kind, g.dtype)
        return found if initial is None else extreme(kind, found, converted(initial, g.dtype))

    return reduction(body, x, axis, keepdims, f"{kind}imum" if initial is None else "")


@op("amin", **_declared("reduce_min", "min", result="T", inputs=["initial: T"]))
def min_(
    x: Value, /, axis: Value = None, *, keepdims: Value = False, initial: Value = None
) -> Value:
    """The least element along `axis`. NaN wins. An empty ragged row gives the greatest number."""
    return _extreme("min", x, axis, keepdims, initial)


@op("amax", **_declared("reduce_max", "max", result="T", inputs=["initial: T"]))
def max_(
    x: Value, /, axis: Value = None, *, keepdims: Value = False, initial: Value = None
) -> Value:
    """The greatest element along `axis`. NaN wins. An empty ragged row gives the least number."""
    return _extreme("max", x, axis, keepdims, initial)


@op(**_declared("reduce_any", "any", result="bool"))
def any_(x: Value, /, axis: Value = None, *, keepdims: Value = False) -> Value:
    """Whether any element along `axis` is nonzero."""
    return reduction(lambda g: g.fold("or", BOOL), x, axis, keepdims)


@op(**_declared("reduce_all", "all", result="bool"))
def all_(x: Value, /, axis: Value = None, *, keepdims: Value = False) -> Value:
    """Whether every element along `axis` is nonzero."""
    return reduction(lambda g: g.fold("and", BOOL), x, axis, keepdims)


@op(**_declared("count_nonzero", "count_nonzero", result="int64", options=()))
def count_nonzero(x: Value, /, axis: Value = None, *, keepdims: Value = False) -> Value:
    """How many elements along `axis` are nonzero."""
    return reduction(
        lambda g: g.fold("add", I64, lambda v, _: current().cast(v, BOOL)), x, axis, keepdims
    )


def _mean(g: Group, type_: Scalar) -> Atom:
    s, divided = current(), type_ if type_.is_float else F64
    return s.cast(
        s.prim("div", s.cast(g.fold("add", type_), divided), s.cast(g.count(), divided)), type_
    )


@op(**_declared("reduce_mean", "mean", "dtype: type", dtypes=NUMBERS))
def mean(x: Value, /, axis: Value = None, dtype: Value = None, *, keepdims: Value = False) -> Value:
    """The mean along `axis`. An empty row gives NaN."""
    return reduction(lambda g: _mean(g, _mean_type(dtype, g.dtype)), x, axis, keepdims)


def _variance(g: Group, ddof: Value) -> Atom:
    s, type_ = current(), _mean_type(None, g.dtype)
    centre = _mean(g, type_)

    def square(value: Atom, _: Atom) -> Atom:
        return s.mul(gap := s.sub(s.cast(value, type_), centre), gap)

    freedom = extreme("max", s.sub(s.cast(g.count(), type_), operand(ddof, type_)), const(0, type_))
    return s.prim("div", g.fold("add", type_, square), freedom)


@op(
    **_declared(
        "reduce_variance", "var", "ddof: float = 0", _FLOAT_DTYPE, options=(FLOAT_DTYPE, WHERE)
    )
)
def var(x: Value, /, axis: Value = None, *, ddof: Value = 0, keepdims: Value = False) -> Value:
    """The variance along `axis`, with the mean subtracted before squaring."""
    return reduction(lambda g: _variance(g, ddof), x, axis, keepdims)


@op(**_declared("reduce_std", "std", "ddof: float = 0", _FLOAT_DTYPE, options=(FLOAT_DTYPE, WHERE)))
def std(x: Value, /, axis: Value = None, *, ddof: Value = 0, keepdims: Value = False) -> Value:
    """The standard deviation along `axis`."""

    def body(g: Group) -> Atom:
        s, variance = current(), _variance(g, ddof)
        # The choice gives a row of equal elements a gradient of 0, where the root's is NaN.
        return s.select(s.prim("eq", variance, 0), 0, s.prim("sqrt", variance))

    return reduction(body, x, axis, keepdims)


@op(**_declared("reduce_logsumexp", "", options=()), scipy="logsumexp")
def logsumexp(x: Value, /, axis: Value = None, *, keepdims: Value = False) -> Value:
    """`log(sum(exp(x)))` along `axis`, without overflow. An empty row gives -inf."""
    s = current()

    def body(g: Group) -> Atom:
        type_ = _mean_type(None, g.dtype)
        top = g.fold("max", type_)
        shift = s.select(is_finite(top), top, 0.0)
        total = g.fold("add", type_, lambda v, _: s.prim("exp", s.sub(s.cast(v, type_), shift)))
        return s.add(s.prim("log", total), shift)

    return reduction(body, x, axis, keepdims)


def _position_of(kind: str, x: Value, axis: Value, keepdims: Value) -> Value:
    s, x = current(), x if masks_of(x) else array_like(x)

    def body(g: Group) -> Atom:
        best = g.fold(kind, g.dtype)

        def if_best(value: Atom, position: Atom) -> Atom:
            return s.select(s.either(s.prim("eq", value, best), is_nan(value)), position, I64.high)

        found = g.fold("min", I64, if_best)
        return s.select(s.prim("eq", found, I64.high), -1, found)

    if axis is not None or not is_array(x) or x.ndim == 1:
        return reduction(body, x, axis, keepdims, f"arg{kind}")
    flat = reshaped(x, x.ndim, [size_of(x.axes)])
    found = reduction(body, flat, None, keepdims, "" if x.is_ragged else f"arg{kind}")
    return with_unit_axes(found, range(x.ndim - 1)) if isinstance(found, Tensor) else found


@op(**_declared("argmin", "argmin", result="int64", axis="int", options=()))
def argmin(x: Value, /, axis: Value = None, *, keepdims: Value = False) -> Value:
    """The position of the first least element. NaN counts as least; an empty row gives -1."""
    return _position_of("min", x, axis, keepdims)


@op(**_declared("argmax", "argmax", result="int64", axis="int", options=()))
def argmax(x: Value, /, axis: Value = None, *, keepdims: Value = False) -> Value:
    """The position of the first greatest element. NaN counts as greatest; an empty row gives -1."""
    return _position_of("max", x, axis, keepdims)
