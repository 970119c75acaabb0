"""Turns nested lists, tuples, records and elements into arrays: for `np.array`, and for results.

A value's `Schema` is worked out first, from all that it may be. Each array of numbers in the
schema, at the end of a *path* through its records, is then made on its own.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from serrate.errors import Refusal
from serrate.ir.nodes import ONE, ZERO, Atom, Const, Output, const
from serrate.ir.types import BOOL, F64, I64, SCALARS, U8, U64, Scalar
from serrate.staged import lists, sequences, texts, times
from serrate.staged.compound import (
    Compound,
    Masked,
    Record,
    Records,
    Run,
    is_array,
    mask_at,
    reshaped,
    unmasked,
    with_nulls,
    without_nulls,
)
from serrate.staged.control import branch, check, fail, guard_of, narrow, split
from serrate.staged.lifting import build, copied, stack
from serrate.staged.lists import item_forms
from serrate.staged.numbers import converted, operand, type_name
from serrate.staged.parts import Parts, of_parts
from serrate.staged.stage import current
from serrate.staged.storage import Box, Columns, Fields, List, Object, StoredArray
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
        if schema.text:
            return _text_column(case, schema)
        if schema.stored:
            return Num(const(-1) if case is None else case.places.start, I64)
        if schema.times and case is not None:
            unit = times.common_time(schema.times)
            return Num(times.rescaled(case.values[0].atom, case.dtype, unit), I64)
        if case is None or (not dtype and _is_float(case) and not type_.is_float):
            case = 0
        return Num((converted if dtype else operand)(case, type_), type_)

    return split(one, value, pure=True)


def _text_column(case: Value, schema: Schema) -> Value:
    """The code of a string, or its bytes."""
    s = current()
    if schema.makes_text:
        if case is None:
            return Tensor(s.alloc(U8, ZERO), (ZERO,))
        return s.frontend.as_text(case).encoded()
    if isinstance(case, str | bytes):
        labels = s.frontend.inputs.strings(tuple(schema.labels))
        return Num(s.cast(s.add(labels.pool.first, schema.labels.index(case)), U64), U64)
    return Num(const(0, U64), U64) if case is None else case.values[0]


def _is_float(value: Value) -> bool:
    return is_number(value) and as_num(value).type.is_float


def _field(record: Value, key: Hashable) -> Value:
    if isinstance(record, tuple):
        return records(record)[0][key]
    if isinstance(record, Record):
        return record.field(str(key))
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
        isinstance(sequence, tuple | Tensor | Compound | sequences.Range) or _has_items(sequence)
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
    sizes = [None if each.is_optional else each.fixed_size() for each in levels]
    return [*sizes, None] if VALID not in path and _end(schema, path).makes_text else sizes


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
    if leaf.fields is not None or leaf.stored or any(VALID in path for path in schema.paths()):
        raise Refusal("None and records cannot be put in a NumPy array here.\nUse a list for them.")
    if leaf.text or leaf.times:
        if dtype or not schema.item:
            raise Refusal("Strings and times cannot be converted so.\nUse `astype`.")
        found = any_array(value)
        return found.each(_rectangular)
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
    if isinstance(value, Masked):
        return array_like(without_nulls(value))
    if isinstance(value, Compound):
        fail(TypeError, f"expected an array of real numbers, not of {held_by(value)}")
    if isinstance(value, str | bytes) or not sequences.is_sequence(value):
        fail(TypeError, f"expected an array or a number, not {type_name(value)}")
    return split(array_like, dense_array(value))


def held_by(x: Value) -> str:
    """What the elements are, for a message."""
    x = unmasked(x)
    if isinstance(x, Record):
        return "records" if x.has_fields else "a type that can only be moved"
    return str(x.dtype.name if isinstance(x, Parts) else x.dtype.numpy)


def any_array(value: Value, schema: Schema | None = None) -> Value:
    """A sequence of anything that a row may return, as an array."""
    if is_array(value):
        return value
    schema = schema or Schema().add(value, tuples_are_records=True)
    return assembled(schema, {path: column(value, schema, path) for path in schema.paths()}, ())


def listed_array(value: Value) -> Value:
    """A list as the array that holds its items. Anything else stays as it is."""
    if not lists.is_list(value):
        return value
    return array_like(value) if Schema().add(value).holds_numbers else any_array(value)


def assembled(schema: Schema, columns: dict[Path, Tensor], axes: tuple[Axis, ...]) -> Value:
    """The array of these columns. `schema` is that of the items under `axes`."""

    def below(step: Hashable) -> dict[Path, Tensor]:
        return {path[1:]: made for path, made in columns.items() if path[:1] == (step,)}

    if schema.item:
        inner = below(None)
        made = assembled(schema.item, inner, (*axes, next(iter(inner.values())).axes[len(axes)]))
    elif schema.fields is not None:
        own = {str(k): assembled(each, below(k), axes) for k, each in schema.fields.items()}
        made = Records(None, Run(axes), own)
    else:
        made = reshaped(columns[()], len(axes), axes)
        if schema.text:
            dtype = texts.dtype_of(schema.text)
            made = texts.pooled(made, dtype) if schema.makes_text else of_parts(dtype, [made])
        elif schema.times:
            made = of_parts(times.common_time(schema.times), [made])
        elif schema.stored:
            made = Records(schema.stored.source, made)
    return with_nulls(made, columns[VALID,]) if (VALID,) in columns else made


def cast(tensor: Tensor, dtype: Scalar) -> Tensor:
    return build(tensor.axes, tensor.ndim, lambda v: number(current().cast(v.atom, dtype)), tensor)
