"""Number theory, and the bits of integers."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from serrate.frontend.library.primitives import float_bits, from_bits, is_constant, refuse, to_bits
from serrate.frontend.natives import method_of, stands_for


def _magnitude(n: Any) -> Any:
    if is_constant(n) and abs(n) >= 2**64:
        raise OverflowError("this integer needs more than 64 bits")
    return -to_bits(n) if n < 0 else to_bits(n)


@stands_for(math.gcd)
def gcd(*integers: int) -> int:
    a = to_bits(0)
    for n in integers:
        b = _magnitude(operator.index(n))
        while b:
            a, b = b, a % b
    return int(a)


@stands_for(math.lcm)
def lcm(*integers: int) -> int:
    multiple = 1
    for each in integers:
        n = abs(operator.index(each))
        multiple = multiple // gcd(multiple, n) * n if n else 0
    return multiple


@stands_for(math.isqrt)
def isqrt(n: int, /) -> int:
    whole = operator.index(n)
    if whole < 0:
        raise ValueError("isqrt() argument must be nonnegative")
    root = int(math.sqrt(whole))  # rounding can make this one too large, but never too small
    return root - (root * root > whole)


def _count(n: int) -> int:
    whole = operator.index(n)
    if whole < 0:
        raise ValueError("the argument must be a non-negative integer")
    return whole


@stands_for(math.factorial)
def factorial(n: int, /) -> int:
    return perm(n)


@stands_for(math.perm)
def perm(n: int, k: int | None = None, /) -> int:
    total = _count(n)
    chosen = total if k is None else _count(k)
    if chosen > total:
        return 0
    ways = 1
    for i in range(chosen):
        ways *= total - i
    return ways


@stands_for(math.comb)
def comb(n: int, k: int, /) -> int:
    total, chosen = _count(n), _count(k)
    ways = int(chosen <= total)
    for i in range(1, min(chosen, total - chosen) + 1):
        shared = gcd(ways, i)  # dividing first keeps each step within the result
        ways = (ways // shared) * ((total - i + 1) // (i // shared))
    return ways


def _times_modulo(a: Any, b: Any, modulus: Any) -> Any:
    """Of uint64s below a modulus of at most 2**63, so that no sum wraps."""
    if (a | b) >> 32 == 0:
        return a * b % modulus
    product = to_bits(0)
    while b:
        product = product + a * (b & 1)
        product = product - modulus if product >= modulus else product
        a = a + a - modulus if a + a >= modulus else a + a
        b = b >> 1
    return product


def _inverse(value: Any, modulus: Any) -> Any:
    """Euclid's algorithm. The coefficients alternate in sign, so their sizes are kept."""
    a, b, x, y, is_negative = modulus, value, to_bits(0), to_bits(1), True
    while b:
        a, b, x, y, is_negative = b, a % b, y, x + a // b * y, not is_negative
    if a != 1:
        raise ValueError("base is not invertible for the given modulus")
    return (modulus - x) % modulus if is_negative else x


def power_modulo(base: Any, exp: Any, mod: Any) -> int:
    if isinstance(base, np.generic) or isinstance(exp, np.generic) or isinstance(mod, np.generic):
        refuse(
            "`pow` with a modulus takes Python's integers, not NumPy's.\nWrap each in `int(...)`."
        )
    if not (isinstance(base, int) and isinstance(exp, int) and isinstance(mod, int)):
        raise TypeError("pow() 3rd argument not allowed unless all arguments are integers")
    if is_constant(mod) and abs(mod) > 2**63:
        raise OverflowError("this modulus needs more than 64 bits")
    if mod == 0:
        raise ValueError("pow() 3rd argument cannot be 0")
    modulus, rest = _magnitude(mod), _magnitude(exp)
    square = _magnitude(base) % modulus
    if base < 0:
        square = (modulus - square) % modulus
    if exp < 0:
        square = _inverse(square, modulus)
    power = to_bits(1) % modulus
    while rest:
        if rest & 1:
            power = _times_modulo(power, square, modulus)
        square, rest = _times_modulo(square, square, modulus), rest >> 1
    return from_bits(power - modulus if mod < 0 and power else power)


@stands_for(int.bit_length)
@method_of(int)
def bit_length(n: int) -> int:
    """The exponent of a float, which is exact for 32 bits."""
    if is_constant(n):
        return len(bin(abs(n))) - 2 if n else 0
    size = _magnitude(n)
    high = size >> 32
    exponent = from_bits(float_bits(float(high if high else size)) >> 52)
    return exponent - 1022 + (32 if high else 0) if n else 0


@stands_for(int.bit_count)
@method_of(int, np.integer)
def bit_count(n: int) -> int:
    if is_constant(n):
        return bin(n).count("1")
    bits = _magnitude(n)
    bits = bits - ((bits >> 1) & 0x5555555555555555)
    bits = (bits & 0x3333333333333333) + ((bits >> 2) & 0x3333333333333333)
    return from_bits((((bits + (bits >> 4)) & 0x0F0F0F0F0F0F0F0F) * 0x0101010101010101) >> 56)
