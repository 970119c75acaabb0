"""Python runs a `jit` function on lazy arrays. This keeps that from changing what it means.

In memory, an op raises where it stands, even if its result is never used. On lazy arrays it raises
later, when the result is computed. So no `try` may surround it, and unused calls must be kept.
"""

from __future__ import annotations

import ast
import sys
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, TypeVar

from serrate.errors import Refusal
from serrate.frontend.source import syntax_of
from serrate.lazy.building import alias, merged
from serrate.lazy.graph import Node, ancestry, filled, is_ours, is_spread, nodes_of, refusal
from serrate.lazy.running import evaluate_now

T = TypeVar("T")

_MOST_PICKS = 32  # of single rows, each of which takes a pass


@dataclass
class _Body:
    """What the outermost `jit` function has done so far."""

    caller: FrameType
    calls: list[list[Node]] = field(default_factory=list)  # the results of each
    used: list[Node] = field(default_factory=list)  # other than by the function's result
    picks: int = 0
    caught: Exception | None = None  # a refusal that its own `except` may have swallowed


_BODY = ContextVar[_Body | None]("body", default=None)


def traced(run: Callable[[], Any]) -> Any:
    """The tree of nodes that `run` gives. Computing any of them also runs the unused calls."""
    if _BODY.get():
        return run()
    token = _BODY.set(body := _Body(sys._getframe()))
    try:
        result = run()
    finally:
        _BODY.reset(token)
        if body.caught:
            raise body.caught from None
    live = set(ancestry([*nodes_of(result), *body.used]))
    unused = [nodes[0] for nodes in body.calls if nodes and live.isdisjoint(nodes)]
    checks = tuple(merged(len, [node], max) if is_spread(node) else node for node in unused)

    def checked(node: Node) -> Node:
        made = alias(node)
        made.checks = checks
        return made

    return filled(result, checked) if checks else result


def is_tracing() -> bool:
    return _BODY.get() is not None


def note_call(result: T) -> T:
    if body := _BODY.get():
        body.calls.append(nodes_of(result))
    return result


def note_use(node: Node) -> None:
    if body := _BODY.get():
        body.used.append(node)


def picked(item: Node) -> Any:
    """A single row is computed on the spot, since it may be None and `is` cannot be deferred."""
    body = _BODY.get()
    assert body is not None
    body.picks += 1
    if body.picks > _MOST_PICKS:
        raise loop_refusal()
    note_use(item)
    return evaluate_now(item)


def loop_refusal() -> Exception:
    return refusal(
        "A loop over the rows of a lazy array cannot be split over partitions.",
        "Write its body as a `rowwise` function, and reduce the result with an op.",
    )


def check_outside_try() -> None:
    """Call this before any use of a lazy array."""
    if not (body := _BODY.get()):
        return
    frame: Any = sys._getframe()
    while frame and frame is not body.caller:
        if not is_ours(frame) and _is_in_try(frame):
            body.caught = refusal(
                "A lazy array is computed later, so this `try` could not catch its errors.",
                "Move the `try` into a `rowwise` function, or around `.collect()`.",
            )
            raise body.caught
        frame = frame.f_back


def _is_in_try(frame: FrameType) -> bool:
    if not frame.f_code.co_exceptiontable:
        return False
    try:
        nodes = syntax_of(frame.f_code, frame.f_globals).own_nodes
    except Refusal:  # with no source, it may be a `with` or a `try`
        return True
    bodies = [node.body for node in nodes if isinstance(node, ast.Try) and node.handlers]
    return any(body[0].lineno <= frame.f_lineno <= (body[-1].end_lineno or 0) for body in bodies)
