"""`collections.deque`, as a ring."""

from __future__ import annotations

import collections
import operator
from collections.abc import Iterable, Iterator
from typing import Any

from serrate.frontend.library.primitives import after, from_bits, store, stored, to_bits, truncate
from serrate.frontend.natives import stands_for


class Deque:
    """The ring's length is a power of two. Its spare places hold copies of some item."""

    stands_for = collections.deque

    def __init__(self, maxlen: int | None) -> None:
        self._ring: list[Any] = []
        self._head = self._size = self._changes = 0
        self._maxlen = maxlen

    @property
    def maxlen(self) -> int | None:
        return self._maxlen

    def _place(self, i: int) -> int:
        return from_bits(to_bits(self._head) + to_bits(i)) & (len(self._ring) - 1)

    def _at(self, i: int) -> Any:
        return stored(self._ring, self._place(i))

    def _checked(self, index: int) -> int:
        i = operator.index(index)
        if not -self._size <= i < self._size:
            raise IndexError("deque index out of range")
        return i + self._size if i < 0 else i

    def _grow(self, item: Any) -> None:
        """Add a place at the right. A full ring is doubled, and its wrapped items move up."""
        if self._size == len(self._ring):
            for i in range(max(self._size, 8)):
                self._ring.append(stored(self._ring, i) if i < self._head else item)
        self._size, self._changes = after(self._size), after(self._changes)

    def _is_over(self) -> bool:
        return self._maxlen is not None and self._size > self._maxlen

    def append(self, item: Any, /) -> None:
        self._grow(item)
        store(self._ring, self._place(self._size - 1), item)
        if self._is_over():
            self._head = self._place(1)
            self._size -= 1

    def appendleft(self, item: Any, /) -> None:
        self._grow(item)
        self._head = self._place(-1)
        store(self._ring, self._head, item)
        if self._is_over():
            self._size -= 1

    def _shrink(self) -> None:
        if not self._size:
            raise IndexError("pop from an empty deque")
        self._size -= 1
        self._changes = after(self._changes)

    def pop(self) -> Any:
        self._shrink()
        return self._at(self._size)

    def popleft(self) -> Any:
        self._shrink()
        item = stored(self._ring, self._head)
        self._head = self._place(1)
        return item

    def extend(self, items: Iterable[Any], /) -> None:
        for item in list(items) if isinstance(items, collections.deque) else items:
            self.append(item)

    def extendleft(self, items: Iterable[Any], /) -> None:
        for item in list(items) if isinstance(items, collections.deque) else items:
            self.appendleft(item)

    def clear(self) -> None:
        self._changes += self._size
        self._head = self._size = 0
        truncate(self._ring, 0)

    def copy(self) -> Any:
        return deque(self, self._maxlen)

    def rotate(self, n: int = 1, /) -> None:
        steps = operator.index(n)
        if self._size > 1:
            steps %= self._size
            self._changes = after(self._changes)
            if steps <= self._size // 2:
                for _ in range(steps):
                    store(self._ring, self._place(-1), self._at(self._size - 1))
                    self._head = self._place(-1)
            else:
                for _ in range(self._size - steps):
                    store(self._ring, self._place(self._size), self._at(0))
                    self._head = self._place(1)

    def reverse(self) -> None:
        self._changes = after(self._changes)
        for i in range(self._size // 2):
            self[i], self[-1 - i] = self[-1 - i], self[i]

    def count(self, wanted: Any, /) -> int:
        return sum(1 for item in self if item == wanted)

    def index(self, wanted: Any, start: int = 0, stop: int | None = None, /) -> int:
        for i in range(self._size)[start:stop]:
            if self._at(i) == wanted:
                return i
        raise ValueError(f"{wanted} is not in deque")

    def insert(self, index: int, item: Any, /) -> None:
        i = operator.index(index)
        if self._size == self._maxlen:
            raise IndexError("deque already at its maximum size")
        place = max(i + self._size, 0) if i < 0 else min(i, self._size)
        self.rotate(-place)
        self.append(item)
        self.rotate(place + 1)

    def remove(self, wanted: Any, /) -> None:
        del self[self.index(wanted)]

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, index: int) -> Any:
        return self._at(self._checked(index))

    def __setitem__(self, index: int, item: Any) -> None:
        store(self._ring, self._place(self._checked(index)), item)

    def __delitem__(self, index: int) -> None:
        place = self._checked(index)
        self.rotate(-place)
        self.popleft()
        self.rotate(place)

    def _walk(self, changes: int, backwards: bool) -> Iterator[Any]:
        size = self._size
        for i in range(size):
            if self._changes != changes:
                break
            yield self._at(size - 1 - i if backwards else i)
        else:
            if backwards or self._changes == changes:
                return
        raise RuntimeError("deque mutated during iteration")

    def __iter__(self) -> Iterator[Any]:
        return self._walk(self._changes, False)

    def __reversed__(self) -> Iterator[Any]:
        return self._walk(self._changes, True)

    def __iadd__(self, items: Any) -> Any:
        self.extend(items)
        return self

    def __add__(self, other: Any) -> Any:
        return (
            self.copy().__iadd__(other) if isinstance(other, collections.deque) else NotImplemented
        )

    def __mul__(self, times: int) -> Any:
        return deque(list(self) * times, self._maxlen)

    def __rmul__(self, times: int) -> Any:
        return self * times

    def __imul__(self, times: int) -> Any:
        items = list(self) * times
        self.clear()
        return self.__iadd__(items)

    def __eq__(self, other: Any) -> Any:
        return list(self) == list(other) if isinstance(other, collections.deque) else NotImplemented

    def __lt__(self, other: Any) -> Any:
        return list(self) < list(other) if isinstance(other, collections.deque) else NotImplemented

    def __le__(self, other: Any) -> Any:
        return list(self) <= list(other) if isinstance(other, collections.deque) else NotImplemented


@stands_for(collections.deque)
def deque(iterable: Iterable[Any] = (), maxlen: int | None = None) -> Deque:
    if maxlen is not None and not isinstance(maxlen, int):
        raise TypeError("an integer is required")
    if maxlen is not None and maxlen < 0:
        raise ValueError("maxlen must be non-negative")
    made = Deque(maxlen)
    made.extend(iterable)
    return made
