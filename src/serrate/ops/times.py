"""Ops on `datetime64` and `timedelta64`, in terms of the counts of their units."""

from __future__ import annotations

import datetime
import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from serrate.ir.nodes import Atom, const
from serrate.ir.types import F64, I64
from serrate.ops import quantiles
from serrate.ops.keys import Order, Ranked, ranked_in
from serrate.ops.parted_calls import Call
from serrate.ops.registry import OPS, Rules
from serrate.ops.rows import reduced_along, with_kept_axes
from serrate.ops.time_counts import (
    Dtype,
    counts_in,
    dtype_of,
    each_count,
    from_keys,
    is_time,
    keys_in,
)
from serrate.ops.time_ufuncs import UFUNCS, apply_ufunc, scaled, truncated
from serrate.staged.compound import masks_of, unmasked, with_nulls
from serrate.staged.control import check, fail
from serrate.staged.numbers import static, to_float
from serrate.staged.parts import of_parts
from serrate.staged.stage import current
from serrate.staged.tensor import Tensor
from serrate.staged.times import NAT, common_time, is_nat
from serrate.staged.values import Value, is_number, number

_RULES = Rules[Callable[[Call], Value]]()
_rule = _RULES.of
_FROM_PYTHON = {datetime.date: np.datetime64, datetime.timedelta: np.timedelta64}


def as_time_dtype(value: Value) -> Dtype | None:
    """The dtype that `value` names, if it is one of time."""
    if not isinstance(value, str | np.dtype | type):
        return None
    try:
        return dtype if (dtype := np.dtype(value)).kind in "mM" else None
    except TypeError:
        return None


def is_python_time(value: Value) -> bool:
    return isinstance(getattr(value, "obj", None), tuple(_FROM_PYTHON))


def from_python(value: Value) -> Value:
    """The caller's `datetime`, `date` or `timedelta`, as NumPy's. Anything else stays as it is."""
    if not is_python_time(value):
        return value
    if getattr(value.obj, "tzinfo", None) is not None:
        fail(TypeError, "a datetime with a time zone cannot be mixed with datetime64")
    return current().frontend.inputs.converted(value, _as_numpy, "time")


def _as_numpy(value: Any) -> Any:
    if getattr(value, "tzinfo", None) is not None:
        raise TypeError
    convert = next(cls for base, cls in _FROM_PYTHON.items() if isinstance(value, base))
    # The times of pandas are finer than Python's.
    return value.to_numpy() if hasattr(value, "to_numpy") else convert(value)


def apply(call: Call) -> Value:
    call = call.changing(list(call.bound.arguments), from_python)
    name = call.op.name
    if name in UFUNCS:
        return apply_ufunc(name, list(call.bound.args))
    if name in _RULES:
        return _RULES[name](call)
    if call.moved and not call.has_parts_beyond(call.moved):
        return _moved(call)
    fail(TypeError, f"{call.op.full_name} does not work on datetime64 or timedelta64")


def _unit(call: Call, names: Sequence[str]) -> Dtype:
    """The dtype that holds all these operands. Integers count as `timedelta64` does."""
    dtypes = [dtype_of(x) for x in call.operands(names)]
    unit = common_time([dtype for dtype in dtypes if dtype.kind in "mM"])
    if odd := [d for d in dtypes if d.kind not in (unit.kind if unit.kind == "M" else "mbi")]:
        fail(TypeError, f"{call.op.name} cannot mix {unit} and {odd[0]}")
    return unit


def _moved(call: Call) -> Value:
    unit, name = _unit(call, call.moved), call.op.name
    if call.takes("dtype") and call.bound.arguments.pop("dtype", None) is not None:
        fail(TypeError, f"{name}: `dtype` cannot be given for times. Use `astype`.")
    made = call.run_on(call.moved, lambda x: counts_in(x, unit))
    if name in ("ndim", "size", "local_index"):
        return made
    if isinstance(made, tuple):
        return tuple(of_parts(unit, [each]) for each in made)
    return of_parts(unit, [made])


@_rule("divmod", "add_n")
def _made_of_ufuncs(call: Call) -> Value:
    if call.op.name == "add_n":
        return reduce(OPS["add"], call.operands(["xs"]))
    return call.op.body(*call.bound.args)


@_rule("astype")
def _astype(call: Call) -> Value:
    x, wanted = call["x"], static(call["dtype"], "A dtype")
    if (unit := as_time_dtype(wanted)) is None:
        return OPS["astype"](x.values[0], wanted)
    if not is_time(x):
        is_float = dtype_of(x).kind == "f"
        made = (
            each_count(lambda v: truncated(current().cast(v, F64)), x)
            if is_float
            else counts_in(x, unit)
        )
        return of_parts(unit, [made])
    if np.datetime_data(unit)[0] == "generic":
        unit = np.dtype(f"{unit.kind}8{x.dtype.str[3:]}")
    return of_parts(unit, [counts_in(x, unit)])


@_rule("clip")
def _clip(call: Call) -> Value:
    x = call["x"]
    for name in call.given(["a_min", "min", "a_max", "max"]):
        x = OPS["maximum" if name.endswith("min") else "minimum"](x, call[name])
    return x


@_rule("zeros_like", "ones_like", "full_like")
def _like(call: Call) -> Value:
    wanted = static(call.bound.arguments.pop("dtype", None), "A dtype")
    unit = dtype_of(call["x"]) if wanted is None else as_time_dtype(wanted) or np.dtype(wanted)
    changed = {name: counts_in(call[name], unit) for name in call.given(["x", "fill_value"])}
    if unit.kind not in "mM":
        return call.run(changed | {"dtype": unit})
    return of_parts(unit, [call.run(changed)])


@_rule("any", "all", "count_nonzero", "nonzero", "argwhere", "argmin")
def _on_counts(call: Call) -> Value:
    return call.run({"x": counts_in(call["x"], dtype_of(call["x"]))})


@_rule("min", "max", "segment_min", "segment_max")
def _extreme(call: Call) -> Value:
    """An empty row gives NaT."""
    s, names = current(), call.given(["x", "data", "initial"])
    unit = dtype_of(call[names[0]])
    if call.op.name.endswith("min"):
        least = call.run_on(names, lambda x: counts_in(x, unit))
        return of_parts(
            unit, [each_count(lambda v: s.select(s.prim("eq", v, I64.high), NAT, v), least)]
        )
    most = call.run_on(names, lambda x: keys_in(x, unit))
    return from_keys(each_count(lambda key: s.select(is_nat(key), I64.high, key), most), unit)


@_rule("sort", "argsort", "argmax", "top_k", "unique", "searchsorted")
def _ordered(call: Call) -> Value:
    name, names = call.op.name, call.given(["x", "a", "v"])
    unit = _unit(call, names)
    falls = name.endswith("sort") and True in static((call["descending"], call["kind"]), "A flag")
    made = call.run_on(names, lambda x: (counts_in if falls else keys_in)(x, unit))
    if name.startswith(("arg", "search")):
        return made
    if isinstance(made, tuple):
        return from_keys(made[0], unit), *made[1:]
    return of_parts(unit, [made]) if falls else from_keys(made, unit)


@_rule("cummin", "cummax")
def _running_extreme(call: Call) -> Value:
    unit, rises = dtype_of(call["x"]), call.op.name == "cummax"
    made = call.run({"x": (keys_in if rises else counts_in)(call["x"], unit)})
    found = from_keys(unmasked(made), unit) if rises else of_parts(unit, [unmasked(made)])
    return with_nulls(found, *masks_of(made))


@_rule("isin")
def _isin(call: Call) -> Value:
    unit = _unit(call, ["x", "test"])
    found = call.run_on(["x", "test"], lambda x: counts_in(x, unit))
    is_missing = each_count(is_nat, counts_in(call["x"], unit))
    return OPS["where"](is_missing, call["invert"], found)


def _spans(call: Call, name: str) -> Value:
    x = call[name]
    if dtype_of(x).kind != "m" or (call.takes("dtype") and call["dtype"] is not None):
        fail(TypeError, f"{call.op.name} takes timedelta64 with no `dtype`, and no datetime64")
    return counts_in(x, dtype_of(x))


@_rule("sum", "cumsum", "segment_sum")
def _total(call: Call) -> Value:
    (name,) = call.given(["x", "data"])
    counts = _spans(call, name)
    missing = call.run({name: each_count(lambda count: current().cast(is_nat(count), I64), counts)})
    total = OPS["where"](missing, number(NAT), call.run({name: counts}))
    return of_parts(dtype_of(call[name]), [total])


@_rule("mean", "segment_mean")
def _mean(call: Call) -> Value:
    (name,) = call.given(["x", "data"])
    total = Call(OPS[call.op.name.replace("mean", "sum")], call.bound)
    ones = each_count(lambda _: const(1), _spans(call, name))
    return OPS["divide"](total.run({}), total.run({name: ones}))


def _order_statistic(call: Call, statistic: Callable[[Atom, Ranked], Atom]) -> Value:
    """`statistic(last rank, count at a rank)` of each row. An empty one, or NaT, gives NaT."""
    s, unit = current(), dtype_of(call["x"])
    keys = keys_in(call["x"], unit)
    x, k, restored = quantiles.rows_of(call.op.name, keys, call["axis"], call["keepdims"])

    def of_row(row: Tensor) -> Atom:
        last, key_at = s.sub(row.length, 1), ranked_in(row, Order(row.dtype))

        def at(rank: Atom) -> Atom:
            return s.add(key_at(rank), 1)

        def found() -> list[Atom]:
            return [s.select(is_nat(at(last)), NAT, statistic(last, at))]

        return s.branch(s.prim("le", 0, last), found, lambda: [NAT])[0]

    return of_parts(unit, [with_kept_axes(reduced_along(x, k, of_row), restored)])


@_rule("median")
def _median(call: Call) -> Value:
    s = current()
    _spans(call, "x")

    def middle(last: Atom, at: Ranked) -> Atom:
        low, high = at(s.prim("shr", last, 1)), at(s.prim("shr", s.add(last, 1), 1))
        return s.select(s.prim("eq", low, high), low, scaled("div", s.add(low, high), const(2)))

    return _order_statistic(call, middle)


@_rule("quantile")
def _quantile(call: Call) -> Value:
    """By linear interpolation, from the nearer end as NumPy does it."""
    s = current()
    if not is_number(call["q"]) or static(call["method"], "`method`") != "linear":
        fail(TypeError, "quantile: for times, `q` must be one number and `method` linear")
    q = to_float(call["q"])
    check(s.both(s.prim("le", 0, q), s.prim("le", q, 1)), ValueError, quantiles.BAD_SHARE)

    def between(last: Atom, at: Ranked) -> Atom:
        place = s.mul(s.cast(last, F64), q)
        low = s.prim("min", s.cast(place, I64), last)
        a, b = at(low), at(s.prim("min", s.add(low, 1), last))
        share, gap = s.sub(place, s.cast(low, F64)), s.sub(b, a)
        from_above = s.sub(b, scaled("mul", gap, s.sub(1.0, share)))
        return s.select(s.prim("le", 0.5, share), from_above, s.add(a, scaled("mul", gap, share)))

    return _order_statistic(call, between)


@_rule("diff")
def _diff(call: Call) -> Value:
    """A NaN spreads to just those differences that NaT does."""
    s, names = current(), call.given(["x", "prepend", "append"])
    if static(call["n"], "`n`") == 0:
        return call["x"]
    unit = _unit(call, names)
    counts = call.changing(names, lambda x: counts_in(x, unit))

    def marker(count: Atom) -> Atom:
        return s.select(is_nat(count), const(math.nan, F64), 0.0)

    is_known = OPS["isfinite"](counts.run_on(names, lambda x: each_count(marker, x)))
    gaps = OPS["where"](is_known, counts.run({}), number(NAT))
    return of_parts(np.dtype(f"m8{unit.str[3:]}"), [gaps])
