"""Everyday functions on data that has records, nulls, strings and time all at once."""

import bisect
import dataclasses
import datetime
import heapq
import itertools
import operator
import random
from collections import Counter, defaultdict, deque

import numpy as np
import pytest
from support import assert_matches, using

import serrate as sr

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def bought(day, hour, sku, n, p, tags):
    return {"t": datetime.datetime(2020, 1, day, hour), "sku": sku, "n": n, "p": p, "tags": tags}


PURCHASES = sr.array(
    [
        [
            bought(1, 0, "a1", 2, 1.5, ["x", "y"]),
            bought(3, 5, "b", 1, None, []),
            bought(3, 9, "a1", 5, 2.0, ["y"]),
        ],
        [],
        None,
        [bought(9, 0, "é", 1, 3.0, None)],
    ]
)
CASES = []


def case(function):
    CASES.append(function)
    return function


@dataclasses.dataclass
class Line:
    sku: str
    n: int


@case
def spend_by_item(lines):
    d = defaultdict(float)
    for line in lines:
        if line.p is not None:
            d[line.sku] += line.n * line.p
    return [{"sku": k, "v": v} for k, v in sorted(d.items())]


@case
def latest_of_each(lines):
    last = {}
    for line in lines:
        last[line.sku] = line
    return list(last.values())


@case
def largest(lines):
    return heapq.nlargest(2, lines, key=operator.itemgetter("n"))


@case
def top_item(lines):
    return lines[np.argmax(lines.n)].sku if len(lines) else None


@case
def by_count(lines):
    return lines[np.argsort(lines["n"], kind="stable")][::-1]


@case
def as_dataclasses(lines):
    return [Line(line.sku, line.n) for line in lines]


@case
def all_tags(lines):
    return sorted({t for line in lines for t in line.tags or ()})


@case
def per_day(lines):
    return [
        len(list(g)) for _, g in itertools.groupby(lines, key=lambda line: line.t.astype("M8[D]"))
    ]


@case
def moving_total(lines):
    w = deque()
    out = []
    for line in lines:
        w.append(line)
        while line.t - w[0].t > np.timedelta64(1, "D"):
            w.popleft()
        out.append(sum(q.n for q in w))
    return out


@case
def matched(lines):
    out = []
    for line in lines:
        match line:
            case {"sku": "a1", "n": n}:
                out.append(n)
            case _:
                out.append(0)
    return out


@case
def sessions(lines):
    groups = []
    for line in lines:
        if not groups or line.t - groups[-1][-1].t > np.timedelta64(1, "D"):
            groups.append([])
        groups[-1].append(line)
    return groups


@case
def summaries(lines):
    return np.mean(lines.p), np.nansum(lines.n), lines.t.max() if len(lines) else None


@case
def tags_of_largest(lines):
    return max(lines, key=operator.attrgetter("n", "sku")).tags if lines else None


@case
def best_line(lines):
    best = None
    for line in lines:
        if best is None or line["n"] > best["n"]:
            best = line
    return None if best is None else {"sku": best.sku, "when": best.t, "rec": best}


@case
def favourite(lines):
    return Counter(line.sku for line in lines).most_common(1)[0][0] if len(lines) else ""


@case
def spelled_out(lines):
    s = ""
    i = 0
    while i < len(lines):
        s = s + lines[i].sku + ","
        i += 1
    return s[:-1]


@case
def hours_and_days(lines):
    return np.diff(lines.t).astype("m8[h]").astype(int), (lines.t - lines.t[:1]) / np.timedelta64(
        1, "D"
    )


@case
def earlier_lines(lines):
    return bisect.bisect(lines.t, np.datetime64("2020-01-03"))


@case
def span(lines):
    return sum((y.t - x.t for x, y in itertools.pairwise(lines)), np.timedelta64(0, "s"))


@case
def ordered_pairs(lines):
    return [(line.sku, line.n) for line in sorted(lines, key=lambda line: (line.sku, -line.n))]


@case
def typical_gap(lines):
    return np.percentile(np.diff(lines.t), 50) if len(lines) > 1 else None


@case
def count_of_one_item(lines):
    return lines[lines.sku == "a1"].n.sum()


@pytest.mark.parametrize("function", CASES)
def test_compiled_rows_agree_with_python(function):
    assert assert_matches(function, PURCHASES) is None


def random_purchases(rows):
    rng = random.Random(0)

    def line():
        sku, tags = rng.choice(["a1", "b", "é", ""]), rng.choice([None, [], ["x"], ["y", "x"]])
        price = rng.choice([None, 0.5, 2.0])
        return bought(rng.randint(1, 9), rng.randrange(24), sku, rng.randrange(9), price, tags)

    lengths = [rng.choice([None, 0, 1, 2, 3, 20]) for _ in range(rows)]
    return sr.array([n if n is None else [line() for _ in range(n)] for n in lengths])


@pytest.mark.parametrize("schedule", ["split", "lanes"])
@pytest.mark.parametrize("function", CASES)
def test_each_schedule(function, schedule):
    with using(schedule=schedule):
        assert assert_matches(function, random_purchases(100), tolerance=1e-12) is None


def test_a_dataclass_of_columns_makes_records():
    columns = sr.rowwise(lambda lines: Line("all", len(lines)))(PURCHASES[:2])
    assert sr.zip(columns).tolist() == [{"sku": "all", "n": 3}, {"sku": "all", "n": 0}]
