"""`to_torch`: a compiled function as a differentiable function of torch's tensors."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from serrate.array import Array, Layout, Offsets, array
from serrate.array.offsets import checked_offsets
from serrate.extras import require
from serrate.frontend.trees import Path
from serrate.runtime.gradients import Function, map_leaves, plain, puller, snapshot

Tensor = Any


class _Slot:
    """Stands for one of a call's tensors. With `rows`, that holds the values of a ragged array."""

    def __init__(self, number: int, rows: Offsets | None) -> None:
        self.number, self.rows = number, rows


def to_torch(function: Function) -> Function:
    """`function`, compiled, as a differentiable function of torch's CPU tensors. None is copied.

    A ragged argument is a jagged nested tensor, or a pair `(values, offsets)` whose second item is
    a 1-D tensor of integers. Ragged results take the form of the first such argument. Tensors may
    also be in dicts, lists, tuples and dataclasses, and be passed by keyword.
    """
    require("torch", "`sr.to_torch`")

    @functools.wraps(function, updated=())
    def of_tensors(*args: Any, **kwargs: Any) -> Any:
        given = _Arguments()
        args, kwargs = _map((args, kwargs), given.slot)
        result, outputs = _applied(function, args, kwargs, given.tensors)
        return _map(result, lambda leaf, _: given.in_kind(leaf, outputs))

    return of_tensors


def _map(tree: Any, change: Callable[[Any, Path], Any]) -> Any:
    return map_leaves(tree, change, lambda part, path: len(path) > 1 and _is_pair(part))


def _is_pair(value: Any) -> bool:
    import torch

    is_two = type(value) is tuple and list(map(torch.is_tensor, value)) == [True, True]
    return is_two and value[1].ndim == 1 and value[1].dtype in (torch.int32, torch.int64)


class _Arguments:
    """The tensors of one call, and the forms in which the ragged ones came."""

    def __init__(self) -> None:
        self.tensors: list[Tensor] = []
        self.offsets: dict[Offsets, Tensor] = {}
        self.takes_pairs: bool | None = None

    def slot(self, value: Any, _: Path) -> Any:
        import torch

        values, offsets = value if (is_pair := _is_pair(value)) else (value, None)
        if not torch.is_tensor(values):
            return value
        if values.device.type != "cpu":
            raise TypeError(f"sr.to_torch takes tensors on the CPU, not on {values.device}.")
        if values.dtype in (torch.float16, torch.bfloat16):
            raise TypeError(f"Compiled code has no {values.dtype} numbers. Use `tensor.float()`.")
        if offsets is not None and not (
            len(offsets) and values.ndim and offsets[-1] == len(values)
        ):
            raise ValueError(
                "A pair of a tensor and 1-D integers is taken as (values, offsets), so the last "
                "offset must be len(values). Pass any other pair as a list."
            )
        if values.is_nested:
            is_plain = values.layout == torch.jagged and not isinstance(values.shape[1], int)
            if not is_plain or values.lengths() is not None:
                raise TypeError(
                    "A nested tensor must have layout=torch.jagged, be ragged on axis 1 and have "
                    "no gaps. Call .contiguous() on it."
                )
            values, offsets = values.values(), values.offsets()
        rows = None
        if offsets is not None:
            self.takes_pairs = is_pair if self.takes_pairs is None else self.takes_pairs
            rows = self._rows(offsets, len(values))
            values = (
                values[int(offsets[0]) : int(offsets[-1])] if rows.total != len(values) else values
            )
        self.tensors.append(values)
        return _Slot(len(self.tensors) - 1, rows)

    def _rows(self, offsets: Tensor, count: int) -> Offsets:
        known = (rows for rows, tensor in self.offsets.items() if tensor is offsets)
        if (rows := next(known, None)) and rows.total == count:
            return rows
        rows, start = checked_offsets(offsets.numpy(), count)
        self.offsets |= {} if start else {rows: offsets}
        return rows

    def in_kind(self, leaf: Any, outputs: Sequence[Tensor]) -> Any:
        import torch

        if not isinstance(leaf, _Slot):
            return leaf
        if leaf.rows is None:
            return outputs[leaf.number]
        offsets = self.offsets.get(leaf.rows)
        pair = outputs[leaf.number], torch.tensor(leaf.rows.array) if offsets is None else offsets
        return pair if self.takes_pairs else torch.nested.nested_tensor_from_jagged(*pair)


def _applied(function: Function, args: Any, kwargs: Any, tensors: Sequence[Tensor]) -> Any:
    """The result, with slots for its tensors, and those tensors."""
    call = _Call(function, args, kwargs)
    outputs = _autograd_function().apply(call, *tensors)
    return call.result, outputs


class _Call:
    def __init__(self, function: Function, args: Any, kwargs: Any) -> None:
        self.function, self.arguments = function, (args, kwargs)
        self.result: Any = None

    def forward(self, tensors: Sequence[Tensor]) -> tuple[Tensor, ...]:
        import torch

        held = [tensor.detach().resolve_neg().numpy() for tensor in tensors]

        def argument(leaf: Any, _: Path) -> Any:
            if not isinstance(leaf, _Slot):
                return leaf
            if leaf.rows is None:
                return held[leaf.number]
            flat = array(held[leaf.number]).layout
            return Array.from_layout(Layout(leaf.rows.rows, (leaf.rows, *flat.axes), flat.values))

        def slot(leaf: Any, _: Path) -> Any:
            if not isinstance(leaf, Array | np.generic | float):
                return leaf
            if None in np.shape(leaf)[2:]:
                raise TypeError(
                    f"A tensor is ragged on axis 1 alone, unlike shape {np.shape(leaf)}."
                )
            rows = None
            if isinstance(leaf, Array) and None in leaf.shape:
                leaf, rows = leaf.values, leaf.layout.axes[0]
            values = np.asarray(leaf)
            # torch adds to gradients in place, so no two tensors may be one piece of memory.
            held.append(
                values.copy() if any(np.may_share_memory(values, x) for x in held) else values
            )
            return _Slot(len(held) - len(tensors) - 1, rows if isinstance(rows, Offsets) else None)

        args, kwargs = _map(self.arguments, argument)
        self.result = _map(plain(self.function)(*args, **kwargs), slot)
        return tuple(map(torch.from_dlpack, held[len(tensors) :]))

    def backward(
        self, tensors: Sequence[Tensor], cotangents: Sequence[Tensor], wanted: Sequence[bool]
    ) -> list[Tensor | None]:
        """The way back is another such call, so that it can be differentiated in turn."""
        paths: dict[int, Path] = {}
        given = list(tensors)

        def note(leaf: Any, path: Path) -> None:
            if isinstance(leaf, _Slot) and wanted[leaf.number]:
                paths[leaf.number] = path

        def cotangent(leaf: Any, _: Path) -> _Slot | None:
            if not isinstance(leaf, _Slot) or cotangents[leaf.number] is None:
                return None
            given.append(cotangents[leaf.number])
            return _Slot(len(given) - 1, leaf.rows)

        _map(self.arguments, note)
        args, kwargs = self.arguments
        pull_back = puller(self.function, False, tuple(paths.values()))
        passed = (args, tuple(kwargs.items()), _map(self.result, cotangent))
        found = dict(zip(paths, _applied(pull_back, passed, {}, given)[1]))
        return [found.get(k) for k in range(len(tensors))]


@functools.cache
def _autograd_function() -> Any:
    import torch

    class Serrate(torch.autograd.Function):  # type: ignore[misc]
        @staticmethod
        def forward(ctx: Any, call: _Call, *tensors: Tensor) -> tuple[Tensor, ...]:
            ctx.call = call
            ctx.save_for_backward(*tensors)
            ctx.set_materialize_grads(False)
            outputs = call.forward(tensors)
            if any(ctx.needs_input_grad):  # torch notices only writes to tensors
                call.arguments = _map(call.arguments, snapshot)
            return outputs

        @staticmethod
        def backward(ctx: Any, *cotangents: Tensor) -> tuple[Tensor | None, ...]:
            return None, *ctx.call.backward(ctx.saved_tensors, cotangents, ctx.needs_input_grad[1:])

    return Serrate
