"""Control flow over staged values: unions, branches, jumps and failures.

`break`, `continue`, `return` and a caught exception are all *jumps* to a `Label`. The slot `JUMP`
says where the path is going: None while it runs on, and a union once that depends on data.

When only one arm of a branch runs on, the arm stays open, and whatever is staged next goes into
it. The *region* around the branch closes it. So code that follows a jump, even in the middle of
an expression, needs no guard of its own.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import NamedTuple, NoReturn

from serrate.errors import Limitation, Refusal
from serrate.ir.builder import Scope
from serrate.ir.nodes import FALSE, TRUE, Atom, Const, If, Var
from serrate.ir.types import Buffer
from serrate.staged import forms
from serrate.staged.stage import Failure, Lessons, Signal, changed, current, types_of
from serrate.staged.state import Changes
from serrate.staged.values import (
    DEAD,
    Composite,
    ExitSlot,
    Marker,
    Slot,
    Union,
    Value,
    cases_of,
    clock,
    is_number,
)

MOST_NESTING = 1000
_FREE_BRANCHES, _BRANCHES_A_NODE = 15_000, 30


class Label(Marker):
    """A place that jumps go to."""


class _Jump(ExitSlot):
    default = None


JUMP, _VALUE = _Jump(), Slot()


class Left(Signal):
    """The path being staged does not run on: it has jumped, or the program has failed."""


class Handler(NamedTuple):
    """An `except` clause. Without a label, it is outside a map and cannot be reached."""

    catches: tuple[type[BaseException], ...]
    label: Label | None
    caught: Slot


# Among the handlers, where a `StopIteration` that leaves a generator becomes a `RuntimeError`.
GENERATOR_EDGE = Handler((), None, Slot())


def may_catch() -> bool:
    return any(handler.label for handler in current().handlers)


# ---- Unions ----


def narrow(value: Value) -> Value:
    """`value` without the cases that are known not to hold here."""
    if not isinstance(value, Union):
        return value
    s = current()
    possible = [(s.known(g), case) for g, case in zip(value.guards, value.cases)]
    possible = [p for p in possible if p[0] is TRUE] or [p for p in possible if p[0] is not FALSE]
    if len(possible) > 1:
        return value if len(possible) == len(value.cases) else Union(*zip(*possible))
    return possible[0][1] if possible else value.cases[0]


def guard_of(value: Value, test: Callable[[Value], bool]) -> Atom:
    """The condition under which `value` is one of the cases that pass `test`."""
    passing = [test(case) for case in cases_of(value)]
    if all(passing) or not any(passing):
        return TRUE if passing[0] else FALSE
    guards: list[Atom] = [guard for guard, passes in zip(value.guards, passing) if passes]
    return reduce(current().either, guards)


def without(value: Value, test: Callable[[Value], bool]) -> Value:
    """`value`, where the cases that pass `test` have been ruled out."""
    if not isinstance(value, Union):
        return DEAD if test(value) else value
    left = [pair for pair in zip(value.guards, value.cases) if not test(pair[1])]
    return Union(*zip(*left)) if len(left) > 1 else left[0][1] if left else DEAD


def split(use: Callable[..., Value], *values: Value, pure: bool = False) -> Value:
    """`use(*values)` for each case of the values that are unions.

    If `use` is `pure` arithmetic, all cases of numbers are computed with no branch, so that
    what they have in common is computed once.
    """
    for k, value in enumerate(values):
        if isinstance(value, Union):

            def one(case: Value, k: int = k) -> Value:
                return split(use, *values[:k], case, *values[k + 1 :], pure=pure)

            flat = pure and all(is_number(case) for each in values for case in cases_of(each))
            return _each_case(narrow(value), one, _speculate if flat else branch)
    return use(*values)


def _each_case(value: Value, use: Callable[[Value], Value], fork: Callable[..., Value]) -> Value:
    if not isinstance(value, Union):
        return use(value)
    first = value.cases[0]
    rest = without(value, lambda case: case is first)
    return fork(value.guards[0], lambda: use(first), lambda: _each_case(rest, use, fork))


def _speculate(condition: Atom, then: Callable[[], Value], otherwise: Callable[[], Value]) -> Value:
    s = current()
    values = []
    for holds, arm in ((condition, then), (s.negate(condition), otherwise)):
        with changed(s, predicate=s.both(s.predicate or TRUE, holds)):
            try:
                values.append(arm())
            except _Impossible:
                values.append(DEAD)
    if values[0] is values[1] is DEAD:
        _abandon()
    return choose(condition, *values)


class _Impossible(Signal):
    """A case that is being computed with no branch always fails."""


def choose(condition: Atom, a: Value, b: Value) -> Value:
    """`a if condition else b`, for values that exist already."""
    s = current()
    condition = s.known(condition)
    if isinstance(condition, Const) or a is DEAD or b is DEAD:
        return a if b is DEAD or (a is not DEAD and condition is TRUE) else b
    form = forms.join(a, b, in_scope)
    if any(isinstance(type_, Buffer) for type_ in forms.hole_types(form)):
        return branch(condition, lambda: a, lambda: b)
    pairs = zip(forms.flatten(s, a, form), forms.flatten(s, b, form))
    return forms.rebuild(s, form, iter([s.select(condition, x, y) for x, y in pairs]))


def in_scope(var: Var) -> bool:
    s = current()
    return s.depth(var) < len(s.scopes)


# ---- Branches ----


class _Arm:
    def __init__(self, condition: Atom, holds: bool) -> None:
        self.condition, self.holds, self.scope = condition, holds, Scope()
        self.changes: Changes = {}
        self.birth = next(clock)

    def open(self) -> _Arm:
        s = current()
        if len(s.scopes) > MOST_NESTING:
            raise Refusal(
                f"Branches, loops and early exits are nested more than {MOST_NESTING} deep here.\n"
                "Replace the long chain of cases with a loop over a table."
            )
        if s.history:
            _count_branch(s.lessons)
        s.open(self.scope)
        s.assume(self.condition, self.holds)
        s.state.begin()
        s.state.update(self.changes)
        return self

    def close(self, value: Value, other: _Arm | None = None) -> _Arm:
        s = current()
        s.state[_VALUE] = value
        if s.state[JUMP] is not DEAD:
            theirs = other.changes if other and not other.is_dead else {}
            s.state.reconcile(lambda slot: theirs.get(slot, s.state.before(slot)))
            s.state.forget_temporaries(since=self.birth)
        self.changes = s.state.undo()
        s.close()
        return self

    def end(self, slot: Slot) -> Value:
        return DEAD if self.is_dead else self.changes.get(slot, current().state[slot])

    @property
    def is_dead(self) -> bool:
        return self.changes.get(JUMP) is DEAD

    @property
    def runs_on(self) -> bool:
        return any(case is None for case in cases_of(self.changes.get(JUMP)))


def _count_branch(lessons: Lessons) -> None:
    """Limit the work inside loops, where passes, unions and fresh attempts multiply it."""
    lessons.branches += 1
    excess = lessons.branches - _FREE_BRANCHES
    if excess > 0 and excess > _BRANCHES_A_NODE * sum(lessons.source_sizes.values()):
        raise Refusal(
            "The values in this loop can take too many forms for it to be compiled.\n"
            "Keep each container to one type of key and item, and give it fewer names."
        )


def branch(condition: Atom, then: Callable[[], Value], otherwise: Callable[[], Value]) -> Value:
    s = current()
    condition = s.known(condition)
    if isinstance(condition, Const):
        return (then if condition.value else otherwise)()
    with changed(s, predicate=s.predicate):
        first, second = _Arm(condition, True), _Arm(condition, False)
        first.open().close(_arm_region(then))
    if not first.runs_on:
        _go_on_in(second, first)
        return otherwise()
    second.open().close(_arm_region(otherwise), first)
    if second.runs_on:
        value = _merge(first, second)
    else:
        value = first.changes.pop(_VALUE, DEAD)
        _go_on_in(first, second)
    carry_on()
    return value


def _arm_region(body: Callable[[], Value]) -> Value:
    try:
        return region(body)
    except _Impossible:
        return DEAD


def _go_on_in(arm: _Arm, other: _Arm) -> None:
    """Stage what follows inside `arm`. If the other arm only fails, it need not be nested."""
    s = current()
    if not other.is_dead:
        s.pending.append((arm.open(), other))
        return
    blocks = [other.scope.block(), Scope().block()]
    s.emit(If(), [arm.condition], [], blocks if other.holds else blocks[::-1])
    s.assume(arm.condition, arm.holds)
    for stmt in arm.scope.stmts:
        s.append(stmt)
    s.state.update(arm.changes)


def _merge(*pair: _Arm) -> Value:
    s = current()
    arms = sorted(pair, key=lambda arm: not arm.holds)
    slots = {slot: None for arm in arms if not arm.is_dead for slot in arm.changes}
    merged = {slot: forms.join(*(arm.end(slot) for arm in arms), in_scope) for slot in slots}  # type: ignore[call-arg]
    blocks = []
    for arm in arms:
        with s.inside(arm.scope):
            s.assume(arm.condition, arm.holds)
            atoms = [a for slot, f in merged.items() for a in forms.flatten(s, arm.end(slot), f)]
        blocks.append(arm.scope.block(atoms))
    then, otherwise = (block.results for block in blocks)
    results: Sequence[Atom] = s.emit(If(), [arms[0].condition], types_of(then), blocks)
    # Guards of unions and jumps are mostly constants. As logic, later branches can decide them.
    results = [
        s.select(arms[0].condition, a, b) if _is_plain(a) and _is_plain(b) else result
        for result, a, b in zip(results, then, otherwise)
    ]
    atoms_left = iter(results)
    values = {slot: forms.rebuild(s, form, atoms_left) for slot, form in merged.items()}
    value = values.pop(_VALUE, DEAD)
    s.state.update({JUMP: DEAD} if all(arm.is_dead for arm in arms) else values)
    return value


def _is_plain(atom: Atom) -> bool:
    return not isinstance(atom.type, Buffer) and (isinstance(atom, Const) or in_scope(atom))


def region(body: Callable[[], Value]) -> Value:
    """Stage `body` and close the arms that it left open. Afterwards, `JUMP` may be anything."""
    s = current()
    mark, held = len(s.pending), len(s.state.held)
    try:
        value = body()
    except Left:
        value = DEAD
    del s.state.held[held:]
    while len(s.pending) > mark:
        arm, other = s.pending.pop()
        value = _merge(arm.close(value, other), other)
    return value


# ---- Jumps ----


def leave(label: Label) -> NoReturn:
    current().state[JUMP] = label
    raise Left


def land(label: Label) -> Atom:
    """The jumps to `label` arrive here. Returns the condition under which one did."""
    s = current()
    jump = s.state[JUMP]
    arrived = guard_of(jump, lambda case: case is label)
    if arrived is not FALSE:
        running = guard_of(jump, lambda case: case is None or case is label)
        others = without(jump, lambda case: case is None or case is label)
        guards = others.guards if isinstance(others, Union) else [s.negate(running)]
        s.state[JUMP] = (
            None if others is DEAD else Union([running, *guards], [None, *cases_of(others)])
        )
    return arrived


def carry_on() -> None:
    """Go on with the paths that have not jumped."""
    s = current()
    jump = s.state[JUMP]
    if jump is None:
        return
    jumps = without(jump, lambda case: case is None)

    def go(target: Value) -> None:
        s.state[JUMP] = target
        if target is not None:
            raise Left

    s.state[JUMP] = None
    branch(s.negate(guard_of(jump, lambda case: case is None)), lambda: go(jumps), lambda: None)


def block(label: Label, body: Callable[[], Value]) -> Atom:
    """Stage `body`, which may jump to its end. Returns the condition under which it did."""
    region(body)
    arrived = land(label)
    carry_on()
    return arrived


# ---- Failures ----


def check(ok: Atom, exception: type[BaseException], message: str, *details: Atom) -> None:
    """Unless `ok`, raise `exception`. `{0}` and so on in the message stand for the details."""
    s = current()
    ok = s.known(ok)
    if ok is TRUE:
        return
    is_certain = ok is FALSE
    if s.predicate is not None:
        ok = s.either(s.negate(s.predicate), ok)
    exception, handler = _handler_for(exception)
    failure = Failure(exception, message, tuple(types_of(details)), s.where, s.row is not None)
    if handler is None:
        s.failures.append(failure)
        s.check(ok, len(s.failures) - 1, [*details, *filter(None, [s.row])])
    elif handler.label is None:
        raise Refusal(
            f"The {exception.__name__} that this array operation may raise cannot be caught.\n"
            "Test for the problem before the operation, with `if`."
        )
    else:
        label = handler.label

        def throw() -> None:
            s.state[handler.caught] = Caught(failure, details)
            leave(label)

        branch(s.negate(ok), throw, lambda: None)
    if is_certain:
        _abandon()


def _handler_for(exception: type[BaseException]) -> tuple[type[BaseException], Handler | None]:
    for handler in reversed(current().handlers):
        if handler is GENERATOR_EDGE:
            exception = RuntimeError if issubclass(exception, StopIteration) else exception
        elif issubclass(exception, handler.catches) and not issubclass(exception, Limitation):
            return exception, handler
    return exception, None


def _abandon() -> NoReturn:
    s = current()
    if s.predicate is not None:
        raise _Impossible
    s.state[JUMP] = DEAD
    raise Left


def fail(exception: type[BaseException], message: str, *details: Atom) -> NoReturn:
    """Raise `exception` when the program gets here. Without details, the message is plain text."""
    check(FALSE, exception, message if details else plain_text(message), *details)
    raise AssertionError("a check that cannot hold did not end the path")


def plain_text(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


class Caught(Composite):
    """An exception that a handler has caught."""

    def __init__(self, failure: Failure, details: Sequence[Atom]) -> None:
        self.failure, self.details, self.cls = failure, details, failure.exception

    def kind(self) -> object:
        return self.failure

    def parts(self) -> Sequence[Atom]:
        return self.details

    def with_parts(self, parts: Sequence[Atom]) -> Caught:
        return Caught(self.failure, parts)


# ---- Ownership ----


def claim(birth: int, shared: str) -> None:
    """Refuse to change what the caller owns, or what the rows around here share."""
    if shared or birth < current().floor:
        raise SharedWrite(shared or "made outside the row function, so all rows share it")


class SharedWrite(Refusal):
    """The frontend names what was written, and adds the way out."""
