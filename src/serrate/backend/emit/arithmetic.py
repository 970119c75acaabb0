"""The scalar ops of `ir/prims.py`, at any width. None traps, whatever an idle lane holds."""

from __future__ import annotations

import operator
from collections.abc import Callable

from serrate.backend import mathlib
from serrate.backend.llvm import Value, align, greatest, intrinsic, least, select
from serrate.backend.mathlib.power import SMALL_POWERS, whole_power
from serrate.ir.nodes import Atom, Const, Prim, Stmt
from serrate.ir.types import BOOL, F32, F64, I64, U64, UNSIGNED

_SMALL = 2**49
_MAGIC = 1.5 * 2**52  # adding it leaves a small integer in the low bits


def _truncated_quotient(a: Value, b: Value) -> Value:
    """`a / b` rounded toward zero, where that neither divides by zero nor overflows.

    Processors have no vector division of integers. In a float of twice the size, rounding cannot
    carry a quotient up to the next integer, so truncating that is exact.
    """
    wide = F64 if a.type.size == 4 else F32
    return (a.cast(wide) / b.cast(wide)).cast(a.type)


def _small_as_float(x: Value) -> Value:
    magic = x.fn.const(_MAGIC, F64)
    return (x + magic.bitcast(I64)).bitcast(F64) - magic


def _nearest_small(x: Value) -> Value:
    magic = x.fn.const(_MAGIC, F64)
    return (x + magic).bitcast(I64) - magic.bitcast(I64)


def _unless_large(quotient: Value, a: Value, b: Value) -> Value:
    """`quotient`, or a true division's if any lane is too large for the floats that gave it."""
    result = a.fn.cell(quotient)
    is_large = ((a + _SMALL) | (b + _SMALL)).bitcast(U64) >= 2 * _SMALL
    with a.fn.when(is_large.any(), rarely=True):
        result.set(a.binary("sdiv", b))
    return result.get()


def _wide_quotient(a: Value, b: Value) -> Value:
    """`a / b` rounded toward zero for int64s, nearly all of which are small enough for doubles."""
    whole = intrinsic("trunc", _small_as_float(a) / _small_as_float(b))
    return _unless_large(_nearest_small(whole), a, b)


def _divmod_by_constant(a: Value, b: Value, divisor: int) -> tuple[Value, Value]:
    """For a vector of int64s and a positive divisor.

    A small product with the reciprocal is off by under a quarter, so the integer nearest to it is
    the floor or the next.
    """
    if divisor * _SMALL >= 2**63:
        guess = _nearest_small(a.cast(F64) * (1 / divisor))
    else:
        guess = _unless_large(_nearest_small(_small_as_float(a) * (1 / divisor)), a, b)
    remainder = a - guess * b
    is_over = remainder < 0
    return select(is_over, guess - 1, guess), select(is_over, remainder + b, remainder)


def _divide(a: Value, b: Value, unsafe: Value) -> tuple[Value, Value, Value]:
    """The truncated quotient, its remainder, and the divisor, which is 1 in `unsafe` lanes."""
    divisor = select(unsafe, 1, b)
    constant = not b.text.startswith("%")  # LLVM turns these into multiplications
    is_vector, name = max(a.width, b.width) > 1, "sdiv" if a.type.kind == "i" else "udiv"
    if is_vector and a.type.size <= 4 and not constant:
        quotient = _truncated_quotient(a, divisor)
    elif is_vector and a.type is I64:
        quotient = _wide_quotient(*align(a, divisor))
    else:
        quotient = a.binary(name, divisor)
    return quotient, a - quotient * divisor, divisor


def _integer_divmod(a: Value, b: Value) -> tuple[Value, Value]:
    if a.width > 1 and a.type is I64 and b.text.isdigit() and int(b.text):
        return _divmod_by_constant(a, b, int(b.text))
    zero = b.eq(0)
    if a.type.kind != "i":
        quotient, remainder, _ = _divide(a, b, zero)
        return select(zero, 0, quotient), remainder
    negating = b.eq(-1)  # the least integer over -1 would trap
    quotient, remainder, divisor = _divide(a, b, zero | negating)
    rounds = remainder.ne(0) & ((remainder ^ divisor) < 0)
    quotient = select(zero, 0, select(negating, -a, quotient - rounds.cast(a.type)))
    return quotient, select(rounds, remainder + divisor, remainder)


def _float_divmod(a: Value, b: Value) -> tuple[Value, Value]:
    """Step for step what Python and NumPy compute, so that the bits agree."""
    zero = a.like(0.0)
    remainder = mathlib.FUNCTIONS["fmod"](*align(a, b))
    quotient = (a - remainder) / b
    rounds = remainder.ne(0) & ((b < 0) ^ (remainder < 0))
    quotient = select(rounds, quotient - 1, quotient)
    whole = intrinsic("floor", quotient)
    whole = select(quotient - whole > 0.5, whole + 1, whole)
    whole = select(quotient.eq(0), intrinsic("copysign", zero, a / b), whole)
    signed = select(rounds, remainder + b, remainder)
    whole = select(b.eq(0), a / b, whole)
    return whole, select(remainder.eq(0), intrinsic("copysign", zero, b), signed)


def _divmod(a: Value, b: Value) -> tuple[Value, Value]:
    return (_float_divmod if a.type.is_float else _integer_divmod)(a, b)


def _fmod(a: Value, b: Value) -> Value:
    if a.type.is_float:
        return mathlib.FUNCTIONS["fmod"](*align(a, b))
    if a.type.kind != "i":
        return _integer_divmod(a, b)[1]
    return _divide(a, b, b.eq(0) | b.eq(-1))[1]


def _shift(a: Value, b: Value, left: bool) -> Value:
    bits = a.type.bits
    amount = least(b.bitcast(UNSIGNED[a.type.size]), bits - 1).bitcast(a.type)
    if not left and a.type.kind == "i":
        return a >> amount
    return select(amount.eq(b), a << amount if left else a >> amount, 0)


def _overflows(name: str, a: Value, b: Value) -> Value:
    if max(a.width, b.width) == 1:
        callee = f"@llvm.s{name}.with.overflow.i64"
        a.fn.module.declarations[callee] = f"declare {{i64, i1}} {callee}(i64, i64)"
        pair = a.fn.emit(f"call {{i64, i1}} {callee}({a}, {b})", BOOL)
        return a.fn.emit(f"extractvalue {{i64, i1}} {pair.text}, 1", BOOL)
    if name == "mul":  # a wrapped product is 2**64 or more from the true one
        return abs(a.cast(F64) * b.cast(F64) - (a * b).cast(F64)) > 2.0**62
    result = a + b if name == "add" else a - b
    return ((a ^ result) & (b ^ (result if name == "add" else a))) < 0


_OPS: dict[str, Callable[..., Value]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "neg": operator.neg,
    "abs": abs,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "not": operator.invert,
    "lt": operator.lt,
    "le": operator.le,
    "eq": Value.eq,
    "ne": Value.ne,
    "min": least,
    "max": greatest,
    "minimum": lambda a, b: select((a < b) | a.ne(a), a, b),
    "maximum": lambda a, b: select((b < a) | a.ne(a), a, b),
    "scale": lambda a, b: select(a.ne(0), a * b, 0),
    "constant": lambda a: a,
    "usually": lambda holds: holds,
    "select": select,
    "length": lambda n: n,
    "in_range": lambda i, n: i.bitcast(U64) < n.bitcast(U64),
    "floordiv": lambda a, b: _divmod(a, b)[0],
    "mod": lambda a, b: _divmod(a, b)[1],
    "fmod": _fmod,
    "shl": lambda a, b: _shift(a, b, left=True),
    "shr": lambda a, b: _shift(a, b, left=False),
    "add_overflows": lambda a, b: _overflows("add", a, b),
    "sub_overflows": lambda a, b: _overflows("sub", a, b),
    "mul_overflows": lambda a, b: _overflows("mul", a, b),
}


def _exact_log2(atom: Atom) -> int | None:
    """`k`, if this is the integer constant `2**k`."""
    if not (isinstance(atom, Const) and atom.type.is_integer):
        return None
    number = int(atom.value)
    return number.bit_length() - 1 if number > 0 and number.bit_count() == 1 else None


def compute(stmt: Stmt, args: list[Value]) -> Value:
    op = stmt.op
    assert isinstance(op, Prim)
    if op.to is not None:
        return args[0].cast(op.to) if op.name == "cast" else args[0].bitcast(op.to)
    if op.name in ("floordiv", "mod") and (shift := _exact_log2(stmt.args[1])) is not None:
        return args[0] >> shift if op.name == "floordiv" else args[0] & ((1 << shift) - 1)
    if op.name == "pow" and isinstance(n := stmt.args[1], Const) and n.value in SMALL_POWERS:
        return whole_power(args[0], int(n.value))
    if op.name in _OPS:
        return _OPS[op.name](*args)
    if op.name in mathlib.FUNCTIONS:
        return mathlib.FUNCTIONS[op.name](*align(*args))
    return intrinsic(op.name, *args)
