"""One staged program, and its machine code for each kind of rows that it has met."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from time import perf_counter
from typing import Any

from serrate.backend.emit import ENTRY, emit
from serrate.backend.emit.entry import FIRST_ARGUMENT
from serrate.backend.machine import current_machine, runnable_machine
from serrate.backend.native.layout import HOST_FAILED, OUT_OF_MEMORY, Run
from serrate.backend.schedule import Plan, Rows, classify_rows, schedule
from serrate.frontend import Program
from serrate.ir.nodes import REPEATED, UNEVEN, UNNAMED, Func, walk
from serrate.ir.printer import callees, digest
from serrate.passes import optimise, with_constants
from serrate.passes.simplify import is_hope
from serrate.runtime import support
from serrate.runtime.cache import cached
from serrate.runtime.callbacks import Server, host_calls
from serrate.runtime.failures import Failed, reported_failure
from serrate.runtime.results import Outcome, Results
from serrate.runtime.warmth import Warmth, Widths
from serrate.settings import settings

_RECURSION_LIMIT = 30_000  # room for the deepest nesting that staging allows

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


Entry = Callable[[Sequence[Any], int, Server | None], Any]


class Executable:
    def __init__(self, program: Program) -> None:
        self.program, self.bind = program, program.bind
        body = program.func.body
        self.results = Results(program.result, body.results)
        self.host_calls = host_calls(program.func)
        self.widths = [k for k, p in enumerate(body.params, FIRST_ARGUMENT) if p in program.widths]
        self.warmth = Warmth(program.func) if self.widths else None
        self.is_hopeful, self.is_uneven = True, False
        self.entries: dict[tuple[Rows | None, str, str, Widths], Entry] = {}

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
        forced = settings.schedule if rows else "scalar"
        return Plan(rows or Rows.LONG, forced, current_machine().vector_bytes, self.is_uneven)

    def _compile(self, rows: Rows | None, widths: Widths) -> Entry:
        """The code for these rows. For None, the exact code that finds which failure is first."""

        def make() -> bytes:
            func = self.optimised if rows else optimise(self.program.func, exact=True)
            if widths:
                func = with_constants(
                    func, {k - FIRST_ARGUMENT: n for k, n in zip(self.widths, widths)}
                )
            return support.pack(emit(schedule(func, plan)[0]), target)

        with compiling():
            target, plan = runnable_machine(), self.plan(rows)
            key = (rows, settings.schedule, settings.cpu, widths)
            if key not in self.entries:
                recipe = (digest(self.program.func), rows, plan, self.is_hopeful, target.name)
                code = cached((*recipe, *zip(self.widths, widths)), make)
                library = support.link(code, target, [ENTRY])
                self.entries[key] = support.builtin(library[ENTRY], library)
            return self.entries[key]

    def run(self, bound: Sequence[Any], inputs: Sequence[Any], is_exact: bool = False) -> Any:
        """Call the code on what the binder returned for these positional `inputs`."""
        was_hopeful, threads = self.is_hopeful, settings.threads
        rows = None if is_exact else classify_rows(bound[0], bound[1], threads)
        server = Server(self.host_calls, bound) if self.host_calls else None
        widths, warmth = (), self.warmth
        if warmth:
            given = tuple([bound[k] for k in self.widths])
            widths = given if rows and given in warmth.hot else ()
        key = (rows, settings.schedule, settings.cpu, widths)
        entry = self.entries.get(key) or self._compile(rows, widths)
        start = warmth and perf_counter()
        words = entry(bound, threads, server)
        if start and warmth and not widths:
            warmth.add(given, perf_counter() - start)
        if type(words) is tuple:
            return self.results.make(
                Outcome(words, bound, inputs, server.pools if server else None)
            )
        words = memoryview(words).cast("q")
        if words[Run.FAILURE] == UNEVEN:
            with compiling():
                self.is_uneven, self.entries = True, {}
            return self.run(bound, inputs)
        if not is_exact and words[Run.FAILURE] in (UNNAMED, REPEATED):
            return self.run(bound, inputs, is_exact=not (was_hopeful and self._give_up_hope()))
        # Fast code allocates ahead, as for a loop's whole tape, where a check may have come first.
        if not is_exact and words[Run.FAILURE] == OUT_OF_MEMORY:
            return self.run(bound, inputs, is_exact=True)
        if server and words[Run.FAILURE] == HOST_FAILED:
            raise Failed(server.error(), None)
        raise reported_failure(words, self.program)
