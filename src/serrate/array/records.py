"""Picking fields from the records of a node."""

from serrate.array.describe import type_text
from serrate.array.nodes import Node, Record, levels, with_elements


def records_of(node: Node, purpose: str) -> Record:
    """The records under the axes of a node."""
    leaf = levels(node).leaf
    if not isinstance(leaf, Record):
        raise TypeError(f"Cannot {purpose}: the array holds {type_text(leaf)}.")
    return leaf


def field(node: Node, name: str) -> Node:
    """One field of the records in a node, under the same axes."""
    fields = records_of(node, f"pick field {name!r}").fields
    if name not in fields:
        raise KeyError(f"No field {name!r}. The fields are {list(fields)}.")
    return with_elements(node, fields[name])
