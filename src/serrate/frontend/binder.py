"""Writes the *binder*: the Python function that each call of compiled code starts with.

It reads the same places that staging read, gives up if something that the code depends on has
changed, and otherwise returns the numbers and buffers to pass to the machine code.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from serrate.errors import Refusal
from serrate.ir.nodes import Var
from serrate.ir.types import Type

_MOST_PARAMS = 1000  # ctypes takes 1,024
_GONE = "LookupError, AttributeError, TypeError, ValueError, OverflowError"


class Binder:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self._required: set[str] = set()
        self.objects: dict[str, Any] = {}
        self.params: dict[Var, str] = {}  # the expression for each

    def name_of(self, obj: Any) -> str:
        """The binder's name for a fixed object. Users' text never enters its source."""
        name = f"c{id(obj):x}"
        self.objects[name] = obj
        return name

    def let(self, expression: str) -> str:
        name = f"s{len(self.lines)}"
        self.lines.append(f"{name} = {expression}")
        return name

    def require(self, condition: str) -> None:
        if condition not in self._required:
            self._required.add(condition)
            self.lines.append(f"if not ({condition}): return None")

    def param(self, type_: Type, expression: str, hint: str) -> Var:
        if len(self.params) == _MOST_PARAMS:
            raise Refusal(
                f"The function reads more than {_MOST_PARAMS} separate numbers and arrays.\n"
                "Gather them in NumPy arrays."
            )
        var = Var(type_, hint, frozen=True)
        self.params[var] = expression
        return var

    def compiled(self, first: str) -> Callable[..., Any]:
        """`bind(args, kwargs)`: None, or the expressions `first` and then the parameters."""
        lines = [*self.lines, f"return ({', '.join([first, *self.params.values()])})"]
        body = "".join(f"  {line}\n" for line in lines)
        namespace = dict(self.objects)
        exec(f"def bind(args, kwargs):\n try:\n{body} except ({_GONE}): return None", namespace)
        bind: Callable[..., Any] = namespace["bind"]
        return bind
