"""Turns scheduled IR into LLVM text."""

from serrate.backend.emit.entry import ENTRY
from serrate.backend.emit.functions import emit

__all__ = ["ENTRY", "emit"]
