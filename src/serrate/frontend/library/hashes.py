"""Hashes of keys: CPython's own, which decide the order of a set, and cheaper ones for dicts."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from serrate.errors import UnsupportedValueError
from serrate.frontend.library.characters import TEXT, text_hash
from serrate.frontend.library.primitives import (
    constant_hash,
    float_bits,
    from_bits,
    has_hashed_part,
    hashed_part,
    is_constant,
    members,
    refuse,
    to_bits,
)
from serrate.frontend.natives import stands_for

FLOATS: Any = (float, np.floating)
WHOLES: Any = (int, np.integer, np.bool_)

TIMES: Any = (np.datetime64, np.timedelta64)

_PRIME = 2**61 - 1  # a number hashes to its value modulo this
_INFINITY = 314159
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_XX1, _XX2, _XX5 = map(np.uint64, (11400714785074694791, 14029467366897019727, 2870177450012600261))


def has_nan(key: Any) -> Any:
    if isinstance(key, tuple):
        found = False
        for part in key:
            found |= has_nan(part)
        return found
    if isinstance(key, TIMES):
        return bool(np.isnat(key))
    return isinstance(key, FLOATS) and math.isnan(key)


def check_storable(key: Any) -> None:
    """Python finds a NaN by which object it is, and compiled numbers are not objects."""
    if has_nan(key):
        raise UnsupportedValueError(
            "compiled code cannot keep NaN in a set or as a key; filter it out first"
        )


def quick_hash(key: Any) -> int:
    """63 bits, of which the top ones are well mixed. Keys of any types that are equal share it."""
    return from_bits(_key_bits(key) * _GOLDEN >> 1)


def are_whole(a: Any, b: Any) -> Any:
    """Whether two keys are integers or tuples of them, which are quick to compare exactly."""
    if isinstance(a, tuple) and isinstance(b, tuple):
        is_plain = type(a) is type(b) is tuple and is_constant(len(a)) and is_constant(len(b))
        return is_plain and all(are_whole(x, y) for x, y in zip(a, b))
    return isinstance(a, WHOLES) and isinstance(b, WHOLES) and not isinstance(a, TIMES)


def _key_bits(key: Any) -> Any:
    if isinstance(key, TIMES):
        return to_bits(python_hash(key))
    if isinstance(key, WHOLES):
        return to_bits(key)
    if isinstance(key, FLOATS):
        x = float(key)
        if x == np.trunc(x) and -(2.0**63) <= x < 2.0**64:
            return to_bits(x - 2.0**64 if x >= 2.0**63 else x)
        return float_bits(x) ^ (float_bits(x) >> 32)  # the low bits of a short fraction are zero
    if has_hashed_part(key):
        return _key_bits(hashed_part(key))
    if isinstance(key, tuple):
        bits = to_bits(len(key))
        for part in key:
            bits = bits * _XX1 + _key_bits(part)
        return bits
    return to_bits(python_hash(key))


def is_reproducible(key: Any) -> Any:
    """Whether `python_hash` is CPython's. Its hashes of text and objects vary between runs."""
    if isinstance(key, frozenset):
        return _has_exact_hashes(key)
    if has_hashed_part(key):
        return is_reproducible(hashed_part(key))
    if isinstance(key, tuple):
        return _all_reproducible(key)
    return isinstance(key, FLOATS + WHOLES) and not isinstance(key, TIMES)


def _has_exact_hashes(keys: Any) -> Any:
    return _all_reproducible(members(keys)) if is_constant(keys) else keys.has_exact_hashes


def _all_reproducible(keys: tuple[Any, ...]) -> Any:
    found = True
    for key in keys:
        found &= is_reproducible(key)
    return found


@stands_for(hash)
def hash_(key: Any, /) -> int:
    found = python_hash(key)
    if not is_reproducible(key):
        refuse(
            "The `hash` of text, None or an object differs from one run of Python to the next.\n"
            "Hash numbers, or tuples of them."
        )
    if has_nan(key):
        raise UnsupportedValueError(
            "the hash of NaN is its address, which it does not have in compiled code"
        )
    return found


def python_hash(key: Any) -> int:
    if isinstance(key, TIMES):  # equal times are equal in seconds, whatever their units
        return int(key.astype("M8[s]" if isinstance(key, np.datetime64) else "m8[s]").astype(int))
    if isinstance(key, TEXT) and not is_constant(key):
        return text_hash(key)
    if isinstance(key, WHOLES):
        if not is_constant(key) or abs(key) < 2**63:
            size = -to_bits(key) if key < 0 else to_bits(key)
            folded = from_bits((size & _PRIME) + (size >> 61))
            return _signed(folded - _PRIME if folded >= _PRIME else folded, key < 0)
        return _signed(abs(key) % _PRIME, key < 0)
    if isinstance(key, FLOATS):
        return _float_hash(float(key))
    if has_hashed_part(key):
        part = hashed_part(key)
        return (-2 if part == -1 else int(part)) if isinstance(part, int) else python_hash(part)
    if isinstance(key, tuple):
        return _tuple_hash(key)
    if isinstance(key, frozenset):
        return frozenset_hash([python_hash(each) for each in members(key)])
    return constant_hash(key)


def _signed(size: int, is_negative: Any) -> int:
    """No hash is -1."""
    return (-2 if size == 1 else -size) if is_negative else size


def _float_hash(x: float) -> int:
    """Modulo 2**61 - 1, multiplying by a power of two rotates 61 bits."""
    bits = float_bits(x)
    exponent = from_bits(bits >> 52) & 0x7FF
    digits = (bits & (2**52 - 1)) | (to_bits(exponent > 0) << 52)
    turn = to_bits((exponent + (exponent == 0) - 1075) % 61)
    size = from_bits(((digits << turn) & _PRIME) | (digits >> (61 - turn)))
    return _signed(_INFINITY if exponent == 0x7FF else size, x < 0)


def _tuple_hash(key: tuple[Any, ...]) -> int:
    """A round of xxHash for each item."""
    bits = _XX5
    for part in key:
        bits = bits + to_bits(python_hash(part)) * _XX2
        bits = ((bits << 31) | (bits >> 33)) * _XX1
    found = from_bits(bits + (to_bits(len(key)) ^ _XX5 ^ 3527539))
    return 1546275796 if found == -1 else found


def frozenset_hash(hashes: list[int]) -> int:
    bits = to_bits(len(hashes) + 1) * 1927868237
    for each in hashes:
        bits ^= (to_bits(each) ^ 89869747 ^ (to_bits(each) << 16)) * 3644798167
    found = from_bits((bits ^ (bits >> 11) ^ (bits >> 25)) * 69069 + 907133923)
    return 590923713 if found == -1 else found
