"""The functions of a module: one for each IR function, and one for each task.

Arguments and results go between them as arrays of eight-byte words. A buffer result takes two:
its address, and the block that it lies in, which the caller then owns, or null.
"""

from __future__ import annotations

from collections.abc import Sequence

from serrate.backend.emit import accesses, control
from serrate.backend.emit.emitter import Emitter, Handlers, machine_type
from serrate.backend.emit.entry import entry, measured, packed_words, result_words
from serrate.backend.emit.frame import from_word, to_word
from serrate.backend.emit.host import host_call
from serrate.backend.emit.maps import SerialMap
from serrate.backend.llvm import PTR, Function, Module
from serrate.backend.native.layout import Run, field, read, write
from serrate.backend.native.threads import PIECE_FIELDS
from serrate.ir.nodes import (
    Atom,
    Call,
    Func,
    Host,
    Map,
    Stmt,
    Threads,
    element,
    free_vars,
    map_outputs,
)
from serrate.ir.printer import callees
from serrate.ir.types import I32, I64, Buffer, Scalar
from serrate.passes.aliases import Aliases


def emit(func: Func) -> Module:
    writer = _ModuleWriter()
    for each in callees(func):
        writer.function(each)
    entry(writer.module, func, writer.names[func])
    return writer.module


class _ModuleWriter:
    def __init__(self) -> None:
        self.module = Module()
        self.names: dict[Func, str] = {}
        self.handlers: Handlers = {
            **accesses.HANDLERS,
            **control.HANDLERS,
            Map: self._map,
            Call: self._call,
            Host: host_call,
            Threads: lambda e, stmt: read(e.frame.run, Run.THREADS),
        }

    def _start(self, kind: str, last: Scalar, aliases: Aliases, inputs: Sequence[Atom]) -> Emitter:
        """Begin a function of `(run, rank, inputs, last)`, and read its inputs."""
        name = f"{kind}{len(self.module.functions)}"
        fn = Function(self.module, name, [PTR, I64, PTR, last], I32)
        e = Emitter(fn, aliases, self.handlers)
        for k, atom in enumerate(inputs):
            e.values[atom] = from_word(field(fn.params[2], k), machine_type(atom))
        return e

    def function(self, func: Func) -> None:
        """`(run, rank, arguments, results)`."""
        body = func.body
        e = self._start("function", PTR, Aliases(body), body.params)
        self.names[func], out = e.fn.name, e.fn.params[3]
        for k, param in enumerate(measured(func), len(body.params)):
            e.sizes[param] = read(e.fn.params[2], k)
        e.block(body)
        for atom, word in zip(body.results, result_words(body.results)):
            write(out, word, to_word(e.value(atom)))
            if isinstance(atom.type, Buffer):
                write(out, word + 1, e.give_away(atom))
        e.frame.close()

    def _call(self, e: Emitter, stmt: Stmt) -> None:
        assert isinstance(stmt.op, Call)
        fn, frame, words = e.fn, e.frame, result_words(stmt.results)
        out, args = fn.stack(8 * max(words[-1], 1)), packed_words(fn, list(map(e.value, stmt.args)))
        frame.stop_if(fn.call(self.names[stmt.op.func], I32, frame.run, frame.rank, args, out))
        for var, word in zip(stmt.results, words):
            if isinstance(var.type, Buffer):
                block = read(out, word + 1, PTR)
                with fn.when(block.ne(0)):
                    fn.call("serrate_adopt", None, e.slot_for(var), block, element(var).size)
            e.values[var] = from_word(field(out, word), machine_type(var))
        frame.spend(1000)

    def _map(self, e: Emitter, stmt: Stmt) -> None:
        assert isinstance(stmt.op, Map)
        if not stmt.op.threads:
            return SerialMap(e, stmt).emit()
        fn, frame, chunks = e.fn, e.frame, e.value(stmt.args[0])
        captured = free_vars(stmt)
        tables = []
        for var in stmt.results:
            slot = frame.free_slot(("pieces", var), I64)
            tables.append(frame.ensure(slot, chunks * PIECE_FIELDS, I64, keep=False))
            fn.call("memset", PTR, tables[-1], fn.const(0, I32), chunks * (8 * PIECE_FIELDS))
        task = fn.symbol(self._task(stmt, e.aliases, captured))
        words = packed_words(fn, [*map(e.value, captured), *tables])
        status = fn.call("serrate_launch", I32, frame.run, frame.rank, task, words, chunks)
        for var, table in zip(stmt.results, tables):
            slot = e.slot_for(var)
            pieces = (table, chunks, slot, element(var).size)
            status = fn.call("serrate_join_pieces", I32, frame.run, frame.rank, *pieces, status)
            e.values[var] = slot.load(PTR)
        frame.stop_if(status)

    def _task(self, stmt: Stmt, aliases: Aliases, captured: Sequence[Atom]) -> str:
        """`(run, rank, captured, chunk)`. A growing output goes in the chunk's row of a table."""
        e = self._start("task", I64, aliases, captured)
        words, chunk = e.fn.params[2:]
        e.values[stmt.blocks[0].params[0]] = chunk
        e.block(stmt.blocks[0])
        for k, (_, (piece, length)) in enumerate(map_outputs(stmt).values(), len(captured)):
            row = read(words, k, PTR).at(chunk * PIECE_FIELDS, I64)
            write(row, 0, e.give_away(piece))
            write(row, 1, e.value(length) * element(piece).size)
        e.frame.close()
        return e.fn.name
