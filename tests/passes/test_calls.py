"""Sharing equal calls, dropping their unused results, and inlining."""

import numpy as np
from support import assert_same, ragged

import serrate as sr
from passes.making import assert_rewrites, build, call, collect, count, optimised, run
from serrate.ir.nodes import ONE, ZERO, Call, Map, const
from serrate.ir.types import F64, I64
from serrate.passes import optimise
from serrate.passes.calls import drop_unused_results, inline_calls, share_calls


def square(name="square"):
    return build(lambda b, x: [b.mul(x, x)], name, x=I64)


def test_equal_calls_are_shared_whatever_the_callee_is_named():
    def body(b, x):
        first, again = call(b, square(), x), call(b, square("other"), x)
        return [*first, *again, *call(b, square(), *first)]

    golden = """\
        def f(x: i64):
          v0 = call square.2 x
          v1 = call square v0
          return v0, v0, v1

        def square(x: i64):
          v0 = mul x, x
          return v0

        def square.2(x: i64):
          v0 = mul x, x
          return v0
        """
    assert_rewrites(build(body, x=I64), share_calls, golden, [3])


def test_a_call_in_a_branch_is_not_shared_with_one_after_it():
    def body(b, x):
        inside = b.branch(b.prim("lt", x, 0), lambda: call(b, square(), x), lambda: [x])
        return [*inside, *call(b, square(), x)]

    func = build(body, x=I64)
    assert share_calls(func) is func


def test_calls_on_a_buffer_that_changes_are_not_shared():
    first = build(lambda b, xs: [b.load(b.slice(xs, ZERO, ONE), ZERO)], xs=I64.buffer)

    def body(b, x):
        buffer, seen = b.alloc(I64, ONE), []
        for value in (x, ONE):
            b.store(buffer, ZERO, value)
            seen += call(b, first, buffer)
        return seen

    assert run(optimise(build(body, x=I64)), 7) == [7, 1]


def test_a_result_that_the_caller_writes_to_is_read_again():
    filled = build(lambda b, x: [collect(b, "each", const(2), lambda i: x)], x=I64)

    def body(b, x):
        (buffer,) = call(b, filled, x)
        before = b.load(buffer, ZERO)
        b.store(buffer, ZERO, ONE)
        return [before, b.load(buffer, ZERO)]

    func = build(body, x=I64)
    assert run(inline_calls(func), 7) == run(optimise(func), 7) == [7, 1]


def test_unused_results_are_dropped_but_their_checks_stay():
    def both(b, x):
        b.check(b.prim("ne", x, 0), 0)
        return [b.prim("floordiv", 1, x), b.add(x, 2)]

    golden = """\
        def f(x: i64):
          v0 = call both x
          return v0

        def both(x: i64):
          v0 = ne x, 0
          check#0 v0
          v1 = add x, 2
          return v1
        """
    func = build(lambda b, x: call(b, build(both, "both", x=I64), x)[1:], x=I64)
    assert_rewrites(func, drop_unused_results, golden, [0], [5])


def test_inlining_copies_the_callee_and_folds_constants():
    scale = build(lambda b, x, by: [b.mul(x, b.add(by, 1.0))], "scale", x=F64, by=F64)

    def body(b, x):
        return call(b, scale, *call(b, scale, x, const(2, F64)), x)

    golden = """\
        def f(x: f64):
          v0 = mul x, 3.0
          v1 = add x, 1.0
          v2 = mul v0, v1
          return v2
        """
    assert_rewrites(build(body, x=F64), inline_calls, golden, [1.5])


def test_a_chain_of_nested_functions_becomes_one_kernel():
    @sr.jit
    def centre(x):
        return x - np.max(x, axis=1, keepdims=True)

    @sr.jit
    def energy(x):
        return np.sum(centre(x) * centre(x), axis=1), np.min(x, axis=1)

    @sr.rowwise
    def clipped(value):
        return value if value < 500 else 500.0

    @sr.jit
    def whole(x):
        return clipped(energy(x * 2)[0]) + 1

    func = optimised(whole, ragged())
    assert count(func, Call) == 0
    assert sum(bool(stmt.blocks) for stmt in func.body.stmts) == 1
    assert count(func, Map) == 3  # the rows, their maxima and their sums
    rows = [2 * np.array(row) for row in ragged().tolist()]
    want = [min(np.sum((row - row.max(initial=-99)) ** 2), 500) + 1 for row in rows]
    assert_same(whole(ragged()), want)
