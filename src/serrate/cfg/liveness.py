"""Liveness: which locals may still be read before they are next written."""

import ast
from collections import defaultdict

from serrate.cfg.flow import Flow, Step
from serrate.cfg.names import Function

# Builtins that can read any local without naming it.
_READ_THE_FRAME = ("dir", "eval", "exec", "locals", "vars")


class LiveSets:
    """The names live into each step of a flow, as integers with one bit for each local."""

    def __init__(self, flow: Flow) -> None:
        self.locals = flow.scope.locals()
        self.captured = flow.scope.captured()
        self._order = list(self.locals - self.captured)
        self._decoded: dict[int, frozenset[str]] = {}
        self.into = dict.fromkeys(flow.steps, 0)

        bits = {name: 1 << i for i, name in enumerate(self._order)}
        reads = dict.fromkeys(_READ_THE_FRAME, (1 << len(bits)) - 1)
        if flow.scope.parameters:  # `super()` reads the first argument
            reads["super"] = bits.get(flow.scope.parameters[0].arg, 0)
        reads |= dict.fromkeys(self.captured, 0) | bits
        self._solve([(step, *_effect(step, reads, bits)) for step in reversed(flow.steps)])

    def _solve(self, effects: list[tuple[Step, int, int]]) -> None:
        """Sweep backwards until nothing changes: about once for each level of loop nesting."""
        into, changed = self.into, True
        while changed:
            changed = False
            for step, read, written in effects:
                # An exception can come before any of the step's stores, so they do not hide it.
                live = read | into[step.on_error] | into[step.true] & ~written
                live |= into[step.false] & ~written if step.stores_if_false else into[step.false]
                if live != into[step]:
                    into[step], changed = live, True

    def out_of(self, step: Step) -> int:
        return self.into[step.true] | self.into[step.false] | self.into[step.on_error]

    def names(self, live: int) -> frozenset[str]:
        if live not in self._decoded:
            digits = reversed(f"{live:b}")
            chosen = [name for name, digit in zip(self._order, digits) if digit == "1"]
            self._decoded[live] = self.captured.union(chosen)
        return self._decoded[live]


def _effect(step: Step, reads: dict[str, int], bits: dict[str, int]) -> tuple[int, int]:
    """The locals that `step` may read before writing them, and those that it surely writes."""
    read = written = 0
    for name, kind, _, certain in step.accesses:
        if kind != "store":
            read |= reads.get(name, 0) & ~written
        elif certain:
            written |= bits.get(name, 0)
    return read, written


class Liveness:
    """The locals of a function that may be read before they are written, at each statement.

    Answers may be too large, but never too small. Statements are found by identity; one that
    belongs to another function, even a nested one, raises `KeyError`.
    """

    locals: frozenset[str]
    """The function's local names, parameters included."""
    captured: frozenset[str]
    """The locals that a nested scope can reach. They count as live everywhere."""

    def __init__(self, function: Function) -> None:
        flow = Flow(function)
        self._sets = LiveSets(flow)
        self.locals, self.captured = self._sets.locals, self._sets.captured
        # Answers are joined, because a tree built by hand may hold one node in several places.
        self._before: dict[ast.stmt, int] = defaultdict(int)
        self._after: dict[ast.stmt, int] = defaultdict(int)
        self._heads: dict[ast.stmt, int] = defaultdict(int)
        into = self._sets.into
        for statement, first, following, handler in flow.statements:
            self._before[statement] |= into[first]
            self._after[statement] |= into[following] | into[handler]
        for loop, head in flow.loop_heads:
            self._heads[loop] |= into[head]

    def before(self, statement: ast.stmt) -> frozenset[str]:
        """Live as `statement` starts."""
        return self._find(self._before, statement, "statement")

    def after(self, statement: ast.stmt) -> frozenset[str]:
        """Live once control falls off the end of the whole of `statement`."""
        return self._find(self._after, statement, "statement")

    def at_loop_head(self, loop: ast.For | ast.AsyncFor | ast.While) -> frozenset[str]:
        """Live at the top of each trip, before the next item is fetched or the test is run."""
        return self._find(self._heads, loop, "loop")

    def at_break(self, loop: ast.For | ast.AsyncFor | ast.While) -> frozenset[str]:
        """Live once a `break` has left `loop`."""
        return self.after(loop)

    def _find(self, table: dict[ast.stmt, int], node: ast.stmt, noun: str) -> frozenset[str]:
        if node not in table:
            raise KeyError(f"this {type(node).__name__} is not a {noun} of the function")
        return self._sets.names(table[node])
