"""`math`, `statistics` and the methods of numbers against CPython."""

import math
import statistics

import numpy as np
import pytest
from support import LENGTHS, assert_matches, ragged

import serrate as sr

RNG = np.random.default_rng(0)
EDGES = [0, 1, -1, 2**32, 2**53 + 1, 3037000499**2 - 1, 2**62 - 1, 2**63 - 1, 1 - 2**63]
WHOLE = sr.array(
    [EDGES, [], (RNG.integers(-(2**63), 2**63, 200) >> RNG.integers(0, 63, 200)).tolist()]
)
WIDE = (RNG.normal(size=200) * 10.0 ** RNG.integers(-30, 30, 200)).tolist()
REAL = sr.array([[0.0, 2.5, -7.5, 3.0, 5e-324, 1e-310, 1e300], [], [1e16, 1.0, 1e-16], WIDE])


def test_number_theory():
    def large(row):
        ints = row.tolist()
        return (
            [math.gcd(n, 360360) + math.isqrt(abs(n)) for n in ints],
            [n.bit_length() * 100 + n.bit_count() for n in ints],
            [pow(n, abs(m), m | 1) for n, m in zip(ints, ints[::-1])],
            [pow(n, -3, 2**61 - 1) for n in ints if n % (2**61 - 1)],
        )

    def small(row):
        n = len(row)
        return (
            math.comb(n, n // 2),
            math.comb(3, n),
            math.perm(n, 3),
            math.factorial(n % 21),
            math.lcm(n, 12, -10),
        )

    assert assert_matches(large, WHOLE) is None
    assert assert_matches(small, ragged()) is None


def test_floats_are_exact():
    def parts(row):
        return (
            math.fsum(row),
            math.prod(row[:3]),
            [math.frexp(x)[0] + math.frexp(x)[1] for x in row],
            [math.ldexp(x, -1040) for x in row] + [math.ldexp(x, 9) for x in row],
            [part for x in row for part in math.modf(x)],
            [math.remainder(x, 5) for x in row],
            [x.is_integer() or math.isclose(x, 0.1, abs_tol=1e-1) for x in row],
        )

    assert assert_matches(parts, REAL) is None
    assert assert_matches(lambda row: math.dist(row, row[::-1]), REAL, tolerance=1e-14) is None


def test_statistics():
    def summary(row):
        data = row.tolist()
        return statistics.mean(data), statistics.variance(data), statistics.pstdev(data)

    def middles(row):
        low, high = statistics.median_low(row), statistics.median_high(row)
        return statistics.fmean(row), statistics.median(row), low, high, statistics.mode(row)

    for dtype in ("float64", "int64"):
        assert assert_matches(summary, ragged(dtype, LENGTHS[2:]), tolerance=1e-13) is None
    assert assert_matches(middles, ragged(lengths=LENGTHS[1:])) is None
    assert (
        assert_matches(
            lambda row: statistics.stdev(row), ragged(lengths=LENGTHS[2:]), tolerance=1e-13
        )
        is None
    )
    with pytest.raises(sr.CompileError, match="fmean"):
        sr.rowwise(lambda row: statistics.mean(row))(ragged("int64"))


@pytest.mark.parametrize(
    ("function", "error"),
    [
        (lambda row: statistics.mean(row), statistics.StatisticsError),
        (lambda row: math.isqrt(len(row) - 1), ValueError),
        (lambda row: pow(len(row), -1, 4), ValueError),
        (lambda row: math.gcd(len(row), 2.0), TypeError),
        (lambda row: math.ldexp(len(row), 2000), OverflowError),
        (lambda row: math.remainder(1, len(row)), ValueError),
    ],
)
def test_exceptions(function, error):
    assert assert_matches(function, ragged()) is error


def test_gamma():
    points = [1.0, 2.0, 23.0, 0.5, 1e-25, -1e-9, 171.5, -169.5, *RNG.uniform(-170, 170, 300)]
    rows = sr.array([points, RNG.uniform(-4, 20, 300).tolist()])
    compiled = sr.rowwise(lambda row: [math.gamma(x) for x in row])
    for got, want in zip(compiled(rows).tolist(), compiled.reference(rows).tolist()):
        np.testing.assert_allclose(got, want, rtol=1e-13)
    assert assert_matches(lambda row: [math.lgamma(x) for x in row], rows, tolerance=1e-13) is None
    assert assert_matches(lambda row: math.gamma(len(row)), ragged()) is ValueError
