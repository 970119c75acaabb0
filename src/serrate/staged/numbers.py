"""Arithmetic on Python's own numbers, and conversions between the kinds of number.

A Python int is an int64 that raises `OverflowError` where it would not be exact.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from serrate.errors import Refusal, TooLargeError, UnsupportedValueError
from serrate.ir.nodes import FALSE, TRUE, Atom, Const, const
from serrate.ir.types import BOOL, F64, I64, U64, Scalar
from serrate.staged.control import branch, check, fail, narrow, split
from serrate.staged.forms import promoted
from serrate.staged.loops import repeat
from serrate.staged.stage import current
from serrate.staged.values import Num, Value, as_num, children, is_number, number, with_children

TOO_LARGE = "this integer needs more than 64 bits; use np.int64 or np.uint64 if it should wrap"
COMPARISONS = {
    "eq": ("eq", False),
    "ne": ("ne", False),
    "lt": ("lt", False),
    "le": ("le", False),
    "gt": ("lt", True),
    "ge": ("le", True),
}


def type_name(value: Value) -> str:
    if isinstance(value, Num):
        return value.kind.__name__ if isinstance(value.kind, type) else f"numpy.{value.type.numpy}"
    cls: type = getattr(value, "cls", type(value))
    return str(getattr(cls, "stands_for", cls).__name__)


def static(value: Value, what: str) -> Value:
    """`value` as plain Python, for where the code to generate depends on it."""
    value = narrow(value)
    if isinstance(value, Num):
        if isinstance(value.atom, Const):
            return value.atom.value
        current().frontend.pin(value.atom)
    elif isinstance(value, tuple | slice):
        return with_children(value, [static(part, what) for part in children(value)])
    elif not children(value):
        return value
    raise Refusal(
        f"{what} must be known before the function runs, but here it depends on the data.\n"
        "Pass it as an argument, or write an `if` with a constant in each arm."
    )


def compare_atoms(name: str, a: Atom, b: Atom) -> Atom:
    prim, swapped = COMPARISONS[name]
    return current().prim(prim, *((b, a) if swapped else (a, b)))


def is_nan(x: Atom) -> Atom:
    return current().prim("ne", x, x) if x.type.is_float else FALSE  # type: ignore[union-attr]


def is_infinite(x: Atom) -> Atom:
    s = current()
    return s.prim("eq", s.prim("abs", x), math.inf) if x.type.is_float else FALSE  # type: ignore[union-attr]


def is_finite(x: Atom) -> Atom:
    s = current()
    return s.prim("lt", s.prim("abs", x), math.inf) if x.type.is_float else TRUE  # type: ignore[union-attr]


# ---- Conversions ----


def operand(value: Value, type_: Scalar) -> Atom:
    """A number as an operand of type `type_`. A Python int must fit."""
    s = current()
    if not is_number(value):
        if not (type_.is_float or type_ is BOOL or type_.low <= value <= type_.high):
            fail(OverflowError, f"Python integer {value} out of bounds for {type_.numpy}")
        return const(value, type_)
    num = as_num(value)
    if num.kind is int and type_.is_integer and type_ is not I64:
        _check_fits(num.atom, type_)
    return promoted(s, num, type_)


def _check_fits(atom: Atom, type_: Scalar) -> None:
    s = current()
    fits = s.both(s.prim("le", type_.low, atom), s.prim("le", atom, min(type_.high, I64.high)))
    check(fits, OverflowError, f"Python integer {{0}} out of bounds for {type_.numpy}", atom)


def converted(value: Value, type_: Scalar) -> Atom:
    """What storing a number in an array of `type_` stores. NumPy goes through a Python int."""
    if is_number(value) and type_.is_integer and as_num(value).type is not type_:
        num = as_num(value)
        if num.is_python or (type_.kind == "i" and num.type is not BOOL):
            value = to_int(num)
        else:
            return current().cast(num.atom, type_)
    return operand(value, type_)


def to_int(value: Value) -> Value:
    """`int(value)`."""
    s, num = current(), as_num(value)
    if num.type.is_float:
        x = s.cast(num.atom, F64)
        check(s.negate(is_nan(x)), ValueError, "cannot convert float NaN to integer")
        check(s.negate(is_infinite(x)), OverflowError, "cannot convert float infinity to integer")
        check(
            s.both(s.prim("le", -(2.0**63), x), s.prim("lt", x, 2.0**63)), TooLargeError, TOO_LARGE
        )
    elif num.type is U64:
        check(s.prim("le", num.atom, I64.high), TooLargeError, TOO_LARGE)
    return number(s.cast(num.atom, I64) if num.type.is_float else promoted(s, num, I64), int)


def to_float(value: Value) -> Atom:
    def one(case: Value) -> Value:
        if not isinstance(case, Num | int | float):
            fail(TypeError, f"must be real number, not {type_name(case)}")
        return Num(operand(case, F64), float)

    return as_num(split(one, value, pure=True)).atom


def to_index(value: Value, error: type[Exception] = TypeError, takes_bool: bool = True) -> Atom:
    """`operator.index(value)`, as an int64."""

    def one(case: Value) -> Value:
        if isinstance(case, int) and not is_number(case):
            return I64.high if case > 0 else I64.low
        if not takes_bool and is_number(case) and as_num(case).type is BOOL:
            raise Refusal(
                "To NumPy, a bool as an index is a mask, and adds an axis.\n"
                "Write `int(flag)` to pick item 0 or 1."
            )
        if not is_number(case) or as_num(case).type.is_float or as_num(case).kind is BOOL:
            fail(error, f"'{type_name(case)}' object cannot be interpreted as an integer")
        return to_int(case)

    return as_num(split(one, value, pure=True)).atom


# ---- Operators, on operands that are all Python's ----


def python_compare(name: str, a: Num, b: Num) -> Atom:
    s = current()
    if a.type.is_float == b.type.is_float:
        type_ = F64 if a.type.is_float else I64
        return compare_atoms(name, promoted(s, a, type_), promoted(s, b, type_))
    x, y = promoted(s, a, F64), promoted(s, b, F64)
    whole, rounded = (b, y) if a.type.is_float else (a, x)
    if whole.kind is bool or (isinstance(whole.atom, Const) and abs(whole.atom.value) <= 2**53):
        return compare_atoms(name, x, y)
    # Python compares exactly. Rounding the int matters only if it makes the two equal.
    capped = s.prim("eq", rounded, 2.0**63)
    error = s.select(capped, -1, s.sub(whole.atom, s.cast(rounded, I64)))
    exactly = compare_atoms(name, *((error, const(0)) if whole is a else (const(0), error)))
    is_large = s.either(s.prim("lt", whole.atom, -(2**53)), s.prim("lt", 2**53, whole.atom))
    return s.select(s.both(is_large, s.prim("eq", x, y)), exactly, compare_atoms(name, x, y))


def python_binary(name: str, a: Num, b: Num) -> Value:
    s = current()
    if name in COMPARISONS:
        return number(python_compare(name, a, b), bool)
    if a.kind is b.kind is bool and name in ("and", "or", "xor"):
        return number(s.prim(name, a.atom, b.atom), bool)
    if float in (a.kind, b.kind):
        return _float_binary(name, promoted(s, a, F64), promoted(s, b, F64))
    return _int_binary(name, promoted(s, a, I64), promoted(s, b, I64))


def _float_binary(name: str, x: Atom, y: Atom) -> Value:
    s = current()
    if name == "pow":
        return number(float_power(x, y, ZeroDivisionError), float)
    if name not in ("add", "sub", "mul", "div", "floordiv", "mod"):
        return NotImplemented
    if name in ("div", "floordiv", "mod"):
        check(s.prim("ne", y, 0.0), ZeroDivisionError, "float division by zero")
    return number(s.prim(name, x, y), float)


def float_power(x: Atom, y: Atom, on_zero: type[Exception]) -> Atom:
    s = current()
    finite = s.both(is_finite(x), is_finite(y))
    pole = s.both(s.prim("eq", x, 0.0), s.both(s.prim("lt", y, 0.0), is_finite(y)))
    check(s.negate(pole), on_zero, "0.0 cannot be raised to a negative power")
    fractional = s.both(s.prim("lt", x, 0.0), s.prim("ne", s.prim("floor", y), y))
    message = "a negative number to a fractional power is complex, which is not supported"
    check(s.negate(s.both(finite, fractional)), UnsupportedValueError, message)
    result = s.prim("pow", x, y)
    check(s.negate(s.both(finite, is_infinite(result))), OverflowError, "result too large")
    return result


def exact(name: str, x: Atom, y: Atom) -> Atom:
    s = current()
    fits = s.negate(s.prim(f"{name}_overflows", x, y))
    if s.predicate is not None and name != "mul":
        # Sums of NumPy's integers seldom wrap either, and checking both kinds needs no guards.
        fits = s.prim("usually", fits)
    check(fits, TooLargeError, TOO_LARGE)
    return s.prim(name, x, y)


def _int_binary(name: str, x: Atom, y: Atom) -> Value:
    s = current()
    if name in ("add", "sub", "mul"):
        return number(exact(name, x, y), int)
    if name in ("div", "floordiv", "mod"):
        check(s.prim("ne", y, 0), ZeroDivisionError, "division by zero")
    if name in ("shl", "shr"):
        check(s.prim("le", 0, y), ValueError, "negative shift count")
    if name == "div":
        return number(_quotient(x, y), float)
    if name == "pow":
        return branch(
            s.prim("lt", y, 0),
            lambda: _float_binary(name, s.cast(x, F64), s.cast(y, F64)),
            lambda: number(integer_power(x, y, lambda p, q: exact("mul", p, q)), int),
        )
    if name == "matmul":
        return NotImplemented
    result = s.prim(name, x, y)
    if name == "floordiv":
        check(s.either(s.prim("ne", y, -1), s.prim("ne", x, I64.low)), TooLargeError, TOO_LARGE)
    if name == "shl":
        check(s.prim("eq", s.prim("shr", result, y), x), TooLargeError, TOO_LARGE)
    return number(result, int)


def _quotient(x: Atom, y: Atom) -> Atom:
    """Python rounds the exact quotient once. Beyond 2**53 that takes long division."""
    s = current()

    def is_small(a: Atom) -> Atom:
        return s.both(s.prim("le", -(2**53), a), s.prim("le", a, 2**53))

    def long_division() -> list[Atom]:
        a, b = (s.cast(s.prim("abs", each), U64) for each in (x, y))

        def digit(_: Atom, quotient: Atom, rest: Atom, scale: Atom) -> list[Atom]:
            more = s.prim("lt", quotient, 1 << 55)
            carries = s.prim("le", b, twice := s.add(rest, rest))
            longer = s.add(s.add(quotient, quotient), s.cast(carries, U64))
            following = (longer, s.select(carries, s.sub(twice, b), twice), s.mul(scale, 0.5))
            return [
                more,
                *(s.select(more, n, o) for n, o in zip(following, (quotient, rest, scale))),
            ]

        first = [s.prim("floordiv", a, b), s.prim("mod", a, b), const(1, F64)]
        quotient, rest, scale = s.loop(const(128), first, digit)
        sticky = s.prim("or", quotient, s.cast(s.prim("ne", rest, 0), U64))
        return [s.prim("copysign", s.mul(s.cast(sticky, F64), scale), plain)]

    plain = s.prim("div", s.cast(x, F64), s.cast(y, F64))
    return s.branch(s.both(is_small(x), is_small(y)), lambda: [plain], long_division)[0]


def integer_power(x: Atom, y: Atom, times: Callable[[Atom, Atom], Atom]) -> Atom:
    """`x ** y` for `y >= 0`, from the top bit down, so that no step exceeds the result."""
    s = current()
    one = const(1, x.type)  # type: ignore[arg-type]
    if isinstance(y, Const):
        result: Atom = one
        for bit in f"{y.value:b}":
            result = times(result, result)
            result = times(result, x) if bit == "1" else result
        return result
    top = s.sub(s.prim("shr", s.bitcast(s.cast(s.prim("or", y, 1), F64), I64), 52), 1023)

    def step(i: Atom, power: Value) -> Value:
        bit = s.prim("ne", s.prim("and", s.prim("shr", s.cast(y, I64), s.sub(top, i)), 1), 0)
        return Num(times(times(power.atom, power.atom), s.select(bit, x, one)), power.kind)

    return as_num(repeat(s.add(top, 1), number(one), step)).atom


def python_unary(name: str, a: Num) -> Value:
    s = current()
    if a.kind is float:
        return (
            NotImplemented
            if name == "not"
            else a
            if name == "pos"
            else number(s.prim(name, a.atom), float)
        )
    x = promoted(s, a, I64)
    if name in ("neg", "abs"):
        check(s.prim("ne", x, I64.low), TooLargeError, TOO_LARGE)
    return number(x if name == "pos" else s.prim(name, x), int)


def compare_with_huge(name: str, num: Num, huge: int) -> Value:
    """`num` against a Python int of more than 64 bits."""
    if num.type.is_float or (num.type is U64 and 0 <= huge <= U64.high):
        return number(
            compare_atoms(name, num.atom, const(huge, num.type)), bool if num.is_python else BOOL
        )
    answer = compare_atoms(name, const(0), const(1 if huge > 0 else -1))
    return number(answer, bool if num.is_python else BOOL)
