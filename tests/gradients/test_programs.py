"""Gradients through loops, branches and memory, on several schedules."""

import heapq
import math

import numpy as np
import pytest

import serrate as sr
from gradients.finite import assert_gradient

WAYS = [{}, {"schedule": "scalar", "threads": 1}, {"schedule": "lanes"}, {"schedule": "split"}]
LENGTHS = [3, 0, 1, 2, 5, 8, 4, 9, 7, 17, 1, 6, 3, 2, 0, 4, 11, 33, 2, 5]
ROW_FUNCTIONS = []


def rows(seed, inner=(), lengths=LENGTHS):
    values = np.random.default_rng(seed).normal(size=(sum(lengths), *inner))
    return sr.Array.from_lengths(values, lengths)


def row_function(function):
    ROW_FUNCTIONS.append(function)
    return function


@row_function
def drawdown(x, y, w):
    peak, worst = 1.0, 0.0
    for price in np.exp(x):
        if price > peak:
            peak = price
        elif (peak - price) / peak > worst:
            worst = (peak - price) / peak
    return worst * w[0]


@row_function
def newton_with_break(x, y, w):
    target = 1 + np.sum(x * x) * w[1] ** 2
    guess = target
    while True:
        step = (guess * guess - target) / (2 * guess)
        guess -= step
        if abs(step) < 1e-13:
            break
    return guess


@row_function
def early_return(x, y, w):
    total = 0
    for i, value in enumerate(x):
        if value > 1.2:
            return total * value * y[i]
        total += math.sin(value * w[i % 3])
    return total


@row_function
def growing_list(x, y, w):
    out = [w[0]]
    for a, b in zip(x, y):
        if a > 0:
            out.append(out[-1] * b + a)
        elif len(out) > 2:
            out[len(out) // 2] *= out.pop()
    return out


@row_function
def overwritten_array(x, y, w):
    box = w.copy()
    for i in range(len(x)):
        box[i % 3] = np.tanh(box[i % 3] * box[(i + 1) % 3] + x[i])
    return box


@row_function
def swapped_rows(x, y, w):
    before, now = np.zeros(len(y) + 1), np.zeros(len(y) + 1)
    for a in x:
        for j in range(len(y)):
            now[j + 1] = (a - y[j]) ** 2 - np.logaddexp(-now[j], -before[j + 1] * w[0])
        before, now = now, before
    return before[-1]


@row_function
def new_row_each_trip(x, y, w):
    before = [0.0] * (len(y) + 1)
    for a in x:
        now = [a * w[0]]
        for j, b in enumerate(y):
            now.append(abs(a - b) + min(now[j], before[j], before[j + 1]))
        before = now
    return before[-1]


@row_function
def table_of_costs(x, y, w):
    table = np.zeros((len(x) + 1, len(y) + 1))
    for i in range(len(x)):
        for j in range(len(y)):
            table[i + 1, j + 1] = np.sin(table[i, j] * x[i] + table[i, j + 1] * y[j] + w[2])
    return np.sum(table)


@row_function
def vector_state(x, y, w):
    state, mixing = w, w[:, None] * w[None, :] + np.eye(3)
    for a in x:
        if a > -0.5:
            state = np.tanh(state @ mixing + a)
    return state


@row_function
def two_names_for_one_array(x, y, w):
    first, second = w * 1.0, w * 2.0
    best = first
    for i, a in enumerate(x):
        if a > 0:
            best = second if y[i] > 0 else first
        first[i % 3] = np.cos(first[i % 3] + a)
        best[0] *= np.tanh(second[1] + y[i])
    return first + second * best


@row_function
def views_that_move(x, y, w):
    work = x * w[0]
    part = work
    while len(part) > 1:
        part[1] = part[1] * np.sin(part[0])
        part = part[1:] if part[0] > 0 else part[2:]
    return work


@row_function
def whole_array_updates(x, y, w):
    z = x * y
    for k in range(3):
        z[1:] = z[:-1] * w[k] + np.sin(z[1:])
        z *= 0.9
        z[z > 1] = w[k]
    return z


@row_function
def chosen_array(x, y, w):
    z = np.exp(x) if len(x) % 2 else y
    return z[z > 0.3] * w[1], np.sum(z[::-2])


@row_function
def sorts_and_scans(x, y, w):
    return np.cumsum(np.sort(x) * y[np.argsort(y)]) + np.cumprod(np.cos(x * w[0]))


@row_function
def heap_and_dict(x, y, w):
    heap, sums = [], {}
    for i, a in enumerate(x):
        heapq.heappush(heap, (a * y[i], i))
        sums[i % 4] = sums.get(i % 4, 1.0) * a + w[0]
    return [heapq.heappop(heap)[0] * value for value in sums.values()]


@row_function
def lists_of_lists(x, y, w):
    groups = [[w[0]]]
    for a, b in zip(x, y):
        if a > 0.5:
            groups.append([])
        groups[-1].append(a * b * groups[0][-1])
    return [sum(math.tanh(v) for v in group) for group in groups]


@row_function
def neighbours(x, y, w):
    return [
        x[i] * (x[i - 1] if i else w[0]) + (y[i + 1] if i + 1 < len(y) else 0)
        for i in range(len(x))
    ]


@row_function
def shifted_under_a_mask(x, y, w):
    padded = np.concatenate([w, x[1:] - x[:-1], y[::2]])
    return np.where(padded > 0, np.sqrt(padded), padded * padded), np.max(padded)


@row_function
def list_of_arrays(x, y, w):
    states = [w * 1.0]
    for a in x[:6]:
        states.append(np.tanh(states[-1] * a + states[len(states) // 2]))
    return states[-1]


@row_function
def caught_exception(x, y, w):
    total = 0.0
    for a in x:
        try:
            total += math.log(a) * w[0]
        except ValueError:
            total *= a
    return total


@row_function
def chosen_inputs(x, y, w):
    state, first, second, third = w[0], x, y, x * y
    for i in range(len(x)):
        picked = x if state > 0 else y
        state = np.sin(state * picked[i] + first[i] * np.sum(second[i:]) + np.sum(picked * w[1]))
        first, second, third = (second, third, first) if x[i] > 0 else (first, second, third)
    return first * state


@row_function
def chosen_rows(x, y, w):
    one, other, state = np.outer(x, w), np.outer(y, w * w), 0.5
    for i in range(len(x)):
        table = one if state > 0 else other
        state = np.sin(np.sum(table[i] * w) + state * table[i // 2, 1])
    return state


@pytest.mark.parametrize("function", ROW_FUNCTIONS)
def test_row_functions(function):
    def whole(x, y, w):
        return sr.rowwise(lambda x, y, *, w: function(x, y, w))(x, y, w=w)

    ways = [*WAYS[:2], WAYS[2 + ROW_FUNCTIONS.index(function) % 2]]
    assert assert_gradient(whole, rows(0), rows(1), np.array([0.7, -0.4, 0.3]), ways=ways) > 10


@pytest.mark.parametrize("function", [f for f in ROW_FUNCTIONS if f is not heap_and_dict])  # slow
def test_second_derivatives(function):
    def loss(x, y, w):
        out = sr.rowwise(lambda x, y, *, w: function(x, y, w))(x, y, w=w)
        return np.sum(np.sin(out[0] if isinstance(out, tuple) else out))

    x, y = (rows(seed, lengths=[3, 0, 1, 6]) for seed in (2, 3))
    assert assert_gradient(sr.grad(loss, (0, 2)), x, y, np.array([0.7, -0.4, 0.3])) > 3
