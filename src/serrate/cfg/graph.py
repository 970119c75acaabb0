"""The public control-flow graph: numbered nodes, each with a true and a false successor."""

import ast
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from serrate.cfg import drawing, members, outline
from serrate.cfg.flow import Flow, Step
from serrate.cfg.liveness import LiveSets
from serrate.cfg.names import Function, Kind
from serrate.cfg.source import definition, parse

_MOST_CHARACTERS = 10_000_000
_MOST_NODES_SHOWN = 500  # unasked, in a notebook: laying out more is slow


class Occurrence(NamedTuple):
    """One use of a name. `node` is its index in the graph, or `None` for a parameter."""

    kind: Kind
    node: int | None
    syntax: ast.AST


def build(source: str | Function | Callable[..., object]) -> "Graph":
    """Return the graph of source text (a module body), a function or an `ast` function node.

    Nothing is run. Text that is not Python raises a `ValueError` that names the line.
    """
    if isinstance(source, str):
        if len(source) > _MOST_CHARACTERS:
            raise ValueError(f"the source has more than {_MOST_CHARACTERS:,} characters")
        lines = source.replace("\r\n", "\n").replace("\r", "\n").rstrip("\n")
        return Graph(Flow(parse(source)), lines.count("\n") + 1 if lines else 0)
    if not isinstance(source, Function):
        if not callable(source):
            kind = type(source).__name__
            raise TypeError(f"expected text, a function or an `ast` function node, not {kind}")
        source = definition(source)
    return Graph(Flow(source), source.end_lineno or 0)


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """A control-flow graph, made by `build`. Members are computed when first asked for.

    Nodes are numbered in source order, reachable or not, and the exit comes last.
    """

    _flow: Flow
    _last_line: int

    def __repr__(self) -> str:
        return f"<serrate.cfg.Graph, num_nodes={self.num_nodes}>"

    @cached_property
    def _index(self) -> dict[Step, int]:
        nodes = [step for step in self._flow.steps if step.syntax]
        return {step: i for i, step in enumerate([*nodes, self._flow.exit])}

    @cached_property
    def _reached(self) -> dict[Step, int]:
        """The first node at or after each step. A run of silent steps is walked only once."""
        reached = dict(self._index)
        for step in self._flow.steps:
            silent = []
            while step not in reached:
                silent.append(step)
                step = step.true
            reached |= dict.fromkeys(silent, reached[step])
        return reached

    @property
    def start_index(self) -> int:
        return 0

    @property
    def exit_index(self) -> int:
        return self.num_nodes - 1

    @property
    def num_nodes(self) -> int:
        return len(self._index)

    @cached_property
    def syntax(self) -> tuple[ast.AST | None, ...]:
        """What each node stands for; `None` for the exit."""
        return tuple(step.syntax for step in self._index)

    @cached_property
    def linenos(self) -> NDArray[np.int32]:
        """Each node's line, from 1. The exit is on the line after the last."""
        placed = [n.context_expr if isinstance(n, ast.withitem) else n for n in self.syntax[:-1]]
        return _frozen([*(getattr(node, "lineno", 0) for node in placed), self._last_line + 1])

    @cached_property
    def true_branch_nodes(self) -> NDArray[np.int32]:
        return _frozen(self._reached[step.true] for step in self._index)

    @cached_property
    def false_branch_nodes(self) -> NDArray[np.int32]:
        return _frozen(self._reached[step.false] for step in self._index)

    @cached_property
    def cyclomatic_complexity(self) -> int:
        return members.cyclomatic_complexity(*self._successors())

    @cached_property
    def max_indent(self) -> int:
        return outline.max_indent(outline.of_syntax(self._flow.root))

    @cached_property
    def steps(self) -> int:
        """1 + the sum over all lines of `2**loops around it`, with loop headers counting thrice."""
        return outline.steps(outline.of_syntax(self._flow.root))

    def _successors(self) -> tuple[list[int], list[int]]:
        return self.true_branch_nodes.tolist(), self.false_branch_nodes.tolist()

    def adjacency_list(self, back_edges: bool = True) -> NDArray[np.int32]:
        """Edges as `[to, from]`. With `back_edges`, its reverse follows each but a self-loop."""
        return members.edges(*self._successors(), back_edges)[0]

    def edge_types(self, back_edges: bool = True) -> NDArray[np.int32]:
        """1 for a node's only edge, 3 for true and 5 for false; 0, 2 and 4 for their reverses."""
        return members.edges(*self._successors(), back_edges)[1]

    def adjacency_matrix(self, back_edges: bool = True) -> NDArray[np.bool_]:
        """True at each `[to, from]` of `adjacency_list`."""
        return members.adjacency_matrix(self.adjacency_list(back_edges), self.num_nodes)

    def post_domination_matrix(self) -> NDArray[np.bool_]:
        """`[i, j]` is true if every path from `i` to the exit includes `j`."""
        return members.post_domination_matrix(*self._successors())

    def to_graphviz(self) -> Any:
        """A `graphviz.Digraph`, to restyle or to render in any format."""
        return drawing.digraph(self)

    def to_svg(self) -> str:
        """A drawing, as the text of an SVG file. It needs the extra `graphs`, and `dot`."""
        return drawing.svg(self)

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        if self.num_nodes > _MOST_NODES_SHOWN:
            return {"text/plain": f"{self!r}\nIt is large, so it is drawn only by to_svg()."}
        try:
            return {"image/svg+xml": self.to_svg()}
        except ImportError as missing:
            return {"text/plain": f"{self!r}\n{missing}"}

    @cached_property
    def occurrences(self) -> Mapping[str, tuple[Occurrence, ...]]:
        """Each name's uses, local or not: by node, and within a node in evaluation order."""
        found = {p.arg: [Occurrence("parameter", None, p)] for p in self._flow.scope.parameters}
        for step, node in self._index.items():
            for name, kind, syntax, _ in step.accesses:
                found.setdefault(name, []).append(Occurrence(kind, node, syntax))
        return MappingProxyType({name: tuple(uses) for name, uses in found.items()})

    @cached_property
    def _live(self) -> LiveSets:
        return LiveSets(self._flow)

    @cached_property
    def live_in(self) -> tuple[frozenset[str], ...]:
        """For each node, the locals that may be read before they are written, as it starts."""
        return tuple(self._live.names(self._live.into[step]) for step in self._index)

    @cached_property
    def live_out(self) -> tuple[frozenset[str], ...]:
        """The same as it ends, whichever way it goes."""
        return tuple(self._live.names(self._live.out_of(step)) for step in self._index)


def _frozen(values: Iterable[int]) -> NDArray[np.int32]:
    array = np.fromiter(values, np.int32)
    array.flags.writeable = False
    return array
