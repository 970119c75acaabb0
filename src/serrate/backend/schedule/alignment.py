"""Copies a table whose rows are looked up many times each, if they straddle cache lines.

NumPy aligns an array to 16 bytes, so a row of two lines usually touches three.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from serrate.ir.nodes import (
    ZERO,
    Address,
    Atom,
    Block,
    Const,
    Func,
    Load,
    Map,
    Prim,
    Slice,
    Stmt,
    Store,
    element,
    walk,
)
from serrate.ir.types import CACHE_LINE, I64, UNSIGNED
from serrate.passes import survey
from serrate.passes.rewrite import Rewriter, substitute

_LOOKUPS_A_ROW = 16  # that repay the copy
_LARGEST = 16 << 20  # bytes


def align_tables(func: Func) -> Func:
    """Only for the entry function, since only its parameters have sizes."""
    kernels = [stmt for stmt in func.body.stmts if isinstance(stmt.op, Map)]
    widths = {stmt.blocks[0].params[0]: _row_widths(stmt.blocks[0], func) for stmt in kernels}

    def kernel(stmt: Stmt, r: Rewriter) -> Sequence[Atom] | None:
        body, count = stmt.blocks[0], stmt.args[0]
        if not (tables := widths.get(body.params[0])):
            return None
        offsets = survey.row_offsets(body)
        lookups = r.span(offsets, ZERO, count) if offsets else count
        copies = {table: _aligned(r, table, width, lookups) for table, width in tables.items()}
        return r.append(replace(stmt, blocks=(substitute(body, copies),)))

    return Rewriter({Map: [kernel]}).run(func) if any(widths.values()) else func


def _row_widths(body: Block, func: Func) -> dict[Atom, int]:
    """The parameters that are read at `id * width`, for a width of whole cache lines."""
    read: set[Atom] = set()
    steps: dict[Atom, int] = {}
    widths: dict[Atom, int] = {}
    for stmt in walk(body):
        op, args = stmt.op, stmt.args
        if isinstance(op, Load | Slice) and args[0] in func.body.params and args[1] in steps:
            if steps[args[1]] * element(args[0]).size % CACHE_LINE == 0:
                widths[args[0]] = steps[args[1]]
        elif op == Prim("mul") and args[0] in read and isinstance(args[1], Const):
            steps[stmt.results[0]] = max(args[1].value, 1)
        elif op == Prim("add") and (step := steps.get(args[0]) or steps.get(args[1])):
            steps[stmt.results[0]] = step
        if isinstance(op, Load) or read.intersection(args):
            read.update(stmt.results)
    return widths


def _aligned(r: Rewriter, table: Atom, width: int, lookups: Atom) -> Atom:
    size = r.size(table)
    is_askew = r.prim("ne", r.prim("and", r.emit(Address(), [table], [I64])[0], CACHE_LINE - 1), 0)
    is_small = r.prim("le", size, _LARGEST // element(table).size)
    is_hot = r.prim("lt", r.mul(r.prim("floordiv", size, width), _LOOKUPS_A_ROW), lookups)
    (copy,) = r.branch(
        r.both(is_askew, r.both(is_small, is_hot)),
        lambda: [_copy(r, table, size)],
        lambda: [table],
    )
    copy.frozen = True
    return copy


def _copy(r: Rewriter, table: Atom, size: Atom) -> Atom:
    """The pool often gives back the last call's copy. Lines left alone stay in every cache."""
    type_ = element(table)
    copy = r.alloc(type_, size)

    def bits(value: Atom) -> Atom:
        """As floats, zeros of either sign would be equal, and a NaN never."""
        return r.bitcast(value, UNSIGNED[type_.size]) if type_.is_float else value

    def refresh(i: Atom) -> None:
        value = r.load(table, i)
        is_stale = r.prim("ne", bits(value), bits(r.load(copy, i)))
        r.branch(is_stale, lambda: r.emit(Store(), [copy, i, value]))  # not even a masked store

    r.map(size, refresh)
    return copy
