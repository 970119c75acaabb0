"""One attempt at staging a call: what the modules of the frontend share while it lasts.

Nearly all of them import this one, so it is handed the parts of them that it needs.
"""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, cast

from serrate.errors import Position, Refusal
from serrate.frontend.source import Syntax
from serrate.ir.nodes import Atom, Load, Prim, Var
from serrate.staged.stage import Stage, current
from serrate.staged.texts import Text
from serrate.staged.values import Value

if TYPE_CHECKING:
    from serrate.frontend.inputs import Inputs

_MOST_DEPTH, _MOST_RECURSIONS = 200, 300
_FREE_STEPS, _STEPS_A_NODE = 60_000, 20

Apply = Callable[[Value, Sequence[Value], dict[str, Value]], Value]


class Attempt:
    """It is also the `Frontend` that staged values and ops see."""

    def __init__(self, inputs: Inputs, call: Apply, as_text: Callable[[Value], Text]) -> None:
        self.inputs, self._call, self._as_text = inputs, call, as_text
        self.node: ast.AST | None = None  # the user's code being staged, and its place
        self.where: Position | None = None
        self.statement: ast.AST | None = None
        self.in_library = False
        self.last_return: Position | None = None
        self.branches: dict[Position, tuple[str, set[bool | None]]] = {}
        self.counters: dict[Atom, tuple[Atom, Hashable]] = {}  # a loop's count, and its site
        self.frames: dict[Hashable, Any] = {}  # the latest run of each function from each place
        self.callees: dict[Hashable, Any] = {}
        self.arguments: dict[Atom, tuple[Stage, Atom]] = {}  # what a callee's parameter stands for
        self._running: Counter[Syntax] = Counter()
        self._depth = self._recursions = 0
        self._steps_left = _FREE_STEPS

    def call(self, function: Value, /, *args: Value, **kwargs: Value) -> Value:
        return self._call(function, args, kwargs)

    def as_text(self, value: Value) -> Text:
        return self._as_text(value)

    def note_branch(self, where: Position, test: ast.expr, decided: bool | None) -> None:
        if where not in self.branches:
            self.branches[where] = (ast.unparse(test), set())
        self.branches[where][1].add(decided)

    def count_step(self) -> None:
        self._steps_left -= 1
        self.statement = self.node if isinstance(self.node, ast.stmt) else self.statement
        if isinstance(self.node, ast.Return):
            self.last_return = current().where
        if self._steps_left < 0:
            raise Refusal(
                "With its helpers written out in place, this function is too large to compile.\n"
                "Call helpers from a loop, or decorate those that are used often with `sr.jit`."
            )

    @contextmanager
    def entering(self, syntax: Syntax, is_users: bool) -> Iterator[None]:
        if syntax not in self._running:
            self._steps_left += _STEPS_A_NODE * len(syntax.own_nodes)
            if is_users:
                self.inputs.lessons.source_sizes[syntax] = len(syntax.own_nodes)
        self._recursions += is_users and self._running[syntax] > 0 and syntax.name != "<lambda>"
        if (
            self._depth > _MOST_DEPTH
            or (is_users and self._running[syntax] > 40)
            or self._recursions > _MOST_RECURSIONS
        ):
            raise Refusal(
                f"`{syntax.name}` calls itself too deeply, or to a depth that the data decides.\n"
                "Write it as a loop, with a list as the stack of what is left to do."
            )
        self._running[syntax] += 1
        self._depth += 1
        before, self.in_library = self.in_library, not is_users
        try:
            yield
        finally:
            self.in_library = before
            self._running[syntax] -= 1
            self._depth -= 1

    def pin(self, atom: Atom, through_lengths: bool = True) -> None:
        """If only inputs and loop counters are behind `atom`, stage again with those constant."""
        origins, pending = set(), [(current(), atom)]
        while pending:
            stage, atom = pending.pop()
            stmt = stage.defs.get(atom) or self.inputs.stage.defs.get(atom)
            if atom in self.inputs.lengths and not through_lengths:
                return
            if atom in self.inputs.origins:
                origins.add(self.inputs.origins[atom])
            elif isinstance(atom, Var) and atom in self.counters:
                origins.add(("unrolled", self.counters[atom][1]))
                pending.append((stage, self.counters[atom][0]))
            elif atom in self.arguments:
                pending.append(self.arguments[atom])
            elif stmt and isinstance(stmt.op, Prim | Load):
                pending += [(stage, arg) for arg in stmt.args]
            elif isinstance(atom, Var):
                return
        if origins - self.inputs.lessons.marks:
            self.inputs.lessons.learn(*origins)


def current_attempt() -> Attempt:
    """The frontend as a whole, of which `current().frontend` shows a part."""
    return cast(Attempt, current().frontend)
