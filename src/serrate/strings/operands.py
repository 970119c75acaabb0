"""Taking an op's arguments apart into axes and flat elements, and putting its result together."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from serrate.array import Array, Layout, Offsets, array, from_text_layout, text_layout
from serrate.array.nodes import Axis, Values
from serrate.strings.buffers import Flat, arrow


@dataclass(frozen=True, slots=True)
class Frame:
    """The axes of one argument of one op. `axes` includes the first, and is empty for a scalar."""

    op: str
    argument: str
    axes: tuple[Axis, ...]

    def strings(self, flat: Flat, *more: Axis) -> Any:
        """The result that holds `flat` under these axes, and then `more`."""
        if not (axes := (*self.axes, *more)):
            return flat[0].as_py()
        return from_text_layout(_first_length(axes), axes[1:], flat)

    def numbers(self, values: NDArray[Any], *more: Axis) -> Any:
        """The result that holds `values` under these axes, and then `more`."""
        if not (axes := (*self.axes, *more)):
            return values[0]
        return Array.from_layout(Layout(_first_length(axes), axes[1:], Values.borrow(values).data))

    def name_of(self, index: int) -> str:
        """How a message refers to the element at a flat position: `x[2, 0] (row 2)`."""
        path = []
        for axis in reversed(self.axes):
            if isinstance(axis, Offsets):
                parent = int(np.searchsorted(axis.array, index, "right")) - 1
                index, place = parent, index - axis.array.item(parent)
            else:
                index, place = divmod(index, axis)
            path.append(place)
        return f"{self.argument}{path[::-1]} (row {path[-1]})" if path else self.argument


@dataclass(frozen=True, slots=True)
class Text(Frame):
    """An argument that holds strings."""

    flat: Flat

    @property
    def is_str(self) -> bool:
        return bool(self.flat.type == arrow().large_string())

    def fault(self, index: int, problem: str) -> str:
        """The message for a bad element."""
        value = self.flat[index].as_py()
        shown = f"{value[:40]!r}{'...' * (len(value) > 40)}"
        return f"{self.op}: {self.name_of(index)} is {shown}, which {problem}."

    def constant(self, value: Any, name: str) -> bytes:
        """The bytes of a separator or the like, which must keep `str` results valid."""
        if not isinstance(value, str | bytes):
            raise TypeError(
                f"{self.op}: `{name}` must be str or bytes, not {type(value).__name__}."
            )
        try:
            encoded = value.encode() if isinstance(value, str) else bytes(value)
            if self.is_str:
                encoded.decode()
        except UnicodeError:
            raise ValueError(f"{self.op}: `{name}` must be valid UTF-8, got {value!r}.") from None
        return encoded


def text(op: str, x: Any, argument: str = "x") -> Text:
    op = f"strings.{op}"
    whole, is_scalar = _as_array(op, argument, x, str)
    if (found := text_layout(whole)) is None:
        if whole.dtype.kind in "US":
            raise TypeError(f"{op}: `{argument}` holds nulls. Fill or drop them first.")
        raise TypeError(f"{op}: `{argument}` must hold str or bytes, not {whole.dtype.name}.")
    layout, flat = found
    return Text(op, argument, () if is_scalar else (layout.length, *layout.axes), flat)


def numeric(op: str, x: Any, argument: str, kinds: str, wanted: str) -> tuple[Frame, NDArray[Any]]:
    """The axes and flat values of an argument whose dtype must be of one of NumPy's `kinds`."""
    op = f"strings.{op}"
    whole, is_scalar = _as_array(op, argument, x, np.int64)
    if whole.dtype.kind not in kinds:
        raise TypeError(f"{op}: `{argument}` must hold {wanted}, not {whole.dtype.name}.")
    length, axes, values = array(whole, np.float32 if whole.dtype == np.float16 else None).layout
    return Frame(op, argument, () if is_scalar else (length, *axes)), values


def integer(op: str, value: Any, name: str) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        raise TypeError(f"{op}: `{name}` must be an integer, not {type(value).__name__}.")
    return int(value)


def choice(op: str, value: Any, name: str, allowed: Sequence[str]) -> str:
    if not isinstance(value, str) or value not in allowed:
        kind = ValueError if isinstance(value, str) else TypeError
        raise kind(f"{op}: `{name}` must be one of {', '.join(map(repr, allowed))}, not {value!r}.")
    return value


def first_refused(flat: Flat, convert: Callable[[Flat], object]) -> int:
    """Which element made an Arrow kernel raise, found by halving, since Arrow does not say."""
    start, stop = 0, len(flat)
    while stop - start > 1:
        middle = (start + stop) // 2
        try:
            convert(flat[start:middle])
            start = middle
        except arrow().ArrowInvalid:
            stop = middle
    return start


def _as_array(op: str, argument: str, x: Any, dtype_if_empty: type) -> tuple[Array, bool]:
    """The argument as an array, of one element if it is a scalar, and whether it is."""
    if isinstance(x, Array):
        return x, False
    is_scalar = np.isscalar(x) or (isinstance(x, np.ndarray) and x.ndim == 0)
    try:
        if not isinstance(x, list | tuple | range):
            return array([x] if is_scalar else x), is_scalar
        dense = array(x, ragged_rank=0)
        return (dense if dense.size else array(x, dtype_if_empty, 0)), False
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{op}: `{argument}` is not an array. {error}") from None


def _first_length(axes: Sequence[Axis]) -> int:
    return axes[0].total if isinstance(axes[0], Offsets) else axes[0]
