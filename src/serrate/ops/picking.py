"""Gathers and joins the items of any array: numbers, strings or records, with nulls or without."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from serrate.ir.nodes import ZERO, Atom, const
from serrate.ir.types import BOOL, I64
from serrate.ops.filling import filled
from serrate.ops.layouts import checked_size, growing_axis
from serrate.ops.moving import flat_place
from serrate.ops.registry import OPS
from serrate.staged.compound import (
    Run,
    is_array,
    is_serrate,
    is_untyped,
    marked,
    mask_at,
    masks_of,
    merged,
    remasked,
    reshaped,
    unmasked,
    with_nulls,
)
from serrate.staged.control import fail
from serrate.staged.convert import any_array, held_by
from serrate.staged.lifting import build, indexed
from serrate.staged.parts import Parts
from serrate.staged.records import Record, Records, Source
from serrate.staged.stage import current
from serrate.staged.tensor import Axis, Ragged, Tensor, as_length, size_of
from serrate.staged.values import Value, number

NOWHERE = const(-1)  # the place of a null


def counting(axes: Sequence[Axis], start: Atom = ZERO) -> Tensor:
    """The array with these axes that counts up from `start`."""
    return indexed(axes, len(axes), lambda at: number(current().add(start, flat_place(axes, at))))


def valid_at(x: Value, depth: int) -> Tensor:
    """Which of the items `depth` levels down are not null."""
    return mask_at(x, depth) or filled(x.axes[:depth], True, BOOL)


# ---- Gathering ----


def picked(x: Value, places: Tensor) -> Value:
    """`x[places]`, for places that are in range. A negative one gives a blank item."""
    masks = []
    for depth in range(1, x.ndim + 1):
        if depth > 1:
            places = _children(places, x.axes[depth - 1])
        if mask := mask_at(x, depth):
            masks.append(_elements(merged(mask, depth), places))
    return remasked(x, _elements(merged(unmasked(x), x.ndim), places), masks)


def _children(places: Tensor, axis: Axis) -> Tensor:
    """The places of the items along `axis`, under the rows at `places`."""
    s, flat = current(), merged(places, places.ndim)

    def length(i: Atom) -> Atom:
        assert isinstance(axis, Ragged)
        row = flat.row(i).atom
        is_there = s.cast(s.prim("le", 0, row), I64)
        return s.span(axis.offsets, s.add(axis.first, s.prim("max", row, 0)), is_there)

    def child(index: Sequence[Atom]) -> Value:
        row = flat.row(index[0]).atom
        place = s.add(size_of((s.prim("max", row, 0), axis)), index[1])
        return number(s.select(s.prim("lt", row, 0), NOWHERE, place))

    new = growing_axis("indexing", flat.length, length) if isinstance(axis, Ragged) else axis
    checked_size("indexing", [flat.length, new], I64)
    return indexed([flat.length, new], 2, child).recut([*places.axes, new])


def _elements(x: Value, places: Tensor, blank: int = 0) -> Value:
    s = current()
    if isinstance(x, Parts):
        return x.each(lambda part: _elements(part, places))
    if isinstance(x, Records):
        own = {name: picked(field, places) for name, field in x.own.items()}
        moved = _elements(x.places, places, NOWHERE.value) if x.source else Run(places.axes)
        return replace(x, places=replace(moved, is_serrate=x.places.is_serrate), own=own)
    if isinstance(x, Run) and x.start is ZERO:
        return places

    def element(place: Value) -> Value:
        is_there = s.prim("le", 0, place.atom)
        if isinstance(x, Run):
            return number(s.select(is_there, s.add(x.start, place.atom), NOWHERE))
        (found,) = s.branch(
            is_there, lambda: [x.row(place.atom).atom], lambda: [const(blank, x.dtype)]
        )
        return number(found)

    return build(places.axes, places.ndim, element, places)


def field(x: Value, name: str) -> Value:
    """One field of a record, or of the records in an array. Those of a null record are null."""
    records = unmasked(x)
    if not isinstance(records, Record):
        fail(TypeError, f"Cannot pick field {name!r}: the array holds {held_by(x)}.")
    found = records.field(name, picked)
    return with_nulls(found, *masks_of(x)) if masks_of(x) else found


def unpacked(x: Record) -> Record:
    """The same records, with every field made their own."""
    return x.unpacked(picked)


# ---- Joining ----


def typed_like(x: Value, others: Sequence[Value], as_rows: bool = False) -> Value:
    """`x`, or if it is nulls of no type, nulls of the type of the others' elements.

    With `as_rows`, they become null rows where the others have more axes.
    """
    typed = (each for each in others if each is not None and not is_untyped(each))
    if not is_untyped(x) or (model := next(typed, None)) is None:
        return x
    model = model if is_array(model) else any_array((model,))
    items = merged(model, min(x.ndim, model.ndim) if as_rows else model.ndim)
    blanks = picked(items, filled(x.axes, number(NOWHERE), I64))
    return marked(with_nulls(blanks, *masks_of(x)), is_serrate=is_serrate(x))


@dataclass(frozen=True)
class Joined:
    """Sources, end to end. A field is joined when it is first read, outside every loop."""

    members: tuple[Source, ...]

    @property
    def axes(self) -> tuple[Axis, ...]:
        return (as_length(self.start_of(None)),)

    @property
    def is_opaque(self) -> bool:
        return self.members[0].is_opaque

    def start_of(self, member: Source | None) -> Atom:
        start: Atom = ZERO
        for each in self.members[: None if member is None else self.members.index(member)]:
            start = current().add(start, size_of(each.axes))
        return start

    def names(self) -> tuple[str, ...]:
        return self.members[0].names()

    def has(self, name: str) -> bool:
        return self.members[0].has(name)

    def column(self, name: str) -> Value:
        top = current().outermost
        if (self, name) not in top.table:
            with top.outside_everything():
                made = joined([merged(each.column(name), len(each.axes)) for each in self.members])
            top.remember((self, name), made, 0)
        return top.table[self, name]

    def carriers(self) -> tuple[int, ...]:
        return tuple(number for each in self.members for number in each.carriers())


def joined(xs: Sequence[Value]) -> Value:
    """The arrays, end to end along their first axes."""
    if len(xs) == 1:
        return xs[0]
    xs = [typed_like(x, xs, as_rows=True) for x in xs]
    values = [unmasked(x) for x in xs]
    if len({x.ndim for x in values}) > 1:
        fail(ValueError, "the arrays to be joined must have the same number of axes")
    if any(isinstance(x, Records) for x in values):
        made = _joined_records(values)
    else:
        made = OPS["concatenate"](tuple(values))
    depths = sorted({mask.ndim for x in xs for mask in masks_of(x)})
    masks = [OPS["concatenate"](tuple(valid_at(x, depth) for x in xs)) for depth in depths]
    made = with_nulls(made, *masks)
    return replace(made, is_untyped=True) if all(map(is_untyped, xs)) else made


def _joined_records(xs: Sequence[Value]) -> Records:
    if len(held := dict.fromkeys(map(held_by, xs))) > 1:
        fail(TypeError, f"cannot mix {' and '.join(held)}")
    sources = tuple(dict.fromkeys(x.source for x in xs))
    are_alike = len({(frozenset(x.own), x.floats, x.source is None) for x in xs}) == 1
    if len(sources) > 1 or not are_alike:
        if len(names := {frozenset(x.names()) for x in xs}) > 1:
            odd = sorted(frozenset.union(*names) - frozenset.intersection(*names))
            fail(TypeError, f"cannot mix records with different fields: only some have {odd}")
        if not are_alike:
            return _joined_records([unpacked(x) for x in xs])
    source = Joined(sources) if len(sources) > 1 else sources[0]
    starts = [source.start_of(x.source) if len(sources) > 1 else ZERO for x in xs]
    places = OPS["concatenate"](tuple(map(_places_from, xs, starts)))
    own = {name: joined([x.own[name] for x in xs]) for name in xs[0].own}
    own = {name: reshaped(each, places.ndim, places.axes) for name, each in own.items()}
    if source is None:
        places = Run(places.axes)
    return Records(source, replace(places, is_serrate=xs[0].places.is_serrate), own, xs[0].floats)


def _places_from(x: Records, start: Atom) -> Value:
    if isinstance(x.places, Run):
        return counting(x.axes, current().add(start, x.places.start))
    return _elements(Run(x.axes, start), x.places)
