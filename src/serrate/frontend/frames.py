"""Variables, the frames that hold them, and functions as values."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any

from serrate.errors import Refusal
from serrate.frontend.attempt import current_attempt
from serrate.frontend.inputs import Inputs
from serrate.frontend.natives import from_python, is_library
from serrate.frontend.outside import Outside
from serrate.frontend.source import Syntax, syntax_of
from serrate.staged.control import Label, check, claim, fail, guard_of, narrow, without
from serrate.staged.stage import current
from serrate.staged.values import UNBOUND, ExitSlot, Slot, Value


class Variable(Slot):
    default = UNBOUND

    def __init__(self, name: str, frame: Frame) -> None:
        super().__init__()
        self.name, self.frame = name, frame

    def is_needed(self) -> bool:
        return self.frame.live is None or self.name in self.frame.live

    def is_root(self) -> bool:
        return not self.frame.is_finished

    def renewed(self) -> Variable | None:
        latest = current_attempt().frames.get(self.frame.place)
        return latest.variables.get(self.name) if latest else None


class Surroundings:
    """The closure and globals of a real function. Library code's are constants."""

    def __init__(self, function: FunctionType, place: str, inputs: Inputs) -> None:
        self.function, self.place, self.inputs = function, place, inputs

    def _read(self, obj: Any, path: str, role: str, name: str) -> Value:
        return (
            self.inputs.read(obj, self.place + path, role, name) if self.place else from_python(obj)
        )

    def get(self, name: str, is_global: bool = False) -> Value:
        function, key = self.function, self.inputs.name_of(name)
        if name in function.__code__.co_freevars and not is_global:
            k = function.__code__.co_freevars.index(name)
            try:
                found = (function.__closure__ or ())[k].cell_contents
            except ValueError:
                raise Refusal(
                    f"`{name}` has no value yet.\nAssign it before calling this function."
                ) from None
            return self._read(
                found,
                f".__closure__[{k}].cell_contents",
                "a variable of an enclosing function",
                name,
            )
        if name in function.__globals__:
            return self._read(function.__globals__[name], f".__globals__[{key}]", "a global", name)
        if self.place:
            self.inputs.require(f"{key} not in {self.place}.__globals__")
        if not hasattr(builtins, name):
            fail(NameError, f"name {name!r} is not defined")
        return getattr(builtins, name)

    def defaults(self, syntax: Syntax) -> dict[str, Callable[[], Value]]:
        spec, role = syntax.node.args, "a default argument"
        given, keywords = self.function.__defaults__ or (), self.function.__kwdefaults__ or {}
        names = [arg.arg for arg in (*spec.posonlyargs, *spec.args)]
        paths = {names[k]: (given[k], f".__defaults__[{k}]") for k in range(-len(given), 0)}
        paths |= {n: (v, f".__kwdefaults__[{self.inputs.name_of(n)}]") for n, v in keywords.items()}
        return {name: lambda name=name: self._read(*paths[name], role, name) for name in paths}  # type: ignore[misc]


@dataclass(eq=False)
class Function:
    """A function about to be interpreted: a real one, or one that staged code defined."""

    syntax: Syntax
    surroundings: Surroundings
    defaults: dict[str, Callable[[], Value]]
    parent: Frame | None = None
    default_slots: Sequence[Slot] = ()
    cls = FunctionType

    def keeps(self) -> Sequence[Slot]:
        return [*(self.parent.chain() if self.parent else ()), *self.default_slots]

    @property
    def is_library(self) -> bool:
        return not self.surroundings.place


def function_of(value: FunctionType | Outside, inputs: Inputs) -> Function:
    real, place = (value.obj, value.place) if isinstance(value, Outside) else (value, "")
    assert place or is_library(real.__code__, real.__module__)
    syntax = syntax_of(real.__code__, real.__globals__, trusted=not place)
    surroundings = Surroundings(real, place, inputs)
    return Function(syntax, surroundings, surroundings.defaults(syntax))


@dataclass(eq=False)
class Frame:
    """One run of a function or of a comprehension."""

    function: Function
    names: Collection[str]
    parent: Frame | None
    live: Collection[str] | None = None  # while one of its loops is deciding what to carry
    loops: Sequence[tuple[Label, Label]] = ()  # where `break` and `continue` go
    finish: Label = field(default_factory=lambda: Label("return"))
    result: Slot = field(default_factory=ExitSlot)
    consumer: Callable[[Value], None] | None = None  # what `yield` does
    definitions: dict[object, Function] = field(default_factory=dict)
    is_finished: bool = False
    is_inlined: bool = False  # to Python, this comprehension's variables are in its parent's frame

    def __post_init__(self) -> None:
        self.variables = {name: Variable(name, self) for name in self.names}
        s = current()
        self.place = (self.function.syntax, *self.names, *s.call_sites)
        current_attempt().frames[self.place] = self

    def chain(self) -> list[Slot]:
        """The variables that code in this frame can see."""
        return [*self.variables.values(), *(self.parent.chain() if self.parent else ())]

    def find(self, name: str) -> Variable | None:
        frame: Frame | None = self
        while frame and name not in frame.variables:
            if name in frame.function.syntax.global_names:
                return None
            frame = frame.parent
        return frame.variables[name] if frame else None

    def _holds(self, variable: Variable) -> bool:
        outer = self.parent if self.is_inlined else None
        return variable.frame is self or (outer is not None and outer._holds(variable))

    def get(self, name: str) -> Value:
        s, variable = current(), self.find(name)
        if variable is None:
            return self.function.surroundings.get(name, name in self.function.syntax.global_names)
        value = narrow(s.state[variable])
        check(
            s.negate(guard_of(value, lambda case: case is UNBOUND)),
            UnboundLocalError if self._holds(variable) else NameError,
            f"cannot access local variable '{name}' where it is not associated with a value",
        )
        return without(value, lambda case: case is UNBOUND)

    def set(self, name: str, value: Value) -> None:
        variable = self.find(name)
        claim(
            variable.birth if variable else 0,
            "" if variable else "defined outside the compiled function",
        )
        assert variable is not None
        current().state[variable] = value
