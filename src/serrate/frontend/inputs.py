"""Reads what a compiled function takes from outside: arguments, globals, closures, attributes.

Numbers and arrays become parameters, so that new values and lengths need no new code. For all
else that the code depends on, the binder gets a condition.
"""

from __future__ import annotations

import enum
import functools
import itertools
import types
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from serrate.array import Array, Layout, Offsets, array, is_array_type
from serrate.array.layout import holds_numbers
from serrate.array.pools import carrier
from serrate.errors import Refusal
from serrate.frontend import captured
from serrate.frontend.binder import Binder
from serrate.frontend.natives import FUNCTIONS, Method, from_python, is_library, is_plain
from serrate.frontend.outside import Outside, OutsideSet
from serrate.frontend.sources import BadInput, blaming_input, read_node
from serrate.ir.nodes import ZERO, Atom, Const, Var, const
from serrate.ir.types import I64, SCALARS, U8, Scalar
from serrate.ops import BY_NUMPY
from serrate.staged.compound import marked
from serrate.staged.parts import COMPLEX128, Parts, Strings, of_parts
from serrate.staged.stage import Lessons, Stage
from serrate.staged.tensor import Axis, Memory, Ragged, Tensor
from serrate.staged.values import STORAGE, Num, Value, is_number

_PARTS = ("real", "imag")
_SMALL_AXIS = 8  # an inner axis up to this size is a constant
_MOST_DEPTH = 32
_CONSTANT = "a constant"
_FEW_STRINGS = 512  # a longer list of strings or complex numbers is read as an array


def as_array(data: Any) -> Array:
    with blaming_input():
        return array(data)


@functools.lru_cache(64)
def _alone(text: str | bytes) -> Array:
    return array([text])


def _in_order(values: np.ndarray) -> np.ndarray:
    flags = values.flags
    if flags.c_contiguous and flags.aligned and values.dtype.isnative:
        return values
    return np.array(values, values.dtype.newbyteorder("="), order="C")


class _KnownOffsets(NamedTuple):
    offsets: Offsets
    place: str
    param: Var
    rows: Axis | None  # the array's length, if these are its first offsets


class Inputs(Binder):
    stage: Stage  # the outermost one

    def __init__(self, lessons: Lessons) -> None:
        super().__init__()
        self.lessons = lessons
        self.origins: dict[Atom, Hashable] = {}  # the lesson that would make a name a constant
        self.lengths: dict[Atom, tuple[int, str]] = {}  # each one's value now, and expression
        self.widths: list[Atom] = []  # the lengths that are of inner axes
        self._offsets: list[_KnownOffsets] = []
        self._tables: list[tuple[int, str]] = []  # the weight and the shape of each with rows
        self._seen: dict[str, Value] = {}
        self._depth = 0
        self.encodings: dict[bytes, Strings] = {}  # the constant strings that are looked into
        self._carriers = itertools.count(1)
        self._strings: dict[tuple[str | bytes, ...], Parts] = {}
        self.fields_read: dict[tuple[str, ...], bool] = {}  # see `Program`
        self._given_strings: dict[int, Hashable] = {}  # by id, the lesson that would let each vary
        self.strings_as_data: set[Hashable] = set()  # those lessons, for the ones looked into

    def binder(self) -> Callable[..., Any]:
        """It starts with the main array's rows and their total length, for choosing a schedule."""
        return self.compiled(max(self._tables, key=lambda t: t[0], default=(0, "0, 0"))[1])

    def read(self, obj: Any, expression: str, role: str, hint: str = "") -> Value:
        """The staged form of `obj`, which the binder finds by `expression`."""
        if expression not in self._seen:
            if self._depth > _MOST_DEPTH:
                raise Refusal(
                    f"This is nested more than {_MOST_DEPTH} deep, or contains itself.\n"
                    "Pass flat arrays."
                )
            self._depth += 1
            self._seen[expression] = self._read(obj, self.let(expression), role, hint)
            self._depth -= 1
        return self._seen[expression]

    def part(self, owner: Outside, name: str, role: str = "") -> Value:
        """An attribute of an object of the caller's."""
        return self.read(
            getattr(owner.obj, name), f"{owner.place}.{name}", role or owner.role, name
        )

    def converted(self, owner: Outside, convert: Callable[[Any], Any], hint: str) -> Value:
        """What `convert` makes of an object of the caller's, at the start of each call."""
        place = f"{self.name_of(convert)}({owner.place})"
        return self.read(convert(owner.obj), place, owner.role, hint)

    def constant(self, obj: Any) -> Value:
        """An object that no later call can have changed."""
        return self.read(obj, self.name_of(obj), _CONSTANT, "constant")

    def _read(self, obj: Any, place: str, role: str, hint: str) -> Value:
        cls = type(obj)
        if obj is None or cls is bool or _is_fixed(obj):
            self.require(f"{place} is {self.name_of(obj)}")
            return obj
        self.require(f"type({place}) is {self.name_of(cls)}")
        if cls in (int, float) or (isinstance(obj, np.generic) and obj.dtype in SCALARS):
            return self._number(obj, place, role, hint)
        if cls in (complex, np.complex64, np.complex128):
            parts = [
                self.read(getattr(obj, n), f"{place}.{n}", role, f"{hint}_{n}") for n in _PARTS
            ]
            return of_parts(COMPLEX128 if cls is complex else obj.dtype, parts)
        if cls in (np.datetime64, np.timedelta64):
            self.require(f"{place}.dtype == {self.name_of(obj.dtype)}")
            count = self.param(I64, f"{place}.view('i8').item()", hint)
            return of_parts(obj.dtype, [Num(count, I64)])
        if cls in (str, bytes) and self._depth == 1 and role != _CONSTANT:
            lesson = self._given_strings[id(obj)] = ("varies", hint, role)
            if lesson in self.lessons.marks:
                one = self.read(_alone(obj), f"{self.name_of(_alone)}({place})", role, hint)
                return one.row(ZERO)
        if cls in (str, np.str_, bytes, np.bytes_, range) or isinstance(
            obj, np.dtype | np.finfo | np.iinfo
        ):
            self.require(f"{place} is {self.name_of(obj)} or {place} == {self.name_of(obj)}")
            return obj
        if cls in (set, frozenset) and all(is_plain(k) or isinstance(k, np.number) for k in obj):
            is_same = f"{place} is {self.name_of(obj)} or " * (cls is frozenset)
            self.require(f"{is_same}repr(list({place})) == {self.name_of(repr(list(obj)))}")
            return obj if cls is frozenset else OutsideSet(obj)
        if isinstance(obj, np.ndarray) and not isinstance(obj, np.ma.MaskedArray | np.matrix):
            return self._numpy(obj, place, role, hint)
        if isinstance(obj, Array):
            return self._serrate(obj, place, role, hint)
        if cls is list and _is_long_and_parted(obj):
            self.require(f"{self.name_of(_is_long_and_parted)}({place})")
            return self.read(as_array(obj), f"{self.name_of(array)}({place})", role, hint)
        if is_array_type(cls) and cls is not np.matrix:
            if hasattr(cls, "requires_grad"):
                self._require_detached(obj, place)
            return self.read(as_array(obj), f"{self.name_of(array)}({place})", role, hint)
        if isinstance(obj, tuple) or cls is list:
            return captured.sequence(self, obj, place, role, hint)
        if cls in captured.MAPPINGS and (table := captured.mapping(self, obj, place, role, hint)):
            return table
        outside = Outside(obj, place, role)
        if cls is slice:
            ends = {name: getattr(obj, name) for name in ("start", "stop", "step")}
            return slice(*(self.read(v, f"{place}.{n}", role, hint + n) for n, v in ends.items()))
        if cls is types.MethodType:
            return Method(self.part(outside, "__func__"), (self.part(outside, "__self__"),))
        if cls is types.FunctionType:
            self.require(f"{place}.__code__ is {self.name_of(obj.__code__)}")
        return outside

    def _require_detached(self, tensor: Any, place: str) -> None:
        if tensor.requires_grad:
            message = (
                "This tensor requires a gradient, which would be lost. Pass it as an argument of "
                "an `sr.to_torch` function, or use `tensor.detach()`."
            )
            raise BadInput(TypeError(message))
        self.require(f"not {place}.requires_grad")

    def note_as_data(self, constant: Value) -> None:
        """The code looks into this string. If it is the caller's, it had better not be constant."""
        if id(constant) in self._given_strings:
            self.strings_as_data.add(self._given_strings[id(constant)])

    def is_pinned(self, role: str, hint: str) -> bool:
        """Whether an earlier attempt found that the code needs this input to be a constant."""
        return ("constant", hint, role) in self.lessons.marks

    def pinnable(self, var: Var, role: str, hint: str) -> Var:
        self.origins[var] = ("constant", hint, role)
        return var

    def _number(self, obj: Any, place: str, role: str, hint: str) -> Value:
        if self.is_pinned(role, hint) or (type(obj) is int and not is_number(obj)):
            self.require(f"repr({place}) == {self.name_of(repr(obj))}")
            return from_python(obj)
        if isinstance(obj, np.generic):
            var = self.param(SCALARS[obj.dtype], f"{place}.item()", hint)
            return Num(self.pinnable(var, role, hint), SCALARS[obj.dtype])
        if type(obj) is int:
            self.require(f"{I64.low} <= {place} <= {I64.high}")
        var = self.param(STORAGE[type(obj)], place, hint)
        return Num(self.pinnable(var, role, hint), type(obj))

    # ---- Arrays ----

    def size(self, size: int, expression: str, hint: str, is_inner: bool = False) -> Atom:
        if (is_inner and size <= _SMALL_AXIS) or self.is_pinned("size", hint):
            self.require(f"{expression} == {size}")
            return const(size)
        if is_inner:
            self.require(f"{expression} > {_SMALL_AXIS}")
        var = self.pinnable(self.param(I64, expression, hint), "size", hint)
        length = self.stage.at_top(lambda: self.stage.prim("length", var))
        self.lengths[length] = size, expression
        self.widths += [length] * is_inner
        return length

    def example(self, atom: Atom) -> int | None:
        """The value in this call of a length that is an input."""
        return atom.value if isinstance(atom, Const) else self.lengths.get(atom, (None,))[0]

    def specialise(self, atom: Atom, other: Atom) -> None:
        """Use this code only for calls in which an input length equals `other`."""
        wanted = other.value if isinstance(other, Const) else self.lengths[other][1]
        self.require(f"{self.lengths[atom][1]} == {wanted}")

    def _element(self, dtype: np.dtype[Any], expression: str, hint: str) -> Scalar:
        if dtype.newbyteorder("=") not in SCALARS:
            taken = "compiled code takes only bools, integers, float32 and float64"
            raise BadInput(TypeError(f"`{hint}` has dtype {dtype}, but {taken}"))
        self.require(
            f"{expression} is {self.name_of(dtype)} or {expression} == {self.name_of(dtype)}"
        )
        return SCALARS[dtype.newbyteorder("=")]

    def _numpy(self, obj: np.ndarray, place: str, role: str, hint: str) -> Value:
        if obj.dtype.kind in "USTmMV" or obj.dtype.char in "FD":
            self.require(f"{place}.dtype.kind == {obj.dtype.kind!r} and {place}.ndim == {obj.ndim}")
            if not obj.ndim:
                return self.read(obj[()], f"{place}[()]", role, hint)
            found = self.read(as_array(obj), f"{self.name_of(array)}({place})", role, hint)
            return marked(found, is_serrate=False)
        type_ = self._element(obj.dtype, f"{place}.dtype", hint)
        self.require(f"{place}.ndim == {obj.ndim}")
        if not obj.ndim:
            return self.read(obj[()], f"{place}[()]", role, hint)
        buffer = self.param(type_.buffer, f"{self.name_of(_in_order)}({place})", hint)
        axes = [
            self.size(size, f"{place}.shape[{k}]", f"{hint}_size{k}", is_inner=k > 0)
            for k, size in enumerate(obj.shape)
        ]
        if obj.ndim > 1:
            self._tables.append((0, f"len({place}), len({place}) * {place}.shape[1]"))
        return Tensor(buffer, tuple(axes), memory=Memory(role))

    def _serrate(self, obj: Array, place: str, role: str, hint: str) -> Value:
        if (layout := vars(obj).get("layout") or _plain_layout(obj)) is None:
            return read_node(self, obj._node, f"{place}._node", (), role, (hint,))
        count, axes, values = f"{place}_n", f"{place}_axes", f"{place}_values"
        found_by = f"{place}.__dict__.get('layout') or {self.name_of(_plain_layout)}({place})"
        self.lines.append(f"{count}, {axes}, {values} = {found_by}")
        buffer = self.buffer(layout.values, values, hint)
        found = self.axes(layout.length, count, layout.axes, axes, hint)
        return Tensor(buffer, found, is_serrate=True, memory=Memory(role))

    def buffer(self, values: np.ndarray, place: str, hint: str) -> Var:
        return self.param(self._element(values.dtype, f"{place}.dtype", hint).buffer, place, hint)

    def axes(
        self,
        length: int,
        count: str,
        later: Sequence[int | Offsets],
        place: str,
        hint: str,
        outer: tuple[Axis, ...] = (),
    ) -> tuple[Axis, ...]:
        """The axes of an array of `length` rows, or of a field of the records under `outer`."""
        names = [f"{place}_{k}" for k in range(len(later))]
        self.lines.append(f"[{', '.join(names)}] = {place}")
        rows, axes = outer[0] if outer else None, list(outer[1:])
        for axis, name in zip(later, names):
            k = len(axes) + 1
            self.require(f"type({name}) is {self.name_of(type(axis))}")
            if not isinstance(axis, Offsets):
                axes.append(self.size(axis, name, f"{hint}_size{k}", is_inner=True))
                self._tables += [(0, f"{count}, {count} * {name}")] * (k == 1)
                continue
            twin = self._twin(axis, name)
            if k == 1:
                rows = rows or (twin and twin.rows) or self.size(length, count, f"{hint}_rows")
                elements = functools.reduce(items_under, later, length)
                deepest = [n for each, n in zip(later, names) if isinstance(each, Offsets)][-1]
                self._tables.append((1 + elements, f"{count}, {deepest}.total"))
            label = f"{hint}_offsets{k if k > 1 else ''}"
            param = twin.param if twin else self.param(I64.buffer, f"{name}.array", label)
            self._offsets.append(_KnownOffsets(axis, name, param, rows if k == 1 else None))
            axes.append(Ragged(param))
        return rows or self.size(length, count, f"{hint}_rows"), *axes

    def carrier(self, place: str, hint: str) -> int:
        """The number under which the call can find the node at `place`."""
        number = next(self._carriers)
        self.param(U8.buffer, f"{self.name_of(carrier)}({place}, {number})", hint)
        return number

    def strings(self, constants: tuple[str | bytes, ...]) -> Parts:
        """Constant strings of one kind, as an array."""
        if constants not in self._strings:
            for constant in constants:
                self.note_as_data(constant)
            self._strings[constants] = self.constant(as_array(list(constants)))
        return self._strings[constants]

    def _twin(self, offsets: Offsets, place: str) -> _KnownOffsets | None:
        """Equal offsets that were read before. Sharing them lets the arrays' loops fuse."""
        twin = next((known for known in self._offsets if known.offsets.matches(offsets)), None)
        if twin:
            self.require(f"{place}.array is {twin.place}.array or {twin.place}.matches({place})")
        return twin


def _plain_layout(x: Array) -> Layout | None:
    """Asking records for a layout would describe all their fields, in the error."""
    return x.layout if holds_numbers(x._node) else None


def items_under(count: int, axis: int | Offsets) -> int:
    return axis.total if isinstance(axis, Offsets) else count * axis


def _is_long_and_parted(items: list[Any]) -> bool:
    return len(items) > _FEW_STRINGS and set(map(type, items)) in ({str}, {bytes}, {complex})


def _is_fixed(obj: Any) -> bool:
    """Whether all that matters about `obj` is which object it is."""
    if isinstance(obj, type | types.ModuleType | enum.Enum | np.ufunc) or obj is Ellipsis:
        return True
    if isinstance(obj, types.FunctionType) and is_library(obj.__code__, obj.__module__ or ""):
        return True
    if isinstance(obj, types.BuiltinFunctionType):
        return isinstance(obj.__self__, types.ModuleType | None)
    is_key = callable(obj) and isinstance(obj, Hashable) and not isinstance(obj, functools.partial)
    return is_key and (obj in FUNCTIONS or obj in BY_NUMPY)
