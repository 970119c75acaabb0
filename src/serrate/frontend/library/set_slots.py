"""The hash table under a set, with the probes and growth of CPython's where its order is seen.

Elsewhere it is kept sparse, as a dict's is, since each collision is a wrong prediction.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from serrate.frontend.library.characters import TEXT
from serrate.frontend.library.hashes import (
    FLOATS,
    TIMES,
    WHOLES,
    are_whole,
    check_storable,
    is_reproducible,
    python_hash,
    quick_hash,
)
from serrate.frontend.library.primitives import (
    after,
    from_bits,
    need_order_of_sets,
    once,
    refill,
    refuse,
    sets_keep_order,
    store,
    stored,
    to_bits,
    truncate,
)

_NEIGHBOURS, _LARGE, _CACHED_SLOTS = 9, 50_000, 4096
EMPTY = -1


def slots_for(exceeded: int) -> int:
    if sets_keep_order():
        return max(8, 1 << exceeded.bit_length())
    return max(64, (4 if exceeded < _CACHED_SLOTS >> 2 else 1) << exceeded.bit_length())


def set_hash(key: Any) -> int:
    found: int = once(python_hash if sets_keep_order() else quick_hash, key)
    return found


def _sorts_alike_in_any_order(key: Any) -> Any:
    if type(key) is tuple:
        return all(_sorts_alike_in_any_order(part) for part in key)
    return key is None or isinstance(key, FLOATS + WHOLES + TEXT + TIMES)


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
        self.size = self.next_pop = self.changes = 0
        self.has_vacated = False
        self.is_ordered = self.has_exact_hashes = True
        refill(self.slots, slots_for(0), EMPTY)

    def probe(self, code: int, stops_at: Callable[[int], Any]) -> tuple[int, int]:
        """The first slot that is empty or whose entry `stops_at` takes, and the last vacated."""
        mask, rest, vacated = len(self.slots) - 1, to_bits(code), -1
        top_bits = from_bits((to_bits(code) >> 31) * to_bits(len(self.slots)) >> 32)
        slot = first = code & mask if sets_keep_order() else top_bits
        while True:
            entry = stored(self.slots, slot)
            is_vacated = self.has_vacated and entry < EMPTY
            if entry == EMPTY or (not is_vacated and stops_at(entry)):
                return slot, vacated
            if is_vacated:
                vacated = slot
            if not sets_keep_order():
                slot = after(slot) & mask
            elif slot < first + _NEIGHBOURS <= mask:
                slot += 1
            else:
                rest >>= 5
                slot = first = from_bits(to_bits(first) * 5 + 1 + rest) & mask

    def find(self, key: Any, code: int) -> tuple[int, int]:
        def is_its(entry: int) -> Any:
            own = stored(self.keys, entry)
            return (are_whole(own, key) or stored(self.hashes, entry) == code) and own == key

        found: tuple[int, int] = once(
            lambda _: self.probe(code, is_its), key, self.slots, self.changes
        )
        return found

    def holds(self, key: Any, code: int) -> bool:
        return bool(stored(self.slots, self.find(key, code)[0]) >= 0)

    def note(self, key: Any) -> int:
        """The hash of a key that is about to be added."""
        check_storable(key)
        if not is_reproducible(key):
            self.is_ordered = self.has_exact_hashes = False
        if not _sorts_alike_in_any_order(key):
            need_order_of_sets()
        return set_hash(key)

    def inherit(self, source: Any) -> None:
        """Keys are about to come from `source`, in its order."""
        self.is_ordered &= source.is_ordered
        self.has_exact_hashes &= source.has_exact_hashes

    def insert(self, key: Any, code: int) -> None:
        slot, vacated = self.find(key, code)
        if stored(self.slots, slot) >= 0:
            return
        self.size, self.changes = after(self.size), after(self.changes)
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
            self.size, self.changes, self.has_vacated = self.size - 1, after(self.changes), True
        return bool(entry >= 0)

    def is_crowded(self, coming: int) -> bool:
        used, slots = len(self.hashes) + coming, len(self.slots)
        if sets_keep_order():
            return used * 5 >= (slots - 1) * 3
        return used > (slots >> 2 if slots <= _CACHED_SLOTS else slots >> 1)

    def regrow(self) -> None:
        self.resize(self.size * (2 if self.size > _LARGE else 4))

    def expect(self, coming: int) -> None:
        if self.is_crowded(coming):
            self.resize((self.size + coming) * 2)

    def resize(self, exceeded: int) -> None:
        if sets_keep_order() or self.has_vacated:
            self.lay_out(list(self.entries()), slots_for(exceeded))
            return
        refill(self.slots, slots_for(exceeded), EMPTY)
        self.changes = after(self.changes)
        for entry in range(len(self.hashes)):
            store(self.slots, self.probe(stored(self.hashes, entry), lambda _: False)[0], entry)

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
        self.size, self.changes = len(entries), after(self.changes)

    def become(self, other: Any) -> None:
        """Take the layout of a set that has had nothing removed."""
        _overwrite(self.slots, other.slots)
        _overwrite(self.keys, other.keys)
        _overwrite(self.hashes, other.hashes)
        self.size, self.changes = other.size, after(self.changes)

    def entries(self) -> Iterator[tuple[Any, int]]:
        """Each key and its hash. The table may change on the way."""
        slot, by_slot = 0, sets_keep_order() or self.has_vacated
        while slot < (len(self.slots) if by_slot else len(self.hashes)):
            entry = stored(self.slots, slot) if by_slot else slot
            slot += 1
            if entry >= 0:
                yield stored(self.keys, entry), stored(self.hashes, entry)

    def check_ordered(self) -> None:
        need_order_of_sets()
        if not self.is_ordered:
            refuse(
                "The order of this set cannot be reproduced: it holds text or objects, "
                "or comes from a constant set.\nUse `sorted(...)` of it."
            )
