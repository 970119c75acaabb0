"""Makes Python objects of the words that machine code returns. No buffer is copied."""

from __future__ import annotations

import itertools
import struct
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from serrate.array import Array, Layout, Offsets, nodes, nulls, select
from serrate.array.core import wrap, wrap_item
from serrate.array.fields import deferred
from serrate.array.joining import joined
from serrate.array.pools import Pools
from serrate.backend.emit.entry import result_words
from serrate.frontend.inputs import items_under
from serrate.frontend.results import Assembled, Listed
from serrate.ir.nodes import ZERO, Atom, Const, element
from serrate.ir.types import I64, Buffer, Scalar
from serrate.runtime.support import viewer
from serrate.staged.compound import Compound, is_untyped, mask_at, unmasked
from serrate.staged.compound import Run as Places
from serrate.staged.parts import Parts
from serrate.staged.records import Record
from serrate.staged.tensor import Axis, Ragged, Tensor
from serrate.staged.values import Num, Union, Value, contents


def borrowed(address: int, dtype: np.dtype[Any], count: int, owner: object = None) -> np.ndarray:
    """A read-only array on this memory, which keeps `owner` alive."""
    return viewer()(address, dtype, count, owner) if count else np.zeros(0, dtype)


class Outcome:
    """One finished call. `words` is what the entry returned, as `backend/emit/entry.py` says.

    `args` are the numbers and buffers that the code took; `inputs` are what the user passed.
    """

    __slots__ = ("_pools", "args", "inputs", "words")

    def __init__(
        self,
        words: Any,
        args: Sequence[Any],
        inputs: Sequence[Any] = (),
        pools: Pools | None = None,
    ) -> None:
        self.words, self.args, self.inputs, self._pools = words, args, inputs, pools

    def own_offsets(self, ends: object, rows: int) -> Offsets | None:
        """An input's offsets with this array, as when the result keeps its row lengths."""
        for given in self.inputs:
            # Only an array of real numbers has a layout.
            if type(given) is Array and (layout := given.__dict__.get("layout")):
                for axis in layout[1]:
                    if type(axis) is Offsets and axis.array is ends and axis.rows == rows:
                        return axis
        return None

    def array(self, word: int, dtype: np.dtype[Any], count: int) -> np.ndarray:
        address, owner = self.words[word], self.words[word + 1]
        if address is not None:
            return viewer()(address, dtype, count, owner) if count else np.zeros(0, dtype)
        if owner.shape == (count,) and not owner.flags.writeable:
            return owner  # type: ignore[no-any-return]
        return nodes.read_only(owner.reshape(-1)[:count])

    def pools(self) -> Pools:
        """The call's strings and records. With no host call, they are the arguments' own."""
        self._pools = self._pools or Pools(self.args)
        return self._pools


def from_word(word: int, type_: Scalar) -> Any:
    if type_.is_float:
        return struct.unpack("d", struct.pack("q", word))[0]
    return bool(word) if type_.kind == "b" else word % (1 << 64) if type_.kind == "u" else word


_new = tuple.__new__  # quicker than a named tuple's own
Maker = Callable[[Outcome], Any]
NodeMaker = Callable[[Outcome, int], nodes.Node]  # given how many items it has


class Results:
    """How to read one program's results. `make(outcome)` gives what the function returns."""

    def __init__(self, value: Value, atoms: Sequence[Atom]) -> None:
        self.words: dict[Atom, int] = dict(zip(atoms, result_words(atoms)))
        self.make = self._maker(value)

    def _number(self, atom: Atom) -> Maker:
        if isinstance(atom, Const):
            return lambda _: atom.value
        word = self.words[atom]
        return lambda o: o.words[word]

    def _buffer(self, atom: Atom) -> Callable[[Outcome, int], np.ndarray]:
        dtype = element(atom).numpy
        if isinstance(atom, Const):
            return lambda _, count: np.zeros(count, dtype)
        word = self.words[atom]
        return lambda o, count: o.array(word, dtype, count)

    def _maker(self, value: Value) -> Maker:
        if isinstance(value, Num):
            read, kind = self._number(value.atom), value.type.numpy.type
            return read if value.is_python else lambda o: kind(read(o))
        if isinstance(value, Tensor):
            return self._array(value)
        if isinstance(value, Union):
            cases = [(self._number(g), self._maker(c)) for g, c in zip(value.guards, value.cases)]
            return lambda o: next(make for guard, make in cases if guard(o))(o)
        if isinstance(value, Compound):
            length, node = self._number(value.length()), self._node(value, 1)
            return lambda o: wrap(node(o, length(o)))
        if isinstance(value, Record):
            return self._record(value)
        if isinstance(value, Parts):
            numbers = [self._maker(part) for part in value.values]
            return lambda o: o.pools().element(value.dtype, [each(o) for each in numbers])
        if isinstance(value, Listed):
            return self._items(value)
        if isinstance(value, Assembled):
            parts = [self._maker(part) for part in value.values]
            return lambda o: value.make(*[part(o) for part in parts])
        if isinstance(value, tuple):
            parts = [self._maker(part) for part in value]
            return lambda o: tuple.__new__(type(value), [part(o) for part in parts])
        return lambda _: value

    def _array(self, tensor: Tensor) -> Maker:
        """A column and plain rows are read in one step, which is much of a small call's time."""
        layout, (length, *inner) = self._layout(tensor), tensor.axes
        is_rows = len(inner) == 1 and isinstance(inner[0], Ragged) and inner[0].first is ZERO
        parts = [length, tensor.buffer, *(axis.offsets for axis in inner if is_rows)]  # type: ignore[union-attr]
        if (inner and not is_rows) or any(isinstance(part, Const) for part in parts):
            return lambda o: Array.from_layout(layout(o))
        (rows, values, *ends), dtype = map(self.words.__getitem__, parts), tensor.dtype.numpy  # type: ignore[arg-type]

        from_layout, view = Array.from_layout, viewer()

        def read(o: Outcome) -> Array:
            words = o.words
            count = total = words[rows]
            axes: tuple[Offsets, ...] = ()
            if is_rows:
                own = o.own_offsets(words[ends[0] + 1], count)
                axes = (own or Offsets(o.array(ends[0], I64.numpy, count + 1)),)
                total = axes[0].total
            if total and (address := words[values]):
                flat = view(address, dtype, total, words[values + 1])
            else:
                flat = o.array(values, dtype, total)
            return from_layout(_new(Layout, (count, axes, flat)))

        return read

    def _items(self, value: Listed) -> Maker:
        """Each item is read as if it were the outcome of a call of its own."""
        item, length = Results(value.item, value.names), self._number(value.length)
        layouts = [self._layout(column) for column in value.columns]
        has_parts = any(isinstance(each, Parts | Record) for each in contents(value.item))

        def items(o: Outcome) -> Any:
            count, columns = length(o), [layout(o) for layout in layouts]
            words: list[Any] = []
            for name, (_, axes, values) in zip(value.names, columns):
                if isinstance(name.type, Buffer):
                    assert isinstance(axes[0], Offsets)
                    addresses = values.ctypes.data + values.itemsize * axes[0].array[:-1]
                    words += [addresses.tolist(), itertools.repeat(columns)]
                else:
                    words.append(values.tolist())
            pools, rows = o.pools() if has_parts else None, zip(*words) if words else [()] * count
            outcomes = (Outcome(row, columns, (), pools) for row in rows)
            return value.cls(map(item.make, outcomes))

        return items

    def _record(self, value: Record) -> Maker:
        assert isinstance(value.places, Places)
        place, source = self._number(value.places.start), _source(value)
        own = {name: self._maker(field) for name, field in value.own.items()}

        def record(o: Outcome) -> Any:
            given = wrap_item(select.item(source(o), place(o))) if source else {}
            return given | {name: make(o) for name, make in own.items()} if own else given

        return record

    def _axes(self, axes: Sequence[Axis]) -> Callable[[Outcome, int], tuple[list[Any], int]]:
        """Given how many items have these axes, it gives the real ones and the elements' count."""
        readers = [
            (self._number(axis.first), self._buffer(axis.offsets))
            if isinstance(axis, Ragged)
            else (self._number(axis), None)
            for axis in axes
        ]

        def read(o: Outcome, count: int) -> tuple[list[Any], int]:
            found: list[int | Offsets] = []
            for number, buffer in readers:
                if buffer is None:
                    found.append(size := number(o))
                    count *= size
                    continue
                first = number(o)
                ends = buffer(o, first + count + 1)
                ends = ends[first:] - ends[first] if first else ends
                offsets = o.own_offsets(ends, count) or Offsets(ends)
                found.append(offsets)
                count = offsets.total
            return found, count

        return read

    def _layout(self, tensor: Tensor) -> Callable[[Outcome], Layout]:
        length, values = self._number(tensor.length), self._buffer(tensor.buffer)
        inner = self._axes(tensor.axes[1:])

        def layout(o: Outcome) -> Layout:
            axes, count = inner(o, rows := length(o))
            return Layout(rows, tuple(axes), values(o, count))

        return layout

    def _node(self, x: Value, depth: int) -> NodeMaker:
        """The items `depth` levels down in an array."""
        inner, leaf = self._axes(x.axes[depth:]), self._leaf(x)
        masks = [mask_at(x, k) for k in range(depth, x.ndim + 1)]
        flags = [self._buffer(mask.buffer) if mask else None for mask in masks]

        def node(o: Outcome, length: int) -> nodes.Node:
            axes, count = inner(o, length)
            counts = itertools.accumulate(axes, items_under, initial=length)
            valid = [read(o, n) if read else None for read, n in zip(flags, counts)]
            return nulls.assemble(length, axes, valid, leaf(o, count))

        return node

    def _leaf(self, x: Value) -> NodeMaker:
        kind, x = nodes.Untyped if is_untyped(x) else nodes.Values, unmasked(x)
        if isinstance(x, Tensor):
            values = self._buffer(x.buffer)
            return lambda o, count: kind(values(o, count))
        if isinstance(x, Parts):
            parts = [self._buffer(part.buffer) for part in x.values]
            return lambda o, count: o.pools().leaf(x.dtype, [part(o, count) for part in parts])
        own = {name: self._node(field, x.ndim) for name, field in x.own.items()}
        given = x.source and self._placed(x)

        def records(o: Outcome, count: int) -> nodes.Node:
            fields = {name: make(o, count) for name, make in own.items()}
            return _with_fields(given(o, count), fields) if given else nodes.Record(count, fields)

        return records

    def _placed(self, x: Record) -> NodeMaker:
        """Records at their places in the source. No field is copied until it is read."""
        source = _source(x)
        assert source is not None
        if isinstance(x.places, Places):
            start = self._number(x.places.start)
            return lambda o, count: select.between(source(o), start(o), start(o) + count)
        read = self._buffer(x.places.buffer)

        def taken(o: Outcome, count: int) -> nodes.Node:
            places = read(o, count)
            if not count or places.min() >= 0:
                return select.take(source(o), places)
            return nulls.among_nulls(select.take(source(o), places[places >= 0]), places >= 0)

        return taken


def _source(x: Record) -> Callable[[Outcome], nodes.Node] | None:
    if x.source is None:
        return None
    numbers = x.source.carriers()
    return lambda o: joined([o.pools().carried[number] for number in numbers])


def _with_fields(given: nodes.Node, own: dict[str, nodes.Node]) -> nodes.Node:
    if not own:
        return given
    records = nodes.unmasked(given)
    assert isinstance(records, nodes.Record)

    def make(name: str, start: int, stop: int) -> nodes.Node:
        if name in own:
            return select.between(own[name], start, stop)
        return select.field_between(records, name, start, stop)

    return deferred(records.length, [*records.fields, *own], make, records)
