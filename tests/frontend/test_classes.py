"""Special methods, private names, dataclasses, named tuples and enums."""

import dataclasses
import enum
import functools
from collections import namedtuple
from dataclasses import dataclass

import pytest
from catalogue import NONEMPTY, Catalogue

CASES = Catalogue()
case = CASES.case


class A:
    def __add__(self, o):
        return 1


class B(A):
    def __radd__(self, o):
        return 2


@case("f8")
def subclass_reflected_first(x):
    return A() + B()


@functools.total_ordering
class Key:
    def __init__(self, v):
        self.v = v

    def __lt__(self, o):
        return self.v < o.v

    def __eq__(self, o):
        return self.v == o.v


@case("f8", lengths=range(2, 30))
def total_ordering(x):
    return Key(x[0]) >= Key(x[1])


class Length:
    def __init__(self, metres):
        self.metres = metres

    def __rmul__(self, factor):
        return Length(self.metres * factor)


@case("f8", lengths=NONEMPTY)
def numpy_scalar_times_an_object(x):
    return (x[0] * Length(2.0)).metres


class Base:
    def __init__(self):
        self.__n = 1

    def n(self):
        return self.__n


class Child(Base):
    def __init__(self, k):
        super().__init__()
        self.__n = k


@case("f8")
def name_mangling(x):
    return Child(len(x)).n()


@dataclass
class Scaled:
    v: float
    k: dataclasses.InitVar[float] = 2.0

    def __post_init__(self, k):
        self.v *= k


@case("f8")
def init_var(x):
    return Scaled(x.sum()).v + Scaled(x.sum(), 3.0).v


class Point(namedtuple("Point", "x y")):
    def __new__(cls, x, y):
        return super().__new__(cls, abs(x), y)


@case("f8", refused="__new__")
def named_tuple_with_its_own_new(x):
    return Point(x.sum(), 1.0).x


class State(enum.IntEnum):
    A = 0
    B = 1
    C = 2


@case("i8", low=0, high=5)
def int_enum_state(x):
    s = State.A
    n = 0
    for v in x:
        s = State(v % 3) if s != State.C else State.A
        n += s is State.B
        n += s.value + 10 * (s == 2)
    return n


@case("i8", low=0, high=5)
def int_enum_identity(x):
    s = State.A
    for v in x:
        if v == 1:
            s = State.B
        elif v == 2:
            s = State.C
    return 1 if s is State.B else 0


@case("i8", low=0, high=5)
def int_enum_name_and_value(x):
    s = State.B if len(x) % 2 else State.C
    return len(s.name) + s.value


@pytest.mark.parametrize("check", CASES)
def test_case(check):
    check()
