"""Closures, generators and caches."""

# ruff: noqa: B023, E731, F811

import functools

import pytest
from catalogue import Catalogue

CASES = Catalogue()
case = CASES.case


# ---- Closures ----


@case("f8")
def closures_in_list(x):
    fs = [lambda t: t + v for v in x[:2]]
    return [g(1) for g in fs]


@case("f8")
def lambda_rebound_in_loop(x):
    f = lambda t: t
    s = 0.0
    for v in x:
        s += f(v)
        f = (lambda t: -t) if v > 0 else lambda t: 2 * t
    return s


@case("f8")
def def_in_loop_used_after(x):
    key = None
    for v in x:

        def key(t):
            return abs(t - v)

    return min(x, key=key) if key else 0.0


# ---- Generators ----


@case("f8")
def genexp_in_branch(x):
    g = (v for v in x) if len(x) % 2 else (-v for v in x)
    return sum(g) + sum(g)


def rising(items):
    top = None
    for item in items:
        if top is None or item > top:
            top = item
            yield item


@case("f8")
def generator_used_in_two_arms(x):
    it = rising(x)
    if len(x) > 2:
        return list(it)
    return list(it)


@case("f8", refused="The value of `yield from`")
def generator_return_value(x):
    def g():
        yield 1
        return 5

    def h():
        r = yield from g()
        yield r

    return list(h())


@case("f8", "f8")
def zip_two_generators(x, y):
    return sum((a * b for a, b in zip((v + 1 for v in x), (w - 1 for w in y))))


@case("f8", "f8")
def zip_two_maps(x, y):
    return sum((a * b for a, b in zip(map(abs, x), map(float, y))))


# ---- Caches ----


@case("f8", refused="cached function that returns a list")
def cached_list_helper(x):
    @functools.cache
    def bucket(k):
        return []

    for v in x:
        bucket(0).append(v)
    return len(bucket(0))


@case("f8", refused="Cannot write to `calls`")
def cached_counts_calls(x):
    calls = 0

    @functools.lru_cache(None)
    def cost(k):
        nonlocal calls
        calls += 1
        return k * k

    for v in x:
        cost(v > 0)
    return calls


@pytest.mark.parametrize("check", CASES)
def test_case(check):
    check()
