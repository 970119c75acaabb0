"""Runs an op that only moves elements on each part of its operands."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from serrate.ops.registry import Op
from serrate.staged.compound import Masked
from serrate.staged.parts import Strings, leaves, map_leaves, of_parts, parts_in
from serrate.staged.tensor import Tensor
from serrate.staged.values import Num, Value


@dataclass
class Call:
    """An op with its arguments."""

    op: Op
    bound: inspect.BoundArguments

    def __getitem__(self, name: str) -> Value:
        return self.bound.arguments.get(name, self.op.signature.parameters[name].default)

    def takes(self, name: str) -> bool:
        return name in self.op.signature.parameters

    @property
    def moved(self) -> list[str]:
        """The parameters given whose elements can reach the result."""
        if self.fills_with_none:
            return [name for name in self.op.moves if name in self.bound.arguments]
        return self.given(self.op.moves)

    @property
    def fills_with_none(self) -> bool:
        """Whether None is given for an element, rather than for nothing."""
        given = [value for name, value in self.bound.arguments.items() if name in self.op.moves]
        is_filling = self.op.name in ("where", "to_padded") and len(given) == 2
        return is_filling and sum(value is None for value in given) == 1

    @property
    def has_nulls(self) -> bool:
        return any(isinstance(x, Masked) for x in self.operands(list(self.bound.arguments)))

    def given(self, names: Sequence[str]) -> list[str]:
        return [n for n, value in self.bound.arguments.items() if n in names and value is not None]

    def operands(self, names: Sequence[str]) -> list[Value]:
        return list(leaves(tuple(self.bound.arguments[name] for name in names)))

    def has_parts_beyond(self, names: Sequence[str]) -> bool:
        others = [value for name, value in self.bound.arguments.items() if name not in names]
        return bool(parts_in(*others))

    def replacing(self, changed: dict[str, Value]) -> Call:
        arguments = self.bound.arguments | changed
        return Call(self.op, inspect.BoundArguments(self.bound.signature, arguments))

    def changing(self, names: Sequence[str], change: Callable[[Value], Value]) -> Call:
        """The call with `change` made to each array and number in these arguments."""
        return self.replacing({n: map_leaves(self.bound.arguments[n], change) for n in names})

    def run(self, changed: dict[str, Value]) -> Value:
        bound = self.replacing(changed).bound
        return self.op(*bound.args, **bound.kwargs)

    def run_on(self, names: Sequence[str], change: Callable[[Value], Value]) -> Value:
        return self.changing(names, change).run({})


def gathered(
    dtype: np.dtype[Any], part: np.dtype[Any], results: Sequence[Value], pool: Strings | None = None
) -> Value:
    """One result from those for each part. What has not the dtype of a `part` is no element."""
    first = results[0]
    if isinstance(first, tuple):
        return tuple.__new__(
            type(first), [gathered(dtype, part, each, pool) for each in zip(*results)]
        )
    if isinstance(first, Tensor | Num):
        found = first.dtype if isinstance(first, Tensor) else first.type
        return of_parts(dtype, results, pool) if found.numpy == part else first
    return first
