"""Numbers whose type depends on the path taken, and rounding."""

import numpy as np
import pytest
from catalogue import Catalogue

CASES = Catalogue()
case = CASES.case


@case("f8")
def false_or_float(x):
    found = False
    for v in x:
        if v > 1:
            found = v
    return 1 if found else 0


@case("f8")
def and_then_test(x):
    r = len(x) > 0 and x[0]
    return 1 if r else 0


@case("f8")
def bool_or_float_into_numpy(x):
    s = False
    for v in x:
        s += v
    return (
        np.logical_and(s, True),
        np.where(s, 1, 2) + 0,
        np.bool_(s),
        np.any([s]),
        np.array([s], dtype=bool)[0],
    )


@case("u1", low=0, high=255)
def byte_or_minus_one(x):
    for v in x:
        if v > 200:
            return v
    return -1


@case("f8", "i8", low=-6, high=6)
def round_to_digits_from_the_data(x, digits):
    return [round(float(v) * 1e4 / 7, k) for v, k in zip(x, digits)]


@case("i8", low=-6, high=6)
def round_integers_to_digits_from_the_data(x):
    return [round(int(k) * 12345, k) for k in x]


@case("f8", raises=TypeError)
def a_numpy_bool_cannot_be_rounded(x):
    return round(x.sum() > 0)


@pytest.mark.parametrize("check", CASES)
def test_case(check):
    check()
