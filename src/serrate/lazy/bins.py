"""Rules for ops that reduce rows into groups: segments and histograms."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from serrate.array import array, dispatch
from serrate.frontend.natives import stands_for
from serrate.lazy import merges
from serrate.lazy.across import as_type_of, extremes, fold
from serrate.lazy.building import alias, lined_up, merged, rank_of, reported, shape_of, untyped
from serrate.lazy.examples import example_result
from serrate.lazy.graph import is_spread
from serrate.lazy.rules import OpCall, op, rule
from serrate.ops import OPS
from serrate.staged.values import Value


def _segments(c: OpCall, name: str, data: Any) -> Any:
    ids = c["segment_ids"]
    if not rank_of(ids) or is_spread(c["num_segments"]):
        raise c.crosses_rows()
    args = [*lined_up([data, ids])[0], c["num_segments"]]
    has_one_shape = None not in shape_of(data)[rank_of(ids) :]
    return fold(f"segment_{name}", name, args, has_one_shape=has_one_shape)


@rule("segment_sum", "segment_prod", "segment_min", "segment_max")
def _segment(c: OpCall) -> Any:
    return _segments(c, c.name.removeprefix("segment_"), c["data"])


@rule("segment_mean", "segment_sqrt_n")
def _segment_mean(c: OpCall) -> Any:
    example = c.example()
    total = _segments(c, "sum", op("astype", c["data"], np.result_type(example.dtype, np.float64)))
    count = _segments(c, "sum", op("ones_like", c["data"], np.float64))
    count = alias(count if c.name == "segment_mean" else op("sqrt", count))
    return as_type_of(example, op("divide", total, count))


@stands_for()
def _counts(x: Value, bins: Value, limits: Value, weights: Value) -> Value:
    return OPS["histogram"](x, bins, limits, False, weights)[0]


def _edges(ends: Any, dtype: np.dtype[Any], bins: Any, limits: Any) -> Any:
    """Those of the histogram of just the least and the greatest element, if there are any."""
    present = np.array(ends) if ends and ends[0] is not None else np.zeros(0, dtype)
    return dispatch.OPS["histogram"](array(present), bins, limits)[1]


@rule("histogram")
def _histogram(c: OpCall) -> Any:
    edges_example = c.example()[1]
    given = c.aligned(["x", "weights"])[0].arguments
    x, weights, bins, limits = given["x"], given.get("weights"), c["bins"], c["range"]
    ends = []
    if needs_ends := limits is None and not rank_of(bins):
        # An element whose weight is null does not count.
        counted = x if weights is None else op("add", x, op("zeros_like", weights, x.example.dtype))
        present = op("drop_null", op("ravel", counted))
        ends = [extremes(name, alias(present), None) for name in ("min", "max")]
    edges = reported(_edges, [ends, x.example.dtype, bins, limits], edges_example)
    args = [alias(x), edges if needs_ends else bins, limits, weights]
    example = example_result(untyped(_counts, args))
    counts = merged(_counts, args, partial(merges.folded, "sum"), example, is_sum=True)
    if c["density"]:
        widths = op("astype", op("diff", edges), float)
        return op("divide", op("divide", counts, widths), op("sum", counts)), edges
    return counts, edges
