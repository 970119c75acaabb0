"""Calls. A callee is a known builtin or op, or Python code, which is interpreted in place.

Anything else is refused, so that a call with an effect is never run once and frozen.
"""

from __future__ import annotations

import ast
import enum
import functools
import inspect
import sys
import types
from collections.abc import Callable, Sequence
from typing import Any

from serrate.errors import Refusal
from serrate.frontend import dicts, messages, objects, operators, subscripts
from serrate.frontend.attempt import current_attempt
from serrate.frontend.frames import Frame, Function, function_of
from serrate.frontend.instances import instantiate
from serrate.frontend.iteration import Generator
from serrate.frontend.natives import (
    FUNCTIONS,
    Method,
    Native,
    accepts,
    evaluate,
    is_library,
    is_plain,
    naming_refusals,
    plain,
)
from serrate.frontend.operators import truth
from serrate.frontend.outside import Outside, is_trusted
from serrate.frontend.ragged_functions import FORMS, is_beyond_numpy, name_of, ragged_call
from serrate.frontend.source import NoSource
from serrate.frontend.statements import Interpreter
from serrate.frontend.tracing import trace
from serrate.frontend.ufuncs import op_for
from serrate.ops import BY_NUMPY, Op
from serrate.ops.checking import is_mixed_list
from serrate.staged import control
from serrate.staged.compound import without_nulls
from serrate.staged.control import check, fail, narrow, split
from serrate.staged.convert import array_like
from serrate.staged.numbers import type_name
from serrate.staged.stage import changed, current
from serrate.staged.storage import needs_boxing
from serrate.staged.values import DEAD, Union, Value, clock

_CACHES = type(functools.cache(len))


def call(function: Value, args: Sequence[Value], kwargs: dict[str, Value]) -> Value:
    if isinstance(function, Union):
        return split(lambda case: call(case, args, kwargs), function)
    if isinstance(function, Method):
        return call(function.function, [*function.args, *args], kwargs)
    if isinstance(function, Function):
        return _interpret(function, args, kwargs)
    if isinstance(function, Native | Op):
        return _native(function, args, kwargs)
    if isinstance(function, Outside):
        return _outside(function, args, kwargs)
    if (known := op_for(function, args, kwargs) or _registered(function)) is not None:
        is_numpy = str(getattr(function, "__module__", "")).startswith("numpy")
        if is_numpy or function in FORMS:
            return _numpy(function, known, args, kwargs)
        return call(known, args, kwargs)
    if isinstance(function, types.FunctionType) and is_library(
        function.__code__, function.__module__
    ):
        return _interpret(function_of(function, current_attempt().inputs), args, kwargs)
    if isinstance(function, type):
        if issubclass(function, BaseException):
            return messages.new_exception(function, args)
        if isinstance(function, enum.EnumMeta):
            return _member(function, *args)
        if not is_trusted(function) or objects.is_ours(function):
            return instantiate(function, args, kwargs)
    if isinstance(function, types.BuiltinMethodType) and _is_pure_method(function):
        values = [plain(narrow(value)) for value in (*args, *kwargs.values())]
        if all(map(is_plain, values)):
            keywords = dict(zip(kwargs, values[len(args) :]))
            return evaluate(function, *values[: len(args)], **keywords)
        if isinstance(function.__self__, str) and function.__name__ == "format":
            return messages.interpolated(function.__self__, args, kwargs)
    if (method := objects.special_method(function, "__call__")) is not None:
        return call(method, args, kwargs)
    if not callable(function):
        fail(TypeError, f"'{type_name(function)}' object is not callable")
    raise _unknown(function)


def _numpy(function: Any, known: Value, args: Sequence[Value], kwargs: dict[str, Value]) -> Value:
    name = name_of(function)
    is_ours = function in FORMS and isinstance(known, types.FunctionType)  # not a user's op
    if is_ours and any(map(is_beyond_numpy, (*args, *kwargs.values()))):
        with naming_refusals(name):
            return ragged_call(function, known, args, kwargs)
    if not isinstance(known, Op):
        args = [without_nulls(arg, f"`{name}`") for arg in args]
    with naming_refusals(name):
        if isinstance(known, Native) and "dtype" not in inspect.signature(known.body).parameters:
            arrays = [array_like(arg) if is_mixed_list(arg) else arg for arg in args]
            return call(known, arrays, kwargs)  # which is made once for each dtype of those
        return call(known, args, kwargs)


def _registered(function: Value) -> Value:
    is_key = callable(function) and type(function).__hash__ is not None
    return (FUNCTIONS.get(function) or BY_NUMPY.get(function)) if is_key else None


def _member(members: Value, value: Value) -> Value:
    """`Colour(value)`."""
    by_value = objects.new_object(dict, {member.value: member for member in members})
    check(truth(operators.contains(by_value, value)), ValueError, f"not a valid {members.__name__}")
    return subscripts.get_item(by_value, value)


def _is_pure_method(function: types.BuiltinMethodType) -> bool:
    return function.__self__ is not None and is_plain(function.__self__)


def _unknown(function: object) -> Refusal:
    name = getattr(function, "__name__", type(function).__name__)
    if function is print or function is breakpoint:
        return Refusal(
            f"`{name}` cannot run in compiled code.\n"
            "Call `f.reference(...)` in place of `f(...)` to run the same function in Python."
        )
    return Refusal(
        f"`{name}` is not among the functions that can be compiled.\n"
        "Compute it outside and pass the result in, or write it in Python."
    )


def _native(function: Native | Op, args: Sequence[Value], kwargs: dict[str, Value]) -> Value:
    def one(*values: Value) -> Value:
        return function.body(*values[: len(args)], **dict(zip(kwargs, values[len(args) :])))

    try:
        if isinstance(function, Op):
            return function(*args, **kwargs)
        return (
            one(*args, *kwargs.values())
            if function.takes_unions
            else split(one, *args, *kwargs.values())
        )
    except TypeError:
        signature = getattr(function, "signature", None) or inspect.signature(function.body)
        if not (problem := accepts(signature, args, kwargs)):
            raise
    raise Refusal(
        f"Serrate cannot make a call with these arguments: {problem}.\n"
        "Leave that argument out, or check the call."
    )


def _outside(function: Outside, args: Sequence[Value], kwargs: dict[str, Value]) -> Value:
    obj = function.obj

    def part(name: str) -> Value:
        return current_attempt().inputs.part(function, name)

    if isinstance(obj, functools.partial):
        check_no_placeholder(obj.args)
        return call(
            part("func"), [*part("args"), *args], dicts.known_entries(part("keywords")) | kwargs
        )
    if isinstance(obj, _CACHES):
        return call(as_cached(part("__wrapped__")), args, kwargs)
    if hasattr(obj, "staged_call"):
        return obj.staged_call(part("function"), args, kwargs)
    if isinstance(obj, types.FunctionType) and _is_users(obj):
        try:
            found = function_of(function, current_attempt().inputs)
        except NoSource:
            return trace(function, args, kwargs)
        return _interpret(found, args, kwargs)
    if (
        not is_trusted(function.cls)
        and (method := objects.special_method(function, "__call__")) is not None
    ):
        return call(method, args, kwargs)
    if not callable(obj):
        fail(TypeError, f"'{type_name(function)}' object is not callable")
    raise _unknown(obj)


def check_no_placeholder(args: Sequence[object]) -> None:
    if sys.version_info >= (3, 14) and any(arg is functools.Placeholder for arg in args):
        raise Refusal("`functools.Placeholder` cannot be compiled.\nWrite a lambda.")


def _is_users(function: types.FunctionType) -> bool:
    module = types.ModuleType(str(function.__globals__.get("__name__", "")))
    return not is_trusted(module) or objects.is_from_total_ordering(function)


def as_cached(function: Value) -> Value:
    """`functools.cache`, which need store nothing as long as that cannot be noticed."""

    def run(function: Value, /, *args: Value, **kwargs: Value) -> Value:
        with changed(current(), floor=next(clock)):
            result = call(function, args, kwargs)
        if needs_boxing(result):
            raise Refusal(
                "A cached function that returns a list, an array or an object cannot be compiled.\n"
                "Remove the cache."
            )
        return result

    return Method(Native(run, takes_unions=True), (function,))


def _bind(function: Function, args: Sequence[Value], kwargs: dict[str, Value]) -> dict[str, Value]:
    spec, name = function.syntax.node.args, function.syntax.name
    positional = [arg.arg for arg in (*spec.posonlyargs, *spec.args)]
    keywords = [arg.arg for arg in (*spec.args, *spec.kwonlyargs)]
    bound = dict(zip(positional, args))
    extra = {key: value for key, value in kwargs.items() if key not in keywords}
    problem = ""
    if len(args) > len(positional) and not spec.vararg:
        problem = f"takes {len(positional)} positional arguments but {len(args)} were given"
    elif extra and not spec.kwarg:
        problem = f"got an unexpected keyword argument {next(iter(extra))!r}"
    elif twice := [key for key in kwargs if key in bound and key in keywords]:
        problem = f"got multiple values for argument {twice[0]!r}"
    bound |= {key: value for key, value in kwargs.items() if key in keywords}
    missing = [key for key in dict.fromkeys(positional + keywords) if key not in bound]
    if required := [key for key in missing if key not in function.defaults]:
        problem = problem or f"missing the required argument {required[0]!r}"
    if problem and function.is_library:
        raise Refusal(
            f"Serrate cannot make a call with these arguments: it {problem}.\n"
            "Leave that argument out, or check the call."
        )
    if problem:
        fail(TypeError, f"{name}() {problem}")
    bound |= {key: function.defaults[key]() for key in missing}
    if spec.vararg:
        bound[spec.vararg.arg] = tuple(args[len(positional) :])
    if spec.kwarg:
        bound[spec.kwarg.arg] = dicts.dict_(**extra)
    return bound


def _interpret(function: Function, args: Sequence[Value], kwargs: dict[str, Value]) -> Value:
    s, syntax = current(), function.syntax
    with changed(s, call_sites=(*s.call_sites, s.call_site)):
        frame, call_sites = Frame(function, syntax.liveness.locals, function.parent), s.call_sites
    s.state.update(
        {frame.variables[name]: value for name, value in _bind(function, args, kwargs).items()}
    )
    body = syntax.node.body
    statements = body if isinstance(body, list) else [ast.copy_location(ast.Return(body), body)]

    def to_the_end() -> None:
        Interpreter(frame).run(statements)
        s.state[frame.result] = None

    def run(consumer: Callable[[Value], None] | None = None) -> Value:
        frame.consumer, frame.is_finished, where = consumer, False, s.where
        try:
            with (
                current_attempt().entering(syntax, not function.is_library),
                changed(s, call_sites=call_sites),
            ):
                control.block(frame.finish, to_the_end)
            s.where = where
            return s.state[frame.result]
        finally:
            for name in syntax.liveness.locals - syntax.liveness.captured:
                if consumer:  # its arguments were bound on an earlier path, which others may share
                    s.state[frame.variables[name]] = DEAD
                else:
                    s.state.forget(frame.variables[name])
            s.state.forget(frame.result)
            frame.is_finished = True

    return Generator(run, frame.chain()) if syntax.is_generator else run()
