"""The `math` module: NumPy's arithmetic, but on Python floats, and raising where Python does."""

from __future__ import annotations

import math
from collections.abc import Callable

from serrate.frontend.library import numeric
from serrate.frontend.natives import call, evaluate, is_plain, plain, stands_for
from serrate.frontend.operators import binary
from serrate.ir.nodes import FALSE, Atom
from serrate.staged import numbers
from serrate.staged.control import check, narrow, split
from serrate.staged.numbers import is_finite, is_infinite, is_nan, to_float
from serrate.staged.stage import current
from serrate.staged.values import Num, Value, as_num, is_number, number


def _below(x: Atom, limit: float) -> Atom:
    return current().prim("lt", x, limit)


def _at_most(x: Atom, limit: float) -> Atom:
    return current().prim("le", x, limit)


def _beyond_one(x: Atom) -> Atom:
    return current().prim("lt", 1.0, current().prim("abs", x))


_OVERFLOWING = ("exp", "exp2", "expm1", "sinh", "cosh")
# Each function's arguments outside its domain. Comparisons with NaN are false, so NaN passes.
_OUTSIDE: dict[str, Callable[..., Atom]] = {
    "sqrt": lambda x: _below(x, 0.0),
    "acosh": lambda x: _below(x, 1.0),
    "log1p": lambda x: _at_most(x, -1.0),
    "atanh": lambda x: current().prim("le", 1.0, current().prim("abs", x)),
    "fmod": lambda x, y: current().both(
        current().either(is_infinite(x), current().prim("eq", y, 0.0)),
        current().negate(current().either(is_nan(x), is_nan(y))),
    ),
    **dict.fromkeys(("log", "log2", "log10"), lambda x: _at_most(x, 0.0)),
    **dict.fromkeys(("sin", "cos", "tan"), is_infinite),
    **dict.fromkeys(("asin", "acos"), _beyond_one),
    **dict.fromkeys(
        [*_OVERFLOWING, "tanh", "atan", "atan2", "asinh", "cbrt", "erf", "erfc", "copysign"],
        lambda *_: FALSE,
    ),
}


def _checked(name: str, *xs: Atom) -> Atom:
    s = current()
    check(s.negate(_OUTSIDE[name](*xs)), ValueError, "math domain error")
    result = s.prim(name, *xs)
    if name in _OVERFLOWING:
        check(
            s.negate(s.both(is_infinite(result), is_finite(xs[0]))),
            OverflowError,
            "math range error",
        )
    return result


def _define(name: str, body: Callable[..., Value]) -> None:
    original = getattr(math, name)

    def native(*args: Value) -> Value:
        known = [plain(narrow(arg)) for arg in args]
        if all(map(is_plain, known)):
            return evaluate(original, *known)
        evaluate(original, *[1.5 if name == "acosh" else 0.5] * len(args))  # counts the arguments
        return body(*args)

    stands_for(original, takes_unions=True)(native)


def _of_floats(body: Callable[..., Atom], kind: type = float) -> Callable[..., Value]:
    return lambda *args: number(body(*map(to_float, args)), kind)


def _log(x: Value, *base: Value) -> Value:
    logs = [number(_checked("log", to_float(each)), float) for each in (x, *base)]
    return binary("div", *logs) if base else logs[0]


def _rounding(name: str) -> Callable[[Value], Value]:
    def one(value: Value) -> Value:
        is_whole = is_number(value) and not as_num(value).type.is_float
        return numbers.to_int(
            value if is_whole else Num(current().prim(name, to_float(value)), float)
        )

    return lambda value: split(one, value, pure=True)


def _hypot(*args: Value) -> Value:
    if len(args) == 2:
        return number(current().prim("hypot", *map(to_float, args)), float)
    return call(numeric.hypot, *args)


for _name in _OUTSIDE:
    _define(_name, _of_floats(lambda *xs, _name=_name: _checked(_name, *xs)))
for _name in ("floor", "ceil", "trunc"):
    _define(_name, _rounding(_name))
_define("log", _log)
_define("hypot", _hypot)
_define("pow", _of_floats(lambda x, y: numbers.float_power(x, y, ValueError)))
_define("fabs", _of_floats(lambda x: current().prim("abs", x)))
_define("radians", _of_floats(lambda x: current().mul(x, math.pi / 180)))
_define("degrees", _of_floats(lambda x: current().mul(x, 180 / math.pi)))
_define("isnan", _of_floats(is_nan, bool))
_define("isinf", _of_floats(is_infinite, bool))
_define("isfinite", _of_floats(is_finite, bool))
