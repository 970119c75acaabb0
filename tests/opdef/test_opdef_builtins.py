"""The definitions of the built-in ops: they match the bodies, check calls and give the docs."""

import inspect
import pickle
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import serrate as sr
import serrate.strings
from serrate.opdef.agreement import disagreements
from serrate.ops import BY_NUMPY, OPS

ALL = sorted(set(OPS.values()), key=lambda op: op.full_name)
X = sr.array([[1.0, 2.0], [], [3.0]])


def faults_of(op):
    definition, params = op.definition, op.signature.parameters
    inputs = [arg.name for arg in definition.inputs]
    if op.is_public and not (definition.summary and definition.outputs):
        yield "it has no doc, or no outputs"
    for name in {*op.ragged, *op.moves, *op.orders} - set(inputs):
        yield f"`{name}` is not an input"
    computed = {
        n for a in definition.outputs for n in (a.type_attr, a.number_attr, a.type_list_attr)
    }
    passed = [attr for attr in definition.passed_attrs if attr.name not in computed - set(params)]
    for name in {*inputs, *(attr.name for attr in passed)} - set(params):
        yield f"the body has no parameter `{name}`"
    for attr in (attr for attr in passed if attr.name in params):
        default = params[attr.name].default
        if default is not None and attr.has_default != (default is not inspect.Parameter.empty):
            yield f"only one of the spec and the body has a default for `{attr.name}`"
        elif attr.has_default and default is not None and attr.default not in (default, (default,)):
            yield f"the defaults for `{attr.name}` differ"


def test_each_definition_describes_its_body():
    assert [f"{op.full_name}: {fault}" for op in ALL for fault in faults_of(op)] == []


def test_each_op_agrees_with_its_numpy_function():
    faults = [
        f"{function.__name__}: {fault}"
        for function, op in BY_NUMPY.items()
        for fault in disagreements(op.signature, len(op.outputs), function)
    ]
    assert faults == []


def test_the_reference_is_fresh():
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "write_reference.py"))
    is_fresh = script["TARGET"].read_text(encoding="utf-8") == script["reference"]()
    assert is_fresh, "run scripts/write_reference.py"


def test_importing_parses_nothing_and_leaves_scipy_alone():
    code = "import sys, serrate; print({'scipy', 'serrate.opdef.specs'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_an_op_looks_like_a_function():
    keywords = "keepdims=False, initial=None, where=True"
    assert str(inspect.signature(sr.sum)) == f"(x, /, axis=None, dtype=None, *, {keywords})"
    assert "x1 : integer; may be ragged" in sr.gcd.__doc__
    assert sr.sum.definition.attr("keepdims").default is False
    assert pickle.loads(pickle.dumps(sr.sum)) is sr.sum
    assert sr.jit(sr.sum)(X, axis=1).tolist() == [3, 0, 3]


CALLS = [
    (lambda x: (x > 0) & x, TypeError, "bitwise_and: the dtype of `x2` must be bool or integer"),
    (lambda x: -(x > 0), TypeError, "negative: the dtype of `x` must be .*, not bool"),
    (lambda x: x.astype("uint64") | x.astype("int8"), TypeError, "common dtype of `x1` and `x2`"),
    (lambda x: sr.sum(x, axis=1.0), TypeError, "sum: `axis` must be of kind int"),
    (lambda x: sr.sum(x, keepdims="yes"), TypeError, "sum: `keepdims` must be of kind bool"),
    (lambda x: sr.argmax(x, axis=(0, 1)), TypeError, "argmax: `axis` must be of kind int"),
    (lambda x: sr.var(x, ddof=x), TypeError, "var: `ddof` must be of kind float"),
    (lambda x: sr.astype(x, "real"), TypeError, "astype: `dtype` must be of kind type"),
    (lambda x: sr.round(x, 0.5), TypeError, "round: `decimals` must be of kind int"),
    (lambda x: sr.max(x, initial=x), ValueError, "max: `initial` must be dense"),
    (lambda x: sr.add_n([]), ValueError, "add_n: the length of `xs` must be at least 1"),
    (lambda x: sr.sqrt("4"), TypeError, "sqrt"),
]


@pytest.mark.parametrize("wrap", [lambda f: f, sr.jit], ids=["eager", "jit"])
@pytest.mark.parametrize(("call", "error", "words"), CALLS)
def test_the_definition_checks_calls(wrap, call, error, words):
    with pytest.raises(error, match=words):
        wrap(call)(X)


def test_a_list_of_ints_and_floats_is_an_operand():
    x, add = sr.array([[1, 2], [3, 4]]), sr.jit(lambda x, y: x + y)
    assert sr.add(x, [1, 2.5]).tolist() == add(x, [1, 2.5]).tolist() == [[2, 4.5], [4, 6.5]]


def test_many_arrays_are_joined():
    xs = list(np.arange(1200.0).reshape(600, 2))
    assert sr.concatenate(xs).tolist() == np.concatenate(xs).tolist()
    assert sr.stack(xs[:32], axis=-1).tolist() == np.stack(xs[:32], axis=-1).tolist()


def test_any_other_ufunc_dispatches():
    assert np.nextafter(X, 9).tolist() == [np.nextafter(row, 9).tolist() for row in X.tolist()]


def test_a_bad_call_fails_only_on_the_path_that_makes_it():
    @sr.rowwise
    def invert_long(row):
        return np.sum(~row) if len(row) > 2 else 0.0

    assert invert_long(X).tolist() == [0, 0, 0]
    with pytest.raises(TypeError):
        invert_long(sr.array([[1.0, 2.0, 3.0]]))
