"""Inputs are borrowed, so another thread may write to them. No access may then leave its buffer.

The interpreter asserts that of each access, and here some of its loads find a changed value.
"""

from contextlib import suppress
from unittest import mock

import numpy as np
from gradients.finite import each_float, is_float

import serrate as sr
from differential.compare import (
    SHORTER,
    Mismatch,
    Raised,
    batch,
    in_python,
    outcome,
    rows_that_return,
)
from differential.running import define, staged
from serrate.backend.schedule import Plan, Rows, schedule
from serrate.ir import interpreter
from serrate.ir.nodes import Load
from serrate.runtime.gradients import puller

OTHER_VALUES = [-40, -2, -1, 0, 1, 2, 3, 40]


def _racing(borrowed, chance, rng):
    """The interpreter's step. A first read is left alone, as an early failure shows nothing."""
    run, seen = interpreter._statement, set()

    def step(stmt, operands, env):
        results = run(stmt, operands, env)
        if isinstance(stmt.op, Load) and any(np.may_share_memory(operands[0], b) for b in borrowed):
            place = operands[0][operands[1] :].ctypes.data
            if place in seen and rng.random() < chance:
                return [rng.choice(OTHER_VALUES).astype(results[0].dtype)]
            seen.add(place)
        return results

    return step


def assert_stays_in_bounds(compiled, *args, seed=0):
    rng = np.random.default_rng(seed)
    version, values = staged(compiled, *args)
    params = version.program.func.body.params
    borrowed = [v for p, v in zip(params, values) if np.ndim(v) and "offsets" not in p.hint]
    for kind in (Rows.SHORT, Rows.LONG):
        func = schedule(version.optimised, Plan(kind, "", 64))[0]
        for chance in (0.02, 0.15, 1):
            step = _racing(borrowed, chance, rng)
            with mock.patch.object(interpreter, "_statement", step), suppress(interpreter.Failed):
                interpreter.interpret(func, values)


def assert_gradient_stays_in_bounds(compiled, *args, **options):
    floats = tuple((0, k) for k, arg in enumerate(args) if is_float(arg))
    cotangent = each_float(compiled(*args), lambda leaf: leaf)
    assert_stays_in_bounds(puller(compiled, False, floats), args, (), cotangent, **options)


def _check(compiled, args, seed):
    if isinstance(outcome(compiled, *args), Raised):
        return
    for check in (assert_stays_in_bounds, assert_gradient_stays_in_bounds):
        try:
            check(compiled, *args, seed=seed)
        except AssertionError as error:
            raise Mismatch(check.__name__, str(error)) from error


def check_races(source, seed):
    function, data = define(source), batch(seed, SHORTER[:9], ["float64"], 0)
    if good := rows_that_return(in_python(function, data)):
        _check(sr.rowwise(function), data.take(good).arguments(), seed)


def check_chain_races(source, seed):
    lengths = [max(length, 1) for length in SHORTER[:9]]
    _check(sr.jit(define(source)), batch(seed, lengths, ["float64"], 0).arguments(), seed)
