"""Grows the skeleton of a random program, by filling holes from a table of rules.

A rule's text has a hole or a *template* on each line. A template is any other text: the grammar
only places it, and whoever asked for the skeleton decides what it stands for.
"""

from collections.abc import Sequence
from typing import NamedTuple

from serrate.programs.randomness import Random

COUNTERS = 9  # v1 to v9
_END = -1


class Hole(NamedTuple):
    name: str
    weight: int  # how likely it is to be filled next
    least_lines: int = 1


class Rule(NamedTuple):
    hole: str
    weight: int
    text: str
    is_loop: bool = False  # it takes a counter that no loop around it has
    needs_loop: bool = False


HOLES = (Hole("SOME", 100), Hole("STMT", 100), Hole("MAYBE", 1, least_lines=0), Hole("BLOCK", 10))
RULES = (
    Rule("STMT", 1, "pass"),
    Rule("STMT", 15, "v0 OP a"),
    Rule("STMT", 5, "if TEST:\n  BLOCK"),
    Rule("STMT", 5, "if TEST:\n  BLOCK\nelse:\n  BLOCK"),
    Rule("STMT", 5, "vk = r\nwhile vk > 0:\n  vk -= 1\n  BLOCK", is_loop=True),
    Rule("SOME", 1, "STMT\nMAYBE"),
    Rule("MAYBE", 8, "SOME"),
    Rule("MAYBE", 1, "STMT"),
    Rule("MAYBE", 1, ""),
    Rule("BLOCK", 30, "SOME"),
    Rule("BLOCK", 5, "MAYBE\nbreak", needs_loop=True),
    Rule("BLOCK", 5, "MAYBE\ncontinue", needs_loop=True),
)


class Placed(NamedTuple):
    """A line of a skeleton."""

    level: int
    template: int  # its position in `Grammar.templates`
    counter: int  # that of the innermost loop that it belongs to, or 0


class _Choice(NamedTuple):
    """A rule as numbers. Its pieces are `pieces[start:stop]`."""

    weight: int
    space: int  # the fewest lines that it can become
    is_loop: bool
    needs_loop: bool
    start: int
    stop: int


class _Piece(NamedTuple):
    """A hole or a line of the program that is growing."""

    symbol: int  # holes are numbered first, then templates
    level: int
    counter: int
    taken: int  # a bit for the counter of each loop around it


_ALL_TAKEN = 2 ** (COUNTERS + 1) - 2


class Grammar:
    """Rules, ready for compiled code. A program grows from the first of the holes."""

    def __init__(self, holes: Sequence[Hole], rules: Sequence[Rule]) -> None:
        symbols = {hole.name: number for number, hole in enumerate(holes)}
        least_lines = {hole.name: hole.least_lines for hole in holes}
        self.hole_weights = [hole.weight for hole in holes]
        self.least_lines = list(least_lines.values())
        self.choices: list[list[_Choice]] = [[] for _ in holes]
        self.pieces: list[tuple[int, int]] = []  # a symbol and its level
        for rule in rules:
            start, space = len(self.pieces), 0
            for line in rule.text.splitlines():
                text = line.lstrip()
                symbol = symbols.setdefault(text, len(symbols))
                self.pieces.append((symbol, (len(line) - len(text)) // 2))
                space += least_lines.get(text, 1)
            self.choices[symbols[rule.hole]].append(
                _Choice(rule.weight, space, rule.is_loop, rule.needs_loop, start, len(self.pieces))
            )
        self.templates = list(symbols)[len(holes) :]

    def grow(self, length: int, random: Random) -> list[Placed]:
        """A skeleton of exactly `length` lines."""
        while True:
            skeleton = self._attempt(length, random)
            if len(skeleton) == length:
                return skeleton

    def _attempt(self, length: int, random: Random) -> list[Placed]:
        """At most `length` lines. Pieces are chained in order, and a filled hole stays in place."""
        kinds = len(self.hole_weights)
        pieces, following = [_Piece(0, 0, 0, 0)], [_END]
        unfilled: list[list[int]] = [[] for _ in range(kinds)]
        unfilled[0].append(0)
        weight, spare = self.hole_weights[0], length - self.least_lines[0]
        while weight:
            at = self._take_hole(unfilled, random.below(weight))
            hole = pieces[at]
            weight -= self.hole_weights[hole.symbol]
            spare += self.least_lines[hole.symbol]
            choice = self._choose(hole, spare, random)
            spare -= choice.space
            counter, taken = hole.counter, hole.taken
            while choice.is_loop and taken == hole.taken:
                counter = 1 + random.below(COUNTERS)
                taken |= 1 << counter
            for k in range(choice.start, choice.stop):
                symbol, level = self.pieces[k]
                following.append(following[at])
                following[at] = len(pieces)
                at = len(pieces)
                pieces.append(_Piece(symbol, hole.level + level, counter, taken))
                if symbol < kinds:
                    unfilled[symbol].append(at)
                    weight += self.hole_weights[symbol]

        skeleton, at = [], 0
        while at != _END:
            piece, at = pieces[at], following[at]
            if piece.symbol >= kinds:
                skeleton.append(Placed(piece.level, piece.symbol - kinds, piece.counter))
        return skeleton

    def _take_hole(self, unfilled: list[list[int]], ticket: int) -> int:
        """Remove the hole that holds `ticket`, if each holds as many tickets as it weighs."""
        kind = 0
        while ticket >= (tickets := len(unfilled[kind]) * self.hole_weights[kind]):
            kind, ticket = kind + 1, ticket - tickets
        holes, place = unfilled[kind], ticket // self.hole_weights[kind]
        at, holes[place] = holes[place], holes[-1]
        holes.pop()
        return at

    def _choose(self, hole: _Piece, space: int, random: Random) -> _Choice:
        """One of the rules that fit, by weight."""

        def weight(choice: _Choice) -> int:
            is_barred = choice.is_loop and hole.taken == _ALL_TAKEN
            is_barred |= choice.needs_loop and hole.taken == 0
            return 0 if is_barred or choice.space > space else choice.weight

        choices = self.choices[hole.symbol]
        k, ticket = 0, random.below(sum(weight(choice) for choice in choices))
        while (ticket := ticket - weight(choices[k])) >= 0:
            k += 1
        return choices[k]
