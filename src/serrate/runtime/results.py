"""Makes Python objects of the words that machine code returns. No buffer is copied."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from serrate.array import Array, Layout, Offsets
from serrate.backend.native.layout import HEADER_BYTES, Header, Run
from serrate.frontend.results import Assembled, Listed, Nested
from serrate.ir.nodes import Atom, Const, element
from serrate.ir.types import Buffer, Scalar
from serrate.runtime.nested import assemble
from serrate.staged.parts import Parts, PartsArray
from serrate.staged.pools import Pools
from serrate.staged.tensor import Ragged, Tensor
from serrate.staged.values import Num, Union, Value, contents


class Block:
    """Memory from the pool. It goes back when the last array on it is gone."""

    __slots__ = ("address", "release")

    def __init__(self, address: int, release: Callable[[int], None]) -> None:
        self.address, self.release = address, release

    def __del__(self) -> None:
        self.release(self.address)

    def holds(self, address: int) -> bool:
        size = ctypes.c_int64.from_address(self.address + 8 * Header.BYTES).value
        return 0 <= address - self.address < size - HEADER_BYTES


class _View:
    __slots__ = ("__array_interface__", "owner")
    __array_interface__: dict[str, Any]
    owner: object


def borrowed(address: int, dtype: np.dtype[Any], count: int, owner: object = None) -> np.ndarray:
    """A read-only array on this memory, which keeps `owner` alive."""
    if not count:
        return np.zeros(0, dtype)
    view = _View()
    view.owner = owner
    view.__array_interface__ = {
        "data": (address, True),
        "shape": (count,),
        "typestr": dtype.str,
        "version": 3,
    }
    return np.asarray(view)


class Outcome:
    """One finished call: its words, its arguments, and the blocks that it handed over.

    `args` are the numbers and buffers that the code took; `inputs` are what the user passed.
    """

    __slots__ = ("_pools", "args", "blocks", "inputs", "words")

    def __init__(
        self,
        words: Any,
        args: Sequence[Any],
        blocks: dict[int, Block],
        inputs: Sequence[Any] = (),
        pools: Pools | None = None,
    ) -> None:
        self.words, self.args, self.blocks, self.inputs = words, args, blocks, inputs
        self._pools = pools

    def offsets(self, ends: np.ndarray) -> Offsets:
        """The offsets with this array: an input's own, if the result keeps its row lengths."""
        for given in self.inputs:
            # Only an array of real numbers has a layout.
            if isinstance(given, Array) and (layout := given.__dict__.get("layout")):
                for axis in layout.axes:
                    if isinstance(axis, Offsets) and axis.array is ends:
                        return axis
        return Offsets(ends)

    def array(self, word: int, dtype: np.dtype[Any], count: int) -> np.ndarray:
        address, owner = self.words[word], self.words[word + 1]
        if owner < 0:
            given: np.ndarray = self.args[-1 - owner]
            if given.shape == (count,) and not given.flags.writeable:
                return given
            return _read_only(given.reshape(-1)[:count])
        return borrowed(address, dtype, count, self.blocks.get(word) or self._lender(address))

    def pools(self) -> Pools:
        """The call's strings. With no host call, they are just those of the arguments."""
        self._pools = self._pools or Pools(self.args)
        return self._pools

    def _lender(self, address: int) -> object:
        """What keeps alive a result with no block of its own: another's block, or the arguments."""
        return next((block for block in self.blocks.values() if block.holds(address)), self.args)


def _read_only(view: np.ndarray) -> np.ndarray:
    view.flags.writeable = False
    return view


def from_word(word: int, type_: Scalar) -> Any:
    if type_.is_float:
        return struct.unpack("d", struct.pack("q", word))[0]
    return bool(word) if type_.kind == "b" else word % (1 << 64) if type_.kind == "u" else word


Maker = Callable[[Outcome], Any]


class Results:
    """How to read one program's results. `make(outcome)` gives what the function returns."""

    def __init__(self, value: Value, atoms: Sequence[Atom]) -> None:
        self.words: dict[Atom, int] = {}
        self.size = int(Run.RESULTS)
        for atom in atoms:
            self.words[atom] = self.size
            self.size += 1 + isinstance(atom.type, Buffer)
        self.buffers = [word for atom, word in self.words.items() if isinstance(atom.type, Buffer)]
        self.make = self._maker(value)

    def _number(self, atom: Atom) -> Maker:
        if isinstance(atom, Const):
            return lambda _: atom.value
        word, type_ = self.words[atom], element(atom)
        if type_.kind == "i":
            return lambda o: o.words[word]
        return lambda o: from_word(o.words[word], type_)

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
            layout = self._layout(value)
            return lambda o: Array.from_layout(layout(o))
        if isinstance(value, Union):
            cases = [(self._number(g), self._maker(c)) for g, c in zip(value.guards, value.cases)]
            return lambda o: next(make for guard, make in cases if guard(o))(o)
        if isinstance(value, PartsArray):
            columns = [self._layout(part) for part in value.values]
            return lambda o: o.pools().put_together(value.dtype, [each(o) for each in columns])
        if isinstance(value, Parts):
            numbers = [self._maker(part) for part in value.values]
            return lambda o: o.pools().element(value.dtype, [each(o) for each in numbers])
        if isinstance(value, Nested):
            layouts = [self._layout(tensor) for tensor in value.tensors]
            return lambda o: assemble(value, [layout(o) for layout in layouts])
        if isinstance(value, Listed):
            return self._items(value)
        if isinstance(value, Assembled):
            parts = [self._maker(part) for part in value.values]
            return lambda o: value.make(*[part(o) for part in parts])
        if isinstance(value, tuple):
            parts = [self._maker(part) for part in value]
            return lambda o: tuple.__new__(type(value), [part(o) for part in parts])
        return lambda _: value

    def _items(self, value: Listed) -> Maker:
        """Each item is read as if it were the outcome of a call of its own."""
        item, length = Results(value.item, value.names), self._number(value.length)
        layouts = [self._layout(column) for column in value.columns]
        has_parts = any(isinstance(each, Parts) for each in contents(value.item))

        def items(o: Outcome) -> Any:
            count, columns = length(o), [layout(o) for layout in layouts]
            words = np.zeros((count, item.size), np.int64)
            for name, (_, axes, values) in zip(value.names, columns):
                if isinstance(name.type, Buffer):
                    assert isinstance(axes[0], Offsets)
                    values = values.ctypes.data + values.itemsize * axes[0].array[:-1]
                elif name.type.is_float:
                    values = values.astype(np.float64).view(np.int64)
                words[:, item.words[name]] = values
            pools = o.pools() if has_parts else None
            outcomes = (Outcome(row, columns, {}, (), pools) for row in words.tolist())
            return value.cls(map(item.make, outcomes))

        return items

    def _layout(self, tensor: Tensor) -> Callable[[Outcome], Layout]:
        length, values = self._number(tensor.length), self._buffer(tensor.buffer)
        readers = [
            (self._number(axis.first), self._buffer(axis.offsets))
            if isinstance(axis, Ragged)
            else (self._number(axis), None)
            for axis in tensor.axes[1:]
        ]

        def layout(o: Outcome) -> Layout:
            rows = count = length(o)
            axes: list[int | Offsets] = []
            for number, buffer in readers:
                if buffer is None:
                    axes.append(size := number(o))
                    count *= size
                    continue
                first = number(o)
                ends = buffer(o, first + count + 1)
                offsets = Offsets(ends[first:] - ends[first]) if first else o.offsets(ends)
                axes.append(offsets)
                count = offsets.total
            return Layout(rows, tuple(axes), values(o, count))

        return layout
