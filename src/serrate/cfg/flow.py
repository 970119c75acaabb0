"""Turns statements into linked steps: the one graph behind both `Graph` and `Liveness`.

Every statement starts with a step of its own. Steps that only pass control on, such as `pass`
and `break`, are *silent*: `Liveness` can be asked about them, and `Graph` looks through them.
"""

import ast
from collections.abc import Sequence
from typing import NamedTuple

from serrate.cfg.names import Access, Function, Scope


class Step:
    """Something that runs, then goes on to `true` or `false`, or to `on_error` if it raises.

    A new step is silent and leads to itself.
    """

    __slots__ = ("accesses", "false", "on_error", "stores_if_false", "syntax", "true")

    def __init__(self) -> None:
        self.syntax: ast.AST | None = None  # None if silent
        self.accesses: Sequence[Access] = ()
        self.stores_if_false = True
        self.true = self.false = self.on_error = self


class _Exits(NamedTuple):
    """Where each way of leaving a statement early leads."""

    on_error: Step
    on_return: Step
    on_break: Step | None = None
    on_continue: Step | None = None


class Flow:
    """The steps of a function or a module body, in source order, with the exit last."""

    def __init__(self, root: Function | ast.Module) -> None:
        self.root = root
        self.scope = Scope(root)
        self.steps: list[Step] = []
        # Each statement with its first step, the step that follows it, and the handler around it.
        self.statements: list[tuple[ast.stmt, Step, Step, Step]] = []
        self.loop_heads: list[tuple[ast.stmt, Step]] = []
        self.exit = Step()
        self._jumped_to: set[Step] = set()
        exits = _Exits(self.exit, self.exit)
        if isinstance(root, ast.Lambda):
            self._node(Step(), root.body, [root.body], self.exit, exits)
        else:
            self._block(root.body, self.exit, exits)
        self.steps.append(self.exit)

    def _silent(self, step: Step, then: Step, on_error: Step) -> Step:
        step.true = step.false = then
        step.on_error = on_error
        self.steps.append(step)
        return step

    def _node(
        self,
        step: Step,
        syntax: ast.AST,
        runs: Sequence[ast.AST | None],
        then: Step,
        exits: _Exits,
    ) -> Step:
        step.syntax = syntax
        step.accesses = self.scope.scan(*runs)
        return self._silent(step, then, exits.on_error)

    def _jump(self, target: Step | None, node: ast.stmt) -> Step:
        if target is None:
            word = type(node).__name__.lower()
            raise ValueError(f"line {getattr(node, 'lineno', 0)}: `{word}` is outside a loop")
        self._jumped_to.add(target)
        return target

    def _block(self, body: Sequence[ast.stmt], after: Step, exits: _Exits) -> Step:
        """Link `body` so that it falls through to `after`, and return its first step."""
        steps = [*(Step() for _ in body), after]
        for node, step, following in zip(body, steps, steps[1:]):
            self._statement(node, step, following, exits)
        return steps[0]

    def _statement(self, node: ast.stmt, step: Step, after: Step, exits: _Exits) -> None:
        self.statements.append((node, step, after, exits.on_error))
        match node:
            case ast.If():
                self._if(node, step, after, exits)
            case ast.While():
                self._loop(node, self._node(step, node, [node.test], after, exits), after, exits)
            case ast.For() | ast.AsyncFor():
                head = Step()
                head.stores_if_false = False
                self._node(step, node.iter, [node.iter], head, exits)
                self._loop(node, self._node(head, node, [node.target], after, exits), after, exits)
            case ast.Try() | ast.TryStar():
                self._node(step, node, [], after, exits)
                (self._try_finally if node.finalbody else self._try)(node, step, after, exits)
            case ast.With() | ast.AsyncWith():
                self._with(node, step, after, exits)
            case ast.Match():
                self._match(node, step, after, exits)
            case ast.Return():
                self._node(step, node, [node.value], self._jump(exits.on_return, node), exits)
            case ast.Raise():
                self._node(step, node, [node], exits.on_error, exits)
            case ast.Break():
                self._silent(step, self._jump(exits.on_break, node), exits.on_error)
            case ast.Continue():
                self._silent(step, self._jump(exits.on_continue, node), exits.on_error)
            case ast.Pass() | ast.Global() | ast.Nonlocal():
                self.scope.scan(node)
                self._silent(step, after, exits.on_error)
            case _:
                self._node(step, node, [node], after, exits)

    def _if(self, node: ast.If, step: Step, after: Step, exits: _Exits) -> None:
        while True:  # an `elif` chain nests without limit, so it must not recurse
            self._node(step, node, [node.test], after, exits)
            step.true = self._block(node.body, after, exits)
            match node.orelse:
                case [ast.If() as node]:
                    step.false = Step()
                    step = step.false
                    self.statements.append((node, step, after, exits.on_error))
                case rest:
                    step.false = self._block(rest, after, exits)
                    return

    def _loop(
        self, node: ast.While | ast.For | ast.AsyncFor, head: Step, after: Step, exits: _Exits
    ) -> None:
        self.loop_heads.append((node, head))
        head.true = self._block(node.body, head, exits._replace(on_break=after, on_continue=head))
        head.false = self._block(node.orelse, after, exits)

    def _try(self, node: ast.Try | ast.TryStar, step: Step, after: Step, exits: _Exits) -> None:
        """Link all but the `finally`. The `try` itself leads to its body or its first handler."""
        grouped = isinstance(node, ast.TryStar)
        tests = [*(Step() for _ in node.handlers), Step() if grouped else exits.on_error]
        finished = Step()
        step.true = self._block(node.body, finished, exits._replace(on_error=tests[0]))
        step.false = tests[0]
        for handler, test, rest in zip(node.handlers, tests, tests[1:]):
            self._node(test, handler, [handler.type], rest, exits)
            if handler.name:
                [store] = self.scope.scan(ast.Name(handler.name, ast.Store()))
                test.accesses = [*test.accesses, store._replace(syntax=handler)]
                test.stores_if_false = handler.type is None
            if grouped:  # later `except*` clauses run too, even if this one raises
                test.true = self._block(handler.body, rest, exits._replace(on_error=rest))
            else:
                test.true = self._block(handler.body, after, exits)
            if handler.type is None:
                test.false = test.true
        if grouped:
            self._node(tests[-1], node, [], after, exits).true = exits.on_error
        self._silent(finished, finished, exits.on_error)
        finished.true = finished.false = self._block(node.orelse, after, exits)

    def _try_finally(
        self, node: ast.Try | ast.TryStar, step: Step, after: Step, exits: _Exits
    ) -> None:
        """All ways out share one copy of the `finally`, which ends in a test for each of them.

        A copy for each would be more exact, but exponential in the depth of nesting.
        """
        final = Step()
        gates = _Exits(Step(), Step(), exits.on_break and Step(), exits.on_continue and Step())
        self._try(node, step, final, gates)
        self._jumped_to.add(gates.on_error)
        pending = []
        for gate, target in zip(gates, exits):
            if gate in self._jumped_to:
                self._silent(gate, final, exits.on_error)
                pending.append(self._jump(target, node))
        tests = [*(Step() for _ in pending), after]
        self._silent(final, final, exits.on_error)
        final.true = final.false = self._block(node.finalbody, tests[0], exits)
        for target, test, rest in zip(pending, tests, tests[1:]):
            self._node(test, node, [], rest, exits).true = target

    def _with(self, node: ast.With | ast.AsyncWith, step: Step, after: Step, exits: _Exits) -> None:
        failed = Step()
        inside = exits._replace(on_error=failed)
        steps = [step, *(Step() for _ in node.items[1:])]
        for item, entry, following in zip(node.items, steps, [*steps[1:], after]):
            # A manager is already in force while its own target is unpacked.
            is_covered = entry is not step or not isinstance(item.optional_vars, ast.Name | None)
            self._node(entry, item, [item], following, inside if is_covered else exits)
        steps[-1].true = steps[-1].false = self._block(node.body, after, inside)
        # The exception travels on, unless a manager swallows it: liveness follows both links.
        self._silent(failed, exits.on_error, after)

    def _match(self, node: ast.Match, step: Step, after: Step, exits: _Exits) -> None:
        tests = [*(Step() for _ in node.cases), after]
        self._node(step, node, [node.subject], tests[0], exits)
        for case, test, rest in zip(node.cases, tests, tests[1:]):
            last = self._node(test, case.pattern, [case.pattern], rest, exits)
            if case.guard:
                last = test.true = self._node(Step(), case.guard, [case.guard], rest, exits)
            last.true = self._block(case.body, after, exits)
            if _always_matches(case.pattern):
                test.false = test.true
            else:
                test.stores_if_false = False


def _always_matches(pattern: ast.pattern) -> bool:
    if isinstance(pattern, ast.MatchAs):
        return pattern.pattern is None or _always_matches(pattern.pattern)
    return isinstance(pattern, ast.MatchOr) and any(map(_always_matches, pattern.patterns))
