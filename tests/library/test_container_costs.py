"""A change at either end of a container takes as many steps however long the container is."""

import collections

import numpy as np
import pytest
from differential.running import interpreted, staged
from support import assert_matches, ragged

import serrate as sr
from serrate.ir import interpreter


def trimmed(x):
    items = []
    for value in x:
        items += [value, 1.0, -value, 2.0, value + 1]
        del items[-3:-1]
        del items[:-4:-2]
        del items[len(items) :]
    return items


def edited(x):
    items = collections.deque([0.0, 1.0])
    for value in x:
        items.insert(1, value)
        items.insert(-1, -value)
        items.insert(0, 3.0)
        items.insert(len(items), value + 1)
        items.remove(items[1])
        del items[-2]
    return list(items)


@pytest.mark.parametrize("function", [trimmed, edited])
def test_the_work_is_in_proportion_to_the_row(function, monkeypatch):
    assert assert_matches(function, ragged()) is None
    steps, run = [], interpreter._statement
    monkeypatch.setattr(interpreter, "_statement", lambda *args: steps.append(None) or run(*args))

    def work(size):
        version, values = staged(sr.rowwise(function), sr.array([np.arange(float(size))]))
        steps.clear()
        interpreted(version, version.optimised, values)
        return len(steps)

    assert work(128) < 5 * work(32)


@pytest.mark.parametrize("dtype", ["u1", "i1"])
def test_a_narrow_integer_is_a_place_to_insert_at(dtype):
    def inserted(places):
        items = collections.deque(range(7))
        for place in places:
            items.insert(place, len(items))
        return list(items)

    assert assert_matches(inserted, ragged(dtype, [3, 200], low=-127, high=127)) is None


def test_a_narrow_index_into_a_long_list():
    def shuffled(places):
        items = list(range(300 + len(places)))
        for place in places:
            items.insert(place, -items.pop(place))
            del items[place]
        return items

    places = sr.Array.from_lengths(np.array([-3, 100, -128], np.int8), [3])
    assert assert_matches(shuffled, places) is None
