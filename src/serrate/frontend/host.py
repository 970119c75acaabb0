"""Calls from compiled code to Python functions of whole arrays.

What such a function returns, its dtype and its kinds of axis, is learned while staging, by calling
it once on arrays with no rows.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from serrate.array import Array, Layout, Offsets, array
from serrate.array.nodes import split
from serrate.array.pools import Pools
from serrate.errors import Refusal
from serrate.ir.nodes import ZERO, Atom, Const
from serrate.ir.types import I64, U64, Scalar, Type
from serrate.ops.complex_ops import part_type
from serrate.ops.registry import scalar_type
from serrate.staged import lists, sequences
from serrate.staged.control import fail
from serrate.staged.convert import array_like
from serrate.staged.host import call_host
from serrate.staged.lifting import packed
from serrate.staged.numbers import static
from serrate.staged.parts import Parts, of_parts
from serrate.staged.stage import current
from serrate.staged.tensor import Axis, Ragged, Tensor, as_length, size_of
from serrate.staged.values import Num, Value, as_num, number


@dataclass(eq=False)
class _Operand:
    """An argument that is known only at run time."""

    dtype: np.dtype[Any]
    parts: Sequence[Value]

    @property
    def axes(self) -> Sequence[Axis]:
        return getattr(self.parts[0], "axes", ())

    def atoms(self) -> Iterator[Atom]:
        s = current()
        for k, axis in enumerate(self.axes):
            if isinstance(axis, Ragged):
                count = s.add(size_of(self.axes[:k]), 1)
                yield from (s.slice(axis.offsets, axis.first, count), count)
            else:
                yield axis
        for part in self.parts:
            yield from (
                (packed(part).buffer, size_of(part.axes)) if self.axes else [as_num(part).atom]
            )

    def real(self, pools: Pools, given: Iterator[Any]) -> Any:
        """The value, from what its `atoms` held."""
        axes = [_real_axis(next(given)) for _ in self.axes]
        parts = [next(given) for _ in self.parts]
        if not axes:
            return pools.element(self.dtype, parts)
        length, *inner = axes
        return pools.put_together(self.dtype, [Layout(length, tuple(inner), p) for p in parts])

    def example(self, rank: int) -> Any:
        """Something of this type. Only with the highest `rank` can it broadcast with no rows."""
        if not self.axes and rank:
            return self.dtype.type().item() if self.dtype.kind in "US" else self.dtype.type()
        count = length = int(len(self.axes) < rank)
        inner: list[int | Offsets] = []
        for axis in self.axes[1:]:
            size = axis.value if isinstance(axis, Const) else 1
            inner.append(Offsets.uniform(count, 1) if isinstance(axis, Ragged) else size)
            count *= size
        pools = Pools()
        parts = pools.take_apart(array(np.zeros(count, self.dtype)))
        return pools.put_together(
            self.dtype, [Layout(length, tuple(inner), p.values) for p in parts]
        )


def _real_axis(given: Any) -> Any:
    return Offsets(given - given[0]) if isinstance(given, np.ndarray) else int(given)


def _template(value: Value, is_input: bool, name: str, operands: list[_Operand]) -> Any:
    """An argument as plain Python, with an `_Operand` for each thing in it that is not known."""
    items = lists.known_items(value)
    if items is not None:
        made = [_template(item, is_input, name, operands) for item in items]
        return tuple(made) if isinstance(value, tuple) else made
    if not is_input:
        if lists.is_list(value):  # the caller's list, whose items staging again will know
            static(sequences.item(value, ZERO), f"`{name}`")
        return static(value, f"`{name}`")
    if isinstance(value, Parts):
        operands.append(_Operand(value.dtype, value.values))
    elif isinstance(value, Tensor | Num) or lists.is_list(value):
        value = array_like(value)
        type_ = value.dtype if isinstance(value, Tensor) else value.type
        operands.append(_Operand(type_.numpy, [value]))
    else:
        return static(value, f"`{name}`")
    return operands[-1]


def _filled(template: Any, values: dict[_Operand, Any]) -> Any:
    if type(template) in (list, tuple):
        return type(template)(_filled(item, values) for item in template)
    return values[template] if isinstance(template, _Operand) else template


def _axes_of(x: Array) -> list[int | Offsets]:
    return [len(x), *split(x._node)[0]]


def _part_types(dtype: np.dtype[Any]) -> list[Scalar]:
    if dtype.kind == "c":
        return [part_type(dtype)] * 2
    return [U64 if dtype.kind in "US" else I64 if dtype.kind in "mM" else scalar_type(dtype)]


def _as_array(result: Any) -> Array:
    return result if isinstance(result, Array) else array([result])


def call_on_host(
    function: Callable[..., Any],
    inputs: Collection[str],
    args: Sequence[Value],
    kwargs: dict[str, Value],
) -> Value:
    """Stage a call of `function`. Its parameters that are not `inputs` must be constants."""
    name, signature = function.__name__, inspect.signature(function)
    if any(handler.catches for handler in current().handlers):
        raise Refusal(
            f"`{name}` runs outside the compiled code, so what it raises cannot be caught there.\n"
            "Call it outside the `try`."
        )
    operands: list[_Operand] = []
    given = signature.bind(*args, **kwargs).arguments
    templates = {key: _template(v, key in inputs, key, operands) for key, v in given.items()}

    def run(values: Sequence[Any]) -> Any:
        found = dict(zip(operands, values))
        filled: Any = {key: _filled(template, found) for key, template in templates.items()}
        bound = inspect.BoundArguments(signature, filled)
        return function(*bound.args, **bound.kwargs)

    rank = max((len(each.axes) for each in operands), default=0)
    examples = [each.example(rank) for each in operands]
    try:
        model = run(examples)
    except Exception as error:
        fail(type(error), str(error))
    # With no array among the operands, the examples had an axis of their own.
    axes = _axes_of(model)[bool(operands and not rank) :] if isinstance(model, Array) else []
    is_ragged = [k > 0 and isinstance(axis, Offsets) for k, axis in enumerate(axes)]
    kept = _kept_axes(operands, examples, axes) if rank else ()
    dtype = _as_array(model).dtype

    def on_host(pools: Pools, *held: Any) -> list[Any]:
        atoms = iter(held)
        made = _as_array(run([each.real(pools, atoms) for each in operands]))
        found = _axes_of(made)[: len(axes) or None]
        kinds = [isinstance(axis, Offsets) for axis in found]
        if made.dtype != dtype or kinds != (is_ragged or [False]) or made.ndim != len(kinds):
            raise TypeError(f"the dtype or the axes of what `{name}` returns depend on the data")
        parts = [part.values if axes else part.values[0] for part in pools.take_apart(made)]
        return [*(getattr(axis, "array", axis) for axis in found[len(kept) : len(axes)]), *parts]

    types: list[Type] = [I64.buffer if ragged else I64 for ragged in is_ragged[len(kept) :]]
    count = len(types)
    types += [type_.buffer if axes else type_ for type_ in _part_types(dtype)]
    results = call_host(name, on_host, [atom for each in operands for atom in each.atoms()], types)
    for var in results:
        var.frozen = True
    new = [as_length(var) if var.type is I64 else Ragged(var) for var in results[:count]]
    parts = [
        Tensor(var, (*kept, *new), is_serrate=True) if axes else number(var)
        for var in results[count:]
    ]
    return of_parts(dtype, parts) if dtype.kind in "cUSmM" else parts[0]


def _kept_axes(
    operands: Sequence[_Operand], examples: Sequence[Any], axes: Sequence[int | Offsets]
) -> Sequence[Axis]:
    """The leading axes of a lone operand that the result has too, so that their loops can fuse.

    Only offsets that were passed on, as the very same object, show that.
    """
    if len(operands) != 1:
        return ()
    count = 0
    for k, (given, found) in enumerate(zip(_axes_of(examples[0]), axes)):
        if isinstance(given, Offsets) and given is found:
            count = k + 1
        elif isinstance(given, Offsets) or given != found:
            break
    return operands[0].axes[:count]
