"""Refusing a result that is too large, before it is made."""

import os

MEMORY_BYTES = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def check_fits(op: str, size: float) -> None:
    """Raise for `size` bytes that the system might promise, and then fail to hold."""
    if size > MEMORY_BYTES // 2:
        raise MemoryError(
            f"{op}: the result needs {int(size):,} bytes, "
            f"over half of the {MEMORY_BYTES:,} there are."
        )
