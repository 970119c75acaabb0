"""What each op does with nulls, in terms of the same op on arrays that have none."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce

from serrate.ir.nodes import ONE, const
from serrate.ir.prims import fold_identity
from serrate.ir.types import BOOL
from serrate.ops import records, times
from serrate.ops.filling import filled, integers_of
from serrate.ops.null_rows import around_nulls, each_result, kept, outermost_nulls, with_rank
from serrate.ops.parted_calls import Call
from serrate.ops.picking import typed_like, valid_at
from serrate.ops.reach import FLAGS, Reach, aligned_inputs, is_elementwise, rank_of, reach_of
from serrate.ops.registry import OPS, Rules, normal_axes
from serrate.ops.time_counts import is_time
from serrate.staged.compound import (
    Masked,
    is_array,
    is_untyped,
    keeping_masks,
    mask_at,
    masks_of,
    merged,
    skeleton,
    unmasked,
    with_nulls,
    without_nulls,
)
from serrate.staged.control import choose
from serrate.staged.numbers import static
from serrate.staged.parts import Parts, of_parts
from serrate.staged.records import Record
from serrate.staged.tensor import Ragged, Tensor
from serrate.staged.values import Num, Value, as_num, number

# These may fail on an empty row, or make something of it, so it cannot stand in for a null one.
_NEED_ITEMS = ("getitem", "take", "gather", "squeeze", "diff", "matmul", "searchsorted", "arange")
_MAY_FAIL = ("power", "check_numerics")  # on the arbitrary number under a null

_RULES = Rules[Callable[[Call], Value]]()
_rule = _RULES.of


def apply(call: Call, reach: Reach | None = None) -> Value:
    name, call = call.op.name, _with_types(call)
    if name in ("ndim", "size"):
        return call.run({"x": skeleton(call["x"])})
    if name in ("flip", "tile", "to_padded") and _has_null_rows(call["x"]):
        return _along_every_axis(call)
    holds_records = any(
        isinstance(unmasked(x), Record) for x in call.operands(call.given(["x", "data"]))
    )
    if holds_records and not (call.op.moves or name == "astype"):
        return call.run_on(list(call.bound.arguments), unmasked)  # which says that it cannot
    names = aligned_inputs(call)
    if is_elementwise(call):
        rank = rank_of(call)
        if any(map(_has_null_rows, call.operands(names))):
            call = call.changing(names, lambda x: with_rank(x, rank))
    reach = reach or reach_of(call)
    if (depth := outermost_nulls(call.operands(names), reach.outer)) is not None:
        return _with_outer_nulls(call, names, depth)
    if isinstance(flags := name in FLAGS and call[FLAGS[name]], Masked):
        return call.run({FLAGS[name]: filled_in(flags, False)})
    if call.takes("ids") and isinstance(call["ids"], Masked):
        return _with_null_indices(call, reach)
    if name == "local_index":
        return call.run({"x": skeleton(call["x"])})
    rows = [m for x in call.operands(call.moved) for m in masks_of(x) if m.ndim < x.ndim]
    if any(mask.ndim >= reach.inner for mask in rows):
        return records.by_places(call, reach.inner)
    call = call.changing(list(call.bound.arguments), _only_null_elements)
    if not (call.has_nulls or call.fills_with_none):
        return call.run({})
    if call.op.moves and (is_elementwise(call) or name != "where"):
        return _moved(call)
    if name in _RULES:
        return _RULES[name](call)
    if call.op.family == "reductions":
        return _reduction(call)
    return _elementwise(call) if is_elementwise(call) else _refusing(call)


def _with_types(call: Call) -> Call:
    """Nulls of no type take that of what they are joined, mixed or compared with."""
    texts = call.given([arg.name for arg in call.op.definition.inputs if arg.type == "string"])
    names = texts or call.moved or call.given(call.op.orders)
    others = [*call.operands(names), *[""] * len(texts)]
    as_rows = call.op.name in ("concatenate", "stack")
    return call.changing(names, lambda x: typed_like(x, others, as_rows))


def filled_in(x: Value, fill: Value) -> Value:
    """The values of `x`, with `fill` for its null elements. Null rows count as empty."""
    if not masks_of(x) or x.masks[-1].ndim < x.ndim:
        return unmasked(x)
    return OPS["where"](x.masks[-1], x.values, fill)


def _present(x: Value) -> Value:
    return kept(x, x.masks[-1]) if isinstance(x, Masked) else x


def _has_null_rows(x: Value) -> bool:
    return any(mask.ndim < x.ndim for mask in masks_of(x))


def _only_null_elements(x: Value) -> Value:
    return keeping_masks(x, lambda depth: depth == x.ndim)


def _share_null_rows(arrays: Sequence[Value], valid: Tensor, stretches: bool) -> bool:
    """Whether the rows that are null in any of these are empty in all, as in fields of one list."""
    depth = valid.ndim
    if any(x.ndim <= depth or x.axes[:depth] != valid.axes for x in arrays):
        return False
    if any((mask_at(x, depth) or valid).buffer is not valid.buffer for x in arrays):
        return False
    full = [x for x in arrays if not (stretches and x.axes[depth] is ONE)]
    axes = {x.axes[depth] for x in full}
    return (
        len(axes) == 1 and isinstance(axes.pop(), Ragged) and any(mask_at(x, depth) for x in full)
    )


def _with_outer_nulls(call: Call, names: Sequence[str], depth: int) -> Value:
    arrays = [x for x in call.operands(names) if is_array(x)]
    valid = next(mask for x in arrays if (mask := mask_at(x, depth)))
    are_alike = len(arrays) == 1 or _share_null_rows(arrays, valid, is_elementwise(call))
    if not are_alike or call.op.name in _NEED_ITEMS or call.op.namespace:
        return around_nulls(arrays, depth, lambda drop: call.run_on(names, drop))
    result = call.run_on(names, lambda x: keeping_masks(x, lambda own: own > depth))
    if call.op.name == "quantile" and is_array(call["q"]):  # which adds a first axis
        valid = OPS["logical_and"](filled(result.axes[: depth + 1], True, BOOL), valid)
    return each_result(result, lambda made: with_nulls(made, valid))


def _along_every_axis(call: Call) -> Value:
    """Each mask of rows is flipped, tiled or padded along the axes that it has."""
    x, name = call["x"], call.op.name

    def moved(mask: Tensor) -> Value:
        if name == "flip":
            axes = normal_axes(call["axis"], x.ndim)
            return OPS[name](mask, tuple(k for k in axes if k < mask.ndim))
        if name == "to_padded":
            return OPS[name](mask, True)
        reps = (*[1] * x.ndim, *map(number, integers_of(call["reps"])))[-made.ndim :]
        return OPS[name](mask, reps[: made.ndim - x.ndim + mask.ndim])

    made = call.run({"x": _only_null_elements(x)})
    return with_nulls(made, *(moved(mask) for mask in x.masks if mask.ndim < x.ndim))


def _with_null_indices(call: Call, reach: Reach) -> Value:
    """A null index picks a null, if the result begins with the axes of the indices."""
    ids, name = call["ids"], call.op.name
    if name in ("take", "gather"):
        leads = reach.outer == static(call["batch_dims"] if name == "gather" else 0, "`batch_dims`")
    else:
        leads = name != "gather_nd" and reach.outer == ids.ndim - 1
    if not leads:
        return call.run({"ids": without_nulls(ids, f"`{name}` along this axis")})
    return around_nulls([ids], ids.masks[0].ndim, lambda drop: call.run({"ids": drop(ids)}))


def _refusing(call: Call) -> Value:
    user = f"this call of `{call.op.full_name}`"
    return call.run_on(list(call.bound.arguments), lambda x: without_nulls(x, user))


# ---- Ops that move elements ----


def _moved(call: Call) -> Value:
    """The op runs once on the values, and once on the masks."""
    if call.op.name == "where" and isinstance(condition := call["condition"], Masked):
        chosen = call.run({"condition": condition.values})
        return OPS["where"](condition.masks[0], chosen, None)
    operands = call.operands(call.moved)
    if not any(x is None or isinstance(x, Masked) for x in operands):
        return _refusing(call)
    if any(isinstance(unmasked(x), Record) for x in operands):
        return records.by_places(
            call, reach_of(call).inner if call.op.name == "cartesian" else None
        )
    model = next((unmasked(x) for x in operands if x is not None), 0.0)
    values = call.run_on(call.moved, lambda x: _blank(model) if x is None else unmasked(x))
    is_cast = call.bound.arguments.pop("dtype", None) is not None
    has_no_type = not is_cast and all(x is None or is_untyped(x) for x in operands)
    valid = call.run_on(call.moved, lambda x: valid_at(x, x.ndim) if is_array(x) else x is not None)

    def together(made: Value, flags: Value) -> Value:
        if isinstance(made, tuple):
            return tuple(map(together, made, flags))
        if not is_array(made):
            return choose(as_num(flags).atom, made, None)
        return replace(with_nulls(made, flags), is_untyped=has_no_type)

    return together(values, valid)


def _blank(model: Value) -> Value:
    """An element that does not change the dtype of what is moved along with `model`."""
    if isinstance(model, Parts):
        return of_parts(model.dtype, list(map(_blank, model.values)))
    return number(const(0, model.dtype)) if isinstance(model, Tensor) else model


# ---- Ops that compute ----


def _passing_on(call: Call, names: Sequence[str], bare: Callable[[Value], Value]) -> Value:
    valid = reduce(OPS["logical_and"], [m for x in call.operands(names) for m in masks_of(x)])

    def masked(made: Value) -> Value:
        same = valid.axes == made.axes
        return with_nulls(
            made, valid if same else OPS["logical_and"](filled(made.axes, True, BOOL), valid)
        )

    return each_result(call.run_on(names, bare), masked)


def _elementwise(call: Call) -> Value:
    def bare(x: Value) -> Value:
        if isinstance(x, Masked) and isinstance(x.values, Tensor) and call.op.name in _MAY_FAIL:
            return filled_in(x, number(const(1, x.values.dtype)))
        return unmasked(x)

    return _passing_on(call, aligned_inputs(call), bare)


@_rule("isin", "searchsorted")
def _search(call: Call) -> Value:
    sought, among = ("x", "test") if call.op.name == "isin" else ("v", "a")
    if isinstance(call[among], Masked):
        return call.run({among: _present(call[among])})
    return _passing_on(call, [sought], unmasked)


@_rule("nonzero", "argwhere", "where", "matmul")
def _null_is_zero(call: Call) -> Value:
    return call.run_on(list(call.bound.arguments), lambda x: filled_in(x, _blank(unmasked(x))))


def _reduction(call: Call) -> Value:
    values = unmasked(call["x"])
    if isinstance(values, Tensor):
        return call.op.body(*call.bound.args, **call.bound.kwargs)
    return times.apply(call) if getattr(values, "is_time", False) else _skipping(call)


@_rule("median", "quantile", "reduce_join")
def _skipping(call: Call) -> Value:
    x, axis = call["x"], static(call["axis"], "An axis")
    if not isinstance(x, Masked) or axis not in (None, -1, x.ndim - 1):
        return _refusing(call)
    return call.run({"x": _present(x)})


@_rule("unique")
def _unique(call: Call) -> Value:
    x = call["x"]
    takes_slices = call["axis"] is not None and x.ndim > 1 and not isinstance(x.axes[-1], Ragged)
    gives_positions = any(static((call["return_index"], call["return_inverse"]), "A flag"))
    return _refusing(call) if takes_slices or gives_positions else _skipping(call)


@_rule("top_k")
def _top_k(call: Call) -> Value:
    x = call["x"]
    values, positions = call.run({"x": _present(x)})
    before = kept(OPS["local_index"](skeleton(x)), x.masks[0])
    return values, OPS["take_along_axis"](before, positions, -1)


@_rule("histogram")
def _histogram(call: Call) -> Value:
    names = call.given(["x", "weights"])
    if not (masks := [mask for x in call.operands(names) for mask in masks_of(x)]):
        return _refusing(call)
    valid = reduce(OPS["logical_and"], masks)
    return call.run_on(names, lambda x: kept(x, valid))


@_rule("argsort")
def _argsort(call: Call) -> Value:
    """A second stable sort puts the nulls last."""
    x, axis = call["x"], call["axis"]
    if axis is None:
        return call.run({"x": merged(x, x.ndim), "axis": 0})
    order = call.run({"x": filled_in(x, _blank(x.values))})
    is_null = OPS["logical_not"](OPS["take_along_axis"](x.masks[0], order, axis))
    return OPS["take_along_axis"](order, OPS["argsort"](is_null, axis), axis)


@_rule("sort")
def _sort(call: Call) -> Value:
    order = OPS["argsort"](*call.bound.args, **call.bound.kwargs)
    x, axis = call["x"], call["axis"]
    return OPS["take_along_axis"](merged(x, x.ndim) if axis is None else x, order, axis or 0)


def _identity(kind: str, values: Tensor) -> Value:
    return Num(const(fold_identity(kind, values.dtype), values.dtype), values.dtype)


@_rule("cumsum", "cumprod", "cummin", "cummax", "softmax", "log_softmax")
def _scan(call: Call) -> Value:
    x, name = call["x"], call.op.name
    if name in ("cummin", "cummax"):
        if not isinstance(x.values, Tensor):
            return times.apply(call) if is_time(x) else _refusing(call)
        neutral = _identity(name.removeprefix("cum"), x.values)
    else:
        neutral = {"cumsum": _blank(x.values), "cumprod": True}.get(name, -math.inf)
    made = call.run({"x": filled_in(x, neutral)})
    return with_nulls(made, merged(x.masks[0], x.ndim) if made.ndim < x.ndim else x.masks[0])


@_rule("diff")
def _diff(call: Call) -> Value:
    """A NaN spreads to just those differences that a null does."""

    def marker(x: Value) -> Value:
        return OPS["where"](valid_at(x, x.ndim), 0.0, math.nan) if is_array(x) else 0.0

    names = call.given(["x", "prepend", "append"])
    return with_nulls(call.run_on(names, unmasked), OPS["isfinite"](call.run_on(names, marker)))


@_rule(*(f"segment_{kind}" for kind in ("sum", "prod", "min", "max", "mean", "sqrt_n")))
def _segments(call: Call) -> Value:
    data, ids = call["data"], call["segment_ids"]
    if not (is_array(data) and is_array(ids)):
        return _refusing(call)
    if isinstance(ids, Masked):
        valid, call = ids.masks[0], call.changing(["segment_ids"], unmasked)
        return call.run_on(["data", "segment_ids"], lambda x: OPS["boolean_mask"](x, valid))
    if ids.ndim < data.ndim:  # each element goes with the id of its row
        return _segments_of_rows(call, data, ids)
    return call.run_on(["data", "segment_ids"], lambda x: kept(x, data.masks[0]))


def _segments_of_rows(call: Call, data: Masked, ids: Value) -> Value:
    kind, values = call.op.name.removeprefix("segment_"), data.values
    if not isinstance(values, Tensor):
        return _refusing(call)
    if kind in ("mean", "sqrt_n"):
        real = values.dtype.numpy if values.dtype.is_float else float
        total, count = (
            OPS["segment_sum"](OPS["astype"](each, real), ids, call["num_segments"])
            for each in (data, data.masks[0])
        )
        return OPS["divide"](total, count if kind == "mean" else OPS["sqrt"](count))
    identity = _identity({"sum": "add", "prod": "mul"}.get(kind, kind), values)
    return call.run({"data": filled_in(data, identity)})
