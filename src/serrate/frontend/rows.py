"""`rowwise`: stages a function for one row inside a map, and makes columns of what it returns."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from serrate.errors import Refusal
from serrate.frontend import objects
from serrate.frontend.natives import call
from serrate.frontend.results import Nested
from serrate.ir.nodes import ZERO, Atom, placeholder
from serrate.ir.types import BOOL, F64
from serrate.ops import OPS
from serrate.staged import convert, lists
from serrate.staged.control import check, choose, fail, narrow, split
from serrate.staged.convert import Schema
from serrate.staged.lifting import same_size, stack_many
from serrate.staged.stage import changed, current
from serrate.staged.storage import Box, Object
from serrate.staged.tensor import Memory, Tensor
from serrate.staged.values import Num, Value, cases_of

Assemble = Callable[[Iterator[Tensor]], Value]


def over_rows(function: Value, args: Sequence[Value], kwargs: dict[str, Value]) -> Value:
    s = current()
    args = [convert.array_like(arg) if lists.is_list(arg) else arg for arg in map(narrow, args)]
    tensors = [arg for arg in args if isinstance(arg, Tensor)]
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
            rows = [_input(arg).row(i) if isinstance(arg, Tensor) else arg for arg in args]
            result = call(function, *rows, **shared)
            s.where = s.frontend.where = s.frontend.last_return or s.where
            columns: list[Value] = []
            assembly.append(_columns(result, columns))
            return columns

    made = stack_many(count, row, None, [True])
    if made is None:  # every row fails, so this is the result for no rows
        return Tensor(placeholder(F64.buffer), (ZERO,), is_serrate=True)
    return assembly[-1](iter(replace(tensor, is_serrate=True) for tensor in made))


def _input(tensor: Tensor) -> Tensor:
    return replace(tensor, is_serrate=False, memory=Memory("an input"))


def _as_numpy(value: Value) -> Value:
    return (
        replace(value, is_serrate=False)
        if isinstance(value, Tensor) and not value.is_ragged
        else value
    )


def _parts(value: Value) -> tuple[type, tuple[Value, ...]] | None:
    """The class and keys of a tuple or record, each part of which becomes a column of its own."""
    if isinstance(value, tuple):
        return type(value), tuple(range(len(value)))
    if isinstance(value, Object | Box) and convert.is_record_class(value.cls):
        return value.cls, lists.fields_of(value, lambda fields: tuple(fields.entries))
    return None


def _columns(value: Value, columns: list[Value]) -> Assemble:
    """Add the columns that one row's result needs. Returns how to make the whole result of them."""
    value = narrow(value)
    shapes = {_parts(case) for case in cases_of(value) if case is not None}
    if shapes - {None} and len(shapes) > 1:
        raise Refusal(
            "Rows return tuples or records of different shapes.\n"
            "Return the same parts on every path, with None for one that is missing."
        )
    if shapes - {None}:
        cls, keys = shapes.pop()  # type: ignore[misc]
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
