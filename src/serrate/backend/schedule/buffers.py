"""Decides where the outputs of maps are written.

An output whose place the inputs fix becomes stores into a buffer made beforehand, and a piece is
computed directly in its place. Afterwards maps have only outputs that depend on earlier
iterations: folds, `keep`, and `concat` of pieces whose lengths are not known ahead.
"""

from __future__ import annotations

from collections.abc import Sequence

from serrate.ir.builder import Scope, map_statement
from serrate.ir.nodes import (
    ONE,
    ZERO,
    Alloc,
    Atom,
    Func,
    Map,
    Output,
    Scan,
    Stmt,
    Var,
    element,
    map_outputs,
    outputs_of,
)
from serrate.ir.types import I64
from serrate.passes import survey
from serrate.passes.rewrite import Rewriter
from serrate.passes.totals import Total, running_total


class _Placer(Rewriter):
    def __init__(self) -> None:
        super().__init__({Map: [_write_in_place]})
        self.whole: set[Atom] = set()  # buffers that are filled to their end

    def room_for(self, count: Atom, size: Atom) -> Atom:
        """A size that all rows share may be negative here, and then each fails its check."""
        name, args = self.prim_of(size)
        return self.size_product(count, self.prim("max", args[0] if name == "length" else size, 0))


def _write_in_place(stmt: Stmt, r: _Placer) -> Sequence[Atom] | None:
    count, body = stmt.args[0], stmt.blocks[0]
    outputs = map_outputs(stmt)
    targets: dict[Var, Atom] = {}
    totals: dict[Var, Total] = {}
    for var, (kind, atoms) in outputs.items():
        if kind == "each":
            targets[var] = r.alloc(element(var), count)
        elif kind == "offsets":
            targets[var] = r.alloc(I64, r.add(count, 1))
            r.store(targets[var], ZERO, ZERO)
        elif kind == "concat" and (total := running_total(r, body, atoms[1])):
            totals[var] = total
            targets[var] = r.alloc(element(var), total(count, r.room_for))
    if not targets:
        return None
    r.whole.update(target for var, target in targets.items() if outputs[var].kind != "offsets")
    allocations = {s.results[0]: s.args[0] for s in body.stmts if isinstance(s.op, Alloc)}
    with r.inside(Scope((Var(I64, "i"),), repeats=True)) as scope:
        i = scope.params[0]
        places: dict[Var, Atom] = {}
        moved: dict[Atom, Atom] = {}
        for var, total in totals.items():
            piece, length = outputs[var].atoms
            size = r.inline(survey.leading_to(body, length), [i])[0]
            places[var] = r.slice(targets[var], total(i, r.mul), size)
            if piece in allocations and (piece in r.whole or allocations[piece] is length):
                moved.setdefault(piece, places[var])
        rest: dict[Var, Output] = {}
        for var, output in zip(outputs, outputs_of(stmt.op, r.inline(body, [i], moved))):
            value = output.atoms[0]
            if var not in targets:
                rest[var] = output
            elif var not in places:
                r.store(targets[var], r.add(i, ONE) if output.kind == "offsets" else i, value)
            elif value is not places[var]:
                r.copy(value, places[var], output.atoms[1])
    r.append(map_statement(count, scope, list(rest.values()), stmt.where, stmt.op, list(rest)))
    for var, target in targets.items():
        if outputs[var].kind == "offsets":
            r.emit(Scan(), [target, r.add(count, 1)])
    return [targets.get(var, var) for var in stmt.results]


def place_outputs(func: Func) -> Func:
    return _Placer().run(func)
