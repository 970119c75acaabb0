"""Checks one call against a definition, and finds the value of each attr.

An array here is anything with a `dtype`, so staged values are checked through stand-ins.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from serrate.opdef import dtypes
from serrate.opdef.definition import OpDef
from serrate.opdef.parts import Arg, Attr

_SCALARS = {bool: "bool", int: "int64", float: "float64", complex: "complex128"}
_SCALARS |= {str: "string", bytes: "string"}


class Operand(NamedTuple):
    """What binding needs to know of an array."""

    dtype: str
    is_writable: bool = False


def by_name(op: OpDef, args: Sequence[Any], keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of a call that gives inputs, and then attrs, by position or by name."""
    names = [arg.name for arg in op.inputs] + [attr.name for attr in op.passed_attrs]
    if len(args) > len(names):
        raise TypeError(f"{op.name}: takes {len(names)} arguments, but was given {len(args)}")
    given = dict(zip(names, args))
    for name, value in keywords.items():
        if name in given:
            raise TypeError(f"{op.name}: `{name}` is given twice")
        if name not in names:
            is_attr = any(attr.name == name for attr in op.attrs)
            fault = "is inferred from the inputs" if is_attr else "is not an argument"
            raise TypeError(f"{op.name}: `{name}` {fault}; the arguments are {', '.join(names)}")
        given[name] = value
    if missing := [arg.name for arg in op.inputs if arg.name not in given]:
        raise TypeError(f"{op.name}: the input `{missing[0]}` is missing")
    return given


def bind(op: OpDef, given: Mapping[str, Any]) -> dict[str, Any]:
    values = infer(op, given)
    for attr in op.attrs:
        if given.get(attr.name) is not None:
            values[attr.name] = checked(op, attr, given[attr.name])
        elif attr.name not in values and not attr.has_default:
            fault = "is missing" if attr in op.passed_attrs else "cannot be inferred from no arrays"
            raise TypeError(f"{op.name}: the attr `{attr.name}` {fault}, and has no default")
    return {attr.name: values.get(attr.name, attr.default) for attr in op.attrs}


# ---- Inputs ----


class _Inference:
    def __init__(self, op: OpDef) -> None:
        self.op = op
        self.values: dict[str, Any] = {}
        self.sources: dict[str, str] = {}  # the argument that fixed each attr

    def fix(self, name: str, value: Any, source: str) -> None:
        op, attr = self.op, self.op.attr(name)
        first, other = self.values.setdefault(name, value), self.sources.setdefault(name, source)
        if first != value:
            sizes = [len(v) if attr.is_list else v for v in (first, value)]
            if attr.type != "type" and sizes[0] != sizes[1]:
                fault = f"must have one length, not {sizes[0]} and {sizes[1]}"
                raise ValueError(f"{op.name}: `{other}` and `{source}` {fault}")
            fault = f"must have one dtype, not {first} and {value}"
            raise TypeError(f"{op.name}: `{other}` and `{source}` {fault}")
        if fault := attr.fault(value):
            about = (
                "the length of " if attr.kind == "int" else "" if attr.is_list else "the dtype of "
            )
            raise _error_class(attr, value)(f"{op.name}: {about}`{source}` {fault}")

    def array(self, arg: Arg, source: str, operand: Operand) -> None:
        if arg.type_attr:
            self.fix(arg.type_attr, operand.dtype, source)
        elif arg.type and operand.dtype != arg.type:
            fault = f"must be {arg.type}, not {operand.dtype}"
            raise TypeError(f"{self.op.name}: the dtype of `{source}` {fault}")

    def scalar(self, arg: Arg, source: str, scalar: Any) -> None:
        if arg.type_attr and arg.type_attr not in self.values:
            attr = self.op.attr(arg.type_attr)
            natural = _SCALARS[type(scalar)]
            choices = [c for c in (natural, "float64", *dtypes.WITH_ARRAYS) if not attr.fault(c)]
            fitting = (choice for choice in choices if dtypes.takes_scalar(choice, scalar))
            self.fix(attr.name, next(fitting, natural), source)
        dtype = arg.type or self.values.get(arg.type_attr)
        if dtype and not dtypes.takes_scalar(dtype, scalar):
            why = f", like `{self.sources[arg.type_attr]}`," if arg.type_attr else ","
            fault = f"must be {dtype}{why} not a Python {type(scalar).__name__}"
            raise TypeError(f"{self.op.name}: `{source}` {fault}")


def infer(op: OpDef, given: Mapping[str, Any]) -> dict[str, Any]:
    """The attrs that the inputs in `given` fix."""
    inference = _Inference(op)
    scalars: list[tuple[Arg, str, Any]] = []
    for arg in (arg for arg in op.inputs if arg.name in given):
        items = _items(op, arg, given[arg.name])
        if arg.number_attr:
            inference.fix(arg.number_attr, len(items), arg.name)
        elif arg.type_list_attr:
            found = (_SCALARS.get(type(item)) or item.dtype for item in items.values())
            inference.fix(arg.type_list_attr, tuple(found), arg.name)
        for source, item in items.items():
            if arg.is_ref and not getattr(item, "is_writable", False):
                raise TypeError(f"{op.name}: `{source}` is a Ref, but cannot be written")
            if isinstance(item, Operand):
                inference.array(arg, source, item)
            else:
                scalars.append((arg, source, item))
    # Arrays come first, and then the widest scalar, so that the order of the inputs plays no part.
    for arg, source, item in sorted(scalars, key=lambda s: -list(_SCALARS).index(type(s[2]))):
        inference.scalar(arg, source, item)
    return inference.values


def _items(op: OpDef, arg: Arg, value: Any) -> dict[str, Any]:
    if not arg.is_sequence:
        return {arg.name: _operand(op, arg.name, value)}
    if not isinstance(value, list | tuple) or isinstance(value, Operand):
        raise TypeError(f"{op.name}: `{arg.name}` must be a list of arrays, not a single one")
    sources = [f"{arg.name}[{k}]" for k in range(len(value))]
    return {source: _operand(op, source, item) for source, item in zip(sources, value)}


def _operand(op: OpDef, source: str, value: Any) -> Any:
    if isinstance(value, Operand) or type(value) in _SCALARS:
        return value
    if isinstance(value, type) or not hasattr(value, "dtype"):
        fault = f"must be an array or a scalar, not {type(value).__name__}"
        raise TypeError(f"{op.name}: `{source}` {fault}")
    is_writable = isinstance(value, np.ndarray) and value.flags.writeable
    return Operand(dtypes.name_of(value.dtype), is_writable)


# ---- Attrs ----


def checked(op: OpDef, attr: Attr, value: Any) -> Any:
    """A value that the caller passed, in the form that a default has."""
    try:
        if not attr.is_list:
            found = _of_kind(attr.kind, value)
        elif isinstance(value, list | tuple | range):
            found = tuple(_of_kind(attr.kind, item) for item in value)
        else:
            raise TypeError
    except TypeError:
        fault = f"must be of kind {attr.type}, not {value!r}"
        raise TypeError(f"{op.name}: `{attr.name}` {fault}") from None
    if fault := attr.fault(found):
        raise _error_class(attr, found)(f"{op.name}: `{attr.name}` {fault}")
    return found


def _error_class(attr: Attr, value: Any) -> type[Exception]:
    is_short = attr.is_list and len(value) < (attr.minimum or 0)
    return TypeError if attr.kind == "type" and not is_short else ValueError


def _of_kind(kind: str, value: Any) -> Any:
    is_bool = isinstance(value, bool | np.bool_)
    match kind:
        case "string" if isinstance(value, str | bytes):
            return value
        case "bool" if is_bool:
            return bool(value)
        case "int" if isinstance(value, Integral) and not is_bool:
            return int(value)
        case "float" if isinstance(value, Real) and not is_bool:
            return float(value)
        case "type" if value is not None and not isinstance(value, list | tuple):
            return dtypes.name_of(value)
        case "shape" if value is None:
            return None
        case "shape" if isinstance(value, list | tuple):
            sizes = [-1 if size is None else _of_kind("int", size) for size in value]
            if min(sizes, default=0) >= -1:
                return tuple(None if size == -1 else size for size in sizes)
        case "tensor" if hasattr(value, "dtype") or type(value) in (*_SCALARS, list, tuple):
            return value
        case "func" if callable(value):
            return value
    raise TypeError
