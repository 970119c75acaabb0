"""What follows from a graph's successors: its edges, its matrices and its complexity.

`true[i]` and `false[i]` are the successors of node `i`, and the exit is the last node. These are
row functions: `Graph` runs them in Python, and `serrate.programs` also compiles them.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

# The type of an edge's reverse is one less.
ONLY_EDGE, TRUE_EDGE, FALSE_EDGE = 1, 3, 5


def cyclomatic_complexity(true: Sequence[int], false: Sequence[int]) -> int:
    return 1 + sum(1 for if_true, if_false in zip(true, false) if if_true != if_false)


def edges(
    true: Sequence[int], false: Sequence[int], back_edges: bool
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Each edge as `[to, from]`, and its type."""
    ends, types = [], []
    for node in range(len(true)):
        branches = true[node] != false[node]
        for way in range(2 if branches else 1):
            to = false[node] if way else true[node]
            kind = FALSE_EDGE if way else TRUE_EDGE if branches else ONLY_EDGE
            ends += [int(to), node]
            types.append(kind)
            if back_edges and to != node:
                ends += [node, int(to)]
                types.append(kind - 1)
    return np.array(ends, np.int32).reshape(len(types), 2), np.array(types, np.int32)


def adjacency_matrix(adjacency_list: NDArray[np.int32], num_nodes: int) -> NDArray[np.bool_]:
    matrix = np.zeros((num_nodes, num_nodes), bool)
    for to, start in adjacency_list:
        matrix[to, start] = True
    return matrix


def post_domination_matrix(true: Sequence[int], false: Sequence[int]) -> NDArray[np.bool_]:
    """A node's row holds itself and whatever the rows of both its successors hold.

    Rows start full and only shrink. They settle after about one sweep for each level of loops.
    """
    n = len(true)
    matrix = np.ones((n, n), bool)
    matrix[n - 1, : n - 1] = False
    sizes, changed = [n] * n, True
    while changed:
        changed = False
        for node in range(n - 2, -1, -1):
            row = matrix[true[node]] & matrix[false[node]]
            row[node] = True
            size = int(np.count_nonzero(row))
            if size < sizes[node]:
                matrix[node], sizes[node], changed = row, size, True
    return matrix
