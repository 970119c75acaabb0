"""Long constant sequences of numbers, kept as tables so that looking one up is not a long chain."""

from __future__ import annotations

from collections.abc import Sequence

from serrate.frontend.attempt import current_attempt
from serrate.frontend.natives import is_plain
from serrate.staged import lists
from serrate.staged.values import Value

_LONG = 16


def table(sequence: Value) -> Value:
    """Something with the items of `sequence`, to be read at positions that depend on the data."""
    if isinstance(sequence, tuple | bytes) and len(sequence) > _LONG and is_plain(sequence):
        made = current_attempt().inputs.constant(list(sequence))
        if lists.known_items(made) is None:
            return made
    return sequence


def sorted_table(keys: Sequence[Value], sought: Value) -> Value | None:
    """The keys in order, if they are many constant integers, or strings as `sought` is."""
    is_string = getattr(sought, "cls", None) is str
    if is_string and len(keys) > _LONG and all(type(key) is str for key in keys):
        return current_attempt().inputs.strings(tuple(sorted(keys)))
    is_long = len(keys) > _LONG and all(type(key) is int for key in keys)
    return table(tuple(sorted(keys))) if is_long else None
