"""The IR of a lazy program: a graph of calls, in which each value has a placement.

A value is either *spread*, with one part in each partition of a source, or *shared*, and then it
is in memory. A call with a spread operand runs in each partition. The only way from spread to
shared is a `Merge`. Nodes compare by identity.
"""

from __future__ import annotations

import itertools
import sys
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, NamedTuple

from serrate.errors import Position, SplitError
from serrate.lazy import trees
from serrate.lazy.sources import Source


def is_ours(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith(("serrate.", "numpy."))


def caller() -> Position | None:
    """The place in the user's code that is running."""
    frame: Any = sys._getframe()
    while frame and is_ours(frame):
        frame = frame.f_back
    if frame is None:
        return None
    code = frame.f_code
    line, last, start, stop = next(itertools.islice(code.co_positions(), frame.f_lasti // 2, None))
    stop = stop if stop and line == last else -1
    return Position(code.co_filename, line or frame.f_lineno, code.co_name, start or 0, stop)


def refusal(reason: str, advice: str = "", where: Position | None = None) -> SplitError:
    where = where or caller()
    advice = advice or "Reduce or filter the data, `.collect()` it, and do this in memory."
    return SplitError("\n".join([*([where.excerpt()] if where else []), reason, advice]))


class Rows(NamedTuple):
    """The first axis of a spread value. Values with equal `Rows` line up in every partition."""

    source: Source
    origin: Hashable = None  # None for the files' own rows, else what filtered or flattened them
    windows: tuple[Hashable, ...] = ()  # the slices taken by position

    def changed(self) -> Rows:
        return self._replace(origin=object())


class Trace:
    """Marks the values that depend on the arguments of one gradient, while it is being taken."""

    is_open = True


@dataclass(eq=False, kw_only=True)
class Node(trees.Leaf):
    example: Any = None  # a value of this type, with no rows if it is spread
    rows: Rows | None = None  # None if it is shared
    where: Position | None = field(default_factory=caller)
    traces: frozenset[Trace] = frozenset()
    # Makes a node with the same derivative, for one that cannot be differentiated as it stands.
    tangent: Callable[[], Node] | None = None
    checks: tuple[Node, ...] = ()  # shared values that are computed with it, for their errors

    @property
    def inputs(self) -> Sequence[Node]:
        return ()

    @property
    def varies(self) -> bool:
        return any(trace.is_open for trace in self.traces)


@dataclass(eq=False)
class Known(Node):
    """A value that is in memory already. It is its own example."""


@dataclass(eq=False)
class Table(Node):
    """Each partition of a source."""


@dataclass(eq=False)
class FirstRow(Node):
    """How many rows of its source come before each partition."""


class Callee(trees.Leaf):
    """A function that is part of a kernel's structure. Subclasses are hashable values."""

    def staged(self, *args: Any) -> Any:
        raise NotImplementedError


@dataclass(eq=False)
class Call(Node):
    """A call that is compiled. `tree` and `leaves` hold its function, arguments and keywords."""

    name: str
    tree: trees.Tree | None
    leaves: list[Any]
    # A row function's numbers take the promotion of those that its rows return, so partitions may
    # disagree. A run that finds they do sets the `dtype` that they must all have.
    is_promoted: bool = False
    dtype: str | None = None
    # Whether what the user's function reads from outside is still as it was at the call.
    is_unchanged: Callable[[], bool] = lambda: True

    @property
    def inputs(self) -> Sequence[Node]:
        return [leaf for leaf in self.leaves if isinstance(leaf, Node)]


@dataclass(eq=False)
class Report(Node):
    """A call that Python makes, on shared values."""

    function: Callable[..., Any]
    args: tuple[Any, ...]

    @property
    def inputs(self) -> Sequence[Node]:
        return nodes_of(self.args)


@dataclass(eq=False)
class Merge(Node):
    """The partial results of all partitions, combined in row order.

    `combine` is associative. None is its identity, and it is never given one.
    """

    partial: Node
    combine: Callable[[Any, Any], Any]
    is_sum: bool = False  # of partial results of one shape, so that a cotangent passes unchanged
    is_by_partition: bool = False  # so it holds only for the run that cut the partitions
    value: Any = None  # once it has been computed on the spot

    @property
    def inputs(self) -> Sequence[Node]:
        return (self.partial,)


def ancestry(
    outputs: Iterable[Node], inputs: Callable[[Node], Iterable[Node]] = lambda node: node.inputs
) -> list[Node]:
    """The outputs and all that they depend on, each once and after its inputs."""
    order: list[Node] = []
    seen: set[Node] = set()
    pending = [(node, False) for node in reversed(list(outputs))]
    while pending:
        node, is_ready = pending.pop()
        if is_ready:
            order.append(node)
        elif node not in seen:
            seen.add(node)
            pending += [(node, True), *((each, False) for each in reversed(list(inputs(node))))]
    return order


def needs(node: Node) -> Sequence[Node]:
    """What must be computed for this node."""
    return () if isinstance(node, Merge) and node.value is not None else node.inputs


def checks_of(outputs: Sequence[Node]) -> list[Node]:
    """What must be computed with these outputs, for its errors."""
    found = ancestry(outputs, lambda node: (*needs(node), *node.checks))
    return list(dict.fromkeys(check for node in found for check in node.checks))


def nodes_of(tree: Any) -> list[Node]:
    return [leaf for leaf in trees.leaves(tree) if isinstance(leaf, Node)]


def filled(tree: Any, value: Callable[[Node], Any]) -> Any:
    """`tree` with the value of each node in its place."""
    return trees.mapped(lambda leaf: value(leaf) if isinstance(leaf, Node) else leaf, tree)


def example_of(value: Any) -> Any:
    return value.example if isinstance(value, Node) else value


def is_spread(value: Any) -> bool:
    return isinstance(value, Node) and value.rows is not None
