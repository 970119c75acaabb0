"""`Array`, the container, and the flat view of it that compiled code works on."""

from serrate.array.core import Array, array
from serrate.array.layout import Layout
from serrate.array.offsets import Offsets

__all__ = ["Array", "Layout", "Offsets", "array"]
