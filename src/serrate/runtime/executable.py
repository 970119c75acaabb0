"""One staged program, and its machine code for each kind of rows that it has met."""

from __future__ import annotations

import ctypes
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple

from serrate.backend.emit import ENTRY, emit
from serrate.backend.machine import current_machine, runnable_machine
from serrate.backend.native.layout import HOST_FAILED, Run
from serrate.backend.schedule import Plan, Rows, classify_rows, schedule
from serrate.frontend import Program
from serrate.ir.nodes import UNNAMED, Func, walk
from serrate.ir.printer import callees, digest
from serrate.ir.types import Buffer, Type
from serrate.passes import optimise
from serrate.passes.simplify import is_hope
from serrate.runtime import support
from serrate.runtime.cache import cached
from serrate.runtime.callbacks import Server, host_calls
from serrate.runtime.failures import Failed, reported_failure
from serrate.runtime.results import Block, Outcome, Results
from serrate.settings import settings

_RECURSION_LIMIT = 30_000  # room for the deepest nesting that staging allows
_THREADS, _FAILED, _FAILURE = int(Run.THREADS), int(Run.FAILED), int(Run.FAILURE)

_lock = threading.RLock()


def _renew_lock() -> None:
    global _lock
    _lock = threading.RLock()


# A child must not inherit LLVM, or our own tables, halfway through a compile.
os.register_at_fork(
    before=lambda: _lock.acquire(),
    after_in_parent=lambda: _lock.release(),
    after_in_child=_renew_lock,
)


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


class _Code(NamedTuple):
    entry: Callable[..., None]
    release: Callable[[int], None]  # gives a block back to the pool
    library: object  # the code stays loaded while this is held


def _c_type(type_: Type) -> Any:
    if isinstance(type_, Buffer):
        return ctypes.py_object
    return ctypes.c_double if type_.is_float else ctypes.c_int64


class Executable:
    def __init__(self, program: Program) -> None:
        self.program, self.bind = program, program.bind
        body = program.func.body
        self.results = Results(program.result, body.results)
        self.words = ctypes.c_int64 * self.results.size
        kinds = [_c_type(param.type) for param in body.params]
        self.prototype = ctypes.PYFUNCTYPE(None, ctypes.c_void_p, *kinds)
        self.host_calls = host_calls(program.func)
        self.is_hopeful = True
        self.entries: dict[tuple[Rows | None, str, str], _Code] = {}

    @cached_property
    def optimised(self) -> Func:
        return optimise(self.program.func, hopeful=self.is_hopeful)

    def _give_up_hope(self) -> bool:
        """From now on, use code that takes the unusual cases too. False if it has none."""
        with compiling():
            stmts = (stmt for each in callees(self.program.func) for stmt in walk(each.body))
            if not any(map(is_hope, stmts)):
                return False
            if self.is_hopeful:
                self.is_hopeful, self.entries = False, {}
                vars(self).pop("optimised", None)
            return True

    def plan(self, rows: Rows | None) -> Plan:
        vector_bytes = current_machine().vector_bytes
        return Plan(rows or Rows.LONG, settings.schedule if rows else "scalar", vector_bytes)

    def _compile(self, rows: Rows | None) -> _Code:
        """The code for these rows. For None, the exact code that finds which failure is first."""

        def make() -> bytes:
            func = self.optimised if rows else optimise(self.program.func, exact=True)
            return support.pack(emit(schedule(func, plan)[0]), target)

        with compiling():
            target, plan = runnable_machine(), self.plan(rows)
            key = (rows, settings.schedule, settings.cpu)
            if key not in self.entries:
                recipe = (digest(self.program.func), rows, plan, self.is_hopeful, target.name)
                code = cached(recipe, make)
                library = support.link(code, target, [ENTRY])
                entry = self.prototype(library[ENTRY])
                self.entries[key] = _Code(entry, support.releaser(target), library)
            return self.entries[key]

    def run(self, bound: Sequence[Any], inputs: Sequence[Any], is_exact: bool = False) -> Any:
        """Call the code on what the binder returned for these positional `inputs`."""
        count, elements, *args = bound
        was_hopeful = self.is_hopeful
        rows = None if is_exact else classify_rows(count, elements, settings.threads)
        code = self.entries.get((rows, settings.schedule, settings.cpu)) or self._compile(rows)
        entry, release, _ = code
        words = self.words()
        words[_THREADS] = settings.threads
        pools = None
        if self.host_calls:
            server = Server(self.host_calls, args)
            words[Run.HOST], pools = id(server), server.pools
        entry(words, *args)
        blocks = {k: Block(words[k + 1], release) for k in self.results.buffers if words[k + 1] > 0}
        if not words[_FAILED]:
            return self.results.make(Outcome(words, args, blocks, inputs, pools))
        if words[_FAILURE] == UNNAMED:
            return self.run(bound, inputs, is_exact=not (was_hopeful and self._give_up_hope()))
        if words[_FAILURE] == HOST_FAILED:
            raise Failed(server.error(), None)
        raise reported_failure(words, self.program)
