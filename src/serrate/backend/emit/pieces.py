"""Joins end to end the lists that lanes have made, each in a buffer of its own."""

from __future__ import annotations

import operator

from serrate.backend.emit.emitter import Emitter
from serrate.backend.llvm import Value, greatest, select
from serrate.ir.nodes import Atom, Var, element
from serrate.ir.types import I64


class LanePieces:
    def __init__(self, e: Emitter, var: Var, piece: Atom) -> None:
        self.e, self.piece, self.type, self.slot = e, piece, element(var), e.slot_for(var)
        self.used = e.fn.cell(e.fn.const(0, I64))

    def add(self, length: Value) -> None:
        """Item `k` of every list is one vector, which is scattered to where the lists go."""
        e, private, used = self.e, self.e.private(self.piece), self.used.get()
        assert private
        lengths = (length if e.mask is None else select(e.mask, length, 0)).spread(e.width)
        self.used.set(used + lengths.fold(operator.add))
        data = e.frame.ensure(self.slot, self.used.get(), self.type, keep=True)
        starts = data.at(_running_totals(lengths) - lengths + used, self.type)
        with e.fn.count(lengths.fold(greatest)) as k:
            starts.at(k, self.type).store(private.load(k, k < lengths), k < lengths)

    def result(self) -> Value:
        return self.e.frame.ensure(self.slot, self.used.get(), self.type, keep=True)


def _running_totals(values: Value) -> Value:
    width, step = values.width, 1
    while step < width:
        earlier = [lane - step if lane >= step else width for lane in range(width)]
        values += values.shuffle(earlier, values.fn.const(0, I64, width))
        step *= 2
    return values
