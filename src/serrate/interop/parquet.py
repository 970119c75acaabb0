"""Parquet files, through pyarrow."""

import os
from collections.abc import Iterable

from serrate.array import Array, array


def read_parquet(path: str | os.PathLike[str], columns: Iterable[str] | None = None) -> Array:
    """Read a local file as a 1-D array of records, with all columns or only those named."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    if isinstance(columns, str):
        raise TypeError(f"`columns` is a list of names. Write columns=[{columns!r}].")
    name = os.path.expanduser(path)
    # Opened apart, so that a missing file keeps its own error and later ones mean bad content.
    with pa.OSFile(name) as source:
        try:
            file = pq.ParquetFile(source)
            present = file.schema_arrow.names
            wanted = None if columns is None else list(dict.fromkeys(columns))
            if missing := [column for column in wanted or () if column not in present]:
                raise ValueError(f"{name} has no column {missing[0]!r}. Its columns are {present}.")
            table = file.read(wanted)
        except (pa.ArrowInvalid, OSError) as error:
            raise ValueError(f"{name} is truncated, damaged or not Parquet: {error}") from None
    return array(table if wanted is None else table.select(wanted))
