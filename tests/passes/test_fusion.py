"""Fusion removes loops and buffers, and neither repeats costly work nor crosses a write."""

import numpy as np
import pytest
from support import assert_matches, ragged

import serrate as sr
from passes.making import assert_rewrites, build, collect, count, optimised, run
from serrate.backend.schedule import Plan, Rows, schedule
from serrate.ir.nodes import FOREVER, ONE, ZERO, Alloc, Load, Loop, Map, const
from serrate.ir.types import F64, I64
from serrate.passes import optimise


def test_a_square_fuses_into_its_sum():
    def body(b, xs, n):
        squares = collect(b, "each", n, lambda i: b.mul(b.load(xs, i), b.load(xs, i)))
        return [collect(b, "add", n, lambda i: b.load(squares, i))]

    golden = """\
        def f(xs: f64[], n: i64):
          v0 = map i0 < n:
            v1 = xs[i0]
            v2 = mul v1, v1
            yield add(v2)
          return v0
        """
    assert_rewrites(build(body, xs=F64.buffer, n=I64), optimise, golden, ([], 0), ([1, 2, 3], 3))


def backwards(element):
    def body(b, xs, n):
        made = collect(b, "each", n, lambda i: element(b, b.load(xs, i)))
        return [collect(b, "each", n, lambda i: b.load(made, b.sub(b.sub(n, i), 1)))]

    return build(body, xs=F64.buffer, n=I64)


def test_a_cheap_element_is_computed_where_it_is_read():
    golden = """\
        def f(xs: f64[], n: i64):
          v0 = map i0 < n:
            v1 = sub n, i0
            v2 = add v1, -1
            v3 = xs[v2]
            v4 = add v3, 1.0
            yield each(v4)
          return v0
        """
    assert_rewrites(backwards(lambda b, x: b.add(x, 1.0)), optimise, golden, ([1, 2, 3], 3))


def test_a_costly_element_stays_in_its_buffer():
    after = optimise(backwards(lambda b, x: b.prim("exp", x)))
    assert (count(after, Map), count(after, "exp")) == (2, 1)


@pytest.mark.parametrize("read_at", [lambda i: i, lambda i: ZERO])
def test_a_map_does_not_cross_a_write_to_what_it_reads(read_at):
    def body(b, x):
        buffer = b.alloc(I64, ONE)
        b.store(buffer, ZERO, x)
        made = collect(b, "each", const(3), lambda i: b.add(b.load(buffer, ZERO), i))
        b.store(buffer, ZERO, const(100))
        return [collect(b, "add", const(3), lambda i: b.load(made, read_at(i))), buffer]

    func = build(body, x=I64)
    assert run(optimise(func), 1) == run(func, 1)


@pytest.mark.parametrize("through_a_slice", [False, True])
def test_an_inlined_load_brings_its_guard(through_a_slice):
    """Here the reader runs first, since the producer waits to be joined with the last map."""

    def body(b, xs, size, n):
        def element(i):
            b.check(b.prim("in_range", i, size), 0)
            return b.load(b.slice(xs, i, ONE), ZERO) if through_a_slice else b.load(xs, i)

        made = collect(b, "each", n, element)
        last = b.load(made, b.sub(n, 1))
        return [collect(b, "add", n, lambda i: b.mul(last, i))]

    after = optimise(build(body, xs=I64.buffer, size=I64, n=I64))
    assert (run(after, [4, 5], 2, 2), run(after, [4, 5], 2, 3)) == ([5], "fails")


def test_a_piece_that_is_written_after_it_is_made_is_not_made_again():
    @sr.rowwise
    def positions(row):
        out = np.zeros(len(row))
        for i in range(len(row)):
            out[i] = i
        return out

    assert_matches(lambda x: positions(x)[::-1] + 1, ragged(), compile=sr.jit)


def test_a_failure_is_not_put_off_until_after_an_endless_loop():
    def body(b, x, n):
        b.map(n, lambda i: b.check(b.prim("lt", i, x), 0))
        (left,) = b.loop(FOREVER, [x], lambda i, v: [b.prim("ne", v, 1), b.prim("shr", v, 1)])
        return [collect(b, "add", n, lambda i: b.mul(left, i))]

    after = optimise(build(body, x=I64, n=I64))
    assert [type(stmt.op) for stmt in after.body.stmts] == [Map, Loop, Map]
    assert run(after, 0, 1) == "fails"


def test_repeated_gathers_do_not_double_at_each_step():
    def body(b, xs, n):
        for _ in range(40):
            xs = collect(b, "each", n, lambda i, xs=xs: b.load(xs, b.load(xs, i)))
        return [xs]

    func = build(body, xs=I64.buffer, n=I64)
    after = optimise(func)
    assert count(after, Load) <= 16 * count(func, Load)
    assert run(after, [1, 2, 0], 3) == run(func, [1, 2, 0], 3)


def elementwise(x):
    return np.abs(x * 2 + 1) - x


def squares(x):
    return np.sum(x * x, axis=1)


def centred(x):
    return x - np.mean(x, axis=1, keepdims=True)


def softmax(x):
    e = np.exp(x - np.max(x, axis=1, keepdims=True))
    return e / np.sum(e, axis=1, keepdims=True)


def spread(x):
    return np.max(x, axis=1) - np.min(x, axis=1)


@pytest.mark.parametrize(
    ("function", "loops", "allocations"),
    [(elementwise, 2, 1), (squares, 2, 1), (centred, 3, 1), (softmax, 4, 2), (spread, 2, 1)],
)
def test_loops_and_allocations(function, loops, allocations):
    """One loop is over the rows, and one allocation is the result."""
    func = optimised(sr.jit(function), ragged())
    assert count(func, Map | Loop) == loops
    assert count(schedule(func, Plan(Rows.LONG, "scalar", 32))[0], Alloc) == allocations
    assert count(func, "exp") <= 1
    assert_matches(function, ragged(), compile=sr.jit)
