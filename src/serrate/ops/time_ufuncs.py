"""NumPy's ufuncs on `datetime64` and `timedelta64`."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from serrate.ir.nodes import Atom, const, element
from serrate.ir.types import BOOL, F64, I64, SCALARS
from serrate.ops.elementwise import COMPARISON_UFUNCS
from serrate.ops.time_counts import counts_in, dtype_of, is_time
from serrate.staged.broadcasting import elementwise
from serrate.staged.control import fail
from serrate.staged.convert import array_like
from serrate.staged.numbers import compare_atoms, is_finite, operand
from serrate.staged.parts import of_parts
from serrate.staged.stage import current
from serrate.staged.times import NAT, check_fits, is_nat
from serrate.staged.values import Value, number


def _any_nat(*xs: Atom) -> Atom:
    return is_nat(xs[0] if len(xs) == 1 else current().prim("min", *xs))


def _passing_nat(name: str) -> Callable[..., Atom]:
    return lambda *xs: current().select(_any_nat(*xs), NAT, current().prim(name, *xs))


def _exactly(name: str, a: Atom, b: Atom) -> Atom:
    check_fits(name, a, b, _any_nat(a, b))
    return _passing_nat(name)(a, b)


def truncated(x: Atom) -> Atom:
    s = current()
    fits = s.prim("lt", s.prim("abs", x), 2.0**63)
    return s.select(fits, s.cast(s.select(fits, x, 0.0), I64), NAT)


def scaled(name: str, span: Atom, factor: Atom) -> Atom:
    s = current()
    if element(factor).is_float:
        found = truncated(s.prim(name, s.cast(span, F64), factor))
    elif name == "mul":
        check_fits(name, span, factor, is_nat(span))
        found = s.mul(span, factor)
    else:
        towards_zero = s.prim("floordiv", s.sub(span, s.prim("fmod", span, factor)), factor)
        found = s.select(s.prim("eq", factor, 0), NAT, towards_zero)
    return s.select(is_nat(span), NAT, found)


def _ratio(a: Atom, b: Atom) -> Atom:
    s = current()
    return s.select(_any_nat(a, b), math.nan, s.prim("div", s.cast(a, F64), s.cast(b, F64)))


def _remainder(a: Atom, b: Atom) -> Atom:
    s = current()
    return s.select(s.either(_any_nat(a, b), s.prim("eq", b, 0)), NAT, s.prim("mod", a, b))


def _comparison(name: str) -> Callable[..., Atom]:
    def compare(a: Atom, b: Atom) -> Atom:
        return current().select(
            _any_nat(a, b), const(name == "ne", BOOL), compare_atoms(name, a, b)
        )

    return compare


def _ignoring_nat(name: str) -> Callable[..., Atom]:
    def extreme(a: Atom, b: Atom) -> Atom:
        s = current()
        return s.select(is_nat(a), b, s.select(is_nat(b), a, s.prim(name, a, b)))

    return extreme


def _sign(x: Atom) -> Atom:
    s = current()
    return s.prim("max", s.prim("min", x, 1), -1)


def _float_sign(x: Atom) -> Atom:
    return current().select(is_nat(x), math.nan, current().cast(_sign(x), F64))


# By the ufunc, and then by the kinds of NumPy's loop where they matter: `m` is a timedelta.
UFUNCS: dict[str, dict[str, Callable[..., Atom]]] = {
    "add": {"": partial(_exactly, "add")},
    "subtract": {"": partial(_exactly, "sub")},
    "maximum": {"": _passing_nat("max")},
    "minimum": {"": _passing_nat("min")},
    "fmax": {"": _ignoring_nat("max")},
    "fmin": {"": _ignoring_nat("min")},
    "negative": {"": _passing_nat("neg")},
    "absolute": {"": _passing_nat("abs")},
    "positive": {"": lambda x: x},
    "sign": {"": _float_sign if "m->d" in np.sign.types else _sign},
    "remainder": {"": _remainder},
    "isnat": {"": is_nat},
    "isnan": {"": is_nat},
    "isfinite": {"": lambda x: current().negate(is_nat(x))},
    "isinf": {"": lambda x: current().negate(is_finite(x))},
    "multiply": {
        **dict.fromkeys(("mi", "mf"), lambda a, b: scaled("mul", a, b)),
        "": lambda a, b: scaled("mul", b, a),
    },
    "divide": {"mm": _ratio, "": lambda a, b: scaled("div", a, b)},
    "floor_divide": {
        "mm": lambda a, b: current().select(_any_nat(a, b), 0, current().prim("floordiv", a, b)),
        "": lambda a, b: scaled("div", a, b),
    },
    **{name: {"": _comparison(short)} for short, name in COMPARISON_UFUNCS.items()},
}


def apply_ufunc(name: str, operands: list[Value]) -> Value:
    given = list(map(dtype_of, operands))
    try:
        *loop, result = getattr(np, name).resolve_dtypes((*given, None))
    except TypeError as error:  # NumPy's own classes cannot be made from a message
        fail(TypeError, str(error))
    bodies = UFUNCS[name]
    body = bodies.get("".join(dtype.kind for dtype in loop), bodies[""])
    types = [SCALARS.get(dtype, I64) for dtype in loop]
    counts = [counts_in(x, to) if is_time(x) else array_like(x) for x, to in zip(operands, loop)]
    made = elementwise(lambda *xs: number(body(*map(operand, xs, types))), *counts)
    return of_parts(result, [made]) if result.kind in "mM" else made
