"""The kinds of value that staging works on, beside plain Python objects and tuples."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

from serrate.ir.nodes import Atom, Const, const
from serrate.ir.types import BOOL, F64, I64, Scalar

Value = Any
# Python's three kinds of number are its own types. NumPy's are the IR's.
Kind = type | Scalar
STORAGE: dict[Kind, Scalar] = {bool: BOOL, int: I64, float: F64}

clock = itertools.count(1)  # orders the births of slots and of memory


class Marker:
    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return self.name


UNBOUND = Marker("<unbound>")  # a variable that Python would raise on reading
DEAD = Marker("<dead>")  # what a path that never gets here holds; it merges with anything


class Num:
    """A number. `casts` has it in other types, where a merge has already made them."""

    __slots__ = ("atom", "casts", "kind")

    def __init__(self, atom: Atom, kind: Kind, casts: Mapping[Scalar, Atom] | None = None) -> None:
        self.atom, self.kind, self.casts = atom, kind, casts

    @property
    def type(self) -> Scalar:
        return self.kind if isinstance(self.kind, Scalar) else STORAGE[self.kind]

    @property
    def is_python(self) -> bool:
        return not isinstance(self.kind, Scalar)


def number(atom: Atom, kind: Kind | None = None) -> Value:
    """`atom` as a NumPy scalar, or as `kind`. A constant Python number is just that number."""
    if isinstance(kind, type) and isinstance(atom, Const):
        return atom.value
    return Num(atom, kind or atom.type)  # type: ignore[arg-type]


def is_number(value: Value) -> bool:
    """Whether `as_num` takes this. A Python int of more than 64 bits is only a constant."""
    if isinstance(value, int):
        return I64.low <= value <= I64.high
    return isinstance(value, Num | float)


def as_num(value: Value) -> Num:
    if isinstance(value, Num):
        return value
    kind = bool if isinstance(value, bool) else int if isinstance(value, int) else float
    return Num(const(value, STORAGE[kind]), kind)


class Union:
    """One of several values of different kinds. Exactly one guard holds."""

    __slots__ = ("cases", "guards")

    def __init__(self, guards: Sequence[Any], cases: Sequence[Value]) -> None:
        self.guards, self.cases = tuple(guards), tuple(cases)


def cases_of(value: Value) -> tuple[Value, ...]:
    return value.cases if isinstance(value, Union) else (value,)


class Composite:
    """An immutable value made of atoms and other values. Those of one `kind` merge part by part."""

    def kind(self) -> object:
        return type(self)

    def parts(self) -> Sequence[Any]:
        raise NotImplementedError

    def with_parts(self, parts: Sequence[Any]) -> Self:
        raise NotImplementedError

    def layout(self) -> object:
        """What two values of one kind must share for their parts to line up."""
        return None

    def common(self, other: Any) -> tuple[Composite, Composite]:
        """This form and another of its kind, in one layout."""
        return self, other

    def laid_out_as(self, form: Any) -> Composite:
        """This value in the layout of `form`. It may emit code."""
        return self


class Slot:
    """A place whose value changes as the program runs: a variable, or what an object holds."""

    default: Value = DEAD
    is_for_leaving = False  # written only on the way out of any loop, so no trip reads it

    def __init__(self) -> None:
        self.birth = next(clock)

    def is_needed(self) -> bool:
        """Whether the loop being staged must carry this from one trip to the next."""
        return True

    def is_root(self) -> bool:
        """Whether the program can read this without first reaching something that keeps it."""
        return True

    def renewed(self) -> Any:
        """The slot that plays this one's part when the same code is staged again, if one does."""
        return None


class ExitSlot(Slot):
    """What a jump takes with it: its target, a returned value, or an exception."""

    is_for_leaving = True


class Ref(Slot):
    """A mutable object. Its identity is known while staging, and it is the slot of its contents."""

    cls: type = object  # the Python type that it stands for
    role: object = None  # only objects of one class and role can take each other's places
    shared = ""  # what it is, if it belongs to the caller and so must not be changed

    def is_root(self) -> bool:
        return False

    def renewed(self) -> Any:
        return self


def children(value: Value) -> Sequence[Any]:
    if isinstance(value, Composite):
        return value.parts()
    if isinstance(value, Union):
        return value.cases
    if isinstance(value, slice):
        return value.start, value.stop, value.step
    return value if isinstance(value, tuple) else ()


def with_children(value: Value, parts: Sequence[Any]) -> Value:
    if all(a is b for a, b in zip(children(value), parts)):
        return value
    if isinstance(value, Composite):
        return value.with_parts(parts)
    if isinstance(value, Union):
        return Union(value.guards, parts)
    return slice(*parts) if isinstance(value, slice) else tuple.__new__(type(value), parts)


def contents(*values: Value) -> Iterator[Any]:
    """Everything in these values, at any depth. What is shared is visited once."""
    pending, seen = list(reversed(values)), {}
    while pending:
        item = pending.pop()
        if id(item) not in seen:
            seen[id(item)] = item
            yield item
            pending += reversed(children(item))
