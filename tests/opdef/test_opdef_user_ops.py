"""Ops that users define with `sr.op`."""

import inspect
import pickle

import numpy as np
import pytest

import serrate as sr
from serrate.array import dispatch
from serrate.frontend.natives import FUNCTIONS

parse = sr.OpDef.parse
X = sr.array([[1.0, -2.0], [], [-4.0, 5.0, 6.0]])


@sr.op(
    parse("leaky", ["x: T"], ["y: T"], ["T: {float32, float64}", "slope: float = 0.5"], "Leaks."),
    per="element",
)
def leaky(x, slope):
    if x < 0:
        return slope * x
    return x


@sr.op(
    parse("order", ["a: T", "b: T"], ["low: T", "high: T"], ["T: realnumbertype"]), per="element"
)
def order(a, b, /):
    return (a, b) if a < b else (b, a)


@sr.op(parse("peak", ["x: T"], ["top: T", "at: int32"], ["T: realnumbertype"]), per="row")
def peak(x):
    top, at = 0, -1
    for i, value in enumerate(x):
        if at < 0 or value > top:
            top, at = value, i
    return top, at


@sr.op(parse("head", ["x: T"], ["y: T"], ["T: type", "k: int >= 1 = 1"]), per="row")
def head(x, k):
    return [value for i, value in enumerate(x) if i < k]


@sr.op(parse("centre", ["x: T"], ["y: T"], ["T: type", "by: {'mean', 'max'} = 'mean'"]))
def centre(x, by):
    if by == "max":
        return x - np.max(x, axis=-1, keepdims=True)
    return x - np.mean(x, axis=-1, keepdims=True)


def test_an_element_body_works_eagerly_in_jit_and_in_rows():
    want = [[1, -1], [], [-2, 5, 6]]
    assert leaky(X).tolist() == want
    assert sr.jit(lambda x: leaky(x + 0, slope=0.5))(X).tolist() == want
    assert sr.rowwise(lambda row: leaky(row))(X).tolist() == want
    assert sr.rowwise(lambda row: [leaky(v) for v in row])(X).tolist() == want
    assert leaky(X.astype("float32"), 0.25).dtype == np.float32
    assert leaky([[-2.0], [2.0]]).tolist() == [[-1], [2]] and leaky(-2) == -1


def test_it_fuses():
    assert sr.jit(lambda x: np.sum(leaky(x), axis=1)).ir(X).count("map") == 2


def test_inputs_promote_and_broadcast():
    low, high = order(X.astype("float32"), np.array([[0], [0], [5]], np.int32))
    assert low.dtype == high.dtype == np.float64
    assert (low.tolist(), high.tolist()) == ([[0, -2], [], [-4, 5, 5]], [[1, 0], [], [5, 5, 6]])
    assert order(1, X.astype("int8"))[0].dtype == np.int8


def test_a_row_body_runs_along_the_last_axis():
    top, at = peak(X)
    assert (top.tolist(), at.tolist(), at.dtype) == ([1, 0, 6], [0, -1, 2], np.int32)
    assert peak(sr.array([[[1, 3], []], [], [[7]]]))[0].tolist() == [[3, 0], [], [7]]
    assert sr.rowwise(lambda row: peak(row)[1] + 1)(X).tolist() == [1, 0, 3]
    assert sr.jit(lambda x: head(x, 2) * 2)(X).tolist() == [[2, -4], [], [-8, 10]]
    assert head(X[:0]).tolist() == []


def test_a_body_of_whole_arrays():
    assert centre(X, by="max").tolist() == [[0, -3], [], [-10, -1, 0]]
    assert sr.rowwise(lambda row: centre(row))(X[:2]).tolist() == [[1.5, -1.5], []]


def test_inputs_that_are_not_ragged_are_given_whole():
    definition = parse("look", ["ids: int64", "table: T"], ["y: T"], ["T: type"])
    look = sr.op(definition, per="element", ragged=["ids"])(lambda ids, table: table[ids])
    ids = sr.array([[1], [], [0, 1]])
    assert look(ids, np.array([0.5, 1.5])).tolist() == [[1.5], [], [0.5, 1.5]]
    with pytest.raises(ValueError, match="look: `table` must be dense"):
        look(ids, X)
    with pytest.raises(IndexError) as raised:
        look(ids - 3, np.array([0.5, 1.5]))
    assert "row 2" in raised.value.__notes__[0]


def test_sequences_and_every_kind_of_attr():
    attrs = ["N: int", "T: type", "weights: list(int)", "to: type = DT_FLOAT", "f: func"]
    attrs.append(
        "bias: tensor = { dtype: DT_DOUBLE tensor_shape { dim { size: 2 } } double_val: 1 }"
    )

    @sr.op(parse("blend", ["xs: N * T"], ["ys: N * to"], attrs), per="element")
    def blend(xs, N, weights, f, bias):
        return [f(xs[k]) * weights[k] + bias[1] for k in range(N)]

    a, b = blend([np.array([1, -2]), np.array([3.0, 4.0])], weights=[2, 3], f=lambda v: v * v)
    assert (a.tolist(), b.tolist(), a.dtype) == ([3, 9], [28, 49], np.float32)


def test_only_a_ref_can_be_written():
    def bump(counts, i):
        counts[i] += 1

    by_ref = sr.op(parse("bump", ["counts: Ref(int64)", "i: int64"]))(bump)
    by_value = sr.op(parse("bump", ["counts: int64", "i: int64"]))(bump)

    def signs(row, *, bump):
        counts = np.zeros(2, np.int64)
        for value in row:
            bump(counts, int(value > 0))
        return counts

    assert sr.rowwise(signs)(X, bump=by_ref).tolist() == [[1, 1], [0, 0], [1, 2]]
    with pytest.raises(sr.CompileError, match="not a Ref"):
        sr.rowwise(signs)(X, bump=by_value)
    with pytest.raises(TypeError, match="`counts` is a Ref, but cannot be written"):
        by_ref(np.zeros(2, np.int64), 0)


@pytest.mark.parametrize("wrap", [lambda f: f, sr.jit], ids=["eager", "jit"])
@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: leaky(x > 0), TypeError, "leaky: the dtype of `x` must be floating, not bool"),
        (lambda x: leaky(x, slope="a"), TypeError, "leaky: `slope` must be of kind float"),
        (lambda x: leaky(x, rate=1), TypeError, "leaky: `rate` is not an argument"),
        (lambda x: leaky(None), TypeError, "leaky: `x` must be an array or a scalar"),
        (lambda x: head(sr.complex(x, x)), TypeError, "head: `x` must hold bools, integers or"),
        (lambda x: head(x, k=0), ValueError, "head: `k` must be at least 1, not 0"),
        (lambda x: centre(x, "min"), ValueError, "centre: `by` must be 'mean' or 'max'"),
        (lambda x: centre(x.astype(int)), TypeError, "`y` is declared int64, but .* float64"),
    ],
)
def test_calls_are_checked(wrap, call, error, words):
    with pytest.raises(error, match=words):
        wrap(call)(X)


def test_the_body_must_fit_the_definition():
    decorate = sr.op(parse("f", ["x: float64"], ["y: float64", "z: float64"]))
    with pytest.raises(TypeError, match="`w` is not an input or an attr"):
        decorate(lambda x, w: x)
    with pytest.raises(TypeError, match="no parameter for `x`"):
        decorate(lambda: 0)
    with pytest.raises(TypeError, match="must return a tuple of 2"):
        decorate(lambda x: x)(X)


def test_it_looks_like_a_function():
    assert str(inspect.signature(leaky)) == "(x, slope=0.5)"
    assert leaky.__doc__.startswith("Leaks.") and "x : floating; may be ragged" in leaky.__doc__
    assert pickle.loads(pickle.dumps(leaky)) is leaky
    assert leaky.function(-2.0, 0.5) == -1


@pytest.fixture
def numpy_tables():
    before = [(table, table.get(np.trim_zeros)) for table in (dispatch.NUMPY, FUNCTIONS)]
    yield
    for table, entry in before:
        table.pop(np.trim_zeros, None)
        table.update({np.trim_zeros: entry} if entry else {})


def test_standing_in_for_a_numpy_function(numpy_tables):
    definition = parse("trim_zeros", ["filt: T"], ["y: T"], ["T: type", "trim: string = 'fb'"])

    @sr.op(definition, per="row", numpy=np.trim_zeros)
    def trim_zeros(filt, trim):
        start, stop = 0, len(filt)
        while "f" in trim and start < stop and filt[start] == 0:
            start += 1
        while "b" in trim and start < stop and filt[stop - 1] == 0:
            stop -= 1
        return filt[start:stop]

    x = sr.array([[0, 1, 0, 2, 0], [0], []])
    compiled = sr.jit(lambda x: np.trim_zeros(x, "b"))
    assert np.trim_zeros(x).tolist() == [[1, 0, 2], [], []]
    assert compiled(x).tolist() == [[0, 1, 0, 2], [], []]
    assert sr.rowwise(lambda row: len(np.trim_zeros(row)))(x).tolist() == [3, 0, 0]
    sr.op(definition, numpy=np.trim_zeros)(lambda filt: filt)
    assert compiled(x).tolist() == x.tolist()


@pytest.mark.parametrize(
    ("function", "attrs", "error", "words"),
    [
        (np.trim_zeros, ["side: string = 'fb'"], TypeError, "parameter 2 is `trim`"),
        (np.trim_zeros, ["trim: string = 'f'"], TypeError, "default for `trim` is 'fb'"),
        (np.nextafter, [], TypeError, "takes 2 operands, and the op 1"),
        (np.kron, [], TypeError, "requires `b`"),
        (np.zeros, [], TypeError, "does not dispatch"),
        (np.sum, [], ValueError, "built-in op"),
    ],
)
def test_the_signatures_must_agree(function, attrs, error, words):
    with pytest.raises(error, match=words):
        sr.op(parse("f", ["filt: float64"], ["y: float64"], attrs), numpy=function)(lambda filt: 0)


def test_a_returned_list_is_not_narrowed_to_the_declared_dtype():
    @sr.op(parse("halves", ["x: T"], ["y: int32"], ["T: type"]), per="row")
    def halves(x):
        return [v // 2 if v % 2 == 0 else v / 2 for v in x]

    @sr.op(parse("flags", ["x: T"], ["y: bool"], ["T: type"]), per="row")
    def flags(x):
        return (len(x), 2)

    assert halves(sr.array([[2, 4], []])).tolist() == [[1, 2], []]
    for odd in (sr.array([[2], [3]]), X):
        with pytest.raises(TypeError, match="`y` is declared int32, but the body gave float64"):
            halves(odd)
    with pytest.raises(TypeError, match="`y` is declared bool, but the body gave int64"):
        flags(X)
