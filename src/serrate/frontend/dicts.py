"""Dicts. One whose keys are constants is just its values; any other is the library's hash table."""

from __future__ import annotations

from serrate.errors import Refusal
from serrate.frontend import objects
from serrate.frontend.instances import instantiate
from serrate.frontend.library import primitives
from serrate.frontend.library.tables import Table, put_all
from serrate.frontend.natives import call, method_of, stands_for
from serrate.frontend.outside import Outside
from serrate.staged import lists
from serrate.staged.control import fail
from serrate.staged.numbers import to_index
from serrate.staged.stage import current
from serrate.staged.storage import Fields, Object
from serrate.staged.values import Value


@stands_for()
def new_dict() -> Value:
    s = current()
    if s.has_learned("hash table"):
        return instantiate(Table, (), {})
    made = Object(dict)
    s.state[made] = Fields({}, s.site)
    return made


@stands_for(dict)
def dict_(source: Value = (), /, **entries: Value) -> Value:
    made = new_dict()
    update(made, source, **entries)
    return made


@method_of(dict)
def update(target: Value, source: Value = (), /, **entries: Value) -> None:
    for pairs in (source, tuple(entries.items())):
        if not isinstance(pairs, tuple) or pairs:
            call(put_all, target, pairs)


def known_entries(value: Value) -> dict[str, Value]:
    """The entries of a dict after `**`."""
    if (keys := objects.known_keys(value)) is None or not isinstance(keys, tuple):
        raise Refusal("`**` needs a dict whose keys are constants.\nPass the arguments by name.")
    return dict(zip(keys, lists.fields_of(value, lambda fields: tuple(fields.entries.values()))))


@method_of(dict, name="__len__")
def _size(target: Value) -> Value:
    return len(_constant_keys(target))


@stands_for(primitives.constant_entry)
def _constant_entry(position: Value, target: Value, keys: tuple[Value, ...]) -> Value:
    def entry(fields: Fields) -> Value:
        if tuple(fields.entries) != keys:
            fail(RuntimeError, "dictionary changed size during iteration")
        return lists.pick(tuple(fields.entries.items()), to_index(position))

    return lists.fields_of(target, entry)


@stands_for(primitives.constant_keys)
def _constant_keys(target: Value) -> Value:
    if isinstance(target, Outside):
        raise Refusal(
            f"This `{target.cls.__name__}` of the caller's cannot be read in compiled code.\n"
            "Pass a small plain `dict`, or its keys and values as two arrays."
        )
    return objects.known_keys(target)
