"""An array of strings as axes over one flat Arrow array."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from serrate.array.arrow import numpy_dtype
from serrate.array.core import Array, _wrap
from serrate.array.layout import Layout
from serrate.array.nodes import Axis, Opaque, nest, read_only, split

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
    return _wrap(nest(length, axes, Opaque(flat)))


def _find(x: Array) -> tuple[Layout, Any] | None:
    axes, leaf = split(x._node)
    if not isinstance(leaf, Opaque):
        return None
    flat = leaf.data
    kind = {"U": "large_string", "S": "large_binary"}.get(numpy_dtype(flat.type).kind)
    if kind is None:
        return None
    if hasattr(flat, "dictionary"):  # widened first, since repeats may overflow 32-bit offsets
        flat = flat.dictionary.cast(kind).take(flat.indices)
    if flat.null_count:
        return None
    return Layout(len(x), tuple(axes), _NO_VALUES), flat if flat.type == kind else flat.cast(kind)
