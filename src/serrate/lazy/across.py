"""Rules for ops that reduce across rows: a partial result in each partition, and a merge."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from serrate.array import array, dispatch
from serrate.frontend.natives import stands_for
from serrate.lazy import merges
from serrate.lazy.building import (
    alias,
    lined_up,
    merged,
    rank_of,
    reported,
    shape_of,
    unpacked,
    untyped,
)
from serrate.lazy.examples import example_result
from serrate.lazy.graph import Merge, Node, is_spread
from serrate.lazy.rules import OpCall, op, rule
from serrate.ops import OPS
from serrate.staged.control import branch
from serrate.staged.numbers import static
from serrate.staged.stage import current
from serrate.staged.tensor import size_of
from serrate.staged.values import Value, number


@stands_for()
def _partial_result(name: Value, /, *args: Value) -> Value:
    return OPS[name](*args)


def fold(
    name: str, merge: str, args: list[Any], example: Any = None, has_one_shape: bool = True
) -> Merge:
    """The op `name` of each partition, merged by the reduction `merge`."""
    if example is None:
        example = example_result(untyped(_partial_result, [name, *args]))
    is_sum = merge == "sum" and has_one_shape
    return merged(_partial_result, [name, *args], partial(merges.folded, merge), example, is_sum)


@stands_for()
def _present(x: Value, axes: Value) -> Value:
    """How many elements are not null."""
    return OPS["count_nonzero"](OPS["logical_not"](OPS["is_null"](x)), axes)


@dataclass
class Reduction:
    """One that includes the first axis, and keeps no axis that it reduces."""

    c: OpCall
    x: Node
    axes: tuple[int, ...]
    example: Any

    @property
    def has_one_shape(self) -> bool:
        """Whether all partitions give results of the same shape."""
        return None not in [size for k, size in enumerate(shape_of(self.x)) if k not in self.axes]

    def count(self) -> Any:
        example = example_result(untyped(_present, [self.x, self.axes]))
        return merged(_present, [self.x, self.axes], partial(merges.folded, "sum"), example)

    def spread_out(self, result: Node) -> Any:
        """A result as a constant, with axes that broadcast against `x`."""
        return op("expand_dims", alias(result), self.axes) if rank_of(result) else alias(result)

    def with_slopes(self, result: Node, slopes: Callable[[Any], Any]) -> Node:
        """`slopes(result)` is the derivative by each element, if a gradient comes to need it."""

        def tangent() -> Any:
            weights = alias(slopes(self.spread_out(result)))
            return op("sum", op("multiply", self.x, weights), self.axes)

        result.tangent = tangent
        return result


def _reduction(*names: str) -> Callable[[Callable[[Reduction], Any]], None]:
    def register(across_rows: Callable[[Reduction], Any]) -> None:
        @rule(*names)
        def apply(c: OpCall) -> Any:
            x, keeps_axes = c["x"], c["keepdims"]
            if 0 not in (axes := c.axes(rank_of(x))):
                return c.local("x")
            c.aligned(["x"])  # nothing else may be spread
            whole = c.example()
            c.bound.arguments["keepdims"] = False
            result = across_rows(Reduction(c, x, axes, c.example() if keeps_axes else whole))
            return _with_unit_axes(result, axes, whole) if keeps_axes else result

    return register


def _with_unit_axes(result: Node, axes: tuple[int, ...], example: Any) -> Any:
    """A ragged axis that is kept stays ragged, even if there is only one row of it left."""
    expanded = op("expand_dims", result, axes)
    ragged = [k for k, size in enumerate(example.shape) if size is None]
    if all(shape_of(expanded)[k] is None for k in ragged):
        return expanded
    made = reported(partial(array, ragged_rank=ragged[-1]), [expanded], example)
    made.tangent = lambda: expanded
    return made


@_reduction("sum", "prod")
def _total(r: Reduction) -> Any:
    return fold(r.c.name, r.c.name, [r.x, r.axes, r.c["dtype"]], r.example, r.has_one_shape)


@_reduction("any", "all", "count_nonzero")
def _truth(r: Reduction) -> Any:
    name = r.c.name
    return fold(name, "sum" if name == "count_nonzero" else name, [r.x, r.axes], r.example)


@_reduction("logsumexp")
def _logsumexp(r: Reduction) -> Any:
    result = fold("logsumexp", "logsumexp", [r.x, r.axes], r.example)
    return r.with_slopes(result, lambda total: op("exp", op("subtract", r.x, total)))


def as_type_of(example: Any, value: Any) -> Any:
    return op("astype", value, example.dtype)


def _summed_as(dtype: np.dtype[Any]) -> Any:
    return np.float64 if dtype.kind in "biu" else None


@_reduction("mean")
def _mean(r: Reduction) -> Any:
    total = op("sum", r.x, r.axes, r.c["dtype"] or _summed_as(r.x.example.dtype))
    return as_type_of(r.example, op("divide", total, r.count()))


@rule("average")
def _average(c: OpCall) -> Any:
    x, weights, keepdims = c["x"], c["weights"], c["keepdims"]
    axes = c.axes(rank := rank_of(x))
    if weights is None:
        return op("mean", x, axes, keepdims=keepdims)
    if 0 not in axes:
        return c.local("x", "weights", has_rows=lambda each: rank_of(each) == rank)
    dtype = c.example().dtype
    if rank_of(weights) < rank:
        weights = op("expand_dims", weights, tuple(range(1, rank)))
    weights = op("multiply", op("ones_like", x, dtype), weights)  # null where either is
    total = op("sum", weights, axes, keepdims=keepdims)
    result = op("divide", op("sum", op("multiply", x, weights), axes, keepdims=keepdims), total)
    if None not in shape_of(weights):
        has_nulls = op("any", op("is_null", weights))
        result.checks = (reported(_check_weights, [total, has_nulls], None),)
    return result


def _check_weights(total: Any, has_nulls: bool) -> None:
    if not (has_nulls or np.all(total)):
        raise ZeroDivisionError("Weights sum to zero, can't be normalized")


@stands_for()
def _moments(x: Value, axes: Value) -> Value:
    count, x = _present(x, axes), OPS["astype"](x, np.float64)
    return count, OPS["mean"](x, axes), OPS["multiply"](OPS["var"](x, axes), count)


@_reduction("var", "std")
def _variance(r: Reduction) -> Any:
    example = example_result(untyped(_moments, [r.x, r.axes]))
    count, mean, squares = unpacked(merged(_moments, [r.x, r.axes], merges.moments, example))
    r.with_slopes(squares, lambda _: op("multiply", op("subtract", r.x, r.spread_out(mean)), 2.0))
    variance = op("divide", squares, op("maximum", op("subtract", count, r.c["ddof"]), 0))
    return as_type_of(r.example, op("sqrt", variance) if r.c.name == "std" else variance)


def _unless_empty(x: Value, make: Callable[[], Value]) -> Value:
    """A dense array with no rows has no extremes. A ragged one gives the identity."""
    if x.is_ragged:
        return make()
    return branch(current().prim("eq", x.axes[0], 0), lambda: None, make)


@stands_for()
def _partial_extreme(name: Value, x: Value, axes: Value, initial: Value) -> Value:
    return _unless_empty(x, lambda: OPS[name](x, axes, initial=initial))


def _or_of_nothing(found: Any, name: str, nothing: Any, options: dict[str, Any]) -> Any:
    """With no rows at all, the op itself says what to return or to raise."""
    return dispatch.OPS[name](nothing, **options) if found is None else found


def extremes(name: str, x: Node, axes: Any, initial: Any = None) -> Merge:
    return merged(_partial_extreme, [name, x, axes, initial], partial(merges.folded, name))


@_reduction("min", "max")
def _extreme(r: Reduction) -> Any:
    name, options = r.c.name, {"axis": r.axes, "initial": r.c["initial"]}
    found = extremes(name, r.x, r.axes, r.c["initial"])

    def shares(best: Any) -> Any:
        is_best = op("equal", r.x, best)
        ties = r.spread_out(op("maximum", op("sum", is_best, r.axes), 1))
        return op("divide", is_best, ties)

    result = reported(_or_of_nothing, [found, name, r.x.example, options], r.example)
    is_plain = not getattr(r.c["initial"], "varies", False)
    return r.with_slopes(result, shares) if is_plain else result


@stands_for()
def _partial_position(name: Value, x: Value, axis: Value) -> Value:
    def make() -> Value:
        count = size_of(x.axes) if axis is None else x.axes[0]
        place = OPS["add"](OPS[name](x, axis), 1)
        return OPS[name.removeprefix("arg")](x, axis), place, number(count)

    return _unless_empty(x, make)


def _position_in(found: Any) -> Any:
    return None if found is None else found[1] - 1


@_reduction("argmin", "argmax")
def _position(r: Reduction) -> Any:
    name, axis = r.c.name, None if r.c["axis"] is None else 0
    combine = partial(merges.better, np.less if name == "argmin" else np.greater)
    found = reported(_position_in, [merged(_partial_position, [name, r.x, axis], combine)], None)
    return reported(_or_of_nothing, [found, name, r.x.example, {"axis": axis}], r.example)


@rule("softmax", "log_softmax")
def _softmax(c: OpCall) -> Any:
    x = c["x"]
    if 0 not in (axes := c.axes(rank_of(x))):
        return c.local("x")
    if not Reduction(c, x, axes, None).has_one_shape:
        raise c.crosses_rows()
    x = as_type_of(c.example(), x)
    shifted = op("subtract", x, alias(op("max", x, axes, keepdims=True, initial=-np.inf)))
    total = op("sum", powers := op("exp", shifted), axes, keepdims=True)
    if c.name == "softmax":
        return op("divide", powers, total)
    return op("subtract", shifted, op("log", total))


@rule("ndim")
def _ndim(c: OpCall) -> Any:
    return rank_of(c["x"])


@rule("size")
def _size(c: OpCall) -> Any:
    x = c["x"]
    if c["axis"] is None:
        return merged(_partial_result, ["size", x], operator.add, 0)
    c.example()  # a ragged axis raises here
    combine = operator.add if 0 in c.axes(rank_of(x)) else max
    return merged(_partial_result, ["size", x, c["axis"]], combine, 0)


@stands_for()
def _size_along(x: Value, axis: Value) -> Value:
    return number(x.axes[static(axis, "An axis")], int)


def size_along(x: Node, axis: int) -> Node:
    """`x.shape[axis]`, of a dense axis other than the rows."""
    if is_spread(x):
        return merged(_size_along, [x, axis], max, 0)
    return untyped(_size_along, [x, axis], example=0)


@rule("matmul")
def _matmul(c: OpCall) -> Any:
    x, w = c["x"], c["w"]
    if rank_of(x) > 1:
        return c.local("x")
    example = c.example()
    merge = "any" if example.dtype == bool else "sum"
    return fold("matmul", merge, lined_up([x, w])[0], example)
