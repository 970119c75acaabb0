"""Calls to the C library, one lane at a time."""

from serrate.backend.llvm import Value, call_by_lane, select
from serrate.ir.types import F32


def call(name: str, *args: Value) -> Value:
    """The C function `name`, or its float32 form, applied to each lane."""
    symbol = name + "f" if args[0].type is F32 else name
    result = call_by_lane(symbol, *args)
    # LLVM would rewrite calls with constant arguments at width 1 alone.
    result.fn.module.declarations[symbol] += " nobuiltin"
    return result


def patch(result: Value, rare: Value, name: str, *args: Value) -> Value:
    """`result`, with the C library's `name(*args)` in the lanes where `rare` holds."""
    patched = result.fn.cell(result)
    with result.fn.when(rare.any(), rarely=True):
        patched.set(select(rare, call(name, *args), result))
    return patched.get()
