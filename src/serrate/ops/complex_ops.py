"""The ops on complex numbers, in terms of those on their real and imaginary parts."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from serrate.ir.nodes import TRUE, Atom, const
from serrate.ir.types import F32, F64, SCALARS, Scalar
from serrate.ops import complex_math
from serrate.ops.parted_calls import Call, gathered
from serrate.ops.promotion import kind_of
from serrate.ops.reductions import Group, reduction
from serrate.ops.registry import OPS, as_serrate, op, scalar_type
from serrate.staged import sequences
from serrate.staged.broadcasting import elementwise
from serrate.staged.control import fail, split
from serrate.staged.convert import array_like
from serrate.staged.lifting import packed, stack
from serrate.staged.numbers import is_finite, is_nan, operand, static, type_name
from serrate.staged.parts import COMPLEX128, Parts, leaves, of_parts, parts_in
from serrate.staged.stage import current
from serrate.staged.tensor import Tensor, size_of
from serrate.staged.values import Num, Value, as_num, is_number, number

Formula = Callable[..., Any]  # from the parts of each operand, the atoms of the result

_LINEAR = ("sum", "mean", "cumsum", "segment_sum")


@op(
    inputs=["real: T", "imag: T"],
    outputs=["z: R"],
    attrs=["T: realnumbertype", "R: {complex64, complex128}"],
    ragged=("real", "imag"),
    per="element",
    tensorflow="complex",
)
def complex_(real: Value, imag: Value) -> Value:
    """`real + imag * 1j`, with broadcasting: `complex64` from `float32`, else `complex128`."""

    def joined(*parts: Value) -> Value:
        return _each_element(lambda a, _, b, __: (a, b), promoted(parts), parts, 2)

    return split(joined, array_like(real), array_like(imag))


def as_complex_dtype(value: Value) -> np.dtype[Any] | None:
    if not isinstance(value, type | str | np.dtype):
        return None
    try:
        dtype = np.dtype(value)
    except TypeError:
        return None
    return dtype if dtype.char in "FD" else None


def part_type(dtype: np.dtype[Any]) -> Scalar:
    return SCALARS[np.finfo(dtype).dtype]


def promoted(operands: Sequence[Value]) -> np.dtype[Any]:
    """NumPy's promotion of these operands and a Python `complex`."""

    def model(value: Value) -> Any:
        if isinstance(value, Parts):
            return 0j if value.is_python else value.dtype
        kind = kind_of(_real_operand(value))
        return kind.numpy if isinstance(kind, Scalar) else kind()

    return np.result_type(0j, *map(model, operands))


def _real_operand(value: Value) -> Value:
    if isinstance(value, str | bytes) or value is None:
        fail(TypeError, f"expected an array or a number, not {type_name(value)}")
    return array_like(value)


def part(value: Value, k: int, type_: Scalar) -> Value:
    """The real part, or for `k == 1` the imaginary one, of a number or an array of any dtype."""
    if isinstance(value, Parts):
        return _as_type(value.values[k], type_)
    if parts_in(value):
        one = partial(part, k=k, type_=type_)
        return stack(sequences.length(value), lambda i: split(one, sequences.item(value, i)))
    value = _real_operand(value)
    if k == 0:
        return _as_type(value, type_)
    return _keeping_class(elementwise(lambda _: number(const(0, type_)), value), [value])


def _as_type(value: Value, type_: Scalar) -> Value:
    if not isinstance(value, Tensor):
        return number(operand(value, type_))
    return value if value.dtype is type_ else OPS["astype"](value, type_.numpy)


def _keeping_class(result: Value, operands: Sequence[Value]) -> Value:
    is_serrate = any(isinstance(v, Tensor) and v.cls is not np.ndarray for v in operands)
    return as_serrate(result) if is_serrate else result


def operand_of(value: Value) -> Value:
    """A number or an array, as `array_like` gives, which may be complex."""
    if isinstance(value, Parts):
        return value
    if not (found := parts_in(value)):
        return _real_operand(value)
    is_weak = any(each.is_python for each in found)
    dtype = COMPLEX128 if is_weak else promoted(list(leaves(value)))
    return of_parts(dtype, [part(value, k, part_type(dtype)) for k in (0, 1)])


def _each_element(
    formula: Formula, dtype: np.dtype[Any], operands: Sequence[Value], count: int
) -> Value:
    """The `count` parts are staged as separate maps, which fusion joins and shares work between."""
    type_ = part_type(dtype)
    flat = [p for v in operands for p in (v.values if isinstance(v, Parts) else (v, 0.0))]

    def result(k: int) -> Value:
        def one(*xs: Value) -> Value:
            return number(formula(*(operand(x, type_) for x in xs))[k])

        return _keeping_class(elementwise(one, *flat), flat)

    return result(0) if count == 1 else of_parts(dtype, [result(0), result(1)])


def _in_double(formula: Formula) -> Formula:
    def widened(*xs: Atom) -> list[Atom]:
        s = current()
        found = formula(*(s.cast(x, F64) for x in xs))
        return [s.cast(x, F32 if xs[0].type is F32 else F64) for x in found]

    return widened


def _equal(a: Atom, b: Atom, c: Atom, d: Atom) -> Atom:
    s = current()
    return s.both(s.prim("eq", a, c), s.prim("eq", b, d))


_TO_COMPLEX: dict[str, Formula] = {
    "add": lambda a, b, c, d: (current().add(a, c), current().add(b, d)),
    "subtract": lambda a, b, c, d: (current().sub(a, c), current().sub(b, d)),
    "multiply": complex_math.multiply,
    "divide": complex_math.divide,
    "negative": lambda a, b: (current().prim("neg", a), current().prim("neg", b)),
    "conj": lambda a, b: (a, current().prim("neg", b)),
    "square": lambda a, b: complex_math.multiply(a, b, a, b),
    "reciprocal": complex_math.reciprocal,
}
for _name in ("exp", "log", "sqrt", "sin", "cos"):
    _TO_COMPLEX[_name] = _in_double(getattr(complex_math, _name))
_TO_REAL: dict[str, Formula] = {
    "equal": _equal,
    "not_equal": lambda *xs: current().negate(_equal(*xs)),
    "absolute": lambda *z: current().prim("hypot", *z),
    "isnan": lambda *z: current().either(*map(is_nan, z)),
    "isfinite": lambda *z: current().both(*map(is_finite, z)),
}


def apply(call: Call) -> Value:
    """The result of a call with a complex operand, or NotImplemented."""
    names = [call.op.name, *call.op.other_names]
    name = next((n for n in names if n in _TO_COMPLEX or n in _TO_REAL), names[0])
    given = list(call.bound.arguments)
    if name in _TO_COMPLEX or name in _TO_REAL:
        return split(lambda *xs: _arithmetic(name, xs), *map(operand_of, call.bound.args))
    if name == "astype":
        return _astype(operand_of(call.bound.args[0]), call.bound.arguments[given[1]])
    if name in ("zeros_like", "ones_like", "full_like") and not call.given(["dtype", "shape"]):
        return _like(call)
    if name in _OF_ONE and not call.has_parts_beyond(given[:1]):
        x, *rest = call.bound.args
        return _OF_ONE[name](operand_of(x), *rest, **call.bound.kwargs)
    moved = given[:1] if name in _LINEAR else call.moved
    if not parts_in(*call.operands(moved)) or call.has_parts_beyond(moved):
        return NotImplemented
    dtype = _total_dtype(promoted(call.operands(moved)), call.bound.arguments.pop("dtype", None))
    type_ = part_type(dtype)
    results = [call.run_on(moved, partial(part, k=k, type_=type_)) for k in (0, 1)]
    return gathered(dtype, type_.numpy, results)


def _like(call: Call) -> Value:
    z, name = operand_of(call["x"]), call.op.name
    if not isinstance(z, Parts):
        return NotImplemented
    fill = call["fill_value"] if name == "full_like" else int(name == "ones_like")
    parts = [part(fill, k, part_type(z.dtype)) for k in (0, 1)]
    return of_parts(z.dtype, [OPS["full_like"](z.values[0], each) for each in parts])


def _arithmetic(name: str, operands: Sequence[Value]) -> Value:
    if len(operands) != getattr(np, name).nin:
        fail(TypeError, f"{name}() takes {getattr(np, name).nin} operands, not {len(operands)}")
    if name in _TO_COMPLEX:
        return _each_element(_TO_COMPLEX[name], promoted(operands), operands, 2)
    return _each_element(lambda *xs: [_TO_REAL[name](*xs)], promoted(operands), operands, 1)


def _total_dtype(own: np.dtype[Any], asked: Value) -> np.dtype[Any]:
    dtype = own if asked is None else as_complex_dtype(static(asked, "A dtype"))
    if dtype is None:
        fail(TypeError, "complex numbers can be totalled only in a complex `dtype`")
    return dtype


def _astype(x: Value, dtype: Value) -> Value:
    """As in NumPy, a real dtype takes the real part, and `bool` asks whether either is nonzero."""
    if (wanted := as_complex_dtype(dtype)) is not None:
        return _each_element(lambda a, b: (a, b), wanted, [x], 2)
    if scalar_type(dtype).kind == "b":
        return _arithmetic("not_equal", [x, 0])
    return OPS["astype"](x.values[0], dtype)


def _angle(z: Parts, deg: Value = False) -> Value:
    radians = _each_element(lambda a, b: [current().prim("atan2", b, a)], promoted([z]), [z], 1)
    return OPS["degrees"](radians) if static(deg, "`deg`") else radians


def _prod(z: Parts, axis: Value = None, dtype: Value = None, *, keepdims: Value = False) -> Value:
    """A reduction gives one number for each group, so each part multiplies its own way through."""
    s, total = current(), _total_dtype(z.dtype, dtype)
    type_ = part_type(total)
    if not isinstance(z.values[0], Tensor):
        return _astype(z, total)
    buffers = [packed(each).buffer for each in z.values]
    axes = z.values[0].axes
    places = stack(size_of(axes), number).recut(axes)

    def times(item: Value, index: Sequence[Atom | None], so_far: Sequence[Atom]) -> Sequence[Atom]:
        if not index:
            factor = [s.cast(s.load(buffer, item.atom), type_) for buffer in buffers]
            return complex_math.multiply(*so_far, *factor)
        if index[0] is not None:
            return times(item.row(index[0]), index[1:], so_far)
        return s.loop(item.length, so_far, lambda i, *p: [TRUE, *times(item.row(i), index[1:], p)])

    def result(k: int) -> Value:
        def body(g: Group) -> Atom:
            return times(g.tensor, g.index, [const(1, type_), const(0, type_)])[k]

        return _keeping_class(reduction(body, places, axis, keepdims), z.values)

    return of_parts(total, [result(0), result(1)])


_OF_ONE: dict[str, Callable[..., Value]] = {
    "real": lambda z: z.values[0],
    "imag": lambda z: z.values[1],
    "angle": _angle,
    "prod": _prod,
}


def is_python_number(value: Value) -> bool:
    if isinstance(value, Parts):
        return value.is_python
    return isinstance(value, int) or (is_number(value) and as_num(value).is_python)


def as_python(value: Value) -> Value:
    """A NumPy scalar, complex or not, as Python's own."""
    if isinstance(value, Parts):
        return of_parts(COMPLEX128, [number(operand(each, F64), float) for each in value.values])
    assert isinstance(value, Num)
    return number(value.atom, float if value.type.is_float else bool)
