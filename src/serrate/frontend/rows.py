"""`rowwise`: stages a function for one row inside a map, and makes columns of what it returns."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from serrate.errors import Refusal
from serrate.frontend import objects
from serrate.frontend.inputs import BadInput
from serrate.frontend.natives import call
from serrate.frontend.results import Nested
from serrate.ir.nodes import ZERO, Atom, placeholder
from serrate.ir.types import BOOL, F64
from serrate.ops import OPS, complex_ops
from serrate.staged import convert, lists
from serrate.staged.control import check, choose, fail, narrow, split
from serrate.staged.convert import Schema
from serrate.staged.lifting import same_size, stack_many
from serrate.staged.parts import Parts, leaves, of_parts, parts_in
from serrate.staged.stage import changed, current
from serrate.staged.storage import Box, Object
from serrate.staged.tensor import Memory, Tensor
from serrate.staged.values import Num, Value, cases_of

Assemble = Callable[[Iterator[Tensor]], Value]


def over_rows(function: Value, args: Sequence[Value], kwargs: dict[str, Value]) -> Value:
    s = current()
    args = [convert.array_like(arg) if lists.is_list(arg) else arg for arg in map(narrow, args)]
    for found in parts_in(*args, *kwargs.values()):
        if found.is_text:
            message = f"A row function cannot compute on an array that holds {found.dtype.name}. "
            raise BadInput(TypeError(message + "Use sr.strings to make numbers of it first."))
    firsts = [arg.values[0] if isinstance(arg, Parts) else arg for arg in args]
    tensors = [arg for arg in firsts if isinstance(arg, Tensor)]
    if not tensors:
        fail(TypeError, "a rowwise function needs an array among its positional arguments")
    count = tensors[0].length
    for other in tensors[1:]:
        if not same_size(other.length, count):
            check(
                s.prim("eq", other.length, count),
                ValueError,
                "one argument has {0} rows and another has {1}",
                count,
                other.length,
            )
    shared = {name: _as_numpy(value) for name, value in kwargs.items()}
    assembly: list[Assemble] = []

    def row(i: Atom) -> list[Value]:
        with changed(s, row=s.row or i):
            rows = [_row(arg, i) for arg in args]
            result = call(function, *rows, **shared)
            s.where = s.frontend.where = s.frontend.last_return or s.where
            columns: list[Value] = []
            assembly.append(_columns(result, columns))
            return columns

    made = stack_many(count, row, None, [True])
    if made is None:  # every row fails, so this is the result for no rows
        return Tensor(placeholder(F64.buffer), (ZERO,), is_serrate=True)
    return assembly[-1](iter(replace(tensor, is_serrate=True) for tensor in made))


def _row(value: Value, i: Atom) -> Value:
    if isinstance(value, Parts):
        return value.each(lambda part: _row(part, i))
    if not isinstance(value, Tensor):
        return value
    return replace(value, is_serrate=False, memory=Memory("an input")).row(i)


def _as_numpy(value: Value) -> Value:
    if isinstance(value, Parts):
        return value.each(_as_numpy)
    return (
        replace(value, is_serrate=False)
        if isinstance(value, Tensor) and not value.is_ragged
        else value
    )


def _shapes(value: Value) -> list[tuple[type, tuple[Value, ...]] | None]:
    """The class and keys that a tuple or record may have. Each part becomes a column of its own."""
    if isinstance(value, tuple):
        return [(type(value), tuple(range(len(value))))]
    if isinstance(value, Object | Box) and convert.is_record_class(value.cls):
        return [(value.cls, tuple(entries)) for entries in convert.records(value)]
    return [None]


def _columns(value: Value, columns: list[Value]) -> Assemble:
    """Add the columns that one row's result needs. Returns how to make the whole result of them."""
    value = narrow(value)
    shapes = [shape for case in cases_of(value) if case is not None for shape in _shapes(case)]
    if len({shape and (shape[0], frozenset(shape[1])) for shape in shapes}) > 1:
        raise Refusal(
            "Rows return tuples or records of different shapes.\n"
            "Return the same parts on every path, with None for one that is missing."
        )
    if shapes and shapes[0]:
        cls, keys = shapes[0]
        parts = [
            _columns(split(lambda case, key=key: _part(case, key), value), columns) for key in keys
        ]
        if issubclass(cls, tuple):
            return lambda made: tuple.__new__(cls, [part(made) for part in parts])
        return lambda made: objects.new_object(
            cls, {key: part(made) for key, part in zip(keys, parts)}
        )
    if any(lists.is_list(case) and case.cls is tuple for case in cases_of(value)):
        raise Refusal(
            "Each part of a tuple becomes a column, so its length cannot depend on the data.\n"
            "Return a list instead."
        )
    if parts_in(value):
        return _complex_columns(value, columns)
    schema = Schema().add(value, tuples_are_records=True)
    general, leaf = _column(value, schema, columns), schema.leaf()
    if not (leaf.computes_integers and leaf.dtype().is_float):
        return general
    # A float that only marks "nothing yet", such as infinity, must not round the integers.
    whole = _column(value, schema.without_floats(), columns)
    columns.append(Num(convert.holds_float(value), BOOL))

    def either(made: Iterator[Tensor]) -> Value:
        floats, integers = general(made), whole(made)
        return choose(OPS["any"](next(made)).atom, floats, integers)

    return either


def _complex_columns(value: Value, columns: list[Value]) -> Assemble:
    if any(leaf is None or getattr(leaf, "is_text", False) for leaf in leaves(value)):
        raise Refusal(
            "A row cannot return an array's strings, or None in place of a complex number.\n"
            "Return positions, or NaN."
        )
    dtype = complex_ops.promoted(list(leaves(value)))
    type_ = complex_ops.part_type(dtype)
    parts = [
        _columns(split(partial(complex_ops.part, k=k, type_=type_), value), columns) for k in (0, 1)
    ]
    return lambda made: of_parts(dtype, [part(made) for part in parts])


def _column(value: Value, schema: Schema, columns: list[Value]) -> Assemble:
    paths, leaf = list(schema.paths()), schema.leaf()
    columns += [convert.column(value, schema, path) for path in paths]
    if len(paths) == 1 and not leaf.labels and leaf.fields is None:
        return next
    return lambda made: Nested(Schema(item=schema, sizes={None}), tuple(next(made) for _ in paths))


def _part(value: Value, key: Value) -> Value:
    if value is None:
        return None
    return (
        value[key] if isinstance(value, tuple) else lists.fields_of(value, lambda f: f.entries[key])
    )
