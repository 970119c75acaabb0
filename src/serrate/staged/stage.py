"""The state of one staging: the IR so far, the slots, and how the program can fail."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple, NoReturn

from serrate.errors import Position
from serrate.ir.builder import Builder, Operand, Scope
from serrate.ir.nodes import Atom, Prim, Var
from serrate.staged.interface import Frontend
from serrate.staged.state import State


class Failure(NamedTuple):
    """An exception that a check can raise. The message is formatted with the check's details."""

    exception: type[BaseException]
    message: str
    types: tuple[Any, ...]
    where: Position | None
    names_row: bool  # whether the row comes after the details


class Signal(Exception):
    """Unwinds the staging of some code. It is no error, and never reaches the user."""


class Restage(Signal):
    """Something was learned that the code staged so far assumed otherwise."""


@dataclass
class Lessons:
    """What earlier attempts at staging the same call found out."""

    marks: set[Hashable] = field(default_factory=set)
    # What all the attempts have cost so far, and the size of each of the user's functions.
    branches: int = 0
    source_sizes: dict[Hashable, int] = field(default_factory=dict)

    def learn(self, *marks: Hashable) -> NoReturn:
        assert not self.marks.issuperset(marks), "staging learned the same thing twice"
        self.marks.update(marks)
        raise Restage


class Boxing(IntEnum):
    """Which of the objects that a loop carries are kept in arenas. The cheapest comes first."""

    NONE = 0
    VARIABLES = 1  # those that variables name
    CONTENTS = 2  # also those inside tuples, lists and other objects


class LoopHistory:
    """The forms that a loop's state last settled at, and the same for the loops in its body."""

    def __init__(self) -> None:
        self.forms: dict[Any, Any] = {}
        self.boxing = Boxing.NONE
        self.inner: dict[Hashable, LoopHistory] = {}
        self.visits: Counter[Hashable] = Counter()  # in the current pass over the body

    def next_at(self, site: Hashable) -> LoopHistory:
        self.visits[site] += 1
        return self.inner.setdefault((site, self.visits[site]), LoopHistory())


class Stage(Builder):
    """Builds one function of the IR. That of a nested compiled function has a `caller`."""

    def __init__(self, frontend: Frontend, lessons: Lessons, caller: Stage | None = None) -> None:
        super().__init__()
        self.frontend, self.lessons = frontend, lessons
        self.outermost: Stage = caller.outermost if caller else self
        self.failures: list[Failure] = caller.failures if caller else []
        self.host_numbers: Iterator[int] = caller.host_numbers if caller else itertools.count()
        self.state = State()
        self.row: Atom | None = None  # the outermost row being worked on, for error messages
        self.equal: dict[Atom, Atom] = {}  # input lengths that were found equal to others
        self.node: object = None
        self.copies = 1  # how many times the loops around here have been unrolled
        # The rest belongs to `control`.
        self.pending: list[Any] = []
        self.handlers: list[Any] = []
        self.handling: Any = None  # the exception that a bare `raise` would raise
        self.predicate: Atom | None = None
        self.floor = 0  # what was born before this is shared by the iterations of a map
        self.arenas: dict[Hashable, Any] = {}
        self.history: LoopHistory | None = None
        self.call_site: Hashable = None  # the latest call, and those that are under way
        self.call_sites: tuple[Hashable, ...] = ()

    def at_top(self, emit: Callable[[], Atom]) -> Atom:
        """Emit arithmetic on the inputs where every later statement can see it."""
        with changed(self, scopes=self.scopes[:1], table={}):
            return emit()

    @contextmanager
    def outside_everything(self) -> Iterator[None]:
        """Stage work on the inputs alone where every later statement can see it."""
        context: dict[str, Any] = {
            "row": None,
            "handlers": [],
            "predicate": None,
            "history": None,
            "pending": [],
        }
        with staging(self), changed(self, scopes=self.scopes[:1], table={}, **context):
            yield

    @contextmanager
    def back_in(self, scope: Scope) -> Iterator[None]:
        """Stage in an enclosing scope, before the branch or loop that is under way there."""
        depth = self.scopes.index(scope) + 1 if scope in self.scopes else len(self.scopes)
        inner = (key for each in self.scopes[depth:] for key in each.shared)
        hidden = {key: self.table.pop(key) for key in inner if key in self.table}
        with changed(self, scopes=self.scopes[:depth]):
            yield
        self.table |= hidden

    @contextmanager
    def rewording_failures(self, change: Callable[[str], str]) -> Iterator[None]:
        """Change the messages of the failures that are staged meanwhile."""
        start = len(self.failures)
        try:
            yield
        finally:
            self.failures[start:] = [
                each._replace(message=change(each.message)) for each in self.failures[start:]
            ]

    def select(self, condition: Atom, a: Operand, b: Operand) -> Atom:
        """What a union's constant case gives needs no choice, if its other case gives that too."""
        if isinstance(b, Var) and self._with_constants(b, condition, True) is a:
            return b
        if isinstance(a, Var) and self._with_constants(a, condition, False) is b:
            return a
        return super().select(condition, a, b)

    def _with_constants(self, result: Var, condition: Atom, holds: bool) -> Atom:
        """`result` where `condition` is `holds`, given the constant cases of its operands."""

        def there(atom: Atom) -> Atom:
            guard, known = self.table.get(("constant where", atom), (None, atom))
            is_implied = guard and guard is (condition if holds else self.negate(condition))
            return known if is_implied else atom

        stmt = self.defs.get(result)
        if there(result) is not result or not (stmt and isinstance(stmt.op, Prim)):
            return there(result)
        args = tuple(map(there, stmt.args))
        return result if args == stmt.args else self.pure(stmt.op, args, result.type)

    def store(self, buffer: Atom, index: Atom, value: Atom) -> None:
        assert self.predicate is None, "a case that may not be the live one is being written"
        super().store(buffer, index, value)

    @property
    def site(self) -> Hashable:
        """The place being staged: in the user's code, and in any library code under it."""
        return self.where, self.node

    def has_learned(self, what: str) -> bool:
        """Whether an earlier attempt marked the current place in the source with `what`."""
        return (what, self.site) in self.lessons.marks


_current: ContextVar[Stage] = ContextVar("stage")
current: Callable[[], Stage] = _current.get


@contextmanager
def staging(stage: Stage) -> Iterator[Stage]:
    token = _current.set(stage)
    try:
        yield stage
    finally:
        _current.reset(token)


@contextmanager
def changed(target: object, **fields: Any) -> Iterator[None]:
    """Set attributes for the length of a `with` block."""
    before = {name: getattr(target, name) for name in fields}
    vars(target).update(fields)
    try:
        yield
    finally:
        vars(target).update(before)


def types_of(atoms: Sequence[Atom]) -> list[Any]:
    return [atom.type for atom in atoms]
