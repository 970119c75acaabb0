"""Reads an array from outside that holds more than plain numbers.

A field of its records is read, and checked by the binder, only once the program asks for it.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from serrate.array import nodes
from serrate.array.pools import complex_parts, first_code
from serrate.ir.nodes import const
from serrate.ir.types import BOOL, I64, U8
from serrate.staged import texts
from serrate.staged.compound import Masked, Run, marked
from serrate.staged.parts import BYTES, STR, of_parts
from serrate.staged.records import Records
from serrate.staged.tensor import Axis, Memory, Tensor, as_length, size_of
from serrate.staged.values import Value

Path = tuple[str, ...]  # the name of an argument, and then of a field at each level

_NO_FLAGS = nodes.read_only(np.empty(0, bool))


class BadInput(Exception):
    """Carries the `TypeError` or `ValueError` for data that compiled code cannot take."""


@contextmanager
def blaming_input() -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        raise BadInput(error.with_traceback(None)) from None


def read_node(
    inputs: Any, node: nodes.Node, place: str, outer: tuple[Axis, ...], role: str, path: Path
) -> Value:
    """The staged array for a node, whose items lie under `outer` if it is a field."""
    found, hint = nodes.levels(node), "_".join(filter(str.isidentifier, path))
    place = inputs.let(place)
    levels = inputs.let(f"{inputs.name_of(nodes.levels)}({place})")
    later = inputs.let(f"{levels}.axes")
    axes = inputs.axes(node.length, f"{place}.length", found.axes, later, hint, outer)
    masks, is_untyped = [], isinstance(found.leaf, nodes.Untyped)
    for k, mask in enumerate(found.masks):
        inputs.require(f"{levels}.masks[{k}] is {'' if mask is None else 'not '}None")
        if mask is not None:
            valid = inputs.param(BOOL.buffer, f"{levels}.masks[{k}]", f"{hint}_valid")
            masks.append(Tensor(valid, axes[: max(len(outer), 1) + k]))
    if is_untyped and found.masks[-1] is None:  # there are no elements
        valid = inputs.param(BOOL.buffer, inputs.name_of(_NO_FLAGS), f"{hint}_valid")
        masks.append(Tensor(valid, axes))
    leaf = inputs.let(f"{levels}.leaf")
    inputs.require(f"type({leaf}) is {inputs.name_of(type(found.leaf))}")
    inputs.fields_read[path] = not isinstance(found.leaf, nodes.Record)
    if isinstance(found.leaf, nodes.Values):
        values = _numbers(inputs, found.leaf.data, inputs.let(f"{leaf}.data"), axes, hint)
    elif isinstance(found.leaf, nodes.Text):
        values = _strings(inputs, found.leaf, leaf, axes, hint)
    else:
        values = Records(
            InputRecords(inputs, found.leaf, leaf, axes, role, path), Run(axes, path=())
        )
    made = Masked(values, tuple(masks), is_untyped) if masks else values
    return marked(made, is_serrate=True, memory=Memory(role))


def _numbers(inputs: Any, data: np.ndarray, place: str, axes: tuple[Axis, ...], hint: str) -> Value:
    if data.dtype.kind not in "cmM":
        return Tensor(inputs.buffer(data, place, hint), axes)
    inputs.require(f"{place}.dtype == {inputs.name_of(data.dtype)}")
    if data.dtype.kind != "c":
        return of_parts(data.dtype, [Tensor(inputs.param(I64.buffer, place, hint), axes)])
    both = inputs.let(f"{inputs.name_of(complex_parts)}({place})")
    parts = [inputs.buffer(data.real, f"{both}[{k}]", hint + "_imag" * k) for k in (0, 1)]
    return of_parts(data.dtype, [Tensor(part, axes) for part in parts])


def _strings(inputs: Any, text: nodes.Text, place: str, axes: tuple[Axis, ...], hint: str) -> Value:
    inputs.require(f"{place}.is_str is {text.is_str}")
    first = const(first_code(inputs.carrier(place, f"{hint}_strings")))
    offsets = inputs.param(I64.buffer, f"{place}.offsets.array", f"{hint}_ends")
    data = inputs.param(U8.buffer, f"{place}.data", f"{hint}_bytes")
    with inputs.stage.outside_everything():
        count = as_length(size_of(axes))
        codes = texts.codes_from(first, count)
        pool = texts.pool_of(first, offsets, data, count, text.is_str)
        codes.frozen = True
        return of_parts(STR if text.is_str else BYTES, [Tensor(codes, (count,)).recut(axes)], pool)


class InputRecords:
    """The `Source` for the caller's records, or for elements that can only be moved."""

    def __init__(
        self,
        inputs: Any,
        node: nodes.Leaf,
        place: str,
        axes: tuple[Axis, ...],
        role: str,
        path: Path,
    ) -> None:
        self.inputs, self.place, self.axes, self.role, self.path = inputs, place, axes, role, path
        self.is_opaque = not isinstance(node, nodes.Record)
        self._fields = node.fields if isinstance(node, nodes.Record) else {}
        self._columns: dict[str, Value] = {}
        self._carriers: tuple[int, ...] = ()

    def names(self) -> tuple[str, ...]:
        names = tuple(self._fields)
        if not self.is_opaque:
            self.inputs.fields_read[self.path] = True  # leaving any out would show
            self.inputs.require(f"tuple({self.place}.fields) == {self.inputs.name_of(names)}")
        return names

    def has(self, name: str) -> bool:
        if name not in self._fields and not self.is_opaque:
            self.inputs.require(f"{self.inputs.name_of(name)} not in {self.place}.fields")
        elif name in self._fields and name not in self._columns:
            self.inputs.require(f"{self.inputs.name_of(name)} in {self.place}.fields")
            self.inputs.fields_read.setdefault((*self.path, name), False)
        return name in self._fields

    def column(self, name: str) -> Value:
        if name not in self._columns:
            with blaming_input():
                node = self._fields[name]
            place = f"{self.place}.fields[{self.inputs.name_of(name)}]"
            path = (*self.path, name)
            self._columns[name] = read_node(self.inputs, node, place, self.axes, self.role, path)
        return self._columns[name]

    def carriers(self) -> tuple[int, ...]:
        self.inputs.fields_read[self.path] = True
        self._carriers = self._carriers or (self.inputs.carrier(self.place, "records"),)
        return self._carriers
