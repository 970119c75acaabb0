"""Gradients of generated row functions, against finite differences and on each schedule."""

import numpy as np
from gradients.finite import assert_gradient

import serrate as sr
from differential.compare import SHORT, WAYS, Batch, Mismatch, Raised, outcome, step
from differential.running import define


def check_gradients(source, seed):
    function = define(source.replace("float32", "float64"))  # whose steps would swamp a slope
    rng = np.random.default_rng(seed)
    xs, ys = ([rng.normal(0, 2, n) for n in SHORT] for _ in range(2))
    data = Batch(xs, ys, rng.normal(0, 2, len(SHORT)))
    good = [
        k for k, row in enumerate(zip(*data)) if not isinstance(outcome(function, *row, 2), Raised)
    ]
    if not good or isinstance(outcome(sr.rowwise(function), *data.take(good).arguments()), Raised):
        return
    with step("gradient"):
        try:
            assert_gradient(sr.rowwise(function), *data.take(good).arguments(), ways=WAYS[:5:2])
        except AssertionError as error:
            raise Mismatch("gradient", str(error)) from None
