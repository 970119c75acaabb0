"""The way back stays inside its buffers, and does about as much work as the function."""

import numpy as np
import pytest
from differential.running import interpreted, staged
from support import assert_same, ragged, using

import serrate as sr
from gradients.finite import assert_gradient
from serrate.ir import interpreter
from serrate.settings import SCHEDULES


def over(count, function):
    return np.sum(sr.rowwise(function)(np.arange(count)))


@pytest.mark.parametrize("shift", [-2, 3, 9, -(2**63), 1 - 2**63, 2**63 - 1])
def test_reads_that_are_guarded_and_far_out_of_range(shift):
    def loss(x, shift):
        return over(len(x), lambda i: x[i + shift] if 0 <= i + shift < len(x) else 0.0)

    want = [float(0 <= k - shift < 5) for k in range(5)]
    assert_same(sr.grad(loss)(np.ones(5), np.int64(shift)), want)


def test_a_sum_that_no_iteration_ran():
    def loss(weights, table):
        def column(j):
            total = 0.0
            for k in range(len(table)):
                total += weights[k * k] * table[k, j]
            return total

        return over(table.shape[1], column)

    assert_same(sr.grad(loss, (0, 1))(np.ones(2), np.ones((100_000, 0)))[0], [0, 0])
    assert_same(sr.grad(loss, (0, 1))(np.ones(2), np.ones((2, 3))), [[3, 3], np.ones((2, 3))])


def chosen_on_each_trip(x, y):
    state = 1.0
    for i in range(len(x)):
        state = np.sin(state * (x if state > 0 else y)[i] + y[i])
    return state


def chosen_by_each_row(x, y):
    first, second = x.reshape(-1, 2), y.reshape(-1, 2)
    return over(len(first), lambda i: np.sum((first if x[i] > 0 else second)[i] ** 2))


def swapped_on_each_trip(x, y):
    state = 1.0
    for i in range(len(x)):
        state, x, y = np.sin(state * x[i] + y[i]), y, x
    return state


def one_column_on_each_trip(x, y):
    state, table = 1.0, x.reshape(2, -1)
    for i in range(len(x) // 2):
        state = np.sin(state + np.sum(sr.rowwise(lambda row, *, i: row[i] ** 2)(table, i=i)) * y[i])
    return state


@pytest.mark.parametrize(
    "loss", [chosen_on_each_trip, chosen_by_each_row, swapped_on_each_trip, one_column_on_each_trip]
)
def test_work_is_in_proportion_to_that_of_the_function(loss, monkeypatch):
    steps, run = [], interpreter._statement
    monkeypatch.setattr(interpreter, "_statement", lambda *args: steps.append(None) or run(*args))

    def work(size):
        args = np.sin(np.arange(2.0 * size)).reshape(2, -1)
        version, values = staged(sr.grad(loss, (0, 1)), *args)
        steps.clear()
        interpreted(version, version.optimised, values)
        return len(steps)

    assert work(128) < 5 * work(32)
    assert assert_gradient(loss, *np.random.default_rng(0).normal(size=(2, 12)))


@pytest.mark.parametrize("width", [1, 3, 32, 70])
def test_rows_that_are_looked_up_get_their_additions_in_order(width):
    ids = ragged("int64", [5, 0, 40, 1, 0], low=-7, high=6)
    weights = np.random.default_rng(0).normal(size=(5, width))
    want = np.zeros((7, width))
    for row, weight in zip(ids.tolist(), weights):
        for k in row:
            want[k] += weight
    gradient = sr.grad(lambda table: np.sum(np.sum(table[ids], axis=1) * weights))
    for schedule in SCHEDULES:
        with using(schedule=schedule):
            assert_same(gradient(sr.array(np.ones((7, width)))), want)
