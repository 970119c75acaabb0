"""Everything that a compiled function reads from outside: arguments, globals, closures, attributes.

Reading a value adds lines to a Python function, the *binder*, which each later call runs. It reads
the same places again, gives up if what the code depends on has changed, and otherwise returns the
numbers and buffers to pass to the machine code. Before those come the number of rows of the main
array and their total length, from which a schedule is chosen.
"""

from __future__ import annotations

import enum
import functools
import sys
import types
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from serrate.array import Array, Layout, Offsets, array
from serrate.errors import Refusal
from serrate.frontend.natives import FUNCTIONS, Method, from_python, is_library, is_plain
from serrate.ir.nodes import Atom, Const, Var, const
from serrate.ir.types import I64, SCALARS, Scalar, Type
from serrate.ops import BY_NUMPY
from serrate.staged.forms import Hole
from serrate.staged.lists import Columns, Fields, Items, List, Object
from serrate.staged.stage import Lessons, Stage
from serrate.staged.tensor import Axis, Memory, Ragged, Tensor
from serrate.staged.values import STORAGE, Num, Ref, Value, is_number

_SMALL_AXIS = 8  # an inner axis up to this size is a constant
_MOST_PARTS = 1024  # in a container whose items are read one by one
_MOST_DEPTH = 32


@dataclass(eq=False)
class Outside:
    """An object of the caller's. `place` is the binder's name for it."""

    obj: Any
    place: str
    role: str

    @property
    def cls(self) -> type:
        return type(self.obj)


def is_trusted(obj: Any) -> bool:
    """Whether this belongs to Python, NumPy or Serrate, whose attributes nobody rebinds."""
    name = obj.__name__ if isinstance(obj, types.ModuleType) else getattr(obj, "__module__", None)
    top = str(name).partition(".")[0]
    return top in ("numpy", "scipy", "serrate") or (
        top in sys.stdlib_module_names and top != "test"
    )


def flat_values(values: np.ndarray) -> np.ndarray:
    flags = values.flags
    if flags.c_contiguous and flags.aligned and values.dtype.isnative:
        return values
    return np.array(values, values.dtype.newbyteorder("="), order="C")


def numbers_column(items: Any, kind: type) -> np.ndarray | None:
    """A list's items as an array, if they are all numbers of one kind."""
    if not set(map(type, items)) <= {kind}:
        return None
    return np.array(items, STORAGE[kind].numpy if kind in STORAGE else kind)


class Inputs:
    def __init__(self, lessons: Lessons) -> None:
        self.lessons = lessons
        self.stage: Stage  # the outermost one
        self.lines: list[str] = []
        self.objects: dict[str, Any] = {
            "flat_values": flat_values,
            "column": numbers_column,
            "array": array,
        }
        self.params: dict[Var, str] = {}  # the expression for each
        self.origins: dict[Atom, str] = {}  # what to treat as constant, to make a name one
        self.examples: dict[Atom, int] = {}
        self.offsets: list[tuple[Offsets, str, Var, Atom]] = []
        self.expressions: dict[Atom, str] = {}  # of the lengths
        self.tables: list[
            tuple[int, str]
        ] = []  # each array with rows: its size, and how to read its shape
        self._seen: dict[Hashable, Value] = {}
        self._paths: dict[str, str] = {}  # each of the binder's names, spelled out
        self._depth = 0

    # ---- The binder ----

    def name_of(self, obj: Any) -> str:
        """The binder's name for a fixed object. Users' text never enters its source."""
        name = f"c{id(obj):x}"
        self.objects[name] = obj
        return name

    def let(self, expression: str) -> str:
        name = f"s{len(self._paths)}"
        self._paths[name] = expression
        self.lines.append(f"{name} = {expression}")
        return name

    def require(self, condition: str) -> None:
        self.lines.append(f"if not ({condition}): return None")

    def binder(self) -> Callable[..., Any]:
        body = "".join(f"  {line}\n" for line in self.lines)
        shape = max(self.tables, key=lambda table: table[0], default=(0, "0, 0"))[1]
        values = f"{shape}, " + "".join(f"{expression}, " for expression in self.params.values())
        gone = "LookupError, AttributeError, TypeError, ValueError, OverflowError"
        source = f"def bind(args, kwargs):\n try:\n{body}  return ({values})\n except ({gone}): return None"
        namespace = dict(self.objects)
        exec(source, namespace)
        bind: Callable[..., Any] = namespace["bind"]
        return bind

    def _param(self, type_: Type, expression: str, hint: str) -> Var:
        var = Var(type_, hint, frozen=True)
        self.params[var] = expression
        return var

    # ---- Values ----

    def read(self, obj: Any, expression: str, role: str, hint: str = "") -> Value:
        """The staged form of `obj`, which the binder finds by `expression`.

        `role` says what it is to the user, for when they try to change it.
        """
        if expression not in self._seen:
            if self._depth > _MOST_DEPTH:
                raise Refusal(
                    f"This is nested more than {_MOST_DEPTH} deep, or contains itself.\nPass flat arrays."
                )
            self._depth += 1
            is_pinned = ("constant", hint, role) in self.lessons.marks
            self._seen[expression] = self._read(obj, self.let(expression), role, hint, is_pinned)
            self._depth -= 1
        return self._seen[expression]

    def _read(self, obj: Any, place: str, role: str, hint: str, is_pinned: bool) -> Value:
        cls = type(obj)
        if obj is None or cls is bool or self._is_fixed(obj):
            self.require(f"{place} is {self.name_of(obj)}")
            return obj
        self.require(f"type({place}) is {self.name_of(cls)}")
        if isinstance(obj, np.generic) and obj.dtype in SCALARS or cls in (int, float):
            return self._number(obj, place, (hint, role), is_pinned)
        if cls in (str, bytes, range, frozenset) or (
            isinstance(obj, np.dtype | np.finfo | np.iinfo)
        ):
            self.require(f"{place} is {self.name_of(obj)} or {place} == {self.name_of(obj)}")
            return obj
        if isinstance(obj, np.ndarray) and not isinstance(obj, np.ma.MaskedArray | np.matrix):
            return self._numpy(obj, place, role, hint)
        if isinstance(obj, Array):
            return self._serrate(obj, place, role, hint)
        if (
            hasattr(cls, "__arrow_c_array__")
            or hasattr(cls, "__arrow_c_stream__")
            or isinstance(obj, np.ndarray)
        ):
            return self.read(array(obj), f"array({place})", role, hint)
        if cls is slice:
            return slice(
                *(
                    self.read(getattr(obj, n), f"{place}.{n}", role, f"{hint}_{n}")
                    for n in ("start", "stop", "step")
                )
            )
        if isinstance(obj, tuple) or cls is list:
            return self._sequence(obj, place, role, hint, is_pinned)
        if cls is dict and len(obj) <= _MOST_PARTS and all(map(is_plain, obj)):
            return self._dict(obj, place, role, hint)
        if cls is set and all(map(is_plain, obj)):
            self.require(f"{place} == {self.name_of(frozenset(obj))}")
            return frozenset(obj)
        if cls is types.MethodType:
            function = self.read(obj.__func__, f"{place}.__func__", role)
            return Method(function, (self.read(obj.__self__, f"{place}.__self__", role, "self"),))
        if cls is types.FunctionType:
            self.require(f"{place}.__code__ is {self.name_of(obj.__code__)}")
        return Outside(obj, place, role)

    def _is_fixed(self, obj: Any) -> bool:
        """Whether all that matters about `obj` is which object it is."""
        if isinstance(obj, type | types.ModuleType | enum.Enum | np.ufunc) or obj is Ellipsis:
            return True
        if isinstance(obj, types.FunctionType) and is_library(obj.__code__, obj.__module__ or ""):
            return True
        if isinstance(obj, types.BuiltinFunctionType):
            return isinstance(obj.__self__, types.ModuleType | None)
        known = (
            callable(obj) and isinstance(obj, Hashable) and not isinstance(obj, functools.partial)
        )
        return known and (obj in FUNCTIONS or obj in BY_NUMPY)

    def _number(self, obj: Any, place: str, origin: tuple[str, str], is_pinned: bool) -> Value:
        if is_pinned or (type(obj) is int and not is_number(obj)):
            self.require(f"repr({place}) == {self.name_of(repr(obj))}")
            return from_python(obj)
        kind = SCALARS[obj.dtype] if isinstance(obj, np.generic) else type(obj)
        if kind is int:
            self.require(f"{I64.low} <= {place} <= {I64.high}")
        var = self._param(
            STORAGE.get(kind) or kind,
            f"{place}.item()" if isinstance(kind, Scalar) else place,
            origin[0],
        )  # type: ignore[arg-type]
        self.origins[var] = ("constant", *origin)  # type: ignore[assignment]
        return Num(var, kind)

    def _size(self, size: int, expression: str, hint: str, is_inner: bool) -> Atom:
        origin = ("constant", hint, "size")
        if (is_inner and size <= _SMALL_AXIS) or origin in self.lessons.marks:
            self.require(f"{expression} == {size}")
            return const(size)
        if is_inner:
            self.require(f"{expression} > {_SMALL_AXIS}")
        var = self._param(I64, expression, hint)
        length = self.stage.at_top(lambda: self.stage.prim("length", var))
        self.examples[length], self.origins[var] = size, origin  # type: ignore[assignment]
        self.expressions[length] = expression
        return length

    def _element(self, dtype: np.dtype[Any], expression: str, hint: str) -> Scalar:
        if dtype.newbyteorder("=") not in SCALARS:
            raise TypeError(
                f"`{hint}` has dtype {dtype}, but compiled code takes only bools, integers, float32 and float64"
            )
        self.require(f"{expression} == {self.name_of(dtype)}")
        return SCALARS[dtype.newbyteorder("=")]

    def _numpy(self, obj: np.ndarray, place: str, role: str, hint: str) -> Value:
        type_ = self._element(obj.dtype, f"{place}.dtype", hint)
        self.require(f"{place}.ndim == {obj.ndim}")
        if not obj.ndim:
            return self.read(obj[()], f"{place}[()]", role, hint)
        buffer = self._param(type_.buffer, f"flat_values({place})", hint)
        axes = [
            self._size(n, f"{place}.shape[{k}]", f"{hint}_size{k}", k > 0)
            for k, n in enumerate(obj.shape)
        ]
        if obj.ndim > 1:
            self.tables.append((0, f"len({place}), len({place}) * {place}.shape[1]"))
        return Tensor(buffer, tuple(axes), memory=Memory(role))

    def _serrate(self, obj: Array, place: str, role: str, hint: str) -> Tensor:
        layout: Layout = obj.layout
        names = [f"{place}_{k}" for k in range(len(layout.axes))]
        self.lines.append(f"{place}_n, [{', '.join(names)}], {place}_values = {place}.layout")
        type_ = self._element(layout.values.dtype, f"{place}_values.dtype", hint)
        buffer = self._param(type_.buffer, f"{place}_values", hint)
        length: Atom | None = None
        axes: list[Axis] = []
        for k, (axis, name) in enumerate(zip(layout.axes, names), 1):
            self.require(f"type({name}) is {self.name_of(type(axis))}")
            if not isinstance(axis, Offsets):
                axes.append(self._size(axis, name, f"{hint}_size{k}", True))
                continue
            # Arrays with equal offsets share them, which lets their loops fuse.
            twin = next((entry for entry in self.offsets if entry[0].matches(axis)), None)
            if twin:
                self.require(f"{name}.array is {twin[1]}.array or {twin[1]}.matches({name})")
            if k == 1:
                length = (twin and twin[3]) or self._size(
                    layout.length, f"{place}_n", f"{hint}_rows", False
                )
            offsets = (
                twin[2]
                if twin
                else self._param(I64.buffer, f"{name}.array", f"{hint}_offsets{k if k > 1 else ''}")
            )
            self.offsets.append((axis, name, offsets, length if k == 1 else None))  # type: ignore[arg-type]
            axes.append(Ragged(offsets))
        length = length or self._size(layout.length, f"{place}_n", f"{hint}_rows", False)
        if axes:
            is_ragged = isinstance(axes[0], Ragged)
            total = f"{names[0]}.total" if is_ragged else f"{place}_n * {names[0]}"
            self.tables.append((is_ragged * (1 + layout.values.size), f"{place}_n, {total}"))
        return Tensor(buffer, (length, *axes), is_serrate=True, memory=Memory(role))

    def _shared(self, ref: Ref, contents: Value, role: str) -> Ref:
        ref.shared, ref.default, ref.birth = role, contents, 0
        return ref

    def _sequence(self, obj: Any, place: str, role: str, hint: str, is_pinned: bool) -> Value:
        """A list of numbers is read as an array, so that a new length needs no new code."""
        kind = type(obj[0]) if obj else None
        is_numeric = kind in STORAGE or (
            kind and issubclass(kind, np.generic) and np.dtype(kind) in SCALARS
        )
        if (
            is_numeric
            and not is_pinned
            and (type(obj) is list or len(obj) > 32)
            and all(map(_fits, obj))
        ):
            assert kind is not None
            if (values := numbers_column(obj, kind)) is not None:
                column = self.let(f"column({place}, {self.name_of(kind)})")
                self.require(f"{column} is not None")
                buffer = self._param(SCALARS[values.dtype].buffer, column, hint)
                size = self._size(len(obj), f"len({place})", f"{hint}_size", False)
                self.origins[buffer] = ("constant", hint, role)  # type: ignore[assignment]
                item = Num(
                    Hole(SCALARS[values.dtype]), kind if kind in STORAGE else SCALARS[values.dtype]
                )  # type: ignore[arg-type]
                made = self._shared(List(), Columns(item, (buffer,), size), role)
                made.cls = type(obj)
                return made
        if len(obj) > _MOST_PARTS:
            raise Refusal(
                f"`{hint}` has {len(obj)} items, and they are not all numbers of one type.\n"
                "Make it a NumPy array, or an `sr.array` if it is nested."
            )
        self.require(f"len({place}) == {len(obj)}")
        if is_pinned:
            self.lessons.marks.update(("constant", f"{hint}_{k}", role) for k in range(len(obj)))
        items = tuple(
            self.read(item, f"{place}[{k}]", role, f"{hint}_{k}") for k, item in enumerate(obj)
        )
        return (
            tuple.__new__(type(obj), items)
            if isinstance(obj, tuple)
            else self._shared(List(), Items(items), role)
        )

    def _dict(self, obj: dict[Any, Any], place: str, role: str, hint: str) -> Ref:
        keys = list(obj)
        self.require(f"repr(list({place})) == {self.name_of(repr(keys))}")
        entries = {
            key: self.read(
                obj[key],
                f"{place}[{self.name_of(key)}]",
                role,
                f"{hint}_{key if str(key).isidentifier() else k}",
            )
            for k, key in enumerate(keys)
        }
        return self._shared(Object(dict), Fields(entries), role)

    # ---- Lengths and constants ----

    def example(self, atom: Atom) -> int | None:
        return atom.value if isinstance(atom, Const) else self.examples.get(atom)

    def specialise(self, atom: Atom, other: Atom) -> None:
        wanted = other.value if isinstance(other, Const) else self.expressions[other]
        self.require(f"{self.expressions[atom]} == {wanted}")


def _fits(item: Any) -> bool:
    return type(item) is not int or is_number(item)
