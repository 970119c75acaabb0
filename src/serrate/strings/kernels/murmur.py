"""Austin Appleby's MurmurHash64A, for compiled code."""

from serrate.strings.kernels.words import U64, Memory, Word, read64, read_part

_MULTIPLIER = U64(0xC6A4A7935BD1E995)


def murmur64a(memory: Memory, start: int, stop: int, seed: Word) -> Word:
    size = stop - start
    state = seed ^ (U64(size) * _MULTIPLIER)
    for block in range(size >> 3):
        word = _fold(read64(memory, start + 8 * block) * _MULTIPLIER) * _MULTIPLIER
        state = (state ^ word) * _MULTIPLIER
    if left := size & 7:
        state = (state ^ read_part(memory, stop - left, left)) * _MULTIPLIER
    return _fold(_fold(state) * _MULTIPLIER)


def _fold(word: Word) -> Word:
    return word ^ (word >> U64(47))
