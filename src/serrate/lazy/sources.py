"""What all kinds of lazy input share: files, the spans that they are read in, and fields."""

from __future__ import annotations

import errno
import glob
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from serrate.array import Array, nodes, select
from serrate.array.core import wrap
from serrate.array.fields import deferred
from serrate.array.nulls import with_types_of
from serrate.interop.atomic import Path

Fields = Mapping[tuple[str, ...], bool]
"""Paths of fields. With True, all that lies there is needed; else only its lengths and nulls."""

PARTITION_BYTES = 8 << 20  # of decoded values, on average


class File(NamedTuple):
    name: str
    size: int
    modified: int

    @staticmethod
    def at(name: str) -> File:
        status = os.stat(name)
        return File(os.path.abspath(name), status.st_size, status.st_mtime_ns)

    def check_unchanged(self, may_be_a_copy: bool = False) -> None:
        """Another machine may hold a copy with another time, and then only the size must agree."""
        now = File.at(self.name)
        if now.size != self.size or (now != self and not may_be_a_copy):
            raise ValueError(f"{self.name} has changed since it was scanned. Scan it again.")


def check_not_among(output: Path, inputs: Iterable[Path]) -> None:
    name = os.path.expanduser(output)
    if os.path.exists(name) and any(os.path.samefile(name, each) for each in inputs):
        raise ValueError(f"{name} is both an input and the output. Write to another file.")


def files_named(paths: Path | Iterable[Path], suffix: str) -> tuple[File, ...]:
    """Files in the order given. A pattern, or a folder's files with the suffix, go by name."""
    names: list[str] = []
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        name = os.path.expanduser(path)
        pattern = os.path.join(glob.escape(name), f"*{suffix}") if os.path.isdir(name) else name
        found = [name] if os.path.isfile(name) else sorted(glob.glob(pattern, recursive=True))
        if not (found := list(filter(os.path.isfile, found))):
            raise FileNotFoundError(errno.ENOENT, "No file matches", pattern)
        names += found
    if not names:
        raise ValueError("There are no files to scan.")
    return tuple(map(File.at, names))


@dataclass(frozen=True)
class Span(ABC):
    """Rows of one file that can be read without the others, in one or more partitions."""

    file: File
    first_row: int  # in the whole source
    row_in_file: int
    rows: int
    bytes: int  # an estimate, once decoded

    @abstractmethod
    def read(self, fields: Fields) -> Iterator[Array]:
        """The partitions, with at least these fields. The cuts do not depend on the fields."""


class Source(ABC):
    """Files of one type, end to end. Two scans of the same files are equal."""

    files: tuple[File, ...]
    example: Array  # with no rows
    count: int

    @abstractmethod
    def spans(self, fields: Fields) -> list[Span]:
        """Those with rows, cut into partitions of a size that suits these fields."""

    def columns(self, fields: Fields) -> list[str]:
        """The names of what is read for these fields, for people."""
        return list(self.example.fields)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self.files == other.files

    def __hash__(self) -> int:
        return hash(self.files)

    def __str__(self) -> str:
        more = f" and {len(self.files) - 1:,} more" if len(self.files) > 1 else ""
        return self.files[0].name + more


class Unread(ValueError):
    """A partition's own nulls lead the program to a field that was not expected to be needed."""

    def __init__(self, path: tuple[str, ...]) -> None:
        self.path = path


def typed_as(x: Array, like: Array) -> Array:
    """A file in which a column is all null may not say its type. Another file then does."""
    return wrap(with_types_of(x._node, like._node))


def made_whole(x: Array, like: Array) -> Array:
    """`x` with each field made now, in the order of `like`. Reading one that it lacks raises.

    So a program sees the same names whatever was read, and a result lets go of what it came from.
    """

    def whole(node: nodes.Node, model: nodes.Node, path: tuple[str, ...]) -> nodes.Node:
        if isinstance(node, nodes.Nullable | nodes.Ragged | nodes.Fixed):
            return replace(node, child=whole(node.child, model, path))
        if not isinstance(node, nodes.Record):
            return node
        records = nodes.levels(model).leaf
        assert isinstance(records, nodes.Record)
        wanted = records.fields
        made = {n: whole(node.fields[n], wanted[n], (*path, n)) for n in wanted if n in node.fields}
        return _with_gaps(node.length, made, wanted, path)

    return wrap(whole(x._node, like._node, ()))


def _with_gaps(
    length: int,
    made: dict[str, nodes.Node],
    wanted: Mapping[str, nodes.Node],
    path: tuple[str, ...],
) -> nodes.Record:
    if len(made) == len(wanted):
        return nodes.Record(length, made)

    def field(name: str, start: int, stop: int) -> nodes.Node:
        if name in made:
            return select.between(made[name], start, stop)
        if start < stop:
            raise Unread((*path, name))
        return wanted[name]

    return deferred(length, wanted, field)
