"""Runs a tile's rows in order of length, so that neighbouring lanes end together."""

from __future__ import annotations

from collections.abc import Callable

from serrate.backend.schedule.cuts import collect
from serrate.ir.builder import Builder
from serrate.ir.nodes import ONE, TRUE, ZERO, Atom, Map, Output, const
from serrate.ir.types import F32, I32, I64


def in_order_of_length(
    b: Builder, offsets: Atom, row: Callable[[Atom], list[Output]], how: Map, lo: Atom, hi: Atom
) -> list[Output]:
    """`how` has the kinds of the outputs."""
    count, kinds = b.sub(hi, lo), how.outputs
    order = _by_length(b, offsets, lo, count)
    sizes = {n: b.alloc(I64, count) for n, kind in enumerate(kinds) if kind == "concat"}

    def noting_sizes(k: Atom) -> list[Output]:
        outputs = row(b.load(order, k))
        for n, buffer in sizes.items():
            b.store(buffer, k, outputs[n].atoms[1])
        return outputs

    return [
        _in_rows_order(b, output, sizes[n], order, lo, count) if n in sizes else output
        for n, output in enumerate(collect(b, count, noting_sizes, how))
    ]


def _in_rows_order(
    b: Builder, joined: Output, sizes: Atom, order: Atom, lo: Atom, count: Atom
) -> Output:
    starts, lengths = b.alloc(I64, count), b.alloc(I64, count)

    def place(k: Atom, start: Atom) -> list[Atom]:
        i, size = b.sub(b.load(order, k), lo), b.load(sizes, k)
        b.store(starts, i, start)
        b.store(lengths, i, size)
        return [TRUE, b.add(start, size)]

    def piece(i: Atom) -> list[Output]:
        length = b.load(lengths, i)
        return [Output("concat", (b.slice(joined.atoms[0], b.load(starts, i), length), length))]

    b.loop(count, [ZERO], place)
    return collect(b, count, piece, Map())[0]


def _by_length(b: Builder, offsets: Atom, lo: Atom, count: Atom) -> Atom:
    """The rows from `lo` on, roughly sorted by length."""
    bins = const(128)
    starts, order = b.alloc(I64, bins), b.alloc(I64, count)

    def bin_of(i: Atom) -> Atom:
        """A float's exponent and first two digits: four bins to each doubling."""
        length = b.cast(b.add(b.span(offsets, b.add(lo, i), ONE), 1), F32)
        digits = b.prim("shr", b.cast(b.bitcast(length, I32), I64), 21)
        return b.prim("min", b.sub(digits, 127 * 4), bins.value - 1)

    def take(i: Atom) -> Atom:
        taken = b.load(starts, key := bin_of(i))
        b.store(starts, key, b.add(taken, 1))
        return taken

    def tally(i: Atom) -> list[Atom]:
        take(i)
        return [TRUE]

    def accumulate(key: Atom, total: Atom) -> list[Atom]:
        size = b.load(starts, key)
        b.store(starts, key, total)
        return [TRUE, b.add(total, size)]

    def place(i: Atom) -> list[Atom]:
        b.store(order, take(i), b.add(lo, i))
        return [TRUE]

    b.map(bins, lambda key: b.store(starts, key, ZERO), Map(lanes=8))
    b.loop(count, [], tally)
    b.loop(bins, [ZERO], accumulate)
    b.loop(count, [], place)
    return order
