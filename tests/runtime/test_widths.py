"""Code that is compiled for the sizes of inner axes gives the same bits as the general code."""

from collections import Counter

import numpy as np
import pytest
from support import ragged, using

import serrate as sr
from serrate.backend.emit.entry import FIRST_ARGUMENT
from serrate.backend.schedule.alignment import align_tables
from serrate.ir.nodes import Address, Check, walk
from serrate.passes import with_constants
from serrate.runtime import warmth


def layer(weights, bias, x):
    hidden = np.tanh(x @ weights + bias)
    return np.sum(np.max(hidden, axis=2) + np.sum(hidden * hidden, axis=2))


@pytest.mark.parametrize("cpu", ["", "haswell"])
@pytest.mark.parametrize(
    ("inner", "outer", "dtype"), [(9, 17, "f4"), (32, 10, "f8"), (11, 70, "f4")]
)
def test_the_same_bits_before_and_after(monkeypatch, inner, outer, dtype, cpu):
    monkeypatch.setattr(warmth, "_COMPILE_SECONDS", -1e9)
    rng = np.random.default_rng(0)
    args = [rng.normal(size=shape).astype(dtype) / 40 for shape in [(inner, outer), outer]]
    x = ragged(dtype, [3, 0, 70, 9] * 100, inner=(inner,))
    compiled = sr.jit(lambda *args: sr.value_and_grad(layer, (0, 1, 2))(*args))

    def bits():
        value, (weights, bias, rows) = compiled(*args, x)
        return [np.asarray(a).tobytes() for a in (value, weights, bias, rows.flat_values)]

    with using(cpu=cpu):
        assert bits() == bits()
    assert [bool(key[-1]) for key in compiled.versions[0].entries] == [False, True]


def test_other_widths_use_the_general_code(monkeypatch):
    monkeypatch.setattr(warmth, "_COMPILE_SECONDS", -1e9)
    total = sr.jit(lambda x: np.sum(x, axis=1))
    for width in [*range(9, 22), 9, 21] * 2:
        assert total(np.ones((3, width))).tolist() == [width] * 3
    assert len(total.versions) == 1 and len(total.versions[0].entries) == 9


def bag_in_a_loop(ids, *, table):
    total = np.zeros(table.shape[1], table.dtype)
    for i in ids:
        total += table[i]
    return total


BAGS = {
    "whole": lambda: sr.jit(lambda ids, table: np.sum(table[ids], axis=1)),
    "rows": lambda: sr.rowwise(bag_in_a_loop),
}


@pytest.mark.parametrize("style", BAGS)
@pytest.mark.parametrize("shift", [0, 4, 8, 12])
def test_lookups_in_a_table_at_any_address(monkeypatch, style, shift):
    monkeypatch.setattr(warmth, "_COMPILE_SECONDS", -1e9)
    rng, bag = np.random.default_rng(0), BAGS[style]()
    table = rng.integers(9, size=50 * 32 + 12).astype("f4")[shift:][: 50 * 32].reshape(50, 32)
    for lowest in (0, 0, 0, -50, -50):
        lists = [rng.integers(lowest, 50, n).tolist() for n in [40, 0, 7] * 30]
        want = [table[ids].sum(axis=0).tolist() for ids in lists]
        assert bag(sr.array(lists), table=table).tolist() == want
    for bad in (50, -51):
        with pytest.raises(IndexError):
            bag(sr.array([*lists, [1, bad]]), table=table)


def test_lookups_in_a_table_of_bools(monkeypatch):
    monkeypatch.setattr(warmth, "_COMPILE_SECONDS", -1e9)
    lookup, ids = sr.jit(lambda ids, table: table[ids]), np.arange(400) % 5
    table = np.zeros(5 * 64 + 1, bool)[1:].reshape(5, 64)
    for seed in range(5):
        table[:] = np.random.default_rng(seed).integers(0, 2, table.shape)
        assert np.asarray(lookup(ids, table)).tobytes() == table[ids].tobytes()


def test_a_table_that_changes_between_calls(monkeypatch):
    monkeypatch.setattr(warmth, "_COMPILE_SECONDS", -1e9)
    lookup, ids = sr.jit(lambda ids, table: table[ids] * 2), np.arange(400) % 5
    memory = np.zeros(5 * 16 + 8)
    table = memory[1 + (memory.ctypes.data % 64 == 56) :][:80].reshape(5, 16)
    for value in (0.0, 0.0, 0.0, -0.0, np.nan, 1.0):
        table[3, 7] = value
        assert np.asarray(lookup(ids, table)).tobytes() == (table[ids] * 2).tobytes()


@pytest.mark.parametrize("columns", [slice(None), slice(0)])
def test_a_bad_id_raises_whether_or_not_its_row_is_read(monkeypatch, columns):
    monkeypatch.setattr(warmth, "_COMPILE_SECONDS", -1e9)
    bag, table = BAGS["whole"](), np.ones((5, 16))[:, columns]
    for _ in range(2):
        assert bag(sr.array([[1, 4]]), table).tolist() == [[2.0] * table.shape[1]]
    with pytest.raises(IndexError):
        bag(sr.array([[1, 5]]), table)


def test_a_known_width_checks_ids_once_and_aligns_the_table():
    bag = BAGS["whole"]()
    bag(sr.array([[1]]), np.ones((5, 16)))
    (version,) = bag.versions
    hot = with_constants(version.optimised, {version.widths[0] - FIRST_ARGUMENT: 16})
    general, special = (
        Counter(type(stmt.op) for stmt in walk(align_tables(func).body))
        for func in (version.optimised, hot)
    )
    assert (general[Check] - special[Check], general[Address], special[Address]) == (1, 0, 1)
