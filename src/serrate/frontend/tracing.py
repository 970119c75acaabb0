"""Stages a function whose source Python has not kept, as with `python -c` or the basic REPL.

Python runs the function's own bytecode, but its arguments, globals and closure are stand-ins
that stage whatever is done to them. That covers array code. A branch or a loop that depends on
the data cannot be seen this way, and is refused.
"""

from __future__ import annotations

import dis
import sys
import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

from serrate.errors import Position, Refusal
from serrate.frontend import dicts, iteration, objects, operators, subscripts
from serrate.frontend.attempt import current_attempt
from serrate.frontend.frames import Surroundings
from serrate.frontend.natives import call, from_python, is_plain, plain
from serrate.frontend.outside import Outside
from serrate.frontend.source import nested_code
from serrate.ir.nodes import Const
from serrate.staged import lists, sequences
from serrate.staged.control import fail, narrow
from serrate.staged.numbers import static
from serrate.staged.stage import Signal, current
from serrate.staged.values import Union, Value, children, is_number, with_children

# These would act on the real world, or catch what staging raises.
_UNSEEN = {"STORE_GLOBAL", "DELETE_GLOBAL", "IMPORT_NAME", "PUSH_EXC_INFO", "YIELD_VALUE"}
_MOST_TRIPS = 1000


def _needs_source(what: str) -> NoReturn:
    raise Refusal(
        f"{what} can be compiled only from source, which Python has not kept for this function.\n"
        "Define it in a file or a notebook, or with `sr.function_from_source`."
    )


class Traced:
    """A staged value as the traced function sees it."""

    __slots__ = ("_value",)
    _value: Value

    def __init__(self, value: Value) -> None:
        object.__setattr__(self, "_value", value)

    def __bool__(self) -> bool:
        holds = _staged(lambda value: [operators.truth(value)], self, wraps=False)[0]
        if not isinstance(holds, Const):
            _needs_source("A branch that depends on the data")
        return bool(holds.value)

    def __iter__(self) -> Iterator[Any]:
        def items(value: Value) -> Value:
            sequence = iteration.as_sequence(value)
            sequence = iteration.to_list(value) if sequence is None else sequence
            count = sequences.length(sequence)
            current_attempt().pin(count, through_lengths=False)
            if not isinstance(count, Const) or count.value > _MOST_TRIPS:
                _needs_source("A long loop, or one that depends on the data,")
            return iteration.items_of(sequence)

        found: tuple[Any, ...] = _staged(items, self)
        return iter(found)

    def __index__(self) -> int:
        return int(static(self._value, "An index into a list made in this function"))

    def __hash__(self) -> int:
        _needs_source("A key that depends on the data")

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        def apply(function: Value, given: Value, named: Value) -> Value:
            return call(function, *given, **dict(zip(kwargs, named)))

        return _staged(apply, self, args, tuple(kwargs.values()))


def _forward(name: str, operation: Callable[..., Value]) -> None:
    setattr(Traced, f"__{name}__", lambda *args: _staged(operation, *args))


for _name, (_, _method, _) in operators.BINARY.items():
    _forward(_method, lambda a, b, name=_name: operators.binary(name, a, b))
    _forward(f"r{_method}", lambda a, b, name=_name: operators.binary(name, b, a))
    _forward(f"i{_method}", lambda a, b, name=_name: operators.in_place(name, a, b))
for _name, (_method, _) in operators.UNARY.items():
    _forward(_method, lambda a, name=_name: operators.unary(name, a))
_forward("getattr", objects.get_attribute)
_forward("setattr", objects.set_attribute)
_forward("getitem", subscripts.get_item)
_forward("setitem", subscripts.set_item)
_forward("contains", operators.contains)


def _staged(operation: Callable[..., Value], *args: Any, wraps: bool = True) -> Any:
    s, caller = current(), sys._getframe(2)
    code = caller.f_code
    s.where = current_attempt().where = Position(code.co_filename, caller.f_lineno, code.co_name)
    result = operation(*map(_unwrap, args))
    return _wrap(result) if wraps else result


def _wrap(value: Value) -> Any:
    value = plain(narrow(value))
    if isinstance(value, tuple):
        return with_children(value, [_wrap(part) for part in value])
    if isinstance(value, Union) and not all(map(is_number, value.cases)):
        _needs_source("A value whose type depends on the data")
    is_callable_class = isinstance(value, type) and not issubclass(value, BaseException)
    return value if is_plain(value) and not is_callable_class else Traced(value)


def _unwrap(value: Any) -> Value:
    if isinstance(value, Traced):
        return value._value
    if isinstance(value, tuple | slice):
        return with_children(value, [_unwrap(part) for part in children(value)])
    if isinstance(value, list | types.GeneratorType):
        made = lists.new_list([_unwrap(item) for item in value])
        made.shared = "a list in a function that has no source"
        return made
    if isinstance(value, dict):
        return dicts.dict_(tuple((_unwrap(key), _unwrap(item)) for key, item in value.items()))
    if isinstance(value, complex):
        return from_python(value)
    return value if is_plain(value) else _needs_source(f"This use of a {type(value).__name__}")


class _Globals(dict[str, Any]):
    def __init__(self, surroundings: Surroundings) -> None:
        self.surroundings = surroundings

    def __missing__(self, name: str) -> Any:
        return _wrap(self.surroundings.get(name, is_global=True))


def trace(function: Outside, args: Sequence[Value], kwargs: dict[str, Value]) -> Value:
    real, inputs = function.obj, current_attempt().inputs
    code, surroundings = real.__code__, Surroundings(real, function.place, inputs)
    for each in (code, *nested_code(code)):
        for instruction in dis.get_instructions(each):
            rebinds = instruction.opname == "STORE_DEREF" and instruction.argval in code.co_freevars
            is_expression = instruction.opname == "YIELD_VALUE" and each.co_name == "<genexpr>"
            if rebinds or (instruction.opname in _UNSEEN and not is_expression):
                _needs_source("`global`, `nonlocal`, `import`, `try`, `with` or `yield`")

    def part(name: str) -> Value:
        return inputs.part(function, name, "a default argument")

    cells = tuple(types.CellType(_wrap(surroundings.get(name))) for name in code.co_freevars)
    twin = types.FunctionType(
        code, _Globals(surroundings), None, _wrap(part("__defaults__")), cells
    )
    if (keywords := part("__kwdefaults__")) is not None:
        twin.__kwdefaults__ = {k: _wrap(v) for k, v in dicts.known_entries(keywords).items()}
    try:
        return _unwrap(twin(*map(_wrap, args), **{k: _wrap(v) for k, v in kwargs.items()}))
    except (Signal, Refusal):
        raise
    except Exception as error:
        trace = error.__traceback__
        while trace and trace.tb_next:
            trace = trace.tb_next
        if trace is None or not isinstance(trace.tb_frame.f_globals, _Globals):
            raise
        if "Traced" in str(error):
            _needs_source("This")
        fail(type(error), str(error))
