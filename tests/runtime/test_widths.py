"""Code that is compiled for the sizes of inner axes gives the same bits as the general code."""

import numpy as np
import pytest
from support import ragged, using

import serrate as sr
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
