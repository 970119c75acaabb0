"""Shapes of code whose way back is cheaper than the general one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from serrate.ir.builder import Builder
from serrate.ir.nodes import (
    ZERO,
    Atom,
    Block,
    Check,
    Load,
    Loop,
    Map,
    Prim,
    Slice,
    Span,
    Stmt,
    Write,
    free_vars,
    operands,
    walk,
)
from serrate.passes import survey
from serrate.passes.derivatives.tapes import runs_out

_FOLDS = {"add": "add", "minimum": "min", "maximum": "max"}


class Folds(NamedTuple):
    """A loop that only folds. `body` takes the counter, and yields the terms."""

    kinds: list[str]
    body: Block


def as_folds(loop: Stmt) -> Folds | None:
    """Such a loop needs no tape, and its trips can be reversed in any order."""
    body = loop.blocks[0]
    if not (isinstance(loop.op, Loop) and runs_out(loop)):
        return None
    if any(isinstance(stmt.op, Write) for stmt in walk(body)):
        return None
    uses = Counter([*body.results, *(atom for stmt in walk(body) for atom in operands(stmt))])
    prims: dict[Atom, tuple[str, tuple[Atom, ...]]] = {
        s.results[0]: (s.op.name, s.args) for s in body.stmts if isinstance(s.op, Prim)
    }
    kinds, terms = [], []
    for param, updated in zip(body.params[1:], body.results[1:]):
        name, args = prims.get(updated, ("", ()))
        if name not in _FOLDS or param not in args or uses[param] + uses[updated] > 2:
            return None
        kinds.append(_FOLDS[name])
        terms.append(args[args[0] is param])
    stmts = [stmt for stmt in body.stmts if set(stmt.results).isdisjoint(body.results)]
    return Folds(kinds, Block(body.params[:1], tuple(stmts), tuple(terms)))


def own_pieces(body: Block) -> list[Atom]:
    """The slices in a map's body that cut a buffer from outside into one piece an iteration."""
    if survey.checks_its_index(body):
        return []
    local = {var for stmt in body.stmts for var in stmt.results}
    return [
        stmt.results[0]
        for stmt in body.stmts
        if isinstance(stmt.op, Slice)
        and stmt.args[3:] == body.params
        and stmt.args[0] not in local
        and all(isinstance(s.op, Prim | Span) for s in survey.leading_to(body, stmt.args[1]).stmts)
    ]


def is_read_through(view: Atom, body: Block) -> bool:
    """Whether `body` does more with a view than pick a few elements."""
    readers = [stmt for stmt in walk(body) if view in operands(stmt)]
    looping = any(view in free_vars(loop) for loop in survey.outer_loops(body))
    return looping or view in body.results or not all(isinstance(s.op, Load) for s in readers)


def offset_from(b: Builder, index: Atom, counter: Atom) -> Atom | None:
    """`index - counter`, if that is the same for every trip."""
    if index is counter:
        return ZERO
    name, args = b.prim_of(index)
    if name in ("add", "sub"):
        for moving, fixed in (args, args[::-1])[: 1 + (name == "add")]:
            if b.depth(fixed) < b.depth(counter) and (offset := offset_from(b, moving, counter)):
                return b.prim(name, offset, fixed) if name == "sub" else b.add(fixed, offset)
    return None


class Crosswise(NamedTuple):
    """A sum in a map's body, like a matrix product's, that is best reversed with its loop outside.

    Each trip of the loop then reads along a row, as the map's lanes did.
    """

    loop: Stmt
    outer: Block  # takes the loop's counter, and computes what does not depend on the map's
    inner: Block  # takes the map's counter, and yields the terms
    needs_an_iteration: bool  # whether `outer` may read out of range if the map has none


def crosswise_sums(body: Block) -> list[Crosswise]:
    found = (_crosswise(body, k) for k, stmt in enumerate(body.stmts) if isinstance(stmt.op, Loop))
    return [each for each in found if each]


def _crosswise(body: Block, position: int) -> Crosswise | None:
    loop, earlier = body.stmts[position], body.stmts[:position]
    folds = as_folds(loop)
    local = {*body.params, *(var for stmt in earlier for var in stmt.results)}
    if not folds or set(folds.kinds) != {"add"} or loop.args[0] in local:
        return None
    guards = [stmt for stmt in earlier if isinstance(stmt.op, Check)]
    inputs = [var for stmt in (*guards, loop) for var in free_vars(stmt)]
    needed = {*survey.leading_to(body._replace(stmts=earlier), *inputs).stmts, *guards}
    stmts = [*(stmt for stmt in earlier if stmt in needed), *folds.body.stmts]
    if not all(isinstance(stmt.op, Prim | Load | Span | Slice | Check) for stmt in stmts):
        return None
    varying: set[Atom] = set(body.params)
    consecutive: set[Atom] = set(body.params)
    outer, inner, reads_along = list[Stmt](), list[Stmt](), False
    for stmt in stmts:
        moving = [arg for arg in stmt.args if arg in varying]
        (inner if moving else outer).append(stmt)
        varying.update(stmt.results if moving else ())
        if len(moving) == 1 and moving[0] in consecutive:
            consecutive.update(stmt.results if stmt.op == Prim("add") else ())
            reads_along |= isinstance(stmt.op, Load) and stmt in folds.body.stmts
    if not reads_along:
        return None
    terms = Block(body.params, tuple(inner), folds.body.results)
    block = Block(folds.body.params, tuple(outer), ())
    # Ahead of any check, a read that moves with the loop is in range by the loop's own count.
    unchecked = list(takewhile(lambda stmt: not isinstance(stmt.op, Check), stmts))
    reads = [stmt for stmt in outer if isinstance(stmt.op, Load | Span)]
    is_safe = all(stmt in unchecked and _moves_with(block, stmt.args[1:]) for stmt in reads)
    return Crosswise(loop, block, terms, not is_safe)


def _moves_with(body: Block, atoms: Sequence[Atom]) -> bool:
    leading = survey.leading_to(body, *atoms).stmts
    return any(body.params[0] in args for args in (atoms, *(stmt.args for stmt in leading)))


def is_stored_once(root: Atom, block: Block, writes: list[Stmt]) -> bool:
    """Whether the one write to `root` stores each element at most once, from a loop of `block`."""
    loops = [stmt.blocks[0] for stmt in block.stmts if isinstance(stmt.op, Loop | Map)]
    return len(writes) == 1 and any(
        writes[0] in body.stmts and writes[0].args[:2] == (root, body.params[0]) for body in loops
    )
