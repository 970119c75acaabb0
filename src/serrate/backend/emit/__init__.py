"""Turns scheduled IR into LLVM text."""

from serrate.backend.emit.functions import ENTRY, emit

__all__ = ["ENTRY", "emit"]
