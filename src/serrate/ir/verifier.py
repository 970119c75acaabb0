"""Checks that a function is well formed: unique names, all in scope, with the right types."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise

from serrate.ir import prims
from serrate.ir.nodes import (
    OUTPUTS,
    Accumulate,
    Address,
    Alloc,
    Atom,
    Block,
    Call,
    Check,
    Const,
    Fence,
    Fill,
    Func,
    Gradient,
    Grow,
    Host,
    If,
    Load,
    Loop,
    Map,
    Op,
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
    Write,
    element,
    outputs_of,
)
from serrate.ir.printer import callees, text
from serrate.ir.types import BOOL, I64, Buffer, Type

_BLOCKS: dict[type[Op], int] = {If: 2, Loop: 1, Map: 1}


class InvalidIR(Exception):
    """A fault in the compiler, never in the user's program."""


def verify(func: Func) -> Func:
    for each in callees(func):
        try:
            _scopes(each.body, set(), set())
        except InvalidIR as error:
            with suppress(IndexError, RuntimeError, ValueError):  # it may be too broken to print
                error.add_note(text(each))
            raise
    return func


def _scopes(block: Block, visible: set[Var], bound: set[Var]) -> None:
    added: list[Var] = []

    def bind(variables: Sequence[Var]) -> None:
        for var in variables:
            _require(var not in bound, "a name is bound twice")
            bound.add(var)
            visible.add(var)
            added.append(var)

    def use(atoms: Sequence[Atom]) -> None:
        _require(all(isinstance(a, Const) or a in visible for a in atoms), "a name is out of scope")

    bind(block.params)
    for stmt in block.stmts:
        use(stmt.args)
        for inner in stmt.blocks:
            _scopes(inner, visible, bound)
        args, results = _signature(stmt)
        _require(_types(stmt.args) == args, f"{stmt.op} has operands {_types(stmt.args)}")
        _require(_types(stmt.results) == results, f"{stmt.op} has results {_types(stmt.results)}")
        bind(stmt.results)
    use(block.results)
    visible.difference_update(added)


def _signature(stmt: Stmt) -> tuple[list[Type], list[Type]]:
    """The types that the statement's operands and results should have."""
    op, args, blocks = stmt.op, stmt.args, stmt.blocks
    item = element(args[0]) if args else I64
    _require(len(blocks) == _BLOCKS.get(type(op), 0), f"{op} has {len(blocks)} blocks")
    if isinstance(op, Write | Resize):
        _require(isinstance(args[0], Const) or not args[0].frozen, "a frozen buffer is written")
    match op:
        case Prim(name):
            is_cast = name in ("cast", "bitcast") and op.to is not None
            _require(is_cast or name in prims.EXACT or name in prims.MATH, f"no op {name}")
            operands: list[Type] = [element(args[-1])] * len(args)
            if name == "select":
                operands[0] = BOOL
            return operands, [prims.result_type(op, args)]
        case Check():
            return [BOOL, *map(element, args[1:])], []
        case Alloc():
            return [I64], [op.element.buffer]
        case Resize():
            return [item.buffer, I64], [item.buffer]
        case Load():
            return [item.buffer, I64], [item]
        case Store():
            return [item.buffer, I64, item, *[BOOL] * (len(args) == 4)], []
        case Accumulate():
            return [item.buffer, I64, item], []
        case Size() | Address():
            return [item.buffer], [I64]
        case Grow():
            return [item.buffer, I64], []
        case Fill():
            return [item.buffer, I64, I64, item], []
        case Scan():
            return [I64.buffer, I64], []
        case Sort():
            return [item.buffer, item.buffer, I64], []
        case Slice():
            return [item.buffer, I64, I64, *[I64] * (len(args) == 4)], [item.buffer]
        case Span():
            return [I64.buffer, I64, I64], [I64]
        case Fence():
            return [], []
        case Threads():
            return [], [I64]
        case Gradient(func, count):
            params = func.body.params
            return _types(params), _types([*func.body.results, *params[:count]])
        case Call(func):
            return _types(func.body.params), _types(func.body.results)
        case Host():
            lengths = [b.type for a, b in pairwise(args) if isinstance(a.type, Buffer)]
            count = sum(isinstance(arg.type, Buffer) for arg in args)
            _require(lengths == [I64] * count, "a buffer goes to the host without its length")
            return _types(args), _types(stmt.results)
        case If():
            _require(not (blocks[0].params or blocks[1].params), "an arm has parameters")
            _require(_types(blocks[0].results) == _types(blocks[1].results), "arms differ in type")
            return [BOOL], _types(blocks[0].results)
        case Loop():
            _require(_types(blocks[0].params[:1]) == [I64], "a loop has no counter")
            state = _types(blocks[0].params[1:])
            _require(_types(blocks[0].results) == [BOOL, *state], "a loop's state changes type")
            return [I64, *state], state
        case Map(kinds):
            _require(_types(blocks[0].params) == [I64], "a map takes its counter alone")
            yielded = blocks[0].results
            _require(len(yielded) == sum(OUTPUTS[kind] for kind in kinds), "outputs miscounted")
            return [I64], [output.type for output in outputs_of(op, yielded)]
    raise InvalidIR(f"unknown op {op}")


def _types(atoms: Sequence[Atom]) -> list[Type]:
    return [atom.type for atom in atoms]


def _require(holds: bool, problem: str) -> None:
    if not holds:
        raise InvalidIR(problem)
