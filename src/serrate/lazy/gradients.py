"""Gradients of lazy programs: reverse mode over the graph, a merge at a time.

A sum over partitions hands its cotangent to each of them unchanged. There the compiler's own
reverse mode takes it back through the work, and what reaches a shared value is summed in turn.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np

from serrate.array import array, is_array_type
from serrate.errors import GradientError
from serrate.frontend.gradients import pulled_back
from serrate.frontend.natives import Native
from serrate.lazy import merges, tracing, trees
from serrate.lazy.array import LazyArray, nodes_in
from serrate.lazy.building import alias, rank_of, typed, unpacked, untyped
from serrate.lazy.graph import (
    Call,
    Callee,
    Known,
    Merge,
    Node,
    Trace,
    ancestry,
    caller,
    is_spread,
    refusal,
)
from serrate.lazy.kernels import Kernel, Pick, kernel_of
from serrate.lazy.rules import op
from serrate.runtime import gradients
from serrate.staged.values import Value


@dataclass(frozen=True)
class PullBack(Callee):
    """From a cotangent of a kernel's result and its arguments, the cotangents of some of those."""

    kernel: Kernel
    positions: tuple[int, ...]

    def staged(self, *args: Value) -> Value:
        cotangent, *given = args

        def forward(*chosen: Value) -> Value:
            own = dict(zip(self.positions, chosen))
            return self.kernel.staged([own.get(k, arg) for k, arg in enumerate(given)])[0]

        varied = tuple(given[k] for k in self.positions)
        return pulled_back(Native(forward), False, None, varied, (), cotangent)


def _pull_back(
    output: Node, is_inside: Callable[[Node], bool], cotangent: Any
) -> list[tuple[Node, Node]]:
    """The operands that vary, of the calls behind `output` that are inside, and cotangents."""
    kernel, args = kernel_of([output], is_inside)
    places = tuple(k for k, arg in enumerate(args) if isinstance(arg, Node) and arg.varies)
    examples = tuple(args[k].example for k in places)
    made = untyped(PullBack(kernel, places), [cotangent, *args], rows=output.rows, example=examples)
    made.where = output.where
    return list(zip((args[k] for k in places), unpacked(made)))


def _through_sum(node: Merge, cotangent: Any, variables: set[Node]) -> list[tuple[Node, Any]]:
    """A single cotangent is applied afterwards, so that this need not wait for it a whole pass."""
    is_single = not rank_of(cotangent) and not isinstance(cotangent, Known)

    def is_inside(each: Node) -> bool:
        return is_spread(each) and each.varies and each not in variables

    found = []
    for target, part in _pull_back(node.partial, is_inside, 1.0 if is_single else cotangent):
        part.rows = target.rows or part.rows
        if not is_spread(target):
            part = Merge(part, partial(merges.folded, "sum"), example=target.example)
        if is_single:
            scaled = op("where", op("equal", cotangent, 0), 0, op("multiply", part, cotangent))
            part = op("astype", scaled, LazyArray(target).dtype)
        found.append((target, part))
    return found


def _cotangents(loss: Node, variables: set[Node]) -> dict[Node, Any]:
    tangents: dict[Node, Node] = {}

    def inputs(node: Node) -> Sequence[Node]:
        if node.tangent and node.varies:
            return [tangents.setdefault(node, node.tangent())]
        return [] if node in variables else [each for each in node.inputs if each.varies]

    def back(node: Node, cotangent: Any) -> Sequence[tuple[Node, Any]]:
        if node in tangents:
            return [(tangents[node], cotangent)]
        if isinstance(node, Merge) and node.is_sum:
            return _through_sum(node, cotangent, variables)
        inside = [node]  # a part of a tuple goes with the call that made it
        while isinstance(inside[-1], Call) and isinstance(inside[-1].leaves[0], Pick):
            inside += inside[-1].inputs
        if not isinstance(inside[-1], Call):
            reason = "Serrate cannot take the gradient of this over a lazy array."
            raise refusal(
                reason, "Use sums, means, variances, extremes or `logsumexp`.", node.where
            )
        return _pull_back(node, inside.__contains__, cotangent)

    given: dict[Node, list[Any]] = {loss: [Known(example=1.0)]}
    totals = {}
    for node in reversed(ancestry([loss], inputs)):
        if node in given and node.varies:
            totals[node] = reduce(partial(op, "add"), given[node])
            for target, part in () if node in variables else back(node, totals[node]):
                given.setdefault(target, []).append(part)
    return totals


def _is_float(node: Any) -> bool:
    return isinstance(node, Node) and LazyArray(node).dtype.kind == "f"


def _differentiate(
    loss_and_value: Callable[..., tuple[Any, Any]], args: Sequence[Any], positions: Sequence[int]
) -> tuple[Any, list[Any]]:
    """The second result of the function, and the gradients of its first by these arguments."""
    trace, variables = Trace(), set[Node]()

    def variable(leaf: Any) -> Any:
        if leaf is None:
            return None
        if not isinstance(node := nodes_in(leaf), Node):
            is_foreign = is_array_type(type(leaf)) and not isinstance(leaf, np.ndarray)
            node = Known(example=array(leaf) if is_foreign else leaf)
        if not _is_float(node):
            problem = f"An argument holds {LazyArray(node).dtype}, but only floats have a gradient."
            raise GradientError.at(caller(), f"{problem}\nChoose others with `argnums`.")
        if node.varies:
            raise _nested()
        if isinstance(node, Known):  # so that its shape stays known
            node = Known(example=node.example, traces=frozenset([trace]))
        else:
            node = alias(node, trace)
        variables.add(node)
        return LazyArray(node)

    def gradient(leaf: Any) -> Any:
        if (node := nodes_in(leaf)) is None:
            return None
        found = totals.get(node) or op("zeros_like", node)
        return LazyArray(typed(float, [found]) if type(node.example) is float else found)

    given = {k: trees.mapped(variable, args[k]) for k in positions}
    try:
        loss, value = loss_and_value(*(given.get(k, arg) for k, arg in enumerate(args)))
        loss = nodes_in(loss) if isinstance(loss, LazyArray) else Known(example=loss)
        if rank_of(loss) or not _is_float(loss):
            problem = "A gradient is of one float, and the result is not one."
            raise GradientError.at(caller(), f"{problem}\nReduce it with `np.sum`.")
        if any(each.is_open for each in loss.traces - {trace}):
            raise _nested()
        tracing.note_use(loss)
        totals = _cotangents(loss, variables)
    finally:
        trace.is_open = False
    return value, [trees.mapped(gradient, given[k]) for k in positions]


def _nested() -> Exception:
    return refusal("A gradient of a gradient cannot be taken over lazy arrays.")


def _value_and_gradient(
    function: Callable[..., Any], argnums: Any, has_aux: bool, /, *args: Any, **kwargs: Any
) -> tuple[Any, Any]:
    chosen = argnums if isinstance(argnums, tuple) else (argnums,)
    if not all(-len(args) <= k < len(args) for k in chosen):
        problem = f"`argnums` asks for {list(chosen)}, but {len(args)} arguments are positional."
        raise GradientError.at(caller(), f"{problem}\nPass them by position.")

    def loss_and_value(*given: Any) -> tuple[Any, Any]:
        value = function(*given, **kwargs)
        return value[0] if has_aux else value, value

    value, found = _differentiate(loss_and_value, args, [k % len(args) for k in chosen])
    return value, tuple(found) if isinstance(argnums, tuple) else found[0]


def _gradient(
    function: Callable[..., Any], argnums: Any, has_aux: bool, /, *args: Any, **kwargs: Any
) -> Any:
    value, found = _value_and_gradient(function, argnums, has_aux, *args, **kwargs)
    return (found, value[1]) if has_aux else found


def _pulled_back(
    function: Callable[..., Any], has_aux: bool, paths: Any, args: Any, kwargs: Any, cotangent: Any
) -> tuple[Any, ...]:
    if paths is not None:
        raise refusal("torch cannot take gradients over lazy arrays.", "Use `sr.grad`.")

    def product(value: Any, weight: Any) -> Any:
        if weight is not None and (parts := trees.entries(value)) is not None:
            weights = trees.entries(weight) or {}
            return sum((product(part, weights[key]) for key, part in parts.items()), 0.0)
        return np.sum(value * weight) if weight is not None and _is_float(nodes_in(value)) else 0.0

    def loss_and_value(*given: Any) -> tuple[Any, None]:
        value = function(*given, **dict(kwargs))
        return product(value[0] if has_aux else value, cotangent), None

    return tuple(_differentiate(loss_and_value, args, range(len(args)))[1])


TAKERS: dict[Callable[..., Any], Callable[..., Any]] = {
    gradients.gradient: _gradient,
    gradients.value_and_gradient: _value_and_gradient,
    gradients.pulled_back: _pulled_back,
}
"""For each way in which compiled code takes gradients, the same over lazy arrays."""
