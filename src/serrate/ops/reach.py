"""Which axes an op works along, which decides what becomes of nulls and of whole items.

An op leaves its `outer` leading axes alone, so a null item among those gives a null. It does not
look inside the items `inner` levels down, so those can be moved whole. Null rows between the two
count as empty.
"""

from __future__ import annotations

from typing import NamedTuple

from serrate.ir.nodes import Atom
from serrate.ops.parted_calls import Call
from serrate.ops.registry import normal_axes
from serrate.staged.compound import is_array
from serrate.staged.numbers import static
from serrate.staged.values import Value, number

_SHARED_INPUTS = ("q", "test", "w", "bins", "initial", "fill", "fill_value")
FLAGS = {"boolean_mask": "mask", "split_rows": "flags", "where_rows": "condition"}


class Reach(NamedTuple):
    outer: int
    inner: int


def is_elementwise(call: Call) -> bool:
    if call.op.name == "where":
        return len(call.bound.arguments) > 1
    return call.op.per == "element"


def aligned_inputs(call: Call) -> list[str]:
    """The arguments whose leading axes are those of the result."""
    if is_elementwise(call):
        return [name for name in call.bound.arguments if _arrays(call, [name])]
    name, shared = call.op.name, list(_SHARED_INPUTS)
    if name == "take" or (name == "gather" and not static(call["batch_dims"], "`batch_dims`")):
        shared.append("ids")
    if name == "isin" and call["axis"] is not None:
        shared.remove("test")
    if name == "searchsorted" and getattr(call["a"], "ndim", 1) == 1:
        shared.append("a")
    return call.given([arg.name for arg in call.op.definition.inputs if arg.name not in shared])


def _arrays(call: Call, names: list[str]) -> list[Value]:
    return [x for x in call.operands(names) if is_array(x)]


def rank_of(call: Call) -> int:
    ranks = [x.ndim for x in _arrays(call, aligned_inputs(call))]
    return max(ranks, default=0) if is_elementwise(call) else next(iter(ranks), 0)


def reach_of(call: Call) -> Reach:
    """It also makes a single `axis` count from the front, so that it suits fewer axes too."""
    name, rank = call.op.name, rank_of(call)
    if is_elementwise(call):
        return Reach(rank if call.op.namespace else rank - 1, rank)
    if name == "arange":
        return Reach(1, 1)
    is_search = name == "searchsorted" or (name == "isin" and call["axis"] is None)
    if call.op.per == "row" or name == "matmul" or is_search:
        return Reach(rank - 1, rank)
    if name in FLAGS or name == "batch_gather":
        depth = getattr(call[FLAGS.get(name, "ids")], "ndim", 1)
        return Reach(depth - 1, depth)
    if name == "gather_nd" and is_array(call["ids"]) and isinstance(call["ids"].axes[-1], Atom):
        return Reach(0, max(static(number(call["ids"].axes[-1], int), "The size of an index"), 1))
    axis = static(call["axis"], "An axis") if call.takes("axis") else None
    if name == "gather" and axis is None:
        axis = static(call["batch_dims"], "`batch_dims`")
    if axis is None or axis == ():
        return Reach(0, rank)
    adds_axes = name in ("stack", "expand_dims")
    axes = normal_axes(axis, rank + adds_axes * (len(axis) if isinstance(axis, tuple) else 1))
    call.bound.arguments["axis"] = axes if isinstance(axis, tuple) else axes[0]
    first, last = min(axes), max(axes)
    if adds_axes:
        return Reach(max(first - 1, 0), min(max(last, 1), rank))
    if name == "flatten":
        return Reach(max(first - 1, 0), last + 1)
    return Reach(first, rank if name == "take_along_axis" else last + 1)
