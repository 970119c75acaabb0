"""Emits a host call: take the GIL, call the run's Python function, and copy what it gives back."""

from __future__ import annotations

from serrate.backend.emit.emitter import Emitter, machine_type
from serrate.backend.emit.frame import from_word, to_word
from serrate.backend.llvm import PTR, select
from serrate.backend.native.layout import HOST_FAILED, Request, Run, field, read, write
from serrate.ir.nodes import Host, Stmt, element
from serrate.ir.types import I32, I64, Buffer


def host_call(e: Emitter, stmt: Stmt) -> None:
    """Python's own API is used, as a ctypes callback would print a Ctrl-C and then go on."""
    assert isinstance(stmt.op, Host)
    fn, frame = e.fn, e.frame
    first_result = Request.OPERANDS + len(stmt.args)
    words = fn.stack(8 * (first_result + 2 * len(stmt.results)))
    write(words, Request.NUMBER, stmt.op.number)
    write(words, Request.RANK, frame.rank)
    write(words, Request.IS_DONE, 0)
    for k, atom in enumerate(stmt.args, Request.OPERANDS):
        write(words, k, to_word(e.value(atom)))
    lock = fn.call("PyGILState_Ensure", I32)
    address = fn.call("PyLong_FromVoidPtr", PTR, words)
    reply = fn.call("PyObject_CallOneArg", PTR, read(frame.run, Run.HOST, PTR), address)
    fn.call("Py_DecRef", None, address)
    fn.call("Py_DecRef", None, reply)
    fn.call("PyGILState_Release", None, lock)
    with fn.when(read(words, Request.IS_DONE).eq(0), rarely=True):
        # With no reply, a signal handler's exception is still set, and goes before all others.
        rank = select(reply.eq(0), fn.const(-1, I64), read(words, Request.RANK))
        fn.call("serrate_fail", None, frame.run, rank, HOST_FAILED, fn.const(0, PTR))
        fn.jump(frame.stopped)
    for k, var in enumerate(stmt.results):
        word = first_result + 2 * k
        value = from_word(field(words, word), machine_type(var))
        if isinstance(var.type, Buffer):
            length = read(words, word + 1)
            source, value = value, frame.ensure(e.slot_for(var), length, element(var), keep=False)
            fn.call("memcpy", PTR, value, source, length * element(var).size)
        e.values[var] = value
    frame.spend(1000)
