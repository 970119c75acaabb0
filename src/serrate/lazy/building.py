"""Makes the nodes of a graph: typed calls, merges, and operands that line up row by row."""

from __future__ import annotations

import dataclasses
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from serrate.array import Array, array, is_array_type
from serrate.frontend.natives import call, stands_for
from serrate.lazy import trees
from serrate.lazy.examples import example_result, watch_outside
from serrate.lazy.graph import (
    Call,
    Callee,
    FirstRow,
    Known,
    Merge,
    Node,
    Report,
    Rows,
    Trace,
    example_of,
    is_spread,
    refusal,
)
from serrate.lazy.kernels import Pick
from serrate.ops import OPS
from serrate.staged.broadcasting import same_size
from serrate.staged.control import check
from serrate.staged.convert import listed_array
from serrate.staged.numbers import to_index
from serrate.staged.stage import current
from serrate.staged.values import Value, number

Function = Callable[..., Any] | Callee | Node


def shape_of(value: Any) -> tuple[int | None, ...]:
    """The shape of an operand, in memory or not. What is no array has no axes."""
    value = example_of(value)
    if isinstance(value, Array | np.ndarray):
        return value.shape
    is_array = isinstance(value, list | tuple | range) or is_array_type(type(value))
    return array(trees.mapped(example_of, value)).shape if is_array else ()


def rank_of(value: Any) -> int:
    return len(shape_of(value))


def _traces(inputs: Sequence[Node], example: Any) -> frozenset[Trace]:
    kind = getattr(getattr(example, "dtype", None), "kind", "")
    if kind in tuple("biu") or isinstance(example, int):
        return frozenset()
    return frozenset(trace for node in inputs for trace in node.traces if trace.is_open)


def untyped(
    function: Function,
    args: Sequence[Any],
    kwargs: dict[str, Any] | None = None,
    rows: Rows | None = None,
    example: Any = None,
) -> Call:
    """A call that runs in each partition of `rows`, or once if there are none."""
    name = getattr(function, "__name__", "_")
    parts = (function, tuple(args), tuple((kwargs or {}).items()))
    tree, leaves = trees.flattened(parts, Node)
    made = Call(name, tree, leaves, rows=rows, example=example)
    made.traces = _traces(made.inputs, example)
    return made


def typed(
    function: Function,
    args: Sequence[Any],
    kwargs: dict[str, Any] | None = None,
    rows: Rows | None = None,
    is_users: bool = False,
) -> Any:
    """Such a call with its type worked out. A tuple or a dict comes back as one of nodes."""
    made = untyped(function, args, kwargs, rows)
    made.example = example_result(made)
    if is_users:
        made.is_unchanged = watch_outside(made)
    made.traces = _traces(made.inputs, made.example)
    return unpacked(made)


def unpacked(node: Node) -> Any:
    if (parts := trees.entries(node.example)) is None:
        return node
    is_attribute = dataclasses.is_dataclass(node.example)
    items = [
        unpacked(untyped(Pick(key, is_attribute), [node], rows=node.rows, example=example))
        for key, example in parts.items()
    ]
    return trees.rebuilt(type(node.example), list(parts), items)


def merged(
    function: Function,
    args: Sequence[Any],
    combine: Callable[[Any, Any], Any],
    example: Any = None,
    is_sum: bool = False,
) -> Merge:
    """`function(*args)` of each partition, combined. The spread arguments line up already."""
    rows = next(leaf.rows for leaf in trees.leaves(tuple(args)) if is_spread(leaf))
    part = untyped(function, args, rows=rows)
    return Merge(part, combine, is_sum, example=example, traces=_traces([part], example))


def reported(function: Callable[..., Any], args: Sequence[Any], example: Any) -> Report:
    made = Report(function, tuple(args), example=example)
    made.traces = _traces(made.inputs, example)
    return made


@stands_for(takes_unions=True)
def _same(x: Value) -> Value:
    return x


def alias(node: Node, *traces: Trace) -> Node:
    """The same value, which no gradient passes through, and which starts these traces."""
    made = untyped(_same, [node], rows=node.rows, example=node.example)
    made.traces = frozenset(traces)
    return made


# ---- Counting rows ----


def rows_of(x: Node) -> Rows:
    assert x.rows is not None
    return x.rows


def count_of(x: Node) -> Node:
    """`len(x)`, of a spread array. The files' own rows need no counting."""
    if (rows := rows_of(x)).origin is None:
        return Known(example=rows.source.count)
    return merged(len, [x], operator.add, 0)


@stands_for()
def _first_and_count(first: Value, x: Value) -> Value:
    return first, call(len, x)


@stands_for()
def _count_before(table: Value, first: Value) -> Value:
    firsts, counts = table
    return call(int, OPS["sum"](OPS["where"](OPS["less"](firsts, first), counts, 0)))


def _joined_columns(a: Sequence[Any], b: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(map(np.append, a, b))


def _as_columns(table: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(map(np.atleast_1d, table))


def start_of(x: Node) -> Node:
    """In each partition, how many rows of `x` come before it."""
    rows = rows_of(x)
    first = FirstRow(example=0, rows=rows)
    if rows.origin is None:
        return first
    counts = merged(_first_and_count, [first, x], _joined_columns)
    counts.is_by_partition = True
    table = reported(_as_columns, [counts], (np.zeros(0, np.int64),) * 2)
    return untyped(_count_before, [table, first], rows=rows, example=0)


# ---- Lining up ----


@stands_for()
def _as_long_as(x: Value, model: Value) -> Value:
    if not same_size(x.axes[0], model.axes[0]):
        message = (
            "the rows of these lazy arrays do not line up: a partition has {0} of one and {1} of "
            "another. Filter or flatten both in the same way"
        )
        is_equal = current().prim("eq", x.axes[0], model.axes[0])
        check(is_equal, ValueError, message, x.axes[0], model.axes[0])
    return x


@stands_for()
def _part_of(x: Value, model: Value, start: Value, count: Value) -> Value:
    s, x, first, total = current(), listed_array(x), to_index(start), to_index(count)
    message = "an array in memory has {0} rows, and the lazy array beside it has {1}"
    check(s.prim("eq", x.axes[0], total), ValueError, message, x.axes[0], total)
    return OPS["getitem"](x, slice(start, number(s.add(first, model.axes[0]), int)))


def lined_up(operands: Sequence[Any]) -> tuple[list[Any], Rows]:
    """Arrays whose first axes correspond, cut so that they do in each partition too."""
    model = next(filter(is_spread, operands))
    rows = rows_of(model)
    placed = partial(untyped, rows=rows)

    def one(x: Any) -> Any:
        if not is_spread(x):
            x = x if isinstance(x, Node) else array(x)
            args = [x, model, start_of(model), count_of(model)]
            return placed(_part_of, args, example=array(example_of(x))[:0])
        if x.rows.source != rows.source:
            raise refusal(
                "These lazy arrays come from different files, so their partitions do not line up.",
                "Put the columns in the same files, or `.collect()` the smaller array.",
            )
        if x.rows.windows != rows.windows:
            raise refusal(
                "These are different slices of the rows, so a row would need one from another "
                "partition."
            )
        return x if x.rows == rows else placed(_as_long_as, [x, model], example=x.example)

    return [one(x) for x in operands], rows
