"""Every op in the registry is checked against finite differences, or has no float result."""

import numpy as np
import pytest
from differential.running import define

import serrate as sr
from gradients.finite import all_floats, assert_gradient
from serrate.ops import OPS

LENGTHS = [3, 0, 1, 5, 0, 9, 2, 17]
RNG = np.random.default_rng(0)


def rows(low, high, inner=(), lengths=LENGTHS):
    return sr.Array.from_lengths(RNG.uniform(low, high, (sum(lengths), *inner)), lengths)


def integers(high):
    return sr.Array.from_lengths(RNG.integers(0, high, sum(LENGTHS)), LENGTHS)


INPUTS = {
    "x": rows(-2, 2),
    "y": rows(-2, 2),
    "u": rows(0.1, 0.9),
    "w": rows(1.1, 3),
    "p": rows(-2, 2, (3,)),
    "full": rows(-2, 2, lengths=[2, 1, 4, 3]),
    "d": RNG.normal(size=(4, 3)),
    "v": RNG.normal(size=3),
    "r": RNG.normal(size=len(LENGTHS)),
    "i": integers(4),
    "holed": sr.array([[k or None for k in row] for row in integers(3).tolist()]),
    "places": np.array([[0, 1], [5, 8], [0, 1]]),
    "k": sr.Array.from_lengths(
        RNG.integers(0, 9, sum(LENGTHS)) % np.repeat(LENGTHS, LENGTHS), LENGTHS
    ),
}

REDUCTIONS = "sum prod min max mean var std logsumexp"
BELOW_ONE = "sqrt rsqrt log log2 log10 log1p arcsin arccos arctanh logit"
ALONG_ROWS = "cummin cummax ptp nansum nanprod nanmean nanvar nanstd nanmin nanmax"
SEGMENTS = "sum prod min max mean sqrt_n"
CALLS = {
    **{name: f"{name}(u)" for name in BELOW_ONE.split()},
    **{
        name: f"{name}(x, axis=1), sr.{name}(x, axis=0), sr.{name}(x), sr.{name}(p, axis=1), "
        f"sr.{name}(d, axis=0), sr.{name}(p, axis=(1, 2), keepdims=True)"
        for name in REDUCTIONS.split()
    },
    **{
        f"segment_{name}": f"segment_{name}(x, i, 5), sr.segment_{name}(p, i, 4)"
        for name in SEGMENTS.split()
    },
    **{name: f"{name}(x, axis=1), sr.{name}(d, axis=0)" for name in ["cumsum", "cumprod", "sort"]},
    **{name: f"{name}(x, axis=1), sr.{name}(x)" for name in ["softmax", "log_softmax", "median"]},
    **{name: f"{name}(x, axis=1)" for name in ALONG_ROWS.split()},
    "average": "average(x, 1, w), sr.average(d, 1, v * v)",
    "percentile": "percentile(x, 30, axis=1)",
    "log_ndtr": "log_ndtr(x), sr.log_ndtr(w * -20)",
    "arccosh": "arccosh(w)",
    "power": "power(w, x), x**3, x**2, u**0.5, 2.0**x",
    "float_power": "float_power(w, x)",
    "add_n": "add_n([x, y, x])",
    "astype": "astype(x, np.float64)",
    "saturate_cast": "saturate_cast(x, np.float64)",
    "check_numerics": "check_numerics(x, 'x')",
    "clip": "clip(x, -u, u)",
    "where": "where(x > 0, y, x * x)",
    "where_rows": "where_rows(r > 0, x, y)",
    "full_like": "full_like(x, v[0])",
    "complex": "complex(x, y).real * sr.complex(x, y).imag",
    "imag": "imag(sr.complex(x, y))",
    "angle": "angle(sr.complex(x, y))",
    "absolute": "absolute(x), sr.absolute(sr.exp(sr.complex(x, y)) / sr.complex(w, u))",
    "getitem": "copy(x[:, 1:]), x[::-2], x[x > 0], p[:, :, 1], full[:, -1], d[1:, ::2], x[r > 0]",
    "boolean_mask": "boolean_mask(x, y > 0)",
    "take": "take(d, i, axis=0), sr.take(r, i), sr.take(x, np.array([5, 1, 5]), axis=0)",
    "gather": "gather(d, i), sr.gather(x, k, batch_dims=1)",
    "batch_gather": "batch_gather(x, k)",
    "take_along_axis": "take_along_axis(x, k)",
    "gather_nd": "gather_nd(x, places)",
    "concatenate": "concatenate([x, y, x], axis=1), sr.concatenate([x, y])",
    "stack": "stack([x, y], axis=1), sr.stack([x, y], axis=2)",
    "tile": "tile(x, [2, 3])",
    "repeat": "repeat(x, 2, axis=1), sr.repeat(x, i, axis=1)",
    "flip": "flip(x, 1), sr.flip(p, 0)",
    "expand_dims": "expand_dims(x, 2)",
    "squeeze": "squeeze(x[:, :, None], 2)",
    "diff": "diff(x), sr.diff(x, 6)",
    "top_k": "top_k(x, 3)",
    "unique": "unique(x, axis=1)",
    "quantile": "quantile(x, 0.3, axis=1), sr.quantile(d, [0.2, 0.9], axis=0)",
    "combinations": "combinations(x, 2)",
    "cartesian": "cartesian([x, y])",
    "matmul": "matmul(p, d.T), p @ v, d @ v, v @ d.T",
    "histogram": "histogram(x, 4, (-2, 2), weights=y)",
    "stop_gradient": "stop_gradient(np.floor(x)) * y",
    "to_padded": "copy(x.to_padded(0.0))",
    "arange": "arange(v[0], v[0] + 2.1, 0.25 + v[1] ** 2)",
    "zip": "zip({'a': x, 'b': y})[x > 0]['a']",
    "with_field": "with_field(sr.zip({'a': x}), 'b', x * y)['b']",
    "fill_null": "fill_null(holed * x, v[0])",
    "drop_null": "drop_null(holed * x)",
    "split_rows": "split_rows(x, y > 0)",
}


def program(call):
    names = [name for name in INPUTS if name in compile(call, "", "eval").co_names]
    return define(f"def main({', '.join(names)}):\n    return {call}\n"), [INPUTS[n] for n in names]


def default_call(op):
    """Elementwise ops, and those of one array, need no entry above."""
    required = [p for p in op.signature.parameters.values() if p.default is p.empty]
    return f"{op.name}({', '.join('xw'[: len(required)])})"


WITHOUT_FLOATS = """all any argmax argmin argsort argwhere bitwise_and bitwise_or bitwise_xor
    count_nonzero equal gcd greater greater_equal invert is_null isfinite isin isinf isnan lcm
    left_shift less less_equal local_index logical_and logical_not logical_or logical_xor ndim
    nonzero not_equal right_shift searchsorted signbit size"""
OF_INTEGERS = "bitwise_and bitwise_or bitwise_xor gcd invert lcm left_shift right_shift"
# The ops whose floats are constant between jumps, so that the right gradient is zero.
LEVEL = "ceil floor floor_divide heaviside ones_like rint round sign trunc truncatediv zeros_like"
DIFFERENTIABLE = sorted(
    {op.full_name for op in OPS.values() if not op.namespace} - {*WITHOUT_FLOATS.split()}
)


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_against_finite_differences(name):
    function, args = program(f"sr.{CALLS.get(name) or default_call(OPS[name])}")
    assert bool(assert_gradient(function, *args)) is not (name in LEVEL.split())


@pytest.mark.parametrize("name", WITHOUT_FLOATS.split())
def test_the_others_give_no_floats(name):
    (output, *_) = OPS[name].definition.outputs
    if output.type:
        assert output.type in ("bool", "int64")
    elif name in OF_INTEGERS.split():
        with pytest.raises(TypeError):
            call(default_call(OPS[name]))
    else:
        assert not all_floats(call(default_call(OPS[name]))).size


def call(text):
    function, args = program(f"sr.{text}")
    return function(*args)
