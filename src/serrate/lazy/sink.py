"""Hands the rows of a result on as they are made: to a Parquet file, or until there are enough."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

from serrate.array import Array, array
from serrate.array.arrow import to_arrow_table
from serrate.interop.atomic import Path, atomic_write
from serrate.interop.parquet import write_parquet
from serrate.lazy import trees
from serrate.lazy.building import lined_up, rank_of
from serrate.lazy.graph import ancestry, checks_of, filled, is_spread, nodes_of
from serrate.lazy.merges import end_to_end
from serrate.lazy.promotion import Promoted
from serrate.lazy.running import Run, evaluate
from serrate.lazy.sources import check_not_among
from serrate.lazy.widening import common_type, widened

_GROUP_BYTES = 32 << 20  # of each row group that is written


def as_rows(value: Any) -> Array:
    """A result in memory as one array. A single value is one row."""
    if (parts := trees.entries(value)) is None:
        return value if isinstance(value, Array) else array([value])
    names = getattr(value, "_fields", None) or map(str, parts)
    return array(dict(zip(names, map(as_rows, parts.values()))))


def _columns(result: Any) -> Any:
    """The arrays of a result, lined up to be the columns of one table. None if none is spread."""
    found = list(trees.leaves(result))
    if not any(map(is_spread, found)):
        return None
    if not all(map(rank_of, found)):
        raise ValueError("A table cannot have a single value beside columns. Compute it apart.")
    cut = iter(lined_up(found)[0])
    return trees.mapped(lambda _: next(cut), result)


def _stream(columns: Any, client: Any, take: Callable[[Array], None]) -> None:
    run = Run(nodes_of(columns), client)
    for each in run.passes:
        run.run_pass(each, lambda kept: take(as_rows(filled(columns, kept.__getitem__))))


class _Enough(Exception):
    pass


def head(result: Any, count: int, client: Any) -> Array:
    if (columns := _columns(result)) is None:
        return as_rows(evaluate(result, client))[:count]  # type: ignore[no-any-return]
    parts: list[Array] = []
    left = count

    def take(rows: Array) -> None:
        nonlocal left
        parts.append(copy.deepcopy(rows[:left]))  # a view would keep its whole partition
        if not (left := left - len(parts[-1])):
            raise _Enough

    try:
        with suppress(_Enough):
            _stream(columns, client, take)
    except Promoted:
        return head(result, count, client)
    return end_to_end(*parts)


class _Wider(Exception):
    """A partition's type does not fit in that of the file so far. It holds the type of both."""


class _Writer:
    """Gathers rows into row groups. Each is encoded on a thread, while the next is computed."""

    def __init__(self, file: Any, kind: Any, options: dict[str, Any]) -> None:
        self.file, self.kind, self.options = file, kind, dict(options)
        self.row_group_size = self.options.pop("row_group_size", None)
        self.pool = ThreadPoolExecutor(1, "serrate-write")
        self.writing: Future[None] | None = None
        self.writer: Any = None
        self.empty_kind: Any = None
        self.tables: list[Any] = []
        self.bytes = 0

    def add(self, rows: Array) -> None:
        import pyarrow as pa

        table = to_arrow_table(rows._node)
        kind = pa.struct(table.schema)
        if not len(table):  # its type counts only if no rows ever come
            self.empty_kind = kind
            return
        self.kind = self.kind or kind
        if kind != self.kind:
            if (wider := common_type(self.kind, kind)) != self.kind:
                raise _Wider(wider)
            data = widened(table.to_struct_array().combine_chunks(), self.kind)
            table = pa.Table.from_struct_array(data)
        self.tables.append(table)
        self.bytes += table.get_total_buffer_size()
        if self.bytes >= _GROUP_BYTES:
            self.flush()

    def flush(self) -> None:
        self.wait()
        self.writing = self.pool.submit(self._write, self.tables)
        self.tables, self.bytes = [], 0

    def wait(self) -> None:
        if self.writing:
            self.writing.result()

    def _write(self, tables: list[Any]) -> None:
        import pyarrow as pa
        import pyarrow.parquet as pq

        if self.writer is None:
            schema = pa.schema(self.kind or self.empty_kind)
            options = {"use_dictionary": _worth_a_dictionary(schema), **self.options}
            self.writer = pq.ParquetWriter(self.file, schema, **options)
        if tables:
            self.writer.write_table(pa.concat_tables(tables), self.row_group_size)


def _worth_a_dictionary(schema: Any) -> list[str]:
    """The flat columns but those of floats, which seldom repeat and are slow to look up."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    pq.write_table(pa.Table.from_batches([], schema), stream := pa.BufferOutputStream())
    columns = pq.read_metadata(pa.BufferReader(stream.getvalue())).schema
    return [each.path for each in columns if each.physical_type not in ("FLOAT", "DOUBLE")]


@contextmanager
def _writing(path: Path, kind: Any, options: dict[str, Any]) -> Iterator[_Writer]:
    with atomic_write(path) as file:
        writer = _Writer(file, kind, options)
        try:
            with writer.pool:
                yield writer
                writer.flush()
                writer.wait()
        except BaseException:
            with suppress(Exception):  # the first error is the one to report
                writer.writer.close()
            raise
        writer.writer.close()


def sink_parquet(result: Any, path: Path, client: Any, options: dict[str, Any]) -> None:
    nodes = ancestry([*nodes_of(result), *checks_of(nodes_of(result))])
    sources = {node.rows.source for node in nodes if node.rows}
    check_not_among(path, (file.name for source in sources for file in source.files))
    if (columns := _columns(result)) is None:
        return write_parquet(as_rows(evaluate(result, client)), path, **options)
    kind = None
    while True:  # it starts again only if a row function gave integers at first, and later floats
        try:
            with _writing(path, kind, options) as writer:
                return _stream(columns, client, writer.add)
        except _Wider as wider:
            kind = wider.args[0]
        except Promoted:
            kind = None
