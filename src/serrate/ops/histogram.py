"""Counts the elements of an array in bins."""

from __future__ import annotations

from collections.abc import Callable

from serrate.errors import Refusal
from serrate.ir.nodes import ONE, ZERO, Atom, const
from serrate.ir.types import BOOL, F64, I64
from serrate.ops.keys import insertion_point
from serrate.ops.layouts import check_room
from serrate.ops.promotion import common_type
from serrate.ops.registry import OPS, op
from serrate.ops.rows import at, check_same_rows, fold, in_order, put, tabulate
from serrate.ops.structure import flattened, tensor_like
from serrate.staged import sequences
from serrate.staged.control import check, fail
from serrate.staged.convert import array_like
from serrate.staged.lifting import stack
from serrate.staged.numbers import is_finite, static, to_float, to_index
from serrate.staged.stage import current
from serrate.staged.tensor import Tensor, as_length
from serrate.staged.values import Value

# From an element, its bin. The bin after the last is for the elements that are in none.
Binning = Callable[[Atom], Atom]

_TILE = 1024  # elements whose bins are found in vectors, before they are counted one by one
_LEAST_PART, _MOST_PARTS = 1 << 16, 64


def _limits(row: Tensor, given: Value) -> tuple[Atom, Atom]:
    s, real = current(), common_type(row, 1.0)
    if given is None:
        is_empty = s.prim("eq", row.length, 0)
        low, high = (
            s.select(is_empty, default, s.cast(fold(kind, row.length, lambda j: at(row, j)), real))
            for kind, default in (("min", 0.0), ("max", 1.0))
        )
    else:
        if not sequences.is_sequence(given):
            fail(TypeError, "histogram: `range` must be a pair of numbers")
        is_pair = s.prim("eq", sequences.length(given), 2)
        check(is_pair, ValueError, "histogram: `range` must be a pair of numbers")
        low, high = (to_float(sequences.item(given, end)) for end in (ZERO, ONE))
    is_valid = s.both(s.prim("le", low, high), s.both(is_finite(low), is_finite(high)))
    message = "histogram: the range must be finite and must not fall, but is {0} to {1}"
    check(is_valid, ValueError, message, low, high)
    is_point = s.prim("eq", low, high)
    return s.select(is_point, s.sub(low, 0.5), low), s.select(is_point, s.add(high, 0.5), high)


def _even_bins(row: Tensor, wanted: Atom, limits: Value) -> tuple[Tensor, Binning]:
    s, real = current(), common_type(row, 1.0)
    check(
        s.prim("lt", 0, wanted), ValueError, "histogram: `bins` must be positive, not {0}", wanted
    )
    check_room("histogram", wanted, I64)
    count, (low, high) = as_length(wanted), _limits(row, limits)
    work = F64 if limits is not None else real
    step = s.prim("div", s.sub(high, low), s.cast(count, work))

    def edge(place: Atom) -> Atom:
        """As `np.linspace` computes it."""
        inner = s.add(s.mul(s.cast(place, work), step), low)
        return s.cast(s.select(s.prim("eq", place, count), high, inner), real)

    rises = fold("and", count, lambda j: s.prim("lt", edge(j), edge(s.add(j, 1))))
    check(rises, ValueError, "histogram: {0} bins are too many for the range", count)
    scale = s.prim("div", s.cast(count, F64), s.sub(s.cast(high, F64), s.cast(low, F64)))

    def bin_of(x: Atom) -> Atom:
        x, last = s.cast(x, real), s.sub(count, 1)
        guess = s.cast(s.mul(s.sub(s.cast(x, F64), s.cast(low, F64)), scale), I64)
        guess = s.prim("max", s.prim("min", guess, last), 0)
        # Rounding can put an element that is next to an edge on its wrong side.
        guess = s.sub(guess, s.cast(s.prim("lt", x, edge(guess)), I64))
        guess = s.add(guess, s.cast(s.prim("le", edge(s.add(guess, 1)), x), I64))
        is_inside = s.both(s.prim("le", edge(ZERO), x), s.prim("le", x, edge(count)))
        return s.select(is_inside, s.prim("max", s.prim("min", guess, last), 0), count)

    return tabulate(as_length(s.add(count, 1)), edge), bin_of


def _given_bins(row: Tensor, edges: Tensor) -> tuple[Tensor, Binning]:
    s, type_ = current(), common_type(row, edges)
    if edges.ndim != 1:
        fail(ValueError, "histogram: `bins` must be a number, or have one axis")
    check(s.prim("lt", 0, edges.length), ValueError, "histogram: `bins` must hold an edge")
    count = as_length(s.sub(edges.length, 1))
    falls = fold("or", count, lambda j: s.prim("lt", at(edges, s.add(j, 1)), at(edges, j)))
    check(s.negate(falls), ValueError, "histogram: the edges in `bins` must not decrease")

    def bin_of(x: Atom) -> Atom:
        after = insertion_point(edges, x := s.cast(x, type_), is_right=True)
        is_on_last = s.prim("eq", x, s.cast(at(edges, count), type_))
        found = s.sub(s.sub(after, 1), s.cast(is_on_last, I64))
        return s.select(s.prim("lt", found, 0), count, found)

    return tabulate(edges.length, lambda j: at(edges, j)), bin_of


def _totals(row: Tensor, weights: Tensor | None, count: Atom, bin_of: Binning) -> Tensor:
    """Parts of the row are counted apart. Sizes alone fix them, so sums have one order."""
    s, n, type_ = current(), row.length, weights.dtype if weights else I64
    plus, slots = "or" if type_ is BOOL else "add", as_length(s.add(count, 1))
    # Float32 weights would stop adding up once a total dwarfed them.
    wide = F64 if type_.is_float else type_
    parts = s.prim("floordiv", n, s.prim("max", s.mul(slots, 8), _LEAST_PART))
    parts = as_length(s.prim("max", s.prim("min", parts, _MOST_PARTS), 1))

    def of_part(part: Atom) -> Tensor:
        start, stop = (s.prim("floordiv", s.mul(n, p), parts) for p in (part, s.add(part, 1)))
        totals = tabulate(slots, lambda _: const(0, wide))

        def tile(t: Atom) -> None:
            first = s.add(start, s.mul(t, _TILE))
            size = as_length(s.prim("min", s.sub(stop, first), _TILE))
            found = tabulate(size, lambda j: bin_of(at(row, s.add(first, j))))

            def add(j: Atom) -> None:
                slot = at(found, j)
                share = s.cast(at(weights, s.add(first, j)), wide) if weights else ONE
                put(totals.buffer, slot, s.prim(plus, at(totals, slot), share))

            in_order(size, add)

        in_order(s.prim("floordiv", s.add(s.sub(stop, start), _TILE - 1), _TILE), tile)
        return totals

    partial = stack(parts, of_part, (parts, slots))
    return tabulate(
        count, lambda j: s.cast(fold(plus, parts, lambda p: at(partial.row(p), j)), type_)
    )


@op(
    inputs=["x: T", "bins: B", "weights: C"],
    outputs=["counts: C", "edges: E"],
    attrs=[
        "T: {realnumbertype, bool}",
        "B: realnumbertype",
        "C: {realnumbertype, bool}",
        "E: type",
        "range: list(float)",
        "density: bool = false",
    ],
    ragged=("x", "weights"),
    tensorflow="histogram_fixed_width",
)
def histogram(
    x: Value,
    /,
    bins: Value = 10,
    range: Value = None,
    density: Value = False,
    weights: Value = None,
) -> Value:
    """How many elements fall in each bin, and the edges of the bins. It flattens `x`.

    A bin holds its lower edge, and the last holds both. With `weights`, which have the shape of
    `x`, those are added up instead.

    bins: How many bins of equal width there are, or an array of their edges.
    range: The outer edges of equal bins. None takes the least and greatest elements.
    density: Whether to scale the counts so that they integrate to 1.
    """
    s, x = current(), tensor_like(x)
    if isinstance(bins, str):
        raise Refusal("A rule for choosing bins cannot be compiled.\nGive their number or edges.")
    if weights is not None:
        weights = tensor_like(weights)
        if weights.ndim != x.ndim:
            fail(ValueError, "histogram: `weights` must have the shape of `x`")
        check_same_rows("histogram: `x` and `weights`", x, weights, x.ndim)
        weights = flattened(weights)
    row, bins = flattened(x), array_like(bins)
    if isinstance(bins, Tensor):
        edges, bin_of = _given_bins(row, bins)
    else:
        edges, bin_of = _even_bins(row, to_index(bins), range)
    counts = _totals(row, weights, as_length(s.sub(edges.length, 1)), bin_of)
    if not static(density, "`density`"):
        return counts, edges
    widths = OPS["astype"](OPS["diff"](edges), float)
    return OPS["divide"](OPS["divide"](counts, widths), OPS["sum"](counts)), edges
