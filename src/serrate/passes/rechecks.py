"""Drops a map that only checks, when a loop just after it makes the same checks on the same trips.

Fusion leaves such a map behind a lookup that it has inlined, in case the reader skips elements.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from serrate.ir.nodes import (
    TRUE,
    Atom,
    Block,
    Check,
    Const,
    Fence,
    Func,
    Load,
    Map,
    Prim,
    Stmt,
    walk,
)
from serrate.passes.rewrite import Rewriter
from serrate.passes.survey import is_loop


def drop_rechecked_maps(func: Func) -> Func:
    return _Dropping().run(func) if any(map(_only_checks, walk(func.body))) else func


class _Dropping(Rewriter):
    def finish(self, block: Block) -> Block:
        stmts = block.stmts
        kept = [stmt for k, stmt in enumerate(stmts) if not _is_rechecked(stmt, stmts, k + 1)]
        return block._replace(stmts=tuple(kept))


def _only_checks(stmt: Stmt) -> bool:
    if not isinstance(stmt.op, Map) or stmt.results:
        return False
    return all(isinstance(inner.op, Check) or _is_pure(inner) for inner in stmt.blocks[0].stmts)


def _is_pure(stmt: Stmt) -> bool:
    return isinstance(stmt.op, Prim) or (isinstance(stmt.op, Load) and stmt.args[0].frozen)


def _is_rechecked(stmt: Stmt, stmts: Sequence[Stmt], following: int) -> bool:
    if not _only_checks(stmt):
        return False
    loops = [loop for loop in _first_loops(stmts[following:]) if loop.args[0] is stmt.args[0]]
    numbers: dict[object, int] = {}
    wanted = _checks(stmt.blocks[0], numbers)
    return any(wanted <= _checks(loop.blocks[0], numbers) for loop in loops)


def _first_loops(stmts: Sequence[Stmt]) -> Iterator[Stmt]:
    """The next loop if it makes all its trips, then the first inside it if it certainly has one."""
    stmt = next((stmt for stmt in stmts if stmt.blocks or isinstance(stmt.op, Fence)), None)
    if stmt and is_loop(stmt) and (isinstance(stmt.op, Map) or stmt.blocks[0].results[0] is TRUE):
        yield stmt
        if isinstance(stmt.args[0], Const) and stmt.args[0].value > 0:
            yield from _first_loops(stmt.blocks[0].stmts)


def _checks(trip: Block, numbers: dict[object, int]) -> set[object]:
    """Equal expressions of the trip's number get equal `numbers`, in any block."""
    names: dict[Atom, object] = {trip.params[0]: "i"}
    checks: set[object] = set()
    for stmt in trip.stmts:
        formula = (stmt.op, *(names.get(arg, arg) for arg in stmt.args))
        if _is_pure(stmt):
            names[stmt.results[0]] = numbers.setdefault(formula, len(numbers))
        elif isinstance(stmt.op, Check):
            checks.add(formula)
    return checks
