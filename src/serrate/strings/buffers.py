"""The memory of flat `large_string` and `large_binary` arrays, shared with NumPy and kernels."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from serrate.array import Array, Layout, Offsets
from serrate.array.nodes import Text
from serrate.settings import settings

Bytes = NDArray[np.uint8]
Flat = Any
"""A `pyarrow.Array` of `large_string` or `large_binary`, with no nulls."""


_LEAST_SHARE = 1 << 15  # of elements, for a thread to be worth starting


def arrow() -> Any:
    """`pyarrow`, with `compute`. It is slow to import, so that waits for first use."""
    import pyarrow.compute

    return pyarrow


def compute() -> Any:
    return arrow().compute


def in_threads(kernel: Callable[[Any], Any], elements: Any) -> Any:
    """Run an elementwise Arrow kernel, which uses one thread and drops the GIL, on all threads."""
    count = min(settings.threads, len(elements) // _LEAST_SHARE)
    if count < 2:
        return kernel(elements)
    from concurrent.futures import ThreadPoolExecutor

    size = -(-len(elements) // count)
    shares = [elements[start : start + size] for start in range(0, len(elements), size)]
    with ThreadPoolExecutor(count) as pool:  # one that lasted would not survive a fork
        return arrow().concat_arrays(pool.map(kernel, shares))


def unpack(flat: Flat) -> tuple[Offsets, Bytes]:
    """Where each string starts, from 0, and the bytes of them all."""
    text = Text.of_arrow(flat)
    return text.offsets, text.data


def pack(offsets: Offsets, data: Any, is_str: bool) -> Flat:
    """The inverse of `unpack`, over any buffer. For `str`, it must hold valid UTF-8."""
    return Text(offsets, np.frombuffer(data, np.uint8), is_str).to_arrow()


def byte_rows(flat: Flat) -> Array:
    """The strings as the rows of a ragged `uint8` array."""
    offsets, data = unpack(flat)
    return Array.from_layout(Layout(len(flat), (offsets,), data))


def from_byte_rows(rows: Array, is_str: bool) -> Flat:
    _, (offsets,), data = rows.layout
    assert isinstance(offsets, Offsets)
    return pack(offsets, data, is_str)


def retyped(flat: Flat, is_str: bool) -> Flat:
    """The same bytes as the other type, unchecked: some kernels that suit bytes take only `str`."""
    pa = arrow()
    return flat.view(pa.large_string() if is_str else pa.large_binary())


def is_ascii(flat: Flat) -> bool:
    return bool(unpack(flat)[1].max(initial=0) < 0x80)


def to_numpy(values: Any) -> NDArray[Any]:
    """The numbers or bools that an Arrow kernel returned."""
    result: NDArray[Any] = values.to_numpy(zero_copy_only=False)
    return result
