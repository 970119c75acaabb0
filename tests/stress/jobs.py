"""Small calls with known answers, each of which has to be compiled the first time."""

import numpy as np
from differential.running import define

import serrate as sr

SOURCES = [
    ("sr.rowwise", "sum([v * {n} for v in x if v > 1], 0.0)", lambda n: [5 * n, 0, 4 * n]),
    ("sr.jit", "np.sum(x + {n}, axis=1)", lambda n: [6 + 3 * n, 0, 4 + n]),
    ("sr.grad", "np.sum(x * {n})", lambda n: [[n] * 3, [], [n]]),
    ("sr.rowwise", "len(str(len(x) * {n}))", lambda n: [len(str(k * n)) for k in (3, 0, 1)]),
]


def function(number):
    how, expression, _ = SOURCES[number % len(SOURCES)]
    return define(f"@{how}\ndef main(x):\n    return {expression.format(n=number)}\n")


def check(number, compiled=None, copies=1):
    x = sr.Array.from_lengths(np.tile([1.0, 2.0, 3.0, 4.0], copies), np.tile([3, 0, 1], copies))
    got = (compiled or function(number))(x)
    assert len(got) == 3 * copies
    assert got[-3:].tolist() == SOURCES[number % len(SOURCES)][2](number)
