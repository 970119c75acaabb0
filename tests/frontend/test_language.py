"""Each function is compiled and compared with CPython, on rows that include empty ones."""

# ruff: noqa: RUF007, B007, B023, E731

import enum
import functools
import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pytest
from catalogue import NONEMPTY, Catalogue
from support import assert_matches, ragged

import serrate as sr

CASES = Catalogue()
case = CASES.case


# ---- Control flow ----


@case("i8")
def loop_else_and_nested_breaks(x):
    found = -1
    for i, a in enumerate(x):
        for b in x[:i]:
            if a == b:
                found = i
                break
        else:
            continue
        break
    else:
        found = -2
    n = 0
    while n < len(x):
        if x[n] > 15:
            break
        n += 1
    else:
        n = -1
    return found, n


@case("f8")
def while_true_with_returns(x):
    i = 0
    while True:
        if i >= len(x):
            return -1.0
        if x[i] > 10:
            return x[i]
        i += 1


@case("i8")
def operands_of_and_or(x):
    a, b = len(x) % 3, x.sum()
    return a or b, a and b, 0 <= a < 2 > b, (n := a + 1) * n, not b


@case("f8")
def may_be_unbound_but_guarded(x):
    for i, v in enumerate(x):
        if i and v > last:  # noqa: F821
            return i
        last = v  # noqa: F841
    return 0


@case("f8", raises=UnboundLocalError)
def unbound_after_empty_loop(x):
    for v in x:
        pass
    return v


@case("f8", raises=UnboundLocalError)
def deleted(x):
    n = len(x)
    if n > 4:
        del n
    return n


class Side(enum.Enum):
    BUY = 1
    SELL = -1


class Point(NamedTuple):
    x: float
    y: float = 0.0

    def norm(self):
        return abs(self.x) + abs(self.y)

    @property
    def flipped(self):
        return Point(self.y, self.x)


@case("i8", low=0, high=4)
def patterns(x):
    score = 0
    for a, b in zip(x, x[1:]):
        match Point(a, b), [a, b, a], Side.BUY if a > b else Side.SELL:
            case Point(0, y), _, _ if y > 1:
                score += y
            case Point(x=1 | 2 as low), [_, *rest], Side.BUY:
                score += low * len(rest)
            case _, [first, 4, _], side:
                score -= first * side.value
            case _:
                score += 100
    return score


@case("f8")
def exceptions_are_caught_by_class(x):
    steps = []
    for k in (0, 3, 9):
        try:
            try:
                steps.append(math.log(float(x[k]) + float(x[-1])))
            except IndexError:
                steps.append(-1.0)
                if k == 9:
                    raise
            finally:
                steps.append(0.5)
        except (ValueError, LookupError):
            steps.append(-2.0)
            continue
        else:
            steps.append(1.0)
    return [round(v, 9) for v in steps]


def checked(v):
    if v < -10:
        raise ValueError(f"too low: {v:.1f}")
    return v


@case("f8")
def exception_crosses_a_helper_and_a_generator(x):
    total = 0.0
    try:
        for v in (checked(v) for v in x):
            total += v
    except ValueError:
        total = -total
    return total


@case("f8")
def finally_runs_before_return(x):
    log = []

    def first():
        try:
            for v in x:
                if v > 0:
                    return v
            return 0.0
        finally:
            log.append(len(x))

    return first(), log


# ---- Functions ----


def blend(a, /, b=2, *rest, scale=1.0, **named):
    return (a + b + sum(rest)) * scale + named.get("shift", 0)


@case("f8", lengths=NONEMPTY)
def arguments_of_every_kind(x):
    options = {"scale": 2, "shift": x[0]}
    half = functools.partial(blend, scale=0.5)
    return blend(x[0]), blend(*(x[0], 1, 2), **options), half(1, b=x[-1])


@case("f8")
def closures(x):
    total = 0.0

    def add(v, weight=2):
        nonlocal total
        total = total / 2 + v * weight

    for v in x:
        shifted = lambda: v - total
        add(shifted())
    adders = [lambda v, k=k: v + k for k in range(3)]
    return total, adders[len(x) % 3](1)


def power(base, n):
    return 1 if n == 0 else base * power(base, n - 1)


@case("f8")
def recursion_of_known_depth(x):
    return power(x.sum(), 3)


@case("i8")
def generators(x):
    def pairs():
        for i, a in enumerate(x):
            if a == 0:
                return
            yield from ((a, b) for b in x[:i] if b > a)

    first = next((a - b for a, b in pairs()), None)
    return [a * b for a, b in pairs()][:5], first, sum(k for k, _ in enumerate(pairs()))


@case("i8")
def iterators_keep_their_place(x):
    items = iter(x)
    skipped = [a + next(items, 100) for a in items]
    again = iter(x)
    pairs = [a - b for a, b in zip(again, again)]
    numbered = enumerate(x)
    for _, v in numbered:
        if v > 5:
            break
    return skipped, pairs, [i for i, _ in numbered]


@case("i8", lengths=(2, 3, 9))
def unpacking(x):
    first, *middle, last = x
    (a, b), [c] = x[:2], x[-1:]
    return first, middle, last, a, b, c, [*middle, first]


@case("i8", raises=ValueError)
def unpacking_the_wrong_number(x):
    a, b = x
    return a + b


# ---- Containers and objects ----


@case("i8", "i8", low=0, high=3)
def rows_of_a_table_swap_and_renew(a, b):
    above = list(range(len(b) + 1))
    for i, p in enumerate(a, 1):
        row = [i]
        for j, q in enumerate(b, 1):
            row.append(min(above[j] + 1, row[-1] + 1, above[j - 1] + (p != q)))
        above = row
    old, new = [0], [1]
    for p in a:
        old.append(p)
        old, new = new, old
    return above, old, new


@case("i8", low=0, high=5)
def lists_of_lists(x):
    table = [[0] * 3 for _ in range(len(x) + 1)]
    runs, run = [], []
    for i, v in enumerate(x):
        table[i + 1][v % 3] = table[i][v % 3] + v
        run.append(v)
        if v == 0:
            runs.append(run)
            run = []
    runs.append(run)
    run.append(99)
    return table, runs


@case("i8", low=0, high=5)
def one_list_in_many_places(x):
    shared = [[]] * len(x)
    for v in x:
        shared[0].append(v)
    kept = []
    alias = kept
    for v in x:
        alias.append(v)
        if v == 5:
            alias = []
    return [len(each) for each in shared], kept, alias, alias is kept


@case("i8")
def list_of_tuples_and_of_none(x):
    best = sorted(((abs(v), i) for i, v in enumerate(x)), reverse=True)[:3]
    return best, [v if v > 0 else None for v in x]


@case("f8", inner=(2,))
def list_of_arrays(points):
    kept = []
    for p in points:
        while kept and kept[-1][0] > p[0]:
            kept.pop()
        kept.append(p)
    return kept, [float((p * 2).sum()) for p in kept]


@case("i8", low=0, high=3)
def list_shrinks_while_iterated(x):
    items = list(x)
    for v in items:
        if v == 0:
            items.remove(v)
    return items


@dataclass(order=True)
class Lot:
    price: float
    size: int = 1
    fills: list = field(default_factory=list, compare=False)

    def fill(self, amount):
        self.size += amount
        self.fills.append(amount)


class Counter:
    step = 2

    def __init__(self, start):
        self.count = start

    def __call__(self):
        self.count += self.step
        return self.count

    def __add__(self, other):
        return Counter(self.count + other.count)

    @classmethod
    def fresh(cls):
        return cls(0)


class Doubler(Counter):
    def __init__(self):
        super().__init__(1)

    def __call__(self):
        return 2 * super().__call__()


@case("f8")
def objects(x):
    lots, total, doubler = [], Counter.fresh(), Doubler()
    for v in x:
        if lots and Lot(v) < lots[-1]:
            lots[-1].fill(doubler())
        else:
            lots.append(Lot(v))
        total = total + Counter(1)
    return [lot.size + len(lot.fills) for lot in lots], total()


@case("f8")
def named_tuples(x):
    points = [Point(v, i).flipped for i, v in enumerate(x)]
    far = max(points, key=Point.norm, default=Point(0.0))
    return far._replace(x=far.x + 1), [{"x": p.x, "far": p.norm() > 9} for p in points]


@case("i8", low=0, high=6)
def dicts(x):
    names = {0: "zero", 1: "one"}
    totals = {"low": 0, "high": 0}
    places = {}
    for i, v in enumerate(x):
        totals["low" if v < 3 else "high"] += v
        places.setdefault(v, []).append(i)
    return totals, list(places.values()), [names.get(v, "many") for v in x]


@case("f8")
def nothing_for_some_rows(x):
    if len(x) < 3:
        return None
    return x[0], [x[1]] if x[2] > 0 else None


# ---- Numbers ----


@case("f4")
def weak_python_numbers(x):
    total, count = 0, 0.0
    for v in x:
        total += 0.1 * v
        count += 0.1
    return total, count


@case("i8", low=-(2**62), high=2**62)
def python_ints_are_exact(x):
    ints = [int(v) for v in x]
    return (
        [a / (b | 1) for a, b in zip(ints, ints[1:])],
        [a == float(a) for a in ints],
        [a < float(a) for a in ints],
        [(a // 7, a % -7, a >> 70, ~a) for a in ints],
    )


@case("i8", raises=OverflowError)
def python_int_does_not_fit_the_dtype(x):
    return np.uint8(1) + (len(x) + 250)


@case("f8", low=-3, high=3)
def division_of_floats(x):
    pairs = [(float(a), float(b) or 0.3) for a, b in zip(x, x[1:])]
    return [(a // b, a % b, round(a / b, 2), round(a * 4)) for a, b in pairs]


@case("i8", raises=ZeroDivisionError)
def python_zero_division(x):
    total = 0
    for v in x:
        total += v
    return total / len(x)


@case("i8", low=-3, high=3)
def powers(x):
    return [int(v) ** len(x[:5]) for v in x], [2 ** int(v) for v in x], x**3


@case("f8", low=1, high=5, tolerance=1e-14)
def math_functions(x):
    return [
        math.atan2(math.log(v, 3), math.hypot(v, 1)) + math.exp(-v) * math.tanh(v) + v**0.5
        for v in x
    ]


@case("f8", raises=OverflowError, low=700, high=720)
def math_overflow(x):
    return [math.exp(v) for v in x]


@case("i8")
def ranges_and_slices(x):
    k = len(x) - 7
    down = range(len(x), -3, k or 1)[1:]
    return list(down), len(down), x[k::-3], x[-k:k], list(x)[k : -k or None : 2]


@pytest.mark.parametrize("check", CASES)
def test_case(check):
    check()


def test_a_python_int_beyond_64_bits_raises():
    @sr.rowwise
    def factorial(x):
        product = 1
        for k in range(1, len(x) + 1):
            product *= k
        return product

    assert factorial(ragged(lengths=[20])).tolist() == [math.factorial(20)]
    with pytest.raises(OverflowError, match="64 bits"):
        factorial(ragged(lengths=[21]))


def test_results_take_numpys_promotion_with_python_numbers_weak():
    totals, counts = sr.rowwise(weak_python_numbers)(ragged("f4"))
    assert (totals.dtype, counts.dtype) == (np.float32, np.float64)


def test_a_row_may_be_a_sequence_of_rows():
    def lengths_and_sums(lines):
        return [line.sum() for line in lines[1:]], len(lines), lines * 2

    nested = sr.Array.from_lengths(ragged(), [0, 5, 1, 42])
    assert assert_matches(lengths_and_sums, nested) is None


def test_rowwise_inside_rowwise_and_jit():
    peak = sr.rowwise(lambda line: max(line, default=0.0))
    nested = sr.Array.from_lengths(ragged(), [0, 5, 1, 42])
    assert assert_matches(lambda lines: peak(lines).sum(), nested) is None
    assert assert_matches(lambda x: x - peak(x)[:, None], ragged(), compile=sr.jit) is None


def test_a_float_that_no_row_returns_does_not_round_the_integers():
    @sr.rowwise
    def largest(ids):
        best = -math.inf
        for v in ids:
            best = max(best, v)
        return best

    assert largest(sr.array([[2**62 + 1, 5]])).tolist() == [2**62 + 1]
    assert largest(sr.array([[3], []])).tolist() == [3.0, -math.inf]


def test_changing_a_dicts_keys_in_a_loop_over_it_raises():
    def grow(x):
        sizes = {"a": len(x)}
        for _ in sizes.items():
            sizes["b"] = 1
        return len(sizes)

    assert assert_matches(grow, ragged()) is RuntimeError


def test_storing_a_number_whose_type_depends_on_the_data():
    def clipped(x):
        out = np.zeros(len(x), np.int32)
        for i, v in enumerate(x):
            out[i] = max(0, v)
        out[:2] = max(1, x.sum())
        return out

    assert assert_matches(clipped, ragged()) is None
