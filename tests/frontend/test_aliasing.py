"""Lists, dicts and objects keep their identity through branches and loops."""

# ruff: noqa: B007, RUF005

import dataclasses
import itertools

import numpy as np
import pytest
from catalogue import Catalogue

CASES = Catalogue()
case = CASES.case


# ---- Keeping the best so far ----


@case("f8")
def best_run(x):
    best, cur = ([], [])
    for v in x:
        if v > 0:
            cur.append(v)
        else:
            cur = []
        if len(cur) > len(best):
            best = cur
    return best


@case("f8")
def best_path(x):
    best = cur = []
    for v in x:
        cur = cur + [v] if v > 0 else []
        if sum(cur) > sum(best):
            best = cur
    return best


@case("f8")
def best_candidate(x):
    best = None
    for i in range(len(x)):
        cand = [v for v in x[i:] if v > 0]
        if best is None or sum(cand) < sum(best):
            best = cand
    return best


@case("f8")
def max_of_lists(x):
    best, cur = ([], [])
    for v in x:
        cur = cur + [v] if v > 0 else []
        best = max(best, cur, key=len)
    return best


@dataclasses.dataclass
class Segment:
    lo: int
    total: float


@case("f8")
def best_object(x):
    best = cur = Segment(0, 0.0)
    for i, v in enumerate(x):
        cur = Segment(i, v) if cur.total < 0 else Segment(cur.lo, cur.total + v)
        if cur.total > best.total:
            best = cur
    return best.lo


@case("f8")
def best_dict(x):
    best = cur = {"n": 0}
    for i, v in enumerate(x):
        if v < 0:
            cur = {"n": 0}
        cur["n"] += 1
        if cur["n"] > best["n"]:
            best = cur
    return best["n"]


@case("f8", lengths=range(9))
def local_search(x):
    cur = list(x)
    best = cur
    for i in range(len(x)):
        for j in range(i):
            new = cur[:]
            new[i], new[j] = (new[j], new[i])
            if new[0] < cur[0] + 1:
                cur = new
            if cur[0] < best[0]:
                best = cur
    return best


@case("f8")
def previous_record(x):
    prev = None
    n = 0
    for i, v in enumerate(x):
        cur = {"i": i, "v": v}
        if prev is not None and prev["v"] < v:
            n += i - prev["i"]
            continue
        prev = cur
    return n


@case("f8")
def batches_generator(x):
    def chunks(it, n):
        b = []
        for v in it:
            b.append(v)
            if len(b) == n:
                yield b
                b = []
        if b:
            yield b

    return (max(chunks(x, 3), key=sum, default=[]), list(chunks(x, 2)))


@case("i8", low=0, high=5)
def longest_group(x):
    return max((list(g) for _, g in itertools.groupby(x)), key=len, default=[])


# ---- Names that trade objects ----


@case("f8")
def fib_lists(x):
    prev2 = prev = [0]
    for v in x:
        prev2, prev = (prev, prev2 + [1] if v > 0 else prev)
    return prev


@case("f8")
def damerau_rows(x):
    two, one, cur = (None, None, [0.0] * 3)
    for v in x:
        two, one, cur = (one, cur, [0.0] * 3)
        cur[0] = one[0] + v + (two[0] if two is not None else 0)
    return cur


@case("f8", lengths=range(7))
def swapped_and_rebuilt_in_nested_loops(x):
    a, b, c = [], [0.5], list(x)
    for _ in x:
        for v in x:
            a, b = b, a
            c = b + [v]
        for v in b:
            b = [v]
    return a, b, c, a is b, b is c


@case("f8")
def identity_of_a_list_that_is_stored(x):
    cur, g, n = ([1.0], [], 0)
    for v in x:
        n += cur is cur
        g.append(cur)
    return n


@case("f8")
def default_binds_list(x):
    a = []

    def add(v, acc=a):
        acc.append(v)

    for v in x:
        if v > 0:
            a = []
        add(v)
    return len(a)


@case("f8")
def default_binds_list_branch(x):
    a = [1.0]

    def first(acc=a):
        return acc[0]

    if len(x) > 3:
        a = [2.0]
    return first() + 10 * a[0]


class Account:
    def __init__(self):
        self.log = []


@case("f8")
def swapped_objects_whose_lists_are_renewed(x):
    a, b = Account(), Account()
    for v in x:
        if v > 5:
            b.log = []
        else:
            a, b = b, a
        a.log.append(v)
    return a.log, b.log


@case("f8")
def a_stored_object_whose_list_is_renewed(x):
    a, b = Account(), Account()
    waiting = [a]
    for v in x:
        a = waiting.pop()
        waiting.append(b)
        a.log = [v]
    return a.log, b.log


@case("i8", lengths=range(7), low=0, high=5)
def rotated_dicts_that_are_also_stored(x):
    a, b, c, stored = {0: 1}, {0: 2}, {0: 3}, []
    for v in x:
        if v > 3:
            c[1] = 2
        else:
            stored.append(b)
            a, b, c = b, c, dict(b)
        if stored:
            stored[0] = a
    return len(a), len(b), [each[0] for each in stored]


@case("f8")
def rebound_while_being_gone_through(x):
    a, b = list(x), [0]
    first = a
    for _ in a:
        del a[:1]
        for _ in b:
            a = b = []
    return first, a is b


# ---- Lists of lists, rebuilt on each trip ----


@case("i8", low=0, high=5)
def beam_search(x):
    beams = [([], 0.0)]
    for v in x[:6]:
        c = [(p + [t], s + abs(t - v)) for p, s in beams for t in range(3)]
        beams = sorted(c, key=lambda b: b[1])[:2]
    return beams[0][0]


@case("i8", low=0, high=5)
def subsets(x):
    out = [[]]
    for v in x[:4]:
        out += [s + [v] for s in out]
    return out


@case("f8")
def merge_sort_bottom_up(x):
    runs = [[v] for v in x]
    while len(runs) > 1:
        nxt = []
        for i in range(0, len(runs), 2):
            if i + 1 == len(runs):
                nxt.append(runs[i])
                break
            a, b, m = (runs[i], runs[i + 1], [])
            while a and b:
                m.append((a if a[0] <= b[0] else b).pop(0))
            nxt.append(m + a + b)
        runs = nxt
    return runs[0] if runs else []


@case("i8", low=0, high=5)
def regenerate_pairs(x):
    paths = [[0]]
    for v in x[:4]:
        paths = [p + [t] for p in paths for t in (0, v)]
    return paths


@case("f8", tolerance=1e-12)
def window_of_arrays(x):
    w = []
    for v in x:
        w.append(np.array([v, v * 2]))
        w = w[-3:]
    return np.mean(w, axis=0)[0] if w else 0.0


@case("f8")
def kmeans_lists(x):
    cs = [-1.0, 1.0]
    while True:
        groups = [[] for _ in cs]
        for v in x:
            groups[min(range(len(cs)), key=lambda k: abs(v - cs[k]))].append(v)
        new = [sum(g) / len(g) if g else c for g, c in zip(groups, cs)]
        if new == cs:
            return cs
        cs = new


@case("f8")
def dict_of_lists_filled_in_two_arms(x):
    g = {}
    if len(x) > 2:
        g.setdefault(0, []).append(1.0)
    else:
        g[len(x)] = [1]
        g.setdefault(1, []).append(1)
    g.setdefault(len(x) % 3, []).append(0.5)
    return len(g)


@pytest.mark.parametrize("check", CASES)
def test_case(check):
    check()
