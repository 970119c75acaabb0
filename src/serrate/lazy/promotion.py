"""Keeps the dtype of a row function's result the same in all partitions.

Rows may return integers in one partition and floats in another. Joining them promotes, as in
memory, but an op that follows would work on the integers. So each partition reports its dtype, and
if they differ, the run starts again with the promotion of them all.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from serrate.frontend.natives import call, stands_for
from serrate.lazy.building import merged
from serrate.lazy.graph import Call, Merge, Node, ancestry, is_spread
from serrate.staged.values import Value

Seen = tuple[str, int]  # the names of some dtypes, and how many rows had them


class Promoted(Exception):
    """The graph has been changed, and what was computed so far must be thrown away."""


@stands_for()
def _dtype_and_rows(x: Value) -> Value:
    return call(getattr, x, "dtype").name, call(len, x)


def _both(a: Seen, b: Seen) -> Seen:
    if not (a[1] and b[1]):
        return a if a[1] else b
    return " ".join(sorted({*a[0].split(), *b[0].split()})), a[1] + b[1]


def watches(merges: Sequence[Merge], kept: Sequence[Node]) -> dict[Call, Merge]:
    """The dtypes of each row function's result that this work goes on to use."""
    calls = ancestry([*(merge.partial for merge in merges), *kept], _spread_inputs)
    used = (each for node in calls for each in _spread_inputs(node))
    return {
        node: merged(_dtype_and_rows, [node], _both)
        for node in used
        if isinstance(node, Call) and node.is_promoted and not node.dtype
    }


def _spread_inputs(node: Node) -> list[Node]:
    return list(filter(is_spread, node.inputs))


def settle(seen: dict[Call, Any]) -> None:
    mixed = {node: names.split() for node, (names, _) in seen.items() if " " in names}
    for node, names in mixed.items():
        node.dtype = np.result_type(*names).name
    if mixed:
        raise Promoted
