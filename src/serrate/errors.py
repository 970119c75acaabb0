"""Places in the user's source, and the error that points at one."""

from __future__ import annotations

import linecache
from typing import NamedTuple

MOST_DETAILS = 6  # numbers that a failing check reports for its message, the row included


class Position(NamedTuple):
    """A span of one source line. Columns count UTF-8 bytes, as `ast` does; -1 means to the end."""

    file: str
    line: int
    function: str
    start: int = 0
    stop: int = -1

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}, in {self.function}"

    def excerpt(self) -> str:
        """The place, its source line, and carets under the span."""
        line = linecache.getline(self.file, self.line).rstrip()
        if not line:
            return str(self)
        indent = len(line) - len(line.lstrip())
        raw = line.encode()
        start = max(len(raw[: self.start].decode(errors="ignore")), indent)
        stop = len(line) if self.stop < 0 else len(raw[: self.stop].decode(errors="ignore"))
        carets = " " * (start - indent) + "^" * max(stop - start, 1)
        return f"{self}\n    {line[indent:]}\n    {carets}"


class CompileError(Exception):
    """The function cannot be compiled with the meaning it has in Python.

    The message gives the place, the reason and a way out.
    """

    __module__ = "serrate"


class GradientError(CompileError, TypeError):
    """The function has no gradient as asked. It is a `TypeError` too, as in JAX."""

    __module__ = "serrate"

    @classmethod
    def at(cls, where: Position | None, message: str) -> GradientError:
        return cls(f"{where.excerpt()}\n{message}" if where else message)


class SplitError(CompileError):
    """A program on lazy arrays cannot be run a partition at a time."""

    __module__ = "serrate"


class Limitation:
    """Marks an exception that Python would not raise, and so that compiled code cannot catch."""


class TooLargeError(OverflowError, Limitation):
    """A Python `int` needs more than the 64 bits that it has in compiled code."""

    __module__ = "serrate"


class UnsupportedValueError(ValueError, Limitation):
    """Python could go on with this value, such as a NaN in `sorted`, but compiled code cannot."""

    __module__ = "serrate"


class Refusal(Exception):
    """Raised where staging cannot go on. The frontend adds the place and makes a `CompileError`."""
