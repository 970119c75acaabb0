"""All that staged values and ops ask of the frontend, which is the layer above them.

They cannot import it, so they reach it as `current().frontend`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol

from serrate.ir.nodes import Atom
from serrate.staged.values import Value


class Inputs(Protocol):
    """What the function takes from outside, and which calls the staged code is good for."""

    def constant(self, obj: Any) -> Value:
        """The staged form of an object that no later call can have changed."""

    def strings(self, constants: tuple[str | bytes, ...]) -> Value:
        """Constant strings of one kind, as an array."""

    def note_as_data(self, constant: Value) -> None:
        """The code looks into this string. If it is the caller's, it had better not be constant."""

    def part(self, owner: Value, name: str) -> Value:
        """An attribute of an object of the caller's."""

    def converted(self, owner: Value, convert: Callable[[Any], Any], hint: str) -> Value:
        """What `convert` makes of an object of the caller's, at the start of each call."""

    def example(self, atom: Atom) -> int | None:
        """The value in this call of a length that is an input."""

    def specialise(self, atom: Atom, other: Atom) -> None:
        """Use this code only for calls in which an input length equals `other`."""


class Frontend(Protocol):
    """The interpreter of Python."""

    in_library: bool  # whether the code being staged is ours, whose names mean nothing to users

    @property
    def inputs(self) -> Inputs: ...

    def call(self, function: Value, /, *args: Value) -> Value:
        """Stage a call of any Python function."""

    def as_text(self, value: Value) -> Value:
        """Any `str` or `bytes`, as a `Text`."""

    def pin(self, atom: Atom) -> None:
        """If only inputs and loop counters are behind `atom`, stage again with those constant."""
