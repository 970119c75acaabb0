"""The language as numbers, and how to spell it.

A *form* is a line without its numbers, such as `if vV % M < N:`. There are about eighty, so a
`Line` names its form by position, and whatever depends only on the form is a table.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from serrate.cfg import blocks

LARGEST_NUMBER = 2**31 - 1
VARIABLES = 10

ASSIGNMENTS = ("=", "+=", "-=", "*=", "//=")
COMPARISONS = ("<", "<=", ">", ">=")
# What a line computes, in the order of the two tuples above.
SET, ADD, SUBTRACT, MULTIPLY, DIVIDE, LESS, AT_MOST, GREATER, AT_LEAST, NOTHING = range(10)


class Line(NamedTuple):
    level: int
    form: int
    variable: int = 0  # V in a template
    modulus: int = 0  # M
    operand: int = 0  # N


class Form(NamedTuple):
    role: int  # in the graph
    op: int = NOTHING
    has_modulus: bool = False
    reads_variable: bool = False  # the operand is a variable's number
    is_assertion: bool = False


class _Entry(NamedTuple):
    template: str
    name: str  # of its op, for the simple encoder
    form: Form
    traced: str = ""  # its template in a trace, where that is another


def _entries() -> Iterator[_Entry]:
    for op, symbol in enumerate(ASSIGNMENTS):
        yield _Entry(f"vV {symbol} N", symbol, Form(blocks.PLAIN, op))
        yield _Entry(f"vV {symbol} vN", symbol, Form(blocks.PLAIN, op, reads_variable=True))
    yield _Entry("_ = 0", "_", Form(blocks.PLAIN))
    yield _Entry("else:", "else", Form(blocks.ELSE))
    yield _Entry("pass", "pass", Form(blocks.PASS))
    yield _Entry("break", "break", Form(blocks.BREAK))
    yield _Entry("continue", "continue", Form(blocks.CONTINUE))
    for op, symbol in enumerate(COMPARISONS, LESS):
        for left, bracketed, mark in [("vV", "vV", ""), ("vV % M", "(vV % M)", " %")]:
            test, traced, name = f"{left} {symbol} N", f"({bracketed} {symbol} N)", symbol + mark
            form = Form(blocks.PLAIN, op, has_modulus=bool(mark))
            yield _Entry(f"if {test}:", f"if {name}", form._replace(role=blocks.IF), traced)
            yield _Entry(
                f"while {test}:", f"while {name}", form._replace(role=blocks.WHILE), traced
            )
            yield _Entry(traced, name, form)
            assertion = form._replace(is_assertion=True)
            yield _Entry(f"assert {test}", "assert", assertion, f"assert {traced}")
            yield _Entry(f"assert {traced}", "assert", assertion)


_ENTRIES = list(_entries())
FORMS = [entry.form for entry in _ENTRIES]
OP_NAMES = [entry.name for entry in _ENTRIES]
FORM_OF = {entry.template: number for number, entry in enumerate(_ENTRIES)}
HIDDEN = FORM_OF["_ = 0"]

_TRACED = [FORM_OF[entry.traced or entry.template] for entry in _ENTRIES]
_TEMPLATES = [list(entry.template.encode()) for entry in _ENTRIES]
_V, _M, _N, _SPACE, _NEWLINE, _ZERO = b"VMN \n0"


def as_traced(lines: Sequence[Line]) -> list[Line]:
    """The lines as a trace shows them: with no indentation, and tests in brackets."""
    return [
        Line(0, _TRACED[line.form], line.variable, line.modulus, line.operand) for line in lines
    ]


def write_number(number: int, text: list[int]) -> None:
    place = 1
    while place * 10 <= number:
        place *= 10
    while place > 1:
        text.append(_ZERO + number // place)
        number, place = number % place, place // 10
    text.append(_ZERO + number)


def write_line(line: Line, text: list[int]) -> None:
    """Add the line's character codes to `text`."""
    for _ in range(2 * line.level):
        text.append(_SPACE)
    for code in _TEMPLATES[line.form]:
        if code in (_V, _M, _N):
            number = line.variable if code == _V else line.modulus if code == _M else line.operand
            write_number(number, text)
        else:
            text.append(code)


def spell(lines: Sequence[Line]) -> list[int]:
    """The character codes of a program's source."""
    text: list[int] = []
    for line in lines:
        if text:
            text.append(_NEWLINE)
        write_line(line, text)
    return text
