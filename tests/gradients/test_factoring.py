"""The sums of the way back are rearranged, which must change nothing but rounding."""

import numpy as np
from support import assert_same

import serrate as sr
from gradients.finite import assert_gradient

X = sr.array([[1.0, -2.0, 3.0], [], [4.0, 4.0]])


def test_the_maximum_of_a_softmax_needs_no_count_of_ties():
    def loss(x):
        powers = np.exp(x - np.max(x, axis=1, keepdims=True))
        return np.sum(x * (powers / np.sum(powers, axis=1, keepdims=True)))

    assert "count(" not in sr.grad(loss).ir(X)
    assert assert_gradient(loss, X)


def test_a_zero_that_is_taken_out_of_a_sum_still_cancels_it():
    def loss(w, x):
        totals = np.sum(np.sqrt(x * w), axis=1)
        return np.sum(np.where(totals > 0, totals, 0))

    assert_same(sr.grad(loss)(1.0, X), 2)


def test_an_infinite_cotangent_of_an_empty_sum_is_not_passed_on():
    def loss(w, x):
        return np.sum(np.sqrt(np.sum(x * x * w, axis=1)))

    assert_same(sr.grad(loss)(1.0, X), (14**0.5 + 32**0.5) / 2, 1e-14)


def test_the_diagonal_of_rows_that_are_also_summed():
    def loss(t, a):
        def row(i):
            powers = np.exp(a * a[i])
            return t * powers[i] + np.sum(powers)

        return np.sum(sr.rowwise(row)(np.arange(len(a)))) ** 2

    assert assert_gradient(sr.value_and_grad(loss), 0.7, np.array([0.3, -0.2, 0.5]))
