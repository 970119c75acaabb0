"""Fields that are made when they are first read, so that the others cost nothing."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from serrate.array.nodes import Node, Record

Make = Callable[[str, int, int], Node]
"""Gives the items from `start` to `stop` of the field with this name."""

_LONGEST_CHAIN = 16  # of records that wait on each other, which bounds recursion and held memory
_MOST_PARTS = 256  # after reading this many parts of a field, it is cheaper to have all of it


class Deferred(Mapping[str, Node]):
    """The fields of `length` records. Each is made once, and then kept."""

    def __init__(self, names: Iterable[str], length: int, make: Make, depth: int) -> None:
        self._names = dict.fromkeys(names)
        self._length = length
        self._make: Make | None = make
        self._made: dict[str, Node] = {}
        self._parts: Counter[str] = Counter()
        self.depth = depth

    def __getitem__(self, name: str) -> Node:
        make = self._make  # read first, since another thread may make the last field
        if make is not None and name in self._names and name not in self._made:
            self._made.setdefault(name, make(name, 0, self._length))
            if len(self._made) == len(self._names):
                self._make = None  # which lets go of the source
        return self._made[name]

    def part(self, name: str, start: int, stop: int) -> Node | None:
        """Some items of a field, or `None` if it is better to take them from the whole field."""
        make = self._make
        if make is None or name in self._made or stop - start == self._length:
            return None
        self._parts[name] += stop > start
        return make(name, start, stop) if self._parts[name] <= _MOST_PARTS else None

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def is_made(records: Record, name: str) -> bool:
    return not isinstance(records.fields, Deferred) or name in records.fields._made


def deferred(length: int, names: Iterable[str], make: Make, *sources: Record) -> Record:
    """Records whose fields `make` gives on demand, by reading those of `sources`."""
    waiting = [each.fields.depth for each in sources if isinstance(each.fields, Deferred)]
    fields = Deferred(names, length, make, 1 + max(waiting, default=0))
    return Record(length, fields if fields.depth <= _LONGEST_CHAIN else dict(fields))
