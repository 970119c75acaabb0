"""The caller's lists, tuples and dicts.

One whose items are all alike is turned into columns at each call, so that it may have any length.
Any other is read item by item.
"""

from __future__ import annotations

import collections
import itertools
import types
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import numpy as np

from serrate.array import array
from serrate.errors import Refusal
from serrate.frontend.library.lookups import SortedCounter, SortedDefaults, SortedTable
from serrate.frontend.natives import is_plain
from serrate.ir.nodes import Var
from serrate.ir.types import BOOL, F64, I64, SCALARS
from serrate.staged import forms
from serrate.staged.forms import Form, Hole
from serrate.staged.storage import Box, Columns, Fields, Items, List, Object
from serrate.staged.values import STORAGE, Num, Ref, Value, is_number

R = TypeVar("R", bound=Ref)
_MOST_ITEMS = 512  # that are read one by one
_FEW_ITEMS = 32
_FEW_STRINGS = 128


def _shape(items: Sequence[Any], depth: int = 4) -> Hashable:
    """What all these items are: a kind of number, tuples or lists of such, or else None."""
    kinds = set(map(type, items))
    if kinds == {int, float} or kinds == {int}:
        fits = all(is_number(item) for item in items)
        return (int if kinds == {int} else (int, float)) if fits else None
    if len(kinds) != 1 or not depth:
        return None
    (kind,) = kinds
    if kind in STORAGE or (issubclass(kind, np.generic) and np.dtype(kind) in SCALARS):
        return kind
    if kind is str:  # a few are worth more as constants
        return kind if len(items) > _FEW_STRINGS else None
    if kind is list:
        inner = _shape(_joined(items), depth - 1)
        return inner and (list, inner)
    if issubclass(kind, tuple) and len(set(map(len, items))) == 1 and len(items[0]) <= _FEW_ITEMS:
        parts = [_shape(column, depth - 1) for column in zip(*items)]
        return (kind, *parts) if parts and all(parts) else None
    return None


def _joined(lists: Sequence[Any]) -> list[Any]:
    return list(itertools.chain.from_iterable(lists))


def _heads(lists: Sequence[Any]) -> list[tuple[int, int, int]]:
    starts = itertools.accumulate(map(len, lists), initial=0)
    return [(start, len(each), len(each)) for start, each in zip(starts, lists)]


def _shared(ref: R, contents: Value, role: str) -> R:
    ref.shared, ref.default, ref.birth = role, contents, 0
    return ref


class _Reader:
    def __init__(self, inputs: Any, role: str, hint: str) -> None:
        self.inputs, self.role, self.hint = inputs, role, hint

    def list_of(self, items: Sequence[Any], place: str, shape: Any) -> List:
        buffers: list[Var] = []
        form = self._form(items, place, shape, buffers)
        size = self.inputs.size(len(items), f"len({place})", f"{self.hint}_size")
        return _shared(List(), Columns(form, tuple(buffers), size), self.role)

    def derived(self, make: Callable[[Any], Any], items: Any, place: str) -> tuple[Any, str]:
        return make(items), self.inputs.let(f"{self.inputs.name_of(make)}({place})")

    def _form(self, items: Sequence[Any], place: str, shape: Any, buffers: list[Var]) -> Form:
        def column(type_: Any, values: Callable[[Any], Any] = lambda each: each) -> Any:
            _, name = self.derived(lambda each: np.array(values(each), type_.numpy), items, place)
            param = self.inputs.param(type_.buffer, name, self.hint)
            buffers.append(self.inputs.pinnable(param, self.role, self.hint))
            return Hole(type_)

        if shape == (int, float):
            column(BOOL, lambda each: [type(item) is int for item in each])
            whole = column(I64, lambda each: [item if type(item) is int else 0 for item in each])
            return forms.join(Num(whole, int), Num(column(F64), float))
        if shape is str:
            strings = self.inputs.read(*self.derived(array, items, place), self.role, self.hint)
            buffers.append(strings.values[0].buffer)
            return strings.each(lambda codes: Num(Hole(codes.dtype), codes.dtype))  # type: ignore[arg-type]
        if not isinstance(shape, tuple):
            kind = shape if shape in STORAGE else SCALARS[np.dtype(shape)]
            return Num(column(STORAGE.get(kind, kind)), kind)
        if shape[0] is list:
            heads = self.list_of(*self.derived(_heads, items, place), (tuple, int, int, int))
            joined = self.list_of(*self.derived(_joined, items, place), shape[1])
            return Box(list, column(I64, lambda each: range(len(each))), heads, joined)
        parts = [
            self._form(
                [t[k] for t in items], self.inputs.let(f"[t[{k}] for t in {place}]"), part, buffers
            )
            for k, part in enumerate(shape[1:])
        ]
        return tuple.__new__(shape[0], parts)

    def alike(self, items: Sequence[Any], place: str) -> List | None:
        """The items as columns, if they are alike."""
        if (shape := _shape(items)) is None:
            return None
        name_of = self.inputs.name_of
        self.inputs.require(f"not {place} or {name_of(_shape)}({place}) == {name_of(shape)}")
        return self.list_of(items, place, shape)


def _check_few(items: Any, hint: str) -> None:
    if len(items) > _MOST_ITEMS:
        raise Refusal(
            f"`{hint}` has {len(items)} items, and they are not all numbers, or all alike.\n"
            "Make it a NumPy array, or an `sr.array` if it is nested."
        )


def sequence(inputs: Any, obj: Any, place: str, role: str, hint: str) -> Value:
    is_pinned = inputs.is_pinned(role, hint)
    may_vary = type(obj) is list or (type(obj) is tuple and len(obj) > _FEW_ITEMS)
    if may_vary and not is_pinned and (made := _Reader(inputs, role, hint).alike(obj, place)):
        made.cls = type(obj)
        return made
    _check_few(obj, hint)
    inputs.require(f"len({place}) == {len(obj)}")
    if is_pinned:
        inputs.lessons.marks.update(("constant", f"{hint}_{k}", role) for k in range(len(obj)))
    items = [inputs.read(item, f"{place}[{k}]", role, f"{hint}_{k}") for k, item in enumerate(obj)]
    if isinstance(obj, tuple):
        return tuple.__new__(type(obj), items)
    return _shared(List(), Items(tuple(items)), role)


MAPPINGS: dict[type, type] = {
    **dict.fromkeys([dict, collections.OrderedDict, types.MappingProxyType], SortedTable),
    collections.Counter: SortedCounter,
    collections.defaultdict: SortedDefaults,
}


def _order(keys: list[Any]) -> list[int]:
    return sorted(range(len(keys)), key=keys.__getitem__)


def mapping(inputs: Any, obj: dict[Any, Any], place: str, role: str, hint: str) -> Value:
    keys, values = list(obj), list(obj.values())
    sorted_class = MAPPINGS[type(obj)]
    may_be_small = sorted_class is SortedTable and all(map(is_plain, keys))
    if (len(obj) > _FEW_ITEMS or not may_be_small) and _shape(keys) and _shape(values):
        reader, key_place = _Reader(inputs, role, hint), inputs.let(f"list({place})")
        inputs.require(f"all(key == key for key in {key_place})")
        fields = {
            "_keys": reader.alike(keys, key_place),
            "_values": reader.alike(values, inputs.let(f"list({place}.values())")),
            "_order": reader.list_of(*reader.derived(_order, keys, key_place), int),
        }
        return _shared(Object(sorted_class), Fields(dict(fields.items())), role)
    if not may_be_small:
        return None
    _check_few(obj, hint)
    inputs.require(f"repr(list({place})) == {inputs.name_of(repr(keys))}")
    labels = [key if str(key).isidentifier() else k for k, key in enumerate(keys)]
    entries = {
        key: inputs.read(obj[key], f"{place}[{inputs.name_of(key)}]", role, f"{hint}_{label}")
        for key, label in zip(keys, labels)
    }
    return _shared(Object(dict), Fields(entries), role)
