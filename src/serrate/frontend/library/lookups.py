"""Looking things up in the caller's large dicts and sets, by binary search."""

from __future__ import annotations

import collections
from collections.abc import Iterator
from typing import Any

from serrate.errors import UnsupportedValueError
from serrate.frontend.library.primitives import refuse, stored
from serrate.frontend.library.tables import Table


def position_in_sorted(count: int, key_at: Any, key: Any) -> int:
    """Where `key` is among `count` sorted keys, or -1."""
    if not count or isinstance(key, tuple) != isinstance(key_at(0), tuple):
        return -1
    if key is None or isinstance(key, str) != isinstance(key_at(0), str):
        return -1
    low = 0
    while count > 1:
        half = count >> 1
        low += half if key_at(low + half) <= key else 0
        count -= half
    return low if key_at(low) == key else -1


def is_among(keys: Any, key: Any) -> bool:
    return position_in_sorted(len(keys), lambda i: stored(keys, i), key) >= 0


class SortedTable(Table):
    """A dict that is only read. `_order` has the positions of its keys, from least to greatest."""

    _order: list[int]

    def _entry(self, key: Any) -> int:
        keys, order = self._keys, self._order
        rank = position_in_sorted(len(keys), lambda i: stored(keys, stored(order, i)), key)
        return rank if rank < 0 else int(stored(order, rank))

    def _entries(self, backwards: bool) -> Iterator[tuple[Any, Any]]:
        count = len(self._keys)
        for k in range(count):
            entry = count - 1 - k if backwards else k
            yield stored(self._keys, entry), stored(self._values, entry)

    def _find(self, key: Any) -> tuple[int, int, int]:
        return self._entry(key), 0, 0

    def __len__(self) -> int:
        return len(self._keys)

    def _append(self, key: Any, value: Any, slot: int, code: int) -> None:
        refuse(_READ_ONLY)

    def _remove(self, key: Any) -> int:
        refuse(_READ_ONLY)


class SortedCounter(SortedTable):
    stands_for = collections.Counter

    def __missing__(self, key: Any) -> Any:
        return 0


class SortedDefaults(SortedTable):
    stands_for = collections.defaultdict

    def __missing__(self, key: Any) -> Any:
        raise UnsupportedValueError(f"compiled code cannot add {key} to the caller's defaultdict")


_READ_ONLY = "Cannot write to this dict: it belongs to the caller.\nWork on a copy."
