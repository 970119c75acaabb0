"""Small functions of IR, and ways to look at what the passes make of them."""

from textwrap import dedent

import numpy as np
from differential.running import staged

from serrate.ir.builder import Builder
from serrate.ir.interpreter import Failed, interpret
from serrate.ir.nodes import Call, Func, Output, Prim, Var, element, walk
from serrate.ir.printer import text
from serrate.ir.types import Buffer
from serrate.ir.verifier import verify


def build(body, name="f", **types):
    """The function whose results are `body(builder, *parameters)`."""
    b = Builder()
    params = tuple(Var(t, hint, frozen=isinstance(t, Buffer)) for hint, t in types.items())
    block = b.scopes[0].block(body(b, *params))
    return verify(Func(name, block._replace(params=params)))


def call(b, func, *args):
    return b.emit(Call(func), args, [atom.type for atom in func.body.results])


def collect(b, kind, count, value):
    """A map with one output."""
    return b.map(count, lambda i: [Output(kind, (value(i),))])[0]


def run(func, *args):
    """The results as Python values, or `"fails"`."""
    params = func.body.params
    values = [np.array(arg, element(p).numpy)[()] for p, arg in zip(params, args, strict=True)]
    try:
        return [result.tolist() for result in interpret(func, values)]
    except Failed:
        return "fails"


def count(func, kind):
    """How many statements have this class of op, or this name of scalar op."""
    ops = [stmt.op for stmt in walk(func.body)]
    if isinstance(kind, str):
        return sum(isinstance(op, Prim) and op.name == kind for op in ops)
    return sum(isinstance(op, kind) for op in ops)


def optimised(compiled, *args):
    return verify(staged(compiled, *args)[0].optimised)


def assert_rewrites(func, rewrite, golden, *inputs):
    """The pass gives this text, which means what `func` does on each of `inputs`."""
    after = verify(rewrite(func))
    assert text(after) == dedent(golden)
    for args in inputs:
        assert run(after, *args) == run(func, *args)
