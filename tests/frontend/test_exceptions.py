"""Raising, catching, and `finally`."""

# ruff: noqa: F841, UP028

import numpy as np
import pytest
from catalogue import Catalogue

import serrate as sr

CASES = Catalogue()
case = CASES.case


@case("f8", "i8")
def catch_fancy_index(x, i):
    try:
        return x[i].sum()
    except IndexError:
        return -1.0


@case("f8")
def exception_isinstance(x):
    try:
        return 1 // (len(x) % 4) + x[5]
    except (IndexError, ZeroDivisionError) as e:
        return 1.0 if isinstance(e, IndexError) else 2.0


@case("f8")
def isinstance_under_a_broad_handler(x):
    try:
        return int(x[2])
    except Exception as error:
        return 100 + isinstance(error, IndexError)


@case("f8", raises=IndexError)
def bare_raise_in_helper(x):
    def again():
        raise

    try:
        x[9]
    except IndexError:
        again()


@case("f8", raises=IndexError)
def finally_raises_while_unwinding(x):
    try:
        u, _ = x
    finally:
        v = x[5]
    return u


class Bad(Exception):
    def __init__(self, index, value):
        super().__init__(f"bad {value} at {index}")
        self.index = index


@case("f8", refused="`Bad.index` cannot be compiled")
def exception_attribute(x):
    try:
        for i, v in enumerate(x):
            if v > 3:
                raise Bad(i, v)
    except Bad as e:
        return e.index
    return -1


@case("f8", refused="`ValueError.args` cannot be compiled")
def exception_args(x):
    try:
        for i, v in enumerate(x):
            if v > 3:
                raise ValueError(i)
    except ValueError as e:
        return e.args[0]
    return -1


@case("f8", refused="errstate")
def errstate_raise(x):
    with np.errstate(divide="raise"):
        return (1 / x).sum()


@case("f8", refused="`finally` around a `yield`")
def held_generator_finally(x):
    log = []

    def g():
        try:
            for v in x:
                yield v
        finally:
            log.append(-1.0)

    it = g()
    for v in it:
        log.append(v)
        if v > 1:
            break
    return len(log)


def test_an_error_that_python_would_not_raise_is_not_caught():
    @sr.rowwise
    def scaled(x):
        try:
            return float(int(x[0]) * 1000)
        except Exception:
            return -1.0

    with pytest.raises(OverflowError):
        scaled(sr.array([[2**62]]))


@pytest.mark.parametrize("check", CASES)
def test_case(check):
    check()
