"""Removes what nothing reads: statements, loop state, and results of branches and maps.

Errors are effects, so checks stay, and so does a `while` loop, which may never end. A store
stays if anything reads a buffer that it may reach. A repeated check stays if its loop does.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from serrate.ir.nodes import (
    FOREVER,
    REPEATED,
    Atom,
    Block,
    Call,
    Check,
    Const,
    Fence,
    Func,
    Host,
    If,
    Loop,
    Map,
    Stmt,
    Var,
    Write,
    map_outputs,
)
from serrate.ir.types import Buffer
from serrate.passes.aliases import Aliases
from serrate.passes.rewrite import same_block

T = TypeVar("T")


class _Liveness:
    """Marks from the effects and results outwards, so a cycle of dead loop state is found too."""

    def __init__(self, body: Block) -> None:
        self.aliases = Aliases(body)
        self.needs: dict[object, list[object]] = defaultdict(list)
        self.live: set[object] = set()
        pending: list[object] = list(body.results)
        self._connect(body, None, None, pending)
        while pending:
            item = pending.pop()
            if item not in self.live and not isinstance(item, Const):
                self.live.add(item)
                pending += self.needs.get(item, ())
                if isinstance(item, Var) and isinstance(item.type, Buffer):
                    pending.append(("stores", self.aliases.group(item)))

    def _connect(
        self, block: Block, parent: Stmt | None, loop: Stmt | None, roots: list[object]
    ) -> None:
        needs = self.needs
        for stmt in block.stmts:
            op = stmt.op
            needs[stmt] = [parent, *(stmt.args[:1] if stmt.blocks else stmt.args)]
            for result in stmt.results:
                needs[result].append(stmt)
            may_never_end = isinstance(op, Loop) and stmt.args[0] is FOREVER
            if loop and isinstance(op, Check) and op.failure == REPEATED:
                needs[loop].append(stmt)
            elif isinstance(op, Check | Call | Host) or may_never_end:
                roots.append(stmt)
            elif isinstance(op, Fence):
                (needs[parent] if parent else roots).append(stmt)
            elif isinstance(op, Write):
                needs["stores", self.aliases.group(stmt.args[0])].append(stmt)
            if isinstance(op, If):
                for result, *arms in zip(stmt.results, *(arm.results for arm in stmt.blocks)):
                    needs[result] += arms
            elif isinstance(op, Loop):
                body = stmt.blocks[0]
                needs[stmt].append(body.results[0])
                state = zip(stmt.results, body.params[1:], stmt.args[1:], body.results[1:])
                for result, param, first, following in state:
                    needs[result].append(param)
                    needs[param] += (first, following)
            elif isinstance(op, Map):
                for result, output in map_outputs(stmt).items():
                    needs[result] += output.atoms
            for inner in stmt.blocks:
                self._connect(inner, stmt, loop if isinstance(op, If) else stmt, roots)

    def prune(self, block: Block, params: Sequence[bool], results: Sequence[Atom]) -> Block:
        stmts = [self._statement(stmt) for stmt in block.stmts if stmt in self.live]
        return Block(_chosen(block.params, params), tuple(stmts), tuple(results))

    def _statement(self, stmt: Stmt) -> Stmt:
        if not stmt.blocks:
            return stmt
        op, args, body = stmt.op, stmt.args, stmt.blocks[0]
        keep = [result in self.live for result in stmt.results]
        if isinstance(op, Loop):
            keep = [param in self.live for param in body.params[1:]]
            args = _chosen(args, [True, *keep])
            blocks = [self.prune(body, [True, *keep], _chosen(body.results, [True, *keep]))]
        elif isinstance(op, Map):
            outputs = _chosen(list(map_outputs(stmt).values()), keep)
            op = replace(op, outputs=tuple(output.kind for output in outputs))
            blocks = [self.prune(body, [True], [a for output in outputs for a in output.atoms])]
        else:
            blocks = [self.prune(arm, [], _chosen(arm.results, keep)) for arm in stmt.blocks]
        return Stmt(op, args, tuple(blocks), _chosen(stmt.results, keep), stmt.where)


def _chosen(items: Sequence[T], keep: Sequence[bool]) -> tuple[T, ...]:
    return tuple([item for item, wanted in zip(items, keep) if wanted])


def remove_dead_code(func: Func) -> Func:
    body = func.body
    pruned = _Liveness(body).prune(body, [True] * len(body.params), body.results)
    return func if same_block(pruned, body) else Func(func.name, pruned)
