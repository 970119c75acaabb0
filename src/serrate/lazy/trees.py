"""Takes nested tuples, lists, dicts, slices and dataclasses apart, and puts them together again."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple


class Tree(NamedTuple):
    """The shape of a container. None stands for a leaf."""

    cls: type
    keys: tuple[Hashable, ...]
    items: tuple[Tree | None, ...]


class Leaf:
    """A dataclass of ours, which is never taken apart."""


Make = Callable[[type, Sequence[Any], list[Any]], Any]


def plain_class(value: Any) -> type:
    """A container of lazy results counts as the class that it extends."""
    cls: type = vars(type(value)).get("_extends", type(value))
    return cls


def entries(value: Any) -> dict[Any, Any] | None:
    """The items of a container by key, or None for anything else."""
    cls = plain_class(value)
    if cls is list or isinstance(value, tuple):
        return dict(enumerate(value))
    if cls is slice:
        return dict(enumerate((value.start, value.stop, value.step)))
    if dataclasses.is_dataclass(cls) and not issubclass(cls, Leaf):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(cls)}
        return fields | getattr(value, "__dict__", {})
    return dict(value) if cls is dict else None


def rebuilt(cls: type, keys: Sequence[Any], items: list[Any]) -> Any:
    if issubclass(cls, tuple):
        return tuple.__new__(cls, items)
    if issubclass(cls, dict):
        return cls(zip(keys, items))
    if cls in (list, slice):
        return items if cls is list else slice(*items)
    made: Any = object.__new__(cls)
    for key, item in zip(keys, items):
        object.__setattr__(made, key, item)
    return made


def mapped(change: Callable[[Any], Any], value: Any, make: Make = rebuilt) -> Any:
    if (parts := entries(value)) is None:
        return change(value)
    items = [mapped(change, item, make) for item in parts.values()]
    return make(plain_class(value), list(parts), items)


def leaves(value: Any) -> Iterator[Any]:
    if (parts := entries(value)) is None:
        yield value
    for item in (parts or {}).values():
        yield from leaves(item)


def flattened(value: Any, wanted: type) -> tuple[Tree | None, list[Any]]:
    """Opens just the containers that hold something of the `wanted` class."""
    parts = entries(value)
    if parts is None or not any(isinstance(leaf, wanted) for leaf in leaves(value)):
        return None, [value]
    inner = [flattened(item, wanted) for item in parts.values()]
    tree = Tree(plain_class(value), tuple(parts), tuple(shape for shape, _ in inner))
    return tree, [leaf for _, found in inner for leaf in found]


def unflattened(tree: Tree | None, items: Iterator[Any], make: Make = rebuilt) -> Any:
    if tree is None:
        return next(items)
    return make(tree.cls, tree.keys, [unflattened(each, items, make) for each in tree.items])
