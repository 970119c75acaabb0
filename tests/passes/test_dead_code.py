"""What nothing reads goes. Errors, stores that are read, and endless loops stay."""

from passes.making import assert_rewrites, build, collect, count, run
from serrate.ir.nodes import FOREVER, ONE, TRUE, ZERO, Load, Loop, Output, const
from serrate.ir.types import I64
from serrate.ir.verifier import verify
from serrate.passes import optimise
from serrate.passes.dead_code import remove_dead_code


def test_state_that_only_feeds_itself_goes():
    def body(b, n):
        def trip(i, total, left, right):
            return [TRUE, b.add(total, i), right, b.mul(left, total)]

        return b.loop(n, [ZERO, ONE, ONE], trip)[:1]

    golden = """\
        def f(n: i64):
          v0 = loop i0 < n with v1 = 0:
            v2 = add v1, i0
            yield v2
          return v0
        """
    assert_rewrites(build(body, n=I64), remove_dead_code, golden, [0], [5])


def test_unread_outputs_of_a_map_go_but_its_check_stays():
    def body(b, n):
        def iteration(i):
            b.check(b.prim("lt", i, 3), 0)
            return [Output("each", (b.mul(i, i),)), Output("add", (i,))]

        return b.map(n, iteration)[1:]

    golden = """\
        def f(n: i64):
          v0 = map i0 < n:
            v1 = lt i0, 3
            check#0 v1
            yield add(i0)
          return v0
        """
    assert_rewrites(build(body, n=I64), remove_dead_code, golden, [3], [4])


def test_a_store_stays_only_if_some_view_of_its_buffer_is_read():
    def body(b, x):
        read, unread = b.alloc(I64, const(2)), b.alloc(I64, const(2))
        b.store(b.slice(read, ONE, ONE), ZERO, x)
        b.store(unread, ONE, x)
        return [b.load(read, ONE)]

    golden = """\
        def f(x: i64):
          v0 = alloc.i64 2
          v1 = slice v0, 1, 1
          v1[0] = x
          v2 = v0[1]
          return v2
        """
    assert_rewrites(build(body, x=I64), remove_dead_code, golden, [7])


def test_a_store_through_a_branch_reaches_either_buffer():
    def body(b, x):
        left, right = b.alloc(I64, ONE), b.alloc(I64, ONE)
        b.store(left, ZERO, ZERO)
        before = b.load(left, ZERO)
        b.store(*b.branch(b.prim("lt", x, 5), lambda: [left], lambda: [right]), ZERO, x)
        return [before, b.load(left, ZERO)]

    after = optimise(build(body, x=I64))
    assert (run(after, 3), run(after, 8)) == ([0, 3], [0, 0])


def test_loads_are_shared_once_the_last_store_has_gone():
    def body(b, n):
        def overwrite():
            b.store(buffer, ZERO, ONE)
            return []

        buffer = collect(b, "each", const(2), lambda i: b.prim("mod", n, b.add(i, 2)))
        before = b.load(buffer, ZERO)
        b.branch(b.prim("lt", b.prim("and", n, 7), 0), overwrite)
        return [b.add(before, b.load(buffer, ZERO))]

    func = build(body, n=I64)
    after = optimise(func)
    assert (count(after, Load), run(after, 5)) == (1, [2])
    assert optimise(after) is after
    verify(func)


def test_a_loop_that_may_never_end_stays():
    def body(b, x):
        b.loop(FOREVER, [x], lambda i, state: [b.prim("ne", state, 0), b.mul(state, 3)])
        b.loop(x, [x], lambda i, state: [TRUE, b.mul(state, 3)])
        return []

    assert count(optimise(build(body, x=I64)), Loop) == 1
