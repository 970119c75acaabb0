"""Exceptions as values, and the text in them. Numbers in the text are filled in if it is raised."""

from __future__ import annotations

import ast
import itertools
import re
import string
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

from serrate.errors import MOST_DETAILS
from serrate.frontend import objects
from serrate.frontend.attempt import current_attempt
from serrate.frontend.natives import METHODS, call, evaluate, is_plain, method_of, plain
from serrate.ir.nodes import FALSE, Atom
from serrate.staged.control import Caught, check, fail, narrow, plain_text, split
from serrate.staged.numbers import to_float, type_name
from serrate.staged.stage import changed, current
from serrate.staged.values import Composite, Num, Value, cases_of, is_number, number

_PERCENT_FIELD = re.compile(r"%([%srdi]|\.\d+[efg]|[efg])")


@dataclass(eq=False)
class Message(Composite):
    """A format string whose fields are `details`. With an `exception`, that exception."""

    template: str
    details: tuple[Atom, ...] = ()
    exception: type[BaseException] | None = None
    is_exact: bool = False  # whether all its fields are plain integers, so that it can be a string

    @property
    def cls(self) -> type:
        return self.exception or str

    def kind(self) -> object:
        return (
            Message,
            self.template,
            self.exception,
            self.is_exact,
            *(atom.type for atom in self.details),
        )

    def parts(self) -> Sequence[Atom]:
        return self.details

    def with_parts(self, parts: Sequence[Atom]) -> Message:
        return Message(self.template, tuple(parts), self.exception, self.is_exact)

    def pieces(self) -> tuple[Value, ...]:
        """The strings that an exact message is made of."""
        if not self.is_exact:
            objects.refuse(self, "This")
        digits = [call(METHODS[int, "__format__"], number(atom)) for atom in self.details]
        return tuple(
            piece
            for literal, field, _, _ in string.Formatter().parse(self.template)
            for piece in ([literal] if field is None else [literal, digits.pop(0)])
        )


def _is_string(value: Value) -> bool:
    return getattr(value, "cls", None) is str and getattr(value, "is_exact", True)


def formatted(value: Value, conversion: str = "", spec: str = "") -> Value:
    """One field of an f-string."""
    value = plain(narrow(value))
    if is_plain(value):
        return evaluate(f"{{{conversion}:{{}}}}".replace("{}", plain_text(spec)).format, value)
    is_as_is = not spec and conversion in ("", "!s")
    if isinstance(value, Message):
        return Message(value.template, value.details, None, is_as_is and value.is_exact)
    if is_as_is and all(isinstance(c, str | None) or _is_string(c) for c in cases_of(value)):
        may_be_none = any(case is None for case in cases_of(value))
        return split(lambda case: "None" if case is None else case, value) if may_be_none else value
    if all(map(is_number, cases_of(value))):
        atom = value.atom if isinstance(value, Num) else to_float(value)
        is_exact = is_as_is and isinstance(value, Num) and value.type.is_integer
        return Message(f"{{:{plain_text(spec)}}}", (atom,), None, is_exact)
    return Message(f"<{type_name(cases_of(value)[0])}>")


def joined(pieces: Sequence[Value]) -> Value:
    if all(isinstance(piece, str) for piece in pieces):
        return "".join(pieces)
    is_exact = all(getattr(piece, "is_exact", True) for piece in pieces)
    is_message = isinstance(current_attempt().statement, ast.Raise)
    if (
        is_exact
        and not is_message
        and not all(isinstance(piece, str | Message) for piece in pieces)
    ):
        spelled = [
            p for each in pieces for p in (each.pieces() if isinstance(each, Message) else [each])
        ]
        return call(METHODS[str, "join"], "", tuple(spelled))
    template = ""
    details: list[Atom] = []
    for piece in pieces:
        fits = isinstance(piece, Message) and len(details) + len(piece.details) < MOST_DETAILS
        template += (
            piece.template if fits else plain_text(piece) if isinstance(piece, str) else "..."
        )
        details += piece.details if fits else ()
        is_exact &= fits or isinstance(piece, str)
    return Message(template, tuple(details), None, is_exact)


def interpolated(template: str, args: Sequence[Value], kwargs: dict[str, Value]) -> Value:
    """`template.format(*args, **kwargs)`. A field that is more than a name is left inexact."""
    named = {str(k): value for k, value in enumerate(args)} | kwargs
    pieces, unnamed = [], map(str, itertools.count())
    parsed = evaluate(lambda: tuple(string.Formatter().parse(template)))
    for literal, field, spec, conversion in parsed:
        pieces.append(literal)
        if field is not None:
            value = named.get(field or next(unnamed), Message("..."))
            pieces.append(formatted(value, f"!{conversion}" if conversion else "", spec))
    return joined(pieces)


@method_of(str, name="__mod__")
def _percent_formatted(template: Value, values: Value) -> Value:
    """`template % values`, for a constant template with a field for each value."""
    values = values if isinstance(values, tuple) else (values,)
    parts = _PERCENT_FIELD.split(template) if isinstance(template, str) else ["%"]
    literals, fields = parts[::2], parts[1::2]
    if "%" in "".join(literals) or len(fields) - fields.count("%") != len(values):
        objects.refuse("", "`%`")
    given, pieces = iter(values), [literals[0]]
    for field, literal in zip(fields, literals[1:]):
        pieces += ["%" if field == "%" else _percent_field(field, next(given)), literal]
    return joined(pieces)


def _percent_field(field: str, value: Value) -> Value:
    if is_plain(known := plain(narrow(value))):
        return evaluate(str.__mod__, f"%{field}", (known,))
    if field in ("s", "r"):
        return formatted(value, f"!{field}")
    if not all(map(is_number, cases_of(value))):
        objects.refuse("", "`%`")
    return formatted(call(int, value)) if field in ("d", "i") else formatted(value, "", field)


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
