"""The two ways to write lines as tokens."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from serrate.programs.language import (
    FORMS,
    NOTHING,
    OP_NAMES,
    VARIABLES,
    Line,
    write_line,
)

# After the configured ops. Some are never written, but their places fix the tokens of the rest.
_FIXED_OPS = (
    *("=", ">", ">=", "<", "<=", "= %", "> %", ">= %", "< %", "<= %", "if", "else", "while"),
    *("if >", "if <", "while >", "while <", "if >=", "if <=", "while >=", "while <="),
    *("if > %", "if < %", "while > %", "while < %", "if >= %", "if <= %", "while >= %"),
    *("while <= %", "pass", "continue", "break"),
)
_UNWRITABLE = -1


class SimpleEncoder:
    """A line is its level, an op, a variable, and the digits of its operand."""

    def __init__(self, base: int, num_digits: int, ops: Sequence[str]) -> None:
        self.base, self.num_digits = base, num_digits
        self.slot_size = 3 + num_digits
        tokens = {name: base + 1 + k for k, name in enumerate([*ops, *_FIXED_OPS])}
        self.first_variable = base + 1 + len(tokens)
        self.padding = self.first_variable + VARIABLES
        tokens["_"] = self.padding + 1
        self.vocab_size = tokens["_"] + 1
        self.op_tokens = [tokens.get(name, _UNWRITABLE) for name in OP_NAMES]

    def objection(self, line: Line) -> str | None:
        """Why this encoder cannot write the line, if it cannot."""
        form = FORMS[line.form]
        if form.is_assertion:
            return 'cannot be written by the simple encoder: use encoder_name="text"'
        if self.op_tokens[line.form] == _UNWRITABLE:
            return f"uses `{OP_NAMES[line.form]}`, which is not in the config's `ops`"
        if not form.reads_variable and line.operand >= self.base**self.num_digits:
            return f"has an operand of more than {self.num_digits} digits in base {self.base}"
        return None

    def write(self, line: Line, tokens: list[int]) -> None:
        form, op = FORMS[line.form], self.op_tokens[line.form]
        variable = op if form.op == NOTHING else self.first_variable + line.variable
        tokens += [line.level + 1, op, variable]
        if form.reads_variable:
            tokens.append(self.first_variable + line.operand)
            tokens += [self.padding] * (self.num_digits - 1)
        else:
            tokens += [digit + 1 for digit in digits(line.operand, self.base, self.num_digits)]


class TextEncoder:
    """A line is its characters, in pieces of 20. Each piece ends by saying if another follows."""

    slot_size, vocab_size = 21, 259
    _MORE, _LAST, _FIRST_CHARACTER = 1, 2, 3

    def objection(self, line: Line) -> str | None:
        return None

    def write(self, line: Line, tokens: list[int]) -> None:
        text: list[int] = []
        write_line(line, text)
        width = self.slot_size - 1
        for start in range(0, len(text), width):
            for i in range(start, start + width):
                tokens.append(text[i] + self._FIRST_CHARACTER if i < len(text) else 0)
            tokens.append(self._MORE if start + width < len(text) else self._LAST)


Encoder = SimpleEncoder | TextEncoder


def digits(number: int, base: int, count: int) -> list[int]:
    """The number's `count` digits, highest first."""
    found = [0] * count
    for place in range(count - 1, -1, -1):
        number, found[place] = divmod(number, base)
    return found


def encode(lines: Sequence[Line], *, encoder: Encoder) -> tuple[NDArray[np.int32], list[int]]:
    """The tokens of all lines end to end, and where each line's start, and the last one's end."""
    tokens: list[int] = []
    starts = [0]
    for line in lines:
        encoder.write(line, tokens)
        starts.append(len(tokens))
    return np.array(tokens, np.int32), starts
