"""From a long table to one row a key, and back."""

from typing import Any

import numpy as np

from serrate.array.core import Array, array, wrap
from serrate.array.describe import shape_of, type_text
from serrate.array.fields import deferred
from serrate.array.nodes import Fixed, Node, Ragged, Record, unmasked
from serrate.array.offsets import Offsets, first_true
from serrate.array.ordering import codes_of, stable_order
from serrate.array.records import field
from serrate.array.reshape import lists_on, offsets_of
from serrate.array.select import between, field_between, rows_between, take

Names = str | list[str] | tuple[str, ...]


def group_by(table: Any, key: Names, order_by: Names | None = None) -> Array:
    """A table with one row for each distinct `key`, in which every other column is a list.

    Rows are sorted by key, and each list by `order_by`, with ties in the order of the table. NaN
    and then null come last, and as keys each makes one group.
    """
    records, keys = _table(table, "group_by"), _names(key)
    if not keys:
        raise ValueError("group_by needs at least one key.")
    key_codes, order_codes = (
        [codes for name in names for codes in codes_of(field(records, name), name)]
        for names in (keys, _names(order_by))
    )
    order = stable_order(key_codes + order_codes, records.length)
    is_edge = np.zeros(records.length + 1, bool)
    is_edge[[0, -1]] = True
    for values, _ in key_codes:
        ordered = values if order is None else values.take(order)
        is_edge[1:-1] |= ordered[1:] != ordered[:-1]
    offsets = Offsets(np.flatnonzero(is_edge))
    starts = offsets.array[:-1]
    firsts = take(records, starts if order is None else order.take(starts))
    lines = records if order is None else take(records, order)
    assert isinstance(firsts, Record) and isinstance(lines, Record)

    def make(name: str, a: int, b: int) -> Node:
        if name in keys:
            return field_between(firsts, name, a, b)
        rows, first = rows_between(offsets, a, b)
        return Ragged(rows, field_between(lines, name, first, first + rows.total))

    return wrap(deferred(offsets.rows, [*keys, *records.fields], make, lines))


def ungroup(table: Any, columns: Names | None = None) -> Array:
    """A table with one row for each item of the lists in `columns`, by default all ragged ones.

    Those lists must be equally long in each row. The other columns are repeated. A row whose lists
    are empty or null gives no rows.
    """
    records = _table(table, "ungroup")
    names = _names(columns) if columns is not None else _ragged_columns(records)
    if not names:
        raise ValueError(f"ungroup needs a column of lists. The table holds {type_text(records)}.")
    lists = {name: _lists(records, name) for name in names}
    offsets = offsets_of(lists[names[0]])
    for name in names[1:]:
        if not offsets.matches(other := offsets_of(lists[name])):
            row = first_true(offsets.lengths() != other.lengths())
            raise ValueError(
                f"Cannot ungroup {names[0]!r} together with {name!r}: in row {row} their lengths "
                f"differ. Choose lists that run in parallel, as in columns=[{names[0]!r}]."
            )
    repeated = take(records, np.repeat(np.arange(records.length), offsets.lengths()))
    assert isinstance(repeated, Record)

    def make(name: str, a: int, b: int) -> Node:
        if name in lists:
            return between(lists[name].child, a, b)
        return field_between(repeated, name, a, b)

    return wrap(deferred(offsets.total, records.fields, make, repeated))


def _table(table: Any, op: str) -> Record:
    node = array(table)._node
    if not isinstance(records := unmasked(node), Record):
        raise TypeError(
            f"{op} takes a table, a 1-D array of records, but each row is {type_text(node)}."
        )
    return records


def _names(names: Names | None) -> list[str]:
    given = [] if names is None else [names] if isinstance(names, str) else names
    if not isinstance(given, list | tuple) or not all(isinstance(name, str) for name in given):
        raise TypeError(f"Give the names of columns, as a str or a list, not {names!r:.60}.")
    return list(dict.fromkeys(given))


def _ragged_columns(records: Record) -> list[str]:
    return [n for n in records.fields if isinstance(field_between(records, n, 0, 0), Ragged)]


def _lists(records: Record, name: str) -> Ragged | Fixed:
    column = field(records, name)
    if len(shape_of(column)) == 1:
        raise TypeError(f"Cannot ungroup {name!r}, which holds {type_text(column)}, not lists.")
    return lists_on(column, 1)
