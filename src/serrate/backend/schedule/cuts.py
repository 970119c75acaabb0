"""Cuts a map's iterations into ranges: chunks for threads, blocks for sums, tiles for the cache.

A *runner* emits the loop over one range, `lo <= i < hi`. It returns the outputs that a map over
such ranges must collect to give the whole result, so that cuts compose.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from serrate.ir.builder import Builder
from serrate.ir.nodes import ONE, TRUE, ZERO, Atom, Map, Output, Threads, const, element
from serrate.ir.types import F64, I64

Runner = Callable[[Atom, Atom], list[Output]]

_CHUNK_WORK = 1 << 17  # additions; a job of less than two chunks is not worth waking a thread
_CHUNKS_A_THREAD = 16
_ROW_WEIGHT = 4  # an empty row costs about as much as this many elements


def is_float_sum(output: Output) -> bool:
    return output.kind == "add" and element(output.atoms[0]).is_float


def collect(
    b: Builder, count: Atom, body: Callable[[Atom], list[Output]], how: Map
) -> list[Output]:
    """Emit a map, and return its results as outputs for a map around it."""
    kinds: list[str] = []

    def with_lengths(i: Atom) -> list[Output]:
        outputs = body(i)
        kinds.extend(output.kind for output in outputs)
        sized = [output for output in outputs if output.kind in ("keep", "concat")]
        return outputs + [Output("count" if k == "keep" else "add", a[1:]) for k, a in sized]

    results = b.map(count, with_lengths, how)
    lengths = iter(results[len(kinds) :])
    return [
        Output("concat", (result, next(lengths)))
        if kind in ("keep", "concat")
        else Output("add" if kind == "count" else kind, (result,))
        for kind, result in zip(kinds, results)
    ]


def in_tiles(b: Builder, size: int, run: Runner) -> Runner:
    def tiles(lo: Atom, hi: Atom) -> list[Output]:
        def tile(t: Atom) -> list[Output]:
            first = b.add(lo, b.mul(t, size))
            return run(first, b.prim("min", b.add(first, size), hi))

        return collect(b, ceiling(b, b.sub(hi, lo), size), tile, Map())

    return tiles


def either(
    b: Builder,
    condition: Atom,
    then: Callable[[], list[Output]],
    otherwise: Callable[[], list[Output]],
) -> list[Output]:
    """The outputs of one of two ways to run a range."""
    like: list[Output] = []

    def atoms(way: Callable[[], list[Output]]) -> list[Atom]:
        like[:] = way()
        return [atom for output in like for atom in output.atoms]

    chosen = iter(b.branch(condition, lambda: atoms(then), lambda: atoms(otherwise)))
    return [Output(kind, tuple(next(chosen) for _ in atoms)) for kind, atoms in like]


def longest_row(b: Builder, offsets: Atom, lo: Atom, hi: Atom) -> Atom:
    def length(i: Atom) -> list[Output]:
        return [Output("max", (b.span(offsets, b.add(lo, i), ONE),))]

    return b.map(b.sub(hi, lo), length, Map(lanes=8))[0]


def ceiling(b: Builder, count: Atom, size: int) -> Atom:
    return b.prim("floordiv", b.add(count, size - 1), size)


def chunk_count(b: Builder, count: Atom, work: Atom, fewest_rows: int) -> Atom:
    """How many chunks to cut a job into. No result depends on it."""
    threads = b.emit(Threads(), [], [I64])[0]
    # Chunks with too few rows leave lanes idle, but idle threads are worse.
    most = b.prim("max", b.prim("floordiv", count, fewest_rows), threads)
    most = b.prim("min", b.prim("min", most, count), b.mul(threads, _CHUNKS_A_THREAD))
    return b.prim("max", b.prim("min", b.prim("floordiv", work, _CHUNK_WORK), most), 1)


def weight_before(b: Builder, offsets: Atom, row: Atom) -> Atom:
    return b.add(b.span(offsets, ZERO, row), b.mul(row, _ROW_WEIGHT))


def chunk_start(b: Builder, chunk: Atom, chunks: Atom, count: Atom, offsets: Atom | None) -> Atom:
    """The first iteration of a chunk. With offsets, chunks hold equal numbers of elements."""
    whole = count if offsets is None else weight_before(b, offsets, count)
    target = b.prim("floordiv", b.mul(whole, chunk), chunks)
    if offsets is None:
        return target

    def halve(_: Atom, low: Atom, high: Atom) -> list[Atom]:
        middle = b.prim("shr", b.add(low, high), 1)
        before = b.prim("lt", weight_before(b, offsets, middle), target)
        low, high = b.select(before, b.add(middle, 1), low), b.select(before, high, middle)
        return [b.prim("lt", low, high), low, high]

    return b.loop(const(64), [ZERO, count], halve)[0]


def on_threads(
    b: Builder, chunks: Atom, run: Callable[[Atom], list[Output]], like: Sequence[Output]
) -> list[Atom]:
    """Run each chunk on some thread. `like` has the kinds and types of what `run` returns."""
    partials = {
        k: b.alloc(element(output.atoms[0]), chunks)
        for k, output in enumerate(like)
        if output.kind != "concat"
    }

    def chunk(c: Atom) -> list[Output]:
        outputs = run(c)
        for k, buffer in partials.items():
            b.store(buffer, c, outputs[k].atoms[0])
        return [output for output in outputs if output.kind == "concat"]

    def merged(k: int) -> Atom:
        return b.map(chunks, lambda c: [Output(like[k].kind, (b.load(partials[k], c),))])[0]

    joined = iter(b.map(chunks, chunk, Map(threads=True)))
    return [merged(k) if k in partials else next(joined) for k in range(len(like))]


def sum_of_blocks(b: Builder, sums: Atom, blocks: Atom) -> Atom:
    """The last step of `prims.ordered_sum`."""

    def add(i: Atom, total: Atom) -> list[Atom]:
        return [TRUE, b.add(total, b.cast(b.load(sums, i), F64))]

    return b.cast(b.loop(blocks, [const(0, F64)], add)[0], element(sums))
