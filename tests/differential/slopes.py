"""Gradients of generated programs, against finite differences and on each schedule."""

import numpy as np
from gradients.finite import all_floats, assert_gradient, each_float
from guard_pages import guarded
from support import using

import serrate as sr
from differential.compare import (
    Batch,
    Mismatch,
    Raised,
    check_machine_code,
    in_python,
    outcome,
    rows_that_return,
    step,
)
from differential.running import define
from differential.ways import LENGTHS, SCALAR, crowded, kinds_of_rows, ways
from serrate.backend.schedule import Rows
from serrate.runtime.gradients import puller


def _smooth(source):
    return define(source.replace("float32", "float64"))  # whose steps would swamp a slope


def _batch(seed, lengths):
    rng = np.random.default_rng(seed)
    xs, ys = ([rng.normal(0, 2, n) for n in lengths] for _ in range(2))
    return Batch(xs, ys, rng.normal(0, 2, len(lengths)))


def _check(compiled, args, kind, seed):
    """Short rows are compared with finite differences, and others with the baseline's bits."""
    args = args if kind is Rows.SHORT else crowded(args, kind)
    with using(**SCALAR):
        out = outcome(compiled, *args)
    if isinstance(out, Raised):
        return
    if kind is Rows.SHORT:
        with step("gradient"):
            try:
                args = [guarded(arg, "end") for arg in args]
                assert_gradient(compiled, *args, ways=ways(seed, kind, 1), may_skip=True)
            except AssertionError as error:
                raise Mismatch("gradient", str(error)) from None
        return
    pull_back = puller(compiled, False, ((0, 0), (0, 1), (0, 2)))
    cotangent = each_float(out, lambda leaf: leaf)

    def gradients(*args):
        return [all_floats(pull_back(args, (), cotangent))]

    check_machine_code(gradients, args, ways(seed, kind, 1))


def check_gradients(source, seed, other_rows=None):
    """Of a row function, on the rows where it does not raise."""
    function = _smooth(source)
    compiled = sr.rowwise(function)
    for kind in [Rows.SHORT, other_rows or kinds_of_rows(seed, 1)[0]]:
        data = _batch(seed, LENGTHS[kind])
        good = [0, 1] if kind is Rows.HUGE else rows_that_return(in_python(function, data))
        if good:
            _check(compiled, data.take(good).arguments(), kind, seed)


def check_object_gradients(source, seed):
    """These programs nest loops over a row, so long rows would take too long."""
    check_gradients(source, seed, Rows.TINY)


def check_loop_gradients(source, seed):
    """Some copy an array on each trip, so the tape of a huge row would not fit in memory."""
    check_gradients(source, seed, [Rows.TINY, Rows.MEDIUM][seed // 2 % 2])


def check_chain_gradients(source, seed):
    compiled = sr.jit(_smooth(source))
    for kind in [Rows.SHORT, *kinds_of_rows(seed, 1)]:
        lengths = [max(length, 1) for length in LENGTHS[kind]] if seed % 3 else LENGTHS[kind]
        _check(compiled, _batch(seed, lengths).arguments(), kind, seed)
