"""Running totals, which turn row lengths into offsets."""

from __future__ import annotations

from serrate.backend.llvm import PTR, Function, Module
from serrate.ir.types import I64

_WIDTH = 8


def define(module: Module) -> None:
    """`serrate_scan(data, length)`. Whole vectors may run into the slack of the block."""
    fn = Function(module, "serrate_scan", [PTR, I64])
    data, length = fn.params
    zeros = fn.const(0, I64, _WIDTH)
    carried = fn.cell(zeros)
    with fn.count(length, _WIDTH) as first:
        address = data.at(first, I64)
        totals = address.load(I64, _WIDTH)
        for shift in (1, 2, 4):
            totals += zeros.shuffle(range(_WIDTH - shift, 2 * _WIDTH - shift), totals)
        address.store(totals + carried.get())
        carried.set(carried.get() + totals.shuffle([_WIDTH - 1] * _WIDTH))
