"""Compares a distance with a constant by its square. Roots round correctly, so this is exact."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from serrate.ir.nodes import Atom, Const, Prim, Stmt
from serrate.ir.types import F64
from serrate.passes.rewrite import Rewriter


def compared_root(stmt: Stmt, r: Rewriter) -> Sequence[Atom] | None:
    assert isinstance(stmt.op, Prim)
    if stmt.op.name not in ("lt", "le"):
        return None
    is_above = isinstance(stmt.args[0], Const)
    root, limit = stmt.args[::-1] if is_above else stmt.args
    name, args = r.prim_of(root)
    is_root = name == "sqrt" or (name == "hypot" and root.type is F64)
    if not (is_root and isinstance(limit, Const) and 1e-15 < limit.value < 1e15):
        return None
    edge = _edge(limit, math.inf if is_above == (stmt.op.name == "lt") else 0)
    if name == "sqrt":
        square = args[0]
        exception = r.prim("lt", square, 0.0)
    else:  # as the math library finds it
        x, y = (r.prim("abs", arg) for arg in args)
        long, short = (r.select(r.prim("lt", x, y), a, b) for a, b in ((y, x), (x, y)))
        square = r.prim("fma", long, long, r.mul(short, short))
        exception = r.either(r.prim("eq", x, math.inf), r.prim("eq", y, math.inf))
    if is_above:
        holds = r.prim(stmt.op.name, edge, square)
        return [r.either(holds, exception) if name == "hypot" else holds]
    holds = r.prim(stmt.op.name, square, edge)
    return [r.both(holds, r.negate(exception)) if name == "sqrt" else holds]


def _edge(root: Const, towards: float) -> float:
    """The furthest number in that direction which has this root."""
    number = root.type.numpy.type
    square = number(root.value) ** 2
    while np.sqrt(further := np.nextafter(square, number(towards))) == root.value:
        square = further
    return float(square)
