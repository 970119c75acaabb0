"""The way back through one block: it runs forward again, and then its statements are reversed."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from serrate.ir.nodes import Atom, Block, Op, Stmt, Var, const
from serrate.ir.types import Buffer
from serrate.passes.derivatives.cotangents import Element, Level, Place
from serrate.passes.derivatives.forward import Forward, Step
from serrate.passes.derivatives.keeping import Keeping
from serrate.passes.derivatives.tapes import original

Seed = Callable[[], None]  # gives cotangents to what a block yields
Parts = list[Atom]  # a number's cotangent, or buffers that add up to a buffer's; or nothing
# For each op, what takes the cotangents of a statement's results and gives those of its operands.
Reversers = Mapping[type[Op], Callable[["Reversal", Step], None]]


class Reversal(Forward):
    def __init__(
        self, body: Block, active: set[Atom], keeping: Keeping, reversers: Reversers
    ) -> None:
        super().__init__(body, active, keeping)
        self.reversers = reversers

    def open_level(self, block: Block, args: Sequence[Atom]) -> Level:
        self.levels.append(level := Level(len(self.scopes) - 1))
        self.values.update(zip(block.params, args))
        self.homes |= dict.fromkeys(block.params, level)
        return level

    def sweep(self, block: Block, seed: Seed, known: Mapping[Atom, Atom] = {}) -> None:
        steps = self.run_forward(block, known)
        seed()
        for step in reversed(steps):
            if self.is_active(step.stmt):
                self.where = step.stmt.where
                self._flush_roots([step.stmt])
                self.reversers[type(original(step.stmt.op))](self, step)

    def close_level(self, block: Block) -> dict[Place, Atom]:
        """The cotangents of the numbers and elements from outside, which the caller passes on."""
        self._flush_roots(block.stmts)
        self.flush_runs(lambda _: True)
        return self.levels.pop().numbers

    def _flush_roots(self, stmts: Sequence[Stmt]) -> None:
        """The way back from a write reads its buffer's target, so that must be up to date."""
        if written := self.roots_written(stmts):
            self.flush(lambda buffer: self.root(buffer) in written)

    def passing(self, place: Place) -> Place | None:
        """What `place` is to the code around the current scope, if it means the same there."""
        if not isinstance(place, Element):
            return place
        is_outer = self.depth(place.position) < len(self.scopes) - 1
        return place._replace(sure=False) if is_outer else None

    def take(self, var: Var) -> Parts:
        if isinstance(var.type, Buffer):
            return self.take_parts(var)
        return [found] if (found := self.take_number(var)) else []

    def take_one(self, var: Var) -> Atom:
        parts = self.take(var)
        if isinstance(var.type, Buffer):
            return self.as_one(var, parts)
        return parts[0] if parts else const(0, var.type)

    def give_all(self, atoms: Sequence[Atom], cotangents: Sequence[Parts]) -> None:
        for atom, parts in zip(atoms, cotangents):
            if isinstance(atom.type, Buffer):
                self.give_whole(atom, parts)
            elif parts:
                self.give(atom, *parts)

    def kept_results(
        self, block: Block, atoms: Sequence[Atom], results: Sequence[Var]
    ) -> dict[Atom, Atom]:
        """For each costly value of a block that became one of its statement's results, that."""
        costly = self.keeping.of(block)
        pairs = zip(atoms, results)
        return {a: self.value(var) for a, var in pairs if a in costly and var not in self.written}
