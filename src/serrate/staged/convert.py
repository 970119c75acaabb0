"""Turns nested lists, tuples and numbers into tensors: for `np.array`, and for results.

A value's `Schema` is worked out first, from all that it may be. Each array of numbers in the
schema, at the end of a *path* through its records, is then made on its own.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from serrate.array import Array
from serrate.errors import Refusal
from serrate.ir.nodes import ONE, ZERO, Atom, Const, Output, const
from serrate.ir.types import BOOL, F64, I64, SCALARS, Scalar
from serrate.staged import lists, sequences
from serrate.staged.control import branch, check, fail, guard_of, narrow, split
from serrate.staged.lifting import build, copied, stack
from serrate.staged.numbers import converted, operand, type_name
from serrate.staged.stage import current
from serrate.staged.storage import Box, Columns, Fields, Items, List, Object, StoredArray
from serrate.staged.tensor import Axis, Ragged, Tensor, size_of
from serrate.staged.values import (
    DEAD,
    STORAGE,
    Kind,
    Num,
    Ref,
    Value,
    as_num,
    cases_of,
    is_number,
    number,
)

VALID = object()  # the last step of the path to where a value is not None
Path = tuple[Any, ...]


@dataclass
class Schema:
    """All that the values at one place in a nested structure may be."""

    kinds: set[Kind] = field(default_factory=set)
    labels: list[str] = field(default_factory=list)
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
            elif isinstance(case, str):
                self.labels += [case] * (case not in self.labels)
            elif isinstance(case, Tensor | StoredArray):
                self._add_array(case.axes, case.dtype)
            elif isinstance(case, tuple) and not (tuples_are_records and hasattr(case, "_fields")):
                self._add_items(case, const(len(case)), tuples_are_records)
            elif isinstance(case, sequences.Range):
                self._add_items([0], None, tuples_are_records)
            elif lists.is_list(case):
                self._add_items(item_forms(case), None, tuples_are_records)
            elif case is not DEAD:
                for entries in records(case):
                    self._add_record(entries)
        if bool(self.kinds) + bool(self.labels) + bool(self.item) + (self.fields is not None) > 1:
            raise Refusal(
                "This is a different kind of thing on different paths or in different places: "
                "a number in one, say, and a list in another.\n"
                "Give it the same nesting everywhere: use None for a missing value, and a tuple "
                "for unlike parts."
            )
        return self

    def _add_items(self, items: Sequence[Value], size: Any, tuples_are_records: bool) -> None:
        self.item = self.item or Schema()
        self.sizes.add(size)
        for item in items:
            self.item.add(item, tuples_are_records)

    def _add_array(self, axes: Sequence[Any], dtype: Scalar) -> None:
        self._add_items([], axes[0] if isinstance(axes[0], Atom) else None, False)
        assert self.item
        if len(axes) > 1:
            self.item._add_array(axes[1:], dtype)
        else:
            self.item.kinds.add(dtype)
        self.item.add(DEAD)

    def _add_record(self, entries: dict[Hashable, Value]) -> None:
        if self.fields is not None and self.fields.keys() != entries.keys():
            raise Refusal("These records have different fields.\nGive each of them every field.")
        self.fields = self.fields or {key: Schema() for key in entries}
        for key, value in entries.items():
            self.fields[key].add(value, tuples_are_records=True)

    def dtype(self, weak: bool = True) -> Scalar:
        """NumPy's promotion of the numbers. `weak` Python numbers adapt to the others."""
        if self.labels or not self.kinds:
            return I64 if self.labels else F64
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

    def leaf(self) -> Schema:
        return self.item.leaf() if self.item else self

    def fixed_size(self) -> Atom | None:
        return next(iter(self.sizes)) if len(self.sizes) == 1 else None


def item_forms(target: Value) -> list[Value]:
    slots, found = current().state, []
    for held in cases_of(target if isinstance(target, Box) else slots[target]):
        if isinstance(held, Box):
            found += item_forms(held.items)
        else:
            found += held.values if isinstance(held, Items) else [held.form]
    return found


def records(value: Value) -> list[dict[Hashable, Value]]:
    if isinstance(value, tuple):
        return [dict(zip(value._fields, value))]  # type: ignore[attr-defined]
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


def is_record_class(cls: type) -> bool:
    return cls is dict or hasattr(cls, "__dataclass_fields__")


def column(value: Value, schema: Schema, path: Path, dtype: Scalar | None = None) -> Value:
    """The numbers at the end of `path` in `value`, as a number or a tensor."""
    s = current()
    if path == (VALID,):
        return Num(s.negate(guard_of(narrow(value), lambda case: case is None)), BOOL)

    def one(case: Value) -> Value:
        if schema.item:
            return _sequence_column(() if case is None else case, schema, path, dtype)
        if schema.fields is not None:
            inner = None if case is None else _field(case, path[0])
            return column(inner, schema.fields[path[0]], path[1:], dtype)
        type_ = dtype or schema.dtype()
        if isinstance(case, str):
            case = schema.labels.index(case)
        elif case is None or (not dtype and _is_float(case) and not type_.is_float):
            case = 0
        return Num((converted if dtype else operand)(case, type_), type_)

    return split(one, value, pure=True)


def _is_float(value: Value) -> bool:
    return is_number(value) and as_num(value).type.is_float


def _field(record: Value, key: Hashable) -> Value:
    if isinstance(record, tuple):
        return getattr(record, str(key))
    return lists.fields_of(record, lambda fields: fields.entries[key])


def _sequence_column(sequence: Value, schema: Schema, path: Path, dtype: Scalar | None) -> Tensor:
    s, inner = current(), schema.item
    assert inner
    ragged = ragged_axes(inner, path[1:])
    type_ = BOOL if VALID in path else dtype or _end(schema, path).dtype()
    if isinstance(sequence, List) and path == (None,) and not inner.is_optional:
        held = narrow(s.state[sequence])
        is_one_column = isinstance(held, Columns) and isinstance(held.form, Num) and held.buffers
        if is_one_column and held.form.type is type_:
            return Tensor(held.buffers[0], (sequences.length(sequence),))
    is_ready = isinstance(sequence, Tensor) and VALID not in path and sequence.dtype is type_
    if is_ready and [isinstance(axis, Ragged) for axis in sequence.axes[1:]] == ragged:
        ready: Tensor = replace(sequence, is_serrate=False)
        return ready
    count = sequences.length(sequence)
    if count is ZERO or not (
        isinstance(sequence, tuple | Tensor | sequences.Range) or _has_items(sequence)
    ):
        return _empty(type_, inner, path[1:])
    return stack(
        count, lambda i: column(sequences.item(sequence, i), inner, path[1:], dtype), None, ragged
    )


def _has_items(target: Value) -> bool:
    return any(form is not DEAD for form in item_forms(target))


def _steps(schema: Schema, path: Path) -> Iterator[Schema]:
    for step in path:
        yield schema
        if step is not VALID:
            schema = schema.item if step is None and schema.item else (schema.fields or {})[step]
    yield schema


def _end(schema: Schema, path: Path) -> Schema:
    return list(_steps(schema, path))[-1]


def _dense_sizes(schema: Schema, path: Path) -> list[Atom | None]:
    """For each axis along `path`, its size if all the sequences there have the same one."""
    levels = [each for each, step in zip(_steps(schema, path), path) if step is None and each.item]
    return [None if each.is_optional else each.fixed_size() for each in levels]


def ragged_axes(schema: Schema, path: Path) -> list[bool]:
    return [size is None for size in _dense_sizes(schema, path)]


def _empty(dtype: Scalar, inner: Schema, path: Path) -> Tensor:
    s = current()
    (offsets,) = s.map(ZERO, lambda _: [Output("offsets", (ZERO,))])
    axes: list[Axis] = [size or Ragged(offsets) for size in _dense_sizes(inner, path)]
    return Tensor(s.alloc(dtype, ZERO), (ZERO, *axes))


def dense_array(value: Value, dtype: Scalar | None = None) -> Value:
    """`np.array(value)`, as a new array."""
    schema = Schema().add(value)
    leaf = schema.leaf()
    if leaf.labels or leaf.fields is not None or any(VALID in path for path in schema.paths()):
        raise Refusal("Only numbers can be put in a NumPy array here.\nUse a list for the rest.")
    (path,) = schema.paths()

    def made(type_: Scalar | None) -> Value:
        result = column(value, schema, path, type_ or leaf.dtype(weak=False))
        return split(lambda t: _rectangular(copied(t)) if isinstance(t, Tensor) else t, result)

    whole = leaf.without_floats()
    if dtype or not whole.kinds or whole.kinds == leaf.kinds:
        return made(dtype)
    return branch(holds_float(value), lambda: made(None), lambda: made(whole.dtype(weak=False)))


def holds_float(value: Value) -> Atom:
    """Whether any number in `value` is a float, which decides the dtype of a mixed list."""
    s = current()

    def one(case: Value) -> Value:
        if isinstance(case, Tensor):
            return case.dtype.is_float
        if not sequences.is_sequence(case):
            return _is_float(case)
        if (items := lists.known_items(case)) is not None:
            found: Atom = const(False, BOOL)
            for item in items:
                found = s.either(found, holds_float(item))
            return number(found, bool)
        flags = stack(
            sequences.length(case), lambda i: Num(holds_float(sequences.item(case, i)), BOOL)
        )
        (found,) = s.map(flags.length, lambda i: [Output("or", (s.cast(flags.row(i).atom, BOOL),))])
        return number(found, bool)

    return as_num(split(one, value, pure=True)).atom


def _rectangular(tensor: Tensor) -> Tensor:
    """`tensor` with dense axes for its ragged ones, whose rows must all be equally long."""
    s, axes = current(), list(tensor.axes)
    for k, axis in enumerate(axes):
        if isinstance(axis, Ragged):
            rows = size_of(axes[:k])
            size = s.span(axis.offsets, axis.first, s.prim("min", rows, ONE))

            def is_even(i: Atom, axis: Ragged = axis, size: Atom = size) -> list[Output]:
                length = s.span(axis.offsets, s.add(axis.first, i), ONE)
                return [Output("and", (s.prim("eq", length, size),))]

            (are_even,) = s.map(rows, is_even)
            check(are_even, ValueError, "the rows of a NumPy array must have one length")
            axes[k] = size
    return tensor.recut(axes) if tensor.is_ragged else tensor


def array_like(value: Value) -> Value:
    """An operand of an op, as a number or a tensor."""
    if isinstance(value, Tensor | Num | int | float):
        return value
    if isinstance(value, range):
        value = sequences.Range(const(value.start), const(value.stop), const(value.step))
    if (
        isinstance(value, Object | Box)
        and hasattr(value.cls, "__len__")
        and not lists.is_list(value)
    ):
        if getattr(value.cls, "stands_for", None) is not deque:
            raise Refusal(f"A `{type_name(value)}` cannot be made an array.\nMake it a list first.")
        value = current().frontend.call(list, value)
    if getattr(value, "cls", None) is Array:
        raise Refusal(
            "An array that may hold None, text or records can only be returned.\n"
            "Make the row function return a number on every path."
        )
    if isinstance(value, str | bytes) or not sequences.is_sequence(value):
        fail(TypeError, f"expected an array or a number, not {type_name(value)}")
    return dense_array(value)


def cast(tensor: Tensor, dtype: Scalar) -> Tensor:
    return build(tensor.axes, tensor.ndim, lambda v: number(current().cast(v.atom, dtype)), tensor)
