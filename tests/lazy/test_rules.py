"""Every op, and every argument of one, has been checked against the rules for lazy arrays.

A rule that does not know of an argument ignores it, and a new op in an elementwise family is run
in each partition. So before adding either to the list below, see that it is split rightly or
refused, and add a case to `test_partitions.py`.
"""

import serrate.strings  # noqa: F401 (it registers its ops)
from serrate.lazy.rules import RULES, rule_of
from serrate.ops import OPS
from serrate.ops.derived import RECIPES

# Parameters, and the ops that have them.
CHECKED = """\
a v side: searchsorted
code_points: strings.unicode_script
condition x y: where where_rows
data segment_ids num_segments: segment_max segment_mean segment_min segment_prod segment_sqrt_n
data segment_ids num_segments: segment_sum
fields depth: zip
inputs separator: strings.join
real imag: complex
start stop step dtype: arange
x: argwhere copy digamma erf erfc expit gammaln imag log_expit log_ndtr logit ndim ndtr nonzero
x: ravel real stop_gradient strings.decode_base64 strings.lower strings.strip strings.upper
x a_min a_max min max: clip
x axis: cummax cummin drop_null expand_dims flatten flip is_null local_index log_softmax size
x axis: softmax squeeze
x axis ddof keepdims: nanstd nanvar
x axis ddof keepdims dtype where: std var
x axis dtype: cumprod cumsum
x axis dtype keepdims: nanmean nanprod nansum
x axis dtype keepdims initial where: prod sum
x axis dtype keepdims where: mean
x axis keepdims: argmax argmin count_nonzero logsumexp median nanmax nanmin ptp
x axis keepdims initial where: max min
x axis keepdims separator: strings.reduce_join
x axis keepdims where: all any
x axis kind descending stable: argsort sort
x axis weights keepdims: average
x bins range density weights: histogram
x compression_type max_bytes: strings.decode_compressed
x decimals: round
x deg: angle
x dtype: absolute arccos arccosh arcsin arcsinh arctan arctanh cbrt ceil conjugate cos cosh deg2rad
x dtype: degrees exp exp2 expm1 fabs floor invert isfinite isinf isnan log log10 log1p log2
x dtype: logical_not negative positive rad2deg radians reciprocal rint rsqrt saturate_cast sign
x dtype: signbit sin sinh sqrt square tan tanh trunc
x dtype copy: astype
x dtype shape: ones_like zeros_like
x fill: to_padded
x fill_value dtype shape: full_like
x flags: split_rows
x ids: batch_gather gather_nd
x ids axis batch_dims: gather
x ids axis fill_value: take_along_axis
x ids axis mode: take
x input_encoding: strings.unicode_decode
x k: top_k
x key: getitem
x mask: boolean_mask
x message: check_numerics
x n axis prepend append: diff
x n axis replacement: combinations
x name values: with_field
x nan posinf neginf: nan_to_num
x num_buckets: strings.to_hash_bucket strings.to_hash_bucket_fast
x num_buckets key: strings.to_hash_bucket_strong
x out_type: strings.to_number
x pad: strings.encode_base64
x pattern: strings.regex_full_match
x pattern rewrite replace_global: strings.regex_replace
x pos len unit: strings.substr
x precision scientific shortest width fill: strings.as_string
x q axis method keepdims: percentile quantile
x repeats axis: repeat
x reps: tile
x return_index return_inverse return_counts axis: unique
x sep maxsplit: strings.split
x test assume_unique invert axis kind: isin
x unit: strings.length
x value: fill_null
x w: matmul
x y: xlog1py xlogy
x1 x2: divmod equal greater greater_equal less less_equal not_equal
x1 x2 dtype: add arctan2 bitwise_and bitwise_or bitwise_xor copysign divide divide_no_nan
x1 x2 dtype: float_power floor_divide fmax fmin fmod gcd heaviside hypot lcm left_shift logaddexp
x1 x2 dtype: logical_and logical_or logical_xor maximum minimum multiply power remainder
x1 x2 dtype: right_shift squared_difference subtract truncatediv
xs: add_n
xs axis: cartesian
xs axis dtype: concatenate stack
"""
BUILT_IN = {name: op for name, op in OPS.items() if name == op.full_name}


def test_each_op_and_argument_has_been_checked():
    lines = (line.split(":") for line in CHECKED.splitlines())
    checked = {name: parameters.split() for parameters, names in lines for name in names.split()}
    assert {name: list(op.signature.parameters) for name, op in BUILT_IN.items()} == checked


def test_each_op_has_a_rule_or_is_made_of_others():
    assert {name for name, op in BUILT_IN.items() if not rule_of(op)} == RECIPES.keys()
    assert {name for name in RULES if not name.endswith("*")} <= BUILT_IN.keys()
