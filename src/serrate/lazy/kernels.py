"""Some calls of a graph as one compiled function."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from serrate.errors import Position
from serrate.frontend import objects, subscripts
from serrate.frontend.attempt import current_attempt
from serrate.frontend.natives import call
from serrate.lazy import trees
from serrate.lazy.graph import Call, Callee, Node, ancestry
from serrate.ops import OPS
from serrate.runtime.compiled import Compiled
from serrate.runtime.failures import OurFramesHidden
from serrate.staged import lists
from serrate.staged.stage import current
from serrate.staged.values import Value


class Step(NamedTuple):
    name: str
    tree: trees.Tree | None
    leaves: tuple[int | Callee, ...]  # a number is that of a step, or from -1 down of an argument
    where: Position | None
    dtype: str | None


class Kernel(NamedTuple):
    """It holds no values, so equal programs share their code."""

    steps: tuple[Step, ...]
    outputs: tuple[int, ...]

    def staged(self, args: Sequence[Value]) -> tuple[Value, ...]:
        s = current()
        made: list[Value] = []

        def value(leaf: int | Callee) -> Value:
            return leaf if isinstance(leaf, Callee) else made[leaf] if leaf >= 0 else args[~leaf]

        for step in self.steps:
            s.where = current_attempt().where = step.where
            function, given, keywords = trees.unflattened(step.tree, map(value, step.leaves), _held)
            if isinstance(function, Callee):
                made.append(function.staged(*given))
            else:
                made.append(call(function, *given, **dict(keywords)))
            if step.dtype:
                made[-1] = OPS["astype"](made[-1], np.dtype(step.dtype))
        return tuple(map(value, self.outputs))


def _held(cls: type, keys: Sequence[Any], items: list[Value]) -> Value:
    """A staged container."""
    if issubclass(cls, tuple | slice):
        return trees.rebuilt(cls, keys, items)
    return lists.new_list(items) if cls is list else objects.new_object(cls, dict(zip(keys, items)))


@dataclass(frozen=True)
class Pick(Callee):
    """One part of a tuple, a dict or a dataclass."""

    key: Any
    is_attribute: bool = False

    def staged(self, *args: Value) -> Value:
        if self.is_attribute:
            return call(getattr, args[0], self.key)
        return subscripts.get_item(args[0], self.key)


def kernel_of(
    outputs: Sequence[Node], is_inside: Callable[[Node], bool]
) -> tuple[Kernel, list[Any]]:
    """The calls behind `outputs` that are inside, and the nodes and constants that they take."""

    def is_step(node: Node) -> bool:
        return isinstance(node, Call) and is_inside(node)

    args: list[Any] = []
    steps: list[Step] = []
    numbers: dict[Node, int] = {}

    def number(leaf: Any) -> int:
        if isinstance(leaf, Node) and leaf in numbers:
            return numbers[leaf]
        args.append(leaf)
        return numbers.setdefault(leaf, -len(args)) if isinstance(leaf, Node) else -len(args)

    for node in ancestry(outputs, lambda each: each.inputs if is_step(each) else ()):
        if isinstance(node, Call) and is_inside(node):
            leaves = [leaf if isinstance(leaf, Callee) else number(leaf) for leaf in node.leaves]
            numbers[node] = len(steps)
            steps.append(Step(node.name, node.tree, tuple(leaves), node.where, node.dtype))
    return Kernel(tuple(steps), tuple(map(number, outputs))), args


class CompiledKernel(Compiled):
    def __init__(self, kernel: Kernel) -> None:
        super().__init__(len)  # nothing is interpreted, so any fixed callable will do
        self.kernel = kernel

    def _apply(self, function: Value, args: Sequence[Value], kwargs: dict[str, Value]) -> Value:
        return self.kernel.staged(args)

    def fields_read(self, args: Sequence[Any], table: int) -> dict[tuple[str, ...], bool]:
        """As `Program.fields_read`, for the argument at `table`."""
        with OurFramesHidden():
            read = self._version(args, {})[0].program.fields_read
        return {path[1:]: whole for path, whole in read.items() if path[0] == f"arg{table}"}


compiled = lru_cache(maxsize=256)(CompiledKernel)
