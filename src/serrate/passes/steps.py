"""What the text of a loop says about how its integers move, whatever holds around it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

from serrate.ir.nodes import (
    FALSE,
    FOREVER,
    TRUE,
    ZERO,
    Atom,
    Call,
    Const,
    Host,
    If,
    Load,
    Loop,
    Map,
    Prim,
    Stmt,
    Store,
    Var,
    Write,
    element,
    free_vars,
    walk,
)
from serrate.ir.types import I64
from serrate.passes.aliases import Aliases

Interval = tuple[int, int]

# Steps this small need days of a processor's time, and years of Python's, to add up to `REACH`.
_SMALL_STEP = 512
REACH = 1 << 60


def product(a: int, b: int, c: int, d: int) -> Interval:
    corners = (a * c, a * d, b * c, b * d)
    return min(corners), max(corners)


def _mixed_bits(a: int, b: int, c: int, d: int) -> Interval:
    size = 1 << max(b, d, ~a, ~c).bit_length()
    return -size if min(a, c) < 0 else 0, size - 1


def _common_bits(a: int, b: int, c: int, d: int) -> Interval | None:
    masks = [high for low, high in ((a, b), (c, d)) if low >= 0]
    return (0, min(masks)) if masks else None


# From the ends of the last two operands, those of the result, unless it wraps.
INTERVALS: dict[str, Callable[[int, int, int, int], Interval | None]] = {
    "add": lambda a, b, c, d: (a + c, b + d),
    "sub": lambda a, b, c, d: (a - d, b - c),
    "mul": product,
    "cast": lambda a, b, c, d: (a, b),
    "abs": lambda a, b, c, d: (0, max(-a, b)),
    "min": lambda a, b, c, d: (min(a, c), min(b, d)),
    "max": lambda a, b, c, d: (max(a, c), max(b, d)),
    "select": lambda a, b, c, d: (min(a, c), max(b, d)),
    "and": _common_bits,
    "or": _mixed_bits,
    "xor": _mixed_bits,
    "mod": lambda a, b, c, d: (0, max(d - 1, 0)) if c >= 0 else None,
    "floordiv": lambda a, b, c, d: (min(a // c, 0), max(b // c, 0)) if c > 0 else None,
    "shl": lambda a, b, c, d: product(a, b, 1 << c, 1 << d) if 0 <= c <= d < 64 else None,
    "shr": lambda a, b, c, d: (min(a, 0), max(b, 0) >> min(c, 64)) if c >= 0 else None,
}


class Drift(NamedTuple):
    """An integer is always one of the `starts`, moved by small steps in these directions."""

    starts: list[Atom | Interval]
    falls: bool
    rises: bool


class Steps:
    """How far the integers in a loop's body are from the state that the trip began with.

    With `going_on`, only the trips that do not end the loop count.
    """

    def __init__(self, loop: Stmt, going_on: bool = False) -> None:
        self.body = loop.blocks[0]
        stmts = list(walk(self.body))
        self.defs: dict[Atom, Stmt] = {var: stmt for stmt in stmts for var in stmt.results}
        self._stmts = [loop, *stmts]
        self._found: dict[tuple[Atom, Var], Interval | None] = {}
        self.holding: dict[Atom, bool] = {}  # the conditions that are decided on those trips
        if going_on:
            self.holding[self.body.results[0]] = True
            while any([self._infer(stmt) for stmt in reversed(stmts)]):
                pass

    def _infer(self, stmt: Stmt) -> bool:
        """Decide what follows from, or leads to, what is decided. Returns whether that was news."""
        holding, before = self.holding, len(self.holding)
        name = stmt.op.name if isinstance(stmt.op, Prim) else ""
        if name == "not" and stmt.args[0] in holding:
            holding.setdefault(stmt.results[0], not holding[stmt.args[0]])
        for result in filter(holding.__contains__, stmt.results):
            holds = holding[result]
            if name == "not" or name == ("and" if holds else "or"):
                for arg in stmt.args:
                    holding.setdefault(arg, holds != (name == "not"))
            elif len(cases := self._cases(result, stmt)) == 1:
                holding.setdefault(cases[0], holds)
            elif (contrary := FALSE if holds else TRUE) in cases:
                holding.setdefault(stmt.args[0], cases[1] is contrary)
        return len(holding) > before

    def _cases(self, atom: Atom, stmt: Stmt) -> Sequence[Atom]:
        cases = alternatives(atom, stmt)
        taken = self.holding.get(stmt.args[0]) if len(cases) == 2 else None
        return cases if taken is None else [cases[not taken]]

    def of_state(self, position: int) -> Interval | None:
        """The least and most that a trip adds to one of the body's parameters."""
        param = self.body.params[position]
        return self.between(param, self.body.results[position]) if param.type is I64 else None

    def between(self, param: Var, atom: Atom, depth: int = 40) -> Interval | None:
        if atom is param:
            return 0, 0
        if (atom, param) not in self._found:
            stmt = self.defs.get(atom)
            step = self._step(param, atom, stmt, depth - 1) if stmt and depth else None
            self._found[atom, param] = step
        return self._found[atom, param]

    def _step(self, param: Var, atom: Atom, stmt: Stmt, depth: int) -> Interval | None:
        if addition := self._addition(stmt):
            before, added = self.between(param, addition[0], depth), addition[1]
            return before and (before[0] + added[0], before[1] + added[1])
        cases = self._cases(atom, stmt)
        steps = [step for case in cases if (step := self.between(param, case, depth))]
        if not cases or len(steps) < len(cases):
            return None
        return min(step[0] for step in steps), max(step[1] for step in steps)

    def _addition(self, stmt: Stmt) -> tuple[Atom, Interval] | None:
        """What the statement adds a bounded amount to, and that amount."""
        name = stmt.op.name if isinstance(stmt.op, Prim) else ""
        if name in ("add", "sub") and (amount := self._bounded(stmt.args[1])):
            return stmt.args[0], amount if name == "add" else (-amount[1], -amount[0])
        return None

    def _bounded(self, atom: Atom, depth: int = 4) -> Interval | None:
        """The ends of an integer, if the ops that make it keep it within its type's."""
        ends = self._ends(atom, depth)
        return ends if ends != (I64.low, I64.high) else None

    def _ends(self, atom: Atom, depth: int) -> Interval:
        if isinstance(atom, Const):
            return atom.value, atom.value
        stmt, type_ = self.defs.get(atom), element(atom)
        rule = INTERVALS.get(stmt.op.name) if stmt and isinstance(stmt.op, Prim) else None
        if stmt and rule and depth and not element(stmt.args[-1]).is_float:
            ends = [self._ends(arg, depth - 1) for arg in stmt.args[-2:]]
            found = rule(*ends[0], *ends[-1])
            if found and type_.low <= found[0] <= found[1] <= type_.high:
                return found
        return type_.low, type_.high

    def drift(self, integer: Atom) -> Drift | None:
        """What it can be on any trip, following it through inner loops, other state and memory."""
        starts: list[Atom | Interval] = []
        falls = rises = False
        pending: list[Atom] = [integer]
        seen: set[Atom] = set()
        sources = self._sources
        while pending:
            atom = pending.pop()
            if atom in seen:
                continue
            seen.add(atom)
            stmt = self.defs.get(atom)
            if atom in sources:
                if not sources[atom]:
                    return None
                pending += sources[atom]
                rises |= sources[atom] == (ZERO,)
            elif stmt and (written := self._written(stmt)):
                pending += written
            elif stmt is None:
                starts.append(atom)
            elif move := self._small_move(stmt):
                pending.append(move[0])
                falls, rises = falls or move[1][0] < 0, rises or move[1][1] > 0
            elif stmt.op in (Prim("min"), Prim("max")):
                pending += stmt.args
            elif cases := alternatives(atom, stmt):
                pending += cases
            elif ends := self._bounded(atom):
                starts.append(ends)
            else:
                return None
        return Drift(starts, falls, rises)

    def _written(self, load: Stmt) -> list[Atom]:
        """All that a load may read, if its buffer is made in this loop and only stored to."""
        if not isinstance(load.op, Load) or load.args[0].frozen:
            return []
        return self._stores.get(self._aliases.group(load.args[0])) or []

    @cached_property
    def _aliases(self) -> Aliases:
        return Aliases(self.body)

    @cached_property
    def _stores(self) -> dict[Atom, list[Atom]]:
        group, stores = self._aliases.group, defaultdict[Atom, list[Atom]](list)
        unknown: list[Atom] = [*self.body.params, *free_vars(self._stmts[0])]
        for stmt in self._stmts[1:]:
            if isinstance(stmt.op, Store):
                stores[group(stmt.args[0])].append(stmt.args[2])
            elif isinstance(stmt.op, Write):
                unknown.append(stmt.args[0])
            elif isinstance(stmt.op, Map | Call | Host):
                unknown += stmt.results
        mixed = set(map(group, unknown))
        return {root: values for root, values in stores.items() if root not in mixed}

    def _small_move(self, stmt: Stmt) -> tuple[Atom, Interval] | None:
        """An addition of a small step, or of one for each trip of a loop that began since."""
        move = self._addition(stmt)
        if not move and stmt.op == Prim("add"):
            start, trips, size = *stmt.args, 1
            scaled = self.defs.get(trips)
            if scaled and scaled.op == Prim("mul") and isinstance(scaled.args[1], Const):
                trips, size = scaled.args[0], scaled.args[1].value
            is_index = self._sources.get(trips) == (ZERO,)
            if is_index and self._ages.get(start, -1) < self._ages[trips]:
                move = start, (size, size)
        return move if move and max(map(abs, move[1])) <= _SMALL_STEP else None

    @cached_property
    def _ages(self) -> dict[Atom, int]:
        """Names from before a loop have lower numbers than its parameters, and no others do."""
        return {
            var: age
            for age, stmt in enumerate(self._stmts)
            for var in (*stmt.results, *(param for block in stmt.blocks for param in block.params))
        }

    @cached_property
    def _sources(self) -> dict[Atom, tuple[Atom, ...]]:
        """Where the loops' indices, state and results come from.

        State that only counts the trips has no source, since it may be found without making them.
        """
        sources: dict[Atom, tuple[Atom, ...]] = {}
        for loop in (stmt for stmt in self._stmts if stmt.op == Loop()):
            body = loop.blocks[0]
            sources[body.params[0]] = (ZERO,)
            runs_out = body.results[0] is TRUE and loop.args[0] is not FOREVER
            state = zip(loop.results, body.params[1:], loop.args[1:], body.results[1:])
            for result, param, first, following in state:
                step = self.between(param, following) if runs_out and param.type is I64 else None
                only_counts = step and step[0] == step[1] != 0
                sources[result] = sources[param] = () if only_counts else (first, following)
        return sources


def alternatives(atom: Atom, stmt: Stmt) -> Sequence[Atom]:
    """The atoms of which `atom` is one, if its statement only chooses among them."""
    if isinstance(stmt.op, If):
        return [arm.results[stmt.results.index(atom)] for arm in stmt.blocks]
    if isinstance(stmt.op, Prim) and stmt.op.name in ("select", "length"):
        return stmt.args[-2:]
    return ()
