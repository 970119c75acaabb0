"""The verifier rejects IR that is not well formed."""

import pytest

from serrate.ir.nodes import (
    ONE,
    TRUE,
    ZERO,
    Block,
    Call,
    Check,
    Func,
    If,
    Load,
    Loop,
    Map,
    Prim,
    Resize,
    Scan,
    Stmt,
    Store,
    Var,
    const,
)
from serrate.ir.types import F64, I64
from serrate.ir.verifier import InvalidIR, verify

x, y, i, state = Var(I64), Var(I64), Var(I64), Var(I64)
xs, half, real = Var(I64.buffer, frozen=True), const(0.5, F64), Var(F64)
EMPTY = Block((), (), ())
IDENTITY = Func("identity", Block((i,), (), (i,)))
BROKEN = Func("broken", Block((), (), (x,)))


def stmt(op, args, results=(), blocks=()):
    return Stmt(op, tuple(args), tuple(blocks), tuple(results))


def yielding(*results, params=()):
    return Block(params, (), results)


NEGATE = stmt(Prim("neg"), [x], [y])
USE = stmt(Check(0), [TRUE, y])

BAD = [
    ("out of scope", [USE]),
    ("out of scope", [USE, NEGATE]),
    ("out of scope", [stmt(Prim("neg"), [y], [y])]),
    ("out of scope", [stmt(If(), [TRUE], [], [Block((), (NEGATE,), ()), EMPTY]), USE]),
    ("out of scope", [stmt(Call(BROKEN), [], [y])]),
    ("bound twice", [NEGATE, NEGATE]),
    ("bound twice", [stmt(Map(), [x], [], [yielding(params=(x,))])]),
    ("has operands", [stmt(Prim("add"), [half, x], [y])]),
    ("has operands", [stmt(Load(), [xs, half], [y])]),
    ("has operands", [stmt(Check(0), [x])]),
    ("has operands", [stmt(Call(IDENTITY), [half], [y])]),
    ("has results", [stmt(Prim("lt"), [x, x], [y])]),
    ("has results", [stmt(Load(), [xs, x], [real])]),
    ("no op", [stmt(Prim("frobnicate"), [x], [y])]),
    ("frozen buffer", [stmt(Store(), [xs, ZERO, x])]),
    ("frozen buffer", [stmt(Scan(), [xs, x])]),
    ("frozen buffer", [stmt(Resize(), [xs, x], [Var(I64.buffer)])]),
    ("arms differ", [stmt(If(), [TRUE], [y], [yielding(ONE), yielding(half)])]),
    ("an arm has parameters", [stmt(If(), [TRUE], [], [yielding(params=(i,)), EMPTY])]),
    ("changes type", [stmt(Loop(), [x, x], [y], [yielding(TRUE, half, params=(i, state))])]),
    ("no counter", [stmt(Loop(), [x], [], [yielding(TRUE, params=(real,))])]),
    ("counter alone", [stmt(Map(), [x], [], [yielding(params=(i, state))])]),
    ("miscounted", [stmt(Map(("each",)), [x], [], [yielding(i, i, params=(i,))])]),
    ("miscounted", [stmt(Map(("keep",)), [x], [], [yielding(i, params=(i,))])]),
    ("has 1 blocks", [stmt(If(), [TRUE], [], [EMPTY])]),
]


@pytest.mark.parametrize(("problem", "stmts"), BAD)
def test_rejects(problem, stmts):
    with pytest.raises(InvalidIR, match=problem):
        verify(Func("f", Block((x, xs), tuple(stmts), ())))


def test_accepts():
    func = Func("f", Block((x, xs), (NEGATE, USE), (y,)))
    assert verify(func) is func
