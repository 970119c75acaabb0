"""Staging does work in proportion to the source. Work is counted in statements interpreted."""

import pytest
from support import assert_matches, ragged

import serrate as sr
from serrate.frontend.attempt import Attempt

X = ragged("i8", lengths=(0, 1, 2, 3), low=0, high=300)


def long_function(n):
    lines = [f"    total = (total * 3 + x[{k} % len(x)]) % 1009" for k in range(n)]
    return ["    if not len(x): return 0", *lines]


def ifs_in_a_row(n):
    return [f"    if x.sum() % {k + 2} == 1:\n        total += {k}" for k in range(n)]


def early_returns(n):
    return [f"    if len(x) and x[0] == {k}:\n        return {k}" for k in range(n)]


def elif_chain(n):
    return ["    s = x.sum()", "    if s < 0: pass"] + [
        f"    elif s == {k}: total = {k * k}" for k in range(n)
    ]


def nested_loops(n):
    heads = [f"{'    ' * (k + 1)}for v{k} in x:" for k in range(n)]
    body = f"{'    ' * (n + 1)}if v{n - 1} < 200: total += v0 / 2; seen.append(v1)"
    return ["    seen = []", *heads, body, "    total += len(seen)"]


@pytest.fixture
def steps(monkeypatch):
    counted, count_step = [], Attempt.count_step
    monkeypatch.setattr(Attempt, "count_step", lambda f: counted.append(count_step(f)))
    return counted


@pytest.mark.parametrize(
    ("make", "size", "most_steps"),
    [
        (long_function, 2000, 2100),
        (ifs_in_a_row, 200, 500),
        (early_returns, 200, 500),
        (elif_chain, 200, 500),
        (nested_loops, 8, 400),
    ],
)
def test_large_functions(make, size, most_steps, steps):
    source = "\n".join(["def f(x):", "    total = 0", *make(size), "    return total"])
    assert assert_matches(sr.function_from_source(source, "f"), X) is None
    assert len(steps) <= most_steps


def test_helpers_that_double_at_each_level_are_refused(steps, monkeypatch):
    monkeypatch.setattr("serrate.frontend.attempt._FREE_STEPS", 2000)
    helpers = [f"def f{k + 1}(v): return f{k}(f{k}(v))" for k in range(40)]
    source = "\n".join(["def f0(v): return v", *helpers])
    with pytest.raises(sr.CompileError, match="too large to compile"):
        sr.rowwise(sr.function_from_source(source, "f40"))(X)
    assert len(steps) < 20_000


def test_a_loop_that_takes_too_much_staging_is_refused(monkeypatch):
    monkeypatch.setattr("serrate.staged.control._FREE_BRANCHES", 100)
    monkeypatch.setattr("serrate.staged.control._BRANCHES_A_NODE", 1)

    @sr.rowwise
    def subsets(x):
        found = [[]]
        for v in x:
            found += [[*each, v] for each in found]
        return found

    with pytest.raises(sr.CompileError, match="too many forms"):
        subsets([[1, 2]])
