"""Gives each lane a copy of a row that nested loops read again and again.

Lanes' own buffers are interleaved, so the row is transposed once, and each read is a plain load.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from serrate.backend.lanes import Lanes
from serrate.ir.builder import Scope
from serrate.ir.nodes import Atom, Block, Const, Load, Slice, Stmt, element
from serrate.passes import survey
from serrate.passes.rewrite import Rewriter


def with_copied_rows(kernel: Stmt) -> Stmt:
    body = kernel.blocks[0]
    lanes = Lanes(body)
    varying = lanes.varying
    reread = {load.args[0] for load in _nested_loads(body) if load.args[1] not in varying}
    slices = [stmt for stmt in body.stmts if isinstance(stmt.op, Slice) and stmt.args[3:]]
    rows = {
        s.results[0] for s in slices if s.args[0].frozen and not lanes.is_own(s.args[0])
    } & reread
    if not rows:
        return kernel
    copies: dict[Atom, Atom] = {}

    def copy_row(stmt: Stmt, r: Rewriter) -> Sequence[Atom] | None:
        if (row := stmt.results[0]) not in rows:
            return None
        r.append(stmt)
        copies[row] = r.alloc(element(row), stmt.args[2])
        r.copy(row, copies[row], stmt.args[2])
        return [row]

    def read_copy(stmt: Stmt, r: Rewriter) -> Sequence[Atom] | None:
        row, index = stmt.args
        is_alike = row in copies and index not in varying
        return r.append(replace(stmt, args=(copies[row], index))) if is_alike else None

    r = Rewriter({Slice: [copy_row], Load: [read_copy]})
    with r.inside(Scope(body.params)) as scope:
        return replace(kernel, blocks=(scope.block(r.replay(body, {}, fresh=False)),))


def _nested_loads(block: Block, depth: int = 0) -> Iterator[Stmt]:
    for stmt in block.stmts:
        if isinstance(stmt.op, Load) and depth > 1:
            yield stmt
        is_short = (
            isinstance(stmt.args[0], Const) and stmt.args[0].value <= 2 if stmt.blocks else True
        )
        for inner in stmt.blocks:
            yield from _nested_loads(inner, depth + (survey.is_loop(stmt) and not is_short))
