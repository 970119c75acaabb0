"""Dicts whose keys depend on the data, and the methods that all dicts share."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from serrate.frontend.library.iterators import NOTHING
from serrate.frontend.library.primitives import constant_hash, float_bits, stored, truncate
from serrate.frontend.natives import method_of

_FIRST_SLOTS = 16
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def _mixed(key: Any) -> np.uint64:
    """Bits that are equal for equal keys, of whatever type."""
    if isinstance(key, tuple):
        bits = np.uint64(len(key))
        for part in key:
            bits = (bits ^ _mixed(part)) * _GOLDEN
        return bits
    if isinstance(key, (float, np.floating)):
        is_whole = abs(key) < 2.0**63 and key == math.floor(key)
        bits = np.uint64(np.int64(key)) if is_whole else float_bits(key)
    elif isinstance(key, (int, np.integer, np.bool_)):
        bits = np.uint64(np.int64(key))
    else:
        bits = np.uint64(constant_hash(key))
    bits = bits * _GOLDEN
    return bits ^ (bits >> np.uint64(32))


class Table:
    """Entries in order of insertion, and an open-addressed index of their positions."""

    stands_for = dict

    def __init__(self) -> None:
        self.index = [-1 for _ in range(_FIRST_SLOTS)]
        self.entry_keys: list[Any] = []
        self.entry_values: list[Any] = []
        self.present: list[bool] = []
        self.size = 0

    def find(self, key: Any) -> tuple[int, int]:
        """The slot for `key`, and the position of its entry, or -1."""
        mask = len(self.index) - 1
        slot = int(_mixed(key) & np.uint64(mask))
        while True:
            entry = stored(self.index, slot)
            if entry < 0 or (stored(self.entry_keys, entry) == key and stored(self.present, entry)):
                return slot, entry
            slot = (slot + 1) & mask

    def missing(self, key: Any) -> Any:
        raise KeyError(key)

    def __len__(self) -> int:
        return self.size

    def __contains__(self, key: Any) -> bool:
        return self.find(key)[1] >= 0

    def __getitem__(self, key: Any) -> Any:
        entry = self.find(key)[1]
        return stored(self.entry_values, entry) if entry >= 0 else self.missing(key)

    def get(self, key: Any, default: Any = None, /) -> Any:
        entry = self.find(key)[1]
        return stored(self.entry_values, entry) if entry >= 0 else default

    def __setitem__(self, key: Any, value: Any) -> None:
        slot, entry = self.find(key)
        if entry >= 0:
            self.entry_values[entry] = value
            return
        self.index[slot] = len(self.present)
        self.entry_keys.append(key)
        self.entry_values.append(value)
        self.present.append(True)
        self.size += 1
        if 2 * len(self.present) > len(self.index):
            self.rebuild()

    def __delitem__(self, key: Any) -> None:
        entry = self.find(key)[1]
        if entry < 0:
            raise KeyError(key)
        self.present[entry] = False
        self.size -= 1

    def rebuild(self) -> None:
        """Drop the deleted entries, and make room."""
        slots = _FIRST_SLOTS
        while slots < 4 * self.size:
            slots *= 2
        self.index.clear()
        for _ in range(slots):
            self.index.append(-1)
        kept = 0
        for entry in range(len(self.present)):
            if stored(self.present, entry):
                key = stored(self.entry_keys, entry)
                self.entry_keys[kept] = key
                self.entry_values[kept] = stored(self.entry_values, entry)
                self.present[kept] = True
                slot = int(_mixed(key) & np.uint64(slots - 1))
                while stored(self.index, slot) >= 0:
                    slot = (slot + 1) & (slots - 1)
                self.index[slot] = kept
                kept += 1
        for column in (self.entry_keys, self.entry_values, self.present):
            truncate(column, kept)

    def entries(self) -> Iterator[int]:
        size, count = self.size, len(self.present)
        for entry in range(count):
            if stored(self.present, entry):
                yield entry
                if self.size != size or len(self.present) != count:
                    raise RuntimeError("dictionary changed size during iteration")

    def __iter__(self) -> Iterator[Any]:
        return (stored(self.entry_keys, entry) for entry in self.entries())

    def keys(self) -> View:
        return View(self, True, False)

    def values(self) -> View:
        return View(self, False, True)

    def items(self) -> View:
        return View(self, True, True)


class View:
    def __init__(self, table: Table, has_keys: bool, has_values: bool) -> None:
        self.table, self.has_keys, self.has_values = table, has_keys, has_values

    def __len__(self) -> int:
        return len(self.table)

    def __contains__(self, item: Any) -> bool:
        return any(each == item for each in self) if self.has_values else item in self.table

    def __iter__(self) -> Iterator[Any]:
        for entry in self.table.entries():
            key, value = (
                stored(self.table.entry_keys, entry),
                stored(self.table.entry_values, entry),
            )
            yield (
                (key, value)
                if self.has_keys and self.has_values
                else key
                if self.has_keys
                else value
            )


@method_of(dict)
def get(table: Any, key: Any, default: Any = None, /) -> Any:
    return table[key] if key in table else default  # noqa: SIM401


@method_of(dict)
def setdefault(table: Any, key: Any, default: Any = None, /) -> Any:
    if key not in table:
        table[key] = default
    return table[key]


@method_of(dict)
def pop(table: Any, key: Any, default: Any = NOTHING, /) -> Any:
    if key not in table:
        if default is NOTHING:
            raise KeyError(key)
        return default
    value = table[key]
    del table[key]
    return value


@method_of(dict)
def update(table: Any, source: Any, /) -> None:
    for key, value in source.items() if isinstance(source, dict) else source:
        table[key] = value


@method_of(dict)
def copy(table: Any) -> Any:
    return dict(table)


@method_of(dict)
def clear(table: Any) -> None:
    for key in list(table):
        del table[key]


@method_of(dict, name="__eq__")
def _equal(a: Any, b: Any) -> Any:
    if not isinstance(b, dict):
        return NotImplemented
    return len(a) == len(b) and all(key in b and b[key] == value for key, value in a.items())
