"""Links a program that comes as indented lines and not as a syntax tree.

It knows `if`, `else`, `while` and the jumps. It is a row function, so a compiled generator can
link millions of programs that were never text.
"""

from collections.abc import Sequence
from typing import NamedTuple

from serrate.cfg.outline import Line

# What a line does to the flow of control. Those before `ELSE` are nodes.
PLAIN, IF, WHILE, ELSE, PASS, BREAK, CONTINUE = range(7)

_NONE = -1


class Links(NamedTuple):
    """For each node, with the exit last: its line, from 1, and its successors."""

    linenos: list[int]
    true: list[int]
    false: list[int]


def link(levels: Sequence[int], roles: Sequence[int]) -> tuple[Links, list[Line]]:
    """The graph and the outline of well-formed lines."""
    count = len(levels)
    parents, ends = _nesting(levels)
    # For each line: the loop around it, where it goes, and where its whole statement goes on to.
    loops, true, false, after = [_NONE] * count, [count] * count, [count] * count, [count] * count
    outline: list[Line] = []
    for i in range(count):
        role, parent, following = roles[i], parents[i], ends[i]
        loops_around = 0
        if parent != _NONE:
            loops[i] = parent if roles[parent] == WHILE else loops[parent]
            after[i] = parent if roles[parent] == WHILE else after[parent]
            loops_around = outline[parent].loops_around + outline[parent].is_loop
        outline.append(Line(levels[i], loops_around, role == WHILE))

        has_else = following < count and parents[following] == parent and roles[following] == ELSE
        if has_else:
            following = ends[following]
        if following < count and parents[following] == parent:
            after[i] = following

        if role in (IF, WHILE):
            true[i], false[i] = i + 1, ends[i] if has_else else after[i]
        elif role == ELSE:
            true[i] = i + 1
        elif role == BREAK:
            true[i] = after[loops[i]]
        elif role == CONTINUE:
            true[i] = loops[i]
        else:
            true[i] = false[i] = after[i]
    return _between_nodes(roles, true, false), outline


def _nesting(levels: Sequence[int]) -> tuple[list[int], list[int]]:
    """For each line, the one that it is indented under, and the first that is not under it."""
    parents, ends = [_NONE] * len(levels), [len(levels)] * len(levels)
    for i in range(1, len(levels)):
        above = i - 1
        while above != _NONE and levels[above] >= levels[i]:
            ends[above], above = i, parents[above]
        parents[i] = above
    return parents, ends


def _between_nodes(roles: Sequence[int], true: list[int], false: list[int]) -> Links:
    """Turn links between lines into links between nodes, looking through the other lines."""
    count = len(roles)
    lines = [i for i in range(count) if roles[i] < ELSE]
    last = len(lines)
    reached = [last] * (count + 1)
    for node, i in enumerate(lines):
        reached[i] = node
    for i in range(count - 1, -1, -1):  # a link leads down the page, or to a `while`
        if roles[i] >= ELSE:
            reached[i] = reached[true[i]]
    return Links(
        [i + 1 for i in lines] + [count + 1],
        [reached[true[i]] for i in lines] + [last],
        [reached[false[i]] for i in lines] + [last],
    )
