"""All that a nested value may be, on any path through the program: its `Schema`."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from serrate.errors import Refusal
from serrate.ir.nodes import Atom, Const, const
from serrate.ir.types import F64, I64, SCALARS, U8, U64, Scalar
from serrate.staged import lists, sequences, texts
from serrate.staged.compound import Compound, mask_at, unmasked
from serrate.staged.lists import item_forms
from serrate.staged.numbers import type_name
from serrate.staged.parts import Parts
from serrate.staged.records import Record
from serrate.staged.stage import current
from serrate.staged.storage import Box, Fields, Object, StoredArray
from serrate.staged.tensor import Tensor
from serrate.staged.values import DEAD, STORAGE, Kind, Num, Ref, Value, as_num, cases_of, is_number

VALID = object()  # the last step of the path to where a value is not None
Path = tuple[Any, ...]

_UNLIKE = (
    "This is a different kind of thing on different paths or in different places: "
    "a number in one, say, and a list in another.\n"
    "Give it the same nesting everywhere: use None for a missing value, and a tuple "
    "for unlike parts."
)


@dataclass
class Schema:
    """All that the values at one place in a nested structure may be."""

    kinds: set[Kind] = field(default_factory=set)
    labels: list[Any] = field(default_factory=list)  # the constant strings
    text: type | None = None  # `str` or `bytes`
    makes_text: bool = False  # whether any string is new, so that a code cannot stand for it
    times: list[np.dtype[Any]] = field(default_factory=list)
    stored: Record | None = None  # one of the records, as long as places can stand for them all
    item: Schema | None = None
    sizes: set[Any] = field(default_factory=set)  # of the sequences: atoms, or None if unknown
    fields: dict[Hashable, Schema] | None = None
    is_optional: bool = False
    constants: set[int] = field(default_factory=set)  # Python ints, such as -1 for "not found"
    computes_integers: bool = False  # whether any integer here is more than a constant

    def add(self, value: Value, tuples_are_records: bool = False) -> Schema:
        for case in cases_of(value):
            if case is None:
                self.is_optional = True
            elif isinstance(case, Num | int | float):
                self.kinds.add(as_num(case).kind if is_number(case) else int)
                if is_number(case) and as_num(case).kind is int:
                    self.constants.add(getattr(as_num(case).atom, "value", 0))
                if isinstance(case, Num) and not isinstance(case.atom, Const):
                    self.computes_integers |= case.type.is_integer
            elif isinstance(case, str | bytes):
                self._add_text(str if isinstance(case, str) else bytes)
                self.labels += [case] * (case not in self.labels)
            elif isinstance(case, Tensor | StoredArray | Compound):
                self._add_array(case, 0)
            elif isinstance(case, Parts | Record):
                self._add_element(case, 0)
            elif texts.is_text(case):
                self._add_text(case.cls)
                self.makes_text = True
            elif isinstance(case, tuple) and not (
                tuples_are_records and _has_fields_not_items(case)
            ):
                self._add_items(case, const(len(case)), tuples_are_records)
            elif isinstance(case, sequences.Range):
                self._add_items([0], None, tuples_are_records)
            elif lists.is_list(case):
                self._add_items(item_forms(case), None, tuples_are_records)
            elif case is not DEAD:
                for entries in records(case):
                    self._add_record(entries)
        held = self.kinds, self.text, self.times, self.item, self.stored, self.fields is not None
        if sum(map(bool, held)) > 1:
            raise Refusal(_UNLIKE)
        return self

    def _add_items(self, items: Sequence[Value], size: Any, tuples_are_records: bool) -> None:
        self.item = self.item or Schema()
        self.sizes.add(size)
        for item in items:
            self.item.add(item, tuples_are_records)

    def _add_text(self, cls: type) -> None:
        if self.text not in (None, cls):
            raise Refusal(_UNLIKE)
        self.text = cls

    def _add_array(self, x: Value, depth: int, floats: Scalar | None = None) -> None:
        """Add the items that lie `depth` levels down in an array."""
        self.is_optional |= mask_at(x, depth) is not None
        if depth < len(x.axes):
            self._add_items([], x.axes[depth] if isinstance(x.axes[depth], Atom) else None, False)
            assert self.item
            self.item._add_array(x, depth + 1, floats)
        elif isinstance(x := unmasked(x), Parts | Record):
            self._add_element(replace(x, floats=floats) if floats and _has_fields(x) else x, depth)  # type: ignore[arg-type]
        else:
            self.kinds.add(floats if floats and x.dtype.is_float else x.dtype)
        self.add(DEAD)

    def _add_element(self, x: Parts | Record, depth: int) -> None:
        if isinstance(x, Record):
            self._add_stored(x, depth)
        elif x.is_text:
            self._add_text(str if x.dtype.kind == "U" else bytes)
        elif x.is_time:
            self.times.append(x.dtype)
        else:
            raise Refusal("Complex numbers cannot be mixed in here.\nKeep their two parts apart.")

    def _add_stored(self, x: Record, depth: int) -> None:
        if x.is_plain and self.fields is None and (self.stored or x).source == x.source:
            self.stored = x
        else:
            self._add_fields_of(x, depth)

    def _add_fields_of(self, x: Record, depth: int) -> None:
        if not x.has_fields:
            raise Refusal(_UNLIKE)
        for name, schema in self._fields_for(x.names()).items():
            if name not in x.own:
                assert x.source is not None
                schema._add_array(x.source.column(str(name)), len(x.source.axes), x.floats)
            elif depth:
                schema._add_array(x.own[str(name)], depth)
            else:
                schema.add(x.own[str(name)], tuples_are_records=True)

    def _fields_for(self, keys: Sequence[Hashable]) -> dict[Hashable, Schema]:
        if (earlier := self.stored) is not None:
            self.stored = None
            self._add_fields_of(earlier, 0)
        if self.fields is not None and self.fields.keys() != set(keys):
            raise Refusal("These records have different fields.\nGive each of them every field.")
        self.fields = self.fields or {key: Schema() for key in keys}
        return self.fields

    def _add_record(self, entries: dict[Hashable, Value]) -> None:
        for key, schema in self._fields_for(list(entries)).items():
            schema.add(entries[key], tuples_are_records=True)

    def dtype(self, weak: bool = True) -> Scalar:
        """NumPy's promotion of the numbers. `weak` Python numbers adapt to the others."""
        if self.text:
            return U8 if self.makes_text else U64
        if not self.kinds:
            return I64 if self.times or self.stored else F64
        models = [
            kind.numpy if isinstance(kind, Scalar) else kind() if weak else STORAGE[kind].numpy
            for kind in self.kinds
        ]
        type_ = SCALARS[np.result_type(*models)]
        fits = type_.is_float or all(type_.low <= value <= type_.high for value in self.constants)
        return type_ if fits else I64

    def paths(self) -> Iterator[Path]:
        if self.item:
            yield from ((None, *path) for path in self.item.paths())
        elif self.fields is not None:
            yield from (
                (key, *path) for key, inner in self.fields.items() for path in inner.paths()
            )
        else:
            yield ()
        if self.is_optional:
            yield (VALID,)

    def all_ragged(self) -> Schema:
        if self.item:
            self.sizes = {None}
            self.item.all_ragged()
        return self

    def without_floats(self) -> Schema:
        """The schema for when none of the numbers turns out to be a float."""
        kinds = {kind for kind in self.kinds if not STORAGE.get(kind, kind).is_float}  # type: ignore[union-attr]
        return replace(self, kinds=kinds, item=self.item and self.item.without_floats())

    @property
    def holds_numbers(self) -> bool:
        """Whether there are only numbers here, in sequences to any depth, and no None."""
        if self.is_optional or self.text or self.times or self.stored or self.fields is not None:
            return False
        return self.item is None or self.item.holds_numbers

    def leaf(self) -> Schema:
        return self.item.leaf() if self.item else self

    def fixed_size(self) -> Atom | None:
        return next(iter(self.sizes)) if len(self.sizes) == 1 else None


def _has_fields(x: Value) -> bool:
    return isinstance(x, Record) and x.has_fields


def _has_fields_not_items(items: tuple[Value, ...]) -> bool:
    """Whether a tuple has named parts, or parts too unlike to be the items of one list."""

    def family(case: Value) -> object:
        if isinstance(case, str | bytes) or texts.is_text(case):
            return str
        if sequences.is_sequence(case):
            return list
        return float if is_number(case) else case.dtype.kind if isinstance(case, Parts) else dict

    cases = [case for item in items for case in cases_of(item) if case is not None]
    return hasattr(items, "_fields") or len(set(map(family, cases))) > 1


def records(value: Value) -> list[dict[Hashable, Value]]:
    if isinstance(value, tuple):
        return [dict(zip(getattr(value, "_fields", range(len(value))), value))]
    if not isinstance(value, Object | Box) or not is_record_class(value.cls):
        hint = "\nTurn it into a list, or into a dict with constant keys."
        raise Refusal(f"A {type_name(value)} cannot be put in an array." + hint)
    found = []
    for held in cases_of(current().state[value] if isinstance(value, Ref) else value):
        boxed = (
            [c for f in item_forms(held.heads) for c in cases_of(f)]
            if isinstance(held, Box)
            else [held]
        )
        found += [fields.entries for fields in boxed if isinstance(fields, Fields)]
    return found


def is_record(value: Value) -> bool:
    """Whether this can be one of the records of an array."""
    is_dict = isinstance(value, Object | Box) and is_record_class(value.cls)
    return is_dict or isinstance(value, Record) or hasattr(value, "_fields")


def is_record_class(cls: type) -> bool:
    return cls is dict or hasattr(cls, "__dataclass_fields__")
