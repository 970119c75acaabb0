"""Numbers of about twice the precision, as the sum of a float and a far smaller one."""

from typing import NamedTuple

from serrate.backend.llvm import Operand, Value
from serrate.backend.mathlib.floats import fma


class Pair(NamedTuple):
    high: Value
    low: Value

    def times(self, high: Operand, low: Operand | None = None) -> "Pair":
        """The product with `high + low`."""
        product, error = exact_product(self.high, high)
        error = fma(self.low, high, error)
        return Pair(product, error if low is None else fma(self.high, low, error))

    def added_to(self, high: Operand, low: Operand | None = None) -> "Pair":
        """The sum with `high + low`, which is zero or the greater in size."""
        total, error = exact_sum(self.high.like(high), self.high)
        return Pair(total, error + (self.low if low is None else self.low + low))


def exact_product(a: Value, b: Operand) -> Pair:
    product = a * b
    return Pair(product, fma(a, b, -product))


def exact_sum(a: Value, b: Value) -> Pair:
    """`a + b`, where `a` is zero or the greater in size."""
    total = a + b
    return Pair(total, b - (total - a))
