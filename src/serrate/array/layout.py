"""An array of plain numbers as compiled code sees it."""

import textwrap
from typing import Any, NamedTuple

from numpy.typing import NDArray

from serrate.array.describe import fields_of, type_text
from serrate.array.nodes import Node, Nullable, Values, split
from serrate.array.offsets import Offsets

_NOT_PLAIN = "eFDmM"  # float16, complex numbers and times


class Layout(NamedTuple):
    """Axes over one flat buffer."""

    length: int
    """The size of the first axis."""

    axes: tuple[int | Offsets, ...]
    """Each later axis: a dense size, or offsets with a row for every item of the axes before."""

    values: NDArray[Any]
    """1-D, contiguous, native, aligned, and exactly as long as the axes need."""


def holds_numbers(node: Node) -> bool:
    leaf = split(node)[1]
    return type(leaf) is Values and leaf.data.dtype.char not in _NOT_PLAIN


def layout_of(node: Node) -> Layout:
    axes, leaf = split(node)
    if isinstance(leaf, Values) and leaf.data.dtype.char not in _NOT_PLAIN:
        return Layout(node.length, tuple(axes), leaf.data)
    held = textwrap.shorten(type_text(leaf), 300, placeholder=" ...")
    if fields := fields_of(leaf):
        problem = f"records, {held}. Pick a field, as in x[{fields[0]!r}]"
    elif isinstance(leaf, Nullable):
        problem = f"nulls, in {held}. Fill or drop them first"
    elif isinstance(leaf, Values) and leaf.data.dtype.kind == "f":
        problem = f"{held}. Convert it with sr.array(x, dtype=np.float32)"
    else:
        problem = f"{held}. Convert it to bools, integers or floats first"
    raise TypeError(f"Cannot compute on an array that holds {problem}.")
