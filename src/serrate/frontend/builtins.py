"""The builtins that need to look inside staged values. The rest are in `library/`."""

from __future__ import annotations

import contextlib
import functools
import operator
import sys
import types
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from serrate.errors import Refusal
from serrate.frontend import calls, iteration, messages, objects, operators, subscripts
from serrate.frontend.attempt import current_attempt
from serrate.frontend.instances import instantiate
from serrate.frontend.iteration import Generator, Numbered, Reversed, Zipped, cursor_over
from serrate.frontend.library import characters, iterators, numeric, primitives
from serrate.frontend.natives import (
    Method,
    Native,
    call,
    evaluate,
    is_plain,
    method_of,
    plain,
    property_of,
    stands_for,
)
from serrate.frontend.operators import truth
from serrate.frontend.outside import Outside
from serrate.frontend.statements import Suppressing
from serrate.ir.nodes import ONE, ZERO, Const
from serrate.ir.types import BOOL, U64
from serrate.ops import OPS
from serrate.staged import control, lists, numbers, sequences
from serrate.staged.control import check, fail, narrow, split
from serrate.staged.loops import GROWING_TUPLES
from serrate.staged.numbers import static, to_float, to_index, type_name
from serrate.staged.sequences import Range
from serrate.staged.stage import current
from serrate.staged.tensor import Tensor
from serrate.staged.values import Num, Value, as_num, is_number, number


def _conversion(
    original: Callable[..., Any], special: str
) -> Callable[[Callable[..., Value]], None]:
    """Register a builtin of one number. Python converts constants, and a class its objects."""

    def register(body: Callable[..., Value]) -> None:
        def one(value: Value, *rest: Value) -> Value:
            known = [plain(each) for each in (value, *rest)]
            if all(map(is_plain, known)):
                return evaluate(original, *known)
            if is_number(value):
                return body(as_num(value), *rest)
            if (method := objects.special_method(value, special)) is not None:
                return call(method, *rest)
            if isinstance(value, Tensor):
                raise Refusal(
                    f"`{original.__name__}` takes one number, and this is an array.\n"
                    "Pick an element, or use `.item()`."
                )
            if objects.is_foreign(value):
                objects.refuse(value, f"`{original.__name__}`")
            fail(TypeError, f"{original.__name__}() needs a number, not '{type_name(value)}'")

        def native(*args: Value) -> Value:
            return split(one, *args, pure=True) if args else evaluate(original)

        stands_for(original, takes_unions=True)(native)

    return register


_conversion(int, "__int__")(numbers.to_int)
_conversion(float, "__float__")(lambda num: number(to_float(num), float))
_conversion(operator.index, "__index__")(lambda num: number(to_index(num), int))


@_conversion(round, "__round__")
def _round(num: Num, digits: Value = None) -> Value:
    if num.kind is BOOL:
        fail(TypeError, "type numpy.bool doesn't define __round__ method")
    if digits is None:
        return numbers.to_int(
            Num(current().prim("rint", num.atom), num.kind) if num.type.is_float else num
        )
    if not num.is_python:
        return OPS["round"](num, digits)
    rounded = numeric.round_float if num.kind is float else numeric.round_int
    return call(rounded, num, number(to_index(digits), int))


@stands_for(bool, operator.truth, takes_unions=True)
def _bool(value: Value = False) -> Value:
    return number(truth(value), bool)


@stands_for(abs, operator.abs, takes_unions=True)
def _abs(value: Value) -> Value:
    return operators.unary("abs", value)


for _name, (_, _method, _) in operators.BINARY.items():
    stands_for(getattr(operator, f"__{_method}__"), takes_unions=True)(
        lambda a, b, _name=_name: operators.binary(_name, a, b)
    )
for _name in ("neg", "pos", "not"):
    stands_for(getattr(operator, operators.UNARY[_name][0]), takes_unions=True)(
        lambda a, _name=_name: operators.unary(_name, a)
    )
stands_for(operator.getitem, takes_unions=True)(subscripts.get_item)
stands_for(operator.contains, takes_unions=True)(operators.contains)


@stands_for(len)
def _len(value: Value) -> Value:
    if is_plain(value):
        return evaluate(len, value)
    if sequences.is_sequence(value):
        return number(sequences.length(value), int)
    if (method := objects.special_method(value, "__len__")) is not None:
        return call(method)
    objects.lacks(value, "__len__", "has no len()")


@stands_for(range, takes_unions=True)
def _range(*args: Value) -> Value:
    if all(map(is_plain, args)) or not 1 <= len(args) <= 3:
        return evaluate(range, *(arg if is_plain(arg) else 0 for arg in args))
    ends = [to_index(arg) for arg in args]
    start, stop, step = [ZERO, *ends, ONE] if len(ends) == 1 else [*ends, ONE][:3]
    check(current().prim("ne", step, 0), ValueError, "range() arg 3 must not be zero")
    return Range(start, stop, step)


for _name in ("start", "stop", "step"):
    property_of(slice, name=_name)(lambda value, _name=_name: getattr(value, _name))
    property_of(range, name=_name)(
        lambda value, _name=_name: number(getattr(iteration.as_sequence(value), _name), int)
    )


@stands_for(slice, takes_unions=True)
def _slice(*args: Value) -> Value:
    return slice(*args)


@stands_for(enumerate)
def _enumerate(iterable: Value, start: Value = 0) -> Value:
    found = iteration.absorb([iterable])
    return (
        cursor_over(Numbered(found[0], to_index(start)))
        if found
        else call(iterators.enumerate_, iterable, start)
    )


@stands_for(zip)
def _zip(*iterables: Value, strict: Value = False) -> Value:
    strict = static(strict, "`strict`")
    if not strict and (found := iteration.absorb(iterables)) is not None:
        return cursor_over(Zipped(tuple(found)))
    pulled = [iteration.iterator_of(each) for each in iterables]
    generators = [k for k, each in enumerate(pulled) if isinstance(each, Generator)]
    for k in generators[1:]:
        pulled[k] = iteration.run_ahead(pulled[k])
    k = generators[0] if generators else 0
    return call(iterators.zip_, tuple(pulled[:k]), pulled[k], tuple(pulled[k + 1 :]), strict)


@stands_for(reversed)
def _reversed(value: Value) -> Value:
    if (sequence := iteration.as_sequence(value)) is not None:
        return cursor_over(Reversed(sequence, sequences.length(sequence)))
    if (method := objects.special_method(value, "__reversed__")) is None:
        objects.lacks(value, "__len__", "is not reversible")
    return call(method)


stands_for(iter)(iteration.iterator_of)


@stands_for(next, takes_unions=True)
def _next(iterator: Value, *default: Value) -> Value:
    return split(
        lambda case: iteration.pull(
            case, lambda: default[0] if default else fail(StopIteration, "")
        ),
        iterator,
    )


@stands_for(list)
def _list(iterable: Value = ()) -> Value:
    return iteration.to_list(iterable)


@stands_for(tuple)
def _tuple(iterable: Value = ()) -> Value:
    made = iteration.to_list(iterable)
    size = sequences.length(made)
    if isinstance(size, Const) and size.value <= 64:
        return iteration.items_of(made)
    made.cls = tuple
    return made


@stands_for(isinstance, takes_unions=True)
def _isinstance(value: Value, classes: Value) -> Value:
    wanted = static(classes, "The class")
    return number(
        control.guard_of(narrow(value), lambda case: issubclass(objects.class_of(case), wanted)),
        bool,
    )


stands_for(type)(objects.class_of)
stands_for(super)(lambda after, owner: objects.Super(after, owner))


@stands_for(getattr)
def _getattr(value: Value, name: str, *default: Value) -> Value:
    return (
        default[0]
        if default and not _hasattr(value, name)
        else objects.get_attribute(value, static(name, "The name"))
    )


@stands_for(hasattr)
def _hasattr(value: Value, name: str) -> Value:
    name = static(name, "The name")
    if objects.is_record(value) and value.has(name):
        return True
    if objects.is_instance(value):
        in_class = objects.has_attribute(value.cls, name)
        return in_class or lists.fields_of(value, lambda fields: name in fields.entries)
    is_itself = is_plain(value) or isinstance(value, Outside | types.ModuleType)
    return objects.has_attribute(value if is_itself else objects.class_of(value), name)


@stands_for(callable)
def _callable(value: Value) -> Value:
    return isinstance(value, Method) or any(
        "__call__" in vars(base) for base in objects.class_of(value).__mro__
    )


@stands_for(str, format, takes_unions=True)
def _text(value: Value = "", spec: str = "") -> Value:
    return messages.formatted(value, "", static(spec, "The format"))


stands_for(repr, takes_unions=True)(lambda value: messages.formatted(value, "!r"))
stands_for(functools.cache)(calls.as_cached)
stands_for(functools.lru_cache)(
    lambda maxsize=None, typed=False: (
        calls.as_cached(maxsize) if _callable(maxsize) else Native(calls.as_cached)
    )
)
stands_for(contextlib.suppress)(lambda *classes: Suppressing(classes))
stands_for(warnings.catch_warnings)(lambda: Suppressing(()))


@stands_for(np.errstate)
def _errstate(**actions: Value) -> Value:
    _no_warnings(*actions.values())
    return Suppressing(())


def _no_warnings(*actions: Value) -> None:
    if any(action not in ("ignore", "warn", "default", "always", "once") for action in actions):
        raise Refusal(
            "Compiled code gives none of NumPy's warnings, so they cannot be made errors.\n"
            "Test the result with `np.isfinite`."
        )


stands_for(warnings.simplefilter, warnings.filterwarnings)(
    lambda action, *_, **__: _no_warnings(action)
)
stands_for(functools.wraps)(lambda _: Native(lambda function: function))

for _function in (issubclass, np.dtype, np.finfo, np.iinfo, np.issubdtype):
    stands_for(_function)(
        lambda *args, _function=_function: evaluate(
            _function, *static(args, f"The argument of `{_function.__name__}`")
        )
    )


def _on_constant_text(function: Callable[..., Any], otherwise: Value = None) -> None:
    def native(*args: Value) -> Value:
        known = [plain(arg) for arg in args]
        if all(map(is_plain, known)):
            return evaluate(function, *known)
        return call(otherwise, *args) if otherwise else objects.refuse("", "")

    stands_for(function)(native)


_on_constant_text(ord, characters.ordinal)
_on_constant_text(chr, characters.character)
_on_constant_text(bytes, characters.to_bytes)
for _text_function in (bin, hex, oct):
    _on_constant_text(_text_function)


@stands_for(functools.partial, takes_unions=True)
def _partial(function: Value, /, *args: Value, **kwargs: Value) -> Value:
    calls.check_no_placeholder([arg.obj if isinstance(arg, Outside) else arg for arg in args])

    def later(*values: Value, **more: Value) -> Value:
        return call(*values[len(kwargs) :], **dict(zip(kwargs, values)) | more)

    return Method(Native(later, takes_unions=True), (*kwargs.values(), function, *args))


# ---- What the library is written with ----


@method_of(list, takes_unions=True)
def append(target: Value, item: Value) -> None:
    split(lambda case: lists.append(case, item), target)


@stands_for(primitives.truncate, takes_unions=True)
def _truncate(target: Value, size: Value) -> None:
    split(lambda case: lists.truncate(case, to_index(size)), target)


@stands_for(primitives.stored, takes_unions=True)
def _stored(sequence: Value, index: Value) -> Value:
    return split(lambda case: sequences.item(case, to_index(index)), sequence)


@stands_for(primitives.fused_multiply_add, takes_unions=True)
def _fma(a: Value, b: Value, c: Value) -> Value:
    return number(current().prim("fma", *map(to_float, (a, b, c))), float)


@stands_for(primitives.float_bits, takes_unions=True)
def _float_bits(value: Value) -> Value:
    return number(current().bitcast(to_float(value), U64))


@stands_for(primitives.constant_hash)
def _constant_hash(value: Value) -> Value:
    if not is_plain(value):
        if objects.class_of(value).__hash__ is None or isinstance(value, Tensor):
            fail(TypeError, f"unhashable type: '{type_name(value)}'")
        raise Refusal(
            f"A `{type_name(value)}` cannot be a key in compiled code.\n"
            "Use numbers, strings, times, or tuples of them."
        )
    return primitives.constant_hash(value)


@method_of(tuple, name="_replace", takes_unions=True)
def _replace(record: Value, **changes: Value) -> Value:
    def one(case: Any) -> Value:
        if unknown := [name for name in changes if name not in case._fields]:
            error = TypeError if sys.version_info >= (3, 13) else ValueError
            fail(error, f"Got unexpected field names: {unknown}")
        return instantiate(type(case), (), dict(zip(case._fields, case)) | changes)

    return split(one, record)


@method_of(tuple, name="_asdict")
def _asdict(record: Value) -> Value:
    return call(dict, tuple(zip(record._fields, record)))


@method_of(tuple, name="__add__")
def _concatenate(a: Value, b: Value) -> Value:
    if not issubclass(objects.class_of(b), tuple):
        return NotImplemented
    s = current()
    may_grow = (
        s.history is not None
        and GROWING_TUPLES in s.lessons.marks
        and not current_attempt().in_library
    )
    if isinstance(a, tuple) and isinstance(b, tuple) and not may_grow:
        return (*a, *b)
    made = iteration.to_list(call(iterators.chain, a, b))
    made.cls = tuple
    return made
