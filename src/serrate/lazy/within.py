"""Rules for ops whose work stays within rows, and so within a partition."""

from __future__ import annotations

from typing import Any

from serrate.frontend.natives import call, stands_for
from serrate.lazy import trees
from serrate.lazy.building import rank_of, rows_of, shape_of, start_of, typed
from serrate.lazy.graph import Node, is_spread, refusal
from serrate.lazy.rules import OpCall, op, rule
from serrate.ops import OPS
from serrate.staged.values import Value


def broadcast(c: OpCall, *names: str) -> Any:
    """Operands meet at their last axes, so only those with the most axes have rows."""
    operands = [x for name in names if name in c.bound.arguments for x in c.operands(name)]
    rank = max(map(rank_of, operands))
    if any(is_spread(x) and rank_of(x) < rank for x in operands):
        raise refusal(
            f"`{c.name}` would broadcast the rows of a lazy array along a later axis.",
            "For one value a row, reduce with `keepdims=True`, or write `values[:, None]`.",
        )

    def has_rows(x: Any) -> bool:
        return is_spread(x) or (rank_of(x) == rank and shape_of(x)[0] != 1)

    return c.local(*names, has_rows=has_rows)


# ---- By the `per` of an op's declaration ----


def _ranks(c: OpCall) -> list[int]:
    return [rank_of(x) for name in c.ragged for x in c.operands(name) if x is not None]


@rule("per element")
def _elementwise(c: OpCall) -> Any:
    return broadcast(c, *(name for name in c.bound.arguments if name not in ("dtype", "key")))


@rule("per axis")
def _along_axis(c: OpCall) -> Any:
    if 0 in c.axes(max(_ranks(c))):
        raise c.crosses_rows()
    return broadcast(c, *c.ragged)


@rule("per row")
def _along_last_axis(c: OpCall) -> Any:
    if min(_ranks(c), default=0) < 2:
        raise c.crosses_rows()
    return broadcast(c, *c.ragged)


@rule("per array")
def _whole(c: OpCall) -> Any:
    raise refusal(
        f"`{c.name}` cannot be split over partitions: it is declared to take whole arrays.",
        'If it needs less at a time, declare that, as with `per="row"`. If not, `.collect()` the '
        "data first.",
    )


# ---- By name ----


@rule("where")
def _where(c: OpCall) -> Any:
    return op("nonzero", c["condition"]) if len(c.bound.arguments) == 1 else _elementwise(c)


@rule("full_like", "ones_like", "zeros_like")
def _filled_like(c: OpCall) -> Any:
    if c["shape"] is not None:
        raise c.crosses_rows()
    return _elementwise(c)


@rule("fill_null")
def _fill_null(c: OpCall) -> Any:
    return c.local("x") if shape_of(c["value"]) == (0,) else _elementwise(c)


@rule("arange")
def _arange(c: OpCall) -> Any:
    return broadcast(c, "start", "stop", "step")


@rule("quantile")
def _quantile(c: OpCall) -> Any:
    if rank_of(c["q"]):  # it becomes the first axis
        raise refusal("`quantile` takes one `q` at a time on lazy arrays.", "Call it for each.")
    return _along_axis(c)


@rule("unique")
def _unique(c: OpCall) -> Any:
    if None not in shape_of(c["x"]):  # NumPy compares whole columns
        raise c.crosses_rows()
    return _along_axis(c)


@rule("diff")
def _diff(c: OpCall) -> Any:
    if 0 in c.axes(rank := rank_of(c["x"])):
        raise c.crosses_rows()
    return c.local("x", "prepend", "append", has_rows=lambda x: rank_of(x) == rank)


@rule("concatenate", "cartesian", "stack")
def _joining(c: OpCall) -> Any:
    if 0 in c.axes(max(map(rank_of, c.operands("xs"))) + (c.name == "stack")):
        raise c.crosses_rows()
    return c.local("xs")


@rule("expand_dims")
def _expand_dims(c: OpCall) -> Any:
    if 0 in c.axes(rank_of(c["x"]) + len(list(trees.leaves(c["axis"])))):
        raise c.crosses_rows()
    return c.local("x")


@rule("is_null", "with_field", "zip", "where_rows")
def _by_leading_axes(c: OpCall) -> Any:
    return c.local("x", "y", "condition", "values", "fields")


@rule("ravel", "drop_null")
def _changing_rows(c: OpCall) -> Any:
    return c.local("x", keeps_rows=c.name == "drop_null" and 0 not in c.axes(rank_of(c["x"])))


@rule("flatten")
def _flatten(c: OpCall) -> Any:
    return c.local("x", keeps_rows=min(c.axes(rank_of(c["x"]))) > 1)


@rule("boolean_mask")
def _boolean_mask(c: OpCall) -> Any:
    return c.local("x", "mask", keeps_rows=rank_of(c["mask"]) > 1)


@rule("split_rows")
def _split_rows(c: OpCall) -> Any:
    if rank_of(c["flags"]) < 2:
        raise c.crosses_rows()
    return c.local("x", "flags")


@rule("to_padded")
def _to_padded(c: OpCall) -> Any:
    if None in shape_of(c["x"]):
        raise refusal(
            "`to_padded` needs the longest row of all partitions.",
            "Pad each row to a length of your choice in a `rowwise` function.",
        )
    return c.local("x")


@rule("tile")
def _tile(c: OpCall) -> Any:
    reps, rank = list(trees.leaves(c["reps"])), rank_of(c["x"])
    is_listed = not any(map(rank_of, reps))
    if not is_listed or len(reps) > rank or (len(reps) == rank and reps[0] != 1):
        raise c.crosses_rows()
    return c.local("x")


@rule("repeat")
def _repeat(c: OpCall) -> Any:
    x, repeats = c["x"], c["repeats"]
    if c["axis"] is None and rank_of(x) > 1 and rank_of(repeats):
        return op("repeat", op("ravel", x), repeats)
    axis = min(c.axes(rank_of(x)))
    names = ("x", "repeats") if rank_of(repeats) == axis + 1 else ("x",)
    if axis == 0 and shape_of(repeats) == (1,):  # one count for all
        names = ("x",)
    return c.local(*names, keeps_rows=axis > 0)


@rule("isin")
def _isin(c: OpCall) -> Any:
    if c["axis"] is None:
        return c.local("x")
    if 0 in c.axes(rank_of(c["x"])):
        raise c.crosses_rows()
    return c.local("x", "test")


@rule("searchsorted")
def _searchsorted(c: OpCall) -> Any:
    return c.local("v") if rank_of(c["a"]) == 1 else c.local("a", "v")


@rule("take", "gather", "batch_gather")
def _take(c: OpCall) -> Any:
    batched = {"take": 0, "batch_gather": rank_of(c["ids"]) - 1}.get(c.name)
    if c["batch_dims"] if batched is None else batched:
        return c.local("x", "ids")
    is_first = c.name == "batch_gather" or 0 in c.axes(rank_of(c["x"]))
    return c.local("ids" if is_first else "x")


@rule("gather_nd")
def _gather_nd(c: OpCall) -> Any:
    if rank_of(c["ids"]) < 2:
        raise c.crosses_rows()
    return c.local("ids")


# ---- Positions, to which the rows before the partition are added ----


@rule("local_index")
def _local_index(c: OpCall) -> Any:
    return _numbered(c.local("x"), c["x"]) if c.axes(rank_of(c["x"])) == (0,) else c.local("x")


@rule("nonzero")
def _nonzero(c: OpCall) -> Any:
    first, *rest = c.local("x", keeps_rows=False)
    return _numbered(first, c["x"]), *rest


@rule("argwhere")
def _argwhere(c: OpCall) -> Any:
    return op("stack", op("nonzero", c["x"]), 1)


def _numbered(positions: Node, x: Node) -> Any:
    return typed(_shifted, [positions, start_of(x)], rows=positions.rows)


@stands_for()
def _shifted(positions: Value, start: Value) -> Value:
    return OPS["add"](positions, start)


# ---- Attributes and methods that are not ops ----


@stands_for()
def _attribute(x: Value, name: Value) -> Value:
    return call(getattr, x, name)


@stands_for()
def _method(x: Value, name: Value, /, *args: Value, **kwargs: Value) -> Value:
    return call(call(getattr, x, name), *args, **kwargs)


def attribute(x: Node, name: str) -> Any:
    """Of a spread array, only `values` and `flat_values`."""
    return typed(_attribute, [x, name], rows=x.rows and x.rows.changed())


def method(x: Node, name: str, /, *args: Any, **kwargs: Any) -> Any:
    """Of a spread array, only `lengths`."""
    return typed(_method, [x, name, *args], kwargs, x.rows)


def row_ids(x: Node) -> Any:
    if not is_spread(x):
        return method(x, "row_ids")
    return _numbered(typed(_method, [x, "row_ids"], rows=rows_of(x).changed()), x)
