"""Runs IR slowly and literally. Tests compare passes and machine code with it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from serrate.ir import prims
from serrate.ir.nodes import (
    Accumulate,
    Address,
    Alloc,
    Atom,
    Block,
    Call,
    Check,
    Const,
    Fill,
    Func,
    Gradient,
    Host,
    If,
    Load,
    Loop,
    Map,
    Output,
    Prim,
    Resize,
    Scan,
    Size,
    Slice,
    Sort,
    Span,
    Stmt,
    Store,
    Threads,
    Var,
    element,
    outputs_of,
)
from serrate.ir.types import I64

_CONTEXT = Var(I64)  # the name under which an environment holds what host calls are given


class Failed(Exception):
    """A check did not hold."""

    def __init__(self, failure: int, details: Sequence[Any]) -> None:
        self.failure, self.details = failure, list(details)


def interpret(func: Func, args: Sequence[Any], context: object = None) -> list[Any]:
    """Numbers are NumPy scalars and buffers are 1-D arrays. Host calls get the `context`."""
    with np.errstate(all="ignore"):
        return _block(func.body, args, {_CONTEXT: context})


def _block(block: Block, args: Sequence[Any], env: dict[Atom, Any]) -> list[Any]:
    env.update(zip(block.params, args, strict=True))
    for stmt in block.stmts:
        env.update(zip(stmt.results, _statement(stmt, _read(stmt.args, env), env), strict=True))
    return _read(block.results, env)


def _read(atoms: Sequence[Atom], env: dict[Atom, Any]) -> list[Any]:
    return [_constant(atom) if isinstance(atom, Const) else env[atom] for atom in atoms]


def _constant(atom: Const) -> Any:
    dtype = element(atom).numpy
    return np.zeros(0, dtype) if atom.value is None else dtype.type(atom.value)


def _undefined(length: int, dtype: np.dtype[Any]) -> np.ndarray:
    """Not zeros, which would hide a read of what was never written."""
    return np.full(length, 85, dtype)


def _within(buffer: np.ndarray, start: int, length: int = 1) -> slice:
    assert 0 <= start <= start + length <= len(buffer), "a memory access left its guard"
    return slice(start, start + length)


def _statement(stmt: Stmt, args: list[Any], env: dict[Atom, Any]) -> Sequence[Any]:
    match stmt.op:
        case Prim() as op:
            return [prims.evaluate(op, args, element(stmt.results[0]))]
        case Check(failure):
            if not args[0]:
                raise Failed(failure, args[1:])
        case Alloc(type_):
            return [_undefined(args[0], type_.numpy)]
        case Resize():
            buffer, missing = args[0], args[1] - len(args[0])
            return [np.append(buffer, _undefined(missing, buffer.dtype)) if missing > 0 else buffer]
        case Load():
            return list(args[0][_within(*args)])
        case Store():
            if all(args[3:]):
                args[0][_within(*args[:2])] = args[2]
        case Accumulate():
            args[0][_within(*args[:2])] += args[2]
        case Size():
            return [np.int64(len(args[0]))]
        case Address():
            return [np.int64(args[0].ctypes.data)]
        case Fill():
            args[0][_within(*args[:3])] = args[3]
        case Scan():
            np.cumsum(args[0][_within(args[0], 0, args[1])], out=args[0][: args[1]])
        case Sort(numbered):
            keys = args[1][_within(args[1], 0, args[2])]
            steps = np.arange(len(keys), dtype=keys.dtype) * numbered
            args[0][_within(args[0], 0, args[2])] = np.sort(keys + steps)
        case Slice():
            return [args[0][_within(*args[:3])]]
        case Span():
            offsets = args[0][_within(args[0], args[1], args[2] + 1)]
            return [offsets[-1] - offsets[0]]
        case Threads():
            return [np.int64(2)]
        case Gradient():
            raise TypeError("gradients must be expanded before they are run")
        case Call(func):
            return _block(func.body, args, {_CONTEXT: env[_CONTEXT]})
        case Host():
            return _on_host(stmt, args, env[_CONTEXT])
        case If():
            return _block(stmt.blocks[0 if args[0] else 1], (), env)
        case Loop(backward):
            state = args[1:]
            for i in range(args[0])[:: -1 if backward else 1]:
                go_on, *state = _block(stmt.blocks[0], [np.int64(i), *state], env)
                if not go_on:
                    break
            return state
        case Map() as op:
            rows = [_block(stmt.blocks[0], [np.int64(i)], env) for i in range(args[0])]
            columns = iter([row[k] for row in rows] for k in range(len(stmt.blocks[0].results)))
            outputs = outputs_of(op, stmt.blocks[0].results)
            return [_collect(out, [next(columns) for _ in out.atoms]) for out in outputs]
    return ()


def _on_host(stmt: Stmt, args: list[Any], context: object) -> list[Any]:
    assert isinstance(stmt.op, Host)
    given = iter(args)
    operands = [a[_within(a, 0, next(given))] if np.ndim(a) else a for a in given]
    results = stmt.op.function(context, *operands)
    return [np.array(value, element(var).numpy)[()] for var, value in zip(stmt.results, results)]


def _collect(output: Output, columns: list[list[Any]]) -> Any:
    kind, type_ = output.kind, element(output.atoms[0])
    if kind == "concat":
        pieces = [piece[_within(piece, 0, length)] for piece, length in zip(*columns)]
        return np.concatenate([np.zeros(0, type_.numpy), *pieces])
    values = np.array(columns[0], type_.numpy)
    if kind == "keep":
        values = values[np.array(columns[1], bool)]
    if kind in ("each", "keep"):
        return values
    if kind == "offsets":
        return np.cumulative_sum(values, include_initial=True)
    if kind == "count":
        return np.int64(values.sum())
    if kind == "add" and type_.is_float:
        return prims.ordered_sum(values)
    result = reduce(prims.EXACT[kind], values, type_.numpy.type(prims.fold_identity(kind, type_)))
    if type_.is_float and result == 0:
        signs = np.signbit(values[values == 0])
        return -abs(result) if (signs.any() if kind == "min" else signs.all()) else abs(result)
    return result
