"""What a compiled function returns: the atoms that leave the machine code, and their meaning.

`outgoing` reduces a value to numbers, packed tensors, and plain descriptions of how to put them
together. `runtime/results.py` follows those to make Python objects.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from serrate.array import Array
from serrate.errors import Refusal
from serrate.frontend import objects
from serrate.frontend.attempt import current_attempt
from serrate.frontend.messages import Message
from serrate.frontend.natives import is_plain
from serrate.frontend.outside import Outside
from serrate.ir.nodes import ZERO, Atom, Var
from serrate.ir.types import Buffer
from serrate.ops import picking
from serrate.staged import lists, sequences
from serrate.staged.compound import Masked, Run
from serrate.staged.control import narrow, split
from serrate.staged.lifting import packed, stack_many
from serrate.staged.numbers import type_name
from serrate.staged.parts import Parts
from serrate.staged.records import Record
from serrate.staged.stage import current
from serrate.staged.storage import Box, Object
from serrate.staged.tensor import Ragged, Tensor, size_of
from serrate.staged.texts import Text
from serrate.staged.values import Composite, Num, Union, Value, children, number, with_children

_DECODERS: dict[type, Callable[[Array], Any]] = {
    bytes: lambda encoded: encoded.layout.values.tobytes(),
    str: lambda encoded: encoded.layout.values.tobytes().decode(),
}


@dataclass(eq=False)
class Assembled(Composite):
    """`make(*values)`, for a container or a record."""

    make: Callable[..., Any]
    values: tuple[Value, ...]
    key: Hashable

    def kind(self) -> object:
        return Assembled, self.key, len(self.values)

    def parts(self) -> Sequence[Value]:
        return self.values

    def with_parts(self, parts: Sequence[Value]) -> Assembled:
        return replace(self, values=tuple(parts))


@dataclass(eq=False)
class Listed(Composite):
    """A Python list or tuple whose length depends on the data.

    Item `i` is `item`, with each of its `names` taken from row `i` of a column.
    """

    cls: type
    item: Value
    names: list[Var]
    length: Atom
    columns: tuple[Tensor, ...]

    def kind(self) -> object:
        return id(self.names)

    def parts(self) -> Sequence[Value]:
        return self.length, *self.columns

    def with_parts(self, parts: Sequence[Value]) -> Listed:
        return replace(self, length=parts[0], columns=tuple(parts[1:]))


def _listed(sequence: Value) -> Listed:
    made = Listed(objects.class_of(sequence), None, [], sequences.length(sequence), ())

    def columns(i: Atom) -> list[Value]:
        made.item = outgoing(sequences.item(sequence, i))
        made.names += names_in(made.item)
        sizes = _buffer_sizes(made.item)
        return [Tensor(v, (sizes[v],)) if v in sizes else number(v) for v in made.names]

    made.columns = tuple(stack_many(made.length, columns, None, [True]) or ())
    return made


def _buffer_sizes(value: Value) -> dict[Atom, Atom]:
    """How much of each buffer in an outgoing value is in use. Of a case that is not live, none."""
    s = current()
    sizes: dict[Atom, Atom] = {}

    def if_live(guard: Atom, case: Value) -> dict[Atom, Atom]:
        names = [var for var in names_in(case) if isinstance(var.type, Buffer)]
        counts = s.branch(
            guard,
            lambda: list(map(_buffer_sizes(case).__getitem__, names)),
            lambda: [ZERO] * len(names),
        )
        return dict(zip(names, counts))

    if isinstance(value, Union):
        for guard, case in zip(value.guards, value.cases):
            sizes |= if_live(guard, case)
    elif isinstance(value, Tensor | Run):
        for k, axis in enumerate(value.axes):
            if isinstance(axis, Ragged):
                sizes[axis.offsets] = s.add(s.add(axis.first, size_of(value.axes[:k])), 1)
        if isinstance(value, Tensor):
            sizes[value.buffer] = size_of(value.axes)
    else:
        for part in children(value):
            sizes |= _buffer_sizes(part)
    return sizes


def record(cls: type, keys: Sequence[Hashable], values: Sequence[Value]) -> Assembled:
    def make(*made: Any) -> Any:
        if cls is dict:
            return dict(zip(keys, made))
        instance: Any = object.__new__(cls)
        for key, value in zip(keys, made):
            object.__setattr__(instance, str(key), value)
        return instance

    return Assembled(make, tuple(values), (cls, *keys))


def outgoing(value: Value) -> Value:
    return split(_outgoing, value) if _needs_work(value) else narrow(value)


def _needs_work(value: Value) -> bool:
    return not isinstance(value, Union) or not all(
        isinstance(c, Num) or is_plain(c) for c in value.cases
    )


def _outgoing(value: Value) -> Value:
    if isinstance(value, Num | Run | Listed) or is_plain(value):
        return value
    if isinstance(value, Tensor):
        return packed(value)
    if isinstance(value, Text):
        return Assembled(_DECODERS[value.cls], (value.encoded(),), value.cls)
    if isinstance(value, Message) and not value.exception:
        return _outgoing(current_attempt().as_text(value))
    if isinstance(value, Record) and value.source is not None:
        is_as_given = value.floats is None and not isinstance(value.source, picking.Joined)
        if is_as_given or not value.has_fields:
            value.source.carriers()
        else:
            value = picking.unpacked(value)
    if isinstance(value, tuple | Parts | Record | Masked):
        return with_children(value, [outgoing(part) for part in children(value)])
    if (
        lists.is_list(value)
        and (items := lists.known_items(value)) is not None
        and value.cls is list
    ):
        return Assembled(lambda *made: list(made), tuple(map(outgoing, items)), list)
    if lists.is_list(value):
        return _listed(value)
    if isinstance(value, sequences.Range):
        return Assembled(range, tuple(number(end, int) for end in value.parts()), range)
    if isinstance(value, Object | Box) and objects.class_of(value) is value.cls:
        return lists.fields_of(
            value,
            lambda f: record(value.cls, list(f.entries), [outgoing(v) for v in f.entries.values()]),
        )
    hint = (
        "Return its keys and values as two lists."
        if objects.class_of(value) is dict
        else "Return numbers, arrays, or lists, tuples and dicts of them."
    )
    kind = (
        "This object of the caller's"
        if isinstance(value, Outside)
        else f"This {objects.class_of(value).__name__ or type_name(value)}"
    )
    raise Refusal(f"{kind} cannot be returned from compiled code.\n{hint}")


def map_atoms(value: Value, change: Callable[[Var], Atom]) -> Value:
    """`value` with each name in it replaced. A tuple that appears many times is visited once."""
    done: dict[int, Value] = {}

    def visit(part: Value) -> Value:
        if isinstance(part, Var):
            return change(part)
        if isinstance(part, Num):
            return Num(visit(part.atom), part.kind)
        if isinstance(part, Union):
            return Union(
                [visit(guard) for guard in part.guards], [visit(case) for case in part.cases]
            )
        if id(part) not in done:
            done[id(part)] = (part, with_children(part, [visit(inner) for inner in children(part)]))
        return done[id(part)][1]

    return visit(value)


def names_in(value: Value) -> list[Var]:
    found: dict[Var, None] = {}

    def note(var: Var) -> Var:
        found[var] = None
        return var

    map_atoms(value, note)
    return list(found)
