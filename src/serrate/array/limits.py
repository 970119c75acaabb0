"""Refusing a result that is too large, before it is made."""

import os


def check_fits(op: str, size: float) -> None:
    """Raise for `size` bytes that the system might promise, and then fail to hold."""
    if size > (memory := os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")) // 2:
        raise MemoryError(
            f"{op}: the result needs {int(size):,} bytes, over half of the {memory:,} there are."
        )
