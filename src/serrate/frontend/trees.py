"""Arguments and results as trees of containers and records, whose leaves may have gradients."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NoReturn

from serrate.errors import GradientError, Position
from serrate.frontend import objects
from serrate.frontend.blocks import Frozen, frozen, thawed
from serrate.frontend.sources import BadInput
from serrate.ir.nodes import ONE, Atom, const
from serrate.ir.types import I64
from serrate.ops import picking
from serrate.staged import lists, sequences
from serrate.staged.compound import Masked, is_array, unmasked
from serrate.staged.numbers import static, type_name
from serrate.staged.records import Record
from serrate.staged.stage import current
from serrate.staged.tensor import Memory, Tensor, size_of
from serrate.staged.values import Num, Value, as_num, children, is_number, with_children

Leaf = Num | Tensor
# Keys that lead into the arguments: 0 and a position, or 1 and a keyword, then subscripts.
Path = tuple[Value, ...]
_MOST_LISTED = 512  # numbers in a list that is differentiated item by item


def refuse(message: str, where: Position | None = None) -> NoReturn:
    raise BadInput(GradientError.at(where or current().where, message))


def as_tree(value: Value) -> Value:
    def leaf(part: Value) -> Value:
        if lists.is_list(part):
            count = static(Num(sequences.length(part), int), "The length of this list")
            if count > _MOST_LISTED:
                refuse(f"A list of {count} items is too long to differentiate.\nMake it an array.")
            items = tuple(as_tree(sequences.item(part, const(k))) for k in range(count))
            return Frozen(objects.class_of(part), None, items)
        return as_num(part) if is_number(part) else part

    return frozen(value, leaf)


def named_parts(tree: Value) -> dict[Value, Value] | None:
    """The parts of a container or a record, by key. None for a leaf."""
    if isinstance(record := unmasked(tree), Record) and record.has_fields:
        return dict(picking.unpacked(record).own)
    if not isinstance(tree, Frozen | tuple):
        return None
    return dict(zip(getattr(tree, "keys", None) or range(len(children(tree))), children(tree)))


def _with_parts(tree: Value, parts: dict[Value, Value]) -> Value:
    if isinstance(tree, Record):
        return replace(picking.unpacked(tree), own=parts)
    return with_children(tree, list(parts.values()))


def each_leaf(tree: Value, change: Callable[[Value, str], Value], path: str = "") -> Value:
    """`change` takes a leaf and the subscripts that pick it. Nulls stay where they are."""
    if isinstance(tree, Masked):
        return replace(tree, values=each_leaf(tree.values, change, path))
    if (parts := named_parts(tree)) is None:
        return None if tree is None else change(tree, path)
    changed = {key: each_leaf(part, change, f"{path}[{key!r}]") for key, part in parts.items()}
    return _with_parts(tree, changed)


def part_at(value: Value, path: Path) -> Value:
    for key in path:
        value = thawed((named_parts(frozen(value, itself)) or {})[key])
    return value


def replaced_at(value: Value, path: Path, new: Value) -> Value:
    if not path:
        return new
    tree, inner = frozen(value, itself), replaced_at(part_at(value, path[:1]), path[1:], new)
    return thawed(_with_parts(tree, (named_parts(tree) or {}) | {path[0]: inner}))


def itself(value: Value) -> Value:
    return value


def is_float(value: Value) -> bool:
    return (
        isinstance(value, Leaf) and (value.type if isinstance(value, Num) else value.dtype).is_float
    )


def described(value: Value) -> str:
    if is_array(value):
        elements = f" of {value.dtype.numpy}" if isinstance(value, Tensor) else ""
        return f"a {value.ndim}-dimensional array{elements}"
    return "None" if value is None else f"of type {type_name(value)}"


def atom_of(leaf: Leaf) -> Atom:
    return leaf.atom if isinstance(leaf, Num) else leaf.buffer


def held_in(leaf: Leaf, atom: Atom, memory: Memory) -> Leaf:
    """A number or an array of the form of `leaf`."""
    return (
        Num(atom, leaf.kind) if isinstance(leaf, Num) else replace(leaf, buffer=atom, memory=memory)
    )


def size_of_leaf(leaf: Leaf) -> Num:
    return Num(ONE if isinstance(leaf, Num) else size_of(leaf.axes), I64)
