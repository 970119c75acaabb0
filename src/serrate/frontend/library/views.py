"""What `keys()`, `values()` and `items()` give. A view follows the changes to its dict."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from serrate.frontend.library.primitives import constant_entry, constant_keys, indexed, refuse
from serrate.frontend.library.sets import SETS, VIEWS, in_any_order, set_
from serrate.frontend.natives import method_of


def _constant_item(i: int, view: View, keys: tuple[Any, ...], backwards: bool) -> Any:
    return view._part(constant_entry(len(keys) - 1 - i if backwards else i, view._table, keys))


class View:
    def __init__(self, table: Any) -> None:
        self._table = table

    def _part(self, entry: tuple[Any, Any]) -> Any:
        return entry

    def _walk(self, backwards: bool) -> Iterator[Any]:
        keys = constant_keys(self._table)
        if keys is None:
            return (self._part(entry) for entry in self._table._entries(backwards))
        return indexed(len(keys), _constant_item, self, keys, backwards)

    def __len__(self) -> int:
        return len(self._table)

    def __iter__(self) -> Iterator[Any]:
        return self._walk(False)

    def __reversed__(self) -> Iterator[Any]:
        return self._walk(True)


class Values(View):
    stands_for: Any = type({}.values())

    def _part(self, entry: tuple[Any, Any]) -> Any:
        return entry[1]


class SetLike(View):
    """Each operator builds its set by the steps that CPython takes, to get the same order."""

    def isdisjoint(self: Any, other: Any, /) -> bool:
        return not any(item in self for item in in_any_order(other))

    def __or__(self, other: Any) -> Any:
        made = _as_set(self)
        made.update(other)
        return made

    def __sub__(self, other: Any) -> Any:
        made = _as_set(self)
        made.difference_update(other)
        return made

    def __xor__(self, other: Any) -> Any:
        if isinstance(self, Items.stands_for) and isinstance(other, Items.stands_for):
            refuse("`^` of two `items()` cannot be compiled.\nUse `set(...)` of each.")
        made = _as_set(self)
        made.symmetric_difference_update(other)
        return made

    def __and__(self: Any, other: Any) -> Any:
        if isinstance(other, set) and len(self) <= len(other):
            return other.intersection(self)
        if isinstance(other, VIEWS) and len(other) > len(self):
            return {item for item in self if item in other}
        return {item for item in other if item in self}

    def __ror__(self, other: Any) -> Any:
        return SetLike.__or__(other, self)

    def __rsub__(self, other: Any) -> Any:
        return SetLike.__sub__(other, self)

    def __rxor__(self, other: Any) -> Any:
        return SetLike.__xor__(other, self)

    def __rand__(self, other: Any) -> Any:
        return self.__and__(other)

    def __eq__(self, other: Any) -> Any:
        return _compare(self, other, lambda a, b: a == b)

    def __le__(self, other: Any) -> Any:
        return _compare(self, other, lambda a, b: a <= b)

    def __lt__(self, other: Any) -> Any:
        return _compare(self, other, lambda a, b: a < b)

    def __ge__(self, other: Any) -> Any:
        return _compare(other, self, lambda a, b: a <= b)

    def __gt__(self, other: Any) -> Any:
        return _compare(other, self, lambda a, b: a < b)


def _as_set(operand: Any) -> Any:
    is_whole_dict = isinstance(operand, Keys.stands_for) and type(operand._table) is dict
    return set_(operand._table if is_whole_dict else operand)


def _compare(part: Any, whole: Any, sizes_fit: Any) -> Any:
    if not (isinstance(part, SETS + VIEWS) and isinstance(whole, SETS + VIEWS)):
        return NotImplemented
    return sizes_fit(len(part), len(whole)) and all(item in whole for item in in_any_order(part))


class Keys(SetLike):
    stands_for: Any = type({}.keys())

    def _part(self, entry: tuple[Any, Any]) -> Any:
        return entry[0]

    def __contains__(self, key: Any) -> bool:
        return key in self._table


class Items(SetLike):
    stands_for: Any = type({}.items())

    def __contains__(self, item: Any) -> Any:
        is_pair = isinstance(item, tuple) and len(item) == 2
        return is_pair and item[0] in self._table and self._table[item[0]] == item[1]


@method_of(dict)
def keys(table: Any) -> Keys:
    return Keys(table)


@method_of(dict)
def values(table: Any) -> Values:
    return Values(table)


@method_of(dict)
def items(table: Any) -> Items:
    return Items(table)
