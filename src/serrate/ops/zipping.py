"""Ops that make records of arrays, and add fields to them."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

from serrate.ir.nodes import ZERO
from serrate.ops.layouts import check_axis
from serrate.ops.moving import flat_place
from serrate.ops.null_rows import around_nulls, outermost_nulls
from serrate.ops.picking import NOWHERE, counting, picked
from serrate.ops.registry import OPS, op
from serrate.staged import lists
from serrate.staged.compound import (
    Run,
    is_array,
    is_serrate,
    mask_at,
    merged,
    reshaped,
    unmasked,
    with_nulls,
)
from serrate.staged.control import fail, split
from serrate.staged.convert import any_array, held_by, listed_array
from serrate.staged.lifting import indexed
from serrate.staged.numbers import static, type_name
from serrate.staged.records import Records
from serrate.staged.schema import is_record_class, records
from serrate.staged.stage import current
from serrate.staged.storage import Box, Object
from serrate.staged.tensor import Axis
from serrate.staged.values import Value, number


def _under(axes: Sequence[Axis], x: Value, advice: str = "") -> Value:
    """`x` as a field of the records with these axes. One with fewer is repeated along the rest."""
    depth = min(len(axes), x.ndim) if is_array(x) else 0
    for k in range(depth):
        message = f"the fields differ in length along axis {k}: {{0}} and {{1}}{advice}"
        check_axis(axes[:k], axes[k], x.axes[k], message)
    if depth == len(axes):
        return reshaped(x, depth, axes)
    places = indexed(
        axes, len(axes), lambda at: number(flat_place(axes, at[:depth]) if depth else ZERO)
    )
    return picked(merged(x, depth) if depth else any_array((x,)), places)


def _with_null_rows(xs: list[Value], depth: int, make: Callable[..., Value]) -> Value:
    """A row is null if it is in any of the arrays that have rows there."""
    deep = [x for x in xs if is_array(x) and x.ndim >= depth]
    if (outer := outermost_nulls(deep, depth - 1)) is None:
        return make(*xs)

    def run(drop: Callable[[Value], Value]) -> Value:
        return _with_null_rows([drop(x) for x in whole], depth, make)

    whole = [x if any(x is each for each in deep) else _under(deep[0].axes[:depth], x) for x in xs]
    return around_nulls(deep, outer, run)


def _entries(fields: Value) -> dict[Hashable, Value]:
    if dataclasses.is_dataclass(getattr(fields, "obj", None)):  # one of the caller's
        read = current().frontend.inputs.part
        return {each.name: read(fields, each.name) for each in dataclasses.fields(fields.obj)}
    if lists.is_list(fields) and (items := lists.known_items(fields)) is not None:
        fields = items
    if not isinstance(fields, tuple | Object | Box):
        fail(
            TypeError, f"zip: `fields` must be a dict or a tuple of arrays, not {type_name(fields)}"
        )
    entries = records(fields)[0]
    return entries if isinstance(fields, tuple) else dict(zip(entries, _values(fields)))


def _values(fields: Value) -> Value:
    return lists.fields_of(fields, lambda held: tuple(held.entries.values()))


def _field_from(value: Value) -> Value:
    is_record = isinstance(value, Object | Box) and is_record_class(value.cls)
    return zip_(value) if is_record or hasattr(value, "_fields") else listed_array(value)


@op(
    inputs=["fields: Ts"],
    outputs=["records: R"],
    attrs=["Ts: list(type)", "R: type", "depth: int >= 1"],
    ragged=("fields",),
    takes_any=True,
    awkward="zip",
)
def zip_(fields: Value, /, depth: Value = None) -> Value:
    """Records with one field for each array. No element is copied.

    fields: A dict, named tuple or dataclass of arrays, as a row function returns. The fields of a
      plain tuple are called "0", "1" and so on. A single value goes into every record.
    depth: How many axes the records have, along which the arrays' lengths must match. The default
      is as many as all the arrays have, and 1 makes a table.
    """
    entries = _entries(fields)
    columns = [split(_field_from, value) for value in entries.values()]
    return split(lambda *cases: _zipped(dict(zip(map(str, entries), cases)), depth), *columns)


def _zipped(entries: dict[str, Value], depth: Value) -> Value:
    if not (ranks := [x.ndim for x in entries.values() if is_array(x)]):
        fail(ValueError, "zip: `fields` needs at least one array")
    depth = static(depth, "`depth`") or min(ranks)
    if depth > max(ranks):
        fail(ValueError, f"zip: `depth` is {depth}, but no array has that many axes")

    def make(*xs: Value) -> Value:
        model = next(x for x in xs if is_array(x) and x.ndim >= depth)
        axes, advice = model.axes[:depth], ". For a table of lists, give `depth=1`." * (depth > 1)
        own = {name: _under(axes, x, advice) for name, x in zip(entries, xs)}
        return Records(None, Run(axes, is_serrate=is_serrate(model)), own)

    return _with_null_rows(list(entries.values()), depth, make)


@op(
    inputs=["x: T", "values: V"],
    outputs=["records: R"],
    attrs=["T: type", "V: type", "R: type", "name: string"],
    ragged=("x", "values"),
    takes_any=True,
    awkward="with_field",
)
def with_field(x: Value, /, name: Value, values: Value) -> Value:
    """The records of `x`, with a field added or replaced. The other fields are not read.

    values: An array that begins with the axes of `x`. One with fewer axes, or a single value, is
      repeated for each record under it.
    """
    if not (isinstance(unmasked(x), Records) and unmasked(x).has_fields):
        held = held_by(x) if is_array(x) else type_name(x)
        fail(TypeError, f"with_field: `x` must hold records, not {held}")
    if not isinstance(name := static(name, "`name`"), str):
        fail(TypeError, "with_field: `name` must be a string")

    def make(x: Value, values: Value) -> Value:
        new = _under(x.axes, values)
        if valid := mask_at(x, x.ndim):  # so that what lies under a null record is blank
            places = OPS["where"](valid, counting(x.axes), number(NOWHERE))
            new = picked(merged(new, x.ndim), places)
        made = replace(unmasked(x), own={**unmasked(x).own, name: new})
        return with_nulls(made, valid) if valid else made

    return split(lambda new: _with_null_rows([x, new], x.ndim, make), _field_from(values))
