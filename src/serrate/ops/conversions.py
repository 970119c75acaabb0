"""Elementwise ops that are not ufuncs: choosing, converting, clipping and rounding."""

from __future__ import annotations

import math
from functools import reduce
from typing import Any

import numpy as np

from serrate.errors import Refusal
from serrate.ir.nodes import Atom, const, element
from serrate.ir.types import BOOL, I64, U64, Scalar
from serrate.ops.checking import known_items
from serrate.ops.promotion import NUMBERS, REAL, common_type, kind_of
from serrate.ops.registry import OPS, op, scalar_type
from serrate.staged import lists
from serrate.staged.broadcasting import elementwise
from serrate.staged.control import check, fail, plain_text
from serrate.staged.convert import array_like
from serrate.staged.numbers import is_finite, is_infinite, is_nan, operand, static, type_name
from serrate.staged.numpy_changes import WHERE_WRAPS
from serrate.staged.stage import current
from serrate.staged.tensor import Tensor
from serrate.staged.values import Kind, Num, Value, as_num, is_number, number


@op(
    inputs=["condition: C", "x: T", "y: T"],
    outputs=["chosen: T"],
    attrs=[f"C: {REAL}", "T: type"],
    ragged=("condition", "x", "y"),
    per="element",
    moves=("x", "y"),
    tensorflow="where",
    awkward="where",
)
def where(condition: Value, x: Value = None, y: Value = None, /) -> Value:
    """`x` where `condition` holds, else `y`, with broadcasting. Alone, `nonzero(condition)`."""
    if x is None and y is None:
        return OPS["nonzero"](condition)
    if x is None or y is None:
        fail(ValueError, "where: either both or neither of `x` and `y` should be given")
    s, x, y = current(), array_like(x), array_like(y)
    type_ = common_type(x, y)
    if WHERE_WRAPS and type_.is_integer:
        x, y = (number(s.cast(as_num(v).atom, type_)) if is_number(v) else v for v in (x, y))

    def pick(c: Value, a: Value, b: Value) -> Value:
        return number(s.select(operand(c, BOOL), operand(a, type_), operand(b, type_)))

    return elementwise(pick, array_like(condition), x, y)


@op(
    inputs=["x: T"],
    outputs=["y: dtype"],
    attrs=[f"T: {NUMBERS}", "dtype: type", "copy: bool = true"],
    ragged=("x",),
    per="element",
    tensorflow="cast",
    awkward="values_astype",
)
def astype(x: Value, dtype: Value, /, *, copy: Value = True) -> Value:
    """`x` in another dtype. A float is truncated to an integer; out of range, it is unspecified."""
    x, type_ = array_like(x), scalar_type(dtype)
    if not static(copy, "`copy`") and kind_of(x) is type_:
        return x
    return elementwise(lambda v: number(current().cast(as_num(v).atom, type_)), x)


@op(
    inputs=["x: T"],
    outputs=["y: T"],
    attrs=["T: type"],
    ragged=("x",),
    per="element",
    moves=("x",),
    tensorflow="identity",
    awkward="copy",
)
def copy(x: Value, /) -> Value:
    """The same elements, in new memory."""
    return elementwise(lambda v: number(as_num(v).atom), array_like(x))


@op(
    inputs=["x: T", "min: T", "max: T", "a_min: T", "a_max: T"],
    outputs=["y: T"],
    attrs=[f"T: {REAL}"],
    ragged=("x", "min", "max", "a_min", "a_max"),
    per="element",
    tensorflow="clip_by_value",
)
def clip(
    x: Value, /, a_min: Value = None, a_max: Value = None, *, min: Value = None, max: Value = None
) -> Value:
    """`x` held between two bounds, either of which may be None. NaN is passed on."""
    x = array_like(x)
    x = x if isinstance(x, Tensor) else copy(x)
    bounds = [("maximum", min), ("maximum", a_min), ("minimum", max), ("minimum", a_max)]
    given = [
        (name, _within(array_like(b), kind_of(x), name == "maximum"))
        for name, b in bounds
        if b is not None
    ]
    x = astype(x, common_type(x, *(bound for _, bound in given)).numpy)
    for name, bound in given:
        x = OPS[name](x, bound)
    return x


def _within(bound: Value, kind: Kind, is_lower: bool) -> Value:
    """A Python int bound that the whole dtype lies within is, as in NumPy, no error."""
    is_python_int = is_number(bound) and as_num(bound).kind is int
    if not (is_python_int and isinstance(kind, Scalar) and kind.is_integer):
        return bound
    s, high = current(), kind.high if kind is not U64 else I64.high
    name, limit = ("max", kind.low) if is_lower else ("min", high)
    return Num(s.prim(name, as_num(bound).atom, limit), int)


@op(
    "around",
    inputs=["x: T"],
    outputs=["y: T"],
    attrs=[f"T: {REAL}", "decimals: int = 0"],
    ragged=("x",),
    per="element",
    awkward="round",
)
def round_(x: Value, /, decimals: Value = 0) -> Value:
    """`x` rounded to `decimals` places, halves going to even."""
    s, x, places = current(), array_like(x), static(decimals, "`decimals`")
    type_, scale = common_type(x), 10.0 ** abs(places) if abs(places) <= 308 else math.inf
    if type_ is BOOL:
        raise Refusal("NumPy rounds bools to float16, which is not supported.\nLeave `round` out.")
    if not type_.is_float and places >= 0:
        return copy(x)

    def one(value: Value) -> Value:
        atom = operand(value, type_ if type_.is_float else scalar_type(float))
        there, back = ("mul", "div") if places >= 0 else ("div", "mul")
        whole = s.prim("rint", s.prim(there, atom, scale))
        return number(s.cast(s.prim(back, whole, scale), type_))

    return elementwise(one, x)


@op(
    inputs=["x: T", "nan: F", "posinf: F", "neginf: F"],
    outputs=["y: T"],
    attrs=[f"T: {REAL}", f"F: {REAL}"],
    ragged=("x", "nan", "posinf", "neginf"),
    per="element",
    awkward="nan_to_num",
)
def nan_to_num(
    x: Value, /, *, nan: Value = 0.0, posinf: Value = None, neginf: Value = None
) -> Value:
    """`x` with `nan` for NaN. Infinities become `posinf` and `neginf`, or the finite extremes."""
    s, x = current(), copy(x)
    type_ = common_type(x)
    if not type_.is_float:
        return x
    largest = float(np.finfo(type_.numpy).max)

    def one(*values: Value) -> Value:
        v, if_nan, high, low = (operand(value, type_) for value in values)
        finite = s.select(is_infinite(v), s.select(s.prim("lt", v, 0), low, high), v)
        return number(s.select(is_nan(v), if_nan, finite))

    fills = nan, largest if posinf is None else posinf, -largest if neginf is None else neginf
    return elementwise(one, x, *map(array_like, fills))


@op(
    inputs=["x: T"],
    outputs=["y: dtype"],
    attrs=[f"T: {REAL}", f"dtype: {REAL}"],
    ragged=("x",),
    per="element",
)
def saturate_cast(x: Value, /, dtype: Value) -> Value:
    """`x` clamped to the finite range of `dtype`, and cast. In an integer, NaN becomes 0."""
    type_ = scalar_type(dtype)
    return elementwise(lambda v: number(_saturated(as_num(v).atom, type_)), array_like(x))


def _saturated(x: Atom, to: Scalar) -> Atom:
    s, source = current(), element(x)
    if source is BOOL or (to.is_float and not source.is_float):
        return s.cast(x, to)
    if to is BOOL:
        return s.prim("lt", 0, x)
    if to.is_float:
        x = s.cast(x, to)
        largest = s.prim("copysign", float(np.finfo(to.numpy).max), x)
        return s.select(is_infinite(x), largest, x)
    if source.is_integer:
        x = s.prim("max", x, max(source.low, to.low))
        return s.cast(s.prim("min", x, min(source.high, to.high)), to)
    # `high` may not be a float, but `high + 1` is a power of two.
    is_high, is_low = s.prim("le", float(to.high + 1), x), s.prim("le", x, float(to.low))
    inside = s.select(s.either(is_nan(x), s.either(is_high, is_low)), 0, x)
    return s.select(is_high, to.high, s.select(is_low, to.low, s.cast(inside, to)))


@op(
    inputs=["x: T"],
    outputs=["y: T"],
    attrs=[f"T: {REAL}", "message: string"],
    ragged=("x",),
    per="element",
)
def check_numerics(x: Value, /, message: Value) -> Value:
    """`x`, or a `ValueError` that holds `message` if an element is NaN or infinite."""
    text = plain_text(f"check_numerics: {static(message, '`message`')}: `x` holds ") + "{0}"

    def one(value: Value) -> Value:
        atom = as_num(value).atom
        check(is_finite(atom), ValueError, text, atom)
        return number(atom)

    return elementwise(one, array_like(x))


@op(
    inputs=["x: T"], outputs=["y: T"], attrs=["T: type"], ragged=("x",), per="element", moves=("x",)
)
def stop_gradient(x: Value, /) -> Value:
    """The same elements, which derivatives treat as constants."""
    return copy(x)


@op(
    inputs=["xs: N * T"],
    outputs=["total: T"],
    attrs=["N: int", f"T: {REAL}"],
    ragged=("xs",),
    per="element",
)
def add_n(xs: Value, /) -> Value:
    """The elementwise sum of a list of arrays, added in order."""
    if (items := known_items(xs)) is None:
        if not lists.is_list(xs):
            fail(TypeError, f"add_n: `xs` must be a list of arrays, not {type_name(xs)}")
        raise Refusal("`add_n` needs a list of a known length.\nAdd the arrays in a loop.")
    return reduce(OPS["add"], items[1:], OPS["copy"](items[0]))


_PART: dict[str, Any] = {"inputs": ["x: T"], "outputs": ["y: R"], "ragged": ("x",)}


@op(**_PART, attrs=[f"T: {NUMBERS}", "R: type"], awkward="real", per="element")
def real(x: Value, /) -> Value:
    """The real part of each element."""
    return array_like(x)


@op(**_PART, attrs=[f"T: {NUMBERS}", "R: type"], awkward="imag", per="element")
def imag(x: Value, /) -> Value:
    """The imaginary part of each element, which is 0 for a real number."""
    x = array_like(x)
    kind = x.dtype if isinstance(x, Tensor) else as_num(x).kind
    return elementwise(lambda v: number(const(0, as_num(v).type), kind), x)


@op(
    **_PART, attrs=[f"T: {NUMBERS}", "R: type", "deg: bool = false"], awkward="angle", per="element"
)
def angle(x: Value, /, deg: Value = False) -> Value:
    """The angle of each element in the complex plane, in radians or else in degrees."""
    radians = OPS["arctan2"](0, x)
    return OPS["degrees"](radians) if static(deg, "`deg`") else radians
