"""The parts of NumPy and of `sr.Array` that look inside staged arrays. See also `library/`."""

from serrate.frontend.arrays import attributes, creation, primitives, views

__all__ = ["attributes", "creation", "primitives", "views"]
