"""`serrate run`: streams files through a function."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from click import echo, option

from serrate.cli.functions import (
    arguments,
    blaming_the_program,
    columns_of,
    load_function,
    on_files,
    scan,
    script_of,
)
from serrate.lazy import LazyArray, cluster, trees
from serrate.lazy.array import nodes_in, public
from serrate.lazy.graph import nodes_of
from serrate.lazy.sources import check_not_among, files_named

_SHOWN_ROWS = 10


@on_files
@option("--output", "-o", type=Path, help="A Parquet file. Without it, prints some rows.")
@option("--keep", metavar="COLUMN", multiple=True, help="Copy an input column. May be repeated.")
@option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's cluster.")
def run(
    target: str,
    inputs: Sequence[str],
    output: Path | None,
    keep: Sequence[str],
    scheduler: str | None,
) -> None:
    """Stream Parquet or JSON Lines files through a function."""
    with blaming_the_program():
        name, function = load_function(target)
        if output is not None:  # a result such as `len(x)` no longer knows its files
            files = [file.name for file in files_named(inputs, ".parquet")]
            check_not_among(output, [script_of(target), *files])
        table = scan(inputs)
        made = _as_columns(name, function(*arguments(name, function, table)))
        result = public(_kept(table, keep, made) | made)
        with _connected(scheduler) as client:
            if output is not None:
                result.sink_parquet(output, client=client)
                return
            for row in result.head(_SHOWN_ROWS, client=client).tolist():
                echo(json.dumps(row, ensure_ascii=False, default=str))


def _as_columns(name: str, result: Any) -> dict[str, Any]:
    """The fields of a record, or else one column named after the function."""
    if isinstance(result, LazyArray):
        is_table = result.fields and result.ndim <= 1
        return {field: result[field] for field in result.fields} if is_table else {name: result}
    if (parts := trees.entries(result)) is None:
        raise ValueError(f"`{name}` returns {result!r}, which is nothing to write.")
    if isinstance(result, tuple | list) and not hasattr(result, "_fields"):
        return {name: result}
    return dict(zip(getattr(result, "_fields", None) or map(str, parts), parts.values()))


def _kept(table: LazyArray, names: Sequence[str], made: dict[str, Any]) -> dict[str, Any]:
    columns = columns_of(table)
    for name in names:
        if name not in columns:
            raise ValueError(f"--keep: there is no column {name!r}. They are {list(columns)}.")
        if name in made:
            raise ValueError(f"--keep: the result has a column {name!r} of its own.")
    kept = {name: columns[name]() for name in names}
    if kept and len({node.rows for node in nodes_of(nodes_in((kept, made)))}) > 1:
        raise ValueError("--keep needs a function that gives one result for each row of the input.")
    return kept


@contextmanager
def _connected(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    with cluster.distributed().Client(address, set_as_default=False) as client:
        yield client
