"""Functions too large to inline: their results live long enough, and no longer."""

import gc

import pytest
from support import assert_matches, ragged, using

import serrate as sr
from serrate.passes import calls
from serrate.runtime.support import memory_use


@pytest.fixture(autouse=True)
def never_inlining(monkeypatch):
    monkeypatch.setattr(calls, "INLINE_BUDGET", 0)


@sr.jit
def parts(a):
    kept = a[a > -15] - 1
    return kept, kept[1:], a


def rotated(x):
    a, b, c = parts(x)
    for _ in range(len(x) % 7):
        c, a, b = parts(b if len(a) % 2 else c)
    return a, b, c


@pytest.mark.parametrize("length", [0, 5, 76, 400_000])
def test_results_of_calls_are_carried_through_loops(length):
    x = sr.array(ragged(lengths=[length]).flat_values)
    assert "parts(" in sr.jit(rotated).ir(x)
    gc.collect()
    before = memory_use().in_use
    with using(threads=2):
        assert_matches(rotated, x, compile=sr.jit)
    gc.collect()
    assert memory_use().in_use == before
