"""JSON Lines files as a source. Their type is known only once every line has been seen.

So a scan reads them through once. Later, each block of lines is widened to the type of them all.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from serrate.array import Array, array
from serrate.array.arrow import to_arrow
from serrate.interop.atomic import Path
from serrate.interop.jsonl import codec_of, parse_block, read_blocks
from serrate.interop.progress import progress_bar
from serrate.lazy import sources
from serrate.lazy.sources import Fields, File, Source, Span, files_named
from serrate.lazy.widening import common_type, observed_type, widened


@dataclass(frozen=True)
class _Lines(Span):
    """One block of an uncompressed file, or all the blocks of a compressed one."""

    start: int
    first_line: int
    block_bytes: int
    kind: Any = None

    def read(self, fields: Fields) -> Iterator[Array]:
        self.file.check_unchanged(may_be_a_copy=True)
        name, line, left = self.file.name, self.first_line, self.rows
        for block in read_blocks(name, self.block_bytes, self.start):
            rows = parse_block(name, block, line)
            yield array(widened(to_arrow(rows._node), self.kind))
            line, left = line + block.count(b"\n"), left - len(rows)
            if left <= 0:
                return


class JsonlSource(Source):
    def __init__(self, paths: Path | Iterable[Path]) -> None:
        import pyarrow as pa

        self.files, self.count, self._kind = files_named(paths, ".jsonl"), 0, pa.null()
        with progress_bar("Finding the type of the rows", None, delay=0.5) as advance:
            spans = []
            for file in self.files:
                blocks = []
                for block in self._blocks(file):
                    blocks.append(block)
                    advance(self.count)
                if codec_of(file.name) and blocks:
                    rows, size = sum(b.rows for b in blocks), sum(b.bytes for b in blocks)
                    blocks = [replace(blocks[0], rows=rows, bytes=size)]
                spans += blocks
        self._spans: list[Span] = [replace(each, kind=self._kind) for each in spans if each.rows]
        self.example = array(pa.nulls(0, self._kind))

    def _blocks(self, file: File) -> Iterator[_Lines]:
        start, line, row, size = 0, 1, 0, sources.PARTITION_BYTES
        for block in read_blocks(file.name, size):
            rows, stop = parse_block(file.name, block, line), line + block.count(b"\n")
            try:
                self._kind = common_type(self._kind, observed_type(to_arrow(rows._node)))
            except TypeError as error:
                place = f"{file.name}, in the lines from {line} on (row {row})"
                raise ValueError(f"The rows change type in {place}: {error}") from None
            yield _Lines(file, self.count, row, len(rows), len(block), start, line, size)
            start, line, row = start + len(block), stop, row + len(rows)
            self.count += len(rows)

    def spans(self, fields: Fields) -> list[Span]:
        return self._spans
