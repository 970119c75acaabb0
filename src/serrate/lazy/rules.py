"""The table of rules, which turn a call of an op on lazy arrays into nodes.

Each is known to be right for any partitioning. An op with no rule of its own goes by the `per` of
its declaration, and is refused if that says nothing.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from serrate.array import dispatch
from serrate.errors import SplitError
from serrate.lazy import trees
from serrate.lazy.building import lined_up, rank_of, typed, untyped
from serrate.lazy.examples import example_result
from serrate.lazy.graph import Node, is_spread, refusal
from serrate.ops import OPS, Op
from serrate.ops.registry import Rules
from serrate.ops.spelling import respelled
from serrate.runtime.eager import function_of


@dataclass
class OpCall:
    """A call with a spread operand."""

    name: str
    function: Callable[..., Any]
    bound: inspect.BoundArguments
    sequences: Sequence[str]  # the parameters that take several arrays
    ragged: Sequence[str]  # the inputs that may be ragged
    is_users: bool = False

    def __getitem__(self, name: str) -> Any:
        return self.bound.arguments.get(name, self.bound.signature.parameters[name].default)

    def example(self) -> Any:
        """Of the result, as if the operands were in memory."""
        return example_result(untyped(self.function, self.bound.args, self.bound.kwargs))

    def axes(self, rank: int, name: str = "axis") -> tuple[int, ...]:
        """`axis`, as positions from the front. None means all."""
        axis = self[name]
        if any(isinstance(leaf, Node) for leaf in trees.leaves(axis)):
            raise refusal(f"The `{name}` of `{self.name}` is lazy.", "Give a number.")
        return normalize_axis_tuple(range(rank) if axis is None else axis, rank)

    def operands(self, name: str) -> list[Any]:
        parts = trees.entries(self[name]) if name in self.sequences else None
        return [self[name]] if parts is None else list(parts.values())

    def crosses_rows(self) -> SplitError:
        return refusal(
            f"`{self.name}` cannot be split over partitions: called so, it needs rows from more "
            "than one at a time."
        )

    def aligned(
        self, names: Sequence[str], has_rows: Callable[[Any], bool] = lambda x: rank_of(x) > 0
    ) -> tuple[inspect.BoundArguments, Any]:
        """The arguments and their `Rows`, with the operands of these parameters lined up."""
        arguments = dict(self.bound.arguments)
        chosen = [x for name in names if name in arguments for x in self.operands(name)]
        chosen = [x for x in chosen if has_rows(x)]
        spread = [leaf for leaf in trees.leaves(arguments) if is_spread(leaf)]
        if len(spread) != sum(map(is_spread, chosen)):
            raise self.crosses_rows()
        parts, rows = lined_up(chosen)
        cut = dict(zip(map(id, chosen), parts))
        for name in filter(arguments.__contains__, names):
            given, items = arguments[name], [cut.get(id(x), x) for x in self.operands(name)]
            keys = trees.entries(given) if name in self.sequences else None
            cls = trees.plain_class(given)
            arguments[name] = items[0] if keys is None else trees.rebuilt(cls, list(keys), items)
        return inspect.BoundArguments(self.bound.signature, arguments), rows

    def local(self, *names: str, keeps_rows: bool = True, **how: Any) -> Any:
        """The same call in each partition, where the operands named have the rows."""
        bound, rows = self.aligned(names, **how)
        rows = rows if keeps_rows else rows.changed()
        return typed(self.function, bound.args, bound.kwargs, rows, self.is_users)


RULES = Rules[Callable[[OpCall], Any]]()  # by the full name of an op, or as in "per element"
rule = RULES.of


def apply_op(op: Op, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    function = _function(op)
    if not any(map(is_spread, trees.leaves((tuple(args), kwargs)))):
        return typed(function, args, kwargs)
    in_numpy = None if op.namespace else getattr(np, op.name, None)
    args, kwargs = respelled(op.signature, in_numpy, tuple(args), kwargs)
    try:
        bound = op.signature.bind(*args, **kwargs)
    except TypeError as error:
        raise TypeError(f"{op.full_name}: {error}") from None
    sequences = [arg.name for arg in op.definition.inputs if arg.is_sequence] + ["args"]
    found = RULES.get(op.full_name) or RULES[f"per {op.per}"]
    return found(OpCall(op.full_name, function, bound, sequences, op.ragged))


def _function(op: Op) -> Callable[..., Any]:
    """What pickles as this op. One made for a ufunc has no name of its own."""
    made = function_of(op)
    if OPS.get(op.full_name) is op:
        return made
    return next(ufunc for ufunc, found in dispatch.NUMPY.items() if found == made.__call__)


def op(name: str, /, *args: Any, **kwargs: Any) -> Any:
    """`sr.NAME`, on nodes."""
    return apply_op(OPS[name], args, kwargs)
