"""The tables that say what a call, a method or an attribute means in compiled code.

An entry is either a `Native`, which works on staged values directly, or a plain Python function
from `library/`, which is interpreted like the user's own.
"""

from __future__ import annotations

import enum
import inspect
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from types import CodeType
from typing import Any, TypeVar

import numpy as np

from serrate.errors import Refusal
from serrate.frontend.attempt import current_attempt
from serrate.ir.nodes import const
from serrate.ir.types import SCALARS
from serrate.staged import lists
from serrate.staged.control import fail
from serrate.staged.parts import of_parts
from serrate.staged.values import Composite, Num, Value, number

F = TypeVar("F", bound=Callable[..., Any])

FUNCTIONS: dict[Hashable, Value] = {}
METHODS: dict[tuple[type, str], Value] = {}
PROPERTIES: dict[tuple[type, str], Value] = {}


@dataclass(frozen=True, eq=False)
class Native:
    """`body` is called for each case of an argument that is a union, unless it `takes_unions`."""

    body: Callable[..., Value]
    takes_unions: bool = False


@dataclass(eq=False)
class Method(Composite):
    """A function with its first arguments given."""

    function: Value
    args: tuple[Value, ...]
    cls = type(len)

    def kind(self) -> object:
        return Method, len(self.args)

    def parts(self) -> Sequence[Value]:
        return self.function, *self.args

    def with_parts(self, parts: Sequence[Value]) -> Method:
        return Method(parts[0], tuple(parts[1:]))


def is_library_module(module: str) -> bool:
    """Whether this is one of our modules that is written to be compiled, as users' code is."""
    return module.startswith(("serrate.frontend.library", "serrate.strings.kernels"))


def is_library(code: CodeType, module: str) -> bool:
    return is_library_module(module) and code.co_filename.endswith(".py")


def _entry(function: Callable[..., Any], takes_unions: bool) -> Value:
    return (
        function
        if is_library(function.__code__, function.__module__)
        else Native(function, takes_unions)
    )


def stands_for(*originals: Hashable, takes_unions: bool = False) -> Callable[[F], F]:
    """In compiled code, a call of any of the originals runs this function.

    With no originals, it is a native that library code can call by its own name.
    """

    def register(function: F) -> F:
        FUNCTIONS.update(dict.fromkeys(originals or [function], _entry(function, takes_unions)))
        return function

    return register


def method_of(*classes: type, name: str = "", takes_unions: bool = False) -> Callable[[F], F]:
    def register(function: F) -> F:
        for cls in classes:
            METHODS[cls, name or function.__name__.rstrip("_")] = _entry(function, takes_unions)
        return function

    return register


def property_of(*classes: type, name: str = "") -> Callable[[F], F]:
    def register(function: F) -> F:
        for cls in classes:
            PROPERTIES[cls, name or function.__name__] = _entry(function, False)
        return function

    return register


def call(function: Value, /, *args: Value, **kwargs: Value) -> Value:
    return current_attempt().call(function, *args, **kwargs)


@contextmanager
def naming_refusals(name: str) -> Iterator[None]:
    """If the user's own call of the function `name` is refused, the message says which it was."""
    attempt = current_attempt()
    is_users, node = not attempt.in_library, attempt.node
    try:
        yield
    except Refusal as refusal:
        is_named = f"{name.rpartition('.')[2]}`" in str(refusal).partition("\n")[0]
        if is_users and attempt.node is node and type(refusal) is Refusal and not is_named:
            raise Refusal(f"`{name}`: {refusal}") from None
        raise


# ---- Values that are known in full ----

_PLAIN = (int, float, str, bytes, range, frozenset, type, np.dtype, enum.Enum, np.finfo, np.iinfo)


def is_plain(value: Value) -> bool:
    """Whether this is an immutable Python object with nothing staged in it."""
    if isinstance(value, tuple | slice):
        return all(
            map(
                is_plain,
                value if isinstance(value, tuple) else (value.start, value.stop, value.step),
            )
        )
    return value is None or value is Ellipsis or isinstance(value, _PLAIN)


def plain(value: Value) -> Value:
    """A constant Python number that came out of a union, as itself again."""
    return number(value.atom, value.kind) if isinstance(value, Num) else value


def from_python(value: Any) -> Value:
    """The staged form of what a pure function made of plain values."""
    if isinstance(value, np.generic) and value.dtype in SCALARS:
        return Num(const(value.item(), SCALARS[value.dtype]), SCALARS[value.dtype])
    if isinstance(value, np.datetime64 | np.timedelta64):
        return of_parts(value.dtype, [from_python(value.view(np.int64))])
    if isinstance(value, list):
        return lists.new_list([from_python(item) for item in value])
    if isinstance(value, complex | np.complex64):
        dtype = np.result_type(value)
        return of_parts(dtype, [from_python(value.real), from_python(value.imag)])
    return tuple(map(from_python, value)) if type(value) is tuple else value


def evaluate(function: Callable[..., Any], *args: Value, **kwargs: Value) -> Value:
    """Call a pure function now. If it raises, so does the program, when it gets here."""
    try:
        result = function(*args, **kwargs)
    except Exception as error:
        fail(type(error), str(error.args[0]) if isinstance(error, KeyError) else str(error))
    if type(result) is complex:  # as at run time, where a power of floats is always a float
        fail(ValueError, "the result is complex, which is not supported")
    return from_python(result)


def accepts(signature: inspect.Signature, args: Sequence[Value], kwargs: dict[str, Value]) -> str:
    """What is wrong with a call of a function that has this signature, or nothing."""
    try:
        signature.bind(*args, **kwargs)
    except TypeError as error:
        return str(error)
    return ""
