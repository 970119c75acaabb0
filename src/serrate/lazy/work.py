"""One pass, as it is sent to whoever runs it: the kernel, its operands, and how to merge."""

from __future__ import annotations

import re
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, Generic, NamedTuple, TypeVar

from serrate.array import Array
from serrate.errors import CompileError
from serrate.lazy.kernels import Kernel, compiled
from serrate.lazy.reading import read_ahead
from serrate.lazy.sources import Fields, Span, Unread, made_whole, typed_as

T = TypeVar("T")
Partials = tuple[Any, ...]

_MOST_AHEAD = 24  # partitions


class Pairwise(Generic[T]):
    """Merges values as they come, in a balanced tree that only their number decides."""

    def __init__(self, merge: Callable[[T, T], T]) -> None:
        self.merge, self.count = merge, 0
        self.stack: list[T] = []

    def add(self, value: T) -> None:
        self.count += 1
        for _ in range((self.count & -self.count).bit_length() - 1):
            value = self.merge(self.stack.pop(), value)
        self.stack.append(value)

    def total(self) -> T:
        return reduce(lambda right, left: self.merge(left, right), reversed(self.stack))


class Partition(NamedTuple):
    span: Span
    skipped: int  # rows of the span that come before it
    table: Array


class Done(NamedTuple):
    """What the work gave for one partition."""

    span: Span
    rows: int
    partials: Partials
    kept: tuple[Array, ...]


@dataclass
class Work:
    kernel: Kernel
    args: list[Any]
    tables: list[int]  # the arguments that are the partition
    first_rows: list[int]  # those that are the number of its first row
    combines: list[Callable[[Any, Any], Any]]
    example: Array
    fields: Fields

    def merge(self, first: Partials, second: Partials) -> Partials:
        return tuple(
            b if a is None else a if b is None else combine(a, b)
            for combine, a, b in zip(self.combines, first, second)
        )

    def on(self, table: Array, first_row: int = 0) -> tuple[Partials, tuple[Array, ...]]:
        given = dict.fromkeys(self.tables, table) | dict.fromkeys(self.first_rows, first_row)
        made = compiled(self.kernel)(*(given.get(k, arg) for k, arg in enumerate(self.args)))
        made = tuple(made_whole(x, x) if isinstance(x, Array) else x for x in made)
        return made[: len(self.combines)], made[len(self.combines) :]

    def over(self, spans: Sequence[Span], readers: int) -> Generator[Done, None, None]:
        """Runs on each partition in order, while so many threads read the next ones."""
        done = -1  # the first row of the last partition that was finished
        while True:
            streams = (
                partial(self._partitions, span, self.fields)
                for span in spans
                if span.first_row + span.rows > done
            )
            try:
                with closing(read_ahead(streams, readers, _MOST_AHEAD)) as partitions:
                    for part in partitions:
                        if (first_row := part.span.first_row + part.skipped) > done:
                            yield Done(part.span, len(part.table), *self._blaming(part, first_row))
                            done = first_row
                return
            except Unread as unread:
                self.fields = {**self.fields, unread.path: True}

    def _partitions(self, span: Span, fields: Fields) -> Iterator[Partition]:
        skipped = 0
        for table in filter(len, span.read(fields)):
            yield Partition(span, skipped, made_whole(typed_as(table, self.example), self.example))
            skipped += len(table)

    def _blaming(self, part: Partition, first_row: int) -> tuple[Partials, tuple[Array, ...]]:
        """A failure names the row of the file, even if the program has filtered or flattened.

        Work stays within rows, so the shortest run of rows that fails ends in the lowest that does.
        """
        try:
            return self.on(part.table, first_row)
        except (Unread, CompileError, MemoryError):
            raise
        except Exception as caught:
            error = caught
        passes, fails = -1, len(part.table)
        while fails - passes > 1:
            middle = (passes + fails) // 2
            try:
                self.on(part.table[:middle], first_row)
                passes = middle
            except Exception as caught:
                fails, error = middle, caught
        if fails:
            notes = getattr(error, "__notes__", [])
            error.__notes__ = [left for note in notes if (left := _ROW_NOTE.sub("", note))]
            row = part.span.row_in_file + part.skipped + fails - 1
            error.__notes__.insert(0, f"in row {row} of {part.span.file.name}")
        raise error


_ROW_NOTE = re.compile(r"^in row \d+(, )?")  # which counts within the partition
