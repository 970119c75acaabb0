"""Hands the rows of a result on as they are made: to a Parquet file, or until there are enough."""

from __future__ import annotations

import os
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

from serrate.array import Array, array
from serrate.array.arrow import to_arrow_table
from serrate.interop.atomic import Path, atomic_write
from serrate.interop.parquet import write_parquet
from serrate.lazy import trees
from serrate.lazy.graph import Node, Table, ancestry, is_spread
from serrate.lazy.merges import end_to_end
from serrate.lazy.running import Keep, Run, evaluate
from serrate.lazy.widening import common_type, widened

_GROUP_BYTES = 32 << 20  # of each row group that is written


def as_rows(value: Any) -> Array:
    """A result in memory as one array. A single value is one row."""
    if (parts := trees.entries(value)) is None:
        return value if isinstance(value, Array) else array([value])
    names = getattr(value, "_fields", None) or map(str, parts)
    return array(dict(zip(names, map(as_rows, parts.values()))))


def _stream(run: Run, keep: Keep) -> None:
    for each in run.passes:
        run.run_pass(each, keep)


class _Enough(Exception):
    pass


def head(node: Node, count: int, client: Any) -> Array:
    parts: list[Array] = []

    def keep(kept: dict[Node, Array]) -> None:
        nonlocal count
        parts.append(kept[node][:count])
        if (count := count - len(parts[-1])) <= 0:
            raise _Enough

    with suppress(_Enough):
        _stream(Run([node], client), keep)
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
        self.tables: list[Any] = []
        self.bytes = 0

    def add(self, rows: Array) -> None:
        import pyarrow as pa

        table = to_arrow_table(rows._node)
        kind = pa.struct(table.schema)
        self.kind = self.kind or kind
        if kind != self.kind and len(table):
            if (wider := common_type(self.kind, kind)) != self.kind:
                raise _Wider(wider)
            data = widened(table.to_struct_array().combine_chunks(), self.kind)
            table = pa.Table.from_struct_array(data)
        if len(table):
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
            schema = pa.schema(self.kind)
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


def _check_not_an_input(path: Path, nodes: list[Node]) -> None:
    name = os.path.expanduser(path)
    tables = [node for node in ancestry(nodes) if isinstance(node, Table) and node.rows]
    for file in (file for table in tables if table.rows for file in table.rows.source.files):
        if os.path.exists(name) and os.path.samefile(name, file.name):
            raise ValueError(f"{name} is both an input and the output. Write to another file.")


def sink_parquet(result: Any, path: Path, client: Any, options: dict[str, Any]) -> None:
    """`result` is one spread node, or any tree of shared ones."""
    nodes = [leaf for leaf in trees.leaves(result) if isinstance(leaf, Node)]
    _check_not_an_input(path, nodes)
    if not is_spread(result):
        values = evaluate(nodes, client)
        found = trees.mapped(lambda leaf: values[leaf] if isinstance(leaf, Node) else leaf, result)
        return write_parquet(as_rows(found), path, **options)
    kind = None
    while True:
        try:
            with _writing(path, kind, options) as writer:
                return _stream(Run(nodes, client), lambda kept: writer.add(kept[result]))
        except _Wider as wider:  # rare: a row function gave integers so far, and now a float
            kind = wider.args[0]
