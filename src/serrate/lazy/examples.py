"""Works out the type of what a call returns, as an example value, by staging it."""

from __future__ import annotations

import zlib
from collections import deque
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from serrate.errors import Refusal
from serrate.frontend import objects, stage_call
from serrate.frontend.results import Listed, map_atoms, outgoing
from serrate.ir.nodes import ZERO, Atom, Var, const, placeholder
from serrate.lazy.graph import Call, example_of
from serrate.lazy.kernels import Kernel, compiled, kernel_of
from serrate.runtime.executable import compiling
from serrate.runtime.failures import OurFramesHidden
from serrate.runtime.results import Outcome, Results
from serrate.staged.compound import is_array
from serrate.staged.records import Record
from serrate.staged.stage import current
from serrate.staged.tensor import Ragged
from serrate.staged.values import Union, Value, children, contents, with_children

UNKNOWN = 11
"""In an example, the size of an axis that the data decides. It is too large to be a constant."""


class _Typing:
    """Stages a kernel for the type of its result, once for each signature. It never runs."""

    def __init__(self, kernel: Kernel, is_spread: bool) -> None:
        self.kernel, self.is_spread = kernel, is_spread
        self.versions: deque[tuple[Callable[..., Any], Results | None]] = deque(maxlen=16)

    def version(self, args: Sequence[Any]) -> tuple[Callable[..., Any], Results | None]:
        with compiling(), OurFramesHidden():
            known = (each for each in self.versions if each[0](args, {}) is not None)
            return next(known, None) or self._staged(args)

    def example(self, args: Sequence[Any]) -> Any:
        bind, results = self.version(args)
        if results is None:  # it always fails, and running it says why
            return compiled(self.kernel)(*args)[0]
        return results.make(Outcome((), bind(args, {})[2:], args))

    def _staged(self, args: Sequence[Any]) -> tuple[Callable[..., Any], Results | None]:
        found: Results | None = None

        def apply(_: Value, given: Sequence[Value], __: object) -> None:
            nonlocal found
            found = None
            result = outgoing(_records_as_dicts(self.kernel.staged(given)[0]))
            if any(isinstance(each, Listed) for each in contents(result)):
                raise Refusal("A lazy result cannot be a Python list.\nReturn an array.")
            found = Results(self._with_constants(_one_case(result)), ())

        self.versions.append((stage_call(len, apply, args, {}).bind, found))
        return self.versions[-1]

    def _with_constants(self, result: Value) -> Value:
        inputs, sizes = current().frontend.inputs, dict[Atom, Atom]()
        arrays = [each for each in contents(result) if is_array(each)]
        for axis in (axis for x in arrays for axis in x.axes if isinstance(axis, Var)):
            if (size := inputs.example(axis)) is not None:
                inputs.specialise(axis, const(size))
            sizes[axis] = const(UNKNOWN if size is None else size)
        for x in arrays:
            is_empty = self.is_spread or getattr(x, "source", None)  # a source's example is empty
            sizes |= {x.axes[0]: ZERO} if is_empty else {}
            sizes |= {axis.first: ZERO for axis in x.axes if isinstance(axis, Ragged)}
        return map_atoms(result, lambda var: sizes.get(var) or placeholder(var.type))


def _records_as_dicts(value: Value) -> Value:
    """A single record is a dict once it is returned, and an example has none to pick."""
    value = _one_case(value) if isinstance(value, Union) else value
    if not isinstance(value, Record) or is_array(value) or not value.has_fields:
        return value
    fields = {name: _records_as_dicts(field) for name, field in value.entries().items()}
    return objects.new_object(dict, fields)


def _one_case(value: Value) -> Value:
    if isinstance(value, Union):
        return _one_case(next((case for case in value.cases if case is not None), None))
    return with_children(value, [_one_case(part) for part in children(value)])


_typing = lru_cache(maxsize=1024)(_Typing)


def _typing_of(node: Call) -> tuple[_Typing, list[Any]]:
    kernel, args = kernel_of([node], lambda each: each is node)
    return _typing(kernel, node.rows is not None), list(map(example_of, args))


def example_result(node: Call) -> Any:
    """A value of the type that this call returns. A call that cannot be right raises here."""
    typing, examples = _typing_of(node)
    return typing.example(examples)


def watch_outside(node: Call) -> Callable[[], bool]:
    """A test that all which this call reads, through any object or module, is as it is now."""
    typing, examples = _typing_of(node)
    bind = typing.version(examples)[0]

    def read() -> list[Any]:
        return [
            zlib.crc32(np.ascontiguousarray(each).data)
            if isinstance(each, np.ndarray)
            else repr(each)
            for each in bind(examples, {}) or ()
        ]

    before = read()
    return lambda: read() == before
