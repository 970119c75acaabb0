"""Unrolls the loops over a small window that slides, so that vectors can hold many windows.

Folds over the few coordinates of a point are unrolled too, so that vectors can hold many points.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce

from serrate.ir.nodes import (
    FOLDS,
    TRUE,
    ZERO,
    Atom,
    Block,
    Check,
    Const,
    Func,
    If,
    Load,
    Loop,
    Map,
    Prim,
    Stmt,
    element,
    outputs_of,
    walk,
)
from serrate.ir.types import I64, SIGNED
from serrate.passes.coordinates import MOST_COORDINATES
from serrate.passes.rewrite import Rewriter
from serrate.passes.survey import is_loop

_WIDEST, _MOST_STATEMENTS = 16, 600


def unroll_windows(func: Func) -> Func:
    has_windows = any(_starts(s) or _folds_a_point(s) for s in walk(func.body))
    return Rewriter({Loop: [_unrolled], Map: [_unrolled]}).run(func) if has_windows else func


def _starts(stmt: Stmt) -> list[Atom]:
    """Where the windows start that a small loop reads, if all it does is fold them."""
    count = stmt.args[0] if is_loop(stmt) else None
    if not (isinstance(count, Const) and 1 < count.value <= _WIDEST):
        return []
    body = stmt.blocks[0]
    if isinstance(stmt.op, Map):
        only_folds = FOLDS.issuperset(stmt.op.outputs)
    else:
        only_folds = stmt.op == Loop() and body.results[0] is TRUE
    inner = list(walk(body))
    plain = Prim | Load | Check | If | Loop
    if not only_folds or not all(isinstance(s.op, plain) for s in inner):
        return []
    sums = {s.results[0]: s.args for s in inner if s.op == Prim("add")}
    steps = {body.params[0], *(var for var, (a, b) in sums.items() if _is_shift(a, b, body))}
    places = [sums[s.args[1]] for s in inner if isinstance(s.op, Load) and s.args[1] in sums]
    return [b if a in steps else a for a, b in places if a in steps or b in steps]


def _is_shift(a: Atom, b: Atom, body: Block) -> bool:
    return a is body.params[0] and isinstance(b, Const)


def _unrolled(stmt: Stmt, r: Rewriter) -> Sequence[Atom] | None:
    body, count = stmt.blocks[0], stmt.args[0]
    if not (isinstance(count, Const) and (_slides(_starts(stmt), r) or _folds_a_point(stmt))):
        return None
    if any(map(is_loop, walk(body))) or count.value * _size(body) > _MOST_STATEMENTS:
        return None
    indices = [r.add(ZERO, j) for j in range(count.value)]
    if isinstance(stmt.op, Loop):
        return reduce(lambda state, j: r.inline(body, [j, *state])[1:], indices, [*stmt.args[1:]])
    columns = zip(*(outputs_of(stmt.op, r.inline(body, [j])) for j in indices))
    return [_folded(r, each[0].kind, [output.atoms[0] for output in each]) for each in columns]


def _slides(starts: list[Atom], r: Rewriter) -> bool:
    """Whether any is a sum that has the index of a loop around here among its terms."""
    pending, seen = [*starts], set(starts)
    while pending:
        name, terms = r.prim_of(pending.pop())
        if name == "add":
            pending += set(terms) - seen
            seen.update(terms)
    return any(scope.repeats and scope.params[0] in seen for scope in r.scopes)


def _folds_a_point(stmt: Stmt) -> bool:
    if not (isinstance(stmt.op, Map) and stmt.results and FOLDS.issuperset(stmt.op.outputs)):
        return False
    is_pure = all(isinstance(s.op, Prim | Load) for s in stmt.blocks[0].stmts)
    return (
        is_pure and isinstance(stmt.args[0], Const) and 1 < stmt.args[0].value <= MOST_COORDINATES
    )


def _size(block: Block) -> int:
    return sum(1 for _ in walk(block))


def _folded(r: Rewriter, kind: str, terms: list[Atom]) -> Atom:
    """To the bit, what a map's fold of these few terms gives."""
    type_ = element(terms[0])
    if kind == "count":
        return reduce(r.add, [r.cast(term, I64) for term in terms])
    if not type_.is_float:
        return reduce(partial(r.prim, kind), terms)
    if kind == "add":
        while len(terms) > 1:
            half = 1 << (len(terms) - 1).bit_length() - 1
            terms = [*map(r.add, terms[:half], terms[half:]), *terms[len(terms) - half : half]]
        return r.add(terms[0], 0.0)
    keys = SIGNED[type_.size]

    def flipped(bits: Atom) -> Atom:
        """Between a float's bits and an integer that sorts as it does."""
        return r.prim("xor", bits, r.prim("and", r.prim("shr", bits, keys.bits - 1), keys.high))

    winner = keys.high if kind == "max" else keys.low
    ranks = [r.select(r.prim("ne", x, x), winner, flipped(r.bitcast(x, keys))) for x in terms]
    return r.bitcast(flipped(reduce(partial(r.prim, kind), ranks)), type_)
