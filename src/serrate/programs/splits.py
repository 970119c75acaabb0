"""Writes a data set as three Parquet files, a piece at a time."""

import hashlib
import os
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from serrate.array import Array
from serrate.interop.atomic import atomic_write
from serrate.programs.config import Config, probabilities, whole_number
from serrate.programs.features import Programs, draw, features

SPLITS = ("train", "validation", "test")
_REPEAT = -1
_LINES_AT_ONCE = 400_000
_BYTES_AT_ONCE = 32 << 20  # of features, which become one row group


def write_splits(
    folder: str | os.PathLike[str],
    config: Config,
    count: int,
    seed: int = 0,
    *,
    shares: Sequence[float] = (0.7, 0.2, 0.1),
    overwrite: bool = False,
    on_progress: Callable[[int], object] = lambda drawn: None,
) -> dict[str, int]:
    """Draw `count` programs, drop the repeats, and write `train`, `validation` and `test.parquet`.

    Returns the rows in each. The files appear only once all three are complete. `on_progress` is
    told now and then how many programs have been drawn.
    """
    import pyarrow.parquet as pq

    count = whole_number("`count`", count, 0, 2**63 - 1)
    if len(shares) != len(SPLITS):
        raise ValueError("`shares` must be three numbers: for train, validation and test")
    bounds = np.cumsum(probabilities("shares", shares))
    if not config.features:
        raise ValueError("`features` is empty, so there is nothing to write")
    folder = Path(folder).expanduser()
    paths = [folder / f"{split}.parquet" for split in SPLITS]
    for path in paths:
        if path.exists() and not path.is_file():
            raise FileExistsError(f"{path} already exists, and is not a regular file")
        if path.exists() and not overwrite:
            raise FileExistsError(f"{path} already exists: choose another folder, or `overwrite`")
    schema = _table(features(*draw(config, seed, np.arange(0)))).schema

    rows = dict.fromkeys(SPLITS, 0)
    with _created(folder), ExitStack() as stack:
        drafts = [stack.enter_context(atomic_write(path)) for path in paths]
        writers = [
            stack.enter_context(pq.ParquetWriter(draft, schema, compression="zstd"))
            for draft in drafts
        ]
        seen = stack.enter_context(closing(_Seen()))
        at_once = _LINES_AT_ONCE // max(config.length_probabilities)
        for start in range(0, count, at_once):
            indices = np.arange(start, min(start + at_once, count))
            splits, sizes = _survey(*draw(config, seed, indices), seen, bounds)
            done = start + int(np.count_nonzero(splits == _REPEAT))
            on_progress(done)
            for number, (name, writer) in enumerate(zip(SPLITS, writers)):
                for piece in _pieces(indices[splits == number], sizes[splits == number]):
                    # Drawing again is a small part of the cost, and no lines need be kept.
                    writer.write_table(_table(features(*draw(config, seed, piece))))
                    rows[name] += len(piece)
                    on_progress(done := done + len(piece))
        # All that is slow or can fail comes before the first file takes its place.
        for writer, draft in zip(writers, drafts):
            writer.close()
            draft.flush()
            os.fsync(draft.fileno())
    return rows


class _Seen:
    """The fingerprints of the programs so far, in a temporary file with a cache of 64 MB."""

    def __init__(self) -> None:
        self.database = sqlite3.connect("")
        self.database.executescript(
            "PRAGMA cache_size = -64000; PRAGMA journal_mode = OFF;"
            "CREATE TABLE seen (fingerprint BLOB PRIMARY KEY) WITHOUT ROWID"
        )
        self.close = self.database.close

    def add(self, fingerprint: bytes) -> bool:
        """Whether it was new."""
        insert = "INSERT OR IGNORE INTO seen VALUES (?)"
        try:
            return self.database.execute(insert, (fingerprint,)).rowcount == 1
        except sqlite3.OperationalError as error:
            raise OSError(f"cannot keep the list of programs in TMPDIR: {error}") from None


def _survey(
    full: Programs, shown: Programs, seen: _Seen, bounds: NDArray[np.float64]
) -> tuple[NDArray[np.intp], NDArray[np.int64]]:
    """Each program's split, or `_REPEAT`, and about how many bytes its features take.

    The text decides the split, so that common programs are not all in the first.
    """
    originals = _fingerprints(full)
    is_new = [seen.add(fingerprint) for fingerprint in originals]
    if shown is not full:
        is_new = [new and seen.add(mark) for new, mark in zip(is_new, _fingerprints(shown))]
    places = np.frombuffer(b"".join(originals), "<u4")[::4] / 2**32
    splits = np.where(is_new, np.searchsorted(bounds, places * bounds[-1], side="right"), _REPEAT)

    config, lines = shown.config, np.asarray(shown.lines.lengths())
    characters, slot = np.asarray(shown.source.lengths()), 24 * config.encoder.slot_size
    sizes = 500 + 16 * characters + lines * (slot + 200)
    if "cfg" in config.features:
        sizes += 3 * lines**2
    if "code" in config.features or "trace" in config.features:
        sizes += (slot + 24) * np.asarray(shown.outcome.steps)
    return splits, sizes


def _fingerprints(programs: Programs) -> list[bytes]:
    sources = programs.finished(programs.source).tolist()
    return [hashlib.blake2b(source.encode(), digest_size=16).digest() for source in sources]


def _pieces(indices: NDArray[np.int64], sizes: NDArray[np.int64]) -> list[NDArray[np.int64]]:
    """Runs of `indices`, each no larger than the budget and one program more."""
    piece_of = np.cumsum(sizes) // _BYTES_AT_ONCE
    return np.split(indices, np.flatnonzero(np.diff(piece_of)) + 1) if len(indices) else []


def _table(columns: Mapping[str, Array]) -> Any:
    import pyarrow as pa

    return pa.table({key: pa.array(column) for key, column in columns.items()})


@contextmanager
def _created(folder: Path) -> Iterator[None]:
    """Make the folder and its missing parents, and remove them again after a failure."""
    missing = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except BaseException:
        for path in missing:
            with suppress(OSError):
                path.rmdir()
        raise
