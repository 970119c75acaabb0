"""Globals, closures and attributes are read as of each call."""

import dataclasses
import enum
import types

import numpy as np
import pytest
from support import assert_same, ragged

import serrate as sr

X = ragged()
LIMIT = 0
OPTIONS = {"scale": 1.0, "mode": "sum", "inner": types.SimpleNamespace(shift=1)}
WEIGHTS = [1.0, 2.0]
TABLE = np.ones(3)


def helper(v, by=1.0):
    return v + by


def follow(function, *changes):
    """Check the function after each change. Returns how many times it was staged."""
    compiled = sr.rowwise(function)
    for change in (lambda: None, *changes):
        change()
        assert_same(compiled(X), compiled.reference(X))
    return len(compiled.versions)


@pytest.fixture
def rebind(monkeypatch):
    return lambda name, value: lambda: monkeypatch.setitem(globals(), name, value)


def test_a_new_number_needs_no_new_code_but_a_new_type_does(rebind):
    def above(x):
        return (x > LIMIT).sum() + LIMIT

    assert follow(above, rebind("LIMIT", 3), rebind("LIMIT", -7)) == 1
    assert follow(above, rebind("LIMIT", 0.5), rebind("LIMIT", np.float32(2))) == 3


def test_dict_entries_and_attributes(monkeypatch):
    def total(x):
        value = x.sum() if OPTIONS["mode"] == "sum" else len(x)
        return value * OPTIONS["scale"] + OPTIONS["inner"].shift + OPTIONS.get("extra", 0)

    versions = follow(
        total,
        lambda: monkeypatch.setitem(OPTIONS, "scale", 2.5),
        lambda: monkeypatch.setattr(OPTIONS["inner"], "shift", 4),
        lambda: monkeypatch.setitem(OPTIONS, "mode", "count"),
        lambda: monkeypatch.setitem(OPTIONS, "extra", 9),
    )
    assert versions == 3


def test_contents_and_lengths_of_lists_and_arrays(rebind):
    def weighted(x):
        return sum(w * v for w, v in zip(WEIGHTS, x)) + TABLE[len(x) % len(TABLE)]

    changes = [rebind("TABLE", np.arange(7.0)), lambda: TABLE.fill(3), rebind("WEIGHTS", [1.0] * 9)]
    assert follow(weighted, *changes, lambda: WEIGHTS.append(5.0)) == 1


def test_helpers_their_defaults_and_shadowed_builtins(rebind, monkeypatch):
    versions = follow(
        lambda x: helper(abs(x.sum())),
        lambda: monkeypatch.setattr(helper, "__defaults__", (5.0,)),
        rebind("helper", lambda v: v * 2),
        rebind("abs", lambda v: -v),
    )
    assert versions == 3


def test_objects_methods_and_class_attributes():
    @dataclasses.dataclass
    class Model:
        gain: float
        offset = 1.0

        @property
        def twice(self):
            return 2 * self.gain

        def apply(self, v):
            return v * self.twice + self.offset

    model = Model(1.0)
    follow(
        lambda x: model.apply(x.sum()),
        lambda: setattr(model, "gain", 3.0),
        lambda: setattr(Model, "offset", -2.0),
        lambda: setattr(model, "offset", 7.0),
        lambda: setattr(Model, "apply", lambda self, v: -v),
        lambda: setattr(model, "apply", lambda v: v + 1),
    )


def test_a_number_that_must_be_static_is_a_guard():
    total = sr.jit(lambda x, axis: np.sum(x, axis=axis - 1))
    grid = np.arange(6).reshape(2, 3)
    assert [total(grid, k).tolist() for k in (1, 2, 1)] == [[3, 5, 7], [3, 12], [3, 5, 7]]
    assert len(total.versions) == 2


def test_large_dicts_sets_and_nested_lists():
    prices = {k: k / 2 for k in range(-1500, 1500)}
    stop, grid = set(range(0, 3000, 3)), [[i * j for j in range(41)] for i in range(41)]

    def lookup(x):
        ints = [int(v) for v in x]
        return sum(prices[v] + grid[v][-v] for v in ints if v not in stop)

    follow(lookup, lambda: prices.update({1: 99.0}), lambda: stop.add(2), grid[1].reverse)


def test_attributes_that_were_absent():
    class Tuning:
        pass

    module = types.ModuleType("tuning")
    follow(
        lambda x: x.sum() + getattr(Tuning, "k", 0.0) + getattr(Tuning(), "k", 0.0),
        lambda: setattr(Tuning, "k", 2.0),
    )
    follow(lambda x: x.sum() + getattr(module, "k", 0.0), lambda: setattr(module, "k", 2.0))


@pytest.mark.parametrize("make", [types.ModuleType, lambda name: type(name, (), {})])
def test_an_attribute_error_ends_when_the_attribute_is_set(make):
    tuning = make("tuning")
    shifted = sr.rowwise(lambda x: x.sum() + tuning.k)
    with pytest.raises(AttributeError):
        shifted(X)
    tuning.k = 2.0
    assert_same(shifted(X), shifted.reference(X))


def test_attributes_and_values_of_enum_members():
    class Body(enum.Enum):
        MOON = [1.0, 2.0]  # noqa: RUF012

        def __init__(self, sizes):
            self.mass = sizes[0]

    follow(
        lambda x: Body.MOON.mass * x.sum() + Body.MOON.value[0],
        lambda: setattr(Body.MOON, "mass", 4.0),
        Body.MOON.value.reverse,
    )


def test_keys_formatted_from_captured_numbers(rebind):
    weights = {f"w{i}": float(i) for i in range(7)}

    def shifted(x):
        for i in range(len(weights)):
            x = x + weights[f"w{i}"]
        return x

    follow(shifted, lambda: weights.update(w7=0.5))
    follow(lambda x: weights[f"w{LIMIT}"] * x.sum(), rebind("LIMIT", 2))
