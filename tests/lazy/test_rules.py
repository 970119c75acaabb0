"""How an op splits over partitions: by a rule of its own, or by the `per` of its declaration."""

import inspect

import pytest

import serrate as sr
import serrate.strings  # it registers its ops
from lazy.tables import assert_same, make_table, write_in_parts
from serrate.lazy.rules import RULES
from serrate.ops import OPS, Op
from serrate.runtime.eager import function_of

TABLE = make_table()
BUILT_IN = {name: op for name, op in OPS.items() if name == op.full_name}

# The ops with rules of their own, after their parameters. Such a rule ignores an argument that it
# does not know of. So before adding one here, add a case to `test_partitions.py`.
CHECKED = """\
a v side: searchsorted
condition x y: where where_rows
data segment_ids num_segments: segment_max segment_mean segment_min segment_prod segment_sqrt_n
data segment_ids num_segments: segment_sum
fields depth: zip
start stop step dtype: arange
x: argwhere ndim nonzero ravel
x axis: drop_null expand_dims flatten is_null local_index log_softmax size softmax
x axis ddof keepdims dtype where: std var
x axis dtype keepdims initial where: prod sum
x axis dtype keepdims where: mean
x axis keepdims: argmax argmin count_nonzero logsumexp
x axis keepdims initial where: max min
x axis keepdims where: all any
x axis weights keepdims: average
x bins range density weights: histogram
x dtype shape: ones_like zeros_like
x fill: to_padded
x fill_value dtype shape: full_like
x flags: split_rows
x ids: batch_gather gather_nd
x ids axis batch_dims: gather
x ids axis mode: take
x key: getitem
x mask: boolean_mask
x n axis prepend append: diff
x name values: with_field
x q axis method keepdims: quantile
x repeats axis: repeat
x reps: tile
x return_index return_inverse return_counts axis: unique
x test assume_unique invert axis kind: isin
x value: fill_null
x w: matmul
xs axis: cartesian
xs axis dtype: concatenate stack
"""


@pytest.fixture(scope="module")
def scan(tmp_path_factory):
    return sr.scan_parquet(write_in_parts(TABLE, tmp_path_factory.mktemp("parts"), 0))


def test_each_rule_knows_the_arguments_of_its_op():
    lines = (line.split(":") for line in CHECKED.splitlines())
    checked = {name: parameters.split() for parameters, names in lines for name in names.split()}
    named = [name for name in RULES if not name.startswith("per ")]
    assert {name: list(BUILT_IN[name].signature.parameters) for name in named} == checked


def needs_only_numbers(op):
    parameters = op.signature.parameters.values()
    needed = [each for each in parameters if each.default is inspect.Parameter.empty]
    return len(needed) == 1 and not op.namespace and op.name != "squeeze"


def test_ops_that_are_declared_to_work_along_an_axis_do(scan):
    ops = [op for op in BUILT_IN.values() if op.per == "axis" and needs_only_numbers(op)]
    assert len(ops) >= 8

    def program(t):
        return {op.name: function_of(op)(t.v, axis=1) for op in ops}

    assert_same(sr.collect(program(scan)), program(sr.array(TABLE)))


@pytest.fixture
def declare(monkeypatch):
    def declared(body, **fields):
        specs = {"inputs": ["x: float64"], "outputs": ["y: float64"], "ragged": ("x",)}
        monkeypatch.setitem(OPS, "new", Op("new", body, **specs, **fields))
        return function_of(OPS["new"])

    return declared


def test_a_new_op_per_element(declare, scan):
    new = declare(lambda x: OPS["square"](x), per="element")
    assert_same(new(scan.f).collect(), sr.array(TABLE).f ** 2)
    assert new(sr.array([[2.0, None], None])).tolist() == [[4.0, None], None]


@pytest.mark.parametrize("per", ["axis", "row"])
def test_a_new_op_within_rows(declare, scan, per):
    bodies = {"axis": lambda x, axis=-1: OPS["flip"](x, axis), "row": lambda x: OPS["flip"](x, -1)}
    new = declare(bodies[per], per=per)
    assert_same(new(scan.v).collect(), sr.array(TABLE).v[:, ::-1])
    assert new(sr.array([[1.0, 2.0], None])).tolist() == [[2.0, 1.0], None]
    with pytest.raises(sr.CompileError, match="needs rows from more than one at a time"):
        new(scan.f)


def test_a_new_op_that_says_nothing_is_refused_for_that(declare, scan):
    with pytest.raises(sr.CompileError, match=r"`new` .* is declared to take whole arrays"):
        declare(lambda x: OPS["square"](x))(scan.v)
