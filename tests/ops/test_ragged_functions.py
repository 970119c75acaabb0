"""NumPy's functions along an axis that are not ops, against NumPy on each row."""

import warnings

import numpy as np
import pytest
from differential.running import define
from gradients.finite import assert_gradient

import serrate as sr
from serrate.frontend.ragged_functions import FORMS, name_of

RNG = np.random.default_rng(0)
LENGTHS = [3, 0, 1, 5, 0, 9, 2, 40]
LONG = [3, 2, 4, 5, 2, 9, 2, 40]


def rows(values, lengths=LENGTHS):
    return sr.Array.from_lengths(values, lengths)


def normal(lengths, *inner):
    return rows(RNG.normal(0, 4, (sum(lengths), *inner)), lengths)


def with_nans(x):
    """The first element of each row stays, since `nanargmax` needs a number."""
    return sr.where((x > 2) & (sr.local_index(x) > 0), np.nan, x)


INPUTS = {
    "x": normal(LENGTHS),
    "y": normal(LENGTHS),
    "n": with_nans(normal(LENGTHS)),
    "f": normal(LENGTHS).astype(np.float32),
    "i": rows(RNG.integers(-9, 9, sum(LENGTHS))),
    "w": normal(LONG),
    "t": sr.cumsum(abs(normal(LONG)) + 0.1, axis=1),
    "p": normal(LENGTHS, 3),
    "q": normal(LENGTHS, 3),
}

# `A` is the ragged axis: 1 for the whole array, and 0 for a row.
CALLS = """\
np.trapezoid(x); np.trapezoid(x, y, axis=A); np.trapezoid(f, dx=0.5); np.trapezoid(i)
np.trapezoid(p, axis=A); np.trapezoid(p, [0.0, 1.0, 3.0]); np.trapezoid(p, q, axis=A)
np.linalg.norm(x, axis=A, keepdims=True); np.linalg.norm(i, 1, A); np.linalg.norm(p, axis=-1)
np.linalg.vector_norm(f, axis=A); np.linalg.vector_norm(x, axis=A, ord=np.inf)
np.vecdot(x, y); np.vecdot(p, [1.0, 2.0, 3.0]); np.linalg.vecdot(p, q, axis=A); np.vecdot(i, i)
np.gradient(w, axis=A); np.gradient(w, t, axis=A); np.gradient(p, 0.5, axis=-1)
np.cross(p, q); np.cross([0.0, 0.0, 1.0], p, axis=-1); np.linalg.cross(p, q)
np.unwrap(x); np.unwrap(i, period=4); np.unwrap(i, period=5); np.unwrap(f, 5.0); np.unwrap(p, 4, A)
np.nanmedian(n, axis=A); np.nanmedian(i, A, keepdims=True); np.nanmedian(p, axis=-1)
np.nanquantile(n, 0.3, axis=A); np.nanpercentile(n, 90, A, keepdims=True); np.nanquantile(i, 0.5, A)
np.nancumsum(n, axis=A); np.nancumprod(n, axis=A)
np.nanargmax(np.where(w > t, np.nan, w), axis=A); np.nanargmin(w, A, keepdims=True)
np.cumulative_sum(x, axis=A); np.cumulative_sum(i, axis=A, include_initial=True)
np.cumulative_prod(f, axis=A, include_initial=True)
np.partition(w, 1)[..., 1]; np.take_along_axis(w, np.argpartition(w, -1), A)[..., -1]
np.roll(x, 2, axis=A); np.roll(p, -1, A); np.roll(p, 1, -1); np.append(x, w, axis=A)
np.insert(x, 0, 7, axis=A); np.insert(w, [1, 0], [7, 8], A); np.insert(w, [1], x, A)
np.delete(w, -1, axis=A); np.delete(x, slice(0, None, 2), A); np.delete(x, y > 0, A)
np.compress(y > 0, x, axis=A); np.compress([False, True], w, A); np.delete(p, 1, -1)
np.interp(x, [-1, 0, 3], [2, 5, 4]); np.polyval([2, 0, 1], p); np.digitize(i, [-2, 0.5], True)
np.lexsort((x, i)); np.split(x, [2], axis=A)[1]; np.array_split(p, 2, axis=-1)[0]
np.apply_along_axis(np.sum, A, x); np.apply_along_axis(lambda r, k: r[r > k], A, x, 1.0)
""".splitlines()


def program(calls, axis=1):
    text = f"({calls.replace(';', ',')},)".replace("A", str(axis))
    names = [name for name in INPUTS if name in compile(text, "", "eval").co_names]
    return define(f"def main({', '.join(names)}):\n    return {text}\n"), names


def assert_rows(got, want):
    assert isinstance(got, sr.Array)
    assert got.dtype == want[0].dtype
    for found, row in zip(got.tolist(), want, strict=True):
        assert np.shape(found) == row.shape or np.size(found) == row.size == 0
        tolerance = 1e-4 if row.dtype == np.float32 else 1e-11
        np.testing.assert_allclose(np.ravel(found), np.ravel(row), tolerance, tolerance)


@pytest.mark.parametrize("wrap", [lambda f: f, sr.jit], ids=["eager", "jit"])
@pytest.mark.parametrize("calls", CALLS)
def test_each_row_is_numpys(calls, wrap):
    (whole, names), (of_row, _) = program(calls), program(calls, axis=0)
    arrays = [INPUTS[name] for name in names]
    with warnings.catch_warnings(action="ignore"):
        want = [of_row(*(np.asarray(x[k]) for x in arrays)) for k in range(len(LENGTHS))]
    for got, column in zip(wrap(whole)(*arrays), zip(*want), strict=True):
        assert_rows(got, column)


@pytest.mark.parametrize(
    "calls",
    [
        "np.unwrap(x, axis=0); np.cumulative_sum(x, axis=0, include_initial=True); np.vecdot(x, y)",
        "np.nanquantile(x, [0.2, 1], 0); np.nanpercentile(x, 30, keepdims=True); np.nancumprod(x)",
        "np.lexsort((x, y > 0), 0); np.compress([1, 0, 1], x, 1); np.cross(x.T, y.T, axis=0)",
        "np.linalg.norm(x, axis=(1, 0)); np.apply_along_axis(np.sum, 0, x[0]); np.unwrap(x[0])",
    ],
)
def test_dense_arrays_in_compiled_code(calls):
    function, names = program(calls)
    arrays = np.random.default_rng(1).normal(0, 4, (len(names), 4, 3))
    for got, want in zip(sr.jit(function)(*arrays), function(*arrays)):
        np.testing.assert_allclose(np.asarray(got), want, strict=True)


def test_each_function_is_tested():
    untested = {name_of(f) for f in FORMS if f"{name_of(f)}(" not in "".join(CALLS)}
    assert untested == {"np.ediff1d"}  # it has no axis, and is tested below


@pytest.mark.parametrize(
    "call",
    [
        "np.trapezoid(x, y, axis=1); np.linalg.norm(x, axis=1); np.vecdot(x, y); np.cross(p, q)",
        "np.gradient(w, t, axis=1); np.unwrap(x); np.roll(x, 1, 1); np.insert(w, [1], x, 1)",
        "np.nanmedian(w, 1); np.nanquantile(w, 0.3, 1); np.delete(w, 0, 1); np.partition(w, 1)",
    ],
)
def test_gradients(call):
    function, names = program(call)
    assert assert_gradient(function, *(INPUTS[name] for name in names))


def test_with_no_axis_the_array_is_flattened():
    def calls(x):
        return (
            np.ediff1d(x, to_begin=0),
            np.linalg.norm(x),
            np.nanmedian(x),
            np.nanpercentile(x, [10, 50]),
            np.nanargmax(x),
            np.delete(x, [0, 3]),
            np.append(x, 1.0),
        )

    x = INPUTS["x"]
    for got, want in zip(calls(x), calls(np.asarray(x.flat_values))):
        np.testing.assert_allclose(got, want)
    assert np.shape(np.nanmedian(x, keepdims=True)) == (1, 1)


def test_several_quantiles_make_a_first_axis():
    x = sr.array([[1.0, np.nan, 3.0], [], [np.nan], [4.0]])
    want = [[1, np.nan, np.nan, 4], [2, np.nan, np.nan, 4]]
    np.testing.assert_array_equal(np.nanquantile(x, [0, 0.5], axis=1), want)


def test_empty_rows_have_no_position():
    assert np.nanargmin(sr.array([[np.nan, 2.0], []]), axis=1).tolist() == [1, -1]


def test_ragged_axes_above_and_dense_axes_below_are_kept():
    x = sr.array([[[1.0, 3.0], []], [], [[2.0, 4.0, 8.0]]])
    assert np.trapezoid(x).tolist() == [[2, 0], [], [9]]
    assert np.roll(x, 1, 2).tolist() == [[[3, 1], []], [], [[8, 2, 4]]]
    assert np.delete(x, slice(1), -1).tolist() == [[[3], []], [], [[4, 8]]]
    assert np.apply_along_axis(len, 2, x).tolist() == [[2, 0], [], [3]]
    assert np.trapezoid(INPUTS["p"], axis=1).shape == (len(LENGTHS), 3)
    assert np.cross(INPUTS["p"], INPUTS["q"]).shape == (len(LENGTHS), None, 3)


def test_a_null_row_gives_a_null():
    x = sr.array([[3.0, 4.0], None, [1.0, 2.0, 5.0]])
    assert np.trapezoid(x, x).tolist() == [3.5, None, 12]
    assert np.gradient(x, axis=1).tolist() == [[1, 1], None, [1, 2, 3]]
    assert np.insert(x, 1, 0, axis=1).tolist() == [[3, 0, 4], None, [1, 0, 2, 5]]
    assert np.linalg.norm(x, 1, axis=1).tolist() == [7, None, 8]
    assert np.apply_along_axis(np.sum, 1, x).tolist() == [7, None, 8]
    assert np.split(x, [1], axis=1)[1].tolist() == [[4], None, [2, 5]]
    assert np.nanmedian(x, axis=1, keepdims=True).tolist() == [[3.5], None, [2]]
    got = np.cumulative_sum(x, axis=1, include_initial=True)
    assert got.tolist() == [[0, 3, 7], None, [0, 1, 3, 8]]
    assert np.lexsort((x, -x)).tolist() == [[1, 0], None, [2, 1, 0]]


def test_null_elements_are_skipped_or_moved():
    x = sr.array([[3.0, None, 4.0], None, [None, 1.0]])
    assert np.linalg.norm(x, axis=1).tolist() == [5, None, 1]
    assert np.nanmedian(x, axis=1).tolist() == [3.5, None, 1]
    assert np.nanmedian(x) == 3
    assert np.nanquantile(x[::2], [0, 1], axis=1).tolist() == [[3, 1], [4, 1]]
    points = sr.array([[[1.0, None], None, [3.0, 4.0]], None], ragged_rank=1)
    assert np.nanmedian(points, axis=1).tolist() == [[2, 4], None]
    assert np.nanargmax(x, axis=1).tolist() == [2, None, 1]
    assert np.nancumsum(x, axis=1).tolist() == [[3, None, 7], None, [None, 1]]
    assert np.roll(x, 1, axis=1).tolist() == [[4, 3, None], None, [1, None]]
    with pytest.raises(TypeError, match=r"holds nulls, which `np\.trapezoid` cannot take"):
        np.trapezoid(x)


def test_any_element_can_be_moved():
    assert np.roll(sr.array([["a", "b"], []]), 1, axis=1).tolist() == [["b", "a"], []]
    assert np.delete(sr.array([[{"a": 1}, {"a": 2}]]), 0, axis=1).tolist() == [[{"a": 2}]]
    assert np.linalg.norm(sr.array([[3j, 4], []]), axis=1).tolist() == [5, 0]


def test_dense_arrays_still_go_to_numpy():
    x = sr.array(np.arange(6.0).reshape(2, 3))
    assert type(np.trapezoid(x)) is type(np.vecdot(x, x)) is np.ndarray
    assert len(np.gradient(x, edge_order=1)) == 2


@pytest.mark.parametrize(
    ("call", "error"),
    [
        ("np.gradient(x, axis=1)", ValueError),
        ("np.delete(x, 0, axis=1)", IndexError),
        ("np.trapezoid(x, w)", ValueError),
        ("np.trapezoid(x, y[1:])", ValueError),
        ("np.trapezoid(x, axis=2)", np.exceptions.AxisError),
        ("np.vecdot(x, [2.0])", ValueError),
        ("np.lexsort((x, x[:, :2]))", ValueError),
        ("np.lexsort((x[:, :2], x))", ValueError),
        ("np.nanargmax(x * np.nan, axis=1)", ValueError),
        ("np.nanquantile(x, 2.0, axis=1)", ValueError),
        ("np.partition(x, 0.5)", TypeError),
    ],
)
def test_errors_are_numpys(call, error):
    function, names = program(call)
    with pytest.raises(error):
        function(*(INPUTS[name] for name in names))


def test_an_error_names_its_row():
    with pytest.raises(ValueError, match="too small") as caught:
        np.gradient(INPUTS["x"], axis=1)
    assert "row 1" in caught.value.__notes__[0]


@pytest.mark.parametrize(
    "call",
    [
        "np.trapezoid(x, axis=0)",
        "np.gradient(w)",
        "np.gradient(w, axis=1, edge_order=2)",
        "np.roll(x, 1)",
        "np.insert(x, 0, np.arange(8), axis=1)",
        "np.split(x, 2, axis=1)",
        "np.apply_along_axis(np.sum, 0, x)",
        "np.unwrap(x * 1j)",
        "np.packbits(x > 0, axis=1)",
    ],
)
def test_what_is_lacking_is_refused(call):
    function, names = program(call)
    arrays = [INPUTS[name] for name in names]
    with pytest.raises(TypeError, match=call[3 : call.index("(")]):
        function(*arrays)
    with pytest.raises(sr.CompileError):
        sr.jit(function)(*arrays)


@pytest.mark.parametrize(
    "call",
    [
        "np.trapezoid(np.exp(x), x, axis=1) * 2",
        "x / np.linalg.norm(x, axis=1, keepdims=True)",
        "np.sum(np.roll(x * 2, 1, axis=1) * x, axis=1)",
    ],
)
def test_they_fuse_into_one_pass_over_the_rows(call):
    lines = sr.jit(program(call)[0]).ir(INPUTS["x"]).splitlines()
    assert sum(" = map " in line and not line.startswith("   ") for line in lines) == 1


@pytest.fixture(scope="module")
def scan(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    table = sr.zip(INPUTS, depth=1)
    for k, part in enumerate([table[:3], table[3:]]):
        sr.write_parquet(part, folder / f"{k}.parquet")
    return sr.scan_parquet(folder)


@pytest.mark.parametrize(
    "calls",
    [
        "np.trapezoid(x, y, axis=1); np.gradient(w, t, axis=1); np.cross(p, [0.0, 0.0, 1.0])",
        "np.linalg.norm(x, 1, 1); np.vecdot(x, y); np.nanmedian(n, 1); np.lexsort((x, i))",
        "np.apply_along_axis(lambda r: r[::-1], 1, x); np.split(x, [1], 1)[0]; np.delete(w, 0, 1)",
        "np.linalg.norm(x); np.linalg.vector_norm(x, ord=1); np.nanargmax(np.sum(w, axis=1))",
        "np.vecdot(np.sum(x, axis=1), np.sum(y, axis=1)); np.roll(np.sum(p, axis=1), 1, axis=1)",
    ],
)
def test_lazy_arrays(scan, calls):
    function, names = program(calls)
    want = function(*(INPUTS[name] for name in names))
    for got, each in zip(sr.collect(sr.jit(function)(*(scan[name] for name in names))), want):
        assert np.shape(got) == np.shape(each)
        np.testing.assert_allclose(np.ravel(got), np.ravel(each))


def test_lazy_gradient(scan):
    loss = sr.grad(lambda k, x: np.sum(np.trapezoid(np.sin(k * x), x, axis=1)))
    assert sr.collect(loss(0.5, scan.x)) == pytest.approx(loss(0.5, INPUTS["x"]))


@pytest.mark.parametrize(
    "call", ["np.nanmedian(x)", "np.ediff1d(x)", "np.nanquantile(x, [0.5], 1)", "np.roll(x, 1, 0)"]
)
def test_lazy_arrays_refuse_what_spans_partitions(scan, call):
    with pytest.raises(sr.CompileError, match=call[: call.index("(")]):
        program(call)[0](scan.x)
