"""The chains of ops that must stay one kernel."""

import re

import numpy as np
import pytest
from support import ragged

import serrate as sr


def softmax(x):
    e = np.exp(x - x.max(axis=1, keepdims=True))
    return e / e.sum(axis=1, keepdims=True)


@pytest.mark.parametrize(
    ("function", "args"),
    [
        (
            lambda ids, table: sr.mean(table[ids], axis=1),
            (ragged("int64", low=0, high=4), np.ones((5, 16), np.float32)),
        ),
        (softmax, (ragged(),)),
        (lambda x: x[x > 0], (ragged(),)),
    ],
)
def test_one_outer_loop(function, args):
    text = sr.jit(function).ir(*args)
    assert len(re.findall(r"^  \S.*:$", text, re.MULTILINE)) == 1, text
