"""Gradients of generated programs, against finite differences and on each schedule."""

import numpy as np
from gradients.finite import assert_gradient

import serrate as sr
from differential.compare import SHORT, WAYS, Batch, Mismatch, Raised, outcome, step
from differential.running import define


def _smooth(source):
    return define(source.replace("float32", "float64"))  # whose steps would swamp a slope


def _batch(seed, lengths):
    rng = np.random.default_rng(seed)
    xs, ys = ([rng.normal(0, 2, n) for n in lengths] for _ in range(2))
    return Batch(xs, ys, rng.normal(0, 2, len(lengths)))


def _check(compiled, args):
    if isinstance(outcome(compiled, *args), Raised):
        return
    with step("gradient"):
        try:
            assert_gradient(compiled, *args, ways=WAYS[:5:2], may_skip=True)
        except AssertionError as error:
            raise Mismatch("gradient", str(error)) from None


def check_gradients(source, seed):
    """Of a row function, on the rows where it does not raise."""
    function, data = _smooth(source), _batch(seed, SHORT)
    good = [
        k for k, row in enumerate(zip(*data)) if not isinstance(outcome(function, *row, 2), Raised)
    ]
    if good:
        _check(sr.rowwise(function), data.take(good).arguments())


def check_chain_gradients(source, seed):
    lengths = [max(length, 1) for length in SHORT] if seed % 3 else SHORT
    _check(sr.jit(_smooth(source)), _batch(seed, lengths).arguments())
