"""Stages a call of a user's op: promotes and binds the arguments, then lifts the body."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from serrate.errors import Refusal
from serrate.frontend.attempt import current_attempt
from serrate.frontend.custom_rules import with_rule
from serrate.frontend.natives import Native, call
from serrate.frontend.outside import Outside
from serrate.frontend.rows import over_rows
from serrate.ir.nodes import TRUE, Atom, const
from serrate.ir.types import Scalar
from serrate.opdef import Arg, Attr, OpDef
from serrate.opdef.binding import Operand, bind, by_name
from serrate.opdef.parts import TensorValue
from serrate.ops.checking import (
    Described,
    check_dense,
    is_mixed_list,
    known_items,
    promoted,
    staged_errors,
    stand_in,
)
from serrate.ops.null_rows import on_present_elements
from serrate.ops.registry import as_serrate, scalar_type
from serrate.staged import lists, sequences
from serrate.staged.broadcasting import elementwise
from serrate.staged.compound import Masked, is_array, masks_of, unmasked
from serrate.staged.control import check, fail, split
from serrate.staged.convert import array_like, cast, dense_array, holds_float
from serrate.staged.differentiating import is_differentiating
from serrate.staged.lifting import copied
from serrate.staged.numbers import operand, static, type_name
from serrate.staged.parts import has_compound
from serrate.staged.schema import Schema
from serrate.staged.stage import current
from serrate.staged.tensor import Memory, Tensor
from serrate.staged.values import Composite, Num, Ref, Value, as_num, is_number, number

_WIDTH = {"b": 0, "i": 1, "u": 1, "f": 2}  # a result is never converted to a narrower kind


@dataclass(frozen=True)
class Declaration:
    definition: OpDef
    per: str  # "element", "row" or "array"
    ragged: tuple[str, ...]
    positional: tuple[str, ...]  # the body's parameters that take no keyword
    keywords: tuple[str, ...]


def stage(
    declared: Declaration, body: Value, args: Sequence[Value], kwargs: dict[str, Value]
) -> Value:
    """`body` is a function, or a pair of one and its gradient rule."""

    def one(*values: Value) -> Value:
        with staged_errors():
            given = by_name(
                declared.definition, values[: len(args)], dict(zip(kwargs, values[len(args) :]))
            )
        singles = [arg.name for arg in declared.definition.inputs if not arg.is_sequence]
        mixed = [name for name in singles if is_mixed_list(given[name])]

        def run(*arrays: Value) -> Value:
            return as_serrate(_Call(declared, body, given | dict(zip(mixed, arrays))).lifted())

        return split(run, *(array_like(given[name]) for name in mixed))

    return split(one, *args, *kwargs.values())


class _Call:
    """The arrays and numbers of all inputs are kept in one flat list, `items`."""

    def __init__(self, declared: Declaration, body: Value, given: dict[str, Value]) -> None:
        self.declared, self.op = declared, declared.definition
        self.body, self.rule = body if isinstance(body, tuple) else (body, None)
        self.owners: list[Arg] = []
        self.items: list[Value] = []
        for arg in self.op.inputs:
            items = self._items(arg, given[arg.name])
            self.owners += [arg] * len(items)
            self.items += items
        masks = [masks_of(item) for item in self.items]
        self.items = [unmasked(item) for item in self.items]
        self.passed = {attr.name: given.get(attr.name) for attr in self.op.passed_attrs}
        plain = {attr.name: _plain(attr, self.passed[attr.name]) for attr in self.op.passed_attrs}
        with staged_errors():
            for arg, item in zip(self.owners, self.items):
                check_dense(self.op, arg, declared.ragged, [item])
            self.attrs = bind(self.op, self._by_input(self._promoted()) | plain)
        converted = map(self._converted, self.owners, self.items)
        self.items = [Masked(item, own) if own else item for item, own in zip(converted, masks)]

    # ---- Arguments ----

    def _items(self, arg: Arg, value: Value) -> list[Value]:
        items = known_items(value) if arg.is_sequence else [value]
        if items is None and lists.is_list(value):
            raise Refusal(f"`{arg.name}` must be a list of a known length.\nWrite its items out.")
        if items is None:
            fail(TypeError, f"{self.op.name}: `{arg.name}` must be a list, not {type_name(value)}")
        for item in map(unmasked, items):
            if isinstance(item, str | bytes) or has_compound(item):
                fault = "must hold bools, integers or floats, not strings or other elements"
                fail(TypeError, f"{self.op.name}: `{arg.name}` {fault}")
            if stand_in(item) is None and not sequences.is_sequence(item):
                fault = f"must be an array or a scalar, not {type_name(item)}"
                fail(TypeError, f"{self.op.name}: `{arg.name}` {fault}")
        return [
            item if stand_in(unmasked(item)) is not None else array_like(item) for item in items
        ]

    def _by_input(self, items: Sequence[Any]) -> dict[str, Any]:
        found = {}
        for arg in self.op.inputs:
            own = tuple(item for owner, item in zip(self.owners, items) if owner is arg)
            found[arg.name] = own if arg.is_sequence else own[0]
        return found

    def _promoted(self) -> list[Any]:
        """What binding sees. A Ref keeps its dtype, as it is written in place."""
        seen = [stand_in(item) for item in self.items]
        for name in {arg.type_attr for arg in self.owners} - {""}:
            group = [k for k, arg in enumerate(self.owners) if arg.type_attr == name]
            arrays = [k for k in group if isinstance(seen[k], Operand)]
            dtype = promoted([seen[k] for k in group])
            for k in arrays:
                seen[k] = seen[k] if self.owners[k].is_ref else Operand(dtype)
        return seen

    def _converted(self, arg: Arg, item: Value) -> Value:
        dtype = arg.type or self.attrs.get(arg.type_attr)
        if arg.is_ref:
            return item
        if not isinstance(item, Tensor):
            return number(operand(item, scalar_type(dtype) if dtype else as_num(item).type))
        if dtype and item.dtype is not scalar_type(dtype):
            item = cast(item, scalar_type(dtype))
        return replace(item, is_serrate=False, memory=Memory("an input that is not a Ref"))

    def _attr(self, attr: Attr) -> Value:
        """An attr as the body sees it."""
        value = self.attrs[attr.name]
        if attr.kind in ("tensor", "func") and self.passed.get(attr.name) is not None:
            return self.passed[attr.name]

        def one(item: Any) -> Value:
            if attr.kind == "type":
                return scalar_type(item).numpy.type
            if attr.kind == "func":
                fail(TypeError, f"{self.op.name}: `{attr.name}` must be given a function")
            if isinstance(item, TensorValue):
                values = np.array(item.values(), item.dtype).reshape(item.shape)
                return current_attempt().inputs.constant(values[()])
            return item

        return tuple(map(one, value)) if attr.is_list else one(value)

    # ---- The body ----

    def _run(self, items: Sequence[Value]) -> tuple[Value, ...]:
        """The body's results for these items, flat, and each in the dtype that is declared."""

        def results(items: Sequence[Value]) -> tuple[Value, ...]:
            return tuple(split(self._outputs, self._call(self.body, items)))

        if self.rule is None or not is_differentiating():
            return results(items)
        return with_rule(self.op.name, items, results, self._gradients)

    def _call(self, function: Value, items: Sequence[Value], *first: Value) -> Value:
        inputs = self._by_input(items)

        def argument(name: str) -> Value:
            return inputs[name] if name in inputs else self._attr(self.op.attr(name))

        keywords = {name: argument(name) for name in self.declared.keywords}
        return call(function, *first, *map(argument, self.declared.positional), **keywords)

    def _gradients(self, items: Sequence[Value], cotangents: Sequence[Value]) -> list[Value]:
        """What the rule gives for each item."""
        result, inputs = self._call(self.rule, items, self._by_output(cotangents)), self.op.inputs
        parts = [result] if len(inputs) == 1 else self._parts(result, len(inputs), "the gradients")
        found: list[Value] = []
        for arg, part in zip(inputs, parts):
            count = self.owners.count(arg)
            is_listed = arg.is_sequence and part is not None
            found += self._parts(part, count, f"`{arg.name}`") if is_listed else [part] * count
        return found

    def _dtypes(self, arg: Arg) -> Sequence[str]:
        if arg.type_list_attr:
            return tuple(self.attrs[arg.type_list_attr])
        count: int = self.attrs.get(arg.number_attr, 1)
        return [arg.type or self.attrs[arg.type_attr]] * count

    def _outputs(self, result: Value) -> tuple[Value, ...]:
        outputs, found = self.op.outputs, []
        if not outputs:
            return ()
        parts = [result] if len(outputs) == 1 else self._parts(result, len(outputs), "its outputs")
        for arg, part in zip(outputs, parts):
            dtypes = self._dtypes(arg)
            items = self._parts(part, len(dtypes), f"`{arg.name}`") if arg.is_sequence else [part]
            for item, type_ in zip(items, map(scalar_type, dtypes)):
                found.append(split(lambda x, a=arg, t=type_: self._output(a, t, x), item))
        return tuple(found)

    def _parts(self, value: Value, count: int, what: str) -> Sequence[Value]:
        if (items := known_items(value)) is None or len(items) != count:
            fail(TypeError, f"{self.op.name}: the body must return a tuple of {count} for {what}")
        return items

    def _output(self, arg: Arg, type_: Scalar, value: Value) -> Value:
        if isinstance(value, Masked):
            return replace(value, values=self._output(arg, type_, value.values))
        is_listed = isinstance(value, tuple) or lists.is_list(value)
        if is_listed and self.declared.per != "element":
            self._check_items(arg, type_, value)
            return dense_array(value, type_)
        if not (is_number(value) or (isinstance(value, Tensor) and self.declared.per != "element")):
            fail(TypeError, f"{self.op.name}: the body gave a {type_name(value)} for `{arg.name}`")
        given = value.dtype if isinstance(value, Tensor) else as_num(value).type
        self._check_kind(arg, type_, given)
        if isinstance(value, Tensor):
            return self._unshared(arg, value) if given is type_ else cast(value, type_)
        return number(operand(value, type_))

    def _unshared(self, arg: Arg, output: Tensor) -> Tensor:
        """An output is a value of its own, which a later write to an input does not change."""
        memory = output.memory.root()
        refs = [item.memory.root() for item in self.items if isinstance(item, Tensor)]
        return copied(output) if not arg.is_ref and (memory.shared or memory in refs) else output

    def _check_kind(self, arg: Arg, type_: Scalar, given: Scalar, is_given: Atom = TRUE) -> None:
        if _WIDTH[given.kind] > _WIDTH[type_.kind]:
            fault = f"is declared {type_.numpy}, but the body gave {given.numpy}"
            check(current().negate(is_given), TypeError, f"{self.op.name}: `{arg.name}` {fault}")

    def _check_items(self, arg: Arg, type_: Scalar, items: Value) -> None:
        """A list that could hold both integers and floats is at fault only if it holds a float."""
        leaf = Schema().add(items).leaf()
        whole = leaf.without_floats()
        if whole.kinds != leaf.kinds and not type_.is_float:
            self._check_kind(arg, type_, leaf.dtype(weak=False), holds_float(items))
        if whole.kinds and type_.kind == "b":
            self._check_kind(arg, type_, whole.dtype(weak=False))

    # ---- Lifting ----

    def lifted(self) -> Value:
        places = [k for k, arg in enumerate(self.owners) if arg.name in self.declared.ragged]

        def run(*parts: Value) -> tuple[Value, ...]:
            replaced = dict(zip(places, parts))
            return self._run([replaced.get(k, item) for k, item in enumerate(self.items)])

        def each_element(*arrays: Value) -> tuple[Value, ...]:
            # Fusion makes one loop of these, and shares what the outputs have in common.
            outputs = range(sum(counts))
            return tuple(elementwise(lambda *x, k=k: run(*x)[k], *arrays) for k in outputs)

        operands = [self.items[k] for k in places]
        counts = [len(self._dtypes(arg)) for arg in self.op.outputs]
        flat: Value
        if self.declared.per == "element":
            flat = on_present_elements(each_element, *operands)
        else:
            flat = _by_rows(run, operands) if self.declared.per == "row" else run(*operands)
        # Where every row fails, `over_rows` gives one array of no rows, whatever was asked for.
        return self._by_output(flat if isinstance(flat, tuple | list) else [flat] * sum(counts))

    def _by_output(self, flat: Sequence[Value]) -> Value:
        left = iter(flat)
        results = tuple(
            tuple(next(left) for _ in self._dtypes(arg)) if arg.is_sequence else next(left)
            for arg in self.op.outputs
        )
        return results[0] if len(results) == 1 else results or None


def _by_rows(run: Callable[..., Value], operands: Sequence[Value]) -> Value:
    """Take off the leading axis of every array, until the deepest is a row."""
    if all(x.ndim == 1 for x in operands if is_array(x)):
        return run(*operands)
    return over_rows(Native(lambda *rows: _by_rows(run, rows)), operands, {})


def _plain(attr: Attr, value: Value) -> Any:
    """A passed attr as plain Python. If it is a number, a new value means new code."""
    if value is None:
        return None
    if attr.kind in ("tensor", "func") and not attr.is_list:
        if attr.kind == "tensor":
            return stand_in(array_like(value))
        is_data = isinstance(value, Tensor | tuple | Ref) or stand_in(value) is not None
        return Described(value) if is_data else len
    if isinstance(value, tuple) or lists.is_list(value):
        count = static(Num(sequences.length(value), int), f"The length of `{attr.name}`")
        item = attr._replace(is_list=False)
        return tuple(_plain(item, sequences.item(value, const(k))) for k in range(count))
    if isinstance(value, Composite | Ref | Outside):
        return Described(value)
    return static(value, f"The attr `{attr.name}`")
