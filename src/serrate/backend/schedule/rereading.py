"""Prepares the rows that lanes use: no views of them, and a copy of one that is read many times.

Lanes' own buffers are interleaved, so a copy transposes the row once, and each read is then plain.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce

from serrate.backend.lanes import Lanes
from serrate.ir.nodes import Atom, Block, Const, Load, Slice, Stmt, Store, element
from serrate.passes import survey
from serrate.passes.rewrite import Rewriter


def with_rows_for_lanes(kernel: Stmt) -> Stmt:
    lanes = Lanes(body := kernel.blocks[0])
    accesses = [stmt for stmt in lanes.stmts if isinstance(stmt.op, Load | Store)]
    paths = {access.args[:2]: path for access in accesses if (path := lanes.path_in_row(access))}
    reread = {paths[place][0] for place in _read_in_nested_loops(body) if place in paths}
    reread = {row for row in reread if row.frozen and _is_its_own(row, lanes)}
    if not reread and all(len(path) == 2 for path in paths.values()):
        return kernel
    copies: dict[Atom, Atom] = {}
    env: dict[Atom, Atom] = {}

    def copy_row(stmt: Stmt, r: Rewriter) -> Sequence[Atom] | None:
        if (row := stmt.results[0]) not in reread:
            return None
        r.append(stmt)
        copies[row] = r.alloc(element(row), stmt.args[2])
        r.copy(row, copies[row], stmt.args[2])
        return [row]

    def in_row(stmt: Stmt, r: Rewriter) -> Sequence[Atom] | None:
        if stmt.args[:2] not in paths:
            return None
        row, *steps = (env.get(atom, atom) for atom in paths[stmt.args[:2]])
        place = copies.get(row, row), reduce(r.add, steps)
        return r.append(replace(stmt, args=(*place, *stmt.args[2:])))

    r = Rewriter({Slice: [copy_row], Load: [in_row], Store: [in_row]})
    return replace(kernel, blocks=(r.rewritten(body, env),))


def _is_its_own(row: Atom, lanes: Lanes) -> bool:
    """A row that is looked up may be long and shared by all, and each would then copy it."""
    _, _, length, *piece = lanes.defs[row].args
    return lanes.body.params[0] in piece or lanes.offsets_of(length) is not None


def _read_in_nested_loops(block: Block, depth: int = 0) -> Iterator[tuple[Atom, ...]]:
    for stmt in block.stmts:
        if isinstance(stmt.op, Load) and depth > 1:
            yield stmt.args
        for inner in stmt.blocks:
            count = stmt.args[0]
            repeats = survey.is_loop(stmt) and not (isinstance(count, Const) and count.value <= 4)
            yield from _read_in_nested_loops(inner, depth + repeats)
