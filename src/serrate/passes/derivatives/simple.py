"""Reverses the statements that have no blocks."""

from __future__ import annotations

from serrate.ir.nodes import (
    TRUE,
    ZERO,
    Accumulate,
    Alloc,
    Atom,
    Call,
    Custom,
    Grow,
    Load,
    Map,
    Prim,
    Slice,
    Store,
    const,
    element,
)
from serrate.ir.types import Buffer
from serrate.passes.derivatives.backward import Reversal, Reversers
from serrate.passes.derivatives.cotangents import Element, Run
from serrate.passes.derivatives.forward import Step
from serrate.passes.derivatives.partials import PARTIALS, Term


def _prim(r: Reversal, step: Step) -> None:
    stmt = step.stmt
    assert isinstance(stmt.op, Prim)
    for cotangent in r.take(stmt.results[0]):
        terms = [Term(r, atom) for atom in (cotangent, *map(r.value, (*stmt.results, *stmt.args)))]
        for arg, rule in zip(stmt.args, PARTIALS[stmt.op.name]):
            if rule and arg in r.active:
                r.give(arg, rule(*terms).atom)


def _load(r: Reversal, step: Step) -> None:
    buffer, index = step.stmt.args[:2]
    for cotangent in r.take(step.stmt.results[0]):
        r.give(Element(buffer, r.value(index)), cotangent)


def _store(r: Reversal, step: Step) -> None:
    buffer, index, value, condition = (*step.stmt.args, TRUE)[:4]
    target, index, zero = r.target(buffer), r.value(index), const(0, element(value))

    def take() -> list[Atom]:
        cotangent = r.load(target, index)
        if buffer not in r.stored_once:  # what was overwritten had no effect from here on
            r.store(target, index, zero)
        return [cotangent]

    r.give(value, *r.branch(r.value(condition), take, lambda: [zero]))


def _accumulate(r: Reversal, step: Step) -> None:
    buffer, index, value = step.stmt.args
    r.give(value, r.load(r.target(buffer), r.value(index)))


def _slice(r: Reversal, step: Step) -> None:
    level, view, parent = r.levels[-1], step.stmt.results[0], step.stmt.args[0]
    if view in level.pieces:
        parts = r.take_parts(view)
        level.pieces[view] = r.as_one(view, parts) if parts else None
        return
    start = r.value(step.stmt.args[1])
    for place, cotangent in r.take_elements(lambda buffer: buffer is view):
        r.give(Element(parent, r.add(start, place.position), place.sure), cotangent)
    for values, first, length, sure in level.runs.pop(view, ()):
        source = r.defs.get(values)
        # The pieces that a map joined are not those of the parent, so fusion must not see them.
        if not (source and isinstance(source.op, Map)) or "concat" in source.op.outputs:
            values = r.slice(values, ZERO, length)
        r.give_run(parent, Run(values, r.add(start, first), length, sure))


def _custom(r: Reversal, step: Step) -> None:
    stmt, op = step.stmt, step.stmt.op
    assert isinstance(op, Custom)
    cotangents = [r.take_one(var) for var in stmt.results if element(var).is_float]
    args = [*map(r.value, (*stmt.args, *stmt.results)), *cotangents]
    found = r.emit(Call(op.rule), args, [atom.type for atom in op.rule.body.results])
    for k, cotangent, size in zip(op.positions, found[::2], found[1::2]):
        if not isinstance(cotangent.type, Buffer):
            r.give(stmt.args[k], cotangent)
        else:
            r.give_run(stmt.args[k], Run(r.slice(cotangent, ZERO, size), ZERO, size))


def _new_memory(r: Reversal, step: Step) -> None:
    """Its contents came from nowhere."""
    for var in step.stmt.results:
        r.forget(var)


REVERSERS: Reversers = {
    Prim: _prim,
    Load: _load,
    Store: _store,
    Accumulate: _accumulate,
    Slice: _slice,
    Custom: _custom,
    Alloc: _new_memory,
    Grow: _new_memory,
}
