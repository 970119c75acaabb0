"""Replaces a handle that is always one of a few buffers from outside its loop by a number.

A handle's cotangent is as long as the handle, and a tape keeps all of it. So `(a if c else b)[i]`,
or swapping two rows on each trip, would cost a whole row where the function reads one element.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from serrate.ir.nodes import Atom, Func, Load, Slice, Stmt, Var, const
from serrate.passes.copier import Copier
from serrate.passes.derivatives.handles import Handles


def number_choices(func: Func) -> Func:
    options = _options(Handles(func.body))
    return _Numbering(options).run(func) if options else func


def _options(handles: Handles) -> dict[Atom, list[Atom]]:
    """The handles to replace, each with the buffers that it may be."""

    def is_choice(handle: Atom, origins: Sequence[Atom]) -> bool:
        spot = handles.spots[handles.carriers.get(handle, handle)]
        if not all(isinstance(o, Var) and handles.spots[o].precedes(spot) for o in origins):
            return False
        depth = min((len(handles.spots[origin].blocks) for origin in origins), default=0)
        return len(origins) > 1 and not handles.repeating.isdisjoint(spot.blocks[depth:])

    chosen = list(handles.entries)
    while True:
        origins = handles.origins(chosen)
        left = [handle for handle in chosen if is_choice(handle, origins[handle])]
        if left == chosen:
            return origins
        chosen = left


class _Numbering(Copier):
    def __init__(self, options: dict[Atom, list[Atom]]) -> None:
        super().__init__()
        self.options = options
        buffers = dict.fromkeys(buffer for each in options.values() for buffer in each)
        self.numbers: dict[Atom, Atom] = {buffer: const(k) for k, buffer in enumerate(buffers)}
        self.choices: dict[Atom, tuple[Atom, int]] = {}  # a handle's number, and its scope's depth

    def send(self, slot: Var, atom: Atom) -> list[Atom]:
        if slot not in self.options:
            return super().send(slot, atom)
        return [self.choices[atom][0] if atom in self.choices else self.numbers[atom]]

    def receive(self, slot: Var, name: Var, sent: Iterator[Atom]) -> None:
        if slot in self.options:
            self.choices[name] = next(sent), len(self.scopes) - 1
            self.values[name] = self._on_chosen(name, lambda buffer: buffer)  # for other uses
        else:
            super().receive(slot, name, sent)

    def statement(self, stmt: Stmt) -> None:
        if isinstance(stmt.op, Load | Slice) and stmt.args[0] in self.choices:
            handle, at = stmt.args[0], self.all_values(stmt.args[1:3])
            if not self._walks(at[0], self.choices[handle][1]):
                (result,) = stmt.results
                self.values[result] = self._on_chosen(
                    handle, lambda buffer: self.pure(stmt.op, (buffer, *at), result.type)
                )
                return
        super().statement(stmt)

    def _on_chosen(self, handle: Atom, read: Callable[[Atom], Atom]) -> Atom:
        def among(first: Atom, *rest: Atom) -> Sequence[Atom]:
            if not rest:
                return [read(self.value(first))]
            is_first = self.prim("eq", self.choices[handle][0], self.numbers[first])
            return self.branch(is_first, lambda: among(first), lambda: among(*rest))

        return among(*self.options[handle])[0]

    def _walks(self, index: Atom, depth: int) -> bool:
        """Whether a loop below `depth` counts through the handle, which then pays its way."""
        pending, seen = [index], set[Atom]()
        while pending:
            if (atom := pending.pop()) not in seen and self.depth(atom) > depth:
                if atom not in self.defs:
                    return True
                seen.add(atom)
                pending += self.prim_of(atom)[1]
        return False
