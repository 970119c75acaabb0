"""Drops a forward statement whose work the way back repeats, by taking its results from there."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from serrate.ir.nodes import Atom, Block, Check, Fence, Stmt, Write, free_vars, walk
from serrate.passes.aliases import Aliases


def dependents(stmts: list[Stmt], forward: Stmt, needed: Iterable[Atom]) -> list[Stmt] | None:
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
            reads.update(free)
    aliases = Aliases(Block((), tuple(later), ()))
    targets = [s.args[0] for s in walk(Block((), tuple(later), ())) if isinstance(s.op, Write)]
    is_changed = not {*map(aliases.group, targets)}.isdisjoint(map(aliases.group, reads))
    return None if is_changed or names.intersection(needed) else found


def defer(stmts: list[Stmt], forward: Stmt) -> None:
    """The last statement's first results are those of `forward` again. Keep only it, if we may."""
    back = stmts[-1]
    waiting = dependents(stmts[:-1], forward, free_vars(back))
    if waiting is not None:
        back.results = (*forward.results, *back.results[len(forward.results) :])
        moved = {forward, *waiting}
        stmts[:] = [*(stmt for stmt in stmts if stmt not in moved), *waiting]
