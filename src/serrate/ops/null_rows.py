"""Null items on the axes that an op leaves alone: it runs without them, and they are put back."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce

from serrate.ir.nodes import ONE
from serrate.ops.picking import NOWHERE, counting, picked, valid_at
from serrate.ops.registry import OPS
from serrate.staged.compound import (
    is_array,
    is_serrate,
    keeping_masks,
    marked,
    mask_at,
    masks_of,
    merged,
    reshaped,
    with_nulls,
)
from serrate.staged.control import check
from serrate.staged.stage import current
from serrate.staged.tensor import Tensor, size_of
from serrate.staged.values import Value, number

Change = Callable[[Value], Value]


def each_result(result: Value, change: Change) -> Value:
    if isinstance(result, tuple):
        return tuple(each_result(part, change) for part in result)
    return change(result) if is_array(result) else result


def outermost_nulls(operands: Sequence[Value], most: int) -> int | None:
    """The least depth, up to `most`, at which any operand may have nulls."""
    return min((m.ndim for x in operands for m in masks_of(x) if m.ndim <= most), default=None)


def with_rank(x: Value, rank: int) -> Value:
    """`x` with the leading axes of size 1 that broadcasting would give it."""
    if not is_array(x) or x.ndim == rank:
        return x
    return reshaped(x, 1, [*[ONE] * (rank - x.ndim), x.axes[0]])


def kept(x: Value, valid: Tensor) -> Value:
    """The items of `x` where `valid` holds, to which the leading axes of `x` are stretched."""
    depth = valid.ndim
    places = OPS["boolean_mask"](OPS["where"](valid, counting(x.axes[:depth]), 0), valid)
    items = merged(keeping_masks(x, lambda own: own > depth), depth)
    return marked(picked(items, places), is_serrate=is_serrate(x))


def around_nulls(operands: Sequence[Value], depth: int, run: Callable[[Change], Value]) -> Value:
    """The result of `run`, with a null wherever an operand has one `depth` levels down.

    `run` is given a function that takes those items out of an operand.
    """
    s = current()

    def has_axis(x: Value) -> bool:
        if not is_array(x) or x.ndim < depth:
            return False
        return x.axes[depth - 1] is not ONE or mask_at(x, depth) is not None

    flags = [valid_at(x, depth) for x in operands if has_axis(x)]
    valid: Tensor = replace(reduce(OPS["logical_and"], flags), is_serrate=False)
    result = run(lambda x: kept(x, valid) if has_axis(x) else x)
    flat = merged(valid, depth)
    ranks = reshaped(OPS["subtract"](OPS["cumsum"](flat), 1), 1, valid.axes)
    places = OPS["where"](valid, ranks, number(NOWHERE))

    def restored(made: Value) -> Value:
        fits = s.prim("eq", size_of(made.axes[:depth]), OPS["count_nonzero"](flat).atom)
        check(fits, ValueError, "operands with null rows must have the same leading axes")
        return with_nulls(picked(merged(made, depth), places), valid)

    return each_result(result, restored)


def on_present_elements(run: Callable[..., Value], *operands: Value) -> Value:
    """The result of an elementwise `run`, which is not given any null nor what pairs with one."""
    rank = max((x.ndim for x in operands if is_array(x)), default=0)
    if outermost_nulls(operands, rank) is None:
        return run(*operands)
    lined_up = [with_rank(x, rank) for x in operands]
    depth = outermost_nulls(lined_up, rank) or rank
    return around_nulls(
        lined_up, depth, lambda drop: on_present_elements(run, *map(drop, lined_up))
    )
