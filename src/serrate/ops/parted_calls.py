"""Runs an op that only moves elements on each part of its operands."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from serrate.ops.registry import Op
from serrate.staged.parts import leaves, map_leaves, of_parts, parts_in
from serrate.staged.tensor import Tensor
from serrate.staged.values import Num, Value


@dataclass
class Call:
    """An op with its arguments."""

    op: Op
    bound: inspect.BoundArguments

    @property
    def moved(self) -> list[str]:
        """The parameters given whose elements can reach the result."""
        return self.given(self.op.moves)

    def given(self, names: Sequence[str]) -> list[str]:
        return [n for n, value in self.bound.arguments.items() if n in names and value is not None]

    def operands(self, names: Sequence[str]) -> list[Value]:
        return list(leaves(tuple(self.bound.arguments[name] for name in names)))

    def has_parts_beyond(self, names: Sequence[str]) -> bool:
        others = [value for name, value in self.bound.arguments.items() if name not in names]
        return bool(parts_in(*others))

    def run(self, changed: dict[str, Value]) -> Value:
        bound = inspect.BoundArguments(self.bound.signature, self.bound.arguments | changed)
        return self.op(*bound.args, **bound.kwargs)

    def run_on(self, names: Sequence[str], change: Callable[[Value], Value]) -> Value:
        """The op's result with `change` made to each array and number in these arguments."""
        return self.run({name: map_leaves(self.bound.arguments[name], change) for name in names})


def gathered(dtype: np.dtype[Any], part: np.dtype[Any], results: Sequence[Value]) -> Value:
    """One result from those for each part. What has not the dtype of a `part` is no element."""
    first = results[0]
    if isinstance(first, tuple):
        return tuple.__new__(type(first), [gathered(dtype, part, each) for each in zip(*results)])
    if isinstance(first, Tensor | Num):
        found = first.dtype if isinstance(first, Tensor) else first.type
        return of_parts(dtype, results) if found.numpy == part else first
    return first
