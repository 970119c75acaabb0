"""Gradients by a table that every row's loop looks into."""

import math

import numpy as np
import pytest
from support import using

import serrate as sr
from gradients.finite import assert_gradient
from serrate.runtime import warmth


def seasonal(x, *, table):
    level, error = 0.0, 0.0
    for day, value in enumerate(x):
        miss = value - level - table[day % 7]
        error += miss * miss
        level += 0.2 * miss
    return error


def twice_a_trip(x, *, table):
    state = 0.0
    for i in range(1, len(x)):
        state = math.tanh(state * table[int(x[i] > 0)] + table[i % 5] * x[i - 1])
    return state


def mostly_stateless(x, *, table):
    total = 0.0
    for i, value in enumerate(x):
        total = total / 2 + math.exp(-abs(value) * table[i % 7])
    return total


def stops_early(x, *, table):
    state = 0.0
    for i, value in enumerate(x):
        state = math.tanh(state + table[i % 7] * value)
        if state > 0.98:
            break
    return state


ROWS = [seasonal, twice_a_trip, mostly_stateless, stops_early]
TABLE = np.linspace(0.2, 0.9, 7)


def loss_of(row):
    compiled = sr.rowwise(row)
    return lambda table, x: np.sum(compiled(x, table=table) ** 2)


def rows_of(lengths):
    return sr.Array.from_lengths(np.random.default_rng(0).normal(size=sum(lengths)), lengths)


@pytest.mark.parametrize("row", ROWS)
def test_lanes_agree_with_finite_differences(row):
    x = rows_of([0, 1, 2, 9, 20] * 4)
    with using(schedule="lanes"):
        assert_gradient(sr.jit(loss_of(row)), TABLE, x)


@pytest.mark.parametrize("row", ROWS)
@pytest.mark.parametrize("longest", [90, 40_000])
def test_the_same_bits_on_every_schedule_and_any_threads(row, longest):
    gradient, x = sr.grad(loss_of(row)), rows_of([0, 1, 70, 33, 250] * 500 + [longest])
    bits = set()
    for schedule, threads in [("scalar", 1), ("split", 3), ("lanes", 2), ("", 1)]:
        with using(schedule=schedule, threads=threads):
            bits.add(np.asarray(gradient(TABLE, x)).tobytes())
    assert len(bits) == 1


def test_a_loop_that_makes_more_trips_than_its_row_has_elements():
    @sr.rowwise
    def settled(x, steps, *, table):
        state = len(x) / 100
        for i in range(steps - 1):
            state = math.tanh(state + table[i % 7])
        return state

    def loss(table, x):
        return np.sum(settled(x, np.arange(len(x)), table=table) ** 2)

    with using(schedule="lanes"):
        assert_gradient(sr.jit(loss), TABLE, rows_of([1, 2, 0, 3] * 10))


def test_a_recurrence_over_long_rows_runs_in_lanes():
    explained = sr.grad(loss_of(seasonal)).explain(TABLE, rows_of([100] * 20))
    assert "lanes, which log what they add to a table" in explained


def lagged_by_width(x, *, table):
    total, width = 0.0, table.shape[1]
    for i in range(len(x)):
        total += math.tanh(table[i % 7, i % width] * x[max(i - width, 0)])
    return total


def only_if_wide(x, *, table):
    state, width = 0.0, table.shape[1]
    for i in range(len(x)):
        if width > 10:
            state = math.tanh(state + table[i % 7, i % width] * math.exp(x[i]))
    return state


@pytest.mark.parametrize("row", [lagged_by_width, only_if_wide])
@pytest.mark.parametrize("rows", [400, 2100])
def test_the_same_bits_once_the_width_is_a_constant(monkeypatch, row, rows):
    monkeypatch.setattr(warmth, "_COMPILE_SECONDS", -1e9)
    gradient, x = sr.grad(loss_of(row)), rows_of([100] * rows)
    table = np.linspace(0.1, 0.5, 7 * 12).reshape(7, 12)
    assert len({np.asarray(gradient(table, x)).tobytes() for _ in range(2)}) == 1
