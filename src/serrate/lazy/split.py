"""The map/merge split: cuts a graph into passes over the data.

A node's *level* is the most merges that lie on a path to it. The merges of one level do not depend
on one another, so those of one source share a pass, which reads it once. A pass *prepares* its
shared operands in memory, runs one kernel as the *work* on each partition, and *merges*. What
follows from the merged values is computed in memory, when a later pass or the result needs it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from serrate.lazy import promotion
from serrate.lazy.graph import (
    Call,
    Merge,
    Node,
    Table,
    ancestry,
    checks_of,
    example_of,
    is_spread,
    needs,
)
from serrate.lazy.kernels import Kernel, compiled, kernel_of
from serrate.lazy.sources import Fields, Source


@dataclass(eq=False)
class Pass:
    source: Source
    merges: list[Merge] = field(default_factory=list)
    kept: list[Node] = field(default_factory=list)  # results that stay in rows

    @cached_property
    def watches(self) -> dict[Call, Merge]:
        return promotion.watches(self.merges, self.kept)

    @property
    def all_merges(self) -> list[Merge]:
        return [*self.merges, *self.watches.values()]

    @cached_property
    def work(self) -> tuple[Kernel, list[Any]]:
        """The kernel, which gives the partial results and then the kept ones, and its operands."""
        return kernel_of([*(merge.partial for merge in self.all_merges), *self.kept], is_spread)

    @cached_property
    def fields(self) -> Fields:
        """Those that the work reads, on any branch."""
        kernel, args = self.work
        examples = list(map(example_of, args))
        tables = [k for k, arg in enumerate(args) if isinstance(arg, Table)]
        return union(*(compiled(kernel).fields_read(examples, k) for k in tables))


def union(*fields: Fields) -> Fields:
    paths = dict.fromkeys(path for each in fields for path in each)
    return {path: any(each.get(path) for each in fields) for path in paths}


def split(outputs: Sequence[Node]) -> list[Pass]:
    """The passes that these results need, in an order in which they can run."""
    levels: dict[Node, int] = {}
    passes: dict[tuple[int, Source], Pass] = {}

    def pass_for(node: Node) -> Pass:
        assert node.rows is not None
        return passes.setdefault((levels[node], node.rows.source), Pass(node.rows.source))

    for node in ancestry([*outputs, *checks_of(outputs)], needs):
        levels[node] = max((levels[each] for each in needs(node)), default=0)
        if isinstance(node, Merge) and needs(node):
            pass_for(node.partial).merges.append(node)
            levels[node] += 1
    spread = list(dict.fromkeys(filter(is_spread, outputs)))
    # Kept results come last and together, so that they can be written as they are made.
    levels |= dict.fromkeys(spread, max((levels[node] for node in spread), default=0))
    for node in spread:
        pass_for(node).kept.append(node)
    return [passes[key] for key in sorted(passes, key=lambda key: key[0])]


def described(passes: Sequence[Pass]) -> str:
    lines = []
    for number, each in enumerate(passes, 1):
        places = dict.fromkeys(str(merge.where) for merge in each.merges)
        calls = [step.name for step in each.work[0].steps if not step.name.startswith("_")]
        lines += [
            f"pass {number} over {each.source} ({each.source.count:,} rows)",
            f"  reads: {', '.join(each.source.columns(each.fields)) or 'no columns'}",
            f"  calls: {', '.join(calls) or 'nothing'}",
            *(f"  merges for: {place}" for place in places),
            *[f"  keeps: the rows of {len(each.kept)} of the results"] * bool(each.kept),
        ]
    return "\n".join(lines) or "no pass over the data"
