"""`rowwise`: stages a function for one row inside a map, and makes columns of what it returns."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce

from serrate.errors import Refusal
from serrate.frontend import objects
from serrate.frontend.attempt import current_attempt
from serrate.frontend.natives import call
from serrate.ir.nodes import TRUE, ZERO, Atom, placeholder
from serrate.ir.types import BOOL, F64
from serrate.ops import OPS, complex_ops
from serrate.staged import convert, lists, texts
from serrate.staged.broadcasting import same_size
from serrate.staged.compound import Compound, is_array, keeping_masks, marked, mask_at
from serrate.staged.control import branch, check, choose, fail, narrow, split
from serrate.staged.convert import listed_array
from serrate.staged.lifting import stack_many
from serrate.staged.parts import PartsArray, leaves, of_parts, parts_in
from serrate.staged.records import Record
from serrate.staged.schema import Schema, is_record_class, records
from serrate.staged.stage import changed, current
from serrate.staged.storage import Box, Object
from serrate.staged.tensor import Memory, Tensor
from serrate.staged.values import Num, Value, cases_of, children, with_children

Assemble = Callable[[Iterator[Tensor]], Value]


def over_rows(function: Value, args: Sequence[Value], kwargs: dict[str, Value]) -> Value:
    s = current()
    args = [listed_array(arg) for arg in map(narrow, args)]
    args, shared = list(map(_in_reach, args)), {k: _shared(v) for k, v in kwargs.items()}
    arrays = [arg for arg in args if is_array(arg)]
    if not arrays:
        fail(TypeError, "a rowwise function needs an array among its positional arguments")
    count, *others = (x.axes[0] for x in arrays)
    for other in others:
        if not same_size(other, count):
            message = "one argument has {0} rows and another has {1}"
            check(s.prim("eq", other, count), ValueError, message, count, other)
    assembly: list[Assemble] = []

    def row(i: Atom) -> list[Value]:
        def run() -> Value:
            return call(function, *(_row(arg, i) for arg in args), **shared)

        with changed(s, row=s.row or i):
            flags: list[Atom] = [mask.row(i).atom for x in arrays if (mask := mask_at(x, 1))]
            result = branch(reduce(s.both, flags or [TRUE]), run, lambda: None)
            s.where = current_attempt().where = current_attempt().last_return or s.where
            columns: list[Value] = []
            assembly.append(_columns(result, columns))
            return columns

    made = stack_many(count, row, None, [True])
    if made is None:  # every row fails, so this is the result for no rows
        return Tensor(placeholder(F64.buffer), (ZERO,), is_serrate=True)
    return assembly[-1](iter(replace(tensor, is_serrate=True) for tensor in made))


def _in_reach(value: Value) -> Value:
    """Strings that the program made are gathered once, so that no row has to ask for them."""
    if isinstance(value, PartsArray):
        return texts.in_reach(value) if value.is_text else value
    if not isinstance(value, Compound):
        return value
    return with_children(value, [_in_reach(part) for part in children(value)])


def _row(value: Value, i: Atom) -> Value:
    """Row `i`, which is not null."""
    if not is_array(value):
        return value
    rows = keeping_masks(value, lambda depth: depth > 1)
    return marked(rows, is_serrate=False, memory=Memory("an input")).row(i)


def _shared(value: Value) -> Value:
    return marked(_in_reach(value), is_serrate=False) if is_array(value) else value


def _shapes(value: Value) -> list[tuple[type, tuple[Value, ...]] | None]:
    """The class and keys that a tuple or record may have. Each part becomes a column of its own."""
    if isinstance(value, tuple):
        return [(type(value), tuple(range(len(value))))]
    if isinstance(value, Object | Box) and is_record_class(value.cls):
        return [(value.cls, tuple(entries)) for entries in records(value)]
    return [None]


def _columns(value: Value, columns: list[Value]) -> Assemble:
    """Add the columns that one row's result needs. Returns how to make the whole result of them."""
    value = narrow(value)
    shapes = [shape for case in cases_of(value) if case is not None for shape in _shapes(case)]
    if any(type(case) is Record for case in cases_of(value)):  # so dicts are records here too
        shapes = []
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
    if any(each.dtype.kind == "c" for each in parts_in(value)):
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
    if any(leaf is None for leaf in leaves(value)):
        raise Refusal("A row cannot return None in place of a complex number.\nReturn NaN.")
    dtype = complex_ops.promoted(list(leaves(value)))
    type_ = complex_ops.part_type(dtype)
    parts = [
        _columns(split(partial(complex_ops.part, k=k, type_=type_), value), columns) for k in (0, 1)
    ]
    return lambda made: of_parts(dtype, [part(made) for part in parts])


def _column(value: Value, schema: Schema, columns: list[Value]) -> Assemble:
    paths = list(schema.paths())
    columns += [convert.column(value, schema, path) for path in paths]

    def assemble(made: Iterator[Tensor]) -> Value:
        found = {path: next(made) for path in paths}
        rows = found[paths[0]].axes[:1]
        return marked(convert.assembled(schema, found, rows), is_serrate=True)

    return assemble


def _part(value: Value, key: Value) -> Value:
    if value is None:
        return None
    return (
        value[key] if isinstance(value, tuple) else lists.fields_of(value, lambda f: f.entries[key])
    )
