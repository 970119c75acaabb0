"""Exceptions as values, and the text in them. Numbers in the text are filled in if it is raised."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

from serrate.errors import MOST_DETAILS
from serrate.frontend.natives import evaluate, is_plain
from serrate.frontend.operators import plain
from serrate.ir.nodes import FALSE, Atom
from serrate.staged.control import Caught, check, fail, narrow, plain_text, split
from serrate.staged.numbers import to_float, type_name
from serrate.staged.stage import changed, current
from serrate.staged.values import Composite, Num, Value, cases_of, is_number


@dataclass(eq=False)
class Message(Composite):
    """A format string whose fields are `details`. With an `exception`, that exception."""

    template: str
    details: tuple[Atom, ...] = ()
    exception: type[BaseException] | None = None

    @property
    def cls(self) -> type:
        return self.exception or str

    def kind(self) -> object:
        return Message, self.template, self.exception, *(atom.type for atom in self.details)

    def parts(self) -> Sequence[Atom]:
        return self.details

    def with_parts(self, parts: Sequence[Atom]) -> Message:
        return Message(self.template, tuple(parts), self.exception)


def formatted(value: Value, conversion: str = "", spec: str = "") -> Value:
    """One field of an f-string."""
    value = plain(narrow(value))
    if is_plain(value):
        return evaluate(f"{{{conversion}:{{}}}}".replace("{}", plain_text(spec)).format, value)
    if isinstance(value, Message):
        return Message(value.template, value.details)
    if all(map(is_number, cases_of(value))):
        atom = value.atom if isinstance(value, Num) else to_float(value)
        return Message(f"{{:{plain_text(spec)}}}", (atom,))
    return Message(f"<{type_name(cases_of(value)[0])}>")


def joined(pieces: Sequence[Value]) -> Value:
    if all(isinstance(piece, str) for piece in pieces):
        return "".join(pieces)
    template = ""
    details: list[Atom] = []
    for piece in pieces:
        fits = isinstance(piece, Message) and len(details) + len(piece.details) < MOST_DETAILS
        template += (
            piece.template if fits else plain_text(piece) if isinstance(piece, str) else "..."
        )
        details += piece.details if fits else ()
    return Message(template, tuple(details))


def new_exception(cls: type[BaseException], args: Sequence[Value]) -> Message:
    pieces = [piece for arg in args for piece in (", ", formatted(arg))][1:]
    text = joined([Message(""), *pieces])
    return Message(text.template, text.details, cls)


def throw(value: Value) -> NoReturn:
    def one(case: Value) -> None:
        if isinstance(case, type) and issubclass(case, BaseException):
            fail(case, "")
        if isinstance(case, Caught):
            with changed(current(), where=case.failure.where):
                check(FALSE, case.failure.exception, case.failure.message, *case.details)
        if not (isinstance(case, Message) and case.exception):
            fail(TypeError, "exceptions must derive from BaseException")
        check(FALSE, case.exception, case.template, *case.details)

    split(one, value)
    raise AssertionError("raising did not end the path")
