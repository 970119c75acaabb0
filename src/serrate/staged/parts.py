"""Values whose elements the IR does not know, held as one number or tensor for each part.

A complex number is two floats, a time one integer, and a string one code: see `array/pools.py`.
All the parts of an array have the same lengths, so what only moves elements is done to each alone.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from serrate.ir.nodes import Atom
from serrate.staged import forms, lists
from serrate.staged.compound import Compound, CompoundArray, CompoundNumpy
from serrate.staged.records import Record
from serrate.staged.storage import Stored
from serrate.staged.tensor import Axis, Tensor
from serrate.staged.values import DEAD, Composite, Union, Value, cases_of

COMPLEX128, STR, BYTES = np.dtype(complex), np.dtype(str), np.dtype(bytes)


@dataclass(frozen=True, eq=False)
class Strings:
    """A pool whose bytes compiled code can read. Its codes count up from `first`."""

    first: Atom
    offsets: Atom
    data: Atom
    is_narrow: Atom  # whether every byte is a whole character


@dataclass(eq=False)
class Parts(Composite):
    """One element, or an array of them. Make one with `of_parts`."""

    dtype: np.dtype[Any]
    values: tuple[Value, ...]
    pool: Strings | None = None  # where the strings all are, if that is known

    @property
    def is_time(self) -> bool:
        return self.dtype.kind in "mM"

    @property
    def is_text(self) -> bool:
        return self.dtype.kind in "US"

    @property
    def is_python(self) -> bool:
        """Whether this is Python's own `complex`, which is weak in promotion."""
        return forms.kind_of(self.values[0]) is float

    @property
    def cls(self) -> type:
        if self.is_text:
            return str if self.dtype == STR else bytes
        return complex if self.is_python else self.dtype.type

    def each(self, change: Callable[[Value], Value]) -> Parts:
        return of_parts(self.dtype, [change(part) for part in self.values], self.pool)

    def kind(self) -> object:
        return Parts, self.dtype, self.pool, *map(forms.kind_of, self.values)

    def parts(self) -> Sequence[Value]:
        return self.values

    def with_parts(self, parts: Sequence[Value]) -> Self:
        return replace(self, values=tuple(parts))


class PartsArray(Parts, Compound):
    @property
    def cls(self) -> type:  # type: ignore[override]
        return CompoundNumpy if self.values[0].cls is np.ndarray else CompoundArray

    @property
    def axes(self) -> tuple[Axis, ...]:
        first: Tensor = self.values[0]
        return first.axes

    def row(self, i: Atom) -> Value:
        return self.each(lambda part: part.row(i))


def of_parts(dtype: np.dtype[Any], values: Sequence[Value], pool: Strings | None = None) -> Parts:
    return (PartsArray if isinstance(values[0], Tensor) else Parts)(dtype, tuple(values), pool)


def _is_element(value: Value) -> bool:
    """Whether this is a complex number, a time or a string that is known only at run time."""
    return isinstance(value, Parts) or (
        isinstance(value, Stored) and getattr(value, "cls", None) in (str, bytes)
    )


def leaves(value: Value) -> Iterator[Value]:
    """What an argument of an op is made of, looking into its tuples, lists and unions.

    A list of such elements whose length is not known gives their forms, which tell only dtypes.
    """
    items = value.cases if isinstance(value, Union) else lists.known_items(value)
    if items is None and lists.is_list(value):
        held = [
            case for form in lists.item_forms(value) for case in cases_of(form) if case is not DEAD
        ]
        if any(map(_is_element, held)):
            items = tuple(held)
    if items is None:
        yield value
    for item in items or ():
        yield from leaves(item)


def has_compound(*values: Value) -> bool:
    """Whether any of these arguments of an op is more than plain numbers."""
    return any(_is_element(leaf) or isinstance(leaf, Compound | Record) for leaf in leaves(values))


def parts_in(*values: Value) -> list[Parts]:
    return [leaf for leaf in leaves(values) if isinstance(leaf, Parts)]


def map_leaves(value: Value, change: Callable[[Value], Value]) -> Value:
    """`value` with each leaf changed. A list with a changed leaf becomes a tuple."""
    items = lists.known_items(value)
    if items is None:
        return change(value)
    made = tuple(map_leaves(item, change) for item in items)
    return value if all(map(operator.is_, made, items)) else made
