"""Strings in compiled code: each is a *code*, a position in one of the call's Arrow *pools*.

The pool's number is in the high bits. Codes are uint64, which no op gives as an index or a count,
so the results of an op that are still strings can be told by their type. Code 0 is the empty
string, which is what lies under a null.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from serrate.array import dispatch, nodes
from serrate.array.core import Array, wrap
from serrate.array.layout import Layout
from serrate.array.nodes import Values, nest, split

Flat = Any  # a `large_string` or `large_binary` array with no nulls

_POSITION_BITS = 36
_WORTH_THREADS = 1 << 18  # complex numbers, for ops to part and join them in place of NumPy


class Carrier(np.ndarray[Any, Any]):
    """An argument with no elements, which takes strings or records along to the call."""

    number: int
    node: nodes.Leaf


def carrier(node: nodes.Leaf, number: int) -> Carrier:
    made = Carrier(0, np.uint8)
    made.node, made.number = node, number
    return made


def first_code(number: int) -> int:
    return number << _POSITION_BITS


def complex_parts(data: NDArray[Any]) -> list[NDArray[Any]]:
    if len(data) < _WORTH_THREADS:
        return [data.real.copy(), data.imag.copy()]
    pairs = Array.from_layout(Layout(len(data), (2,), data.view(data.real.dtype)))
    return [pairs[:, k].layout.values for k in (0, 1)]


def _interleaved(real: NDArray[Any], imag: NDArray[Any]) -> NDArray[Any]:
    if len(real) < _WORTH_THREADS:
        pairs = np.empty(2 * len(real), real.dtype)
        pairs[::2], pairs[1::2] = real, imag
        return pairs
    stacked: Array = dispatch.OPS["stack"]((real, imag), 1)
    return stacked.layout.values


class Pools:
    """The strings and records of one call. It also converts between real values and their parts."""

    def __init__(self, args: Iterable[Any] = ()) -> None:
        self.carried = {arg.number: arg.node for arg in args if type(arg) is Carrier}
        self._pools: dict[int, Flat] = {}
        self._numbers = itertools.count(1 + max(self.carried, default=0))

    def first_code(self, flat: Flat) -> int:
        """Add a pool. Several threads may do so at once."""
        number = next(self._numbers)
        self._pools[number] = flat
        return first_code(number)

    def add(self, flat: Flat) -> NDArray[np.uint64]:
        """The codes of these strings."""
        first = self.first_code(flat)
        return np.arange(first, first + len(flat), dtype=np.uint64)

    def _pool(self, number: int, kind: Any) -> Flat:
        import pyarrow as pa

        if isinstance(found := self.carried.get(number), nodes.Text):
            return found.to_arrow()
        return self._pools[number] if number else pa.array([""], kind)

    def strings(self, codes: NDArray[np.uint64], dtype: np.dtype[Any]) -> Flat:
        import pyarrow as pa

        kind = pa.large_string() if dtype.kind == "U" else pa.large_binary()
        if not len(codes):
            return pa.array([], kind)
        codes = np.asarray(codes).view(np.int64)
        low, high = int(codes.min()), int(codes.max())
        number, first = divmod(low, 1 << _POSITION_BITS)
        if number == high >> _POSITION_BITS:
            pool = self._pool(number, kind)
            is_run = high - low + 1 == len(codes) and (codes[1:] > codes[:-1]).all()
            return pool.slice(first, len(codes)) if is_run else pool.take(codes - (low - first))
        numbers = codes >> _POSITION_BITS
        used = np.flatnonzero(np.bincount(numbers))
        pools = [self._pool(number, kind) for number in used.tolist()]
        shifts = np.zeros(used[-1] + 1, np.int64)
        shifts[used] = np.cumsum([0, *map(len, pools[:-1])]) - (used << _POSITION_BITS)
        return pa.concat_arrays(pools).take(codes + shifts[numbers])

    def take_apart(self, x: Array) -> Sequence[Layout]:
        axes, leaf = split(x._node)
        parts: list[NDArray[Any]]
        if isinstance(leaf, nodes.Text):
            parts = [self.add(leaf.to_arrow())]
        elif isinstance(leaf, Values) and leaf.data.dtype.kind in "cmM":
            is_complex = leaf.data.dtype.kind == "c"
            parts = complex_parts(leaf.data) if is_complex else [leaf.data.view(np.int64)]
        else:
            return [x.layout]
        return [Layout(len(x), tuple(axes), part) for part in parts]

    def leaf(self, dtype: np.dtype[Any], parts: Sequence[NDArray[Any]]) -> nodes.Leaf:
        """Elements, from the flat values of their parts."""
        if dtype.kind in "US":
            return nodes.Text.of_arrow(self.strings(parts[0], dtype))
        return Values.borrow((_interleaved(*parts) if dtype.kind == "c" else parts[0]).view(dtype))

    def put_together(self, dtype: np.dtype[Any], parts: Sequence[Layout]) -> Array:
        length, axes, _ = parts[0]
        return wrap(nest(length, axes, self.leaf(dtype, [part.values for part in parts])))

    def element(self, dtype: np.dtype[Any], parts: Sequence[Any]) -> Any:
        """One element, from the numbers of its parts. Python's floats make Python's `complex`."""
        if dtype.kind in "US":
            return self.strings(np.array(parts, np.uint64), dtype)[0].as_py()
        if dtype.kind != "c":
            return parts[0].view(dtype)
        return complex(*parts) if type(parts[0]) is float else dtype.type(complex(*parts))
