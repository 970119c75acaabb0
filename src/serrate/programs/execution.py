"""Runs a program along its graph, a node at a time."""

from collections.abc import Sequence
from typing import NamedTuple

from serrate.cfg import blocks
from serrate.programs import language
from serrate.programs.language import FORMS, Line

ERROR_TYPES = (
    "NoError",
    "RuntimeError",
    "ZeroDivisionError",
    "AssertionError",
    "ValueError",
    "TypeError",
    "IndexError",
    "NameError",
    "RecursionError",
    "MemoryError",
)
"""What `error_type` indexes. The language can cause only the first four and `NameError`."""

_NO_ERROR, _OUT_OF_STEPS, _ZERO_DIVISION, _ASSERTION = range(4)
_UNSET_NAME = ERROR_TYPES.index("NameError")
_UNSET = -1  # no variable is ever negative

TRUE, FALSE, NO_DECISION = range(3)


class Run(NamedTuple):
    target: int
    error: int
    steps: int
    # The trace, if it is kept: for each step its node, its decision and `v0` afterwards.
    nodes: list[int]
    decisions: list[int]
    states: list[int]


def run(
    lines: Sequence[Line],
    linenos: Sequence[int],
    true: Sequence[int],
    false: Sequence[int],
    *,
    mod: int,
    reported_mod: int,
    max_steps: int,
    traced_steps: int,
) -> Run:
    """Run until the exit or an error. The trace holds the first `traced_steps` steps."""
    variables = [_UNSET] * language.VARIABLES
    variables[0] = 1
    nodes, decisions, states = [], [], []
    node, steps, error = 0, 0, _NO_ERROR
    while node != len(true) - 1:
        if steps == max_steps:
            error = _OUT_OF_STEPS
            break
        error, decision = _step(lines[linenos[node] - 1], variables, mod)
        if error:
            break
        if steps < traced_steps:
            nodes.append(node)
            decisions.append(decision)
            states.append(variables[0] % reported_mod)
        node, steps = int(false[node] if decision == FALSE else true[node]), steps + 1
    target = (1 if error else variables[0]) % reported_mod
    return Run(target, error, steps, nodes, decisions, states)


def _step(line: Line, variables: list[int], mod: int) -> tuple[int, int]:
    """Run one node. Returns its error and its decision."""
    form = FORMS[line.form]
    left = variables[line.variable]
    right = variables[line.operand] if form.reads_variable else int(line.operand)
    if right == _UNSET or (left == _UNSET and form.op != language.SET):
        return _UNSET_NAME, NO_DECISION
    if (form.op == language.DIVIDE and right == 0) or (form.has_modulus and line.modulus == 0):
        return _ZERO_DIVISION, NO_DECISION
    if form.op <= language.DIVIDE:
        variables[line.variable] = _assigned(form.op, left, right) % mod
    elif form.op != language.NOTHING:
        holds = _holds(form.op, left % int(line.modulus) if form.has_modulus else left, right)
        if form.role != blocks.PLAIN:
            return _NO_ERROR, TRUE if holds else FALSE
        if not holds:
            return _ASSERTION, NO_DECISION
    return _NO_ERROR, NO_DECISION


def _assigned(op: int, left: int, right: int) -> int:
    if op == language.ADD:
        return left + right
    if op == language.SUBTRACT:
        return left - right
    if op == language.MULTIPLY:
        return left * right
    return left // right if op == language.DIVIDE else right


def _holds(op: int, left: int, right: int) -> bool:
    if op == language.LESS:
        return left < right
    if op == language.AT_MOST:
        return left <= right
    return left > right if op == language.GREATER else left >= right
