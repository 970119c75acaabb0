"""Dicts whose keys depend on the data, and the methods that all dicts share."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from serrate.frontend.library.hashes import are_whole, check_storable, quick_hash
from serrate.frontend.library.iterators import NOTHING
from serrate.frontend.library.primitives import (
    after,
    from_bits,
    once,
    refill,
    store,
    stored,
    to_bits,
    truncate,
)
from serrate.frontend.natives import method_of, stands_for

_FIRST_BITS, _CACHED_BITS = 6, 12
_EMPTY, _REMOVED = -1, -2


class Table:
    """Entries in order of insertion, and an open-addressed index of their positions.

    Where no entry is ever removed, that is known while staging, and the code for gaps is left out.
    """

    stands_for: type = dict

    def __init__(self) -> None:
        self._index: list[int] = []
        self._keys: list[Any] = []
        self._values: list[Any] = []
        self._hashes: list[int] = []  # negative once the entry is removed
        self._changes = 0  # to which keys there are
        self._gaps = 0  # entries that are removed
        self._vacated = 0  # no fewer than the slots that are marked as removed
        self._first = 0  # the entries before this are removed
        self._empty_index(_FIRST_BITS)

    def _empty_index(self, bits: int) -> None:
        self._shift = 63 - bits  # the top bits of a hash choose its slot
        refill(self._index, from_bits(to_bits(1) << to_bits(bits)), _EMPTY)

    def _home(self, code: int) -> int:
        return from_bits(to_bits(code) >> (to_bits(self._shift) & 63))

    def _find(self, key: Any) -> tuple[int, int, int]:
        """The position of the key's entry or -1, the slot where the search ended, and the hash."""
        found: tuple[int, int, int] = once(self._search, key, self._index, self._changes)
        return found

    def _search(self, key: Any) -> tuple[int, int, int]:
        code, mask = quick_hash(key), len(self._index) - 1
        slot = self._home(code)
        while True:
            entry = stored(self._index, slot)
            if entry == _EMPTY or self._is(entry, key, code):
                return entry, slot, code
            slot = after(slot) & mask

    def _is(self, entry: int, key: Any, code: int) -> Any:
        if self._vacated and entry == _REMOVED:
            return False
        own = stored(self._keys, entry)
        return (are_whole(own, key) or stored(self._hashes, entry) == code) and own == key

    def _free_slot(self, code: int) -> int:
        slot, mask = self._home(code), len(self._index) - 1
        while stored(self._index, slot) >= 0:
            slot = after(slot) & mask
        return slot

    def _append(self, key: Any, value: Any, slot: int, code: int) -> None:
        check_storable(key)
        store(self._index, self._free_slot(code) if self._vacated else slot, len(self._hashes))
        self._keys.append(key)
        self._values.append(value)
        self._hashes.append(code)
        self._changes = after(self._changes)
        # Each collision is a wrong prediction, so an index that fits the cache is kept sparse.
        slots = len(self._index)
        if len(self) + self._vacated > (slots >> 2 if slots <= 1 << _CACHED_BITS else slots >> 1):
            self._rebuild()

    def _rebuild(self) -> None:
        """Drop the removed entries, and make room."""
        if self._vacated:
            self._close_gaps()
        bits = _FIRST_BITS
        while len(self._hashes) >> bits - (4 if bits <= _CACHED_BITS else 2):
            bits += 1
        self._empty_index(bits)
        for entry in range(len(self._hashes)):
            store(self._index, self._free_slot(stored(self._hashes, entry)), entry)

    def _close_gaps(self) -> None:
        kept = 0
        for entry in range(len(self._hashes)):
            if stored(self._hashes, entry) >= 0:
                store(self._keys, kept, stored(self._keys, entry))
                store(self._values, kept, stored(self._values, entry))
                store(self._hashes, kept, stored(self._hashes, entry))
                kept += 1
        self._shorten(kept)
        self._gaps = self._vacated = self._first = 0

    def _shorten(self, count: int) -> None:
        truncate(self._keys, count)
        truncate(self._values, count)
        truncate(self._hashes, count)

    def _remove(self, key: Any) -> int:
        """The position that the entry had, or -1."""
        entry, slot, _ = self._find(key)
        if entry >= 0:
            store(self._index, slot, _REMOVED)
            store(self._hashes, entry, -1)
            self._changes = after(self._changes)
            self._gaps, self._vacated = after(self._gaps), after(self._vacated)
            while self._first < len(self._hashes) and stored(self._hashes, self._first) < 0:
                self._first += 1
        return entry

    def _entries(self, backwards: bool) -> Iterator[tuple[Any, Any]]:
        changes, first, count = self._changes, self._first, len(self._hashes)
        for k in range(first, count):
            entry = first + count - 1 - k if backwards else k
            if not self._gaps or stored(self._hashes, entry) >= 0:
                yield stored(self._keys, entry), stored(self._values, entry)
                if self._changes != changes:
                    raise RuntimeError("dictionary changed size during iteration")

    def __missing__(self, key: Any) -> Any:
        raise KeyError(key)

    def __len__(self) -> int:
        return len(self._hashes) - self._gaps

    def __contains__(self, key: Any) -> bool:
        return self._find(key)[0] >= 0

    def __getitem__(self, key: Any) -> Any:
        entry = self._find(key)[0]
        return stored(self._values, entry) if entry >= 0 else self.__missing__(key)

    def __setitem__(self, key: Any, value: Any) -> None:
        entry, slot, code = self._find(key)
        if entry >= 0:
            store(self._values, entry, value)
        else:
            self._append(key, value, slot, code)

    def __delitem__(self, key: Any) -> None:
        if self._remove(key) < 0:
            raise KeyError(key)

    def __iter__(self) -> Iterator[Any]:
        return (key for key, _ in self._entries(False))

    def get(self, key: Any, default: Any = None, /) -> Any:
        entry = self._find(key)[0]
        return stored(self._values, entry) if entry >= 0 else default

    def setdefault(self, key: Any, default: Any = None, /) -> Any:
        entry, slot, code = self._find(key)
        if entry < 0:
            self._append(key, default, slot, code)
            entry = len(self._hashes) - 1
        return stored(self._values, entry)

    def pop(self, key: Any, default: Any = NOTHING, /) -> Any:
        entry = self._remove(key)
        if entry >= 0:
            return stored(self._values, entry)
        if default is NOTHING:
            raise KeyError(key)
        return default

    def popitem(self) -> tuple[Any, Any]:
        if not self:
            raise KeyError("popitem(): dictionary is empty")
        last = len(self._hashes) - 1
        while stored(self._hashes, last) < 0:
            last -= 1
        key, value = stored(self._keys, last), stored(self._values, last)
        self._remove(key)
        self._gaps -= len(self._hashes) - last
        self._shorten(last)
        self._first = min(self._first, last)
        return key, value

    def clear(self) -> None:
        self._empty_index(_FIRST_BITS)
        self._shorten(0)
        self._changes = after(self._changes)
        self._gaps = self._vacated = self._first = 0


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
def popitem(table: Any) -> tuple[Any, Any]:
    if not table:
        raise KeyError("popitem(): dictionary is empty")
    key = next(reversed(table))
    return key, table.pop(key)


def put_all(table: Any, source: Any) -> None:
    for key, value in source.items() if isinstance(source, dict) else source:
        table[key] = value


@stands_for(dict.fromkeys)
def fromkeys(keys: Iterable[Any], value: Any = None, /) -> Any:
    return {key: value for key in keys}


@method_of(dict)
def copy(table: Any) -> Any:
    return dict(table)


@method_of(dict)
def clear(table: Any) -> None:
    for key in list(table):
        del table[key]


@method_of(dict, name="__reversed__")
def _reversed(table: Any) -> Any:
    return reversed(table.keys())


@method_of(dict, name="__or__")
def merged(a: Any, b: Any) -> Any:
    if not isinstance(b, dict) or (type(a) is dict and hasattr(b, "_empty_like")):
        return NotImplemented
    made = a._empty_like() if hasattr(a, "_empty_like") else {}
    put_all(made, a)
    put_all(made, b)
    return made


@method_of(dict, name="__ior__")
def _merge(a: Any, b: Any) -> Any:
    put_all(a, b)
    return a


@method_of(dict, name="__eq__")
def equal(a: Any, b: Any) -> Any:
    if not isinstance(b, dict):
        return NotImplemented
    return len(a) == len(b) and all(key in b and b[key] == value for key, value in a.items())
