"""Hashing strings into buckets, with TensorFlow's answers."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from serrate.runtime.compiled import rowwise
from serrate.runtime.hosted import hosted
from serrate.strings.buffers import unpack
from serrate.strings.kernels import buckets
from serrate.strings.kernels.words import U64, as_words
from serrate.strings.operands import Text, integer, text

_BUCKETS = "num_buckets: int >= 1"
_by_murmur = rowwise(buckets.by_murmur)
_by_farmhash = rowwise(buckets.by_farmhash)
_by_siphash = rowwise(buckets.by_siphash)


@hosted(
    inputs=["x: string"],
    outputs=["bucket: int64"],
    attrs=[_BUCKETS],
    ragged=("x",),
    per="element",
    tensorflow="strings.to_hash_bucket",
    namespace="strings",
)
def to_hash_bucket(x: Any, num_buckets: int) -> Any:
    """The MurmurHash64A of each string's bytes, with seed `0xDECAFCAFFE`, modulo `num_buckets`."""
    return _hashed(_by_murmur, text("to_hash_bucket", x), num_buckets)


@hosted(
    inputs=["x: string"],
    outputs=["bucket: int64"],
    attrs=[_BUCKETS],
    ragged=("x",),
    per="element",
    tensorflow="strings.to_hash_bucket_fast",
    namespace="strings",
)
def to_hash_bucket_fast(x: Any, num_buckets: int) -> Any:
    """FarmHash's `Fingerprint64` of each string's bytes, modulo `num_buckets`."""
    return _hashed(_by_farmhash, text("to_hash_bucket_fast", x), num_buckets)


@hosted(
    inputs=["x: string"],
    outputs=["bucket: int64"],
    attrs=[_BUCKETS, "key: list(int) >= 2"],
    ragged=("x",),
    per="element",
    tensorflow="strings.to_hash_bucket_strong",
    namespace="strings",
)
def to_hash_bucket_strong(x: Any, num_buckets: int, key: Sequence[int]) -> Any:
    """The SipHash-2-4 of each string's bytes, modulo `num_buckets`.

    key: Two 64-bit integers, signed or not, each laid out as eight little-endian bytes.
    """
    source = text("to_hash_bucket_strong", x)
    if isinstance(key, str | bytes) or not np.iterable(key):
        raise TypeError(f"{source.op}: `key` must be two integers, not {type(key).__name__}.")
    halves = [integer(source.op, half, f"key[{k}]") for k, half in enumerate(key)]
    if len(halves) != 2 or not all(-(2**63) <= half < 2**64 for half in halves):
        raise ValueError(f"{source.op}: `key` must be two integers that each fit in 64 bits.")
    key0, key1 = (U64(half % 2**64) for half in halves)
    return _hashed(_by_siphash, source, num_buckets, key0=key0, key1=key1)


def _hashed(kernel: Callable[..., Any], source: Text, num_buckets: int, **key: Any) -> Any:
    count = integer(source.op, num_buckets, "num_buckets")
    if not 1 <= count < 2**63:
        raise ValueError(f"{source.op}: `num_buckets` must be from 1 to 2**63 - 1, not {count}.")
    if not len(source.flat):
        return source.numbers(np.empty(0, np.int64))
    offsets, data = unpack(source.flat)
    starts, stops = offsets.array[:-1], offsets.array[1:]
    found = kernel(starts, stops, memory=as_words(data), buckets=U64(count), **key)
    return source.numbers(found.layout.values)
