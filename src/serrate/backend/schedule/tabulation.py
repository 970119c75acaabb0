"""For short rows: costly math on single elements runs flat over a tile, ahead of the rows' loops.

It does not matter where the row function asks for the value, how often, or under what condition:
arithmetic never fails, and a whole vector of it costs about as much as one element does alone.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from serrate.ir import prims
from serrate.ir.builder import Builder
from serrate.ir.nodes import (
    ONE,
    ZERO,
    Atom,
    Block,
    Load,
    Map,
    Prim,
    Slice,
    Span,
    Stmt,
    Var,
    element,
    free_vars,
    operands,
    walk,
)
from serrate.ir.types import I64
from serrate.passes import survey
from serrate.passes.rewrite import Env, Rewriter


@dataclass(eq=False)
class Column:
    """The tables over the elements of the rows of `offsets`, or with None over the rows themselves.

    The rewritten body reads `tables`, from element `first` on. `bound` says what those names are.
    """

    offsets: Atom | None
    first: Var = field(default_factory=lambda: Var(I64))
    flat: Builder = field(default_factory=Builder)  # what is computed for the element at `position`
    position: Var = field(default_factory=lambda: Var(I64, "i"))
    tables: dict[Atom, Var] = field(default_factory=dict)

    def recipe(self) -> Block:
        computed = Block((self.position,), tuple(self.flat.scopes[0].stmts), ())
        return survey.leading_to(computed, *self.tables)

    def reads(self) -> list[Atom]:
        recipe = Stmt(Map(), (), (self.recipe(),), ())
        return [*free_vars(recipe), *filter(None, [self.offsets])]

    def bound(
        self, r: Rewriter, outer: Env, lo: Atom, hi: Atom, vector_map: Callable[[Block], Map]
    ) -> Env:
        """Emit the tables for the rows `lo <= i < hi`. `outer` has the names of what it `reads`."""
        first, size, recipe = lo, r.sub(hi, lo), self.recipe()
        if self.offsets is not None:
            offsets = outer[self.offsets]
            first, size = r.span(offsets, ZERO, lo), r.span(offsets, lo, size)
        buffers = [r.alloc(element(atom), size) for atom in self.tables]

        def fill(j: Atom) -> None:
            for buffer, value in zip(buffers, r.inline(recipe, [r.add(j, first)], outer)):
                r.store(buffer, j, value)

        r.map(size, fill, vector_map(recipe))
        return {self.first: first, **dict(zip(self.tables.values(), buffers))}


@dataclass(frozen=True)
class _OfElement:
    """A value that depends on nothing but the elements at one place of a column."""

    column: Column
    index: Atom
    row: tuple[Atom, ...]  # the start and length of the row, if the column has offsets
    flat: Atom
    is_costly: bool = False


def tabulated(kernel: Stmt) -> tuple[Stmt, list[Column]]:
    """The kernel with loads in place of such math, and the tables that it now needs.

    What the tables read follows the kernel's count, so that later rewrites keep those names right.
    """
    body = kernel.blocks[0]
    found = {} if survey.checks_its_index(body) else _of_elements(body)
    stmts = list(walk(body))
    others = [stmt for stmt in stmts if not (stmt.results and stmt.results[0] in found)]
    needed = {*body.results, *(atom for stmt in others for atom in operands(stmt))}
    chosen = {var: value for var, value in found.items() if value.is_costly and var in needed}
    if not chosen:
        return kernel, []
    kept = set(needed)
    for stmt in reversed(stmts):
        if kept.intersection(stmt.results) and stmt.results[0] not in chosen:
            kept.update(stmt.args)
    views: dict[tuple[Column, Atom], Atom] = {}
    cutting = Builder()

    def view_of(value: _OfElement) -> Atom:
        column = value.column
        table = column.tables.setdefault(value.flat, Var(element(value.flat).buffer, frozen=True))
        if value.row and (column, table) not in views:
            start, length = value.row
            views[column, table] = cutting.slice(table, cutting.sub(start, column.first), length)
        return views.get((column, table), table)

    def block(old: Block) -> Block:
        made = Builder()
        for stmt in old.stmts:
            if stmt.results and (value := chosen.get(stmt.results[0])):
                index = value.index if value.row else made.sub(value.index, value.column.first)
                stmt = replace(stmt, op=Load(), args=(view_of(value), index))
            elif stmt.results and stmt.results[0] in found and stmt.results[0] not in kept:
                continue
            made.append(replace(stmt, blocks=tuple(map(block, stmt.blocks))))
        return old._replace(stmts=tuple(made.scopes[0].stmts))

    new, rows = block(body), {atom for value in chosen.values() for atom in value.row}
    spans = [stmt for stmt in new.stmts if rows.intersection(stmt.results)]
    ordered = (*spans, *cutting.scopes[0].stmts, *(stmt for stmt in new.stmts if stmt not in spans))
    columns = list(dict.fromkeys(value.column for value in chosen.values()))
    args = (*kernel.args, *(atom for column in columns for atom in column.reads()))
    return replace(kernel, args=args, blocks=(new._replace(stmts=ordered),)), columns


def _of_elements(body: Block) -> dict[Atom, _OfElement]:
    i, stmts = body.params[0], list(walk(body))
    local = {
        i,
        *(var for s in stmts for var in (*s.results, *(p for b in s.blocks for p in b.params))),
    }
    spans: dict[Atom, tuple[Atom, ...]] = {
        s.results[0]: s.args for s in body.stmts if isinstance(s.op, Span)
    }
    columns: dict[Atom | None, Column] = {}
    rows: dict[Atom, Stmt] = {}
    for stmt in body.stmts:
        if isinstance(stmt.op, Slice) and stmt.args[0].frozen and stmt.args[0] not in local:
            offsets, *before = spans.get(stmt.args[1], (i,))
            is_row = before == [ZERO, i] and spans.get(stmt.args[2]) == (offsets, i, ONE)
            rows |= {stmt.results[0]: stmt} if is_row and offsets not in local else {}

    def loaded(offsets: Atom | None, buffer: Atom, index: Atom, *row: Atom) -> _OfElement:
        column = columns.setdefault(offsets, Column(offsets))
        return _OfElement(column, index, row, column.flat.load(buffer, column.position))

    found: dict[Atom, _OfElement] = {}
    for stmt in stmts:
        if isinstance(stmt.op, Load):
            buffer, index = stmt.args
            if buffer in rows:
                whole, start, length = rows[buffer].args[:3]
                found[stmt.results[0]] = loaded(spans[start][0], whole, index, start, length)
            elif index is i and buffer.frozen and buffer not in local and stmt in body.stmts:
                found[stmt.results[0]] = loaded(None, buffer, i)
        elif isinstance(stmt.op, Prim) and all(a in found or a not in local for a in stmt.args):
            parts = [found[arg] for arg in stmt.args if arg in found]
            if len({(part.column, part.index) for part in parts}) == 1:
                args = tuple(found[arg].flat if arg in found else arg for arg in stmt.args)
                flat = parts[0].column.flat.pure(stmt.op, args, stmt.results[0].type)
                is_costly = stmt.op.name in prims.MATH or any(part.is_costly for part in parts)
                found[stmt.results[0]] = replace(parts[0], flat=flat, is_costly=is_costly)
    return found
