"""The patterns of `match`."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from functools import partial

from serrate.frontend import objects, operators, subscripts
from serrate.frontend.expressions import Expressions, unpack
from serrate.frontend.natives import call
from serrate.frontend.operators import truth
from serrate.ir.nodes import FALSE, TRUE, Atom
from serrate.staged import sequences
from serrate.staged.control import branch, split
from serrate.staged.stage import current
from serrate.staged.values import Value, number

Test = Callable[[], Atom]
_SELF_MATCHING = (bool, int, float, str, bytes, list, tuple, dict, set, frozenset)


def all_hold(first: Test, *rest: Test) -> Atom:
    """`and`: a test runs only if those before it hold."""
    holds = first()
    return (
        truth(branch(holds, lambda: number(all_hold(*rest), bool), lambda: False))
        if rest
        else holds
    )


def matches(e: Expressions, pattern: ast.pattern, subject: Value) -> Atom:
    """Whether `subject` fits the pattern. Names are bound only if all of it does."""
    captures: list[tuple[str, Value]] = []

    def bind() -> Atom:
        for name, value in captures:
            e.frame.set(name, value)
        return TRUE

    return _match(e, [(pattern, subject)], captures, bind)


def _match(
    e: Expressions,
    todo: Sequence[tuple[ast.pattern, Value]],
    captures: list[tuple[str, Value]],
    done: Test,
) -> Atom:
    """Match each pair in turn. What follows a test is staged inside it, where its values exist."""
    if not todo:
        return done()
    (pattern, subject), s = todo[0], current()

    def then(*more: tuple[ast.pattern, Value]) -> Atom:
        return _match(e, [*more, *todo[1:]], captures, done)

    if isinstance(pattern, ast.MatchValue):
        return all_hold(
            lambda: truth(operators.binary("eq", subject, e.value(pattern.value))), then
        )
    if isinstance(pattern, ast.MatchSingleton):
        return all_hold(lambda: operators.identical(subject, pattern.value), then)
    if isinstance(pattern, ast.MatchAs | ast.MatchStar):
        before, inner = len(captures), getattr(pattern, "pattern", None)
        captures += [(pattern.name, subject)] if pattern.name else []
        holds = then((inner, subject)) if inner else then()
        del captures[before:]
        return holds
    if isinstance(pattern, ast.MatchOr):
        fails = [
            lambda option=option: s.negate(then((option, subject))) for option in pattern.patterns
        ]
        return s.negate(all_hold(*fails))

    def by_kind(case: Value) -> Value:
        test, parts = _structure(e, pattern, case)
        return number(all_hold(lambda: test, lambda: then(*parts())), bool)

    return truth(split(by_kind, subject))


def _structure(
    e: Expressions, pattern: ast.pattern, value: Value
) -> tuple[Atom, Callable[[], Sequence[tuple[ast.pattern, Value]]]]:
    """Whether `value` has the pattern's shape, and then how to pair their parts."""
    s, cls = current(), objects.class_of(value)
    if isinstance(pattern, ast.MatchSequence):
        if not issubclass(cls, list | tuple):
            return FALSE, tuple
        inner = pattern.patterns
        stars = [k for k, each in enumerate(inner) if isinstance(each, ast.MatchStar)]
        fits = s.prim("le" if stars else "eq", len(inner) - len(stars), sequences.length(value))
        return fits, lambda: list(zip(inner, unpack(value, len(inner), *stars)))
    if isinstance(pattern, ast.MatchMapping):
        if pattern.rest:
            e.unsupported(pattern)
        if not issubclass(cls, dict):
            return FALSE, tuple
        keys = e.values(pattern.keys)
        present = all_hold(
            lambda: TRUE, *(partial(lambda k: truth(operators.contains(value, k)), k) for k in keys)
        )
        return present, lambda: [
            (p, subscripts.get_item(value, k)) for p, k in zip(pattern.patterns, keys)
        ]
    assert isinstance(pattern, ast.MatchClass)
    wanted = e.value(pattern.cls)
    names = [*getattr(wanted, "__match_args__", ())[: len(pattern.patterns)], *pattern.kwd_attrs]

    def parts() -> list[tuple[ast.pattern, Value]]:
        if wanted in _SELF_MATCHING:
            return [(each, value) for each in pattern.patterns]
        return [
            (p, objects.get_attribute(value, n))
            for p, n in zip([*pattern.patterns, *pattern.kwd_patterns], names)
        ]

    return truth(call(isinstance, value, wanted)), parts
