"""Ops on records. One that only moves them runs on their positions, and no field is read."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from serrate.ir.nodes import ZERO, Atom
from serrate.ops.parted_calls import Call
from serrate.ops.picking import NOWHERE, counting, joined, picked
from serrate.ops.reach import reach_of
from serrate.ops.registry import OPS, scalar_type
from serrate.staged.compound import is_array, is_serrate, merged, skeleton, with_nulls
from serrate.staged.control import choose, fail
from serrate.staged.convert import any_array, held_by
from serrate.staged.numbers import type_name
from serrate.staged.records import Record, with_floats
from serrate.staged.schema import is_record
from serrate.staged.stage import current
from serrate.staged.tensor import Tensor, size_of
from serrate.staged.values import Value, number

READ_NO_ELEMENTS = ("ndim", "size", "local_index")


def apply(call: Call) -> Value:
    name = call.op.name
    given = call.operands(list(call.bound.arguments))
    first = next(each for each in given if isinstance(each, Record))
    if name in READ_NO_ELEMENTS:
        return call.run({"x": skeleton(first) if is_array(first) else 0})
    if name == "astype" and first.has_fields:
        if not (dtype := scalar_type(call["dtype"])).is_float:
            fail(TypeError, f"astype: the fields of records convert to floats, not {dtype.numpy}")
        return with_floats(first, dtype, picked)
    if not any(isinstance(each, Record) for each in call.operands(call.moved)):
        advice = '. Pick a field, as in x["name"]' if first.has_fields else ""
        fail(TypeError, f"{call.op.full_name} does not work on {held_by(first)}{advice}")
    return by_places(call, reach_of(call).inner if name == "cartesian" else None)


def by_places(call: Call, depth: int | None) -> Value:
    """Move the items `depth` levels down, or else the elements, by moving their positions."""
    s, name = current(), call.op.name
    if call.takes("dtype") and call["dtype"] is not None:
        fail(TypeError, f"{name}: `dtype` cannot be given for records or null rows. Use `astype`.")
    pieces: list[Value] = []
    start: Atom = ZERO

    def places(x: Value) -> Value:
        nonlocal start
        if x is None:
            return number(NOWHERE)
        if not (is_array(x) or is_record(x)):
            fail(TypeError, f"{name} cannot mix records or null rows with a {type_name(x)}")
        axes, first = (x.axes[:depth] if is_array(x) else ()), start
        pieces.append(merged(x, len(axes)) if axes else any_array((x,)))
        start = start if name == "cartesian" else s.add(start, size_of(axes))
        return replace(counting(axes, first), is_serrate=is_serrate(x)) if axes else number(first)

    has_gaps = any(x is None for x in call.operands(call.moved))
    result = call.run_on(call.moved, places)
    if name == "cartesian":
        return tuple(map(picked, pieces, result))
    items = joined(pieces)

    def fetched(found: Any) -> Value:
        if isinstance(found, tuple):
            return tuple(map(fetched, found))
        if not isinstance(found, Tensor):
            item = items.row(s.prim("max", found.atom, 0))
            return choose(s.prim("lt", found.atom, 0), None, item) if has_gaps else item
        made = picked(items, found)
        return with_nulls(made, OPS["greater_equal"](found, 0)) if has_gaps else made

    return fetched(result)
