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
_SHELVES = 16  # folders with a share of the limit each, so that every write can afford to trim
_CHECKSUM_BYTES = 32


@cache
def _compiler_version() -> str:
    """Changes whenever the code that turns staged IR into machine code does."""
    package = Path(__file__).parents[1]
    parts = ("ir", "passes", "backend", "runtime")
    files = sorted(path for part in parts for path in (package / part).rglob("*.py"))
    stamps = [(path.name, (status := path.stat()).st_size, status.st_mtime_ns) for path in files]
    return repr((sys.version, stamps))


def _is_private(status: os.stat_result) -> bool:
    """The cache holds code that we run, so nobody else may be able to write to it."""
    return status.st_uid == os.getuid() and not status.st_mode & 0o022


def kernel_folder() -> Path:
    return settings.cache_dir / f"kernels-{os.getuid()}"


def entries() -> list[Path]:
    return list(kernel_folder().glob("*/*"))


def cached(key: object, make: Callable[[], bytes]) -> bytes:
    """What `make` gave for this key, from the disk if it is there and whole."""
    name = hashlib.sha256(repr((key, _compiler_version())).encode()).hexdigest()
    folder = kernel_folder()
    path = folder / f"{int(name, 16) % _SHELVES:x}" / name

    def checksum(data: bytes) -> bytes:
        return hashlib.sha256(name.encode() + data).digest()

    # The file is looked at too, since whoever can write to `cache_dir` can swap the folder.
    with contextlib.suppress(OSError), path.open("rb") as file:
        if _is_private(folder.lstat()) and _is_private(os.fstat(file.fileno())):
            stored, data = file.read(_CHECKSUM_BYTES), file.read()
            if stored == checksum(data):
                return data
    data = make()
    with contextlib.suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if _is_private(folder.lstat()) and not folder.is_symlink():
            path.parent.mkdir(mode=0o700, exist_ok=True)
            _write(path, checksum(data) + data)
            _trim(path.parent)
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


def _trim(shelf: Path) -> None:
    """Deletes the oldest entries. Other processes may be doing the same."""
    found = []
    for path in shelf.iterdir():
        with contextlib.suppress(FileNotFoundError):
            found.append(((status := path.stat()).st_mtime_ns, status.st_size, path))
    total = 0
    for _, size, path in sorted(found, reverse=True):
        total += size
        if total > _MOST_BYTES // _SHELVES:
            path.unlink(missing_ok=True)
