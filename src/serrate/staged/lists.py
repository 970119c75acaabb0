"""Staged lists and objects.

A list starts as `Items`, a tuple of values. Once its length or an index depends on data it
becomes `Columns`: a buffer for each hole in the form that its items share.

Buffers hold only numbers, so a list or object that is put in such a list is *boxed*: its contents
move to an arena, itself a list, and its place there is what is stored. The old name forwards to
the box, so that both stay one object. An array is copied to an arena, and may not change after.

The five operations here are all that `library/lists.py` needs to write the rest in Python.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

from serrate.errors import Refusal
from serrate.ir.nodes import ONE, ZERO, Atom, Const, const
from serrate.ir.types import I64, Buffer, Scalar
from serrate.staged import forms
from serrate.staged.control import branch, carry_on, choose, claim, fail, loop, narrow, split
from serrate.staged.forms import Form, Hole
from serrate.staged.lifting import copied, packed
from serrate.staged.stage import changed, current
from serrate.staged.tensor import Axis, Memory, Tensor, as_length, size_of
from serrate.staged.values import (
    DEAD,
    Composite,
    Num,
    Ref,
    Union,
    Value,
    as_num,
    cases_of,
    children,
    contents,
    number,
    with_children,
)

_MOST_ITEMS = 64  # a longer list is kept in memory even if all about it is known
_MOST_ARENAS = 8


@dataclass(eq=False)
class Items(Composite):
    values: tuple[Value, ...]
    site: Hashable = None  # where the list was made

    def kind(self) -> Hashable:
        return list

    def layout(self) -> Hashable:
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

    def kind(self) -> Hashable:
        return list

    def layout(self) -> Hashable:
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

    def kind(self) -> Hashable:
        return self.site or (Fields, *self.entries)

    def layout(self) -> Hashable:
        return tuple(self.entries)

    def common(self, other: Fields) -> tuple[Fields, Fields]:
        if self.layout() != other.layout():
            current().lessons.learn(("hash table", self.site))
        return self, other

    def parts(self) -> Sequence[Value]:
        return tuple(self.entries.values())

    def with_parts(self, parts: Sequence[Value]) -> Fields:
        return replace(self, entries=dict(zip(self.entries, parts)))


@dataclass(eq=False)
class Box(Composite):
    """Item `place` of `heads`: an object's fields, or where in `items` a list's items are."""

    cls: type
    place: Atom
    heads: List
    items: List

    def kind(self) -> Hashable:
        return Box, self.cls, self.heads

    def parts(self) -> Sequence[Any]:
        return self.place, self.heads, self.items

    def with_parts(self, parts: Sequence[Any]) -> Box:
        return Box(self.cls, *parts)

    def head(self) -> tuple[Atom, Atom, Atom]:
        """A list's start, length and capacity."""
        start, length, capacity = (as_num(part).atom for part in get(self.heads, self.place))
        return start, as_length(length), capacity

    def set_head(self, *head: Atom) -> None:
        put(self.heads, self.place, tuple(Num(atom, int) for atom in head))


@dataclass(eq=False)
class StoredArray(Composite):
    """An array that lies in `items` from `start` on."""

    dtype: Scalar
    start: Atom
    items: List
    axes: tuple[Axis, ...]

    def kind(self) -> Hashable:
        return StoredArray, self.items, len(self.axes)

    def parts(self) -> Sequence[Any]:
        return self.start, self.items, *self.axes

    def with_parts(self, parts: Sequence[Any]) -> StoredArray:
        return StoredArray(self.dtype, parts[0], parts[1], tuple(parts[2:]))


def is_list(value: Value) -> bool:
    return isinstance(value, List) or (isinstance(value, Box) and value.cls in (list, tuple))


def new_list(values: Sequence[Value] = ()) -> List:
    s, made = current(), List()
    if s.has_learned("in memory") or len(values) > _MOST_ITEMS:
        s.state[made] = Columns(DEAD, (), ZERO)
        for value in values:
            append(made, value)
    else:
        s.state[made] = Items(tuple(values), s.site)
    return made


def known_items(sequence: Value) -> tuple[Value, ...] | None:
    """The items of a list or tuple, if it is known which there are."""
    held = narrow(current().state[sequence]) if isinstance(sequence, List) else sequence
    return held.values if isinstance(held, Items) else held if isinstance(held, tuple) else None


def resolve(thing: Ref | Box, use: Callable[[Value], Value]) -> Value:
    """`use` of what an object holds: its own contents, or the box that they have moved to."""
    return use(thing) if isinstance(thing, Box) else split(use, current().state[thing])


# ---- The operations on a list. Indices are in range. ----


def length(target: List | Box) -> Atom:
    def of(held: Value) -> Value:
        if isinstance(held, Items):
            return len(held.values)
        return number(held.head()[1] if isinstance(held, Box) else as_length(held.length), int)

    return as_num(resolve(target, of)).atom


def get(target: List | Box, i: Atom) -> Value:
    def of(held: Value) -> Value:
        if isinstance(held, Box):
            return get(held.items, current().add(held.head()[0], i))
        if isinstance(held, Items):
            assert isinstance(target, List)
            if not held.values or isinstance(i, Const) or target.shared or len(held.values) <= 2:
                return pick(held.values, i)
            held = _in_memory(target, held, DEAD)
        return pick((), i) if held.form is DEAD else _unboxed(held.get(i))

    return resolve(target, of)


def pick(values: Sequence[Value], i: Atom) -> Value:
    """`values[i]`, as a chain of choices."""
    if not values:
        fail(IndexError, "index out of range")
    if isinstance(i, Const):
        return values[i.value % len(values)]
    chosen = values[-1]
    for k in range(len(values) - 2, -1, -1):
        chosen = choose(current().prim("eq", i, k), values[k], chosen)
    return chosen


def put(target: List | Box, i: Atom, value: Value) -> None:
    def into(held: Value) -> None:
        s = current()
        if isinstance(held, Box):
            return put(held.items, s.add(held.head()[0], i), value)
        assert isinstance(target, List)
        claim(target.birth, target.shared)
        if isinstance(held, Items) and isinstance(i, Const):
            s.state[target] = held.with_parts(
                [value if k == i.value else v for k, v in enumerate(held.values)]
            )
        else:
            stored = _boxed(value, getattr(held, "form", DEAD), target.depth)
            _in_memory(target, held, stored).put(i, stored)

    resolve(target, into)


def append(target: List | Box, value: Value) -> None:
    def onto(held: Value) -> None:
        s = current()
        if isinstance(held, Box):
            return _append_boxed(held, value)
        assert isinstance(target, List)
        claim(target.birth, target.shared)
        if isinstance(held, Items) and len(held.values) < _MOST_ITEMS and held.site:
            s.state[target] = held.with_parts([*held.values, value])
        else:
            stored = _boxed(value, getattr(held, "form", DEAD), target.depth)
            columns = _in_memory(target, held, stored)
            _set_length(target, columns, s.add(columns.length, 1)).put(columns.length, stored)

    resolve(target, onto)


def truncate(target: List | Box, size: Atom) -> None:
    def of(held: Value) -> None:
        if isinstance(held, Box):
            start, _, capacity = held.head()
            return held.set_head(start, size, capacity)
        assert isinstance(target, List)
        claim(target.birth, target.shared)
        if isinstance(held, Items) and isinstance(size, Const):
            current().state[target] = held.with_parts(held.values[: size.value])
        else:
            current().state[target] = replace(_in_memory(target, held, DEAD), length=size)

    resolve(target, of)


def _in_memory(target: List, held: Items | Columns, coming: Value) -> Columns:
    """The list as columns that can also hold `coming`."""
    form = forms.join(held.item_form() if isinstance(held, Items) else held.form, coming)
    columns = held.laid_out_as(Columns(form, (), ZERO))
    assert isinstance(columns, Columns)
    current().state[target] = columns
    return columns


def _set_length(target: List, columns: Columns, size: Atom) -> Columns:
    s = current()
    grown = Columns(columns.form, tuple(s.resize(buffer, size) for buffer in columns.buffers), size)
    s.state[target] = grown
    return grown


# ---- Boxing ----


def needs_boxing(*values: Value) -> bool:
    for value in values:
        if isinstance(value, Tensor) or (isinstance(value, List | Object) and not value.shared):
            return True
        if not isinstance(value, Box | StoredArray) and needs_boxing(*children(value)):
            return True
    return False


def _arena(depth: int) -> List:
    if depth >= _MOST_ARENAS:
        raise Refusal(
            f"Lists and objects are nested more than {_MOST_ARENAS} deep here, or refer to themselves.\n"
            "Keep the nodes in one list, and link them by their positions in it."
        )
    arena = List()
    arena.depth = depth + 1
    return arena


def _boxed(value: Value, like: Form, depth: int) -> Value:
    """`value` with nothing but numbers in it. It uses the arenas of `like`, a form, if it can."""
    if not needs_boxing(value):
        return value
    if isinstance(value, Union):
        return _box_cases(value, like, depth)
    if isinstance(value, Tensor):
        return _store_array(value, like, depth)
    if isinstance(value, List | Object):
        boxes = [case for case in cases_of(like) if isinstance(case, Box) and case.cls is value.cls]
        model = boxes[0] if boxes else Box(value.cls, ZERO, _arena(depth), _arena(depth))
        return resolve(
            value, lambda held: held if isinstance(held, Box) else _box(value, held, model)
        )
    alike = [case for case in cases_of(like) if forms.kind_of(case) == forms.kind_of(value)]
    models = children(alike[0]) if alike else [DEAD] * len(children(value))
    return with_children(value, [_boxed(*pair, depth) for pair in zip(children(value), models)])


def _box_cases(value: Union, like: Form, depth: int) -> Value:
    seen = [like]

    def one(case: Value) -> Value:
        stored = _boxed(case, seen[0], depth)
        seen[0] = forms.join(seen[0], stored)
        return stored

    return split(one, value)


def _box(thing: List | Object, held: Value, model: Box) -> Box:
    s = current()
    with changed(s, floor=0):
        if isinstance(thing, Object):
            head = held
        else:
            start, size = length(model.items), length(thing)
            _extend(model.items, thing, size)
            head = tuple(Num(atom, int) for atom in (start, size, size))
        box = replace(model, place=length(model.heads))
        append(model.heads, head)
    s.state[thing] = box
    return box


def _extend(target: List, source: Value, count: Atom, start: Atom = ZERO) -> None:
    s = current()
    if (items := known_items(source)) is not None and start is ZERO:
        for item in items:
            append(target, item)
    else:
        loop(count, lambda i: append(target, get(source, s.add(start, i))))
        carry_on()


def _append_boxed(box: Box, value: Value) -> None:
    """A full list moves to the end of its arena, with twice the room."""
    s, items = current(), box.items
    start, size, capacity = box.head()
    claim(items.birth, items.shared)
    stored = _boxed(value, getattr(s.state[items], "form", DEAD), items.depth)
    columns = _in_memory(items, s.state[items], stored)

    def move() -> Value:
        room = s.add(s.mul(size, 2), 2)
        grown = _set_length(items, columns, s.add(columns.length, room))
        for buffer in grown.buffers:
            s.copy(s.slice(buffer, start, size), s.slice(buffer, columns.length, size), size)
        return Num(columns.length, int), Num(room, int)

    place = branch(
        s.prim("eq", size, capacity), move, lambda: (Num(start, int), Num(capacity, int))
    )
    start, capacity = (as_num(part).atom for part in place)
    s.state[items].put(s.add(start, size), stored)
    box.set_head(start, s.add(size, ONE), capacity)


def _store_array(tensor: Tensor, like: Form, depth: int) -> StoredArray:
    if tensor.is_ragged:
        raise Refusal(
            "A ragged array cannot be kept in a list whose length depends on the data.\n"
            "Keep its position in the list instead."
        )
    s, item = current(), Num(Hole(tensor.dtype), tensor.dtype)  # type: ignore[arg-type]
    stored = [case for case in cases_of(like) if isinstance(case, StoredArray)]
    arenas = [case.items for case in stored if case.dtype is tensor.dtype]
    items = arenas[0] if arenas else _arena(depth)
    tensor.memory.root().is_lent = True
    columns, size = _in_memory(items, s.state[items], item), size_of(tensor.axes)
    (buffer,) = _set_length(items, columns, s.add(columns.length, size)).buffers
    s.copy(packed(tensor).buffer, s.slice(buffer, columns.length, size), size)
    return StoredArray(tensor.dtype, columns.length, items, tensor.axes)


def _unboxed(value: Value) -> Value:
    """A stored array is read as a copy, since its arena moves as it grows."""
    if not any(isinstance(item, StoredArray) for item in contents(value)):
        return value
    if isinstance(value, Union):
        return split(_unboxed, value)
    if not isinstance(value, StoredArray):
        return with_children(value, [_unboxed(part) for part in children(value)])
    columns = current().state[value.items]
    if not isinstance(columns, Columns):
        return pick((), ZERO)
    axes = tuple(as_length(axis) for axis in value.axes)  # type: ignore[arg-type]
    array = copied(Tensor(columns.buffers[0], axes).recut(axes, value.start))
    return replace(array, memory=Memory("a copy, as arrays read from a growing list are"))


# ---- Objects ----


def fields_of(thing: Object | Box, use: Callable[[Fields], Value]) -> Value:
    def of(held: Value) -> Value:
        return split(use, get(held.heads, held.place)) if isinstance(held, Box) else use(held)

    return resolve(thing, of)


def change_fields(thing: Object | Box, change: Callable[[Fields], Fields]) -> None:
    def of(held: Value) -> None:
        if isinstance(held, Box):
            return put(held.heads, held.place, split(change, get(held.heads, held.place)))
        assert isinstance(thing, Object)
        claim(thing.birth, thing.shared)
        current().state[thing] = change(held)

    resolve(thing, of)


def identity_of(thing: Ref | Box) -> Value:
    """A value that is equal for one object however it is reached."""
    return resolve(
        thing,
        lambda held: (held.heads, Num(held.place, I64)) if isinstance(held, Box) else (thing, 0),
    )
