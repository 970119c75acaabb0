"""The math library against higher precision, against NumPy's special values, and against itself."""

import ctypes
import math
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path

import llvmlite.binding as llvm
import mpmath
import numpy as np
import pytest

from serrate.backend.llvm import PTR, Function, Module, Value
from serrate.backend.machine import Machine, current_machine, load
from serrate.backend.mathlib import FUNCTIONS
from serrate.backend.mathlib.power import whole_power
from serrate.backend.mathlib.trigonometric import REDUCTION_LIMIT
from serrate.ir.types import F32, F64, I64, UNSIGNED, Scalar

# The greatest error, in units in the last place, in both precisions.
BOUNDS = {
    "exp": 1, "exp2": 1, "expm1": 1.5, "log": 1, "log1p": 2,
    "sin": 2, "cos": 2, "tan": 3.5, "asin": 2, "acos": 1.5, "atan": 2, "atan2": 2,
    "sinh": 2, "cosh": 1.5, "tanh": 3, "asinh": 2.5, "acosh": 2.5, "atanh": 2.5, "hypot": 1.5,
    "log2": 1, "log10": 1, "pow": 1, "cbrt": 1, "erf": 1.5, "erfc": 5, "fmod": 0,
}  # fmt: skip
BINARY = ("atan2", "hypot", "pow", "fmod")
WIDEST = 32

each_function = pytest.mark.parametrize("name", FUNCTIONS)
each_type = pytest.mark.parametrize("type_", [F32, F64], ids=str)


@pytest.fixture(autouse=True)
def quiet_numpy():
    with np.errstate(all="ignore"):
        yield


def arity(name: str) -> int:
    return 2 if name in BINARY else 1


def loop_text(body: Callable[..., Value], inputs: int, type_: Scalar, width: int) -> str:
    module = Module()
    fn = Function(module, "apply", [I64, *[PTR] * (1 + inputs)])
    size, out, *sources = fn.params
    with fn.count(size, width) as i:
        result = body(*(source.at(i, type_).load(type_, width) for source in sources))
        assert (result.type, result.width) == (type_, width)
        out.at(i, type_).store(result)
    return str(module)


@cache
def machine(cpu: str) -> Machine:
    host = current_machine()  # first, because this sets LLVM up
    return Machine(cpu, "") if cpu else host


@cache
def compiled(body: Callable[..., Value], inputs: int, type_: Scalar, width: int, cpu: str):
    return load(machine(cpu).object_code(loop_text(body, inputs, type_, width)), ["apply"])


def run(body, type_: Scalar, *args, width: int = 8, cpu: str = "") -> np.ndarray:
    """Apply a function of the library, given by name, or any function of `Value`s."""
    library = compiled(FUNCTIONS.get(body, body), len(args), type_, width, cpu)
    size = len(args[0])
    padded = [np.pad(np.asarray(arg, type_.numpy), (0, -size % WIDEST)) for arg in args]
    out = np.empty_like(padded[0])
    signature = ctypes.CFUNCTYPE(None, ctypes.c_int64, *[ctypes.c_void_p] * (1 + len(args)))
    signature(library["apply"])(len(out), *(array.ctypes.data for array in (out, *padded)))
    return out[:size]


def neighbours(centres, type_: Scalar, reach: int) -> np.ndarray:
    """The floats within `reach` steps of each positive centre, and their negatives."""
    bits = np.asarray(centres, type_.numpy).view(f"i{type_.size}")
    near = (bits[:, None] + np.arange(-reach, reach + 1, dtype=bits.dtype)).view(type_.numpy)
    return np.concatenate([near.ravel(), -near.ravel()])


def special_values(type_: Scalar) -> np.ndarray:
    info = np.finfo(type_.numpy)
    least, normal = info.smallest_subnormal, info.smallest_normal
    sizes = [
        0,
        least,
        3 * least,
        normal - least,
        normal,
        0.5,
        1,
        2,
        3,
        1e4,
        info.max,
        np.inf,
        np.nan,
    ]
    return np.array([sign * size for size in sizes for sign in (1, -1)], type_.numpy)


def edges(type_: Scalar) -> np.ndarray:
    """Around where results overflow or underflow, and where the code changes method."""
    info = np.finfo(type_.numpy)
    least = info.minexp - info.nmant
    powers = np.array([info.maxexp, info.maxexp + 1, -info.minexp, -least, 1 - least, 0.5, 1.5])
    seams = [0.5, 1, 2**0.5, 0.5**0.5, 2**0.5 - 1, 1 - 0.5**0.5, 20, 40, math.pi / 4]
    limits = [info.smallest_normal, info.eps / 4, 256 / info.eps, REDUCTION_LIMIT[type_]]
    return neighbours([*powers, *powers * math.log(2), *seams, *limits], type_, 8)


@cache
def near_quarter_turns(type_: Scalar) -> np.ndarray:
    """Floats that nearly cancel against a multiple of pi/2: in each binade, the best fractions."""
    digits = np.finfo(type_.numpy).nmant + 1
    found = [n * math.pi / 2 for n in range(1, 200)]
    with mpmath.workprec(300):
        for exponent in range(1 - digits, 45 - digits):
            rest, before, top = mpmath.ldexp(mpmath.pi / 2, -exponent), 0, 1
            while top < 2**digits:
                found.append(math.ldexp(top, exponent))
                before, top, rest = top, int(rest) * top + before, 1 / mpmath.frac(rest)
    return neighbours(found, type_, 1)


def samples(name: str, type_: Scalar, count: int, seed: int = 0) -> list[np.ndarray]:
    """Arguments of every size, with `count` in each range where errors peak."""
    rng = np.random.default_rng(seed)
    info, unsigned = np.finfo(type_.numpy), UNSIGNED[type_.size]

    def draw() -> np.ndarray:
        signs = rng.choice([-1, 1], count)
        ranges = [
            rng.integers(0, unsigned.high, count, unsigned.numpy, True).view(type_.numpy),
            *(rng.uniform(-reach, reach, count) for reach in (1, 2, 8, 40, 1.2 * info.maxexp)),
            signs * 2 ** rng.uniform(-60, 64, count),
            signs * (1 + rng.uniform(-1, 1, count) * 2 ** rng.uniform(-info.nmant, 0, count)),
            signs * info.smallest_normal * 2 ** rng.uniform(-info.nmant, 2, count),
            signs * float(info.max) * 2 ** rng.uniform(-3, 0, count),
            rng.permutation(edges(type_)),
        ]
        if name in ("sin", "cos", "tan"):
            ranges.append(near_quarter_turns(type_))
        return np.concatenate(ranges, dtype=type_.numpy)

    return [draw() for _ in range(arity(name))]


def special_arguments(name: str, type_: Scalar) -> list[np.ndarray]:
    return [grid.ravel() for grid in np.meshgrid(*[special_values(type_)] * arity(name))]


def numpy_function(name: str) -> Callable[..., np.ndarray]:
    if name in ("erf", "erfc"):
        return lambda x: np.array([getattr(math, name)(item) for item in x], x.dtype)
    return getattr(np, name)


def precise(name: str, type_: Scalar, args: list[np.ndarray]) -> np.ndarray:
    if type_ is F32:
        return numpy_function(name)(*(arg.astype(np.float64) for arg in args))
    if np.finfo(np.longdouble).nmant < 63:
        pytest.skip("long double is no wider than double here")
    if name not in ("erf", "erfc"):
        return numpy_function(name)(*(arg.astype(np.longdouble) for arg in args))
    with mpmath.workprec(80):
        values = [getattr(mpmath, name)(x) for x in args[0].clip(-30, 30).tolist()]
        return np.array([np.longdouble(str(value)) for value in values])


def ulp_errors(got: np.ndarray, exact: np.ndarray) -> np.ndarray:
    """An infinity or NaN must be just what the exact value rounds to."""
    info, nearest = np.finfo(got.dtype), exact.astype(got.dtype)
    exponent = np.frexp(np.maximum(abs(exact), info.smallest_normal))[1]
    errors = np.ldexp(abs(got - exact), info.nmant + 1 - exponent)
    same = (got == nearest) | (np.isnan(got) & np.isnan(nearest))
    return np.where(same, 0, np.where(np.isfinite(got) & np.isfinite(nearest), errors, np.inf))


def assert_same_bits(got: np.ndarray, expected: np.ndarray, args: list[np.ndarray]) -> None:
    same = (got == expected) & (np.signbit(got) == np.signbit(expected))
    wrong = ~(same | (np.isnan(got) & np.isnan(expected)))
    assert not wrong.any(), ([arg[wrong] for arg in args], got[wrong], expected[wrong])


@each_function
@each_type
def test_error_bound(name: str, type_: Scalar) -> None:
    args = samples(name, type_, 200 if name in ("erf", "erfc") else 50_000)
    errors = ulp_errors(run(name, type_, *args), precise(name, type_, args))
    assert errors.max() <= BOUNDS[name], [arg[errors.argmax()] for arg in args]


@each_function
@each_type
def test_special_values_match_numpy(name: str, type_: Scalar) -> None:
    args = special_arguments(name, type_)
    got, expected = run(name, type_, *args), numpy_function(name)(*args)
    exact = ~np.isfinite(expected) | (expected == 0)
    for arg in args:
        exact |= ~np.isfinite(arg) | (arg == 0)
    exact |= abs(expected) <= np.finfo(type_.numpy).smallest_normal
    assert_same_bits(got[exact], expected[exact], [arg[exact] for arg in args])
    np.testing.assert_array_max_ulp(got[~exact], expected[~exact], 4)


def mixed_arguments(name: str, type_: Scalar) -> list[np.ndarray]:
    """Shuffled, so that rare lanes sit beside ordinary ones."""
    pairs = zip(samples(name, type_, 500), special_arguments(name, type_))
    return list(np.random.default_rng(1).permutation([np.hstack(pair) for pair in pairs], axis=1))


@each_function
@each_type
def test_width_changes_no_bit(name: str, type_: Scalar) -> None:
    args = mixed_arguments(name, type_)
    alone = run(name, type_, *args, width=1)
    for width in (2, 4, 8, 16, 32) if name in ("exp", "log", "sin", "atan2", "pow") else (8, 16):
        assert_same_bits(run(name, type_, *args, width=width), alone, args)


@each_function
@pytest.mark.parametrize(("cpu", "width"), [("haswell", 8), ("x86-64", 2)])
@each_type
def test_processor_changes_no_bit(name: str, type_: Scalar, cpu: str, width: int) -> None:
    features = llvm.get_host_cpu_features()
    if not all(features.get(feature) for feature in ("avx2", "fma", "bmi2")):
        pytest.skip("this processor cannot run Haswell's code")
    args = mixed_arguments(name, type_)
    assert_same_bits(run(name, type_, *args, width=width, cpu=cpu), run(name, type_, *args), args)


@pytest.mark.parametrize("constant", [2.0, 0.5, -1.0, 10.0])
@each_type
def test_constant_operand_of_pow_changes_no_bit(type_: Scalar, constant: float) -> None:
    x = np.random.default_rng(2).uniform(0, 30, 100_000)
    fixed, power = np.full_like(x, constant), FUNCTIONS["pow"]
    got = run(lambda x: power(x, x.like(constant)), type_, x, width=1)
    assert_same_bits(got, run("pow", type_, x, fixed), [x])
    got = run(lambda x: power(x.like(constant), x), type_, x, width=1)
    assert_same_bits(got, run("pow", type_, fixed, x), [x])


@pytest.mark.parametrize("n", [-16, -6, -2, -1, 4, 5, 12, 16])
@each_type
def test_small_whole_powers_are_as_good_as_any(type_: Scalar, n: int) -> None:
    reach = -np.finfo(type_.numpy).minexp / abs(n) * 0.75
    rng = np.random.default_rng(5)
    x = (2 ** rng.uniform(-reach, reach, 5000) * rng.choice([-1, 1], 5000)).astype(type_.numpy)
    got = run(lambda x: whole_power(x, n), type_, x)
    assert ulp_errors(got, precise("pow", type_, [x, np.full_like(x, n)])).max() <= 0.55
    x = special_values(type_)
    got, want = run(lambda x: whole_power(x, n), type_, x), np.power(x, type_.numpy.type(n))
    np.testing.assert_allclose(got, want, rtol=1e-6, atol=2 * np.finfo(x.dtype).smallest_subnormal)
    assert (np.signbit(got) == np.signbit(want))[want == want].all()


@each_type
def test_hypot_is_exact_on_pythagorean_triples(type_: Scalar) -> None:
    m, n = np.tril_indices(45, -1)
    info = np.finfo(type_.numpy)
    for scale in (1.0, 2.0 ** (info.maxexp - 12), float(info.smallest_subnormal)):
        a, b, c = (side * scale for side in (m * m - n * n, 2 * m * n, m * m + n * n))
        np.testing.assert_array_equal(run("hypot", type_, a, -b), c)


@each_type
def test_familiar_values_are_exact(type_: Scalar) -> None:
    info = np.finfo(type_.numpy)
    powers = np.arange(info.minexp - info.nmant, info.maxexp)
    decades = range(math.ceil(math.log10(info.smallest_normal)), int(math.log10(info.max)) + 1)
    roots = np.arange(-255, 256) / 4
    cases = [
        ("exp2", powers, np.ldexp(1.0, powers)),
        ("log2", np.ldexp(1.0, powers), powers),
        ("log10", [float(f"1e{k}") for k in decades], decades),
        ("cbrt", roots**3, roots),
        ("erf", [6, -6], [1, -1]),
        ("erfc", [0, -6], [1, 2]),
        ("sin", [math.pi / 2, -math.pi / 2], [1, -1]),
        ("cos", [1e-9, math.pi, 2 * math.pi], [1, -1, 1]),
        ("asin", [1, -1], [math.pi / 2, -math.pi / 2]),
        ("acos", [-1], [math.pi]),
        ("atan", [1], [math.pi / 4]),
        ("tanh", [25, -25], [1, -1]),
    ]
    for name, x, expected in cases:
        np.testing.assert_array_equal(run(name, type_, x), np.array(expected, type_.numpy), name)


@each_type
def test_pow_is_exact_where_the_result_is_a_float(type_: Scalar) -> None:
    info = np.finfo(type_.numpy)
    limit = 2 ** (info.nmant + 1)
    cases = [(x, y, x**y) for x in range(-300, 300) for y in range(54) if abs(x**y) <= limit]
    cases += [(x * x, 0.5, x) for x in range(4096)]
    cases += [(2, k, 2.0**k) for k in range(info.minexp - info.nmant, info.maxexp)]
    x, y, expected = np.array(cases, type_.numpy).T
    assert_same_bits(run("pow", type_, x, y), expected, [x, y])
    (x,) = samples("log", type_, 2000)
    assert_same_bits(run("pow", type_, x, np.ones_like(x)), x, [x])
    assert (run("pow", type_, x, np.zeros_like(x)) == 1).all()


@each_type
def test_fmod_is_exact_beside_multiples(type_: Scalar) -> None:
    rng = np.random.default_rng(4)
    y = rng.uniform(0, 10, 50_000).astype(type_.numpy)
    multiples = y * np.floor(2 ** rng.uniform(0, np.finfo(type_.numpy).nmant + 3, len(y)))
    x = neighbours(multiples, type_, 1)
    y = np.tile(y.repeat(3), 2)
    assert_same_bits(run("fmod", type_, x, y), np.fmod(x, y), [x, y])


def test_small_powers_of_ten_equal_their_literals() -> None:
    ks = range(-22, 23)
    assert run("pow", F64, [10] * len(ks), ks).tolist() == [float(f"1e{k}") for k in ks]


@each_type
def test_pow_is_nearly_correctly_rounded_on_normal_results(type_: Scalar) -> None:
    """Large exponents of bases near 1 magnify the logarithm's error most."""
    rng, reach = np.random.default_rng(3), -np.finfo(type_.numpy).minexp - 1
    x = (2 ** np.append(rng.uniform(-1, 1, 50_000), rng.uniform(-99, 99, 9000))).astype(type_.numpy)
    args = [x, (rng.uniform(-reach, reach, len(x)) / np.log2(x)).astype(type_.numpy)]
    assert ulp_errors(run("pow", type_, *args), precise("pow", type_, args)).max() <= 0.55


@each_type
def test_results_stay_in_range(type_: Scalar) -> None:
    for name in ("sin", "cos", "tanh", "erf"):
        assert not (abs(run(name, type_, *samples(name, type_, 2000))) > 1).any()
    assert not (run("cosh", type_, *samples("cosh", type_, 2000)) < 1).any()


def test_docs_give_the_tested_bounds() -> None:
    page = (Path(__file__).parents[1] / "docs/math.md").read_text()
    documented = {
        name: float(bound)
        for names, bound in re.findall(r"^\| (`.*`) \| ([\d.]+) \|$", page, re.M)
        for name in re.findall(r"`(\w+)`", names)
    }
    assert documented == {name: BOUNDS[name] for name in FUNCTIONS}
