"""Containers whose length, keys or kind depend on the path taken."""

# ruff: noqa: B007, RUF005, RUF017

import functools
import itertools
import math
from collections import Counter, deque

import numpy as np
import pytest
from catalogue import NONEMPTY, Catalogue
from support import assert_matches

import serrate as sr

CASES = Catalogue()
case = CASES.case


# ---- Dicts and sets ----


@case("i8", low=0, high=5)
def dict_rebuilt(x):
    d = {}
    for v in x:
        d = {k: n - 1 for k, n in d.items() if n > 1}
        d[v] = 3
    return len(d)


@case("i8", low=0, high=5)
def dp_dicts(x):
    ways = {0: 1}
    for v in x[:6]:
        nxt = {}
        for s, n in ways.items():
            for t in (s + v, s - v):
                nxt[t] = nxt.get(t, 0) + n
        ways = nxt
    return ways.get(0, 0)


@case("f8", lengths=NONEMPTY)
def items_of_either_dict(x):
    d = {0: 1} if x[0] > 0 else {1: 3}
    return list(d.items())


@case("f8", lengths=NONEMPTY)
def items_of_either_dict_text(x):
    d = {"a": 1} if x[0] > 0 else {"b": 3}
    return sum(d.values())


@case("f8", lengths=NONEMPTY)
def dict_or_empty(x):
    d = {"a": 1.0}
    if x[0] > 0:
        d = {}
    return (sum(d.values()), len(d))


@case("i8", low=0, high=5)
def counts_reset(x):
    d = {0: 1}
    for v in x:
        d = {}
    return d.get(0, 0)


@case("f8")
def state_dict_emptied(x):
    pos = {}
    pnl = 0.0
    for v in x:
        if not pos and v < 0:
            pos = {"price": v}
        elif pos and v > 1:
            pnl += v - pos["price"]
            pos = {}
    return pnl


@case("f8")
def config_merge(x):
    cfg = {"a": 1.0}
    if len(x) > 2:
        cfg = {**cfg, "b": x[0]}
    return cfg.get("b", 0.0) + len(cfg)


@case("f8")
def return_items_in_loop(x):
    d = {0: 1}
    for v in x:
        if v > 1:
            return list(d.items())
    return list(d.items())


@case("f8", raises=TypeError)
def dict_unhashable_key(x):
    return {1: 2}.get([1], 5)


@case("f8", raises=TypeError)
def list_in_set(x):
    return [1] in {1, 2}


@case("f4", lengths=NONEMPTY, low=0, high=1)
def lookup_needs_an_equal_hash(x):
    tenth = np.float32(0.1)
    return tenth in [0.1], tenth in {0.1}, tenth in {0.1: 1}, x[0] / 10 in {0.1, 5.0}


# ---- Lists and tuples ----


@case("i8", low=0, high=5)
def reduce_lists(x):
    return functools.reduce(lambda a, v: a if v in a else a + [v], x, [])


@case("i8", low=0, high=5)
def tuple_grows(x):
    t = ()
    for v in x:
        t += (v,)
    return len(t)


@case("f8")
def return_new_list_in_loop(x):
    for e in x:
        if e > 2:
            return list(x)
    return [1.0]


@case("f8", lengths=NONEMPTY)
def enumerate_of_either(x):
    a = [1.0] if x[0] > 0 else x
    return ([i * v for i, v in enumerate(a)], list(reversed(a)))


@case("f8", lengths=NONEMPTY)
def zip_of_either(x):
    a, b = ([1.0, 2.0], [3.0])
    c = a if x[0] > 0 else b
    return (sum((p * q for p, q in zip(c, x))), a, b)


@case("f8")
def list_iadd_array(x):
    items = [1.0]
    items += x
    return items


# ---- Unpacking a run-time number of arguments ----


@case("f8")
def zip_star_transposes(x):
    pairs = [(i, v) for i, v in enumerate(x) if v > 0]
    if not pairs:
        return 0.0
    idx, vals = zip(*pairs)
    return sum(idx) + max(vals)


@case("f8", lengths=NONEMPTY, tolerance=1e-12)
def star_into_max(x):
    return max(0.0, *x) + math.hypot(*x[:2])


@case("i8", low=0, high=5)
def chain_star(x):
    g = [[v] * int(v) for v in x]
    return (list(itertools.chain(*g)), sum(g, []))


@case("i8", low=0, high=5)
def matrix_transposed(x):
    m = [[v * k for k in range(3)] for v in x]
    return [sum(c) for c in zip(*m)]


# ---- As operands of NumPy ----


@case("i8", low=0, high=5)
def numpy_of_dict_values(x):
    c = Counter(x)
    return (
        np.array(list(c.values())).sum(),
        np.fromiter(c.values(), float).sum(),
        np.isin(x, list({1, 2})),
    )


@case("f8", tolerance=1e-12)
def mean_of_a_deque(x):
    d = deque(maxlen=3)
    out = []
    for v in x:
        d.append(v)
        d.rotate(1)
        out.append(np.mean(d) + d[0])
    return out


@case("f8", refused="compares each element of an array with None")
def array_compared_with_none(x):
    return x == None  # noqa: E711


@case("i8", low=2**62, high=2**62 + 9)
def empty_rows_do_not_round_the_others(x):
    return np.array([v for v in x if v % 2])


@case("f8", inner=(3,))
def grows_by_vstack(points):
    kept = np.empty((0, 3))
    for point in points:
        if point[0] > 0:
            kept = np.vstack([kept, point])
    return kept


@pytest.mark.parametrize("check", CASES)
def test_case(check):
    check()


def test_rows_may_list_the_keys_of_a_result_in_any_order():
    @sr.rowwise
    def f(x):
        if len(x):
            return {"a": 1, "b": 2}
        return {"b": 3, "a": 4}

    assert {key: column.tolist() for key, column in f([[1.0], []]).items()} == {
        "a": [1, 4],
        "b": [2, 3],
    }


def test_lists_of_lists_of_new_lists():
    def swapped(polygons):
        return [[[[p[1], p[0]] for p in ring] for ring in rings] for rings in polygons]

    polygons = [[[[[3.0, 1.0], [2.0, 4.0]], []], [[[5.0, 6.0]]]], []]
    assert assert_matches(swapped, sr.array(polygons)) is None
    assert (
        assert_matches(
            lambda rings: [[[*p] for p in ring] for ring in rings], sr.array(polygons[0])
        )
        is None
    )
