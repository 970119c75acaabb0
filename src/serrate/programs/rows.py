"""The row functions that lay one program's lines, run and graph out as features."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from serrate.cfg import blocks, members, outline
from serrate.programs.encoders import digits
from serrate.programs.execution import NO_DECISION
from serrate.programs.language import FORMS, Line, spell, write_number

Ints = Sequence[int]
Int32s = NDArray[np.int32]
Text = NDArray[np.uint8]

_NEVER_RUN = -1  # as a state
_SEPARATOR = np.frombuffer(b" SEP ", np.uint8)


def link(lines: Sequence[Line]) -> tuple[blocks.Links, int, int]:
    """The program's graph, with its `steps` and its `max_indent`."""
    levels = [int(line.level) for line in lines]
    links, layout = blocks.link(levels, [FORMS[line.form].role for line in lines])
    return links, outline.steps(layout), outline.max_indent(layout)


# ---- Text ----


def source(lines: Sequence[Line]) -> Text:
    return np.array(spell(lines), np.uint8)


def decimal(number: int) -> Text:
    text: list[int] = []
    write_number(int(number), text)
    return np.array(text, np.uint8)


def with_answer(code: Text, answer: Text) -> Text:
    return np.concatenate([code, _SEPARATOR, answer])


# ---- Runs ----


def target(value: int, error: int, *, base: int, num_digits: int) -> dict[str, Any]:
    return {
        "target_output": np.array(digits(value, base, num_digits), np.int32),
        "target_output_length": num_digits,
        "error_type": error,
    }


def last_steps(
    linenos: Ints, nodes: Ints, decisions: Ints, states: Ints
) -> tuple[list[int], list[int]]:
    """The decision and the state of each node's last step."""
    count = len(linenos) - 1
    last_decisions, last_states = [NO_DECISION] * count, [_NEVER_RUN] * count
    for step, node in enumerate(nodes):
        last_decisions[node], last_states[node] = int(decisions[step]), int(states[step])
    return last_decisions, last_states


def step_tokens(tokens: Int32s, starts: Ints, linenos: Ints, nodes: Ints) -> Int32s:
    """The tokens of each step's line, end to end."""
    found = []
    for node in nodes:
        line = linenos[node] - 1
        for i in range(starts[line], starts[line + 1]):
            found.append(tokens[i])
    return np.array(found, np.int32)


def sizes(statements: Sequence[Any], *, slot_size: int) -> dict[str, int]:
    return {"num_statements": len(statements), "length": len(statements) * slot_size}


def slots(
    decisions: Ints, states: Ints, *, slot_size: int, base: int, num_digits: int
) -> dict[str, Any]:
    """A slot for each decision and for each state, with the value at its end."""
    size = len(states) * slot_size
    outputs, is_output = np.zeros(size, np.int32), np.zeros(size, bool)
    branches, is_branch = np.zeros(size, np.int32), np.zeros(size, bool)
    for slot, state in enumerate(states):
        end = (slot + 1) * slot_size
        branches[end - 1], is_branch[end - 1] = decisions[slot], decisions[slot] != NO_DECISION
        if state != _NEVER_RUN:
            for i, digit in enumerate(digits(state, base, num_digits), end - num_digits):
                outputs[i], is_output[i] = digit, True
    return {
        "intermediate_outputs": outputs,
        "intermediate_outputs_mask": is_output,
        "intermediate_outputs_count": size,
        "intermediate_output_lengths": np.ones(size, np.int32),
        "branch_decisions": branches,
        "branch_decisions_mask": is_branch,
        "branch_decisions_count": size,
    }


# ---- Graphs ----


def graph(linenos: Ints, true: Ints, false: Ints) -> dict[str, Any]:
    return {
        "start_index": 0,
        "exit_index": len(true) - 1,
        "num_nodes": len(true),
        "linenos": np.array(linenos, np.int32),
        "true_branch_nodes": np.array(true, np.int32),
        "false_branch_nodes": np.array(false, np.int32),
        "cyclomatic_complexity": members.cyclomatic_complexity(true, false),
        "post_domination_matrix": members.post_domination_matrix(true, false),
    }


def edges(true: Ints, false: Ints, *, back_edges: bool) -> dict[str, Any]:
    ends, types = members.edges(true, false, back_edges)
    matrix = members.adjacency_matrix(ends, len(true))
    return {"adjacency_list": ends, "edge_types": types, "adjacency_matrix": matrix}


def node_tokens(tokens: Int32s, starts: Ints, linenos: Ints) -> dict[str, Any]:
    """The tokens of each node's line, padded to the widest."""
    lengths = np.zeros(len(linenos), np.int32)
    for node in range(len(linenos) - 1):
        lengths[node] = starts[linenos[node]] - starts[linenos[node] - 1]
    data = np.zeros((len(linenos), lengths.max()), np.int32)
    for node in range(len(linenos) - 1):
        start = starts[linenos[node] - 1]
        for i in range(lengths[node]):
            data[node, i] = tokens[start + i]
    return {"data": data, "lengths": lengths}
