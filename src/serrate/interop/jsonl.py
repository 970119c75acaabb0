"""JSON Lines files: one JSON value a row."""

import io
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date, time, timedelta
from decimal import Decimal
from itertools import chain
from typing import Any

from serrate.array import Array, array
from serrate.interop.atomic import Path, atomic_write

_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_BATCH = 4096  # rows, which are Python objects while they are written


def read_jsonl(path: Path) -> Array:
    """Read a local file with one JSON value on each line. Lines of objects make a table."""
    import pyarrow as pa

    name = os.path.expanduser(path)
    # Opened apart, so that a missing file keeps its own error and later ones mean bad content.
    with pa.OSFile(name):
        pass
    with _reading(name):
        return array(_parsed(lambda: pa.input_stream(name, codec_of(name)), 1))


def read_blocks(name: str, size: int, start: int = 0) -> Iterator[bytes]:
    """Runs of whole lines of about `size` bytes. Only an uncompressed file takes a `start`."""
    import pyarrow as pa

    with pa.OSFile(name) as file, _reading(name):
        file.seek(start)
        stream = io.BufferedReader(pa.input_stream(file, codec_of(name)))
        while block := stream.read(size):
            yield block + stream.readline()


def parse_block(name: str, block: bytes, first_line: int) -> Array:
    """What `read_jsonl` would make of a file of just these lines."""
    import pyarrow as pa

    with _reading(name):
        return array(_parsed(lambda: pa.BufferReader(block), first_line))


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, OverflowError, TypeError, ValueError) as error:
        raise ValueError(f"Cannot read {name} as JSON Lines. {error}") from None


def _parsed(opened: Callable[[], Any], first_line: int) -> Any:
    import pyarrow as pa

    try:
        return _read_objects(opened)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        # Arrow declines lines that are lists, hold NaN or are very long, and names no line. Nor
        # can it put lists or objects in a field that held nothing in an earlier block of lines.
        return _read_values(opened, first_line)


def write_jsonl(rows: Any, path: Path) -> None:
    """Write each row of an array as a line of JSON. The write is atomic."""
    import pyarrow as pa

    x = array(rows)
    encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=_as_json).encode
    with atomic_write(path) as file, pa.output_stream(file, codec_of(path)) as stream:
        for start in range(0, len(x), _BATCH):
            lines = map(encode, x[start : start + _BATCH].tolist())
            stream.write("\n".join([*lines, ""]).encode())


def codec_of(path: Path) -> str | None:
    return _CODECS.get(os.path.splitext(path)[1])


def _read_objects(opened: Callable[[], Any]) -> Any:
    import pyarrow as pa
    from pyarrow.json import ParseOptions, read_json

    def read(schema: Any) -> Any:
        with opened() as stream:
            return read_json(stream, parse_options=ParseOptions(explicit_schema=schema))

    table = read(None)
    guessed = pa.struct(table.schema)
    written = _without_times(guessed)
    return table if written == guessed else read(pa.schema(written))


def _without_times(kind: Any) -> Any:
    """Arrow turns strings into timestamps if all happen to look like some. They stay strings."""
    import pyarrow as pa

    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_without_times(field.type)) for field in kind])
    if pa.types.is_list(kind):
        return pa.list_(_without_times(kind.value_type))
    return pa.string() if pa.types.is_timestamp(kind) else kind


def _read_values(opened: Callable[[], Any], first_line: int) -> list[Any]:
    values = []
    with io.BufferedReader(opened()) as stream:
        lines = chain.from_iterable(map(bytes.splitlines, stream))  # a lone CR ends one too
        for number, line in enumerate(lines, first_line):
            try:
                if text := line.decode("utf-8-sig").strip():
                    values.append(json.loads(text))
            except UnicodeDecodeError:
                raise ValueError(f"Line {number} is not UTF-8. Save the file as UTF-8.") from None
            except json.JSONDecodeError as error:
                if text in ("[", "{"):
                    raise ValueError(
                        f"Line {number} starts a JSON value that goes on over several lines. Write "
                        "one value a line, or read the file with `sr.array(json.load(file))`."
                    ) from None
                raise ValueError(
                    f"Line {number}, column {error.pos + 1}: {error.msg}. Each line must be one "
                    f"whole JSON value, but this one starts {text[:40]!r}."
                ) from None
            except RecursionError:
                raise ValueError(f"Line {number} is nested too deeply.") from None
    return values


def _as_json(value: Any) -> Any:
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    from uuid import UUID  # slow to import, and seldom needed

    if isinstance(value, Decimal | UUID):
        return str(value)
    raise TypeError(f"JSON has no type for {type(value).__name__}. Write Parquet instead.")
