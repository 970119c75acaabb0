"""`Array`, the container, and the flat view of it that compiled code works on."""

from serrate.array.build import is_array_type
from serrate.array.core import Array, array
from serrate.array.layout import Layout
from serrate.array.offsets import Offsets
from serrate.array.text import from_text_layout, text_layout

__all__ = [
    "Array",
    "Layout",
    "Offsets",
    "array",
    "from_text_layout",
    "is_array_type",
    "text_layout",
]
