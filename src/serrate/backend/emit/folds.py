"""Accumulators for the folds of a map.

`across` lanes, a vector holds consecutive iterations and is folded to one number at the end.
Otherwise each lane, or the one scalar, has a fold of its own.
"""

from __future__ import annotations

import operator
from collections.abc import Callable

from serrate.backend.llvm import Function, Value, greatest, intrinsic, least, select
from serrate.ir.prims import SUM_BLOCK, SUM_PARTIALS, fold_identity
from serrate.ir.types import F64, I64, SIGNED, Scalar

_FEW = 8  # partial sums
_COMBINE: dict[str, Callable[[Value, Value], Value]] = {
    "add": operator.add,
    "mul": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "min": least,
    "max": greatest,
}


def count_lanes(mask: Value) -> Value:
    return mask.cast(I64) if mask.width == 1 else intrinsic("ctpop", mask.mask_bits().cast(I64))


def _flip(bits: Value) -> Value:
    """Between a float's bits and an integer that sorts as the float does, in either direction."""
    return bits ^ ((bits >> (bits.type.bits - 1)) & bits.type.high)


class Fold:
    """A fold whose order does not matter. Floats are compared as integers, which makes it so."""

    def __init__(self, fn: Function, kind: str, type_: Scalar, width: int, across: bool) -> None:
        self.kind, self.type, self.across = kind, type_, across
        self.counts_lanes = kind == "count" and across
        self.combine = _COMBINE["add" if kind == "count" else kind]
        identity = fn.const(fold_identity(kind, type_), type_)
        self.cell = fn.cell(self._encode(identity), 1 if self.counts_lanes else width)

    def _encode(self, value: Value) -> Value:
        if not self.type.is_float:
            return value.cast(self.type)
        keys = SIGNED[self.type.size]
        winner = keys.high if self.kind == "max" else keys.low  # both decode to NaN
        return select(value.ne(value), winner, _flip(value.bitcast(keys)))

    def add(self, value: Value, mask: Value | None, index: Value, width: int) -> None:
        old = self.cell.get()
        if self.counts_lanes:
            counted = value.spread(width) if mask is None else value & mask
            return self.cell.set(old + count_lanes(counted))
        new = self.combine(old, self._encode(value))
        self.cell.set(new if mask is None else select(mask, new, old))

    def result(self) -> Value:
        value = self.cell.get().fold(self.combine) if self.across else self.cell.get()
        return _flip(value).bitcast(self.type) if self.type.is_float else value


class FloatSum:
    """The order of `prims.ordered_sum`. The map calls `begin` and `end` around each block.

    Across lanes the partials are registers that take turns; which is first makes no difference
    to folding by halves. Otherwise they are in memory, a vector for each partial, and those that a
    short row never reaches are left out.
    """

    def __init__(self, fn: Function, type_: Scalar, width: int, across: bool) -> None:
        self.fn, self.type, self.width, self.across = fn, type_, width, across
        self.zero = fn.const(0, type_, width)
        self.total = fn.cell(fn.const(0, F64), 1 if across else width)
        self.answer = fn.cell(fn.const(0, type_), 1 if across else width)
        if across:
            self.registers = [fn.cell(self.zero) for _ in range(SUM_PARTIALS // width)]
        else:
            self.memory = fn.stack(SUM_PARTIALS * width * type_.size)

    def _places(self, first: int, stop: int) -> list[Value]:
        return [self.memory.at(k * self.width, self.type) for k in range(first, stop)]

    def begin(self, count: Value) -> None:
        if self.across:
            for register in self.registers:
                register.set(self.zero)
            return
        self.memory.store(self.fn.const(0, self.type, _FEW * self.width))
        with self.fn.when(count > _FEW):
            rest = self.fn.const(0, self.type, (SUM_PARTIALS - _FEW) * self.width)
            self._places(_FEW, _FEW + 1)[0].store(rest)

    def add(self, value: Value, mask: Value | None, index: Value, width: int) -> None:
        # A partial is never -0.0, so adding 0.0 for an idle lane changes nothing.
        value = value if mask is None else select(mask, value, 0.0)
        if self.across:
            first, *others = (register.get() for register in self.registers)
            for register, partial in zip(self.registers, [*others, first + value]):
                register.set(partial)
        else:
            partial = self.memory.at((index & (SUM_PARTIALS - 1)) * self.width, self.type)
            partial.store(partial.load(self.type, self.width) + value)

    def end(self, count: Value) -> None:
        """The sum of a lone block is the answer, and need not wait for `total`."""
        if self.across:
            (vector,) = _halved([register.get() for register in self.registers])
            self.answer.set(vector.fold(operator.add))
        else:
            with self.fn.when(count > _FEW):
                partials = [at.load(self.type, self.width) for at in self._places(0, SUM_PARTIALS)]
                for place, partial in zip(self._places(0, _FEW), _halved(partials, _FEW)):
                    place.store(partial)
            partials = [at.load(self.type, self.width) for at in self._places(0, _FEW)]
            self.answer.set(*_halved(partials))
        with self.fn.when(count > SUM_BLOCK, rarely=True):
            self.total.set(self.total.get() + self.answer.get().cast(F64))
            self.answer.set(self.total.get().cast(self.type))

    def only(self, value: Value, mask: Value) -> None:
        """The whole sum, when one vector holds every element and so the other partials are zero."""
        self.answer.set(select(mask, value, 0.0).fold(operator.add) + 0.0)

    def result(self) -> Value:
        return self.answer.get()


def _halved(partials: list[Value], left: int = 1) -> list[Value]:
    while (half := len(partials) // 2) >= left:
        partials = [a + b for a, b in zip(partials[:half], partials[half:])]
    return partials
