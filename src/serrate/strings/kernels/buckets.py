"""The bucket of one string under each hash."""

import numpy as np

from serrate.strings.kernels.farmhash import fingerprint64
from serrate.strings.kernels.murmur import murmur64a
from serrate.strings.kernels.siphash import siphash24
from serrate.strings.kernels.words import U64, Memory, Word

_TENSORFLOW_SEED = U64(0xDECAFCAFFE)


def by_murmur(start: int, stop: int, memory: Memory, buckets: Word) -> np.int64:
    return np.int64(murmur64a(memory, start, stop, _TENSORFLOW_SEED) % buckets)


def by_farmhash(start: int, stop: int, memory: Memory, buckets: Word) -> np.int64:
    return np.int64(fingerprint64(memory, start, stop) % buckets)


def by_siphash(
    start: int, stop: int, memory: Memory, buckets: Word, key0: Word, key1: Word
) -> np.int64:
    return np.int64(siphash24(memory, start, stop, key0, key1) % buckets)
