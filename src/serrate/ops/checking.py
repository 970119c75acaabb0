"""Checks a staged call of a built-in op against its definition, after NumPy's promotion.

The body is still the judge of what the language cannot state: None for an optional argument, a
single value for a list, and lists whose length depends on the data.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any

import numpy as np

from serrate.ir.nodes import Const
from serrate.opdef import Arg, Attr, OpDef
from serrate.opdef.binding import Operand, checked, infer
from serrate.staged import lists
from serrate.staged.control import check, fail, plain_text
from serrate.staged.numbers import type_name
from serrate.staged.schema import Schema
from serrate.staged.stage import current
from serrate.staged.tensor import Ragged, Tensor
from serrate.staged.values import Composite, Num, Ref, Union, Value

_NO_ARRAY = "expected an array or a number, not "


@contextmanager
def staged_errors() -> Iterator[None]:
    """What binding raises here, the program raises when it gets here."""
    try:
        yield
    except (TypeError, ValueError) as error:
        fail(type(error), str(error))


def naming_operands(op: OpDef, given: Mapping[str, Value]) -> AbstractContextManager[None]:
    """An input that turns out to be no array is reported with the op's name and its own."""

    def named(message: str) -> str:
        if message.startswith(_NO_ARRAY):
            for arg in op.inputs:
                if arg.name in given and message == _NO_ARRAY + type_name(given[arg.name]):
                    return f"{op.name}: `{arg.name}`: {message}"
        return message

    return current().rewording_failures(named)


def check_call(op: OpDef, ragged: Sequence[str], given: Mapping[str, Value]) -> None:
    groups: dict[str, list[tuple[Arg, Any]]] = {}
    with staged_errors():
        for arg in op.inputs:
            items = _items(op, arg, given.get(arg.name))
            check_dense(op, arg, ragged, items)
            operands = [found for item in items if (found := _operand(op, arg, item)) is not None]
            if arg.type_attr:
                groups.setdefault(arg.type_attr, []).extend((arg, each) for each in operands)
            elif arg.type:
                for operand in operands:
                    if not _promotes_to(_dtype(operand), arg.type):
                        _bind_alone(op, arg, operand)
        for name, members in groups.items():
            _check_group(op, op.attr(name), members)
        for attr in op.attrs:
            if given.get(attr.name) is not None:
                _check_attr(op, attr, given[attr.name])


# ---- Inputs ----


def check_dense(op: OpDef, arg: Arg, ragged: Sequence[str], items: Sequence[Value]) -> None:
    if arg.name not in ragged and any(isinstance(x, Tensor) and x.is_ragged for x in items):
        raise ValueError(f"{op.name}: `{arg.name}` must be dense, but it has a ragged axis")


def check_where(name: str, x: Value, where: Value) -> None:
    """The `where` of a reduction may stretch to `x`, but not `x` to it."""
    s = current()
    for own, given in zip(*(reversed(getattr(each, "axes", ())) for each in (x, where))):
        if not isinstance(own, Ragged) and not isinstance(given, Ragged):
            fits = s.either(s.prim("eq", given, own), s.prim("eq", given, 1))
            message = f"{name}: `where` has an axis of size {{0}}, and `x` one of {{1}}"
            check(fits, ValueError, message, given, own)


def known_items(value: Value) -> Sequence[Value] | None:
    if isinstance(value, tuple):
        return value
    return lists.known_items(value) if lists.is_list(value) else None


def is_mixed_list(value: Value) -> bool:
    """Whether this is a list whose array has one of two dtypes, as it holds a float or not."""
    if not lists.is_list(value):
        return False
    leaf = Schema().add(value).leaf()
    return bool(leaf.without_floats().kinds) and leaf.without_floats().kinds != leaf.kinds


def stand_in(value: Value) -> Any:
    """What binding sees of an array or a scalar, or None for anything else."""
    if isinstance(value, Tensor):
        is_writable = value.cls is np.ndarray and not value.memory.root().shared
        return Operand(value.dtype.numpy.name, is_writable)
    if isinstance(value, Num):
        return value.kind() if isinstance(value.kind, type) else Operand(value.type.numpy.name)
    return next((cls() for cls in (bool, int, float, str, bytes) if isinstance(value, cls)), None)


def promoted(operands: Sequence[Any]) -> str:
    """The dtype that NumPy computes in, given these stand-ins."""
    kinds: list[Any] = [x.dtype if isinstance(x, Operand) else type(x) for x in operands]
    return _result_type(*kinds)


@cache
def _result_type(*kinds: Any) -> str:
    if {"string", str, bytes} & set(kinds):
        return "string"
    return np.result_type(*(kind() if isinstance(kind, type) else kind for kind in kinds)).name


def _dtype(operand: Any) -> str:
    return promoted([operand])


def _items(op: OpDef, arg: Arg, value: Value) -> Sequence[Value]:
    if not arg.is_sequence:
        return [value]
    items = known_items(value)
    if items is None:
        return ()
    if arg.number_attr and (fault := op.attr(arg.number_attr).fault(len(items))):
        raise ValueError(f"{op.name}: the length of `{arg.name}` {fault}")
    return items


def _operand(op: OpDef, arg: Arg, value: Value) -> Any:
    """A list is looked into only where floats are refused, since that can take long."""
    if not lists.is_list(value) or arg.type_list_attr:
        return stand_in(value)
    if arg.type == "float64" or (arg.type_attr and not op.attr(arg.type_attr).fault("float64")):
        return None
    leaf = Schema().add(value).leaf()
    return Operand(leaf.dtype(weak=False).numpy.name) if leaf.kinds else None


def _promotes_to(dtype: str, wanted: str) -> bool:
    if "string" in (dtype, wanted):
        return dtype == wanted
    return ("int" in dtype and "int" in wanted) or np.can_cast(dtype, wanted, "same_kind")


def _bind_alone(op: OpDef, arg: Arg, operand: Any) -> None:
    """Raise what binding does for this one operand."""
    alone = arg._replace(number_attr="", is_ref=False)
    infer(OpDef(op.name, (alone,), (), op.attrs), {arg.name: Operand(_dtype(operand))})


def _check_group(op: OpDef, attr: Attr, members: Sequence[tuple[Arg, Any]]) -> None:
    if not members or not attr.fault(dtype := promoted([operand for _, operand in members])):
        return
    for arg, operand in members:
        _bind_alone(op, arg, operand)
    names = " and ".join(dict.fromkeys(f"`{arg.name}`" for arg, _ in members))
    raise TypeError(f"{op.name}: the common dtype of {names} {attr.fault(dtype)}")


# ---- Attrs ----


def _check_attr(op: OpDef, attr: Attr, value: Value) -> None:
    if attr.kind in ("shape", "tensor", "func") or (attr.kind == "type" and isinstance(value, Ref)):
        return
    if not attr.is_list:
        checked(op, attr, _example(attr, value))
    elif (items := known_items(value)) is not None:
        if not any(isinstance(item, Union) for item in items):
            checked(op, attr, [_example(attr, item) for item in items])
    elif not isinstance(value, Composite | Ref | range):
        checked(op, attr._replace(is_list=False, minimum=None), _example(attr, value))
    if isinstance(value, Num) and attr.minimum is not None and value.type.kind != "f":
        s = current()
        if not attr.is_list and attr.minimum > value.type.low:
            message = plain_text(f"{op.name}: `{attr.name}` must be at least {attr.minimum}, not ")
            fits = s.prim("le", attr.minimum, value.atom)
            check(fits, ValueError, message + "{0}", value.atom)


def _example(attr: Attr, value: Value) -> Any:
    """A plain value of the same kind. One that is not known yet is given the least allowed."""
    if isinstance(value, Num) and isinstance(value.atom, Const):
        return value.atom.value
    if isinstance(value, Num) and attr.kind in _KINDS[value.type.kind]:
        return False if attr.kind == "bool" else attr.minimum or 0
    return Described(value) if isinstance(value, Num | Composite | Ref | tuple) else value


_KINDS = {"b": ["bool"], "i": ["int", "float"], "u": ["int", "float"], "f": ["float"]}


class Described:
    """A staged value of the wrong kind for an attr, as a message shows it."""

    def __init__(self, value: Value) -> None:
        self.name = type_name(value)

    def __repr__(self) -> str:
        return f"a value of type {self.name}"
