"""What holds of every pass, on programs from the generators."""

import math
import struct

import pytest
from differential.chains import chain_program
from differential.compare import SHORT, batch
from differential.rows import row_program
from differential.running import define, staged
from support import assert_matches, ragged

import serrate as sr
from passes.making import build, collect, count, run
from serrate.backend.schedule import Plan, Rows, schedule
from serrate.ir.nodes import ZERO, Check, If, const
from serrate.ir.printer import digest, text
from serrate.ir.types import BOOL, F32, F64, I32, I64
from serrate.ir.verifier import verify
from serrate.passes import CLEANING, FUSION, optimise
from serrate.passes.calls import drop_unused_results, inline_calls, share_calls
from serrate.passes.simplify import anonymous_checks

PASSES = [share_calls, drop_unused_results, inline_calls, anonymous_checks, *CLEANING, *FUSION]


@pytest.fixture(params=range(100, 140))
def func(request):
    seed = request.param
    decorator, generate = (sr.jit, chain_program) if seed % 2 else (sr.rowwise, row_program)
    xs, ys, w, k = batch(seed, SHORT).arguments()
    return staged(decorator(define(generate(seed))), xs, ys, sr.array(w), k)[0].program.func


def test_each_pass_gives_valid_ir_and_leaves_its_input_alone(func):
    for rewrite in PASSES * 3:
        before = text(verify(func))
        after = verify(rewrite(func))
        assert text(func) == before
        assert (after is func) == (text(after) == before), rewrite
        func = after


def test_optimised_ir_is_a_fixed_point_and_schedules_to_valid_ir(func):
    func = verify(optimise(func))
    for rewrite in [optimise, *PASSES]:
        assert rewrite(func) is func
    for rows in Rows:
        for forced in ("", "scalar", "split", "lanes"):
            verify(schedule(func, Plan(rows, forced, 64))[0])


def test_an_unused_result_still_raises():
    def second(row):
        return (1 // len(row), 2)[1]

    def third(row):
        _ = row[2]
        return 0

    assert assert_matches(second, ragged()) is ZeroDivisionError
    assert assert_matches(third, ragged()) is IndexError


def test_an_error_does_not_leave_its_branch_or_loop():
    def guarded(row):
        total = 1 // len(row) if len(row) else 0
        for _ in row:
            total += 100 // len(row) + row[0]
        return total

    assert assert_matches(guarded, ragged()) is None


def test_a_check_keeps_its_condition_when_its_branch_becomes_a_select():
    def body(b, x, y):
        def divide():
            b.check(b.prim("ne", y, 0), 0)
            return [b.add(x, y)]

        return b.branch(b.prim("lt", 0, x), divide, lambda: [x])

    after = optimise(build(body, x=I64, y=I64))
    assert (count(after, If), count(after, Check)) == (0, 1)
    assert [run(after, *args) for args in [(0, 0), (1, 0), (1, 2)]] == [[0], "fails", [3]]


def test_a_load_leaves_neither_its_branch_nor_its_loop():
    def body(b, xs, n):
        first = b.branch(b.prim("lt", 0, n), lambda: [b.load(xs, ZERO)], lambda: [ZERO])
        return [*first, collect(b, "add", n, lambda i: b.load(xs, ZERO))]

    assert run(optimise(build(body, xs=I64.buffer, n=I64)), [], 0) == [0, 0]


def test_constants_compare_by_type_and_bits():
    other_nan = struct.unpack("d", struct.pack("Q", 0x7FF8000000000001))[0]
    values = [(1, I64), (1, I32), (1, F64), (1, F32), (1, BOOL), (0.0, F64), (-0.0, F64)]
    values += [(math.nan, F64), (other_nan, F64)]
    constants = [const(*value) for value in values]
    assert len(set(constants)) == len(values)
    assert all(const(*value) is made for value, made in zip(values, constants))
    assert len({digest(build(lambda b, c=c: [c])) for c in constants}) == len(values)


@pytest.mark.filterwarnings("error")
def test_constants_wrap_and_round_quietly():
    assert const(2**63).value == -(2**63)
    assert const(1e300, F32).value == math.inf


@pytest.mark.parametrize("x", [-0.0, math.inf, math.nan, 5e-324, 0.1])
def test_float_identities_hold_to_the_bit(x):
    def body(b, x):
        rewritten = [b.add(x, 0.0), b.mul(x, 0.0), b.sub(x, x), b.prim("eq", x, x)]
        return [*rewritten, b.prim("div", x, 3.0), b.prim("div", x, 4.0), b.mul(x, 1.0)]

    want = [x + 0.0, x * 0.0, x - x, x == x, x / 3.0, x / 4.0, x]
    assert repr(run(optimise(build(body, x=F64)), x)) == repr(want)
