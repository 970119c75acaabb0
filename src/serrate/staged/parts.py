"""Values whose elements the IR does not know, held as one number or tensor for each part.

A complex number is two floats. A string is one code, which `pools.py` explains. All the parts of
an array have the same lengths, so what only moves elements can be done to each part alone.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from serrate.array import Array
from serrate.ir.nodes import Atom
from serrate.staged import forms, lists
from serrate.staged.convert import item_forms
from serrate.staged.sequences import Indexable
from serrate.staged.tensor import Tensor
from serrate.staged.values import DEAD, Composite, Union, Value, cases_of

COMPLEX128, STR, BYTES = np.dtype(complex), np.dtype(str), np.dtype(bytes)

# The classes that arrays of parts claim to be. Their methods are found before those of numbers.
PartedArray = type("Array", (Array,), {"__module__": __name__})
PartedNumpy = type("ndarray", (np.ndarray,), {"__module__": __name__})


@dataclass(eq=False)
class Parts(Composite):
    """One element, or an array of them. Make one with `of_parts`."""

    dtype: np.dtype[Any]
    values: tuple[Value, ...]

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
        return of_parts(self.dtype, [change(part) for part in self.values])

    def kind(self) -> object:
        return Parts, self.dtype, *map(forms.kind_of, self.values)

    def parts(self) -> Sequence[Value]:
        return self.values

    def with_parts(self, parts: Sequence[Value]) -> Self:
        return replace(self, values=tuple(parts))


class PartsArray(Parts, Indexable):
    @property
    def cls(self) -> type:
        return PartedNumpy if self.values[0].cls is np.ndarray else PartedArray

    def length(self) -> Atom:
        first: Tensor = self.values[0]
        return first.length

    def item(self, i: Atom) -> Value:
        return self.each(lambda part: part.row(i))


def of_parts(dtype: np.dtype[Any], values: Sequence[Value]) -> Parts:
    return (PartsArray if isinstance(values[0], Tensor) else Parts)(dtype, tuple(values))


def leaves(value: Value) -> Iterator[Value]:
    """What an argument of an op is made of, looking into its tuples, lists and unions.

    A list of complex numbers whose length is not known gives their forms, which tell only dtypes.
    """
    items = value.cases if isinstance(value, Union) else lists.known_items(value)
    if items is None and lists.is_list(value):
        held = [case for form in item_forms(value) for case in cases_of(form) if case is not DEAD]
        if any(isinstance(case, Parts) and not case.is_text for case in held):
            items = tuple(held)
    if items is None:
        yield value
    for item in items or ():
        yield from leaves(item)


def parts_in(*values: Value) -> list[Parts]:
    return [leaf for leaf in leaves(values) if isinstance(leaf, Parts)]


def map_leaves(value: Value, change: Callable[[Value], Value]) -> Value:
    """`value` with each leaf changed. Its lists become tuples."""
    items = lists.known_items(value)
    return change(value) if items is None else tuple(map_leaves(item, change) for item in items)
