"""Lanes all wait for the longest row, and their own buffers are all as long as that row's."""

from __future__ import annotations

from functools import reduce

from serrate.backend.lanes import Lanes
from serrate.backend.schedule import cuts
from serrate.backend.schedule.plan import Plan
from serrate.ir.builder import Builder
from serrate.ir.nodes import FOREVER, TRUE, ZERO, Atom, Stmt, free_vars

_MOST_IN_LANES = 1 << 15  # elements in a buffer of which each lane has one
# A row with a quarter of its tile's elements runs alone if it is this long, or for that to be
# worth compiling again, as long as the above.
_LONG = 1 << 10


def suits_lanes(
    b: Builder, plan: Plan, kernel: Stmt, offsets: Atom | None, lo: Atom, hi: Atom
) -> Atom:
    """Whether the rows `lo <= i < hi` should have a lane each."""
    lanes, outside = Lanes(kernel.blocks[0]), free_vars(kernel)
    sizes = [stmt.args[0] for stmt in lanes.allocations]
    bounds = [n for size in sizes for n in lanes.bounds(size) or () if n in outside]
    fits = reduce(b.both, [TRUE, *(b.prim("le", n, _MOST_IN_LANES) for n in bounds)])
    if offsets is None:
        return fits
    total, least = b.span(offsets, lo, b.sub(hi, lo)), _LONG if plan.is_uneven else _MOST_IN_LANES
    limit = FOREVER if plan.forced else b.prim("max", b.prim("shr", total, 2), least)
    limit = b.prim("min", limit, _MOST_IN_LANES) if sizes else limit
    (longest,) = b.branch(
        b.prim("lt", limit, total), lambda: [cuts.longest_row(b, offsets, lo, hi)], lambda: [ZERO]
    )
    return b.both(fits, b.prim("le", longest, limit))
