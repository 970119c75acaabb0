"""Dicts and the containers of `collections` against CPython."""

from collections import Counter, OrderedDict, defaultdict, deque

import pytest
from support import LENGTHS, assert_matches, ragged

A, B = ragged("int64", (*LENGTHS, 300)), ragged("int64", (300, *LENGTHS), seed=1)


def counts(a, b):
    found = {}
    for v in a:
        found[v / 2] = found.get(v / 2, 0) + 1
    return list(found), list(found.values()), list(reversed(found)), [v in found for v in b]


def edits(a, b):
    table, out = {}, []
    for i, v in enumerate(a):
        if v % 5 == 0 and table:
            out.append(table.popitem()[1])
        elif v % 3 == 0:
            out.append(table.pop(v + 1, -1))
        else:
            out.append(table.setdefault(v, i))
    return out, list(table), list(table.values())


def merges(a, b):
    x, y = dict.fromkeys(a, 1), {v: 2 for v in b}
    z = x | y
    x |= y
    return list(z), list(z.values()), x == z, x == y, (3, 2) in z.items(), y.keys() <= x.keys()


def constant_views(a, b):
    table = {"x": len(a), "y": len(b)}
    values, seen = table.values(), []
    table["z"] = 5
    table.update(x=7)
    for _, value in table.items():
        table["z"] += 1
        seen.append(value)
    pairs = [len(k) + v for k, v in zip(table.keys(), values)]
    return (
        list(values),
        seen,
        pairs,
        table.keys() == {"y": 0, "z": 0, "x": 0}.keys(),
        table.popitem()[1],
    )


def groups(a, b):
    lists, sums = defaultdict(list), defaultdict(float)
    for v in a:
        lists[v % 4].append(v)
        sums[v % 3, v > 0] += v
    return list(lists.values()), list(sums.values()), isinstance(sums, dict), lists.get(9) is None


def sets_in_a_dict(a, b):
    neighbours = defaultdict(set)
    for x, y in zip(a, b):
        neighbours[x % 5].add(y)
    return [list(found) for found in neighbours.values()]


def counters(a, b):
    found = Counter(a)
    found.subtract(b)
    top = [key for key, _ in found.most_common(3)] + [key for key, _ in found.most_common(1)]
    return top, found[99], found.total(), list(found.elements())


def counter_arithmetic(a, b):
    x, y = Counter(a), Counter(b)
    made = list((x + y).values()), list(x - y), list((x & y).values()), list((x | y).values())
    x -= y
    return made, list(x), x == y, x <= y


def recently_used(a, b):
    cache = OrderedDict()
    for i, v in enumerate(a):
        if v in cache:
            cache.move_to_end(v, last=i % 5 > 0)
        else:
            cache[v] = i
        if len(cache) > 9:
            cache.popitem(last=False)
    return list(cache), list(cache.values())


def both_ends(a, b):
    queue, out = deque(), []
    for v in a:
        if v % 7 == 0 and queue:
            out.append(queue.pop() if v > 0 else queue.popleft())
        elif v % 5 == 0:
            queue.rotate(v)
        elif v % 2:
            queue.appendleft(v)
        else:
            queue.append(v)
    return out, list(queue), list(reversed(queue)), queue[-1] if queue else 0, 3 in queue


def windows(a, b):
    window = deque(a, maxlen=8)
    window.extendleft(b[:3])
    if 4 in window:
        window.remove(4)
        window.insert(-2, 44)
    window.reverse()
    return list(window), window.count(1), window.maxlen, window == deque(b)


@pytest.mark.parametrize(
    "function",
    [
        *(counts, edits, merges, constant_views, groups, sets_in_a_dict, counters),
        *(counter_arithmetic, recently_used, both_ends, windows),
    ],
)
def test_values(function):
    assert assert_matches(function, A, B) is None


def test_exceptions():
    def shrinks(row):
        table = dict.fromkeys(row, 0)
        for key in table:
            del table[key]
        return len(table)

    def grows(row):
        queue = deque(row)
        for v in queue:
            queue.append(v)
        return len(queue)

    assert assert_matches(shrinks, A) is RuntimeError
    assert assert_matches(grows, A) is RuntimeError
    assert assert_matches(lambda row: dict.fromkeys(row, 0)[99], A) is KeyError
    assert assert_matches(lambda row: deque(row).popleft(), A) is IndexError


def looks_then_changes(a, b):
    table, out = {}, []
    for v in a:
        out.append(v in table)
        if v % 4 == 0:
            table.pop(v, None)
        elif v % 7 == 0:
            table.clear()
        else:
            table[v] = len(out)
        out.append(v in table and table[v] > 3)
    return out, list(table)


def replaces_its_dict(a, b):
    table, out = {len(a): 1}, []
    out.append(len(b) in table)
    for v in a:
        out.append(len(b) in table)
        table = {int(v): 1}
    return out


def outgrows_the_cache(a, b):
    table, seen = {}, set()
    for i in range(20 * len(a)):
        key = i * i % 5003 << 40, a[i % len(a)] & 1
        table[key] = table.get(key, 0) + (key in seen)
        seen.add(key)
        if i % 9 == 0:
            seen.discard(key)
    return list(table.values()), len(seen), min(seen, default=(0, 0))[0]


@pytest.mark.parametrize("function", [looks_then_changes, replaces_its_dict, outgrows_the_cache])
def test_a_search_is_reused_only_while_it_holds(function):
    assert_matches(function, A, B)
