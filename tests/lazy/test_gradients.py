"""Gradients over lazy arrays equal those in memory."""

import math

import numpy as np
import pytest

import serrate as sr
from lazy.tables import assert_same, make_table, write_in_parts

TABLE = make_table()
PARAMS = {"w": np.array([0.5, -1.0, 2.0]), "b": 0.25, "table": np.linspace(-1, 1, 5)}


@sr.rowwise
def decayed(row, *, rate):
    level = 0.0
    for value in row:
        level = rate * level + value if value > 0 else level
    return level


def regression(p, t):
    return np.mean((t.d @ p["w"] + p["b"] - t.f) ** 2) + 0.1 * np.dot(p["w"], p["w"])


def embedding(p, t):
    return np.sum(np.tanh(p["table"][t.k]) * t.v) + np.sum(decayed(t.v, rate=p["b"])) / len(t)


def in_rounds(p, t):
    z = (t.d * p["w"])[t.n > 0]
    z = (z - z.mean(axis=0)) / z.std(axis=0) + p["w"]
    return np.max(z) + sr.logsumexp(z * sr.stop_gradient(p["b"]))


def by_segment(p, t):
    return np.sum(sr.segment_sum(np.sin(t.f * p["b"]), t.n, 5) ** 2 * p["table"])


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    return [sr.scan_parquet(write_in_parts(TABLE, folder, seed)) for seed in range(3)]


@pytest.mark.parametrize("loss", [regression, embedding, in_rounds, by_segment])
def test_gradients_of_shared_parameters(scans, loss):
    want = sr.value_and_grad(loss)(PARAMS, sr.array(TABLE))
    for scan in scans:
        assert_same(sr.value_and_grad(loss)(PARAMS, scan).collect(), want, rtol=1e-9)


def test_the_gradient_of_a_mean_takes_one_pass(scans):
    assert sr.value_and_grad(regression)(PARAMS, scans[0]).explain().count("pass ") == 1


def test_the_gradient_by_a_lazy_array_is_lazy(scans):
    def loss(x):
        return np.sum((x - np.mean(x)) ** 3)

    assert_same(sr.grad(loss)(scans[0].v).collect(), sr.grad(loss)(sr.array(TABLE).v), rtol=1e-9)


def test_vjp_and_a_lazy_array_in_a_closure(scans):
    def pulled(d):
        out, pull_back = sr.vjp(lambda w: np.sum(np.exp(d * w), axis=0), PARAMS["w"])
        return out, pull_back(np.array([1.0, 0.0, 2.0]))

    assert_same(sr.collect(pulled(scans[0].d)), pulled(sr.array(TABLE).d), rtol=1e-9)


@pytest.mark.parametrize(
    ("loss", "reason"),
    [
        (lambda b, x: math.sqrt(np.sum(x * b)), "cannot become a plain number"),
        (lambda b, x: np.prod(x * b), "cannot take the gradient of this"),
        (lambda b, x: np.sum(sr.rowwise(lambda value: value * b)(x)), "closure"),
        (sr.grad(lambda b, x: np.sum(x * b * b)), "gradient of a gradient"),
        (lambda b, x: x * b, "one float"),
    ],
)
def test_a_gradient_is_never_cut_silently(scans, loss, reason):
    with pytest.raises(sr.CompileError, match=reason):
        sr.grad(loss)(2.0, scans[0].f)
