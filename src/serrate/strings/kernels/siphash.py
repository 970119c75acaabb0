"""Aumasson and Bernstein's SipHash-2-4, for compiled code."""

from serrate.strings.kernels.words import U64, Memory, Word, read64, read_part, rotate_left

State = tuple[Word, Word, Word, Word]

# "somepseudorandomlygeneratedbytes"
_V0, _V1 = U64(0x736F6D6570736575), U64(0x646F72616E646F6D)
_V2, _V3 = U64(0x6C7967656E657261), U64(0x7465646279746573)


def siphash24(memory: Memory, start: int, stop: int, key0: Word, key1: Word) -> Word:
    size = stop - start
    state = (key0 ^ _V0, key1 ^ _V1, key0 ^ _V2, key1 ^ _V3)
    for block in range(size >> 3):
        state = _absorb(state, read64(memory, start + 8 * block))
    last = read_part(memory, stop - (size & 7), size & 7) | (U64(size) << U64(56))
    a, b, c, d = _absorb(state, last)
    a, b, c, d = _round(_round(_round(_round((a, b, c ^ U64(0xFF), d)))))
    return a ^ b ^ c ^ d


def _absorb(state: State, word: Word) -> State:
    a, b, c, d = state
    a, b, c, d = _round(_round((a, b, c, d ^ word)))
    return a ^ word, b, c, d


def _round(state: State) -> State:
    a, b, c, d = state
    a, c = a + b, c + d
    b, d = rotate_left(b, 13) ^ a, rotate_left(d, 16) ^ c
    a, c = rotate_left(a, 32) + d, c + b
    b, d = rotate_left(b, 17) ^ c, rotate_left(d, 21) ^ a
    return a, b, rotate_left(c, 32), d
