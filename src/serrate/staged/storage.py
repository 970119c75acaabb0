"""What lists and objects hold.

A list starts as `Items`, a tuple of values. Once its length or an index depends on data it
becomes `Columns`: a buffer for each hole in the form that its items share.

Buffers hold only numbers, so a list or object that is put in such a list is *boxed*: its contents
move to an arena, itself a list, and its place there is what is stored. The old name forwards to
the box, so that both stay one object. An array is copied to an arena, and may not change after.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

from serrate.ir.nodes import Atom, const
from serrate.ir.types import Buffer, Scalar
from serrate.staged import forms
from serrate.staged.forms import Form, Hole
from serrate.staged.stage import current
from serrate.staged.tensor import Axis, Tensor
from serrate.staged.values import (
    DEAD,
    Composite,
    Ref,
    Value,
    children,
    contents,
    with_children,
)


@dataclass(eq=False)
class Items(Composite):
    values: tuple[Value, ...]
    site: Hashable = None  # where the list was made

    def kind(self) -> object:
        return list

    def layout(self) -> object:
        return len(self.values)

    def parts(self) -> Sequence[Value]:
        return self.values

    def with_parts(self, parts: Sequence[Value]) -> Items:
        return Items(tuple(parts), self.site)

    def common(self, other: Items | Columns) -> tuple[Composite, Composite]:
        if isinstance(other, Items) and len(other.values) == len(self.values):
            return self, other
        return self.as_columns_form().common(other)

    def item_form(self) -> Form:
        if needs_boxing(*self.values):
            current().lessons.learn(("in memory", self.site))
        return reduce(forms.join, self.values, DEAD)

    def as_columns_form(self) -> Columns:
        return Columns.form_for(self.item_form(), const(len(self.values)))

    def laid_out_as(self, form: Items | Columns) -> Items | Columns:
        if isinstance(form, Items):
            return self
        columns = Columns.allocate(form.form, const(len(self.values)))
        for k, value in enumerate(self.values):
            columns.put(const(k), value)
        return columns


@dataclass(eq=False)
class Columns(Composite):
    form: Form  # of one item
    buffers: tuple[Atom, ...]
    length: Atom

    @staticmethod
    def form_for(form: Form, length: Any) -> Columns:
        holes: Any = tuple(Hole(type_.buffer) for type_ in _column_types(form))
        return Columns(form, holes, length)

    @staticmethod
    def allocate(form: Form, length: Atom) -> Columns:
        return Columns(form, tuple(current().alloc(t, length) for t in _column_types(form)), length)

    def get(self, i: Atom) -> Value:
        s = current()
        return forms.rebuild(s, self.form, (s.load(buffer, i) for buffer in self.buffers))

    def put(self, i: Atom, value: Value) -> None:
        s = current()
        for buffer, atom in zip(self.buffers, forms.flatten(s, value, self.form)):
            s.store(buffer, i, atom)

    def kind(self) -> object:
        return list

    def layout(self) -> object:
        return _SameForm(self.form)

    def parts(self) -> Sequence[Any]:
        return self.length, *self.buffers, *self._refs()

    def _refs(self) -> list[Ref]:
        return [item for item in contents(self.form) if isinstance(item, Ref)]

    def with_parts(self, parts: Sequence[Any]) -> Columns:
        count = 1 + len(self.buffers)
        renaming = dict(zip(self._refs(), parts[count:]))

        def renamed(form: Form) -> Form:
            if isinstance(form, Ref):
                return renaming[form]
            return with_children(form, [renamed(part) for part in children(form)])

        return Columns(renamed(self.form), tuple(parts[1:count]), parts[0])

    def common(self, other: Items | Columns) -> tuple[Columns, Columns]:
        other = other.as_columns_form() if isinstance(other, Items) else other
        if forms.same(self.form, other.form):
            return self, other
        form = forms.join(self.form, other.form)
        return Columns.form_for(form, self.length), Columns.form_for(form, other.length)

    def laid_out_as(self, form: Columns) -> Columns:
        if forms.same(self.form, form.form):
            return self
        wider = Columns.allocate(form.form, self.length)
        if self.form is not DEAD:
            current().map(self.length, lambda i: wider.put(i, self.get(i)))
        return wider


@dataclass(eq=False)
class _SameForm:
    form: Form

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _SameForm) and forms.same(self.form, other.form)


def _column_types(form: Form) -> list[Any]:
    types = forms.hole_types(form)
    assert not any(isinstance(type_, Buffer) for type_ in types), "an array was not boxed"
    return types


class List(Ref):
    cls: type = list  # or `tuple`, for one whose length depends on data
    default = Items(())
    depth = 0  # how many lists this one is the arena of
    height = 0  # for an arena, how many levels of boxes its lists held when it was made


class Object(Ref):
    """An instance of a Python class. Its contents are `Fields`."""

    def __init__(self, cls: type) -> None:
        super().__init__()
        self.cls = cls


@dataclass(eq=False)
class Fields(Composite):
    """Values under fixed keys: the attributes of an object, or the entries of a small dict."""

    entries: dict[Hashable, Value]
    site: Hashable = None  # where a dict was made

    def kind(self) -> object:
        return self.site or (Fields, *self.entries)

    def layout(self) -> object:
        return tuple(self.entries)

    def common(self, other: Fields) -> tuple[Fields, Fields]:
        if self.layout() != other.layout():
            current().lessons.learn(("hash table", self.site))
        return self, other

    def parts(self) -> Sequence[Value]:
        return tuple(self.entries.values())

    def with_parts(self, parts: Sequence[Value]) -> Fields:
        return replace(self, entries=dict(zip(self.entries, parts)))


class Stored(Composite):
    """Numbers that say where in an arena, or in an input, something lies."""


@dataclass(eq=False)
class Box(Stored):
    """Item `place` of `heads`: an object's fields, or where in `items` a list's items are."""

    cls: type
    place: Atom
    heads: List
    items: List

    def kind(self) -> object:
        return Box, self.cls, self.heads, self.items

    def parts(self) -> Sequence[Any]:
        return self.place, self.heads, self.items

    def with_parts(self, parts: Sequence[Any]) -> Box:
        return Box(self.cls, *parts)


@dataclass(eq=False)
class StoredArray(Stored):
    """An array that lies in `items` from `start` on."""

    dtype: Scalar
    start: Atom
    items: List
    axes: tuple[Axis, ...]

    def kind(self) -> object:
        return StoredArray, self.items, len(self.axes)

    def parts(self) -> Sequence[Any]:
        return self.start, self.items, *self.axes

    def with_parts(self, parts: Sequence[Any]) -> StoredArray:
        return StoredArray(self.dtype, parts[0], parts[1], tuple(parts[2:]))


def needs_boxing(*values: Value) -> bool:
    for value in values:
        if isinstance(value, Tensor) or (isinstance(value, List | Object) and not value.shared):
            return True
        if not isinstance(value, Stored) and needs_boxing(*children(value)):
            return True
    return False
