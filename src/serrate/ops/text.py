"""Ops on strings that compiled code can do with their codes: moving, comparing and sorting."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from serrate.array import array
from serrate.array.pools import Pools
from serrate.ir.nodes import ZERO
from serrate.ir.types import BOOL, U64
from serrate.ops.checking import staged_errors
from serrate.ops.parted_calls import Call, gathered
from serrate.ops.registry import OPS
from serrate.staged import lists
from serrate.staged.control import fail
from serrate.staged.convert import array_like
from serrate.staged.host import map_on_host
from serrate.staged.numbers import static, type_name
from serrate.staged.parts import BYTES, STR, Parts, parts_in
from serrate.staged.stage import current
from serrate.staged.tensor import Tensor
from serrate.staged.values import Value

_COMPARISONS = ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")
_GIVE_NO_STRINGS = ("argsort", "searchsorted", "isin")
_HAVE_NO_EMPTY_ANSWER = ("min", "max")
ADVICE = {
    name: f". Use `sr.sort`, or Python's `{name}(row, default=None)` in a `rowwise` function"
    for name in _HAVE_NO_EMPTY_ANSWER
}


def moves_constants(call: Call) -> bool:
    names = [*call.moved, *call.given(call.op.orders)]
    return any(isinstance(each, str | bytes) for each in call.operands(names))


def apply(call: Call) -> Value:
    name = call.op.name
    if name in _COMPARISONS:
        return _compare(call)
    ordered = [] if name in _HAVE_NO_EMPTY_ANSWER else call.given(call.op.orders)
    names = list(dict.fromkeys([*ordered, *call.moved]))
    if not names or call.has_parts_beyond(names):
        return NotImplemented
    dtype = common_dtype(name, call.operands(names))
    if (asked := static(call.bound.arguments.pop("dtype", None), "A dtype")) is not None:
        _check_same_kind(name, dtype, asked)
    codes = [codes_of(call.bound.arguments[each], dtype) for each in names]
    if ordered:
        codes = _ranked(name, [array_like(each) for each in codes], dtype)
    pools = {None if ordered else getattr(each, "pool", None) for each in call.operands(names)}
    made = call.run(dict(zip(names, codes)))
    return gathered(dtype, U64.numpy, [made], pools.pop() if len(pools) == 1 else None)


def _check_same_kind(name: str, dtype: np.dtype[Any], asked: Any) -> None:
    """Converting the codes would give numbers that mean nothing."""
    with staged_errors():
        if np.dtype(asked) != dtype:
            raise TypeError(f"{name}: `dtype` cannot convert {dtype.name} to {np.dtype(asked)}")


def common_dtype(name: str, operands: Sequence[Value]) -> np.dtype[Any]:
    """`str` or `bytes`, whichever all the operands hold."""
    held = list(dict.fromkeys(map(_held, operands)))
    if held not in (["str"], ["bytes"]):
        fail(TypeError, f"{name} cannot mix {' and '.join(held)}")
    return STR if held == ["str"] else BYTES


def _held(value: Value) -> str:
    if isinstance(value, str | bytes):
        return "str" if isinstance(value, str) else "bytes"
    if isinstance(value, Parts):
        return value.dtype.name
    return value.dtype.numpy.name if isinstance(value, Tensor) else type_name(value)


def constant(value: Value, dtype: np.dtype[Any]) -> Parts:
    """A string, or a rectangular list of them, in a pool of its own."""
    is_single = isinstance(value, str | bytes)
    try:
        made = array([value] if is_single else _as_lists(value), dtype, ragged_rank=0)
    except ValueError as error:
        fail(ValueError, str(error))
    inputs = current().frontend.inputs
    inputs.note_as_data(value)
    found: Parts = inputs.constant(made)
    return found.each(lambda codes: codes.row(ZERO)) if is_single else found


def _as_lists(value: Value) -> Any:
    items = lists.known_items(value)
    return value if items is None else [_as_lists(item) for item in items]


def codes_of(value: Value, dtype: np.dtype[Any]) -> Value:
    """The codes of strings, or of each of a sequence of arrays of them."""
    if isinstance(value, Parts):
        return value.values[0]
    if not parts_in(value):
        return constant(value, dtype).values[0]
    return tuple(codes_of(item, dtype) for item in lists.known_items(value) or ())


def _ranked(name: str, operands: Sequence[Value], dtype: np.dtype[Any]) -> list[Value]:
    """New codes for the same strings, which the op `name` can compare in their place."""

    def rank(pools: Pools, *given: Any) -> list[Any]:
        import pyarrow.compute as pc

        flat = [np.atleast_1d(codes) for codes in given]
        encoded = pools.strings(np.concatenate(flat), dtype).dictionary_encode()
        distinct = encoded.dictionary
        codes = np.arange(len(distinct), dtype=np.uint64)
        if name != "isin":  # which needs no order
            order = pc.sort_indices(distinct)
            ranks = codes.copy() if name in _GIVE_NO_STRINGS else pools.add(distinct.take(order))
            codes[order.to_numpy()] = ranks
        ends = np.cumsum([len(each) for each in flat])
        pieces = np.split(codes[encoded.indices.to_numpy()], ends[:-1])
        return [piece if np.ndim(old) else piece[0] for piece, old in zip(pieces, given)]

    return map_on_host("rank", rank, operands, operands, *[U64] * len(operands))


def _compare(call: Call) -> Value:
    """The codes are broadcast here, and Arrow compares the strings that pair off."""
    name, names = call.op.name, list(call.bound.arguments)
    dtype = common_dtype(name, call.operands(names))
    a, b = (array_like(codes_of(call.bound.arguments[each], dtype)) for each in names)
    if isinstance(a, Tensor) and isinstance(b, Tensor):
        a, b = OPS["where"](True, a, b), OPS["where"](False, a, b)

    def compare(pools: Pools, *given: Any) -> list[Any]:
        import pyarrow.compute as pc

        sides = [pools.strings(np.atleast_1d(codes), dtype) for codes in given]
        found = pc.call_function(name, [s if np.ndim(c) else s[0] for s, c in zip(sides, given)])
        is_array = any(map(np.ndim, given))
        return [found.to_numpy(zero_copy_only=False) if is_array else found.as_py()]

    model = a if isinstance(a, Tensor) else b
    return map_on_host(name, compare, [model], [a, b], BOOL)[0]
