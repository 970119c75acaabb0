"""Dicts whose keys depend on the data, and the methods that all dicts share."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from serrate.frontend.library.hashes import check_storable, quick_hash
from serrate.frontend.library.iterators import NOTHING
from serrate.frontend.library.primitives import from_bits, refill, store, stored, to_bits, truncate
from serrate.frontend.natives import method_of, stands_for

_FIRST_SLOTS = 32
_EMPTY, _REMOVED = -1, -2


def _after(count: int) -> int:
    """`count + 1`, with no check for overflow."""
    return from_bits(to_bits(count) + 1)


class Table:
    """Entries in order of insertion, and an open-addressed index of their positions."""

    stands_for: type = dict

    def __init__(self) -> None:
        self._index: list[int] = []
        self._keys: list[Any] = []
        self._values: list[Any] = []
        self._hashes: list[int] = []  # negative once the entry is removed
        self._size = 0
        self._added = 0  # no fewer than the slots that are not empty
        self._first = 0  # the entries before this are removed
        refill(self._index, _FIRST_SLOTS, _EMPTY)

    def _find(self, key: Any, code: int) -> tuple[int, int]:
        """The slot where the search for `key` ends, and the position of its entry, or -1."""
        mask = len(self._index) - 1
        slot = code & mask
        while True:
            entry = stored(self._index, slot)
            if entry == _EMPTY or (
                entry >= 0
                and stored(self._hashes, entry) == code
                and stored(self._keys, entry) == key
            ):
                return slot, entry
            slot = _after(slot) & mask

    def _place(self, code: int, entry: int) -> None:
        mask = len(self._index) - 1
        slot = code & mask
        while stored(self._index, slot) >= 0:
            slot = _after(slot) & mask
        store(self._index, slot, entry)

    def _append(self, key: Any, code: int, value: Any) -> None:
        check_storable(key)
        self._place(code, len(self._hashes))
        self._keys.append(key)
        self._values.append(value)
        self._hashes.append(code)
        self._size = _after(self._size)
        self._added = _after(self._added)
        if self._added > len(self._index) >> 1:
            self._rebuild()

    def _rebuild(self) -> None:
        """Drop the removed entries, and make room."""
        slots = _FIRST_SLOTS
        while slots >> 2 < self._size:
            slots <<= 1
        refill(self._index, slots, _EMPTY)
        kept = 0
        for entry in range(len(self._hashes)):
            code = stored(self._hashes, entry)
            if code >= 0:
                store(self._keys, kept, stored(self._keys, entry))
                store(self._values, kept, stored(self._values, entry))
                store(self._hashes, kept, code)
                self._place(code, kept)
                kept += 1
        self._shorten(kept)
        self._added, self._first = kept, 0

    def _shorten(self, count: int) -> None:
        truncate(self._keys, count)
        truncate(self._values, count)
        truncate(self._hashes, count)

    def _remove(self, key: Any) -> int:
        """The position that the entry had, or -1."""
        slot, entry = self._find(key, quick_hash(key))
        if entry >= 0:
            store(self._index, slot, _REMOVED)
            store(self._hashes, entry, -1)
            self._size -= 1
            while self._first < len(self._hashes) and stored(self._hashes, self._first) < 0:
                self._first += 1
        return entry

    def _entries(self, backwards: bool) -> Iterator[tuple[Any, Any]]:
        size, added, first, count = self._size, self._added, self._first, len(self._hashes)
        for k in range(first, count):
            entry = first + count - 1 - k if backwards else k
            if stored(self._hashes, entry) >= 0:
                yield stored(self._keys, entry), stored(self._values, entry)
                if self._size != size or self._added != added or len(self._hashes) != count:
                    raise RuntimeError("dictionary changed size during iteration")

    def __missing__(self, key: Any) -> Any:
        raise KeyError(key)

    def __len__(self) -> int:
        return self._size

    def __contains__(self, key: Any) -> bool:
        return self._find(key, quick_hash(key))[1] >= 0

    def __getitem__(self, key: Any) -> Any:
        entry = self._find(key, quick_hash(key))[1]
        return stored(self._values, entry) if entry >= 0 else self.__missing__(key)

    def __setitem__(self, key: Any, value: Any) -> None:
        code = quick_hash(key)
        entry = self._find(key, code)[1]
        if entry >= 0:
            store(self._values, entry, value)
        else:
            self._append(key, code, value)

    def __delitem__(self, key: Any) -> None:
        if self._remove(key) < 0:
            raise KeyError(key)

    def __iter__(self) -> Iterator[Any]:
        return (key for key, _ in self._entries(False))

    def get(self, key: Any, default: Any = None, /) -> Any:
        entry = self._find(key, quick_hash(key))[1]
        return stored(self._values, entry) if entry >= 0 else default

    def setdefault(self, key: Any, default: Any = None, /) -> Any:
        code = quick_hash(key)
        entry = self._find(key, code)[1]
        if entry < 0:
            self._append(key, code, default)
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
        if not self._size:
            raise KeyError("popitem(): dictionary is empty")
        last = len(self._hashes) - 1
        while stored(self._hashes, last) < 0:
            last -= 1
        key, value = stored(self._keys, last), stored(self._values, last)
        self._remove(key)
        self._shorten(last)
        self._first = min(self._first, last)
        return key, value

    def clear(self) -> None:
        refill(self._index, _FIRST_SLOTS, _EMPTY)
        self._shorten(0)
        self._size = self._added = self._first = 0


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
