"""Records, and arrays of them.

A record that came from outside is only its *place* in a `Source`, whose fields are read when they
are asked for. So it is one integer in a loop or a list, however many fields it has. Fields that
the program computed are the record's `own`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self

from serrate.ir.nodes import Atom
from serrate.ir.types import Scalar
from serrate.staged import forms
from serrate.staged.compound import (
    Compound,
    CompoundArray,
    Masked,
    Run,
    is_array,
    marked,
    merged,
    reshaped,
)
from serrate.staged.control import fail
from serrate.staged.lifting import build
from serrate.staged.stage import current
from serrate.staged.tensor import Axis, Tensor
from serrate.staged.values import Composite, Num, Union, Value, number

# Gathers the items of an array at some places. Only records whose places are a tensor need it.
Pick = Callable[[Value, Tensor], Value]


class RecordDict(dict[str, Any]):
    """A record as Python sees it: a dict whose fields are attributes too."""

    def __getattribute__(self, name: str) -> Any:
        return self[name] if name in self else super().__getattribute__(name)


class OpaqueValue:
    """The class of an element that is only moved. Having these methods gets each use refused."""

    __bool__ = __len__ = __iter__ = __getitem__ = None

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(name)


class Source(Protocol):
    """Records that outlive all that refers to them, or elements that can only be moved."""

    @property
    def axes(self) -> tuple[Axis, ...]:
        """Those of the array that holds them. A place counts through them all."""

    @property
    def is_opaque(self) -> bool: ...

    def names(self) -> tuple[str, ...]: ...

    def has(self, name: str) -> bool: ...

    def column(self, name: str) -> Value:
        """A field of all the records, under `axes`."""

    def carriers(self) -> tuple[int, ...]:
        """The numbers by which a result finds the real data, whose parts are joined end to end."""


@dataclass(eq=False)
class Record(Composite):
    """One record, or one element of a type that is only moved. `Records` is an array of them."""

    source: Source | None
    places: Run | Tensor
    own: dict[str, Value] = field(default_factory=dict)
    floats: Scalar | None = None  # what the source's float fields are converted to

    @property
    def cls(self) -> type:
        return RecordDict if self.has_fields else OpaqueValue

    @property
    def has_fields(self) -> bool:
        return self.source is None or not self.source.is_opaque

    @property
    def is_plain(self) -> bool:
        """Whether the places say all that there is to say."""
        return self.source is not None and not self.own and self.floats is None

    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*(self.source.names() if self.source else ()), *self.own]))

    def has(self, name: Value) -> bool:
        return name in self.own or (
            isinstance(name, str) and self.source is not None and self.source.has(name)
        )

    def field(self, name: str, pick: Pick | None = None) -> Value:
        if not self.has_fields:
            fail(TypeError, f"Cannot pick field {name!r}: the array holds no records.")
        if not self.has(name):
            fail(KeyError, f"No field {name!r}. The fields are {list(self.names())}.")
        if name in self.own:
            return self.own[name]
        assert self.source is not None
        found, places = self.source.column(name), self.places
        if isinstance(places, Run) and places.path is not None:
            for i, scope in places.path:
                with current().back_in(scope):
                    found = found.row(i)
        else:
            found = merged(found, len(self.source.axes))
            if isinstance(places, Tensor):
                assert pick is not None
                found = pick(found, places)
            elif places.axes:
                found = reshaped(found, 1, places.axes, places.start)
            else:
                found = found.row(places.start)
        found = marked(found, is_serrate=places.is_serrate)
        return found if self.floats is None else with_floats(found, self.floats, pick)

    def unpacked(self, pick: Pick | None) -> Self:
        places = Run(self.places.axes, is_serrate=self.places.is_serrate)
        return type(self)(None, places, {name: self.field(name, pick) for name in self.names()})

    def entries(self) -> dict[Any, Value]:
        return {name: self.field(name) for name in self.names()}

    def kind(self) -> object:
        own = [(name, forms.kind_of(v) if is_array(v) else None) for name, v in self.own.items()]
        return Record, self.source, self.places.kind(), self.floats, *own

    def parts(self) -> Sequence[Value]:
        return self.places, *self.own.values()

    def with_parts(self, parts: Sequence[Value]) -> Self:
        return replace(self, places=parts[0], own=dict(zip(self.own, parts[1:])))


class Records(Record, Compound):
    cls = CompoundArray

    @property
    def axes(self) -> tuple[Axis, ...]:
        return self.places.axes

    def row(self, i: Atom) -> Value:
        places = self.places.row(i)
        if isinstance(places, Num):
            places = Run((), places.atom, self.places.is_serrate)
        own = {name: value.row(i) for name, value in self.own.items()}
        return (Records if places.axes else Record)(self.source, places, own, self.floats)


def with_floats(value: Value, dtype: Scalar, pick: Pick | None) -> Value:
    """`value` with its floats in `dtype`, through fields at any depth."""
    if isinstance(value, Union):
        return Union(value.guards, [with_floats(case, dtype, pick) for case in value.cases])
    if isinstance(value, Masked):
        return replace(value, values=with_floats(value.values, dtype, pick))
    if isinstance(value, Record) and value.has_fields:
        own = {name: with_floats(each, dtype, pick) for name, each in value.own.items()}
        if value.floats is None or value.floats.size >= dtype.size:
            return replace(value, own=own, floats=dtype if value.source else None)
        # Widening must not undo the rounding that an earlier conversion did.
        return with_floats(value.unpacked(pick), dtype, pick)
    if isinstance(value, Num) and value.type.is_float:
        return number(current().cast(value.atom, dtype))
    if isinstance(value, Tensor) and value.dtype.is_float and value.dtype is not dtype:
        made = build(value.axes, value.ndim, lambda each: with_floats(each, dtype, pick), value)
        return replace(made, is_serrate=value.is_serrate)
    return value
