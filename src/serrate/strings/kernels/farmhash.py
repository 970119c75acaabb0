"""FarmHash's `Fingerprint64`, by Geoff Pike, for compiled code. Each range of sizes has its mix."""

from serrate.strings.kernels.words import U64, Memory, Word, read64, rotate_right

_K0 = U64(0xC3A5C85C97CB3127)
_K1 = U64(0xB492B66FBE98F273)
_K2 = U64(0x9AE16A3B2F90404F)
_LOW_32 = U64(0xFFFFFFFF)
_LOW_8 = U64(0xFF)

Pair = tuple[Word, Word]
State = tuple[Word, Word, Word, Pair, Pair]


def fingerprint64(memory: Memory, start: int, stop: int) -> Word:
    size = stop - start
    if size > 64:
        return _long(memory, start, stop)
    head = read64(memory, start)
    if size < 8:
        return _within_word(head, U64(size))
    factor = _K2 + U64(size) * U64(2)
    last = read64(memory, stop - 8)
    if size <= 16:
        head += _K2
        u = rotate_right(last, 37) * factor + head
        return _merge(u, (rotate_right(head, 25) + last) * factor, factor)
    head *= _K1 if size <= 32 else _K2
    second, before_last = read64(memory, start + 8), read64(memory, stop - 16)
    y, v = _cross(head, second, last * factor, before_last * _K2, _K2)
    z = _merge(y, v, factor)
    if size <= 32:
        return z
    third, fourth = read64(memory, start + 16) * factor, read64(memory, start + 24)
    g, h = (y + read64(memory, stop - 32)) * factor, (z + read64(memory, stop - 24)) * factor
    u, v = _cross(third, fourth, g, h, head)
    return _merge(u, v, factor)


def _within_word(word: Word, size: Word) -> Word:
    """Fewer than eight bytes, which are the low ones of `word`."""
    if size >= 4:
        last = (word >> ((size - U64(4)) << U64(3))) & _LOW_32
        return _merge(size + ((word & _LOW_32) << U64(3)), last, _K2 + size * U64(2))
    if size == 0:
        return _K2
    middle = (word >> (size >> U64(1) << U64(3))) & _LOW_8
    last = (word >> ((size - U64(1)) << U64(3))) & _LOW_8
    y, z = (word & _LOW_8) + (middle << U64(8)), size + (last << U64(2))
    return _fold(y * _K2 ^ z * _K0) * _K2


def _long(memory: Memory, start: int, stop: int) -> Word:
    """Blocks of 64 bytes, of which the last overlaps the one before."""
    seed, zero = U64(81), U64(0)
    y = seed * _K1 + U64(113)
    z = _fold(y * _K2 + U64(113)) * _K2
    state = (seed * _K2 + read64(memory, start), y, z, (zero, zero), (zero, zero))
    for block in range((stop - start - 1) >> 6):
        state = _absorb(memory, start + 64 * block, state, _K1, U64(1))
    x, y, z, v, w = state
    factor = _K1 + ((z & _LOW_8) << U64(1))
    w0 = w[0] + U64((stop - start - 1) & 63)
    v0 = v[0] + w0
    state = (x, y, z, (v0, v[1]), (w0 + v0, w[1]))
    x, y, z, v, w = _absorb(memory, stop - 64, state, factor, U64(9))
    low = _merge(v[0], w[0], factor) + _fold(y) * _K0 + z
    return _merge(low, _merge(v[1], w[1], factor) + x, factor)


def _absorb(memory: Memory, at: int, state: State, factor: Word, weight: Word) -> State:
    x, y, z, v, w = state
    a, b, c, d, e, f, g, h = [read64(memory, at + 8 * i) for i in (0, 1, 2, 3, 4, 5, 6, 7)]
    x = (rotate_right(x + y + v[0] + b, 37) * factor) ^ (w[1] * weight)
    y = rotate_right(y + v[1] + g, 42) * factor + v[0] * weight + f
    z = rotate_right(z + w[0], 33) * factor
    return z, y, x, _weak(a, b, c, d, v[1] * factor, x + w[0]), _weak(e, f, g, h, z + w[1], y + c)


def _weak(a: Word, b: Word, c: Word, d: Word, seed0: Word, seed1: Word) -> Pair:
    """A quick hash of four words into two."""
    first = seed0 + a
    total = first + b + c
    return total + d, rotate_right(seed1 + first + d, 21) + rotate_right(total, 44) + first


def _cross(a: Word, b: Word, c: Word, d: Word, salt: Word) -> Pair:
    return rotate_right(a + b, 43) + rotate_right(c, 30) + d, a + rotate_right(b + salt, 18) + c


def _merge(u: Word, v: Word, factor: Word) -> Word:
    return _fold((v ^ _fold((u ^ v) * factor)) * factor) * factor


def _fold(word: Word) -> Word:
    return word ^ (word >> U64(47))
