"""Writing a file so that it appears whole or not at all."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

Path = str | os.PathLike[str]


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """A binary file, which takes the place of `path` only if the block ends without an exception.

    The block may close it. A file that is replaced passes on its permissions, and a link keeps
    pointing at the new one. A pipe or a device cannot be replaced, so it is written to directly.
    """
    name = os.path.expanduser(path)
    if os.path.exists(name) and not os.path.isfile(name):
        with open(name, "wb") as file:
            yield file
        return
    target = os.path.realpath(name)
    if os.path.exists(target) and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), name)
    draft = os.path.join(os.path.dirname(target), f".serrate-{os.urandom(8).hex()}.partial")
    try:
        try:
            handle = open(draft, "xb", buffering=0)  # noqa: SIM115
        except OSError as error:
            raise OSError(error.errno, error.strerror, name) from None  # the name the user knows
        with handle:
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            with open(handle.fileno(), "wb", closefd=False) as file:
                yield file
            os.fsync(handle.fileno())
        os.replace(draft, target)
    except BaseException:
        with suppress(OSError):
            os.unlink(draft)
        raise
