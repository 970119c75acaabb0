"""Reads source text into lines. Nothing is run, and Python's own parser is not involved."""

import re
from collections.abc import Callable

from serrate.cfg import blocks
from serrate.programs.language import FORM_OF, FORMS, HIDDEN, LARGEST_NUMBER, Line

MOST_LINES = 10_000
MOST_CHARACTERS = 2_000_000
_DEEPEST_LEVEL, _DEEPEST_LOOPS = 99, 20  # beyond these a program is not valid Python

_NUMBER = re.compile("0|[1-9][0-9]{0,9}")
# The templates of source lines, by what is left of them without their numbers.
_BY_SHAPE = {tuple(re.split("[VMN0]", text)): text for text in FORM_OF if "(" not in text}


def parse(source: str, objection: Callable[[Line], str | None]) -> list[Line]:
    """The lines of `source`. `objection` says why a line cannot be used, if it cannot."""
    if len(source) > MOST_CHARACTERS:
        raise ValueError(f"the source has more than {MOST_CHARACTERS:,} characters")
    texts = source.rstrip("\n").split("\n", MOST_LINES)
    if len(texts) > MOST_LINES:
        raise ValueError(f"line {len(texts)}: a program may have at most {MOST_LINES:,} lines")
    lines: list[Line] = []
    path: list[int] = []  # the roles of the previous line and of those that it is under
    for number, text in enumerate(texts, 1):
        try:
            line = _line(text)
            role = FORMS[line.form].role
            if problem := _misplacement(line.level, role, path, number) or objection(line):
                raise ValueError(problem)
        except ValueError as error:
            shown = repr(text[:80]) + "..." * (len(text) > 80)
            raise ValueError(f"line {number}: {shown} {error}") from None
        lines.append(line)
        path[line.level :] = [role]
    if _opens_block(path):
        raise ValueError(f"line {len(texts)}: {texts[-1]!r} has no body")
    return lines


def parse_pair(
    full: str, partial: str, objection: Callable[[Line], str | None]
) -> tuple[list[Line], list[Line]]:
    """The lines of a program, and of the same program with a line hidden."""
    whole, shown = parse(full, objection), parse(partial, objection)
    hidden = 0
    for number in range(max(len(whole), len(shown))):
        if whole[number : number + 1] != shown[number : number + 1]:
            hidden += 1
            is_in_both = number < min(len(whole), len(shown))
            if hidden > 1 or not is_in_both or shown[number] != Line(whole[number].level, HIDDEN):
                raise ValueError(
                    f"line {number + 1}: a partial program is the full one "
                    "with one line replaced by `_ = 0`"
                )
    return whole, shown


def _line(text: str) -> Line:
    code = text.lstrip(" ")
    template = _BY_SHAPE.get(tuple(_NUMBER.split(code)))
    if template is None or (FORM_OF[template] == HIDDEN and code != template):
        raise ValueError("is not a line of the language")
    level, odd = divmod(len(text) - len(code), 2)
    if odd:
        raise ValueError("must be indented by two spaces for each level")
    numbers = dict(zip(re.findall("[VMN]", template), map(int, _NUMBER.findall(code))))
    if re.search("v[0-9]{2}", code):
        raise ValueError("names a variable other than v0 to v9")
    if any(number > LARGEST_NUMBER for number in numbers.values()):
        raise ValueError(f"has a number above {LARGEST_NUMBER}")
    return Line(level, FORM_OF[template], *(numbers.get(letter, 0) for letter in "VMN"))


def _opens_block(path: list[int]) -> bool:
    return bool(path) and path[-1] in (blocks.IF, blocks.WHILE, blocks.ELSE)


def _misplacement(level: int, role: int, path: list[int], number: int) -> str | None:
    loops = path[:level].count(blocks.WHILE)
    if _opens_block(path) and level < len(path):
        return f"must be indented, as the body of line {number - 1}"
    if level > max(len(path) - (not _opens_block(path)), 0):
        return "is indented too far: a level is two spaces"
    if role == blocks.ELSE and path[level : level + 1] != [blocks.IF]:
        return "does not follow an `if`"
    if role in (blocks.BREAK, blocks.CONTINUE) and not loops:
        return "is outside a loop"
    if level > _DEEPEST_LEVEL or loops + (role == blocks.WHILE) > _DEEPEST_LOOPS:
        return "is nested more deeply than Python allows"
    return None
