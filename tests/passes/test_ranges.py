"""Range analysis clears the checks that cannot fail, and no others."""

import random

import pytest
from support import assert_matches, ragged

import serrate as sr
from passes.integers import EDGES, integer_program
from passes.making import assert_rewrites, build, count, optimised, run
from serrate.ir.nodes import TRUE, ZERO, Check, Loop, Resize, const, walk
from serrate.ir.types import F64, I64
from serrate.ir.verifier import verify
from serrate.passes import optimise


def test_a_loop_keeps_only_the_check_that_can_fail():
    def body(b, xs, size):
        n = b.prim("length", size)

        def trip(i, total):
            for index in (i, b.sub(b.sub(n, i), 1), b.mul(i, 2)):
                b.check(b.prim("in_range", index, n), 0)
                total = b.add(total, b.load(xs, index))
            return [TRUE, total]

        return b.loop(n, [const(0, F64)], trip)

    golden = """\
        def f(xs: f64[], size: i64):
          v0 = length size
          v1 = loop i0 < v0 with v2 = 0.0:
            v3 = sub v0, i0
            v4 = add v3, -1
            v5 = mul i0, 2
            v6 = xs[i0]
            v7 = add v2, v6
            v8 = xs[v4]
            v9 = add v7, v8
            v10 = in_range v5, v0
            check#-1 v10
            v11 = xs[v5]
            v12 = add v9, v11
            yield v12
          return v1
        """
    func = build(body, xs=F64.buffer, size=I64)
    assert_rewrites(func, optimise, golden, ([], 0), ([3], 1), ([1, 2], 2))


def test_an_addition_that_may_wrap_proves_nothing():
    func = build(lambda b, x: [b.prim("lt", x, b.add(x, 1))], x=I64)
    assert run(optimise(func), I64.high) == [False]


def test_an_addition_that_was_checked_does_not_wrap():
    def body(b, x):
        b.check(b.negate(b.prim("add_overflows", x, 1)), 0)
        return [b.prim("lt", x, b.add(x, 1))]

    golden = """\
        def f(x: i64):
          v0 = add_overflows x, 1
          v1 = not v0
          check#-1 v1
          return True
        """
    assert_rewrites(build(body, x=I64), optimise, golden, [0], [I64.high])


def test_a_fact_ends_with_its_branch():
    def body(b, x):
        inside = b.branch(b.prim("lt", x, 5), lambda: [b.prim("min", x, 9)], lambda: [ZERO])
        return [*inside, b.prim("min", x, 9)]

    golden = """\
        def f(x: i64):
          v0 = lt x, 5
          v1 = select v0, x, 0
          v2 = min x, 9
          return v1, v2
        """
    assert_rewrites(build(body, x=I64), optimise, golden, [4], [7], [20])


def test_a_fact_from_a_loop_of_no_trips_ends_with_it():
    def body(b, x, n):
        b.loop(n, [], lambda i: b.check(b.prim("lt", x, 5), 0) or [TRUE])
        return [b.prim("lt", x, 6)]

    assert run(optimise(build(body, x=I64, n=I64)), 9, 0) == [False]


def test_a_counter_that_may_wrap_has_no_bounds():
    def body(b, first):
        def trip(i, counter, ok):
            following = b.select(ok, b.add(counter, 1), counter)
            return [TRUE, following, b.both(ok, b.prim("le", first, counter))]

        return b.loop(const(3), [first, TRUE], trip)[1:]

    assert run(optimise(build(body, first=I64)), I64.high) == [False]


def test_a_question_at_the_end_of_a_long_chain_looks_back_only_so_far():
    def body(b, x, y):
        for _ in range(3000):
            x = b.add(x, y)
        return [b.prim("lt", x, y)]

    func = build(body, x=I64, y=I64)
    assert run(optimise(func), 5, -1) == [True]


@pytest.mark.parametrize("first", range(0, 300, 50))
def test_random_integer_programs_keep_their_values(first):
    for seed in range(first, first + 50):
        func, rng = integer_program(seed), random.Random(seed)
        after = verify(optimise(func))
        for _ in range(20):
            args = rng.choices(EDGES, k=2)
            assert run(after, *args) == run(func, *args), (seed, args)


def differences(row):
    total = 0.0
    for i in range(1, len(row)):
        total += row[i] - row[i - 1]
    return total


def pairs(row):
    total = 0.0
    for i in range(len(row)):
        for j in range(i + 1, len(row)):
            total += row[i] * row[j]
    return total


def guarded(row):
    return row[0] + row[-1] + row[len(row) - 2] if len(row) > 1 else 0.0


def one_too_far(row):
    total = 0.0
    for i in range(len(row)):
        total += row[i + 1]
    return total


@pytest.mark.parametrize(
    ("function", "checks"), [(differences, 0), (pairs, 0), (guarded, 0), (one_too_far, 1)]
)
def test_checks_left_in_row_functions(function, checks):
    assert count(optimised(sr.rowwise(function), ragged()), Check) == checks
    assert_matches(function, ragged())


def grows_in_a_loop(func):
    loops = [stmt for stmt in walk(func.body) if isinstance(stmt.op, Loop)]
    return any(isinstance(s.op, Resize) for loop in loops for s in walk(loop.blocks[0]))


def test_a_list_is_reserved_ahead_for_a_loop_over_data():
    def halves(row):
        out = []
        for i in range(len(row) // 2):
            out.append(row[i])
        return out

    assert not grows_in_a_loop(optimised(sr.rowwise(halves), ragged()))
    assert_matches(halves, ragged())


def test_nothing_is_reserved_for_a_vast_range_that_is_left_early():
    def until_the_end(row):
        out = []
        for i in range(10**14):
            if i == len(row):
                break
            out.append(row[i])
        return out

    assert grows_in_a_loop(optimised(sr.rowwise(until_the_end), ragged()))
    assert_matches(until_the_end, ragged())


def test_a_shrinking_length_reserves_enough_for_the_first_trip():
    def body(b, size):
        def trip(i, buffer, length):
            shorter = b.sub(length, 1)
            buffer = b.resize(buffer, shorter)
            b.store(buffer, b.sub(shorter, 1), i)
            return [TRUE, buffer, shorter]

        buffer, length = b.loop(const(3), [b.alloc(I64, const(1)), size], trip)
        return [b.load(buffer, length)]

    assert run(optimise(build(body, size=I64)), 10) == [1]


def scans_forward(row):
    i = runs = 0
    while i < len(row):
        j = i + 1
        while j < len(row) and row[j] >= row[i]:
            j += 1
        runs += j - i > 2
        i = j
    return runs, i


def counts_pairs(row):
    pairs = run = 0
    for a in row:
        for b in row:
            if a < b:
                pairs += 1
                run += 2
            else:
                run = 0
    return pairs, run


def hashes(row):
    state = 7
    for v in row:
        state = (state * 31 + (int(v) & 255)) % 1_000_003
    return state


def tallies(row):
    counts = [0] * 8
    for v in row:
        counts[v & 7] += 1 if v > 0 else -1
    return counts


def test_a_loop_that_changes_a_huge_integer_says_so():
    def grows(row):
        total = 1 << 64
        for _ in row:
            total += 8
        return total > 0

    with pytest.raises(sr.CompileError, match="`total`, which holds an integer of more than 64"):
        sr.rowwise(grows)(ragged())


def test_a_list_that_was_given_a_large_count_still_overflows():
    def counts_on(row):
        counts = [0] * 8
        counts[len(row) & 7] = 2**63 - 1 - (len(row) - 1)
        for _ in row:
            counts[len(row) & 7] += 1
        return counts

    with pytest.raises(OverflowError):
        sr.rowwise(counts_on)(ragged("int64", (5,)))


@pytest.mark.parametrize("function", [scans_forward, counts_pairs, hashes, tallies])
def test_bounded_state_needs_no_checks(function):
    rows = ragged("int64")
    assert_matches(function, rows)
    assert "check" not in sr.rowwise(function).ir(rows)


def strides(row):
    i = 1
    while i + 2 <= len(row):
        if row[i] > 15:
            break
        i += 3
    else:
        i = -i
    return i


def falls(row):
    j, total = len(row) - 1, 0
    while j >= 0 and row[j] < 17:
        total += row[j]
        j -= 2
    return j, total


def leaves_early(row):
    i, seen = len(row) - 5, 0
    while True:
        seen += 1
        if i >= len(row):
            return seen, i
        if row[i] == 3:
            return -seen, i
        i += 1


def sinks_below_zero(row):
    i = total = 0
    for v in row:
        i = i - 1 if v < 0 else i + 1
        total += row[i // 2]
    return total


@pytest.mark.parametrize("function", [strides, falls, leaves_early, sinks_below_zero])
@pytest.mark.parametrize("lengths", [range(40), range(5, 40)])
def test_counters_keep_their_values(function, lengths):
    assert_matches(function, ragged("int64", lengths))


@pytest.mark.parametrize("first", [0, 2**63 - 20, -(2**63) + 5])
def test_a_counter_that_starts_near_the_limit_still_overflows(first):
    def climbs(row, *, total):
        for a in row:
            for b in row:
                if a < b:
                    total += 1
        return total

    rows = ragged("int64", (30,))
    if first > 0:
        with pytest.raises(OverflowError):
            sr.rowwise(climbs)(rows, total=first)
    else:
        assert_matches(climbs, rows, total=first)
