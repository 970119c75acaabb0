"""Complex numbers against NumPy: eagerly, in `jit` and on rows."""

import itertools

import numpy as np
import pytest

import serrate as sr

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

EDGES = [0.0, -0.0, 1.0, -2.5, 1e-310, 1e-30, 710.0, -1e300, 1.7e308, np.inf, -np.inf, np.nan]


def rows_of(seed, dtype=complex, lengths=(3, 0, 1, 40, 2)):
    rng = np.random.default_rng(seed)
    rows = [(rng.normal(size=n) + 1j * rng.normal(size=n)).astype(dtype) for n in lengths]
    return rows, sr.Array.from_lengths(np.concatenate(rows), lengths)


def assert_close(got, want):
    got, want = np.asarray(got), np.asarray(want)
    assert got.dtype == want.dtype
    loose = want.dtype.char in "fF"
    np.testing.assert_allclose(got, want, rtol=1e-4 if loose else 1e-12, atol=1e-5 * loose)


def assert_same_parts(got, want):
    for part in ("real", "imag"):
        mine, theirs = getattr(np.asarray(got), part), getattr(want, part)
        np.testing.assert_allclose(mine, theirs, rtol=1e-12, atol=1e-322)


def all_of_one(z):
    plain = -z, np.square(z), np.reciprocal(z), abs(z), np.angle(z), np.conj(z), z.real, z.imag
    return *plain, np.exp(z), np.log(z), np.sqrt(z), np.sin(z), np.cos(z), np.isfinite(z)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_functions_of_one_operand(dtype):
    rows, z = rows_of(0, dtype)
    for got, want in zip(sr.jit(all_of_one)(z), all_of_one(np.concatenate(rows)), strict=True):
        assert got.shape == (5, None)
        assert_close(got.flat_values, want)


@pytest.mark.parametrize("name", ["exp", "log", "sqrt", "sin", "cos", "abs", "angle", "isnan"])
def test_edges_follow_numpy(name):
    z = np.array([complex(a, b) for a, b in itertools.product(EDGES, repeat=2)])
    got, want = np.array(getattr(sr, name)(z)), getattr(np, name)(z)
    if want.dtype.kind == "c":  # C leaves the sign of an infinity beside a NaN open
        for each in (got, want):
            each.imag[np.isnan(want.real)] = abs(each.imag[np.isnan(want.real)])
            each.real[np.isnan(want.imag)] = abs(each.real[np.isnan(want.imag)])
    assert_same_parts(got, want)


def test_division_does_not_overflow_needlessly():
    a = np.array([1e300 + 1e300j, 1e-300 - 2e-300j, 1 + 2j, 0j, 3 + 0j])
    b = np.array([2e300 - 1e300j, 1e-300 + 1e-300j, 0j, 0j, np.inf])
    assert_same_parts(sr.divide(a, b), a / b)


def mixed(z, f, i, w):
    return z * 2, z + 1j, f * 1j, f / z, i - z, z * w, f * w, z == f, z != z, np.where(f > 0, z, 2)


@pytest.mark.parametrize("w", [2 - 1j, np.complex128(2 - 1j)])
def test_promotion(w):
    z = np.array([1 + 2j, -3j, 4], np.complex64)
    args = z, np.float32([1, -2, 4]), np.int64([5, 6, 7]), w
    for got, want in zip(sr.jit(mixed)(*args), mixed(*args), strict=True):
        assert_close(got, want)


def test_a_new_complex_scalar_needs_no_new_code():
    scale = sr.jit(lambda x, w: x * w)
    for w in (1j, 2 + 3j):
        assert scale(sr.array([[1.0], []]), w).tolist() == [[w], []]
    assert len(scale.versions) == 1


def test_python_complex_numbers_stay_pythons():
    def f(a, b):
        z = complex(a, b) / complex(b, 0) - 1j
        return z, abs(z), z.real, z.conjugate(), -z, z == 2, bool(z)

    got = sr.jit(f)(1.0, 2.0)
    assert got == f(1.0, 2.0)
    assert list(map(type, got)) == list(map(type, f(1.0, 2.0)))
    with pytest.raises(ZeroDivisionError):
        sr.jit(f)(1.0, 0.0)


@pytest.mark.parametrize("axis", [None, 0, 1, (0, 2)])
def test_dense_reductions(axis):
    z = rows_of(1, lengths=[24])[0][0].reshape(2, 3, 4)
    for name in ("sum", "prod", "mean"):
        assert_close(getattr(sr, name)(z, axis=axis), getattr(np, name)(z, axis=axis))


def test_ragged_reductions():
    rows, z = rows_of(2)
    assert_close(sr.prod(z[1:], axis=1), [row.prod() for row in rows[1:]])
    columns = [np.prod([row[j] for row in rows if j < len(row)]) for j in range(40)]
    assert_close(sr.prod(z, axis=0), columns)
    assert_close(sr.cumsum(z, axis=1).flat_values, np.concatenate([row.cumsum() for row in rows]))


def test_moving_elements():
    rows, z = rows_of(3, np.complex64)
    lists = z.tolist()

    @sr.jit
    def moved(z, x):
        joined = np.concatenate([z, x], axis=1)
        return joined, z[::-1, 1:], z[z.real > 0], z.to_padded(1j)[2, :2], z.values, z[0, 1]

    joined, sliced, masked, padded, values, one = moved(z, z.real)
    assert joined.dtype == np.complex64
    assert joined.tolist() == [row + [v.real for v in row] for row in lists]
    assert sliced.tolist() == [row[1:] for row in lists[::-1]]
    assert masked.tolist() == [[v for v in row if v.real > 0] for row in lists]
    assert padded.tolist() == [lists[2][0], 1j]
    assert values.tolist() == np.concatenate(rows).tolist()
    assert type(one) is np.complex64
    assert one == rows[0][1]


def test_pairs_of_complex_and_real_keep_their_dtypes():
    first, second = sr.cartesian([sr.array([[1j, 2j]]), sr.array([[0.5]])])
    assert (first.tolist(), second.tolist()) == ([[1j, 2j]], [[0.5, 0.5]])
    assert second.dtype == np.float64


def test_rows():
    @sr.rowwise
    def f(row, *, w):
        total = 0
        for z in row:
            total = total * w + z
        return total, np.exp(row) / w, np.sum(row * np.conj(row)).real, np.cumsum(row)[::-1]

    _, z = rows_of(4)
    for got, want in zip(f(z, w=0.5j), f.reference(z, w=0.5j), strict=True):
        assert got.shape == want.shape
        assert_close(got.flat_values, want.flat_values)


def test_a_row_may_build_a_list():
    @sr.rowwise
    def resonate(row):
        state, out = 0, []
        for v in row:
            state = state * (0.5 + 0.5j) + v
            out.append(state)
        return out, np.sum(out), [1j, 2]

    x = rows_of(7)[1].real
    for got, want in zip(resonate(x), resonate.reference(x), strict=True):
        assert_close(got.flat_values, want.flat_values)


def test_a_row_that_fails_raises_pythons_exception():
    with pytest.raises(IndexError) as caught:
        sr.rowwise(lambda row: row[0])(rows_of(5)[1])
    assert "in row 1" in caught.value.__notes__[0]


@pytest.mark.parametrize("name", ["floor", "tanh", "max", "sort", "var", "argmax", "isinf"])
def test_other_ops_name_themselves(name):
    with pytest.raises(TypeError, match=f"{name} does not work on complex numbers"):
        getattr(sr, name)(rows_of(6)[1])


def test_a_complex_array_cannot_be_changed():
    @sr.jit
    def f(z):
        w = z * 2
        w += 1
        return w

    with pytest.raises(sr.CompileError, match="cannot be changed"):
        f(np.array([1j]))


def test_real_arrays_have_both_parts():
    parts = sr.jit(lambda x: (x.real, x.imag))(sr.array([[1.5], []]))
    assert [part.tolist() for part in parts] == [[[1.5], []], [[0.0], []]]


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_a_large_array_is_parted_and_joined_by_ops(dtype):
    z = (np.arange(300_001) + 1j * np.arange(300_001)[::-1]).astype(dtype)
    x = sr.Array.from_lengths(z, [1, 0, 300_000])[1:]
    got = np.asarray(sr.conj(x).flat_values)
    assert got.dtype == dtype
    np.testing.assert_array_equal(got, z[1:].conj())
