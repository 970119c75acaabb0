"""One staged program, and its machine code for each kind of rows that it has met."""

from __future__ import annotations

import ctypes
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from serrate.backend.emit import ENTRY, emit
from serrate.backend.machine import current_machine, runnable_machine
from serrate.backend.native.layout import OUT_OF_MEMORY, Run
from serrate.backend.schedule import Plan, Rows, classify_rows, schedule
from serrate.frontend import Program
from serrate.ir.nodes import UNNAMED, Func
from serrate.ir.printer import digest
from serrate.ir.types import Buffer
from serrate.passes import optimise
from serrate.runtime import support
from serrate.runtime.cache import cached
from serrate.runtime.results import Block, Outcome, Results, from_word
from serrate.settings import settings

_RECURSION_LIMIT = 30_000  # room for the deepest nesting that staging allows
_THREADS, _FAILED, _FAILURE = int(Run.THREADS), int(Run.FAILED), int(Run.FAILURE)

_lock = threading.RLock()
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock._at_fork_reinit
)  # type: ignore[attr-defined]


@contextmanager
def compiling() -> Iterator[None]:
    """One thread compiles at a time. Walks over the IR recurse once for each nested block."""
    with _lock:
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
        try:
            yield
        finally:
            sys.setrecursionlimit(limit)


class Failed(Exception):
    """The program raised `error`, in `row` if it names one."""

    def __init__(self, error: BaseException, row: int | None) -> None:
        self.error, self.row = error, row


class Executable:
    def __init__(self, program: Program) -> None:
        self.program, self.bind = program, program.bind
        body = program.func.body
        self.results = Results(program.result, body.results)
        self.words = ctypes.c_int64 * self.results.size
        kinds = [
            ctypes.py_object
            if isinstance(p.type, Buffer)
            else ctypes.c_double
            if p.type.is_float
            else ctypes.c_int64
            for p in body.params
        ]
        self.prototype = ctypes.PYFUNCTYPE(None, ctypes.c_void_p, *kinds)
        self.entries: dict[tuple[Rows | None, str, str], Any] = {}

    @cached_property
    def optimised(self) -> Func:
        return optimise(self.program.func)

    def plan(self, rows: Rows | None) -> Plan:
        vector_bytes = current_machine().vector_bytes
        return Plan(rows or Rows.LONG, settings.schedule if rows else "scalar", vector_bytes)

    def _compile(self, rows: Rows | None) -> Any:
        """The code for these rows. For None, the exact code that finds which failure is first."""

        def make() -> bytes:
            func = self.optimised if rows else optimise(self.program.func, exact=True)
            return support.pack(emit(schedule(func, plan)[0]), target)

        with compiling():
            target, plan = runnable_machine(), self.plan(rows)
            key = (rows, settings.schedule, settings.cpu)
            if key not in self.entries:
                code = cached((digest(self.program.func), rows, plan, target.name), make)
                library = support.link(code, target, [ENTRY])
                entry = self.prototype(library[ENTRY])
                entry.library, entry.release = library, support.releaser(target)  # type: ignore[attr-defined]
                self.entries[key] = entry
            return self.entries[key]

    def run(self, bound: Sequence[Any], is_exact: bool = False) -> Any:
        """Call the code on what the binder returned."""
        count, elements, *args = bound
        rows = None if is_exact else classify_rows(count, elements, settings.threads)
        entry = self.entries.get((rows, settings.schedule, settings.cpu)) or self._compile(rows)
        words = self.words()
        words[_THREADS] = settings.threads
        entry(words, *args)
        release = entry.release
        blocks = {k: Block(words[k + 1], release) for k in self.results.buffers if words[k + 1] > 0}
        if not words[_FAILED]:
            return self.results.make(Outcome(words, args, blocks))
        if words[_FAILURE] == UNNAMED:
            return self.run(bound, is_exact=True)
        raise self._failure(words)

    def _failure(self, words: Any) -> Failed:
        if words[_FAILURE] == OUT_OF_MEMORY:
            return Failed(MemoryError("compiled code could not allocate an array"), None)
        failure = self.program.failures[words[_FAILURE]]
        details = [
            from_word(words[Run.DETAILS + k], type_) for k, type_ in enumerate(failure.types)
        ]
        try:
            text = failure.message.format(*details)
        except ValueError:  # the user's format does not suit the number
            text = failure.message
        # The class may want other arguments, or have an `__init__` that we did not run.
        error = failure.exception.__new__(failure.exception)
        error.args = (text,) if text else ()
        if failure.exception.__module__.startswith("numpy"):
            error = failure.exception(text)
        row = words[Run.DETAILS + len(details)] if failure.names_row else None
        place = f"at {failure.where.excerpt()}" if failure.where else ""
        if note := (f"in row {row}{', ' * bool(place)}" if row is not None else "") + place:
            error.add_note(note)
        return Failed(error, row)
