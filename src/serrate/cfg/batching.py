"""Joins the graphs of many examples into one, for a graph neural network."""

import operator
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

_PER_GRAPH = (
    "start_index",
    "exit_index",
    "num_nodes",
    "steps",
    "cyclomatic_complexity",
    "max_indent",
)
_PER_NODE = ("true_branch_nodes", "false_branch_nodes", "lengths", "linenos", "data")
_PER_EDGE = ("adjacency_list", "edge_types")


def batch(
    examples: Any, *, back_edges: bool = True, multiple: int = 32
) -> dict[str, NDArray[np.int32]]:
    """Join graphs into one, adding to each node index the node count of all earlier graphs.

    `examples` is the result of `programs.generate`, a table with its columns, or a list of results
    of `programs.featurize`. Values for each node are padded with zeros to a `multiple` of nodes.
    """
    if operator.index(multiple) < 1:
        raise ValueError(f"`multiple` must be at least 1, not {multiple}")
    keys = {name: f"cfg/{name}" for name in _PER_GRAPH + _PER_NODE}
    keys |= {name: f"{'cfg' if back_edges else 'cfg_forward'}/{name}" for name in _PER_EDGE}
    is_columns = isinstance(examples, Mapping) or hasattr(examples, "fields")
    join, examples = (_join_columns, examples) if is_columns else (_join_rows, list(examples))
    joined, counts = {}, {}
    for name, key in keys.items():
        try:
            joined[name], counts[name] = join(examples, key)
        except KeyError:
            raise ValueError(
                f'an example has no `{key}`: make it with the "cfg" features'
            ) from None

    firsts = np.cumsum(joined["num_nodes"]) - joined["num_nodes"]
    for name in ("start_index", "exit_index", "true_branch_nodes", "false_branch_nodes"):
        joined[name] = joined[name] + np.repeat(firsts, counts[name])
    shifts = np.repeat(firsts, counts["adjacency_list"])
    joined["adjacency_list"] = joined["adjacency_list"].reshape(-1, 2) + shifts[:, None]

    padding = -int(joined["num_nodes"].sum()) % multiple
    for name in _PER_NODE:
        values = joined[name]
        joined[name] = np.concatenate([values, np.zeros((padding, *values.shape[1:]), np.int32)])
    if joined["steps"].max(initial=0) > np.iinfo(np.int32).max:
        raise ValueError("a graph's `steps` does not fit in 32 bits")
    return {name: values.astype(np.int32) for name, values in joined.items()}


_Joined = tuple[NDArray[Any], Any]  # all examples' values end to end, and how many each one has


def _join_columns(columns: Any, key: str) -> _Joined:
    column = columns[key]
    if not hasattr(column, "to_padded"):
        raise TypeError(f"`{key}` is not an sr.Array. To batch one example, put it in a list.")
    if column.ndim == 1:
        return np.asarray(column), 1
    return np.asarray(column.values.to_padded(0)), np.asarray(column.lengths())


def _join_rows(examples: list[Any], key: str) -> _Joined:
    rows = [np.atleast_1d(example[key]) for example in examples]
    counts = np.array([len(row) for row in rows], np.int64)
    if key != "cfg/data":
        return np.concatenate(rows or [np.zeros(0, np.int32)]), counts
    data = np.zeros((counts.sum(), max((row.shape[1] for row in rows), default=0)), np.int32)
    for row, stop in zip(rows, np.cumsum(counts)):
        data[stop - len(row) : stop, : row.shape[1]] = row
    return data, counts
