"""Keeps what the way back cannot compute again: a loop's state, and reads of changing memory.

A branch or loop that touches changing memory is split in two. The *recording* does what it did, and
also yields each value that it read. The *replay* stands in for it on the way back, and touches no
such memory: its reads are `Recalled`, and its writes are `Past`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from serrate.ir.builder import Builder, Scope, map_statement
from serrate.ir.nodes import (
    FOREVER,
    ONE,
    TRUE,
    ZERO,
    Atom,
    Block,
    Grow,
    If,
    Load,
    Loop,
    Op,
    Output,
    Size,
    Span,
    Stmt,
    Var,
    Write,
    element,
    free_vars,
    map_outputs,
    placeholder,
)
from serrate.ir.types import I64, Buffer
from serrate.passes.rewrite import substitute


@dataclass(frozen=True)
class Recalled(Op):
    """`(*operands, value)`: a read that gave `value`."""

    read: Op


@dataclass(frozen=True)
class Past(Write):
    """A write that has been made, with its operands."""

    write: Op


def original(op: Op) -> Op:
    """The op that this one stands for in a replay."""
    return op.read if isinstance(op, Recalled) else op.write if isinstance(op, Past) else op


Values = Callable[[Atom], Atom]
# Emits the reading of what trip or iteration `i` kept, given the names that the tapes have there.
Reader = Callable[[Builder, Values, Atom], Atom]


class Recording(NamedTuple):
    stmts: list[Stmt]
    readers: list[Reader]
    trips: Atom  # how many were made


def runs_out(loop: Stmt) -> bool:
    return loop.blocks[0].results[0] is TRUE and loop.args[0] is not FOREVER


def record(stmt: Stmt, kept: Sequence[Atom]) -> Recording:
    """A loop or a map that also keeps these numbers and buffers from each run of its body."""
    return (_record_loop if isinstance(stmt.op, Loop) else _record_map)(stmt, kept)


def _item(tape: Atom) -> Reader:
    return lambda b, value, i: b.load(value(tape), i)


def _cut(tape: Atom, start: Reader, size: Reader) -> Reader:
    return lambda b, value, i: b.slice(value(tape), start(b, value, i), size(b, value, i))


def _record_loop(loop: Stmt, kept: Sequence[Atom]) -> Recording:
    b, body, is_counted = Builder(), loop.blocks[0], runs_out(loop)
    b.where, i = loop.where, body.params[0]
    trips = b.prim("max", loop.args[0], 0) if is_counted else Var(I64)
    scope = Scope(body.params, stmts=list(body.stmts))

    def number(atom: Atom) -> Reader:
        tape = b.alloc(element(atom), trips if is_counted else ZERO)
        with b.inside(scope):
            if not is_counted:
                b.emit(Grow(), [tape, b.add(i, 1)])
            b.store(tape, i, atom)
        return _item(tape)

    def buffer(atom: Atom) -> Reader:
        tape = b.alloc(element(atom), ZERO)
        with b.inside(scope):
            start, size = b.size(tape), b.size(atom)
            b.emit(Grow(), [tape, b.add(start, size)])
            b.copy(atom, b.slice(tape, start, size), size)
        return _cut(tape, number(start), number(size))

    readers = [(buffer if isinstance(atom.type, Buffer) else number)(atom) for atom in kept]
    if isinstance(trips, Var) and not is_counted:
        with b.inside(scope):
            body = Block((*body.params, Var(I64)), (), (*body.results, b.add(i, 1)))
        loop = replace(loop, args=(*loop.args, ZERO), results=(*loop.results, trips))
    b.append(replace(loop, blocks=(body._replace(stmts=tuple(scope.stmts)),)))
    return Recording(b.scopes[0].stmts, readers, trips)


def _record_map(stmt: Stmt, kept: Sequence[Atom]) -> Recording:
    b, body, outputs = Builder(), stmt.blocks[0], map_outputs(stmt)
    scope = Scope(body.params, stmts=list(body.stmts))

    def output(kind: str, *atoms: Atom) -> Var:
        made = Output(kind, atoms)
        outputs[var := Var(made.type, frozen=True)] = made
        return var

    def buffer(atom: Atom) -> Reader:
        with b.inside(scope):
            size = b.size(atom)
        offsets = output("offsets", size)
        return _cut(
            output("concat", atom, size),
            lambda b, value, i: b.span(value(offsets), ZERO, i),
            lambda b, value, i: b.span(value(offsets), i, ONE),
        )

    readers = [buffer(a) if isinstance(a.type, Buffer) else _item(output("each", a)) for a in kept]
    count, results = stmt.args[0], list(outputs)
    made = map_statement(count, scope, list(outputs.values()), stmt.where, stmt.op, results)
    return Recording([made], readers, count)


class Split(NamedTuple):
    recording: list[Stmt]
    replay: list[Stmt]
    kept: dict[Var, Atom]  # what the replay takes, each with the recording's name for it


def split(stmt: Stmt, is_changing: Callable[[Atom], bool]) -> Split:
    """Split a statement. `is_changing` says which buffers from outside it must not touch again."""
    op, args = stmt.op, stmt.args
    if stmt.blocks:
        views = {var for var in free_vars(stmt) if is_changing(var)}
        if not views:
            return Split([stmt], [stmt], {})
        inner = [_split_block(block, is_changing) for block in stmt.blocks]
        return _split_branch(stmt, inner) if isinstance(op, If) else _split_loop(stmt, inner[0])
    if isinstance(op, Load | Span | Size) and is_changing(args[0]):
        value = stmt.results[0].copy()
        recalled = replace(stmt, op=Recalled(op), args=(*args, value))
        return Split([stmt], [recalled], {value: stmt.results[0]})
    if isinstance(op, Write) and is_changing(args[0]):
        return Split([stmt], [replace(stmt, op=Past(op))], {})
    return Split([stmt], [stmt], {})


def _split_block(block: Block, is_changing: Callable[[Atom], bool]) -> Split:
    whole = Split([], [], {})
    for stmt in block.stmts:
        part = split(stmt, is_changing)
        whole.recording.extend(part.recording)
        whole.replay.extend(part.replay)
        whole.kept.update(part.kept)
    return whole


def _split_branch(stmt: Stmt, arms: list[Split]) -> Split:
    names = [name for arm in arms for name in arm.kept]
    results = [name.copy() for name in names]
    recordings, replays = [], []
    for block, arm in zip(stmt.blocks, arms):
        kept = [arm.kept.get(name) or placeholder(name.type) for name in names]
        recordings.append(Block((), tuple(arm.recording), (*block.results, *kept)))
        replays.append(block._replace(stmts=tuple(arm.replay)))
    recording = replace(stmt, blocks=tuple(recordings), results=(*stmt.results, *results))
    return Split([recording], [replace(stmt, blocks=tuple(replays))], dict(zip(names, results)))


def _split_loop(stmt: Stmt, inner: Split) -> Split:
    body, b = stmt.blocks[0], Builder()
    recorded = replace(stmt, blocks=(body._replace(stmts=tuple(inner.recording)),))
    recording = record(recorded, list(inner.kept.values()))
    tapes: dict[Atom, Var] = {}

    def name(tape: Atom) -> Atom:
        return tapes.setdefault(tape, Var(tape.type))

    read: dict[Atom, Atom] = {
        var: reader(b, name, body.params[0]) for var, reader in zip(inner.kept, recording.readers)
    }
    replay = substitute(body._replace(stmts=(*b.scopes[0].stmts, *inner.replay)), read)
    kept = {var: tape for tape, var in tapes.items()}
    return Split(recording.stmts, [replace(stmt, blocks=(replay,))], kept)
