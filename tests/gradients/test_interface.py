"""`grad`, `value_and_grad`, `vjp`, `stop_gradient` and custom rules, as users call them."""

import dataclasses
import math
import pickle
from typing import NamedTuple

import numpy as np
import pytest
from scipy import special
from support import assert_same, ragged, using

import serrate as sr
from gradients.finite import assert_gradient

X = sr.array([[1.0, 2.0, 3.0], [], [-1.0, 0.5]])


class Pair(NamedTuple):
    gain: float
    bias: np.ndarray


def energy(x):
    return np.sum(x * x)


def test_a_gradient_has_the_form_of_its_argument():
    def loss(p):
        return np.sum(p["x"] * p["pair"].gain) + np.sum(p["pair"].bias ** 2) + p["list"][1] ** 3

    given = {
        "x": X.astype("float32"),
        "pair": Pair(2.0, np.ones((2, 2))),
        "list": [1.0, 2.0],
        "no": None,
    }
    found = sr.grad(loss)(given)
    assert list(found) == list(given) and found["no"] is None and type(found["pair"]) is Pair
    assert (
        found["x"].dtype == np.float32
        and found["x"].offsets.base.obj is given["x"].offsets.base.obj
    )
    assert_same(found["x"], [[2, 2, 2], [], [2, 2]])
    assert_same(found["pair"], [5.5, [[2, 2], [2, 2]]])
    assert found["list"] == [0.0, 12.0] and type(found["pair"].gain) is float


@dataclasses.dataclass(frozen=True)
class Line:
    slope: np.ndarray
    height: float

    def at(self, x):
        return np.sum(self.slope) * x + self.height


def test_a_dataclass_of_parameters():
    found = sr.grad(lambda line: line.at(3.0) ** 2)(Line(np.ones(2), 1.0))
    assert type(found) is Line
    assert_same(found, {"slope": [42, 42], "height": 14})


def test_a_pick_from_each_row_and_lengths_that_stretch():
    def loss(x, labels, n):
        scores = np.exp(x)
        return np.sum(scores[np.arange(len(labels)), labels] * x[:n, 0])

    x, labels = np.zeros((3, 12)), np.array([1, -1, 1])
    x[:, 0] = [2, 3, 4]
    for n, weights, firsts in [(3, [2, 3, 4], [1, 1, 1]), (1, [2, 2, 2], [3, 0, 0])] * 2:
        want = np.zeros_like(x)
        want[np.arange(3), labels], want[:, 0] = weights, firsts
        assert_same(sr.grad(loss)(x, labels, n), want)
    with pytest.raises(ValueError, match="could not be broadcast"):
        sr.grad(loss)(x, labels, 2)


def test_argnums_and_aux():
    def loss(a, n, b, *, power):
        return np.sum(a**power) * b * n, {"rows": len(a), "doubled": a * 2}

    (value, aux), (da, db) = sr.value_and_grad(loss, (0, -1), has_aux=True)(X, 2, 0.5, power=2)
    assert (value, aux["rows"], db) == (15.25, 3, 30.5)
    assert_same(da, aux["doubled"])
    assert sr.grad(loss, 2, has_aux=True)(X, 2, 0.5, power=2)[0] == 30.5


def test_one_array_in_two_places():
    assert_same(sr.grad(lambda a, b: np.sum(a * b * b * X), (0, 1))(X, X), [X**3, 2 * X**3])


def test_records_and_nulls():
    points = sr.array([[{"x": 1.0, "y": None}, None], None, [{"x": 3.0, "y": 4.0}]])

    @sr.rowwise
    def area(row):
        return sum(p.x * (1.0 if p.y is None else p.y) for p in row if p is not None)

    found = sr.grad(lambda p: np.sum(area(p)) + np.sum(p["x"] * p["y"]))(points)
    assert found.tolist() == [[{"x": 1.0, "y": None}, None], None, [{"x": 8.0, "y": 6.0}]]


def test_bytes_under_a_null_do_not_reach_a_shared_gradient():
    holed = sr.array(np.ma.masked_invalid([1.0, np.nan, 2.0]))
    assert sr.grad(lambda w: np.sum(np.exp(w * holed)))(0.0) == 3.0


def test_inside_compiled_code():
    @sr.jit
    def descend(w, x):
        for _ in range(len(x)):
            step, aux = sr.grad(lambda v: (np.sum((x - v[0]) ** 2), {"at": v[0]}), has_aux=True)(w)
            w = w - 0.05 * step
        return w, aux["at"]

    assert_same(descend(np.zeros(1), X), [[1.1 * 0.875], 1.1 * 0.75], 1e-12)
    assert_same(sr.rowwise(lambda row: sr.grad(energy)(row))(X), 2 * X)
    assert_same(sr.rowwise(sr.grad(energy))(X), 2 * X)


def test_a_captured_array_as_the_first_state():
    start = np.array([0.1, 0.2])

    def run(w, steps):
        state = start
        for _ in range(steps):
            state = state * w
        return np.sum(state)

    assert sr.grad(run)(2.0, 3) == pytest.approx(0.3 * 12)
    assert sr.grad(run)(2.0, 0) == 0


def test_higher_derivatives():
    assert sr.grad(sr.grad(sr.grad(lambda x: x**4 + math.sin(x))))(1.0) == pytest.approx(
        24 - math.cos(1)
    )
    # The first derivative is zero here, and its own must not be lost with it.
    assert sr.grad(sr.grad(lambda x: math.sin(x) ** 2))(0.0) == 2
    # The inner gradient must not take the outer argument for its own.
    assert sr.grad(lambda x: x * sr.grad(lambda y: x + y)(x))(3.0) == 1


def test_vjp():
    def outputs(x, w):
        return {"sums": np.sum(x, axis=1) * w, "count": len(x)}, x * x

    weights = np.array([1.0, 2.0, 3.0])
    out, pull_back = sr.vjp(outputs, X, weights)
    weights[:] = 0
    want = [[[1 + 2, 1 + 4, 1 + 6], [], [-3 - 2, -3 + 1]], [6, 0, 0.5]]
    cotangent = {"sums": np.array([1.0, 1.0, -1.0]), "count": None}, sr.ones_like(X)
    assert out[0]["count"] == 3
    assert_same(pull_back(cotangent), want)
    inside = sr.jit(lambda x, w, c: sr.vjp(outputs, x, w)[1](c))
    assert_same(inside(X, np.array([1.0, 2.0, 3.0]), cotangent), want)
    with pytest.raises(TypeError, match=r"`cotangent\[1\]` is of type float"):
        pull_back((cotangent[0], 1.0))
    with pytest.raises(ValueError, match="3 items in the result, but 1 in its cotangent"):
        pull_back(({"sums": np.ones(1), "count": None}, None))
    with pytest.raises(ValueError, match="row lengths differ"):
        pull_back((cotangent[0], sr.array([[1.0], [], [1.0]])))


def test_ties_and_branches():
    x = sr.array([[2.0, 1.0, 2.0, 2.0], []])
    assert_same(
        sr.grad(lambda x: np.sum(np.max(x, axis=1, initial=0)))(x), [[1 / 3, 0, 1 / 3, 1 / 3], []]
    )
    assert_same(
        sr.grad(lambda x: np.sum(np.max(x, axis=0)))(np.ones((4, 2))), np.full((4, 2), 0.25)
    )
    assert sr.grad(lambda a, b: np.maximum(a, b), (0, 1))(1.0, 1.0) == (0.5, 0.5)
    assert sr.grad(lambda a, b: max(a, b), (0, 1))(1.0, 1.0) == (1.0, 0.0)
    assert sr.grad(lambda a, b: np.logaddexp(a, b), (0, 1))(1.0, 1.0) == (0.5, 0.5)
    assert sr.grad(lambda a: special.expit(a))(0.0) == 0.25


def test_a_result_that_is_a_list_of_any_length():
    _, pull_back = sr.vjp(lambda x: [v * v for v in x if v > 0], np.array([1.0, -2.0, 3.0]))
    assert_same(pull_back(np.array([1.0, 0.5])), [[2, 0, 3]])


def test_equal_results_are_separate_arrays():
    def loss(a, b):
        return np.sum((a + b) ** 2), (a * 2, a * 2, a.copy())

    @sr.jit
    def overwrite(a, b):
        (by_a, by_b), (first, second, copy) = sr.grad(loss, (0, 1), has_aux=True)(a, b)
        by_a[0] = first[0] = copy[0] = 0
        return by_b, second, a

    assert_same(overwrite(np.ones(2), np.ones(2)), [[4, 4], [2, 2], [1, 1]])


def test_aux_reads_a_view_before_it_is_written():
    def loss(x):
        work = x * 1.0
        row, total = work[1], np.sum(np.sin(x))
        aux = np.sum(row * total)
        work[1, 1] = 100.0
        return total, (aux, work)

    x = np.arange(12.0).reshape(3, 4)
    assert_same(sr.grad(loss, has_aux=True)(x)[1], loss(x)[1], 1e-12)


def test_a_zero_cotangent_stays_zero():
    found = sr.grad(lambda x: np.sum(np.where(x > 0, np.log(x) + np.sqrt(x) * 2, 0)))
    assert_same(found(np.array([-1.0, 0.0, 4.0])), [0, 0, 0.75])
    assert_same(sr.grad(lambda x: np.sum(x**0 + x**2))(np.zeros(1)), [0])


def test_stop_gradient():
    def loss(x):
        fixed = sr.stop_gradient({"x": x, "mean": (np.mean(x),)})
        return np.sum(x * fixed["x"] * fixed["mean"][0]) + np.sum(special.j0(fixed["x"]))

    assert_same(sr.grad(loss)(X), X * 1.1, 1e-15)
    assert sr.grad(sr.grad(lambda x: x * x * sr.stop_gradient(x)))(3.0) == 6
    assert_same(sr.stop_gradient({"x": X}), {"x": X})


def make_bessel():
    @sr.op(sr.OpDef.parse("Bessel", ["x: double", "k: double"], ["y: double"]))
    def bessel(x, k):
        return special.j0(x) * k

    return bessel


def test_a_custom_rule():
    bessel = make_bessel()
    loss = sr.grad(lambda x, k: np.sum(bessel(x * 2, k) ** 2))
    with pytest.raises(sr.GradientError, match="`j0` has no derivative"):
        loss(X, 3.0)
    bessel.gradient(lambda g, x, k: (-g * special.j1(x) * k, None))
    assert_same(loss(X, 3.0), -36 * special.j0(X * 2) * special.j1(X * 2), 1e-14)
    with pytest.raises(sr.GradientError, match="rule of `Bessel` gives nothing"):
        sr.grad(lambda k: np.sum(bessel(X, k)))(3.0)


@pytest.mark.parametrize("part", [slice(None), slice(1, None)])
def test_an_op_that_returns_its_input_is_a_value_with_or_without_a_gradient(part):
    @sr.op(sr.OpDef.parse("Same", ["x: double"], ["y: double"]))
    def same(x):
        return x[part]

    @same.gradient
    def _(cotangent, x):
        spread = np.zeros(len(x))
        spread[part] = cotangent
        return spread

    def loss(x):
        mine = np.zeros(len(x)) + x
        kept = same(mine)
        mine[-1] = 5 * mine[0]
        return np.sum(kept**2)

    x = np.array([1.0, 2.0, 3.0])
    assert sr.jit(loss)(x) == sr.value_and_grad(loss)(x)[0] == np.sum(x[part] ** 2)
    assert assert_gradient(loss, x)


def test_an_op_that_writes_has_no_rule():
    clear = sr.op(sr.OpDef.parse("Clear", ["x: Ref(double)"], []))(lambda x: None)
    with pytest.raises(TypeError, match="Clear: an op with a Ref input cannot have a rule"):
        clear.gradient(lambda cotangent, x: cotangent)


def test_custom_rules_for_elements_and_rows():
    slope = 0.5

    @sr.op(sr.OpDef.parse("Round", ["x: T"], ["y: T"], ["T: {float, double}"]), per="element")
    def rounded(x):
        return np.rint(x)

    @rounded.gradient
    def straight_through(g, x):
        return g * slope * x

    @sr.op(sr.OpDef.parse("Ends", ["x: double"], ["kept: double", "n: int64"]), per="row")
    def ends(x):
        return x[x > 0.7], len(x)

    ends.gradient(lambda g, x: np.ones(len(x)) * np.sum(g[0]))
    assert_same(sr.grad(lambda x: np.sum(rounded(x) * 3))(X), X * 1.5)
    assert sr.grad(sr.grad(lambda x: rounded(x) * 3))(1.2) == 1.5
    assert_same(sr.grad(lambda x: np.sum(ends(x)[0] ** 2))(X), [[12] * 3, [], [0, 0]])


def vector_result(x):
    return x * 2


def by_bits(x):
    return math.frexp(x)[0]


@pytest.mark.parametrize(
    ("function", "argument", "message"),
    [
        (vector_result, X, r"return x \* 2\n.*\nThe result is a 2-dimensional array of float64"),
        (energy, 3, r"def energy\(x\):\n.*\n`x` is of type int"),
        (energy, {"n": np.arange(3)}, r"`x\['n'\]` is a 1-dimensional array of int64"),
        (energy, sr.array([{"a": 1.0, "b": 2}]), r"`x\['b'\]` is a 1-dimensional array of int64"),
        (lambda x: (np.sum(x), x), X, "pass `has_aux=True`"),
        (lambda x: len(x), X, "The result is of type int"),
        (lambda x: np.sum(special.j0(x)), X, r"line \d+.*\n.*\n.*\n`j0` has no derivative"),
        (by_bits, 1.5, r"math.frexp\(x\)\[0\]\n.*\nThis works on the bits"),
    ],
)
def test_what_has_no_gradient_is_named(function, argument, message):
    with pytest.raises(sr.GradientError, match=message):
        sr.grad(function)(argument)


def test_exceptions_are_those_of_the_function():
    first = sr.rowwise(lambda row: row[0] * row[2])
    with pytest.raises(IndexError) as caught:
        sr.grad(lambda x: np.sum(first(x)))(X)
    assert "in row 1" in str(caught.value.__notes__)
    with pytest.raises(KeyError):
        sr.grad(lambda p: p["missing"])({"w": 1.0})


def test_an_early_error_comes_before_a_tape_that_would_not_fit():
    def loss(x, trips):
        state = 1.0
        for i in range(trips):
            state = np.sin(state * x[i])
        return state

    def of_rows(x, trips):
        return np.sum(sr.rowwise(loss)(x, trips))

    with pytest.raises(IndexError):
        sr.grad(loss)(np.ones(3), 10**13)
    with pytest.raises(IndexError):
        sr.grad(of_rows)(ragged(), 10**13)


def test_a_gradient_is_compiled_once_and_pickles():
    assert sr.grad(energy) is sr.grad(energy)
    assert_same(pickle.loads(pickle.dumps(sr.grad(energy)))(X), 2 * X)


def test_shared_gradients_are_the_same_on_any_number_of_threads():
    lengths = np.random.default_rng(0).integers(0, 40, 20_000).tolist()
    x, ids = ragged("float32", lengths) * 0.1, ragged("int32", lengths, low=0, high=49)
    table = np.random.default_rng(1).normal(size=(50, 12)).astype(np.float32)

    def loss(table, gain, x):
        pooled = np.sum(sr.take(table, ids, axis=0) * np.tanh(x * gain)[:, :, None], axis=1)
        return np.sum(pooled * pooled)

    gradient, found = sr.value_and_grad(loss, (0, 1, 2)), []
    for threads in (1, 2, 7):
        with using(threads=threads):
            value, (dtable, dgain, dx) = gradient(table, np.float32(0.5), x)
        found.append([np.asarray(a).tobytes() for a in (value, dtable, dgain, dx.flat_values)])
    assert found[0] == found[1] == found[2]
    assert "own table" in gradient.explain(table, np.float32(0.5), x)
    weights, rows = np.tanh(np.asarray(x.flat_values) * 0.5)[:, None], np.asarray(x.row_ids())
    places = np.asarray(ids.flat_values)
    pooled, want = np.zeros((len(x), 12)), np.zeros(table.shape)
    np.add.at(pooled, rows, table[places] * weights)
    np.add.at(want, places, 2 * pooled[rows] * weights)
    np.testing.assert_allclose(dtable, want, rtol=1e-3, atol=0.1)


def test_the_way_back_is_one_kernel_with_its_tapes_in_scratch():
    @sr.rowwise
    def level(row, *, rate):
        state = 0.0
        for value in row:
            state = np.tanh(state * rate + value) if value > 0 else state * value
        return state

    gradient = sr.grad(lambda x, rate: np.sum(level(x, rate=rate) ** 2))
    text = gradient.explain(ragged(), 0.5)
    kernels, allocations = text.split("kernels:\n")[1].split("checks")[0].split("allocations:\n")
    assert kernels.count("\n") == 1 and "a row to each of" in kernels
    assert "scratch" in allocations and "temporary" not in allocations


@pytest.mark.parametrize("extreme", [np.max, lambda x, axis: -np.min(-x, axis=axis)])
def test_ties_share_equally_over_several_axes(extreme):
    def slopes(x, axis):
        return sr.grad(lambda x: np.sum(extreme(x, axis=axis)) * 3)(x)

    assert_same(slopes(sr.array([[2.0, None, 2.0], [], [2.0]]), None), [[1, None, 1], [], [1]])
    assert_same(slopes(np.array([[[2.0, 2.0]], [[2.0, 1.0]]]), (0, 2)), [[[1, 1]], [[1, 0]]])
    assert_same(slopes(np.array([[np.inf, 2.0], [2.0, 1.0]]), None), [[3, 0], [0, 0]])


def test_vjp_keeps_the_values_of_a_read_only_view():
    owner = np.array([1.0, 2.0])
    view = owner.view()
    view.flags.writeable = False
    _, pull_back = sr.vjp(lambda x: x * x, view)
    owner[:] = 10
    assert pull_back(np.ones(2))[0].tolist() == [2.0, 4.0]
