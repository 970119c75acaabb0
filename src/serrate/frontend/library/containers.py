"""The methods of lists and tuples."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from typing import Any

from serrate.errors import UnsupportedValueError
from serrate.frontend.library.hashes import has_nan
from serrate.frontend.library.primitives import is_constant, number_columns, store, stored, truncate
from serrate.frontend.library.sets import in_any_order
from serrate.frontend.natives import method_of, stands_for
from serrate.ops import OPS

_SHORT_RUN = 16
_argsort: Any = OPS["argsort"]


def contains(items: Iterable[Any], wanted: Any) -> bool:
    return any(item == wanted for item in items)


def compare_sequences(a: Any, b: Any, relation: Callable[[Any, Any], Any]) -> Any:
    is_equality = relation is operator.eq or relation is operator.ne
    if not (is_equality and len(a) != len(b)):
        for x, y in zip(a, b):
            if not x == y:  # noqa: SIM201
                return relation is operator.ne if is_equality else relation(x, y)
    return relation(len(a), len(b))


@method_of(list, tuple)
def count(items: Any, wanted: Any, /) -> int:
    found = 0
    for item in items:
        if item == wanted:
            found += 1
    return found


@method_of(list, tuple)
def index(items: Any, wanted: Any, start: int = 0, stop: int | None = None, /) -> int:
    for i in range(len(items))[start:stop]:
        if items[i] == wanted:
            return i
    raise ValueError(f"{wanted} is not in the sequence")


@method_of(list)
def extend(items: list[Any], more: Iterable[Any], /) -> None:
    if isinstance(more, list):  # it may be this very list
        for i in range(len(more)):
            items.append(more[i])
    else:
        for item in more:
            items.append(item)


@method_of(list, name="__iadd__")
def _extended(items: list[Any], more: Iterable[Any]) -> list[Any]:
    extend(items, more)
    return items


@method_of(list, name="__add__")
def _joined(a: list[Any], b: Any) -> Any:
    return [*a, *b] if isinstance(b, list) else NotImplemented


@method_of(list, tuple, name="__rmul__")
@method_of(list, tuple, name="__mul__")
def _repeated(items: Any, times: int) -> Any:
    made = [item for _ in range(times if items else 0) for item in items]
    return made if isinstance(items, list) else tuple(made)


@method_of(list, name="__imul__")
def _repeat(items: list[Any], times: int) -> list[Any]:
    items[:] = items * times
    return items


@method_of(list)
def copy(items: list[Any]) -> list[Any]:
    return list(items)


@method_of(list)
def clear(items: list[Any]) -> None:
    truncate(items, 0)


@method_of(list)
def pop(items: list[Any], position: int | None = None, /) -> Any:
    if not items:
        raise IndexError("pop from empty list")
    last = len(items) - 1
    item = stored(items, last) if position is None else items[position]
    if position is not None:
        position = operator.index(position)  # a narrow NumPy integer would wrap
        for i in range(position + len(items) if position < 0 else position, last):
            store(items, i, stored(items, i + 1))
    truncate(items, last)
    return item


@method_of(list)
def insert(items: list[Any], position: int, item: Any, /) -> None:
    size, position = len(items), operator.index(position)
    position = max(position + size, 0) if position < 0 else min(position, size)
    items.append(item)
    for i in range(size, position, -1):
        store(items, i, stored(items, i - 1))
    items[position] = item


@method_of(list)
def remove(items: list[Any], wanted: Any, /) -> None:
    pop(items, index(items, wanted))


@method_of(list)
def reverse(items: list[Any]) -> None:
    for i in range(len(items) // 2):
        items[i], items[-1 - i] = items[-1 - i], items[i]


@method_of(list, name="__delitem__")
def _delete(items: list[Any], key: Any) -> None:
    if not isinstance(key, slice):
        pop(items, key)
        return
    gone = range(len(items))[key]
    if len(gone):
        kept = min(gone[0], gone[-1])
        for i in range(kept + 1, len(items)):
            if i not in gone:
                items[kept] = stored(items, i)
                kept += 1
        truncate(items, kept)


@method_of(range, name="__contains__")
def _in_range(span: range, value: Any) -> Any:
    inside = span.start <= value < span.stop if span.step > 0 else span.stop < value <= span.start
    return inside and (value - span.start) % span.step == 0


def set_slice(items: list[Any], key: slice, source: Iterable[Any]) -> None:
    new, places = list(source), range(len(items))[key]
    if len(new) == len(places):
        for i, item in zip(places, new):
            items[i] = item
    elif places.step != 1:
        raise ValueError(
            f"attempt to assign sequence of size {len(new)} to extended slice of size {len(places)}"
        )
    else:
        tail = items[places.start + len(places) :]
        truncate(items, places.start)
        extend(items, new)
        extend(items, tail)


@method_of(list)
def sort(items: list[Any], *, key: Any = None, reverse: bool = False) -> None:
    for i, item in enumerate(sorted_(items, key=key, reverse=reverse)):
        items[i] = item


@stands_for(sorted)
def sorted_(iterable: Iterable[Any], /, *, key: Any = None, reverse: bool = False) -> list[Any]:
    items = list(in_any_order(iterable) if key is None else iterable)
    ranks = items if key is None else [key(stored(items, i)) for i in range(len(items))]

    def precedes(i: int, j: int) -> Any:
        a, b = stored(ranks, i), stored(ranks, j)
        return b < a if reverse else a < b

    if columns := number_columns(ranks) if is_constant(reverse) else None:
        order = _order_of(columns, bool(reverse))
    else:
        order = list(range(len(items)))
        merge_sort(order, precedes)
    # Where NaN decides a comparison there is no order, and the result depends on the algorithm.
    for k in range(1, len(items)):
        i, j = stored(order, k - 1), stored(order, k)
        if (has_nan(stored(ranks, i)) or has_nan(stored(ranks, j))) and not precedes(i, j):
            raise UnsupportedValueError("compiled code cannot sort NaN as Python does; use np.sort")
    return [stored(items, stored(order, k)) for k in range(len(items))]


def _order_of(columns: tuple[Any, ...], reverse: bool) -> Any:
    """Stable sorts by each column, from the last to the first, order the items by all."""
    if len(columns) == 1:
        return _argsort(columns[0], descending=reverse)
    order = _order_of(columns[1:], reverse)
    return order[_argsort(columns[0][order], descending=reverse)]


def merge_sort(items: Any, precedes: Callable[[Any, Any], Any]) -> None:
    """A stable sort, in place, of a list."""
    size = len(items)
    for i in range(1, size):
        item, j = stored(items, i), i
        while j % _SHORT_RUN and precedes(item, stored(items, j - 1)):
            store(items, j, stored(items, j - 1))
            j -= 1
        store(items, j, item)
    run = _SHORT_RUN
    while run < size:
        source = items.copy()
        for start in range(0, size, 2 * run):
            left, right = start, min(start + run, size)
            middle, stop = right, min(right + run, size)
            for i in range(start, stop):
                takes_right = left == middle or (
                    right < stop and bool(precedes(stored(source, right), stored(source, left)))
                )
                store(items, i, stored(source, right if takes_right else left))
                left, right = left + (not takes_right), right + takes_right
        run *= 2


def make_named_tuple(cls: Any, items: Iterable[Any]) -> Any:
    given = list(items)
    if len(given) != len(cls._fields):
        raise TypeError(f"Expected {len(cls._fields)} arguments, got {len(given)}")
    return cls(*[given[k] for k, _ in enumerate(cls._fields)])
