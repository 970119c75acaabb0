"""Dicts. One whose keys are constants is just its values; any other is the library's hash table."""

from __future__ import annotations

from serrate.errors import Refusal
from serrate.frontend import objects
from serrate.frontend.library.tables import Table
from serrate.frontend.natives import call, method_of, stands_for
from serrate.staged import lists
from serrate.staged.lists import Fields, Object
from serrate.staged.stage import current
from serrate.staged.values import Value


@stands_for()
def new_dict() -> Value:
    s = current()
    if s.has_learned("hash table"):
        return objects.instantiate(Table, (), {})
    made = Object(dict)
    s.state[made] = Fields({}, s.where)
    return made


@stands_for(dict)
def dict_(source: Value = (), /, **entries: Value) -> Value:
    made = new_dict()
    call(objects.get_attribute(made, "update"), source)
    call(objects.get_attribute(made, "update"), tuple(entries.items()))
    return made


def known_entries(value: Value) -> dict[str, Value]:
    """The entries of a dict after `**`."""
    if (keys := objects.known_keys(value)) is None or not isinstance(keys, tuple):
        raise Refusal("`**` needs a dict whose keys are constants.\nPass the arguments by name.")
    return dict(zip(keys, lists.fields_of(value, lambda fields: tuple(fields.entries.values()))))


@method_of(dict, name="__len__")
def _size(target: Value) -> Value:
    return lists.fields_of(target, lambda fields: len(fields.entries))


@method_of(dict)
def keys(target: Value) -> Value:
    return objects.known_keys(target)


@method_of(dict)
def values(target: Value) -> Value:
    return lists.fields_of(target, lambda fields: tuple(fields.entries.values()))


@method_of(dict)
def items(target: Value) -> Value:
    return lists.fields_of(target, lambda fields: tuple(fields.entries.items()))
