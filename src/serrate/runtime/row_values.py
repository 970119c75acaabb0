"""What a row is to a function that Python runs: a NumPy array, a record, or a sequence of rows."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from serrate.array import Array
from serrate.array.nodes import dense_view
from serrate.staged.records import RecordDict


class Rows(Array):
    """A row that NumPy cannot hold: it is ragged, or has records, strings or nulls.

    Each of its records is one object however it is reached, so that `is` tells them apart.
    """

    __slots__ = ()

    def __getitem__(self, key: Any) -> Any:
        made, places = vars(self)["made"], vars(self)["places"]
        found = super().__getitem__(key)
        if isinstance(found, dict) and isinstance(key, int | np.integer):
            return made.setdefault(int(places[key]), as_row(found))
        row = as_row(found)
        if isinstance(row, Rows) and (isinstance(key, slice) or _picks_items(key)):
            vars(row).update(made=made, places=np.asarray(places)[key])
        return row

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __add__(self, other: Any) -> Any:
        return [*self, *other] if self.fields else super().__add__(other)

    def __radd__(self, other: Any) -> Any:
        return [*other, *self] if self.fields else super().__radd__(other)

    def __array_function__(self, *args: Any, **kwargs: Any) -> Any:
        made = super().__array_function__(*args, **kwargs)
        has_records = isinstance(made, dict) or (isinstance(made, Array) and made.fields)
        return as_row(made) if has_records else made

    def __contains__(self, item: Any) -> bool:
        return any(each is item or np.any(each == item) for each in self)

    def __bool__(self) -> bool:
        is_sequence = self.fields or self.dtype.kind in "US"
        return len(self) > 0 if is_sequence else super().__bool__()


def _picks_items(key: Any) -> bool:
    return (
        isinstance(key, list | np.ndarray)
        and np.ndim(key) == 1
        and np.asarray(key).dtype.kind in "biu"
    )


def as_row(value: Any) -> Any:
    if isinstance(value, dict):
        return RecordDict({name: as_row(field) for name, field in value.items()})
    if not isinstance(value, Array):
        return value
    if (dense := dense_view(value._node)) is not None:
        return dense
    rows = object.__new__(Rows)
    vars(rows).update(vars(value), made={}, places=range(len(value)))
    return rows
