"""Strings in compiled code: each is a *code*, a position in one of the call's Arrow *pools*.

The pool's number is in the high bits. Codes are uint64, which no op gives as an index or a count,
so the results of an op that are still strings can be told by their type.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from serrate.array import Array, Layout, dispatch, from_text_layout, text_layout
from serrate.array.core import _wrap
from serrate.array.nodes import Values, nest, split

Flat = Any  # a `large_string` or `large_binary` array with no nulls

_POSITION_BITS = 36
_WORTH_THREADS = 1 << 18  # complex numbers, for ops to part and join them in place of NumPy


class InputCodes(np.ndarray[Any, Any]):
    """The codes of an argument, which take their pool along to the call."""

    pool: Flat


def _all_codes(number: int, count: int) -> NDArray[np.uint64]:
    first = number << _POSITION_BITS
    return np.arange(first, first + count, dtype=np.uint64)


def _text_layout(x: Array) -> tuple[Layout, Flat]:
    if (found := text_layout(x)) is None:
        raise TypeError("Cannot compute on strings with nulls among them. Fill or drop them first.")
    return found


def input_codes(x: Array, number: int) -> Array:
    """The codes of an argument whose strings will be the pool with this number."""
    layout, flat = _text_layout(x)
    codes = _all_codes(number, len(flat)).view(InputCodes)
    codes.pool = flat
    return Array.from_layout(layout._replace(values=codes))


def complex_parts(x: Array) -> list[Array]:
    axes, leaf = split(x._node)
    if not isinstance(leaf, Values):
        raise TypeError("Cannot compute on an array with nulls. Fill or drop them first.")
    data = leaf.data
    if len(data) < _WORTH_THREADS:
        parts = [data.real.copy(), data.imag.copy()]
    else:
        pairs = Array.from_layout(Layout(len(data), (2,), data.view(data.real.dtype)))
        parts = [pairs[:, k].layout.values for k in (0, 1)]
    return [Array.from_layout(Layout(len(x), tuple(axes), part)) for part in parts]


def _interleaved(real: NDArray[Any], imag: NDArray[Any]) -> NDArray[Any]:
    if len(real) < _WORTH_THREADS:
        pairs = np.empty(2 * len(real), real.dtype)
        pairs[::2], pairs[1::2] = real, imag
        return pairs
    stacked: Array = dispatch.OPS["stack"]((real, imag), 1)
    return stacked.layout.values


class Pools:
    """The strings of one call. It also converts between real values and their parts."""

    def __init__(self, args: Iterable[Any] = ()) -> None:
        self._pools = dict(enumerate(arg.pool for arg in args if type(arg) is InputCodes))
        self._numbers = iter(range(len(self._pools), 1 << (64 - _POSITION_BITS)))

    def add(self, flat: Flat) -> NDArray[np.uint64]:
        """The codes of these strings. Several threads may add at once."""
        number = next(self._numbers)
        self._pools[number] = flat
        return _all_codes(number, len(flat))

    def strings(self, codes: NDArray[np.uint64], dtype: np.dtype[Any]) -> Flat:
        import pyarrow as pa

        kind = pa.large_string() if dtype.kind == "U" else pa.large_binary()
        if not len(codes):
            return pa.array([], kind)
        codes = np.asarray(codes).view(np.int64)
        low, high = int(codes.min()), int(codes.max())
        number, first = divmod(low, 1 << _POSITION_BITS)
        if number == high >> _POSITION_BITS:
            pool = self._pools[number]
            is_run = high - low + 1 == len(codes) and (codes[1:] > codes[:-1]).all()
            return pool.slice(first, len(codes)) if is_run else pool.take(codes - (low - first))
        numbers = codes >> _POSITION_BITS
        used = np.flatnonzero(np.bincount(numbers))
        pools = [self._pools[number] for number in used.tolist()]
        shifts = np.zeros(used[-1] + 1, np.int64)
        shifts[used] = np.cumsum([0, *map(len, pools[:-1])]) - (used << _POSITION_BITS)
        return pa.concat_arrays(pools).take(codes + shifts[numbers])

    def take_apart(self, x: Array) -> Sequence[Layout]:
        if x.dtype.kind == "c":
            return [part.layout for part in complex_parts(x)]
        if x.dtype.kind not in "US":
            return [x.layout]
        layout, flat = _text_layout(x)
        return [layout._replace(values=self.add(flat))]

    def put_together(self, dtype: np.dtype[Any], parts: Sequence[Layout]) -> Array:
        length, axes, first = parts[0]
        if dtype.kind in "US":
            return from_text_layout(length, axes, self.strings(first, dtype))
        if dtype.kind != "c":
            return Array.from_layout(parts[0])
        values = _interleaved(first, parts[1].values).view(dtype)
        return _wrap(nest(length, axes, Values.borrow(values)))

    def element(self, dtype: np.dtype[Any], parts: Sequence[Any]) -> Any:
        """One element, from the numbers of its parts. Python's floats make Python's `complex`."""
        if dtype.kind in "US":
            return self.strings(np.array(parts, np.uint64), dtype)[0].as_py()
        if dtype.kind != "c":
            return parts[0]
        return complex(*parts) if type(parts[0]) is float else dtype.type(complex(*parts))
