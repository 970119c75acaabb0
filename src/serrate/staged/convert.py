"""Turns nested lists, tuples, records and elements into arrays: for `np.array`, and for results.

A value's `Schema` is worked out first, from all that it may be. Each array of numbers in the
schema, at the end of a *path* through its records, is then made on its own.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable, Iterator
from dataclasses import replace

from serrate.errors import Refusal
from serrate.ir.nodes import ONE, ZERO, Atom, Output, const
from serrate.ir.types import BOOL, I64, U8, U64, Scalar
from serrate.staged import lists, sequences, texts, times
from serrate.staged.compound import (
    Compound,
    Masked,
    Run,
    is_array,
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
from serrate.staged.records import Record, Records
from serrate.staged.schema import VALID, Path, Schema, records
from serrate.staged.stage import current
from serrate.staged.storage import Box, Columns, List, Object
from serrate.staged.tensor import Axis, Ragged, Tensor, size_of
from serrate.staged.values import DEAD, Num, Union, Value, as_num, is_number, number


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
    if isinstance(value, Union):
        raise Refusal(
            "The dtype of this array depends on the data, which cannot be compiled here.\n"
            "Give it one, as in `np.array(items, float)`."
        )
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
