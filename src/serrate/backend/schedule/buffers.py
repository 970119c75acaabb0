"""Decides where the outputs of maps are written.

An output whose place the inputs fix becomes stores into a buffer made beforehand, and a piece is
computed directly in its place. Afterwards maps have only outputs that depend on earlier
iterations: folds, `keep`, and `concat` of pieces whose lengths are not known ahead.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from serrate.backend.schedule.survey import checks_its_index
from serrate.ir.builder import Scope, map_statement
from serrate.ir.nodes import (
    ONE,
    ZERO,
    Alloc,
    Atom,
    Block,
    Const,
    Func,
    Map,
    Output,
    Prim,
    Scan,
    Span,
    Stmt,
    Var,
    element,
    map_outputs,
    outputs_of,
)
from serrate.ir.types import I64
from serrate.passes.rewrite import Rewriter

Multiply = Callable[[Atom, Atom], Atom]
# Given `i`, and how to multiply, emits the total of a length over the iterations before `i`.
Total = Callable[[Atom, Multiply], Atom]


def running_total(r: Rewriter, body: Block, length: Atom) -> Total | None:
    """How to add up `length` over a map's iterations without running them, if there is a way.

    `body` was built by `r` in the scope below the current one.

    The total is taken before the body's checks run, so no term of it may be negative: a row that
    is going to fail would take room from those before it. `len(row) - 1` has no total.
    """
    inside = len(r.scopes)

    def total(length: Atom) -> Total | None:
        if r.depth(length) < inside:
            return lambda i, times: times(i, length)
        name, args = r.prim_of(length)
        if name == "length":
            return total(args[0])
        is_sum = name == "add" and all(_is_size(r, arg) for arg in args)
        if is_sum and (a := total(args[0])) and (b := total(args[1])):
            return lambda i, times: r.add(a(i, times), b(i, times))
        if name == "mul":
            for part, factor in (args, args[::-1]):
                if r.depth(factor) < inside and (parts := total(part)):
                    return lambda i, times: times(parts(i, times), factor)
        stmt = r.defs.get(length)
        if stmt and isinstance(stmt.op, Span) and r.depth(stmt.args[0]) < inside:
            if checks_its_index(body):
                return None
            offsets, first, count = stmt.args
            if (rows := total(count)) and (base := _base(first, rows)) is not None:
                return lambda i, times: r.span(offsets, base, rows(i, r.mul))
        return None

    def _base(first: Atom, rows: Total) -> Atom | None:
        """Where the first iteration's rows start, if each iteration's follow the last's."""
        before = rows(body.params[0], r.mul)
        name, args = r.prim_of(first)
        if name == "add" and before in args and r.depth(args[args[0] is before]) < inside:
            return args[args[0] is before]
        return ZERO if first is before else None

    with r.inside(Scope(body.params, repeats=True)):
        for stmt in body.stmts:
            if isinstance(stmt.op, Prim | Span):
                r.remember((stmt.op, stmt.args), stmt.results[0])
        return total(length)


def _is_size(r: Rewriter, atom: Atom, depth: int = 8) -> bool:
    """Whether this is plainly a length, or is made of lengths so that it cannot be negative."""
    if isinstance(atom, Const):
        return bool(atom.value >= 0)
    name, args = r.prim_of(atom)
    if name in ("add", "mul") and depth:
        return all(_is_size(r, arg, depth - 1) for arg in args)
    return name == "length" or (atom in r.defs and isinstance(r.defs[atom].op, Span))


class _Placer(Rewriter):
    def __init__(self) -> None:
        super().__init__({Map: [_write_in_place]})
        self.whole: set[Atom] = set()  # buffers that are filled to their end

    def room_for(self, count: Atom, size: Atom) -> Atom:
        """A size that all rows share may be negative here, and then each fails its check."""
        return self.size_product(count, self.prim("max", size, 0))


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
            size = r.inline(_computing(body, length), [i])[0]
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
    r.append(map_statement(count, scope, list(rest.values()), stmt.where, results=list(rest)))
    for var, target in targets.items():
        if outputs[var].kind == "offsets":
            r.emit(Scan(), [target, r.add(count, 1)])
    return [targets.get(var, var) for var in stmt.results]


def _computing(body: Block, atom: Atom) -> Block:
    """Only the arithmetic of `body` that leads to `atom`."""
    wanted, stmts = {atom}, []
    for stmt in reversed(body.stmts):
        if wanted.intersection(stmt.results):
            wanted.update(stmt.args)
            stmts.append(stmt)
    return Block(body.params, tuple(reversed(stmts)), (atom,))


def place_outputs(func: Func) -> Func:
    return _Placer().run(func)
