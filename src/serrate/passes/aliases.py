"""Which buffers may be the same memory, and which are never written."""

from __future__ import annotations

from serrate.ir.nodes import (
    Atom,
    Block,
    Call,
    Func,
    Grow,
    If,
    Loop,
    Resize,
    Slice,
    Var,
    Write,
    walk,
)
from serrate.ir.types import Buffer
from serrate.passes.rewrite import renamed


class Aliases:
    """Groups the buffers of a block. Two buffers in different groups never overlap in a write."""

    def __init__(self, block: Block) -> None:
        self._parent: dict[Atom, Atom] = {}
        self.buffers = [var for var in block.params if isinstance(var.type, Buffer)]
        targets: list[Atom] = []
        grown: list[Atom] = []
        for stmt in walk(block):
            made = [var for var in stmt.results if isinstance(var.type, Buffer)]
            self.buffers += made
            op = stmt.op
            if isinstance(op, Write | Resize):
                targets.append(stmt.args[0])
            if isinstance(op, Grow):
                grown.append(stmt.args[0])
            if not made:
                continue
            if isinstance(op, Slice | Resize):
                self._join(made[0], stmt.args[0])
            elif isinstance(op, If):
                for same in zip(stmt.results, *(arm.results for arm in stmt.blocks)):
                    self._join(*same)
            elif isinstance(op, Loop):
                body = stmt.blocks[0]
                self.buffers += [var for var in body.params if isinstance(var.type, Buffer)]
                for same in zip(stmt.results, stmt.args[1:], body.params[1:], body.results[1:]):
                    self._join(*same)
            elif isinstance(op, Call):
                for var in made:  # it may be a view of an argument, or of another result
                    self._join(var, *(a for a in (*stmt.args, *made) if a.type is var.type))
        self.written = {self.group(target) for target in targets}
        self.grown = set(map(self.group, grown))  # longer than they were made, under one name

    def group(self, buffer: Atom) -> Atom:
        root = buffer
        while root in self._parent:
            root = self._parent[root]
        while buffer is not root:
            self._parent[buffer], buffer = root, self._parent[buffer]
        return root

    def _join(self, first: Atom, *others: Atom) -> None:
        if not isinstance(first.type, Buffer):
            return
        for other in others:
            if isinstance(other, Var) and self.group(first) is not self.group(other):
                self._parent[self.group(first)] = self.group(other)

    def mark_frozen(self) -> None:
        """Set `Var.frozen` to what the whole block shows."""
        for var in self.buffers:
            var.frozen = self.group(var) not in self.written


def freeze_unwritten(func: Func) -> Func:
    """Mark the buffers whose last write has gone, so that their loads can be shared and fused."""
    aliases = Aliases(func.body)
    if all(var.frozen or aliases.group(var) in aliases.written for var in aliases.buffers):
        return func
    # Earlier versions of the function have the same names, and still write to them.
    body = renamed(func.body, func.body.params)
    Aliases(body).mark_frozen()
    return Func(func.name, body)


def is_mutable(atom: Atom) -> bool:
    return isinstance(atom, Var) and isinstance(atom.type, Buffer) and not atom.frozen
