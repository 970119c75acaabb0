"""Costly math on the elements of short rows runs flat, ahead of the rows' own loops."""

import math

import numpy as np
import pytest
from support import assert_same, ragged, using

import serrate as sr

LENGTHS = np.random.default_rng(0).poisson(1.2, 3000).tolist()


def nearest(xs, ys, w):
    best = math.inf
    for x in xs:
        for j in range(len(ys)):
            if x > 0:
                best = min(best, abs(np.arcsinh(x) - np.tanh(ys[j]) * np.tanh(ys[j - 1])))
    return best + np.exp(w)


def central(xs, ys, w):
    return [np.hypot(x, 2.0) for x in xs if abs(np.arcsinh(x)) < 2]


@pytest.mark.parametrize("function", [nearest, central])
@pytest.mark.parametrize("schedule", ["", "split", "lanes"])
def test_the_same_bits_as_scalar_code(function, schedule):
    compiled = sr.jit(lambda xs, ys, w: sr.rowwise(function)(xs[xs != 1], ys, w))
    direct = sr.rowwise(function)
    args = ragged(lengths=LENGTHS), ragged(lengths=LENGTHS[::-1], seed=1), np.linspace(0, 1, 3000)
    with using(schedule="scalar"):
        want = compiled(*args), direct(*args)
    with using(schedule=schedule):
        assert_same((compiled(*args), direct(*args)), want)
        assert "has run flat" in direct.explain(*args)
    assert_same(want[1], direct.reference(*args), 1e-14)
