"""Stages a *host call*: compiled code stops to run a Python function on flat buffers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from serrate.array.pools import Pools
from serrate.ir.nodes import Atom, Host, Var
from serrate.ir.types import Scalar, Type
from serrate.staged.lifting import packed
from serrate.staged.stage import current
from serrate.staged.tensor import Tensor, size_of
from serrate.staged.values import Value, as_num, number

# It takes the call's pools, then a NumPy scalar or a flat array for each operand. The arrays are
# only lent: they must not be kept or changed.
HostFunction = Callable[..., Sequence[Any]]


def call_host(
    name: str, function: HostFunction, operands: Sequence[Atom], types: Sequence[Type]
) -> tuple[Var, ...]:
    """Emit the call. Among the `operands`, each buffer is followed by its length."""
    s = current()
    return s.emit(Host(next(s.host_numbers), name, function), operands, types)


def map_on_host(
    name: str,
    function: HostFunction,
    like: Sequence[Value],
    operands: Sequence[Value],
    *types: Scalar,
) -> list[Value]:
    """Call `function` on the flat elements of numbers and tensors.

    Result `k` has `types[k]`, and is a number or a tensor laid out as `like[k]` is.
    """
    atoms: list[Atom] = []
    for value in operands:
        is_tensor = isinstance(value, Tensor)
        atoms += [packed(value).buffer, size_of(value.axes)] if is_tensor else [as_num(value).atom]

    def quietly(pools: Pools, *flat: Any) -> Sequence[Any]:
        with np.errstate(all="ignore"):
            return function(pools, *flat)

    wanted = [t.buffer if isinstance(model, Tensor) else t for model, t in zip(like, types)]
    return [
        Tensor(var, model.axes, is_serrate=model.is_serrate)
        if isinstance(model, Tensor)
        else number(var)
        for model, var in zip(like, call_host(name, quietly, atoms, wanted))
    ]
