"""Interprets a function's syntax tree over staged values, which records it as IR."""

from serrate.frontend import arrays, builtins, library, maths, parted
from serrate.frontend.program import Program, stage_call

library.load()

__all__ = ["Program", "arrays", "builtins", "maths", "parted", "stage_call"]
