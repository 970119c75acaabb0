"""Drops a forward statement whose work the way back repeats, by taking its results from there."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from serrate.ir.builder import Builder
from serrate.ir.nodes import Atom, Block, Check, Fence, Stmt, Write, free_vars, walk
from serrate.passes.derivatives.handles import view_root


class Movable(NamedTuple):
    """A forward statement whose results the way back could compute."""

    source: Stmt  # in the function that is differentiated
    copy: Stmt  # in the current scope


def likely(
    b: Builder, movable: Movable | None, cotangents: Sequence[Sequence[Atom]]
) -> Movable | None:
    """`movable`, unless its cotangents or the code since then are known to need it where it is."""
    stmts, needed = b.scopes[-1].stmts, [atom for parts in cotangents for atom in parts]
    if not movable or movable.copy not in stmts:
        return None
    return None if _dependents(b, stmts, movable.copy, needed) is None else movable


def defer(b: Builder, movable: Movable) -> None:
    """The last statement's first results are those of the copy again. Keep only it, if we may."""
    stmts, forward = b.scopes[-1].stmts, movable.copy
    back = stmts[-1]
    waiting = _dependents(b, stmts[:-1], forward, free_vars(back))
    if waiting is not None:
        back.results = (*forward.results, *back.results[len(forward.results) :])
        moved = {forward, *waiting}
        stmts[:] = [*(stmt for stmt in stmts if stmt not in moved), *waiting]


def _dependents(
    b: Builder, stmts: list[Stmt], forward: Stmt, needed: Iterable[Atom]
) -> list[Stmt] | None:
    """The statements that follow from `forward`, if they can all wait and give nothing `needed`."""
    later = stmts[stmts.index(forward) + 1 :]
    names: set[Atom] = set(forward.results)
    found, reads = list[Stmt](), set[Atom]()
    for stmt in later:
        if found and isinstance(stmt.op, Fence):  # what waits may need it too
            found.append(replace(stmt))
        elif names.intersection(free := free_vars(stmt)):
            # A check may guard what does not read its operands.
            if isinstance(stmt.op, Check | Write):
                return None
            found.append(stmt)
            names.update(stmt.results)
            reads.update(view_root(atom, b.defs) for atom in free)
    passed = walk(Block((), (*later, *b.scopes[-1].stmts[len(stmts) :]), ()))
    written = {view_root(s.args[0], b.defs) for s in passed if isinstance(s.op, Write)}
    return None if written & reads or names.intersection(needed) else found
