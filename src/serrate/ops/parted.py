"""Takes the calls whose operands are complex or strings away from the ops' own bodies."""

from __future__ import annotations

from collections.abc import Callable

from serrate.ops import complex_ops, text
from serrate.ops.parted_calls import Call
from serrate.ops.registry import HANDLERS, Op
from serrate.staged import lists
from serrate.staged.control import fail, split
from serrate.staged.parts import Parts, leaves, of_parts, parts_in
from serrate.staged.values import Union, Value

# Ops whose bodies take any operand, with no help from here.
TAKE_PARTS: set[Op] = set()


def _handle(op: Op, args: tuple[Value, ...], kwargs: dict[str, Value]) -> Value:
    values = (*args, *kwargs.values())
    if op in TAKE_PARTS:
        return split(_with_keywords(op.body, kwargs), *values)
    if not (parts_in(*values) or _may_make_parts(op, values)):
        return NotImplemented
    if any(isinstance(value, Union) for value in values):
        return split(_with_keywords(op, kwargs), *values)
    call = Call(op, op.signature.bind(*args, **kwargs))
    if op.name == "cartesian":
        name, given = next(iter(call.bound.arguments.items()))
        if (members := lists.known_items(given)) and parts_in(given):
            return _each_member(call, name, members)
    found = parts_in(*values)
    if any(each.is_text for each in found) or text.moves_constants(call):
        result = text.apply(call)
    else:
        result = complex_ops.apply(call)
    if result is NotImplemented and found:
        held = "strings" if any(each.is_text for each in found) else "complex numbers"
        fail(TypeError, f"{op.full_name} does not work on {held}")
    return result


def _each_member(call: Call, name: str, members: tuple[Value, ...]) -> Value:
    """For an op whose result `k` is made only from member `k`, so that dtypes need not agree."""
    given = [each.values if isinstance(each, Parts) else (each,) for each in members]
    runs = [
        call.run({name: tuple(parts[k % len(parts)] for parts in given)})
        for k in range(max(map(len, given)))
    ]
    return tuple(
        of_parts(each.dtype, made[: len(each.values)]) if isinstance(each, Parts) else made[0]
        for each, made in zip(members, zip(*runs))
    )


def _with_keywords(function: Callable[..., Value], names: dict[str, Value]) -> Callable[..., Value]:
    def run(*values: Value) -> Value:
        count = len(values) - len(names)
        return function(*values[:count], **dict(zip(names, values[count:])))

    return run


def _may_make_parts(op: Op, values: tuple[Value, ...]) -> bool:
    """Whether real operands could still give a result of parts."""
    if op.name == "astype":
        return any(complex_ops.as_complex_dtype(value) is not None for value in values)
    return bool(op.moves or op.orders) and any(isinstance(v, str | bytes) for v in leaves(values))


HANDLERS.append(_handle)
