"""Makes costly values results of the statements around them, so that the way back can read them.

Those that it never reads are dead code. An outermost map keeps nothing, since that would take
memory in proportion to the whole batch.
"""

from __future__ import annotations

from dataclasses import replace

from serrate.ir import prims
from serrate.ir.builder import Builder, Scope, map_statement
from serrate.ir.nodes import (
    Atom,
    Block,
    Const,
    If,
    Map,
    Output,
    Prim,
    Stmt,
    Var,
    element,
    map_outputs,
    placeholder,
    walk,
)
from serrate.ir.types import Buffer
from serrate.passes import survey

_WORTH_KEEPING = 20  # additions: one call of the math library


class Keeping:
    def __init__(self, body: Block) -> None:
        self.costly: set[Atom] = set()
        # What is the same for all rows, such as the width of a layer.
        self.shared: set[Atom] = set(body.params)
        for stmt in walk(body):
            if isinstance(stmt.op, Prim) and all(map(self._is_shared, stmt.args)):
                self.shared.update(stmt.results)

    def _is_shared(self, atom: Atom) -> bool:
        return isinstance(atom, Const) or atom in self.shared

    def of(self, block: Block) -> list[Var]:
        """The values of a block that are quicker to keep than to compute again."""
        return [var for stmt in block.stmts for var in stmt.results if var in self.costly]

    def block(self, block: Block, in_map: bool) -> Block:
        return block._replace(stmts=tuple(self._statement(stmt, in_map) for stmt in block.stmts))

    def _statement(self, stmt: Stmt, in_map: bool) -> Stmt:
        op = stmt.op
        stmt = replace(
            stmt, blocks=tuple(self.block(b, in_map or isinstance(op, Map)) for b in stmt.blocks)
        )
        if isinstance(op, If):
            return self._branch(stmt)
        if survey.is_loop(stmt) or (
            isinstance(op, Prim) and prims.cost(op, stmt.args) >= _WORTH_KEEPING
        ):
            numbers = [var for var in stmt.results if not isinstance(var.type, Buffer)]
            self.costly.update(var for var in numbers if element(var).is_float)
        return self._map(stmt) if isinstance(op, Map) and in_map else stmt

    def _branch(self, stmt: Stmt) -> Stmt:
        kept = [self.of(arm) for arm in stmt.blocks]
        names = [var for own in kept for var in own]
        arms = [
            arm._replace(
                results=(*arm.results, *(v if v in own else placeholder(v.type) for v in names))
            )
            for arm, own in zip(stmt.blocks, kept)
        ]
        self.costly.update(results := [var.copy() for var in names])
        return replace(stmt, blocks=tuple(arms), results=(*stmt.results, *results))

    def _map(self, stmt: Stmt) -> Stmt:
        body, outputs, b = stmt.blocks[0], map_outputs(stmt), Builder()
        is_narrow = self._is_shared(stmt.args[0])
        has_pieces = any(kind == "concat" for kind, _ in outputs.values())
        whole = {a[0]: var for var, (kind, a) in outputs.items() if kind in ("each", "concat")}
        with b.inside(scope := Scope(body.params, stmts=list(body.stmts))):
            for var in self.of(body):
                is_buffer = isinstance(var.type, Buffer)
                if is_buffer and not (is_narrow or has_pieces):
                    continue
                if var not in whole:
                    output = (
                        Output("concat", (var, self._size(var, body, b)))
                        if is_buffer
                        else Output("each", (var,))
                    )
                    whole[var] = Var(output.type, frozen=True)
                    outputs[whole[var]] = output
                # A row's worth for each trip of a loop over the row would be too much to keep.
                if (is_narrow or is_buffer) and whole[var].frozen:
                    self.costly.add(whole[var])
        return map_statement(
            stmt.args[0], scope, list(outputs.values()), stmt.where, results=list(outputs)
        )

    def _size(self, buffer: Var, body: Block, b: Builder) -> Atom:
        source = next(stmt for stmt in body.stmts if buffer in stmt.results)
        is_each = isinstance(source.op, Map) and map_outputs(source)[buffer].kind == "each"
        return source.args[0] if is_each else b.size(buffer)
