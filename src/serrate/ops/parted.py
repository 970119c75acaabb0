"""Takes the calls whose operands are more than plain numbers away from the ops' own bodies."""

from __future__ import annotations

from collections.abc import Callable

from serrate.ops import complex_ops, nulls, records, selecting, text, times
from serrate.ops.parted_calls import Call
from serrate.ops.registry import HANDLERS, Op, as_serrate
from serrate.ops.time_counts import is_time
from serrate.staged import lists, texts
from serrate.staged.compound import is_array, is_serrate
from serrate.staged.control import fail, split
from serrate.staged.convert import dense_array
from serrate.staged.parts import Parts, has_compound, leaves, of_parts, parts_in
from serrate.staged.records import Record
from serrate.staged.texts import Text
from serrate.staged.values import Union, Value

# Ops whose bodies take any operand, with no help from here.
TAKE_PARTS: set[Op] = set()


def _handle(op: Op, args: tuple[Value, ...], kwargs: dict[str, Value]) -> Value:
    values = (*args, *kwargs.values())
    if not (has_compound(*values) or _may_make_compound(op, values)):
        return (
            split(_with_keywords(op.body, kwargs), *values) if op in TAKE_PARTS else NotImplemented
        )
    if any(isinstance(value, Union) for value in values):
        return split(_with_keywords(op, kwargs), *values)
    result = _dispatch(_with_arrays(Call(op, op.signature.bind(*args, **kwargs))))
    if result is NotImplemented or not any(map(is_serrate, leaves(values))):
        return result
    return as_serrate(result)


def _with_arrays(call: Call) -> Call:
    """Lists of times or strings become arrays, and a string that a row made gets a code."""
    inputs = [arg.name for arg in call.op.definition.inputs if not arg.is_sequence]
    for name in call.given(inputs):
        elements = [leaf for leaf in leaves(call[name]) if not is_array(leaf)]
        is_listed = isinstance(call[name], tuple) or lists.is_list(call[name])
        if is_listed and any(is_time(each) or texts.is_text(each) for each in elements):
            call = call.replacing({name: dense_array(call[name])})
    names = [
        n for n in call.bound.arguments if any(isinstance(x, Text) for x in call.operands([n]))
    ]
    return call.changing(names, texts.coded)


def _dispatch(call: Call) -> Value:
    op, values = call.op, tuple(call.bound.arguments.values())
    has_records = any(isinstance(leaf, Record) for leaf in leaves(values))
    if op.name == "getitem" and (has_records or call.has_nulls or _names_fields(call["key"])):
        return selecting.getitem(call)
    if call.has_nulls or call.fills_with_none:
        return nulls.apply(call)
    if has_records:
        return records.apply(call)
    if op in TAKE_PARTS:
        return op.body(*call.bound.args, **call.bound.kwargs)
    if op.name == "cartesian":
        name, given = next(iter(call.bound.arguments.items()))
        if (members := lists.known_items(given)) and parts_in(given):
            return _each_member(call, name, members)
    found = parts_in(*values)
    if found and op.family in ("elementwise", "ufuncs") and call.given(["dtype"]):
        fail(TypeError, f"{op.name}: `dtype` can be given only for real numbers. Use `astype`.")
    if any(each.is_text for each in found) or text.moves_constants(call):
        result = text.apply(call)
    elif any(each.is_time for each in found) or _makes_time(op, values):
        result = times.apply(call)
    else:
        result = complex_ops.apply(call)
    if result is NotImplemented and found:
        held = "strings" if any(each.is_text for each in found) else "complex numbers"
        advice = text.ADVICE.get(op.name, "") if held == "strings" else ""
        fail(TypeError, f"{op.full_name} does not work on {held}{advice}")
    return result


def _names_fields(key: Value) -> bool:
    return any(map(selecting.names_fields, key if isinstance(key, tuple) else (key,)))


def _each_member(call: Call, name: str, members: tuple[Value, ...]) -> Value:
    """For an op whose result `k` is made only from member `k`, so that dtypes need not agree."""
    given = [each.values if isinstance(each, Parts) else (each,) for each in members]
    runs = [
        call.run({name: tuple(parts[k % len(parts)] for parts in given)})
        for k in range(max(map(len, given)))
    ]
    return tuple(
        of_parts(each.dtype, made[: len(each.values)], each.pool)
        if isinstance(each, Parts)
        else made[0]
        for each, made in zip(members, zip(*runs))
    )


def _with_keywords(function: Callable[..., Value], names: dict[str, Value]) -> Callable[..., Value]:
    def run(*values: Value) -> Value:
        count = len(values) - len(names)
        return function(*values[:count], **dict(zip(names, values[count:])))

    return run


def _makes_time(op: Op, values: tuple[Value, ...]) -> bool:
    return op.name == "astype" and any(times.as_time_dtype(value) is not None for value in values)


def _may_make_compound(op: Op, values: tuple[Value, ...]) -> bool:
    """Whether operands that are all numbers or constants could still give something else."""
    if op.name == "astype":
        is_complex = any(complex_ops.as_complex_dtype(value) is not None for value in values)
        return is_complex or _makes_time(op, values)
    if op.name == "getitem":
        return _names_fields(values[-1])
    if op.name in ("where", "to_padded") and sum(value is None for value in values) == 1:
        return len(values) == 2 + (op.name == "where")
    return bool(op.moves or op.orders) and any(isinstance(v, str | bytes) for v in leaves(values))


HANDLERS.append(_handle)
