"""Runs the passes of a graph, and computes its shared values."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from functools import partial
from typing import Any

from serrate.array import Array
from serrate.interop.progress import progress_bar
from serrate.lazy import cluster, promotion
from serrate.lazy.graph import (
    Call,
    FirstRow,
    Merge,
    Node,
    Report,
    Table,
    ancestry,
    checks_of,
    filled,
    is_spread,
    needs,
    nodes_of,
    refusal,
)
from serrate.lazy.kernels import compiled, kernel_of
from serrate.lazy.merges import end_to_end
from serrate.lazy.sources import Span, made_whole
from serrate.lazy.split import Pass, split, union
from serrate.lazy.work import Pairwise, Partials, Work
from serrate.settings import settings

Keep = Callable[[dict[Node, Array]], None]
"""Takes the kept results of each partition in turn. It is called at least once."""

_TASK_BYTES, _LEAST_TASKS = 64 << 20, 64
_MOST_READERS = 8


def _tasks(spans: Sequence[Span]) -> list[list[Span]]:
    """Runs of spans. They fix the order of merging, so they do not depend on who runs them."""
    size = max(min(_TASK_BYTES, sum(span.bytes for span in spans) // _LEAST_TASKS), 1)
    before = itertools.accumulate((span.bytes for span in spans), initial=0)
    groups = itertools.groupby(zip(spans, before), lambda pair: pair[1] // size)
    return [[span for span, _ in group] for _, group in groups]


def _run_here(
    work: Work, tasks: list[list[Span]], take: Callable[[int, Sequence[Array]], None]
) -> Partials:
    numbers = {span.first_row: k for k, task in enumerate(tasks) for span in task}
    readers, outer = min(max(settings.threads, 2), _MOST_READERS), Pairwise(work.merge)
    with closing(work.over([span for task in tasks for span in task], readers)) as results:
        for _, task in itertools.groupby(results, lambda done: numbers[done.span.first_row]):
            inner = Pairwise(work.merge)
            for done in task:
                inner.add(done.partials)
                take(done.rows, done.kept)
            outer.add(inner.total())
    return outer.total()


class Run:
    """One evaluation of some nodes. `client` is Dask's, or None to work in this process."""

    def __init__(self, outputs: Sequence[Node], client: Any = None) -> None:
        self.passes, self.client = split(outputs), client
        self.values: dict[Node, Any] = {}
        self.checks = checks_of(outputs)
        for node in ancestry([*outputs, *self.checks], needs):
            if isinstance(node, Call) and not node.is_unchanged():
                raise refusal(
                    f"What `{node.name}` reads from an object or a module changed after this call.",
                    "Collect the result before the change, or pass that value as an argument.",
                    node.where,
                )
        if client is not None:
            cluster.check_client(client)

    def value(self, wanted: Any) -> Any:
        """Of a shared node whose passes have run. Anything else is its own value."""
        if not isinstance(wanted, Node):
            return wanted
        for node in ancestry([wanted], lambda each: () if each in self.values else needs(each)):
            if node not in self.values:
                self.values[node] = self._computed(node)
        return self.values[wanted]

    def _computed(self, node: Node) -> Any:
        if isinstance(node, Report):
            return node.function(*filled(node.args, self.value))
        if isinstance(node, Call):
            kernel, args = kernel_of([node], lambda each: each is node)
            return compiled(kernel)(*map(self.value, args))[0]
        return node.value if isinstance(node, Merge) else node.example

    def work(self, each: Pass) -> Work:
        kernel, args = each.work
        return Work(
            kernel,
            [None if is_spread(arg) else self.value(arg) for arg in args],
            [k for k, arg in enumerate(args) if isinstance(arg, Table)],
            [k for k, arg in enumerate(args) if isinstance(arg, FirstRow)],
            [merge.combine for merge in each.all_merges],
            each.source.example,
            each.fields,
        )

    def run_pass(self, each: Pass, keep: Keep) -> None:
        for file in each.source.files:
            file.check_unchanged()
        source, work, done = each.source, self.work(each), 0
        # Row numbers carry over from pass to pass, so all must cut the source alike.
        tasks = _tasks(source.spans(union(*(p.fields for p in self.passes if p.source == source))))
        title = f"Pass {self.passes.index(each) + 1} of {len(self.passes)}"

        def take(rows: int, kept: Sequence[Array]) -> None:
            nonlocal done
            if kept:
                keep(dict(zip(each.kept, kept)))
            advance(done := done + rows)

        with progress_bar(title, source.count, delay=0.5) as advance:
            if not tasks:
                partials, kept = work.on(source.example)
                take(0, kept)
            elif self.client is None:
                partials = _run_here(work, tasks, take)
            else:
                partials = cluster.run(self.client, work, tasks, take)
        self.values.update(zip(each.all_merges, partials))
        promotion.settle({node: self.values[merge] for node, merge in each.watches.items()})
        for check in self.checks if each is self.passes[-1] else ():
            self.value(check)


def _keep_copies(parts: list[dict[Node, Array]], kept: dict[Node, Array]) -> None:
    """A few rows, or none, may be a view that would keep their whole partition in memory."""
    parts.append({node: copy.deepcopy(rows) for node, rows in kept.items()})


def evaluate(tree: Any, client: Any = None) -> Any:
    """`tree` with the value of each node in its place, in memory."""
    while True:
        with suppress(promotion.Promoted):
            run = Run(nodes_of(tree), client)
            for each in run.passes:
                parts: list[dict[Node, Array]] = []
                run.run_pass(each, partial(_keep_copies, parts))
                for node in each.kept:
                    whole = end_to_end(*[part.pop(node) for part in parts])
                    run.values[node] = made_whole(whole, whole)
            return filled(tree, run.value)


def evaluate_now(node: Node) -> Any:
    """A shared value that Python cannot wait for. Its merges are kept, to spare later passes."""
    behind = ancestry([node], needs)
    merges = [each for each in behind if isinstance(each, Merge) and not each.is_by_partition]
    value, merged = evaluate((node, merges))
    for merge, found in zip(merges, merged):
        merge.value = found
    return value
