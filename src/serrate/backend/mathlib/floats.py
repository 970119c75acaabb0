"""What the families share: the layout of a float, and exact operations on it."""

from collections.abc import Sequence
from dataclasses import dataclass

from serrate.backend.llvm import Operand, Value, intrinsic, select
from serrate.ir.types import F32, F64, SIGNED, UNSIGNED, Scalar


@dataclass(frozen=True, slots=True)
class Format:
    """An IEEE format: the number of fraction bits, and the bias of the exponent."""

    fraction: int
    bias: int

    @property
    def shifter(self) -> float:
        """Adding this rounds to an integer, and leaves that in the low bits of the sum.

        It stands in for conversions between floats and 64-bit integers, which AVX2 lacks.
        """
        return 1.5 * 2.0**self.fraction

    @property
    def least_normal(self) -> float:
        return 2.0 ** (1 - self.bias)


FORMATS: dict[Scalar, Format] = {F32: Format(23, 127), F64: Format(52, 1023)}


def bits_of(x: Value) -> Value:
    """Unsigned, because AVX2 has no arithmetic shift of 64 bits."""
    return x.bitcast(UNSIGNED[x.type.size])


def top_bit(x: Value) -> Value:
    """Whether the sign bit is set, which it is for -0.0 too."""
    return x.bitcast(SIGNED[x.type.size]) < 0


def fma(a: Value, b: Operand, c: Operand) -> Value:
    return intrinsic("fma", a, b, c)


def sqrt(x: Value) -> Value:
    return intrinsic("sqrt", x)


def copysign(size: Value, sign: Value) -> Value:
    return intrinsic("copysign", size, sign)


def at_most(x: Value, limit: Operand) -> Value:
    """The lesser of the two, or `x` if either is NaN. This form is one instruction on x86."""
    return select(x > limit, limit, x)


def at_least(x: Value, limit: Operand) -> Value:
    """The greater of the two, or `x` if either is NaN."""
    return select(x < limit, limit, x)


def horner(x: Value, coefficients: Sequence[Operand]) -> Value:
    """The polynomial in `x`, lowest power first, in the fewest instructions."""
    total = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = fma(total, x, coefficient)
    return total


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """As `horner`, but a long one runs as two chains: one more multiply, and less waiting.

    The lowest powers decide the rounding error, so they stay in order.
    """
    if len(coefficients) < 9:
        return horner(x, coefficients)
    cut, square = len(coefficients) // 4, x * x
    chains = (horner(square, coefficients[start::2]) for start in (cut, cut + 1))
    return horner(x, [*coefficients[:cut], *chains])
