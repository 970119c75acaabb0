"""Parquet files as a source. A span is a row group, and a large one has many partitions."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from serrate.array import Array, array, describe, nodes
from serrate.array.core import wrap
from serrate.interop.atomic import Path
from serrate.interop.parquet import Leaf, leaves_of, read_batches, read_footer
from serrate.lazy import sources
from serrate.lazy.sources import Fields, File, Source, Span, files_named, made_whole, typed_as

_WIDTHS = {"BOOLEAN": 1, "INT32": 4, "FLOAT": 4}  # in bytes; any other value is taken as 8


class _Footer(NamedTuple):
    metadata: Any
    schema: Any
    leaves: list[Leaf]

    def chosen(self, fields: Fields) -> list[int]:
        """The flat columns to read. Any one under a field has its lengths and nulls."""

        def under(path: Leaf) -> list[int]:
            return [k for k, leaf in enumerate(self.leaves) if leaf[: len(path)] == path]

        found = {k for path, is_whole in fields.items() if is_whole for k in under(path)}
        for path in sorted(filter(None, fields), key=len, reverse=True):
            if found.isdisjoint(options := under(path)) and options:
                found.add(min(options, key=self._cost))
        return sorted(found)

    def _cost(self, leaf: int) -> tuple[int, bool]:
        column = self.metadata.schema.column(leaf)
        return column.max_repetition_level, column.physical_type == "BYTE_ARRAY"


@lru_cache(maxsize=16)
def _footer(file: File) -> _Footer:
    metadata, schema = read_footer(file.name)
    return _Footer(metadata, schema, leaves_of(schema))


def _decoded_bytes(chunk: Any) -> int:
    """A dictionary or runs can make a column far smaller on disk than it is in memory."""
    width = _WIDTHS.get(chunk.physical_type, 8)
    if chunk.physical_type == "BYTE_ARRAY" and chunk.is_stats_set and chunk.statistics.has_min_max:
        width += max(len(chunk.statistics.min_raw), len(chunk.statistics.max_raw))
    return int(max(chunk.total_uncompressed_size, chunk.num_values * width))


@dataclass(frozen=True)
class _RowGroup(Span):
    number: int
    partition_rows: int

    def read(self, fields: Fields) -> Iterator[Array]:
        self.file.check_unchanged(may_be_a_copy=True)
        footer, done = _footer(self.file), 0
        if not (leaves := footer.chosen(fields)):
            for start in range(0, self.rows, self.partition_rows):
                yield wrap(nodes.Record(min(self.partition_rows, self.rows - start), {}))
            return
        name = self.file.name
        try:
            for table in read_batches(
                name, footer.metadata, self.number, leaves, self.partition_rows
            ):
                yield made_whole(part := array(table), part)
                done += len(part)
            if done != self.rows:
                raise ValueError(f"It has {done} rows, not the {self.rows} that it declares.")
        except ValueError as error:
            first, last = self.row_in_file + done, self.row_in_file + self.rows - 1
            place = f"row group {self.number} of {name}, between row {first} and row {last}"
            raise ValueError(f"Cannot read {place}. {error}") from None


def _empty(schema: Any) -> Array:
    import pyarrow as pa

    return array(pa.Table.from_batches([], schema))  # `empty_table` would import pandas


def _types(node: nodes.Node, path: str = "") -> Iterator[tuple[str, str]]:
    """Each field's name and type. Order, and how Arrow stores lists and strings, do not count."""
    leaf = nodes.levels(node).leaf
    if not isinstance(leaf, nodes.Record):
        kind = leaf.data.type if isinstance(leaf, nodes.Opaque) else describe.dtype_of(leaf).name
    else:
        kind = "record"
        for name, field in leaf.fields.items():
            yield from _types(field, f"{path}.{name}" if path else name)
    for size in reversed(describe.shape_of(node)[1:]):
        kind = f"list of {kind}" if size is None else f"list of {size} {kind}"
    yield path, str(kind)


class ParquetSource(Source):
    def __init__(self, paths: Path | Iterable[Path]) -> None:
        self.files, self.count = files_named(paths, ".parquet"), 0
        schema = _footer(self.files[0]).schema
        self.example = _empty(schema)
        for file in self.files:
            footer = _footer(file)
            if footer.schema != schema:
                self.example = typed_as(self.example, own := _empty(footer.schema))
                self._check_types(file, typed_as(own, self.example))
            self.count += footer.metadata.num_rows

    def _check_types(self, file: File, example: Array) -> None:
        ours, theirs = dict(_types(self.example._node)), dict(_types(example._node))
        for name in ours | theirs:
            if ours.get(name) != theirs.get(name):
                raise ValueError(
                    f"The schemas of the files differ. In {file.name}, which starts at row "
                    f"{self.count} of the scan, {name!r} is {theirs.get(name, 'missing')}. "
                    f"In {self.files[0].name} it is {ours.get(name, 'missing')}."
                )

    def columns(self, fields: Fields) -> list[str]:
        footer = _footer(self.files[0])
        return list(dict.fromkeys(".".join(footer.leaves[k]) for k in footer.chosen(fields)))

    def spans(self, fields: Fields) -> list[Span]:
        found: list[Span] = []
        first_row = 0
        for file in self.files:
            footer, row_in_file = _footer(file), 0
            leaves = footer.chosen(fields)
            for number in range(footer.metadata.num_row_groups):
                group = footer.metadata.row_group(number)
                rows = group.num_rows
                size = 8 * rows + sum(_decoded_bytes(group.column(k)) for k in leaves)
                if rows:
                    each = -(-rows // -(-size // sources.PARTITION_BYTES))
                    found.append(_RowGroup(file, first_row, row_in_file, rows, size, number, each))
                first_row, row_in_file = first_row + rows, row_in_file + rows
        return found
