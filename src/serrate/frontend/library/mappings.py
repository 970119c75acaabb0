"""The dicts of `collections`."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Iterator
from typing import Any

from serrate.frontend.library.primitives import stored
from serrate.frontend.library.tables import Table, equal, merged, put_all
from serrate.frontend.natives import stands_for


class Subclass(Table):
    """A dict whose copies and unions are of its own class."""

    def _empty_like(self) -> Any:
        raise NotImplementedError

    def copy(self) -> Any:
        return _filled(self._empty_like(), self)

    def __ror__(self, other: Any) -> Any:
        if not isinstance(other, dict):
            return NotImplemented
        return _filled(_filled(self._empty_like(), other), self)


def _filled(table: Any, source: Any) -> Any:
    put_all(table, source)
    return table


class DefaultDict(Subclass):
    stands_for = collections.defaultdict

    def __init__(self, default_factory: Any) -> None:
        Table.__init__(self)
        self.default_factory = default_factory

    def _empty_like(self) -> Any:
        return DefaultDict(self.default_factory)

    def __missing__(self, key: Any) -> Any:
        if self.default_factory is None:
            raise KeyError(key)
        value = self[key] = self.default_factory()
        return value


@stands_for(collections.defaultdict)
def defaultdict(default_factory: Any = None, source: Any = (), /, **entries: Any) -> Any:
    if default_factory is not None and not callable(default_factory):
        raise TypeError("first argument must be callable or None")
    return _filled(_filled(DefaultDict(default_factory), source), entries)


class OrderedDict(Subclass):
    stands_for = collections.OrderedDict

    def _empty_like(self) -> Any:
        return OrderedDict()

    def popitem(self, last: bool = True) -> tuple[Any, Any]:
        if last or not self:
            return Table.popitem(self)
        key = stored(self._keys, self._first)
        return key, self.pop(key)

    def move_to_end(self: Any, key: Any, last: bool = True) -> None:
        """Moving to the front takes time in proportion to the size."""
        entry = self._remove(key)
        if entry < 0:
            raise KeyError(key)
        moved = [(stored(self._keys, entry), stored(self._values, entry))]
        if not last:
            moved.extend(self.items())
            self.clear()
        put_all(self, moved)

    def __eq__(self: Any, other: Any) -> Any:
        if isinstance(other, collections.OrderedDict):
            return list(self.items()) == list(other.items())
        return equal(self, other)


@stands_for(collections.OrderedDict)
def ordered_dict(source: Any = (), /, **entries: Any) -> Any:
    return _filled(_filled(OrderedDict(), source), entries)


@stands_for(collections.OrderedDict.fromkeys)
def ordered_fromkeys(iterable: Iterable[Any], value: Any = None) -> Any:
    return _filled(OrderedDict(), ((key, value) for key in iterable))


class Counter(Table):
    stands_for = collections.Counter

    def __missing__(self, key: Any) -> int:
        return 0

    def __delitem__(self, key: Any) -> None:
        self._remove(key)

    def update(self, iterable: Any = None, /, **counts: Any) -> None:
        for source in (iterable, counts):
            if isinstance(source, dict):
                was_empty = not self
                for key, count in source.items():
                    self[key] = count if was_empty else count + self[key]
            elif source is not None:
                for key in source:
                    self[key] += 1

    def subtract(self, iterable: Any = None, /, **counts: Any) -> None:
        for source in (iterable, counts):
            if isinstance(source, dict):
                for key, count in source.items():
                    self[key] -= count
            elif source is not None:
                for key in source:
                    self[key] -= 1

    def copy(self) -> Any:
        return _filled(Counter(), self)

    def total(self: Any) -> Any:
        return sum(self.values())

    def most_common(self: Any, n: int | None = None) -> list[tuple[Any, Any]]:
        if n == 1:
            return [max(self.items(), key=lambda item: item[1])] if self else []
        ranked = sorted(self.items(), key=lambda item: item[1], reverse=True)
        return ranked if n is None else ranked[: max(n, 0)]

    def elements(self: Any) -> Iterator[Any]:
        return (key for key, count in self.items() for _ in range(count))

    def __pos__(self: Any) -> Any:
        return _positive(self.items())

    def __neg__(self: Any) -> Any:
        return _positive((key, 0 - count) for key, count in self.items())

    def __add__(self, other: Any) -> Any:
        return _combined(self, other, lambda a, b: a + b)

    def __sub__(self, other: Any) -> Any:
        return _combined(self, other, lambda a, b: a - b)

    def __or__(self, other: Any) -> Any:
        if isinstance(other, collections.Counter):
            return _combined(self, other, max)
        return merged(dict(self), other) if type(other) is dict else NotImplemented

    def __and__(self: Any, other: Any) -> Any:
        if not isinstance(other, collections.Counter):
            return NotImplemented
        return _positive((key, min(other[key], count)) for key, count in self.items())

    def __iadd__(self, other: Any) -> Any:
        for key, count in other.items():
            self[key] += count
        return self._keep_positive()

    def __isub__(self, other: Any) -> Any:
        for key, count in other.items():
            self[key] -= count
        return self._keep_positive()

    def __ior__(self, other: Any) -> Any:
        for key, count in other.items():
            if count > self[key]:
                self[key] = count
        return self._keep_positive()

    def __iand__(self: Any, other: Any) -> Any:
        for key, count in self.items():
            if other[key] < count:
                self[key] = other[key]
        return self._keep_positive()

    def _keep_positive(self: Any) -> Any:
        for key in [key for key, count in self.items() if not count > 0]:
            self._remove(key)
        return self

    def __eq__(self, other: Any) -> Any:
        if isinstance(other, collections.Counter):
            return all(a == b for _, a, b in _side_by_side(self, other))
        return equal(self, other)

    def __le__(self, other: Any) -> Any:
        if not isinstance(other, collections.Counter):
            return NotImplemented
        return all(a <= b for _, a, b in _side_by_side(self, other))

    def __lt__(self, other: Any) -> Any:
        if not isinstance(other, collections.Counter):
            return NotImplemented
        return self <= other and self != other


def _side_by_side(a: Any, b: Any) -> list[tuple[Any, Any, Any]]:
    """Each key of either counter, with its count in both."""
    found = [(key, count, b[key]) for key, count in a.items()]
    found.extend((key, 0, count) for key, count in b.items() if key not in a)
    return found


def _positive(counts: Iterable[tuple[Any, Any]]) -> Any:
    return _filled(Counter(), ((key, count) for key, count in counts if count > 0))


def _combined(a: Any, b: Any, combine: Any) -> Any:
    if not isinstance(b, collections.Counter):
        return NotImplemented
    return _positive((key, combine(x, y)) for key, x, y in _side_by_side(a, b))


@stands_for(collections.Counter)
def counter(iterable: Any = None, /, **counts: Any) -> Counter:
    made = Counter()
    made.update(iterable, **counts)
    return made
