"""Range analysis: proves comparisons of int64s, which clears bounds and overflow checks.

An integer is read as a *sum*, `constant + coefficient * term + ...`, over terms that are not
looked into. Branches, checks and loops give *facts*, each a sum known not to be negative, filed
as a bound on its newest term. To prove a sum not negative, replace its newest term by each
bound in turn, until plain intervals settle it.

Arithmetic wraps, so an addition is read as a sum only where it is shown not to.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from serrate.ir.nodes import (
    FALSE,
    FOREVER,
    TRUE,
    ZERO,
    Atom,
    Block,
    Const,
    If,
    Load,
    Loop,
    Map,
    Op,
    Prim,
    Span,
    Stmt,
    Var,
    const,
    element,
    map_outputs,
    walk,
)
from serrate.ir.types import I64, MAX_LENGTH, Type
from serrate.passes.rewrite import Rewriter, Rules
from serrate.passes.steps import INTERVALS, REACH, Drift, Interval, Steps, alternatives, product

_LOOK_DEPTH, _PROOF_DEPTH, _BOUNDS_TRIED = 16, 5, 4  # these keep each question's cost constant
_FEW_TRIPS = 4096
_MOST_TRIPS = 1 << 61  # centuries


class Sum(NamedTuple):
    terms: Mapping[Atom, int]
    constant: int = 0

    def plus(self, other: Sum | int, times: int = 1) -> Sum:
        if isinstance(other, int):
            return Sum(self.terms, self.constant + other * times)
        terms = dict(self.terms)
        for term, coefficient in other.terms.items():
            if total := terms.pop(term, 0) + coefficient * times:
                terms[term] = total
        return Sum(terms, self.constant + other.constant * times)

    def minus(self, other: Sum | int) -> Sum:
        return self.plus(other, -1)

    def without(self, term: Atom) -> Sum:
        return Sum({t: c for t, c in self.terms.items() if t is not term}, self.constant)


NOTHING = Sum({})


class Reach(NamedTuple):
    """Where a loop can take an integer, and whether it may go below or above its first value."""

    ends: Interval
    falls: bool
    rises: bool


class Ranges(Rewriter):
    """A rewriter that folds whatever the facts in scope decide."""

    def __init__(self, rules: Rules | None = None) -> None:
        super().__init__(rules)
        self.ages: dict[Atom, int] = {}
        self._reaches: dict[Atom, Reach] = {}  # of the state and results of loops
        self._nesting = 0  # how many definitions the present question is looking into

    def append(self, stmt: Stmt, depth: int = -1) -> tuple[Var, ...]:
        for result in stmt.results:
            self.ages[result] = len(self.ages)
        if stmt.op == Loop():
            for result, param, first in zip(stmt.results, stmt.blocks[0].params[1:], stmt.args[1:]):
                if param in self._reaches:
                    self._note_reach(result, first, self._reaches[param])
        return super().append(stmt, depth)

    def _newest(self, total: Sum) -> Atom:
        return max(total.terms, key=lambda term: self.ages.get(term, -1))

    # ---- Reading integers ----

    def sum_of(self, atom: Atom) -> Sum:
        if isinstance(atom, Const):
            return Sum({}, atom.value)
        found: Sum | None = self.table.get(("sum", atom))
        if found is None:
            name, args = self.prim_of(atom)
            if atom.type is I64 and self._nesting < _LOOK_DEPTH:
                self._nesting += 1
                exact = self._exact(name, args)
                if exact is not None and (("exact", name, args) in self.table or self._fits(exact)):
                    found = exact
                self._nesting -= 1
            found = found or Sum({atom: 1})
            self.remember(("sum", atom), found)
        return found

    def _exact(self, name: str, args: Sequence[Atom]) -> Sum | None:
        """The op's value if it did not wrap."""
        if name in ("add", "sub"):
            return self.sum_of(args[0]).plus(self.sum_of(args[1]), 1 if name == "add" else -1)
        if name == "mul" and isinstance(args[1], Const):
            return NOTHING.plus(self.sum_of(args[0]), args[1].value)
        return NOTHING.minus(self.sum_of(args[0])) if name == "neg" else None

    def _fits(self, total: Sum) -> bool:
        return self.proves(total.minus(I64.low)) and self.proves(Sum({}, I64.high).minus(total))

    def interval(self, atom: Atom) -> Interval:
        return self._sum_interval(self.sum_of(atom))

    def _sum_interval(self, total: Sum) -> Interval:
        low = high = total.constant
        for term, coefficient in total.terms.items():
            ends = self._term_interval(term)
            low += coefficient * ends[coefficient < 0]
            high += coefficient * ends[coefficient > 0]
        return low, high

    def _term_interval(self, term: Atom) -> Interval:
        found: Interval | None = self.table.get(("interval", term))
        if found is None:
            type_ = element(term)
            low, high = type_.low, type_.high
            if self._nesting >= _LOOK_DEPTH:
                return low, high
            self._nesting += 1
            defined = self._defined_interval(term)
            if defined and low <= defined[0] <= defined[1] <= high:  # or else it may wrap
                low, high = defined
            for bound in self._bounds(term, True):
                low = max(low, self._sum_interval(bound)[0])
            for bound in self._bounds(term, False):
                high = min(high, self._sum_interval(bound)[1])
            self._nesting -= 1
            self.remember(("interval", term), found := (low, high))
        return found

    def _defined_interval(self, term: Atom) -> Interval | None:
        if self._is_length(term):
            return 0, MAX_LENGTH
        if term in self._reaches:
            return self._reaches[term].ends
        if (stmt := self.defs.get(term)) and isinstance(stmt.op, If):
            return _hull([self.interval(case) for case in alternatives(term, stmt)])
        name, args = self.prim_of(term)
        if name not in INTERVALS or element(args[-1]).is_float:
            return None
        ends = [self.interval(arg) for arg in args[-2:]]
        return INTERVALS[name](*ends[0], *ends[-1])

    def _is_length(self, term: Atom) -> bool:
        stmt = self.defs.get(term)
        if stmt and isinstance(stmt.op, Map) and isinstance(term, Var):
            return map_outputs(stmt)[term].kind == "count"
        return self.prim_of(term)[0] == "length" or bool(stmt and isinstance(stmt.op, Span))

    # ---- Facts ----

    def _bounds(self, term: Atom, lower: bool) -> Iterator[Sum]:
        for scope_depth in range(len(self.scopes), 0, -1):
            yield from self.table.get(("bounds", term, lower, scope_depth), ())[-_BOUNDS_TRIED:]
        name, args = self.prim_of(term)
        if term.type is not I64:
            return
        if name == "length":
            yield self.sum_of(args[0])
        elif name == ("max" if lower else "min"):
            yield from map(self.sum_of, args)
        elif name == "mod" and self.interval(args[1])[0] > 0:
            yield NOTHING if lower else self.sum_of(args[1]).minus(1)

    def note(self, fact: Sum) -> None:
        """For the rest of the scope, `fact` is not negative."""
        if fact.terms and abs(coefficient := fact.terms[term := self._newest(fact)]) == 1:
            key = ("bounds", term, coefficient > 0, len(self.scopes))
            self.remember(key, [])
            self.table[key].append(NOTHING.plus(fact.without(term), -coefficient))

    def learn(self, condition: Atom, holds: bool) -> None:
        name, args = self.prim_of(condition)
        if not args or args[0].type is not I64:
            return
        if name == "cast":
            name, args = "ne", (args[0], ZERO)
        if name.endswith("_overflows") and not holds:
            self.remember(("exact", name[:3], args), True)
        if name not in ("lt", "le", "eq", "ne", "in_range"):
            return
        gap = self.sum_of(args[1]).minus(self.sum_of(args[0]))
        flipped = NOTHING.minus(gap)
        if name in ("lt", "le"):
            self.note(gap.minus(name == "lt") if holds else flipped.minus(name == "le"))
        elif name == "in_range":
            if holds:
                self.note(gap.minus(1))
                self.note(self.sum_of(args[0]))
        elif holds == (name == "eq"):
            self.note(gap)
            self.note(flipped)
        else:
            for side in [side for side in (gap, flipped) if self.proves(side)]:
                self.note(side.minus(1))

    def enter(self, stmt: Stmt, args: Sequence[Atom], block: Block, params: Sequence[Var]) -> None:
        if isinstance(stmt.op, If):
            return
        for param in params:
            self.ages[param] = len(self.ages)
        index = Sum({params[0]: 1})
        count = Sum({}, _MOST_TRIPS) if args[0] is FOREVER else self.sum_of(args[0])
        self.note(index)
        self.note(count.minus(index).minus(1))
        if isinstance(stmt.op, Map) and tuple(params) == block.params:
            self._note_tallies(stmt)
        if stmt.op != Loop() or not any(param.type is I64 for param in params[1:]):
            return
        steps = Steps(replace(stmt, args=tuple(args)))
        for position, (first, param) in enumerate(zip(args[1:], params[1:]), 1):
            drift = steps.drift(block.params[position]) if param.type is I64 else None
            if reach := self._reach(drift, first):
                self._note_reach(param, first, reach)
            if step := steps.of_state(position):
                least, most = (self.sum_of(first).plus(index, size) for size in step)
                if self._fits(least) and self._fits(most):
                    self.note(Sum({param: 1}).minus(least))
                    self.note(most.minus(Sum({param: 1})))

    def _note_tallies(self, rows: Stmt) -> None:
        """Bound the counts that an outermost map keeps in lists of its own, if they are checked."""
        if sum(scope.repeats for scope in self.scopes) > 1:
            return
        checked = [s.args[0] for s in walk(rows.blocks[0]) if s.op == Prim("add_overflows")]
        steps = Steps(rows) if checked else None
        for atom in checked:
            is_loaded = steps and atom in steps.defs and isinstance(steps.defs[atom].op, Load)
            if steps and is_loaded and (reach := self._reach(steps.drift(atom), atom)):
                self._reaches[atom] = reach

    def _reach(self, drift: Drift | None, first: Atom) -> Reach | None:
        if drift is None:
            return None
        low, high = _hull([s if isinstance(s, tuple) else self.interval(s) for s in drift.starts])
        low, high = low - REACH * drift.falls, high + REACH * drift.rises
        if low < I64.low or high > I64.high:
            return None
        is_reset = drift.starts != [first]
        return Reach((low, high), drift.falls or is_reset, drift.rises or is_reset)

    def _note_reach(self, state: Var, first: Atom, reach: Reach) -> None:
        self._reaches[state] = reach
        if reach.falls != reach.rises and not isinstance(first, Const):
            gap = Sum({state: 1}).minus(self.sum_of(first))
            self.note(gap if reach.rises else NOTHING.minus(gap))

    def proves(self, total: Sum, depth: int = _PROOF_DEPTH) -> bool:
        """Whether `total` is certainly not negative."""
        low, high = self._sum_interval(total)
        if low >= 0 or high < 0 or not depth:
            return low >= 0
        term = self._newest(total)
        coefficient, rest = total.terms[term], total.without(term)
        for bound in islice(self._bounds(term, coefficient > 0), _BOUNDS_TRIED):
            if self.proves(rest.plus(bound, coefficient), depth - 1):
                return True
        name, args = self.prim_of(term)
        if name in ("min", "max", "select") and term.type is I64:
            cases = (rest.plus(self.sum_of(arg), coefficient) for arg in args[-2:])
            if all(self.proves(case, depth - 1) for case in cases):
                return True
        end = self._term_interval(term)[coefficient < 0]
        return bool(rest.terms) and self.proves(rest.plus(end, coefficient), depth - 1)

    # ---- Folding ----

    def pure(self, op: Op, args: tuple[Atom, ...], type_: Type, name: Var | None = None) -> Atom:
        if isinstance(op, Prim) and args[0].type is I64:
            decided = self._decide(op.name, args)
            if decided is not None:
                return decided
        return super().pure(op, args, type_, name)

    def _decide(self, name: str, args: tuple[Atom, ...]) -> Atom | None:
        if name in ("abs", "length"):
            low, high = self.interval(args[0])
            return args[0] if low >= 0 and (name == "abs" or high <= MAX_LENGTH) else None
        if name == "sub":
            gap = self.sum_of(args[0]).minus(self.sum_of(args[1]))
            return None if gap.terms else const(gap.constant)
        if name == "shr" and (shifted := self.prim_of(args[0]))[0] == "shl":
            x, count = shifted[1]
            ends = INTERVALS["shl"](*self.interval(x), *self.interval(count))
            loses_nothing = ends and I64.low <= ends[0] and ends[1] <= I64.high
            return x if count is args[1] and loses_nothing else None
        if name.endswith("_overflows"):
            exact = self._exact(name[:3], args)
            if exact is not None:
                return FALSE if self._fits(exact) else None
            low, high = product(*self.interval(args[0]), *self.interval(args[1]))
            return FALSE if I64.low <= low and high <= I64.high else None
        if name not in ("lt", "le", "eq", "ne", "min", "max", "in_range"):
            return None
        gap = self.sum_of(args[1]).minus(self.sum_of(args[0]))
        flipped = NOTHING.minus(gap)
        if name == "in_range":
            return TRUE if self.proves(self.sum_of(args[0])) and self.proves(gap.minus(1)) else None
        if name in ("lt", "le"):
            if self.proves(gap.minus(name == "lt")):
                return TRUE
            return FALSE if self.proves(flipped.minus(name == "le")) else None
        if name in ("min", "max"):
            if self.proves(gap):
                return args[name == "max"]
            return args[name == "min"] if self.proves(flipped) else None
        if gap == NOTHING:
            return TRUE if name == "eq" else FALSE
        if self.proves(gap.minus(1)) or self.proves(flipped.minus(1)):
            return FALSE if name == "eq" else TRUE
        return None

    def is_modest(self, count: Atom) -> bool:
        """Whether scratch for `count` trips is small, or in proportion to data already held."""
        fits = self.interval(count)[1] <= 4 * MAX_LENGTH
        return fits and self._follows_data(self.sum_of(count), _PROOF_DEPTH)

    def _follows_data(self, total: Sum, depth: int) -> bool:
        """Whether `total` is at most a sum of lengths and small numbers."""
        if self._sum_interval(total)[1] <= _FEW_TRIPS:
            return True

        def follows(term: Atom, coefficient: int) -> bool:
            if coefficient < 0:
                return self._term_interval(term)[0] >= -_FEW_TRIPS
            name, args = self.prim_of(term)
            if name in ("max", "select"):
                return all(self._follows_data(self.sum_of(arg), depth - 1) for arg in args[-2:])
            if name in ("floordiv", "shr") and self.interval(args[1])[0] > 0:
                return self._follows_data(self.sum_of(args[0]), depth - 1)
            bounds = islice(self._bounds(term, False), _BOUNDS_TRIED)
            return self._is_length(term) or any(self._follows_data(b, depth - 1) for b in bounds)

        is_near = depth > 0 and total.constant <= _FEW_TRIPS
        return is_near and all(follows(*item) for item in total.terms.items())


def _hull(intervals: Sequence[Interval]) -> Interval:
    return min(low for low, _ in intervals), max(high for _, high in intervals)
