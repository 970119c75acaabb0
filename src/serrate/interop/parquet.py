"""Parquet files, through pyarrow."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from serrate.array import Array, array
from serrate.array.arrow import to_arrow_table
from serrate.interop.atomic import Path, atomic_write

Leaf = tuple[str, ...]
"""The names of the fields down to one of the file's flat columns."""

_BUFFER_BYTES = 1 << 18  # for each column that is read a batch at a time


def read_parquet(path: Path, columns: Iterable[str] | None = None) -> Array:
    """Read a local file as a table, with all columns or only those named.

    A name such as `"muons.pt"` reads one field of the records in a column, at any depth of lists.
    """
    import pyarrow.parquet as pq

    if isinstance(columns, str):
        raise TypeError(f"`columns` is a list of names. Write columns=[{columns!r}].")
    name = os.path.expanduser(path)
    with _opened(name) as source:
        file = pq.ParquetFile(source, page_checksum_verification=True)
        stored = None
        if columns is not None:
            leaves = leaves_of(file.schema_arrow)
            chosen = [k for column in columns for k in _matching(leaves, column, name)]
            # pyarrow orders the columns of its result by their first leaves here.
            stored = [file.schema.column(k).path for k in dict.fromkeys(chosen)]
        table = file.read(stored)
    return array(table)


def write_parquet(table: Any, path: Path, **options: Any) -> None:
    """Write a table, or any other array as one column named `value`. The write is atomic.

    `options`, such as `compression` and `row_group_size`, go to `pyarrow.parquet.write_table`.
    """
    import pyarrow as pa
    import pyarrow.parquet as pq

    data = to_arrow_table(array(table)._node)
    with atomic_write(path) as file:
        try:
            pq.write_table(data, file, **options)
        except pa.ArrowNotImplementedError as error:
            raise TypeError(f"Parquet cannot hold this data: {error}") from None


def read_footer(name: str) -> tuple[Any, Any]:
    """pyarrow's metadata of a file, and its Arrow schema."""
    import pyarrow.parquet as pq

    with _opened(name) as source:
        file = pq.ParquetFile(source)
        return file.metadata, file.schema_arrow


def read_batches(
    name: str, metadata: Any, row_group: int, leaves: Iterable[int], rows: int
) -> Iterator[Any]:
    """Some flat columns of one row group, as Arrow tables of so many rows.

    Without `buffer_size`, or with `pre_buffer`, pyarrow would hold each whole column chunk.
    """
    import pyarrow as pa
    import pyarrow.parquet as pq

    with _opened(name) as source:
        file = pq.ParquetFile(
            source,
            metadata=metadata,
            buffer_size=_BUFFER_BYTES,
            pre_buffer=False,
            page_checksum_verification=True,
        )
        stored = [metadata.schema.column(k).path for k in leaves]
        for batch in file.iter_batches(rows, [row_group], stored):
            yield pa.Table.from_batches([batch])


@contextmanager
def _opened(name: str) -> Iterator[Any]:
    import pyarrow as pa

    # Opened apart, so that a missing file keeps its own error and later ones mean bad content.
    with pa.OSFile(name) as source:
        try:
            yield source
        except (pa.ArrowInvalid, OSError, UnicodeDecodeError) as error:
            raise ValueError(f"{name} is truncated, damaged or not Parquet: {error}") from None


def leaves_of(schema: Any) -> list[Leaf]:
    return [leaf for field in schema for leaf in _leaves(field.type, (field.name,))]


def _leaves(kind: Any, names: Leaf, is_whole: bool = False) -> Iterator[Leaf]:
    """The leaves of a type, in the file's order. Maps and extension types are read whole."""
    import pyarrow as pa

    if isinstance(kind, pa.BaseExtensionType):
        kind, is_whole = kind.storage_type, True
    if not kind.num_fields:
        yield names
    is_named = pa.types.is_struct(kind) and not is_whole
    for field in map(kind.field, range(kind.num_fields)):
        inner = (*names, field.name) if is_named else names
        yield from _leaves(field.type, inner, is_whole or pa.types.is_map(kind))


def _matching(leaves: list[Leaf], column: str, file: str) -> list[int]:
    """The positions of the leaves under a dotted name. A field's own name may have dots too."""
    if not isinstance(column, str):
        raise TypeError(f"`columns` must hold names, not {column!r}.")
    known: Leaf = ()
    places = list(range(len(leaves)))
    rest = column
    while True:
        depth = len(known)
        names = list(dict.fromkeys(leaves[k][depth] for k in places if len(leaves[k]) > depth))
        fitting = [name for name in names if rest == name or rest.startswith(name + ".")]
        if not fitting:
            owner = ".".join(known)
            there = f"The fields of {owner!r} are" if known else "Its columns are"
            raise ValueError(f"{file} has no column {column!r}. {there} {names}.")
        name = max(fitting, key=len)
        known = (*known, name)
        places = [k for k in places if leaves[k][: depth + 1] == known]
        if rest == name:
            return places
        rest = rest[len(name) + 1 :]
