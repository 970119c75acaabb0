"""An array of strings as axes over one flat Arrow array."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from serrate.array.core import Array, wrap
from serrate.array.layout import Layout
from serrate.array.nodes import Axis, Text, nest, read_only, split

_NO_VALUES = read_only(np.empty(0, np.int64))


def text_layout(x: Array) -> tuple[Layout, Any] | None:
    """The axes of `str` or `bytes` with no nulls, and the flat `large_string` or `large_binary`.

    The layout's `values` mean nothing. Any other array gives `None`.
    """
    known = x.__dict__
    if "layout" in known:  # only numbers have one
        return None
    if "_text" not in known:
        known["_text"] = _find(x)
    found: tuple[Layout, Any] | None = known["_text"]
    return found


def from_text_layout(length: int, axes: Sequence[Axis], flat: Any) -> Array:
    """The inverse of `text_layout`. Nothing is checked."""
    return wrap(nest(length, axes, Text.of_arrow(flat)))


def _find(x: Array) -> tuple[Layout, Any] | None:
    axes, leaf = split(x._node)
    if not isinstance(leaf, Text):
        return None
    return Layout(len(x), tuple(axes), _NO_VALUES), leaf.to_arrow()
