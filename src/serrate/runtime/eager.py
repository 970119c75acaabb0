"""Ops called outside compiled code. Each call is a compiled program of one op."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from serrate.array import array, dispatch
from serrate.errors import CompileError
from serrate.frontend.natives import call, stands_for
from serrate.ops import BY_NUMPY, OPS, Op
from serrate.ops.registry import as_serrate
from serrate.runtime.compiled import Compiled
from serrate.staged.values import Value


class _OneOp(Compiled):
    def __init__(self, op: Op) -> None:
        super().__init__(op.body)
        self.op, self.function = op, len  # nothing is interpreted, so any fixed callable will do

    def _apply(self, function: Value, args: Sequence[Value], kwargs: dict[str, Value]) -> Value:
        return call(self.op, *args, **kwargs)


def _operand(value: Any) -> Any:
    """A nested list is a dense operand, made an array here so that its size does not matter."""
    if type(value) is tuple:
        return tuple(map(_operand, value))
    is_nested = type(value) is list and value and isinstance(value[0], list | np.ndarray)
    return array(value, ragged_rank=0) if is_nested else value


def _public(op: Op) -> Callable[..., Any]:
    compiled = _OneOp(op)

    @functools.wraps(op.body)
    def run(*args: Any, **kwargs: Any) -> Any:
        try:
            return compiled(*map(_operand, args), **kwargs)
        except CompileError as error:  # there is no code to blame, only the arguments
            raise TypeError(f"{op.name}: {error}") from error.__cause__

    run.__name__, run.__qualname__, run.__module__ = op.name, op.name, "serrate"
    stands_for(run, takes_unions=True)(
        lambda *args, **kwargs: as_serrate(call(op, *args, **kwargs))
    )
    return run


_functions = {op: _public(op) for op in OPS.values()}
dispatch.OPS.update({name: _functions[op] for name, op in OPS.items()})
dispatch.NUMPY.update({function: _functions[op] for function, op in BY_NUMPY.items()})
PUBLIC = {name: _functions[op] for name, op in OPS.items() if op.is_public}
