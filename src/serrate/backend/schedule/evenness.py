"""Lanes all wait for the longest row, and their own buffers are all as long as that row's."""

from __future__ import annotations

from functools import reduce

from serrate.backend.lanes import Lanes
from serrate.backend.schedule import cuts
from serrate.backend.schedule.plan import Plan
from serrate.ir.builder import Builder
from serrate.ir.nodes import FOREVER, TRUE, ZERO, Atom, Stmt, const, free_vars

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
    bounds = dict.fromkeys(n for size in sizes for n in lanes.bounds(size) or ())
    limits = [b.prim("le", n, _MOST_IN_LANES) for n in bounds if n in outside]
    fits = reduce(b.both, [TRUE, *limits])
    if offsets is None:
        return fits
    total, least = b.span(offsets, lo, b.sub(hi, lo)), _LONG if plan.is_uneven else _MOST_IN_LANES
    limit = FOREVER if plan.forced else b.prim("max", b.prim("shr", total, 2), least)
    limit = b.prim("min", limit, _MOST_IN_LANES) if sizes else limit
    fits = b.both(fits, _none_longer(b, offsets, lo, hi, limit))
    for column in dict.fromkeys(map(lanes.offsets_of, bounds)):  # others that size a buffer
        if column is not None and column is not offsets:
            fits = b.both(fits, _none_longer(b, column, lo, hi, const(_MOST_IN_LANES)))
    return fits


def _none_longer(b: Builder, offsets: Atom, lo: Atom, hi: Atom, limit: Atom) -> Atom:
    total = b.span(offsets, lo, b.sub(hi, lo))
    (longest,) = b.branch(
        b.prim("lt", limit, total), lambda: [cuts.longest_row(b, offsets, lo, hi)], lambda: [ZERO]
    )
    return b.prim("le", longest, limit)
