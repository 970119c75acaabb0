"""The Python side of host calls: reads a request from its words, runs it, and writes the reply."""

from __future__ import annotations

import ctypes
import sys
import threading
import traceback
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from serrate.array.pools import Pools
from serrate.backend.native.layout import Request
from serrate.ir.nodes import Func, Host, Stmt, element, walk
from serrate.ir.printer import callees
from serrate.ir.types import Buffer, Scalar
from serrate.runtime.results import borrowed, from_word


def host_calls(func: Func) -> dict[int, Stmt]:
    stmts = (stmt for each in callees(func) for stmt in walk(each.body))
    return {stmt.op.number: stmt for stmt in stmts if isinstance(stmt.op, Host)}


class Server:
    """Serves the host calls of one run, from any of its threads."""

    def __init__(self, calls: dict[int, Stmt], args: Sequence[Any]) -> None:
        self.calls, self.pools = calls, Pools(args)
        self._errors: dict[int, BaseException] = {}  # by the rank of the chunk that raised it
        self._replies: dict[int, Any] = {}  # each thread's latest, which it has yet to copy

    def __call__(self, address: int) -> None:
        stmt = self.calls[ctypes.c_int64.from_address(address + 8 * Request.NUMBER).value]
        first_result = Request.OPERANDS + len(stmt.args)
        words = (ctypes.c_int64 * (first_result + 2 * len(stmt.results))).from_address(address)
        being_handled = sys.exception()
        try:
            reply = self._reply(stmt, iter(words[Request.OPERANDS : first_result]))
        except BaseException as error:
            _forget_operands(error, being_handled)
            rank = words[Request.RANK] if isinstance(error, Exception) else -1
            self._errors.setdefault(rank, error)
            if rank < 0:
                words[Request.RANK] = rank
            return
        self._replies[threading.get_ident()] = reply
        for k, (var, value) in enumerate(zip(stmt.results, reply, strict=True)):
            word = first_result + 2 * k
            if isinstance(var.type, Buffer):
                words[word], words[word + 1] = value.ctypes.data, len(value)
            else:
                words[word] = _to_word(value, var.type)
        words[Request.IS_DONE] = 1

    def _reply(self, stmt: Stmt, words: Iterator[int]) -> list[Any]:
        assert isinstance(stmt.op, Host)
        operands, atoms = [], iter(stmt.args)
        for atom, word in zip(atoms, words):
            type_ = element(atom)
            if isinstance(atom.type, Buffer):
                next(atoms)
                operands.append(borrowed(word, type_.numpy, next(words)))
            else:
                operands.append(type_.numpy.type(from_word(word, type_)))
        results = stmt.op.function(self.pools, *operands)
        return [
            np.ascontiguousarray(value, element(var).numpy)
            for var, value in zip(stmt.results, results, strict=True)
        ]

    def error(self) -> BaseException:
        """The exception that stopped the run. It is not kept, since its traceback leads here."""
        errors, self._errors = self._errors, {}
        return errors[min(errors)] if errors else MemoryError("a call to Python could not start")


def _to_word(value: np.ndarray, type_: Scalar) -> int:
    return int((value.astype(np.float64).view(np.int64) if type_.is_float else value)[0])


def _forget_operands(error: BaseException | None, callers: BaseException | None) -> None:
    """The operands' memory is about to be released, so no debugger may find them in a frame."""
    seen = {id(callers)}
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        traceback.clear_frames(error.__traceback__)
        error = error.__cause__ or error.__context__
