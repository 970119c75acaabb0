"""The disk cache of machine code. It is disposable: any trouble with it means compiling again."""

from __future__ import annotations

import contextlib
import hashlib
import os
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

from serrate.settings import settings

_MOST_BYTES = 256 << 20
_CHECKSUM_BYTES = 32


@cache
def _compiler_version() -> str:
    """Changes whenever the code that turns staged IR into machine code does."""
    package = Path(__file__).parents[1]
    parts = ("ir", "passes", "backend", "runtime")
    files = sorted(path for part in parts for path in (package / part).rglob("*.py"))
    stamps = [(path.name, (status := path.stat()).st_size, status.st_mtime_ns) for path in files]
    return repr((sys.version, stamps))


def _is_private(folder: Path) -> bool:
    """The cache holds code that we run, so nobody else may be able to write to it."""
    status = folder.stat()
    return status.st_uid == os.getuid() and not status.st_mode & 0o022


def kernel_folder() -> Path:
    return settings.cache_dir / f"kernels-{os.getuid()}"


def entries() -> list[Path]:
    return list(kernel_folder().glob("*"))


def cached(key: object, make: Callable[[], bytes]) -> bytes:
    """What `make` gave for this key, from the disk if it is there and whole."""
    name = hashlib.sha256(repr((key, _compiler_version())).encode()).hexdigest()
    folder = kernel_folder()
    path = folder / name

    def checksum(data: bytes) -> bytes:
        return hashlib.sha256(name.encode() + data).digest()

    with contextlib.suppress(OSError):
        entry = path.read_bytes() if _is_private(folder) else b""
        if entry[:_CHECKSUM_BYTES] == checksum(entry[_CHECKSUM_BYTES:]):
            return entry[_CHECKSUM_BYTES:]
    data = make()
    with contextlib.suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if _is_private(folder):
            _write(path, checksum(data) + data)
            if name.endswith("00"):  # one write in 256 looks at the size
                _trim(folder)
    return data


def _write(path: Path, data: bytes) -> None:
    descriptor, draft = tempfile.mkstemp(dir=path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
        os.replace(draft, path)
    except BaseException:
        os.unlink(draft)
        raise


def _trim(folder: Path) -> None:
    newest_first = sorted(os.scandir(folder), key=lambda entry: -entry.stat().st_mtime)
    total = 0
    for entry in newest_first:
        total += entry.stat().st_size
        if total > _MOST_BYTES:
            os.unlink(entry.path)
