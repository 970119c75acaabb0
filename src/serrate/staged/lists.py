"""The operations on lists and objects. The library writes the rest of their methods in Python."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from serrate.errors import Refusal
from serrate.ir.nodes import ONE, ZERO, Atom, Const
from serrate.staged import forms
from serrate.staged.control import SharedWrite, branch, carry_on, choose, claim, fail, narrow, split
from serrate.staged.forms import Form, Hole
from serrate.staged.lifting import copied, packed
from serrate.staged.loops import SHARED_ARENAS, loop
from serrate.staged.stage import changed, current
from serrate.staged.storage import (
    Box,
    Columns,
    Fields,
    Items,
    List,
    Object,
    StoredArray,
    needs_boxing,
)
from serrate.staged.tensor import Memory, Tensor, as_length, size_of
from serrate.staged.values import (
    DEAD,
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
_MOST_HEIGHT = 3  # taller lists share arenas, so that one which holds its own kind still settles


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


def item_forms(target: Value) -> list[Value]:
    slots, found = current().state, []
    for held in cases_of(target if isinstance(target, Box) else slots[target]):
        if isinstance(held, Box):
            found += item_forms(held.items)
        else:
            found += held.values if isinstance(held, Items) else [held.form]
    return found


def resolve(thing: Ref | Box, use: Callable[[Value], Value]) -> Value:
    """`use` of what an object holds: its own contents, or the box that they have moved to."""
    return use(thing) if isinstance(thing, Box) else split(use, current().state[thing])


# ---- The operations on a list. Indices are in range. ----


def length(target: List | Box) -> Atom:
    def of(held: Value) -> Value:
        if isinstance(held, Items):
            return len(held.values)
        return number(_head(held)[1] if isinstance(held, Box) else as_length(held.length), int)

    return as_num(resolve(target, of)).atom


def get(target: List | Box, i: Atom) -> Value:
    def of(held: Value) -> Value:
        if isinstance(held, Box):
            return get(held.items, current().add(_head(held)[0], i))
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
            return put(held.items, s.add(_head(held)[0], i), value)
        assert isinstance(target, List)
        claim(target.birth, target.shared)
        if isinstance(held, Items) and isinstance(i, Const):
            values = [value if k == i.value else old for k, old in enumerate(held.values)]
            s.state[target] = held.with_parts(values)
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
            start, _, capacity = _head(held)
            return _set_head(held, start, size, capacity)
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


def _head(box: Box) -> tuple[Atom, Atom, Atom]:
    """A boxed list's start, length and capacity."""
    start, size, capacity = (as_num(part).atom for part in get(box.heads, box.place))
    return start, as_length(size), capacity


def _set_head(box: Box, *head: Atom) -> None:
    put(box.heads, box.place, tuple(Num(atom, int) for atom in head))


def _arena(depth: int, role: object, height: int = 0) -> List:
    if depth >= _MOST_ARENAS:
        raise Refusal(
            f"Lists and objects are nested over {_MOST_ARENAS} deep here, or contain themselves.\n"
            "Keep the nodes in one list, and link them by their positions in it."
        )
    s, arena = current(), List()
    arena.depth, arena.height, arena.role = depth + 1, height, role
    if SHARED_ARENAS in s.lessons.marks:
        arena.birth, arena.role = s.floor, arena  # as old as the row, and never renamed
        arena = s.arenas.setdefault((s.floor, depth, height, role), arena)
    return arena


def boxed_objects(value: Value, others: Sequence[Value], is_deep: bool) -> Value:
    """`value` with boxes for its lists and objects, in the arenas of any among the `others`.

    Those inside its tuples, items and fields are boxed only if `is_deep`.
    """
    nearby = contents(*others) if is_deep else (c for other in others for c in cases_of(other))
    boxes = [each for each in nearby if isinstance(each, Box)]

    def boxed(part: Value) -> Value:
        if isinstance(part, Union):
            can_box = is_deep or any(isinstance(case, List | Object) for case in part.cases)
            return split(boxed, part) if can_box and needs_boxing(part) else part
        if isinstance(part, List | Object) and not part.shared:
            part = _boxed(part, next((box for box in boxes if box.cls is part.cls), DEAD), 0)
            boxes.extend(cases_of(part))
        elif is_deep and isinstance(part, tuple | Items | Fields):
            return with_children(part, [boxed(each) for each in children(part)])
        return part

    return boxed(value)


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
        model = boxes[0] if boxes else _first_box(value, depth)
        return resolve(
            value, lambda held: held if isinstance(held, Box) else _box(value, held, model)
        )
    alike = [case for case in cases_of(like) if forms.kind_of(case) == forms.kind_of(value)]
    models = children(alike[0]) if alike else [DEAD] * len(children(value))
    return with_children(value, [_boxed(*pair, depth) for pair in zip(children(value), models)])


def _first_box(thing: List | Object, depth: int) -> Box:
    """A box in new arenas. An object has no items, so it needs only one."""
    if isinstance(thing, Object):
        return Box(thing.cls, ZERO, heads := _arena(depth, thing.cls), heads)
    # A list of boxes must not share the arena of those boxes, whose items would then be of both.
    inner = [case for form in item_forms(thing) for case in cases_of(form) if isinstance(case, Box)]
    height = min(max((box.items.height + 1 for box in inner), default=0), _MOST_HEIGHT)
    return Box(thing.cls, ZERO, _arena(depth, thing.cls, height), _arena(depth, "items", height))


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
    start, size, capacity = _head(box)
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
    _set_head(box, start, s.add(size, ONE), capacity)


def _store_array(tensor: Tensor, like: Form, depth: int) -> StoredArray:
    if tensor.is_ragged:
        raise Refusal(
            "A ragged array cannot be kept in a list whose length depends on the data.\n"
            "Keep its position in the list instead."
        )
    s, item = current(), Num(Hole(tensor.dtype), tensor.dtype)  # type: ignore[arg-type]
    stored = [case for case in cases_of(like) if isinstance(case, StoredArray)]
    arenas = [case.items for case in stored if case.dtype is tensor.dtype]
    items = arenas[0] if arenas else _arena(depth, tensor.dtype)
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


def fields_of(thing: Value, use: Callable[[Fields], Value]) -> Value:
    """`use` of the attributes of an object, or the entries of a dict or record."""
    if not isinstance(thing, Object | Box):
        return use(Fields(thing.entries()))

    def of(held: Value) -> Value:
        return split(use, get(held.heads, held.place)) if isinstance(held, Box) else use(held)

    return resolve(thing, of)


def change_fields(thing: Object | Box, change: Callable[[Fields], Fields]) -> None:
    if not isinstance(thing, Object | Box):
        raise SharedWrite("a record of an array")

    def of(held: Value) -> None:
        if isinstance(held, Box):
            return put(held.heads, held.place, split(change, get(held.heads, held.place)))
        assert isinstance(thing, Object)
        claim(thing.birth, thing.shared)
        current().state[thing] = change(held)

    resolve(thing, of)


def identity_of(thing: Ref | Box) -> tuple[Value, Value]:
    """Two numbers that are equal for one object however it is reached."""

    def of(held: Value) -> tuple[Value, Value]:
        if isinstance(held, Box):
            return held.heads.birth, Num(held.place, int)
        return getattr(thing, "birth", 0), 0

    found: tuple[Value, Value] = resolve(thing, of)
    return found
