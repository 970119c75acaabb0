"""Elementwise ops. NumPy's own rules pick the dtypes; a body here computes one element."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache, reduce
from inspect import Parameter, Signature
from typing import Any

import numpy as np

from serrate.errors import Refusal
from serrate.ir import prims
from serrate.ir.nodes import FALSE, Atom, const, element
from serrate.ir.types import BOOL, I64, U64, UNSIGNED, Scalar
from serrate.ops.checking import known_items
from serrate.ops.registry import OPS, op, register, scalar_type
from serrate.staged import lists, numbers
from serrate.staged.control import check, fail, plain_text
from serrate.staged.convert import array_like
from serrate.staged.lifting import elementwise
from serrate.staged.numbers import is_finite, is_infinite, is_nan, operand, static, type_name
from serrate.staged.stage import current
from serrate.staged.tensor import Tensor
from serrate.staged.values import Kind, Num, Value, as_num, is_number, number

Element = Callable[..., Atom]


def kind_of(value: Value) -> Kind:
    """What promotion sees. Python's ints and floats are weak; its bools are NumPy's."""
    if isinstance(value, Tensor):
        return value.dtype
    kind = as_num(value).kind if is_number(value) else int
    return BOOL if kind is bool else kind


def common_type(*values: Value) -> Scalar:
    kinds = map(kind_of, values)
    return scalar_type(np.result_type(*(k.numpy if isinstance(k, Scalar) else k() for k in kinds)))


@cache
def _resolve(ufunc: np.ufunc, kinds: tuple[Kind, ...]) -> tuple[np.dtype[Any], ...]:
    dtypes = [kind.numpy if isinstance(kind, Scalar) else kind for kind in kinds]
    return ufunc.resolve_dtypes((*dtypes, *[None] * ufunc.nout))


def loop_types(ufunc: np.ufunc, operands: list[Value]) -> list[Scalar]:
    """The types that NumPy would compute in, and then those of the results."""
    if ufunc.nin < len(operands) <= ufunc.nargs:
        raise Refusal(f"`{ufunc.__name__}` cannot be compiled with `out`.\nAssign its result.")
    if len(operands) != ufunc.nin:
        fail(TypeError, f"{ufunc.__name__}() takes {ufunc.nin} operands, not {len(operands)}")
    try:
        return [scalar_type(dtype) for dtype in _resolve(ufunc, tuple(map(kind_of, operands)))]
    except TypeError as error:
        kinds = map(kind_of, operands)
        names = ", ".join(str(k.numpy) if isinstance(k, Scalar) else k.__name__ for k in kinds)
        fail(TypeError, f"{ufunc.__name__} does not work on the dtypes ({names}): {error}")


REAL = "{bool, realnumbertype}"
NUMBERS = "{bool, realnumbertype, complex64, complex128}"
INTEGERS = "int8, int16, int32, int64, uint8, uint16, uint32, uint64"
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

    def apply(*args: Value) -> Value:
        operands = list(map(array_like, args))
        types = loop_types(ufunc, operands)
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
        attrs=[f"T: {_DTYPES.get(name, REAL)}", "R: type"],
        ragged=names,
        tensorflow=_TENSORFLOW.get(name, ""),
    )


_SIGNATURES = {
    count: Signature([Parameter(name, Parameter.POSITIONAL_ONLY) for name in _operand_names(count)])
    for count in (1, 2)
}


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
    tail = s.prim("log1p", s.prim("exp", s.prim("neg", s.prim("abs", s.sub(x, y)))))
    return s.select(s.prim("eq", x, y), s.add(x, math.log(2)), s.add(extreme("max", x, y), tail))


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
        orders=("x1", "x2"),
    )


for _short, _name in COMPARISON_UFUNCS.items():
    _comparison(_short, _name)


@op(
    inputs=["x1: T", "x2: T"],
    outputs=["quotient: R", "rest: R"],
    attrs=[f"T: {REAL}", "R: type"],
    ragged=("x1", "x2"),
)
def divmod_(x1: Value, x2: Value, /) -> Value:
    """`(x1 // x2, x1 % x2)`."""
    return OPS["floor_divide"](x1, x2), OPS["remainder"](x1, x2)


@op(
    inputs=["condition: C", "x: T", "y: T"],
    outputs=["chosen: T"],
    attrs=[f"C: {REAL}", "T: type"],
    ragged=("condition", "x", "y"),
    moves=("x", "y"),
    tensorflow="where",
    awkward="where",
)
def where(condition: Value, x: Value = None, y: Value = None, /) -> Value:
    """`x` where `condition` holds, else `y`, with broadcasting. Alone, `nonzero(condition)`."""
    if x is None and y is None:
        return OPS["nonzero"](condition)
    if x is None or y is None:
        raise Refusal("`where` needs both `x` and `y`, as numbers or arrays.\nUse NaN for None.")
    s, x, y = current(), array_like(x), array_like(y)
    type_ = common_type(x, y)
    # Unlike a ufunc, `where` wraps a Python int that does not fit.
    x, y = (
        number(s.cast(as_num(v).atom, type_)) if is_number(v) and type_.is_integer else v
        for v in (x, y)
    )

    def pick(c: Value, a: Value, b: Value) -> Value:
        return number(s.select(operand(c, BOOL), operand(a, type_), operand(b, type_)))

    return elementwise(pick, array_like(condition), x, y)


@op(
    inputs=["x: T"],
    outputs=["y: dtype"],
    attrs=[f"T: {NUMBERS}", "dtype: type", "copy: bool = true"],
    ragged=("x",),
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


@op(inputs=["x: T"], outputs=["y: dtype"], attrs=[f"T: {REAL}", f"dtype: {REAL}"], ragged=("x",))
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


@op(inputs=["x: T"], outputs=["y: T"], attrs=[f"T: {REAL}", "message: string"], ragged=("x",))
def check_numerics(x: Value, /, message: Value) -> Value:
    """`x`, or a `ValueError` that holds `message` if an element is NaN or infinite."""
    text = plain_text(f"check_numerics: {static(message, '`message`')}: `x` holds ") + "{0}"

    def one(value: Value) -> Value:
        atom = as_num(value).atom
        check(is_finite(atom), ValueError, text, atom)
        return number(atom)

    return elementwise(one, array_like(x))


@op(inputs=["x: T"], outputs=["y: T"], attrs=["T: type"], ragged=("x",), moves=("x",))
def stop_gradient(x: Value, /) -> Value:
    """The same elements, which derivatives treat as constants."""
    return copy(x)


@op(inputs=["xs: N * T"], outputs=["total: T"], attrs=["N: int", f"T: {REAL}"], ragged=("xs",))
def add_n(xs: Value, /) -> Value:
    """The elementwise sum of a list of arrays, added in order."""
    if (items := known_items(xs)) is None:
        if not lists.is_list(xs):
            fail(TypeError, f"add_n: `xs` must be a list of arrays, not {type_name(xs)}")
        raise Refusal("`add_n` needs a list of a known length.\nAdd the arrays in a loop.")
    return reduce(OPS["add"], items[1:], OPS["copy"](items[0]))


_PART: dict[str, Any] = {"inputs": ["x: T"], "outputs": ["y: R"], "ragged": ("x",)}


@op(**_PART, attrs=[f"T: {NUMBERS}", "R: type"], awkward="real")
def real(x: Value, /) -> Value:
    """The real part of each element."""
    return array_like(x)


@op(**_PART, attrs=[f"T: {NUMBERS}", "R: type"], awkward="imag")
def imag(x: Value, /) -> Value:
    """The imaginary part of each element, which is 0 for a real number."""
    x = array_like(x)
    kind = x.dtype if isinstance(x, Tensor) else as_num(x).kind
    return elementwise(lambda v: number(const(0, as_num(v).type), kind), x)


@op(**_PART, attrs=[f"T: {NUMBERS}", "R: type", "deg: bool = false"], awkward="angle")
def angle(x: Value, /, deg: Value = False) -> Value:
    """The angle of each element in the complex plane, in radians or else in degrees."""
    radians = OPS["arctan2"](0, x)
    return OPS["degrees"](radians) if static(deg, "`deg`") else radians
