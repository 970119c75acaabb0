"""The hash table under a set, with the probes and growth of CPython's."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from serrate.frontend.library.hashes import (
    check_storable,
    is_reproducible,
    python_hash,
)
from serrate.frontend.library.primitives import (
    from_bits,
    refill,
    refuse,
    store,
    stored,
    to_bits,
    truncate,
)

FIRST_SLOTS, _NEIGHBOURS, _LARGE = 8, 9, 50_000
EMPTY = -1


def slots_for(exceeded: int) -> int:
    return max(FIRST_SLOTS, 1 << exceeded.bit_length())


def _overwrite(target: list[Any], source: list[Any]) -> None:
    truncate(target, 0)
    for item in source:
        target.append(item)


class Slots:
    """A slot is empty, or has the position of an entry, or `-2 - position` once that is removed."""

    def __init__(self) -> None:
        self.slots: list[int] = []
        self.keys: list[Any] = []
        self.hashes: list[int] = []
        self.size = self.next_pop = 0
        self.is_ordered = self.has_exact_hashes = True
        refill(self.slots, FIRST_SLOTS, EMPTY)

    def probe(self, code: int, stops_at: Callable[[int], Any]) -> tuple[int, int]:
        """The first slot that is empty or whose entry `stops_at` takes, and the last vacated."""
        mask, rest, vacated = len(self.slots) - 1, to_bits(code), -1
        slot = first = code & mask
        while True:
            entry = stored(self.slots, slot)
            if entry == EMPTY or (entry >= 0 and stops_at(entry)):
                return slot, vacated
            if entry < 0:
                vacated = slot
            if slot < first + _NEIGHBOURS <= mask:
                slot += 1
            else:
                rest >>= 5
                slot = first = from_bits(to_bits(first) * 5 + 1 + rest) & mask

    def find(self, key: Any, code: int) -> tuple[int, int]:
        return self.probe(
            code,
            lambda entry: stored(self.hashes, entry) == code and stored(self.keys, entry) == key,
        )

    def holds(self, key: Any, code: int) -> bool:
        return bool(stored(self.slots, self.find(key, code)[0]) >= 0)

    def note(self, key: Any) -> int:
        """The hash of a key that is about to be added."""
        check_storable(key)
        if not is_reproducible(key):
            self.is_ordered = self.has_exact_hashes = False
        return python_hash(key)

    def inherit(self, source: Any) -> None:
        """Keys are about to come from `source`, in its order."""
        self.is_ordered &= source.is_ordered
        self.has_exact_hashes &= source.has_exact_hashes

    def insert(self, key: Any, code: int) -> None:
        slot, vacated = self.find(key, code)
        if stored(self.slots, slot) >= 0:
            return
        self.size += 1
        if vacated >= 0:
            entry = -2 - stored(self.slots, vacated)
            store(self.slots, vacated, entry)
            store(self.keys, entry, key)
            store(self.hashes, entry, code)
        else:
            store(self.slots, slot, len(self.hashes))
            self.keys.append(key)
            self.hashes.append(code)
            if self.is_crowded(0):
                self.regrow()

    def vacate(self, slot: int) -> bool:
        entry = stored(self.slots, slot)
        if entry >= 0:
            store(self.slots, slot, -2 - entry)
            self.size -= 1
        return bool(entry >= 0)

    def is_crowded(self, coming: int) -> bool:
        return (len(self.hashes) + coming) * 5 >= (len(self.slots) - 1) * 3

    def regrow(self) -> None:
        self.resize(self.size * (2 if self.size > _LARGE else 4))

    def expect(self, coming: int) -> None:
        if self.is_crowded(coming):
            self.resize((self.size + coming) * 2)

    def resize(self, exceeded: int) -> None:
        self.lay_out(list(self.entries()), slots_for(exceeded))

    def lay_out(self, entries: list[tuple[Any, int]], count: int) -> None:
        """Start again with `count` slots and these distinct keys."""
        refill(self.slots, count, EMPTY)
        truncate(self.keys, 0)
        truncate(self.hashes, 0)
        while len(self.hashes) < len(entries):  # unlike a `for`, this is never unrolled
            key, code = stored(entries, len(self.hashes))
            store(self.slots, self.probe(code, lambda _: False)[0], len(self.hashes))
            self.keys.append(key)
            self.hashes.append(code)
        self.size = len(entries)

    def become(self, other: Any) -> None:
        """Take the layout of a set that has had nothing removed."""
        _overwrite(self.slots, other.slots)
        _overwrite(self.keys, other.keys)
        _overwrite(self.hashes, other.hashes)
        self.size = other.size

    def entries(self) -> Iterator[tuple[Any, int]]:
        """Each key and its hash. The table may change on the way."""
        slot = 0
        while slot < len(self.slots):
            entry = stored(self.slots, slot)
            slot += 1
            if entry >= 0:
                yield stored(self.keys, entry), stored(self.hashes, entry)

    def check_ordered(self) -> None:
        if not self.is_ordered:
            refuse(
                "The order of this set cannot be reproduced: it holds text or objects, "
                "or comes from a constant set.\nUse `sorted(...)` of it."
            )
