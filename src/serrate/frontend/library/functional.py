"""Functions that take or make functions, from `functools` and `operator`."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable
from typing import Any

from serrate.frontend.library.iterators import NOTHING
from serrate.frontend.library.primitives import constant
from serrate.frontend.natives import stands_for


@stands_for(functools.reduce)
def reduce(function: Callable[..., Any], iterable: Iterable[Any], total: Any = NOTHING, /) -> Any:
    for item in iterable:
        total = item if total is NOTHING else function(total, item)
    if total is NOTHING:
        raise TypeError("reduce() of empty iterable with no initial value")
    return total


class Ranked:
    """Python turns `a > b` into `b < a`, which a comparison function need not agree with."""

    def __init__(self, obj: Any, compare: Callable[[Any, Any], Any]) -> None:
        self.obj, self._compare = obj, compare

    def __lt__(self, other: Any) -> Any:
        return self._compare(self.obj, other.obj) < 0

    def __le__(self, other: Any) -> Any:
        return self._compare(self.obj, other.obj) <= 0

    def __gt__(self, other: Any) -> Any:
        return self._compare(self.obj, other.obj) > 0

    def __ge__(self, other: Any) -> Any:
        return self._compare(self.obj, other.obj) >= 0

    def __eq__(self, other: Any) -> Any:
        return self._compare(self.obj, other.obj) == 0


@stands_for(functools.cmp_to_key)
def cmp_to_key(mycmp: Callable[[Any, Any], Any]) -> Any:
    return lambda obj: Ranked(obj, mycmp)


def _each(read: Callable[[Any], Any], keys: tuple[Any, ...]) -> tuple[Any, ...]:
    return (read(keys[0]), *_each(read, keys[1:])) if keys else ()


@stands_for(operator.itemgetter)
def itemgetter(item: Any, /, *items: Any) -> Any:
    return lambda obj: _each(lambda key: obj[key], (item, *items)) if items else obj[item]


def _follow(obj: Any, path: str) -> Any:
    name, _, rest = constant(path, "The attribute's name").partition(".")
    return _follow(getattr(obj, name), rest) if rest else getattr(obj, name)


@stands_for(operator.attrgetter)
def attrgetter(attr: str, /, *attrs: str) -> Any:
    return lambda obj: (
        _each(lambda path: _follow(obj, path), (attr, *attrs)) if attrs else _follow(obj, attr)
    )
