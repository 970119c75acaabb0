"""The ufuncs. NumPy's own rules pick the dtypes; a body here computes one element."""

from __future__ import annotations

import math
from collections.abc import Callable
from inspect import Parameter, Signature

import numpy as np

from serrate.ir import prims
from serrate.ir.nodes import FALSE, Atom, const, element
from serrate.ir.types import BOOL, I64, U64, UNSIGNED
from serrate.ops.promotion import INTEGERS, NUMBERS, REAL, common_type, loop_types
from serrate.ops.registry import OPS, op, register
from serrate.staged import numbers
from serrate.staged.broadcasting import elementwise
from serrate.staged.control import check
from serrate.staged.convert import array_like
from serrate.staged.differentiating import is_differentiating
from serrate.staged.numbers import is_finite, is_infinite, is_nan, operand
from serrate.staged.stage import current
from serrate.staged.tensor import Tensor
from serrate.staged.values import Value, as_num, is_number, number

Element = Callable[..., Atom]


# The dtypes that a ufunc's operands may promote to, where they are not all the real ones.
_DTYPES = {
    name: dtypes
    for dtypes, names in {
        NUMBERS: "add multiply divide square reciprocal absolute conjugate exp log sqrt sin cos "
        "isnan isfinite",
        "{realnumbertype, complex64, complex128}": "subtract negative",
        "realnumbertype": "positive sign squared_difference",
        f"{{{INTEGERS}}}": "gcd lcm",
        f"{{bool, {INTEGERS}}}": "bitwise_and bitwise_or bitwise_xor invert left_shift right_shift",
    }.items()
    for name in names.split()
}
# TensorFlow's names, where they differ from NumPy's.
_TENSORFLOW = {
    "absolute": "abs",
    "conjugate": "conj",
    "divide": "divide, realdiv, truediv",
    "floor_divide": "floordiv",
    "remainder": "floormod",
    "fmod": "truncatemod",
    "power": "pow",
    "divide_no_nan": "div_no_nan",
    **{f"is{name}": f"is_{name}" for name in ("finite", "inf", "nan")},
    **{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2")},
}


def _operand_names(count: int) -> list[str]:
    return ["x"] if count == 1 else ["x1", "x2"]


def _ufunc(
    name: str, body: Element, *also: str, like: np.ufunc | None = None, doc: str = ""
) -> None:
    """Register `body` as NumPy's ufunc `name`, or as a new op that has the dtypes of `like`."""
    ufunc = like or getattr(np, name)

    def apply(*args: Value, dtype: Value = None) -> Value:
        operands = list(map(array_like, args))
        types = loop_types(ufunc, operands, dtype)
        # A number is converted once, so that it is checked even if the array is empty.
        operands = [
            v if isinstance(v, Tensor) else number(operand(v, t)) for v, t in zip(operands, types)
        ]
        has_one_exponent = name == "power" and [isinstance(v, Tensor) for v in operands] == [1, 0]
        one = _power_by_number if has_one_exponent else body
        return elementwise(lambda *xs: number(one(*map(operand, xs, types))), *operands)

    names = _operand_names(ufunc.nin)
    apply.__doc__ = doc or f"`np.{name}` of each element."
    apply.__signature__ = _SIGNATURES[ufunc.nin]  # type: ignore[attr-defined]
    register(
        name,
        apply,
        *also,
        inputs=[f"{each}: T" for each in names],
        outputs=["y: R"],
        attrs=[f"T: {_DTYPES.get(name, REAL)}", "R: type", "dtype: type"],
        ragged=names,
        per="element",
        tensorflow=_TENSORFLOW.get(name, ""),
    )


def _signature(names: list[str]) -> Signature:
    operands = [Parameter(name, Parameter.POSITIONAL_ONLY) for name in names]
    return Signature([*operands, Parameter("dtype", Parameter.KEYWORD_ONLY, default=None)])


_SIGNATURES = {count: _signature(_operand_names(count)) for count in (1, 2)}


def _prim(name: str, for_bools: str = "") -> Element:
    return lambda *xs: current().prim(for_bools if for_bools and xs[0].type is BOOL else name, *xs)


def _rounding(name: str) -> Element:
    return lambda x: current().prim(name, x) if element(x).is_float else x


def _absolute(x: Atom) -> Atom:
    return current().prim("abs", x) if element(x).kind in "if" else x


def extreme(name: str, x: Atom, y: Atom, nan_wins: bool = True) -> Atom:
    """The `min` or `max` of two numbers."""
    s = current()
    if not element(x).is_float:
        return s.prim(name, x, y)
    if nan_wins and is_differentiating():  # the same value, but equals share the gradient
        return s.prim(f"{name}imum", x, y)
    beats = s.prim("lt", *((x, y) if name == "min" else (y, x)))
    return s.select(s.either(beats, is_nan(x if nan_wins else y)), x, y)


def _sign(x: Atom) -> Atom:
    s, type_ = current(), element(x)
    sign = s.sub(s.cast(s.prim("lt", 0, x), type_), s.cast(s.prim("lt", x, 0), type_))
    return s.select(is_nan(x), x, sign)


def _power(x: Atom, y: Atom) -> Atom:
    s = current()
    if element(x).is_float:
        return s.prim("pow", x, y)
    check(s.prim("le", 0, y), ValueError, "Integers to negative integer powers are not allowed.")
    return numbers.integer_power(x, y, s.mul)


def _power_by_number(x: Atom, y: Atom) -> Atom:
    """NumPy takes an array to the power 0.5 with `sqrt`, which differs at -inf and -0.0."""
    s = current()
    if not element(x).is_float:
        return _power(x, y)
    return s.branch(s.prim("eq", y, 0.5), lambda: [s.prim("sqrt", x)], lambda: [_power(x, y)])[0]


def _reciprocal(x: Atom) -> Atom:
    s = current()
    return (
        s.prim("div", 1, x)
        if element(x).is_float
        else s.select(s.prim("eq", _absolute(x), 1), x, 0)
    )


def _logaddexp(x: Atom, y: Atom) -> Atom:
    s = current()
    is_less = s.prim("lt", x, y)
    high, low = s.select(is_less, y, x), s.select(is_less, x, y)
    gap = s.select(s.both(s.prim("eq", x, y), is_infinite(x)), 0, s.sub(low, high))
    return s.add(high, s.prim("log1p", s.prim("exp", gap)))


def _heaviside(x: Atom, at_zero: Atom) -> Atom:
    s = current()
    step = s.select(s.prim("eq", x, 0), at_zero, s.cast(s.prim("lt", 0, x), element(x)))
    return s.select(is_nan(x), x, step)


def _magnitude(x: Atom) -> Atom:
    """`abs(x)` as an unsigned integer, which holds it even for the least signed one."""
    return current().cast(_absolute(x), UNSIGNED[element(x).size])


def _gcd(x: Atom, y: Atom) -> Atom:
    s = current()

    def step(_: Atom, a: Atom, b: Atom) -> list[Atom]:
        more = s.prim("ne", b, 0)
        return [more, s.select(more, b, a), s.prim("mod", a, b)]

    # Euclid takes at most 93 steps on 64 bits.
    return s.cast(s.loop(const(96), [_magnitude(x), _magnitude(y)], step)[0], element(x))


def _lcm(x: Atom, y: Atom) -> Atom:
    s, a, b = current(), _magnitude(x), _magnitude(y)
    return s.cast(s.mul(s.prim("floordiv", a, _gcd(a, b)), b), element(x))


def _logical(name: str) -> Element:
    return lambda *xs: current().prim(name, *(current().cast(x, BOOL) for x in xs))


_BODIES: dict[str, Element] = {
    "add": _prim("add", "or"),
    "subtract": _prim("sub"),
    "multiply": _prim("mul", "and"),
    "divide true_divide": _prim("div"),
    "floor_divide": _prim("floordiv"),
    "remainder mod": _prim("mod"),
    "power pow": _power,
    "negative": _prim("neg"),
    "positive": lambda x: x,
    "conjugate conj": lambda x: x,
    "absolute abs": _absolute,
    "fabs": _absolute,
    "sign": _sign,
    "square": lambda x: current().mul(x, x),
    "reciprocal": _reciprocal,
    "maximum": lambda x, y: extreme("max", x, y),
    "minimum": lambda x, y: extreme("min", x, y),
    "fmax": lambda x, y: extreme("max", x, y, nan_wins=False),
    "fmin": lambda x, y: extreme("min", x, y, nan_wins=False),
    "logaddexp": _logaddexp,
    "float_power": _prim("pow"),
    "heaviside": _heaviside,
    "gcd": _gcd,
    "lcm": _lcm,
    "radians": lambda x: current().mul(x, math.pi / 180),
    "deg2rad": lambda x: current().mul(x, math.pi / 180),
    "degrees": lambda x: current().mul(x, 180 / math.pi),
    "rad2deg": lambda x: current().mul(x, 180 / math.pi),
    "isnan": is_nan,
    "isinf": is_infinite,
    "isfinite": is_finite,
    "signbit": lambda x: current().prim("lt", current().prim("copysign", 1.0, x), 0.0),
    "bitwise_and": _prim("and"),
    "bitwise_or": _prim("or"),
    "bitwise_xor": _prim("xor"),
    "invert": _prim("not"),
    "left_shift": _prim("shl"),
    "right_shift": _prim("shr"),
    **{f"logical_{name}": _logical(name) for name in ("and", "or", "xor", "not")},
    **{name: _rounding(name) for name in ("floor", "ceil", "trunc", "rint")},
    **{name: _prim(name) for name in ("sqrt", "fmod", "copysign")},
    **{
        f"arc{name[1:]} {name}" if name[0] == "a" else name: _prim(name)
        for name in prims.MATH
        if hasattr(np, name) and name != "pow"
    },
}
for _names, _body in _BODIES.items():
    _ufunc(_names.split()[0], _body, *_names.split()[1:])


def _divide_no_nan(x: Atom, y: Atom) -> Atom:
    s = current()
    return s.select(s.prim("eq", y, 0), 0, s.prim("div", x, y))


def _truncatediv(x: Atom, y: Atom) -> Atom:
    s = current()
    if element(x).is_float:
        return s.prim("trunc", s.prim("div", x, y))
    return s.prim("floordiv", s.sub(x, s.prim("fmod", x, y)), y)


_ufunc(
    "rsqrt",
    lambda x: current().prim("div", 1, current().prim("sqrt", x)),
    like=np.sqrt,
    doc="`1 / sqrt(x)`.",
)
_ufunc(
    "squared_difference",
    lambda x, y: current().mul(gap := current().sub(x, y), gap),
    like=np.subtract,
    doc="`square(x1 - x2)`.",
)
_ufunc("divide_no_nan", _divide_no_nan, like=np.divide, doc="`x1 / x2`, but 0 where `x2` is 0.")
_ufunc("truncatediv", _truncatediv, like=np.floor_divide, doc="`x1 / x2`, rounded towards 0.")


def compare(name: str, a: Value, b: Value) -> Value:
    """Integers compare by value, whatever their types. Others are promoted first."""
    s = current()
    if not is_number(a):
        return compare(_MIRRORED.get(name, name), b, a)
    x = as_num(a)
    if not is_number(b):
        return numbers.compare_with_huge(name, x, b)
    y, type_ = as_num(b), common_type(a, b)
    if x.type is y.type or x.type.is_float or y.type.is_float or {x.kind, y.kind} <= {type_, BOOL}:
        return number(numbers.compare_atoms(name, operand(x, type_), operand(y, type_)))
    if U64 not in (x.type, y.type):
        weak = [n for n in (x, y) if n.kind is int]
        fits = all(type_.low <= getattr(n.atom, "value", math.inf) <= type_.high for n in weak)
        type_ = type_ if fits else I64
        return number(numbers.compare_atoms(name, operand(x, type_), operand(y, type_)))
    signed = y if x.type is U64 else x
    if_negative = numbers.compare_atoms(name, *(const(int(n is not signed)) for n in (x, y)))
    otherwise = numbers.compare_atoms(name, s.cast(x.atom, U64), s.cast(y.atom, U64))
    is_negative = s.prim("lt", signed.atom, 0) if signed.type.kind == "i" else FALSE
    return number(s.select(is_negative, if_negative, otherwise))


_MIRRORED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}
COMPARISON_UFUNCS = {
    "eq": "equal",
    "ne": "not_equal",
    "lt": "less",
    "le": "less_equal",
    "gt": "greater",
    "ge": "greater_equal",
}


def _comparison(short: str, name: str) -> None:
    def apply(x1: Value, x2: Value, /) -> Value:
        return elementwise(lambda a, b: compare(short, a, b), array_like(x1), array_like(x2))

    apply.__doc__ = f"`np.{name}` of each element."
    dtypes = "type" if short in ("eq", "ne") else "{bool, realnumbertype, string}"
    register(
        name,
        apply,
        inputs=["x1: T", "x2: T"],
        outputs=["y: bool"],
        attrs=[f"T: {dtypes}"],
        ragged=("x1", "x2"),
        per="element",
        orders=("x1", "x2"),
    )


for _short, _name in COMPARISON_UFUNCS.items():
    _comparison(_short, _name)


@op(
    inputs=["x1: T", "x2: T"],
    outputs=["quotient: R", "rest: R"],
    attrs=[f"T: {REAL}", "R: type"],
    ragged=("x1", "x2"),
    per="element",
)
def divmod_(x1: Value, x2: Value, /) -> Value:
    """`(x1 // x2, x1 % x2)`."""
    return OPS["floor_divide"](x1, x2), OPS["remainder"](x1, x2)
