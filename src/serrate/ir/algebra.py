"""Identities of scalar ops. Each holds to the bit, so none is true merely of real numbers."""

from __future__ import annotations

import math
from typing import Protocol

import numpy as np

from serrate.ir import prims
from serrate.ir.nodes import FALSE, TRUE, Atom, Const, Prim, const, element
from serrate.ir.types import BOOL


class Emitter(Protocol):
    def prim(self, name: str, *operands: Atom | int | float) -> Atom: ...
    def prim_of(self, atom: Atom) -> tuple[str, tuple[Atom, ...]]: ...


_COMMUTATIVE = {"add", "mul", "and", "or", "xor", "eq", "ne", "min", "max"}
_COMMUTATIVE |= {"add_overflows", "mul_overflows"}


def simplified(b: Emitter, op: Prim, args: tuple[Atom, ...]) -> Atom | None:
    """A simpler atom with the value of `op(*args)`, or None."""
    name = op.name
    if name == "select":
        return _select(b, *args)
    if isinstance(args[0], Const):
        if all(isinstance(arg, Const) for arg in args) and name not in prims.MATH:
            type_ = prims.result_type(op, args)
            values = [a.type.numpy.type(a.value) for a in args if isinstance(a, Const)]
            return const(prims.evaluate(op, values, type_), type_)
        if name == "scale":
            return b.prim("mul", *args) if args[0].value else const(0, args[0].type)
        if name == "pow" and args[0].value == 2:  # not to the bit, but within the bound for `**`
            return b.prim("exp2", args[1])
        if name in _COMMUTATIVE:
            return b.prim(name, args[1], args[0])
    if name == "not":
        inner, operands = b.prim_of(args[0])
        return operands[0] if inner == "not" else None
    if name == "length":
        return args[0] if b.prim_of(args[0])[0] == "length" else None
    if len(args) != 2:
        return None
    if args[0].type is BOOL:
        return _logic(b, name, *args)
    return (_float if element(args[0]).is_float else _integer)(b, name, *args)


def _select(b: Emitter, condition: Atom, x: Atom, y: Atom) -> Atom | None:
    if isinstance(condition, Const):
        return x if condition.value else y
    if x is y:
        return x
    name, operands = b.prim_of(condition)
    if name == "not":
        return b.prim("select", operands[0], y, x)
    if name in ("lt", "le") and {x, y} == set(operands) and element(x).kind in "iu":
        return b.prim("min" if x is operands[0] else "max", x, y)
    if x.type is BOOL:
        if x is TRUE or x is condition:
            return b.prim("or", condition, y)
        if y is FALSE or y is condition:
            return b.prim("and", condition, x)
        if x is FALSE:
            return b.prim("and", b.prim("not", condition), y)
        if y is TRUE:
            return b.prim("or", b.prim("not", condition), x)
    return None


def _logic(b: Emitter, name: str, x: Atom, y: Atom) -> Atom | None:
    if name not in ("and", "or"):
        return None
    decisive = FALSE if name == "and" else TRUE
    if isinstance(y, Const):
        return y if y is decisive else x
    if x is y:
        return x
    for one, other in ((x, y), (y, x)):
        inner, operands = b.prim_of(one)
        if inner == "not" and operands[0] is other:
            return decisive
        if inner in ("and", "or") and other in operands:
            return one if inner == name else other
    return None


def _float(b: Emitter, name: str, x: Atom, y: Atom) -> Atom | None:
    if not isinstance(y, Const):
        return None
    if name in ("mul", "div", "pow") and y.value == 1:
        return x
    if name == "pow" and y.value in (2, 3):  # not to the bit, but within the bound for `**`
        return b.prim("mul", b.prim("pow", x, y.value - 1), x)
    if name == "pow" and y.value == 0.5:
        root = b.prim("abs", b.prim("sqrt", x))
        return b.prim("select", b.prim("eq", x, -math.inf), math.inf, root)
    if name == "div" and math.frexp(y.value)[0] == 0.5:
        # A power of two has an exact reciprocal, unless it lies at the end of the range.
        usual = abs(math.log2(y.value)) < np.finfo(y.type.numpy).maxexp - 2
        return b.prim("mul", x, 1 / y.value) if usual else None
    return None


def _integer(b: Emitter, name: str, x: Atom, y: Atom) -> Atom | None:
    if x is y:
        if name in ("eq", "le", "ne", "lt"):
            return TRUE if name in ("eq", "le") else FALSE
        if name in ("min", "max", "sub"):
            return const(0, element(x)) if name == "sub" else x
    inner, operands = b.prim_of(x)
    if name == "sub" and inner == "add" and y in operands:
        return operands[operands[0] is y]
    if not isinstance(y, Const):
        return None
    if y.value == 0 and name in ("add", "mul", "add_overflows", "sub_overflows", "mul_overflows"):
        return x if name == "add" else y if name == "mul" else FALSE
    if y.value == 0 and name == "max" and inner == "length":
        return x
    if y.value == 1 and name in ("mul", "floordiv", "mul_overflows"):
        return FALSE if name == "mul_overflows" else x
    if name == "sub":
        return b.prim("add", x, -y.value)
    if name == inner == "add" and isinstance(operands[1], Const):
        return b.prim("add", operands[0], operands[1].value + y.value)
    if name == "add" and inner == "length":  # as in `np.zeros(n + 1)[1:]`
        size, terms = b.prim_of(operands[0])
        if size == "add" and terms[1] is const(-y.value):
            return terms[0]
    if name in ("eq", "ne") and inner == "select":
        # Jumps and tags are selects among constants; testing one is logic on the conditions.
        condition, *arms = operands
        if any(isinstance(arm, Const) for arm in arms) and all(_shallow(b, arm) for arm in arms):
            return b.prim("select", condition, *(b.prim(name, arm, y) for arm in arms))
    return None


def _shallow(b: Emitter, atom: Atom, depth: int = 3) -> bool:
    """Whether `atom` is a small tree of selects among constants."""
    name, operands = b.prim_of(atom)
    if name == "select" and depth:
        return all(_shallow(b, arm, depth - 1) for arm in operands[1:])
    return isinstance(atom, Const)
