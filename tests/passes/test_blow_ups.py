"""Programs that make a careless compiler quadratic, exponential, or too deep for Python's stack.

They come from the history of TensorFlow Federated's compiler. Work is counted, never timed.
"""

import sys

import numpy as np
import pytest
from differential.running import define, staged

import serrate as sr
from passes.making import build, call, count, optimised, run
from serrate.ir import printer
from serrate.ir.nodes import Block, Call, Func, Map, Stmt, Var, const, free_vars, walk
from serrate.ir.printer import callees, digest, text
from serrate.ir.types import F64, I64
from serrate.ir.verifier import verify
from serrate.passes import optimise
from serrate.passes.calls import INLINE_BUDGET, share_calls
from serrate.passes.rewrite import same_block

COLUMN = np.array([1.0, -2.5])


@pytest.fixture(autouse=True)
def default_recursion_limit():
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(1000)
    yield
    sys.setrecursionlimit(limit)


def row_function(lines, before=""):
    body = "".join(f"    {line}\n" for line in lines)
    return sr.rowwise(define(f"{before}def main(x):\n{body}"))


def python_calls(action):
    """How many Python functions `action` enters: a measure of work that needs no clock."""
    entered = 0

    def note(frame, event, arg):
        nonlocal entered
        entered += event == "call"

    sys.setprofile(note)
    try:
        action()
    finally:
        sys.setprofile(None)
    return entered


@pytest.mark.parametrize(("hidden", "opened"), [("{}", ""), ("({}, 0)", "[0]")])
def test_deep_indirection(hidden, opened):
    lines = ["f0 = lambda v: v * 3"]
    lines += [f"f{k} = lambda u: {hidden.format(f'f{k - 1}')}" for k in range(1, 101)]
    function = row_function([*lines, f"return f100{f'(0){opened}' * 100}(x)"])
    direct = row_function(["return x * 3"])
    assert function.ir(COLUMN) == direct.ir(COLUMN)
    assert function(COLUMN).tolist() == [3.0, -7.5]


def test_indirection_that_cannot_be_resolved_is_refused():
    lines = ["f = lambda v: v", "for _ in range(int(x)):", "    f = lambda v, g=f: g(v) + 1"]
    with pytest.raises(sr.CompileError, match=r"line \d+"):
        row_function([*lines, "return f(x)"])(COLUMN)


def test_sharing_takes_a_look_up_a_call():
    add = build(lambda b, x, y: [b.add(x, y)], x=I64, y=I64)

    def distinct_calls_twice(n):
        return build(lambda b, x: [call(b, add, x, const(k % n))[0] for k in range(2 * n)], x=I64)

    small, large = distinct_calls_twice(100), distinct_calls_twice(10_000)
    assert count(share_calls(large), Call) == 10_000
    work = [python_calls(lambda func=func: share_calls(func)) for func in (small, large)]
    assert work[1] <= 101 * work[0]


@pytest.mark.parametrize("decorator", ["", "@sr.jit\n"])
def test_inlining_does_not_repeat_an_argument(decorator):
    helper = f"{decorator}def add(a, b):\n    return a + b\n"
    function = row_function(["x = add(x, x)"] * 60 + ["return x"], helper)
    assert count(optimised(function, COLUMN), "add") == 60
    assert function(COLUMN).tolist() == (COLUMN * 2**60).tolist()


def test_inlining_calls_in_the_ir_does_not_repeat_an_argument():
    add = build(lambda b, x, y: [b.add(x, y)], x=F64, y=F64)

    def body(b, x):
        for _ in range(60):
            (x,) = call(b, add, x, x)
        return [x]

    after = optimise(build(body, x=F64))
    assert count(after, "add") == len(after.body.stmts) == 60
    assert run(after, 1.0) == [2.0**60]


@pytest.mark.parametrize(
    "between",
    [[], ["if x > 0:", "    x = x + 0"], ["for _ in range(int(x)):", "    x = x + 0"]],
    ids=["straight", "across a branch", "across a loop"],
)
def test_nested_tuples_are_not_expanded(between):
    function = row_function(["t = x", *["t = (t, t)"] * 60, *between, "return t" + "[0]" * 60])
    assert len(function.ir(COLUMN).splitlines()) < 30
    assert function(COLUMN).tolist() == COLUMN.tolist()


def caller_of(func):
    param, result = Var(I64), Var(I64)
    return Func("f", Block((param,), (Stmt(Call(func), (param,), (), (result,)),), (result,)))


def test_each_function_is_hashed_once(monkeypatch):
    chain = [build(lambda b, x: [b.add(x, 1)], x=I64)]
    for _ in range(2000):
        chain.append(caller_of(chain[-1]))
    printed, sha256 = [], printer.hashlib.sha256
    monkeypatch.setattr(
        printer.hashlib, "sha256", lambda data: printed.append(data) or sha256(data)
    )
    assert len({digest(func) for func in reversed(chain)}) == len(chain)
    assert len(printed) == len(chain)
    assert max(map(len, printed)) < 200  # a callee stands there as its hash


def test_hashing_in_order_of_definition_does_not_walk_the_callees_again():
    def work(n):
        chain = [build(lambda b, x: [b.add(x, 1)], x=I64)]
        for _ in range(n):
            chain.append(caller_of(chain[-1]))
        return python_calls(lambda: [digest(func) for func in chain])

    assert work(200) <= 12 * work(20)


def test_hashing_a_statement_does_not_walk_it():
    func = build(lambda b, n: b.map(n, lambda i: b.check(b.prim("lt", i, 3), 0)), n=I64)
    assert python_calls(lambda: {func, *func.body.stmts, *func.body.params}) == 1


def test_ten_thousand_calls_in_a_row():
    step = build(lambda b, x: [b.prim("xor", b.mul(x, 3), 1)], x=I64)

    def body(b, x):
        for _ in range(10_000):
            (x,) = call(b, step, x)
        return [x]

    func = build(body, x=I64)
    after = verify(optimise(func))
    assert len(text(after).splitlines()) == 20_002
    assert same_block(after.body, after.body._replace()) and after != func
    assert digest(after) != digest(func)
    assert len(free_vars(Stmt(Map(), (), (after.body._replace(params=()),), ()))) == 1
    assert run(after, 5) == run(func, 5)


def test_ten_thousand_lines_of_source():
    function = row_function(["x = step(x)"] * 10_000 + ["return x"], "step = lambda v: v + 0.5\n")
    assert count(optimised(function, COLUMN), "add") == 10_000
    assert function(COLUMN).tolist() == [5001.0, 4997.5]


def test_a_thousand_values_as_nested_pairs():
    lines = ["t = ()", *(f"t = (x + {k}, t)" for k in range(1000)), "total = 0.0"]
    lines += ["head, t = t", "total += head"] * 1000
    assert row_function([*lines, "return total"])(COLUMN).tolist() == [500_500.0, 497_000.0]


def test_equality_ignores_bound_names_and_respects_free_ones():
    x, y = Var(I64, "x"), Var(I64, "y")

    def function(param, result):
        return digest(Func("f", Block((param,), (), (result,))))

    assert function(x, x) == function(y, y)
    assert function(x, y) != function(y, y)
    assert function(x, y) == function(Var(I64), y) != function(x, Var(I64, "y"))


def doubling(n):
    source = "@sr.jit\ndef f0(x):\n    return x * 3 + 1\n"
    for k in range(1, n + 1):
        source += f"@sr.jit\ndef f{k}(x):\n    return f{k - 1}(f{k - 1}(x))\n"
    return define(source, f"f{n}")


def test_functions_that_double_stay_calls():
    func = verify(optimise(staged(doubling(40), np.int64(1))[0].program.func))
    assert count(func, Call) > 0
    assert sum(1 for each in callees(func) for _ in walk(each.body)) < 10 * INLINE_BUDGET


def test_functions_that_stay_calls_give_the_right_value():
    function, want = doubling(13), 1
    for _ in range(2**13):
        want = (want * 3 + 1) % 2**64
    assert count(optimised(function, np.uint64(1)), Call) > 0
    assert function(np.uint64(1)) == want


def shrinking_size(steps):
    lines = ["n, total = len(x) + 99, 0.0", *["n -= min(n, 1)"] * steps, "seen = np.zeros(n)"]
    return [*lines, "for v in x:", "    total += seen[0]", "    seen[0] = v", "return total"]


def doubling_start(steps):
    lines = ["total, a, b = 0.0, np.int64(len(x)), np.int64(x[0])", *["a, b = b, a + b"] * steps]
    window = ["if 0 <= b < len(x) - 12:", "    for j in range(12):", "        total += x[b + j]"]
    return [*lines, *window, "return total"]


@pytest.mark.parametrize("lines", [shrinking_size, doubling_start])
def test_an_integer_that_is_used_twice_is_looked_into_once(lines):
    def work(steps):
        function, x = row_function(lines(steps)), sr.array([[1.0, 2.0], [3.0]])
        calls = python_calls(lambda: function.explain(x))
        assert function(x).tolist() == function.reference(x).tolist()
        return calls

    assert work(26) < 4 * work(13)
