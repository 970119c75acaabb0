"""What each scalar op means. Constant folding and the reference interpreter share this table.

Operands have one type, except for the condition of `select`. Every op is total, with NumPy's
answer: integers wrap, `x // 0` is 0, and a shift by the width or more gives 0 or -1.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from serrate.ir.nodes import Atom, Prim
from serrate.ir.types import BOOL, I64, Scalar


def _overflows(op: Callable[[int, int], int]) -> Callable[[Any, Any], bool]:
    return lambda a, b: not I64.low <= op(int(a), int(b)) <= I64.high


def _fused_multiply_add(*terms: Any) -> Any:
    """Of float64s: `a * b + c`, rounded once."""
    a, b, c = terms
    if not np.isfinite([a, b]).all():
        return a * b + c
    if not np.isfinite(c):
        return c
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    try:
        return float(exact) if exact else a * b + c  # which gives a zero its sign
    except OverflowError:
        return np.inf if exact > 0 else -np.inf


def _extreme(beats: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda a, b: a if beats(a, b) or a != a else b


TESTS: dict[str, Callable[..., Any]] = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "in_range": lambda i, n: 0 <= i < n,  # n is never negative
    "add_overflows": _overflows(operator.add),
    "sub_overflows": _overflows(operator.sub),
    "mul_overflows": _overflows(operator.mul),
}

# These are exact, so every schedule, the interpreter and constant folding agree to the bit.
EXACT: dict[str, Callable[..., Any]] = {
    **TESTS,
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "floordiv": np.floor_divide,
    "mod": np.remainder,
    "fmod": np.fmod,
    "neg": np.negative,
    "abs": np.abs,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "not": np.invert,
    "shl": np.left_shift,
    "shr": np.right_shift,
    "min": np.minimum,  # integers only
    "max": np.maximum,
    "minimum": _extreme(operator.lt),  # of floats: NaN wins, and then the second of equals
    "maximum": _extreme(operator.gt),
    "scale": lambda a, b: a * b if a else 0,  # a cotangent of zero stays zero, even times NaN
    "usually": lambda holds: holds,  # the first code to be compiled may check it and rely on it
    "constant": lambda a: a,  # has no derivative
    "select": lambda condition, a, b: a if condition else b,
    "length": lambda n: n,  # promises that n is the length of something in memory
    "sqrt": np.sqrt,
    "floor": np.floor,
    "ceil": np.ceil,
    "trunc": np.trunc,
    "rint": np.rint,
    "copysign": np.copysign,
    "fma": _fused_multiply_add,
}

_NUMPY_MATH = """exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan atan2
    sinh cosh tanh asinh acosh atanh hypot pow cbrt"""

# These come from the math library, within its error bounds. They are never folded, so that a
# result does not depend on whether an operand happened to be known.
MATH: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in _NUMPY_MATH.split()},
    "erf": math.erf,
    "erfc": math.erfc,
}

SUM_PARTIALS, SUM_BLOCK = 32, 4096


def result_type(op: Prim, args: Sequence[Atom]) -> Scalar:
    type_ = op.to or (BOOL if op.name in TESTS else args[-1].type)
    assert isinstance(type_, Scalar)
    return type_


def evaluate(op: Prim, args: Sequence[Any], type_: Scalar) -> Any:
    """Apply an op to NumPy scalars. `type_` is that of the result."""
    with np.errstate(all="ignore"):
        if op.name == "cast":
            return args[0].astype(type_.numpy)
        if op.name == "bitcast":
            return args[0].view(type_.numpy)
        return type_.numpy.type((EXACT.get(op.name) or MATH[op.name])(*args))


def cost(op: Prim, args: Sequence[Atom]) -> int:
    """Rough time, in additions."""
    if op.name in MATH or op.name in ("floordiv", "mod", "fmod"):
        by_power_of_two = getattr(args[-1], "value", 0) in (2, 4, 8, 16, 32, 64, 128, 256)
        return 1 if by_power_of_two and not getattr(args[0].type, "is_float", False) else 20
    return (
        4 if op.name in ("div", "sqrt") else int(op.name not in ("length", "constant", "usually"))
    )


def fold_identity(kind: str, type_: Scalar) -> Any:
    """What a fold of no values gives."""
    if kind == "min":
        return math.inf if type_.is_float else type_.high
    if kind == "max":
        return -math.inf if type_.is_float else type_.low
    if kind == "and":  # every bit is set
        return -1 if type_.kind == "i" else type_.high
    return int(kind == "mul")


def ordered_sum(values: np.ndarray) -> Any:
    """The one order in which floats are summed, on every schedule and vector width.

    In each block, element `i` goes into partial `i mod 32` and the partials fold by halving.
    The blocks' sums are then added in order, in double precision.
    """
    total = np.float64(0)
    for first in range(0, len(values), SUM_BLOCK):
        block = values[first : first + SUM_BLOCK]
        partials = np.zeros(SUM_PARTIALS, values.dtype)
        for start in range(0, len(block), SUM_PARTIALS):
            piece = block[start : start + SUM_PARTIALS]
            partials[: len(piece)] += piece
        while len(partials) > 1:
            partials = np.add(*np.split(partials, 2))
        total += partials[0]
    return total.astype(values.dtype)
