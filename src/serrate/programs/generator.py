"""Draws the data set's programs: a length, a skeleton, and then the numbers of each line."""

from bisect import bisect_right
from itertools import accumulate
from typing import NamedTuple

from serrate.programs.config import Config
from serrate.programs.grammar import HOLES, RULES, Grammar, Placed
from serrate.programs.language import COMPARISONS, FORM_OF, HIDDEN, Line
from serrate.programs.randomness import Random, key_of

GRAMMAR = Grammar(HOLES, RULES)
_ARITHMETIC = GRAMMAR.templates.index("v0 OP a")
_FIRST_LINE = FORM_OF["vV = N"]
_TEST_MODULUS = 10
_SHORTEST_WITH_A_LOOP = 5  # lines


class _Meaning(NamedTuple):
    """The lines that a template stands for: any of `forms[start:stop]`, with any operand."""

    start: int
    stop: int
    least: int
    most: int
    uses_counter: bool


class Generator:
    """Program `index` of a data set. Its methods are row functions."""

    def __init__(self, config: Config, seed: int) -> None:
        self.key, self.base, self.is_partial = key_of(seed), config.base, config.partial
        shares = {lines: share for lines, share in config.length_probabilities.items() if share}
        self.lengths, self.cumulative = list(shares), list(accumulate(shares.values()))
        _require_writable_loops(config, max(self.lengths))
        largest = config.largest_operand
        meanings = {
            "v0 OP a": ([f"vV {op} N" for op in config.ops], 1, largest),
            "if TEST:": ([f"if vV % M {op} N:" for op in COMPARISONS], 0, largest),
            "vk = r": (["vV = N"], 2, config.max_repetitions),
            "while vk > 0:": (["while vV > N:"], 0, 0),
            "vk -= 1": (["vV -= N"], 1, 1),
        }
        self.forms: list[int] = []
        self.meanings: list[_Meaning] = []
        for template in GRAMMAR.templates:
            forms, least, most = meanings.get(template, ([template], 0, 0))
            start = len(self.forms)
            self.forms += [FORM_OF[form] for form in forms]
            self.meanings.append(_Meaning(start, len(self.forms), least, most, "vk" in template))

    def line(self, placed: Placed, random: Random) -> Line:
        start, stop, least, most, uses_counter = self.meanings[placed.template]
        form = self.forms[start + random.below(stop - start)]
        operand = least + random.below(most - least + 1)
        return Line(placed.level, form, placed.counter * uses_counter, _TEST_MODULUS, operand)

    def program(self, index: int) -> tuple[list[Line], int]:
        """The lines, and which of them to hide if the program is to be partial."""
        random = Random(self.key, int(index))
        while True:
            drawn = bisect_right(self.cumulative, random.fraction() * self.cumulative[-1])
            skeleton = GRAMMAR.grow(self.lengths[drawn] - 1, random)
            hideable = [i + 1 for i, line in enumerate(skeleton) if line.template == _ARITHMETIC]
            if hideable or not self.is_partial:
                break
        lines = [Line(0, _FIRST_LINE, operand=random.below(self.base))]
        for placed in skeleton:
            lines.append(self.line(placed, random))
        return lines, hideable[random.below(len(hideable))] if hideable else 0


def _require_writable_loops(config: Config, length: int) -> None:
    has_tokens = not {"code", "trace", "cfg"}.isdisjoint(config.features)
    countdown = Line(1, FORM_OF["vV -= N"], variable=1, operand=1)
    if has_tokens and length >= _SHORTEST_WITH_A_LOOP and config.encoder.objection(countdown):
        raise ValueError(
            "generated loops count down with `-=`, which the simple encoder cannot write "
            'unless it is in `ops`: add it, or use encoder_name="text"'
        )


def hide(lines: list[Line], hidden: int) -> list[Line]:
    """The lines, with `_ = 0` in place of one."""
    shown = list(lines)
    shown[hidden] = Line(lines[hidden].level, HIDDEN)
    return shown
