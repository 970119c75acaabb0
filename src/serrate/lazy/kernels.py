"""Some calls of a graph as one compiled function, and the type of what it returns."""

from __future__ import annotations

import zlib
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from serrate.errors import Position, Refusal
from serrate.frontend import objects, stage_call, subscripts
from serrate.frontend.attempt import current_attempt
from serrate.frontend.natives import call
from serrate.frontend.results import Listed, map_atoms, outgoing
from serrate.ir.nodes import ZERO, Atom, Var, const, placeholder
from serrate.lazy import trees
from serrate.lazy.graph import Call, Callee, Node, ancestry, example_of
from serrate.ops import OPS
from serrate.runtime.compiled import Compiled
from serrate.runtime.executable import compiling
from serrate.runtime.failures import OurFramesHidden
from serrate.runtime.results import Outcome, Results
from serrate.staged import lists
from serrate.staged.compound import Record, is_array
from serrate.staged.stage import current
from serrate.staged.tensor import Ragged
from serrate.staged.values import Union, Value, children, contents, with_children

UNKNOWN = 11
"""In an example, the size of an axis that the data decides. It is too large to be a constant."""


class Step(NamedTuple):
    name: str
    tree: trees.Tree | None
    leaves: tuple[int | Callee, ...]  # a number is that of a step, or from -1 down of an argument
    where: Position | None
    dtype: str | None


class Kernel(NamedTuple):
    """It holds no values, so equal programs share their code."""

    steps: tuple[Step, ...]
    outputs: tuple[int, ...]

    def staged(self, args: Sequence[Value]) -> tuple[Value, ...]:
        s = current()
        made: list[Value] = []

        def value(leaf: int | Callee) -> Value:
            return leaf if isinstance(leaf, Callee) else made[leaf] if leaf >= 0 else args[~leaf]

        for step in self.steps:
            s.where = current_attempt().where = step.where
            function, given, keywords = trees.unflattened(step.tree, map(value, step.leaves), _held)
            if isinstance(function, Callee):
                made.append(function.staged(*given))
            else:
                made.append(call(function, *given, **dict(keywords)))
            if step.dtype:
                made[-1] = OPS["astype"](made[-1], np.dtype(step.dtype))
        return tuple(map(value, self.outputs))


def _held(cls: type, keys: Sequence[Any], items: list[Value]) -> Value:
    """A staged container."""
    if issubclass(cls, tuple | slice):
        return trees.rebuilt(cls, keys, items)
    return lists.new_list(items) if cls is list else objects.new_object(cls, dict(zip(keys, items)))


@dataclass(frozen=True)
class Pick(Callee):
    """One part of a tuple, a dict or a dataclass."""

    key: Any
    is_attribute: bool = False

    def staged(self, *args: Value) -> Value:
        if self.is_attribute:
            return call(getattr, args[0], self.key)
        return subscripts.get_item(args[0], self.key)


def kernel_of(
    outputs: Sequence[Node], is_inside: Callable[[Node], bool]
) -> tuple[Kernel, list[Any]]:
    """The calls behind `outputs` that are inside, and the nodes and constants that they take."""

    def is_step(node: Node) -> bool:
        return isinstance(node, Call) and is_inside(node)

    args: list[Any] = []
    steps: list[Step] = []
    numbers: dict[Node, int] = {}

    def number(leaf: Any) -> int:
        if isinstance(leaf, Node) and leaf in numbers:
            return numbers[leaf]
        args.append(leaf)
        return numbers.setdefault(leaf, -len(args)) if isinstance(leaf, Node) else -len(args)

    for node in ancestry(outputs, lambda each: each.inputs if is_step(each) else ()):
        if isinstance(node, Call) and is_inside(node):
            leaves = [leaf if isinstance(leaf, Callee) else number(leaf) for leaf in node.leaves]
            numbers[node] = len(steps)
            steps.append(Step(node.name, node.tree, tuple(leaves), node.where, node.dtype))
    return Kernel(tuple(steps), tuple(map(number, outputs))), args


class CompiledKernel(Compiled):
    def __init__(self, kernel: Kernel) -> None:
        super().__init__(len)  # nothing is interpreted, so any fixed callable will do
        self.kernel = kernel

    def _apply(self, function: Value, args: Sequence[Value], kwargs: dict[str, Value]) -> Value:
        return self.kernel.staged(args)

    def fields_read(self, args: Sequence[Any], table: int) -> dict[tuple[str, ...], bool]:
        """As `Program.fields_read`, for the argument at `table`."""
        with OurFramesHidden():
            read = self._version(args, {})[0].program.fields_read
        return {path[1:]: whole for path, whole in read.items() if path[0] == f"arg{table}"}


compiled = lru_cache(maxsize=256)(CompiledKernel)


# ---- Examples ----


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
