"""What a call of an op or a compiled function means when it meets a lazy array.

A `rowwise` function is one node, since it cannot look beyond its row. A `jit` function can, so
Python runs it on the lazy arrays, and each op in it goes by its own rule. Either way the calls are
compiled together later, a pass at a time.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from serrate.array import array
from serrate.array.dispatch import OPS, LazyOperand
from serrate.errors import Refusal
from serrate.frontend.natives import FUNCTIONS, call, stands_for
from serrate.frontend.ragged_functions import FORMS, Lifted, MadeOfOps, bound_to, name_of
from serrate.lazy import gradients, tracing, trees
from serrate.lazy.array import LazyArray, nodes_in, operands, public
from serrate.lazy.building import alias, lined_up, rank_of, reported, shape_of, typed
from serrate.lazy.capture import snapshot
from serrate.lazy.graph import Known, Node, example_of, is_spread, nodes_of, refusal
from serrate.lazy.rules import RULES, OpCall, apply_op
from serrate.lazy.within import broadcast
from serrate.runtime.compiled import Compiled, Rowwise
from serrate.runtime.gradients import unchanging
from serrate.runtime.numpy_calls import NumpyFunction
from serrate.runtime.user_ops import UserOp


def defer(function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    return public(tracing.note_call(_deferred(function, args, kwargs)))


def _deferred(function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    if isinstance(function, NumpyFunction):
        return _numpy_function(function.function, args, kwargs)
    op = getattr(function, "op", None)
    if op is None and not isinstance(function, Rowwise | UserOp):
        return _over_arrays(function, args, kwargs)
    args, kwargs = operands((tuple(args), kwargs))
    if isinstance(function, Rowwise):
        return _over_rows(function, args, kwargs)
    if isinstance(function, UserOp):
        return _user_op(function, args, kwargs)
    assert op is not None
    if op.name == "stop_gradient":
        return trees.mapped(lambda x: alias(x) if isinstance(x, Node) else x, *args)
    return apply_op(op, args, kwargs)


# ---- rowwise ----


def _over_rows(function: Rowwise, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    callee = _as_of_now(function)
    args = tuple(array(arg) if type(arg) is list else arg for arg in args)
    places = [k for k, arg in enumerate(args) if not isinstance(arg, tuple) and rank_of(arg)]
    _check_shared(([arg for k, arg in enumerate(args) if k not in places], kwargs))
    if not any(map(is_spread, args)):
        return typed(callee, args, kwargs, is_users=True)
    columns, rows = lined_up([args[k] for k in places])
    cut = dict(zip(places, columns))
    args = [cut.get(k, arg) for k, arg in enumerate(args)]
    made = typed(callee, args, kwargs, rows, is_users=True)
    for column in trees.leaves(made):
        column.is_promoted = column.example.dtype.kind in "biuf"
    return made


def _check_shared(values: Any) -> None:
    if any(map(is_spread, trees.leaves(values))):
        raise refusal(
            "Every row would share the whole of a lazy array.",
            "Pass it by position, to split it by row, or `.collect()` it first.",
        )


def _as_of_now(function: Compiled) -> Any:
    """The function with today's globals. If some are lazy, the node that will fill them in."""
    captured: list[LazyArray] = []

    def note(value: Any) -> Any:
        captured.extend([value] if isinstance(value, LazyArray) else ())
        return value

    def bound(nodes: list[Any]) -> Any:
        values = dict(zip(map(id, captured), nodes))
        return snapshot(fixed, lambda value: values.get(id(value), value))

    fixed = snapshot(function, note)
    if not (nodes := nodes_in(captured)):
        return fixed
    _check_shared(nodes)
    if any(node.varies for node in nodes):
        raise refusal(
            "A gradient over a lazy array cannot pass through a row function's closure.",
            "Give the row function that value as a keyword argument.",
        )
    return reported(bound, [nodes], bound(list(map(example_of, nodes))))


def _user_op(function: UserOp, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    if not any(map(is_spread, trees.leaves((args, kwargs)))):
        return typed(function, args, kwargs, is_users=True)
    declared = function.declared
    sequences = [arg.name for arg in declared.definition.inputs if arg.is_sequence]
    bound = function.__signature__.bind(*args, **kwargs)
    c = OpCall(declared.definition.name, function, bound, sequences, declared.ragged, is_users=True)
    # Unlike a built-in op, it is given its other inputs whole.
    return broadcast(c, *c.ragged) if declared.per == "element" else RULES[f"per {declared.per}"](c)


# ---- NumPy's functions that take ragged arrays and are not ops ----


def _numpy_function(function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    form, body, name = FORMS[function], FUNCTIONS[function], name_of(function)
    given = operands((tuple(args), kwargs))
    if not any(map(is_spread, trees.leaves(given))):
        return typed(function, *given)
    try:
        c = OpCall(name, function, bound_to(body, *given), ["keys"], form.arrays)
        rank = max(rank_of(x) for name in form.arrays for x in c.operands(name))
        is_elementwise = isinstance(form, Lifted) and form.is_elementwise and is_spread(c["x"])
        if is_elementwise or ("axis" in c.bound.arguments and 0 not in c.axes(rank)):
            return _within_rows(c, rank)
        if isinstance(form, MadeOfOps) and form.merges:
            return nodes_in(body(*args, **kwargs))
    except Refusal as error:
        problem, _, advice = str(error).partition("\n")
        raise refusal(f"`{name}`: {problem}", advice) from None
    raise c.crosses_rows()


def _within_rows(c: OpCall, rank: int) -> Any:
    if rank_of(c.bound.arguments.get("q")):  # it becomes the first axis
        raise Refusal("It takes one `q` at a time on lazy arrays.\nCall it for each.")
    if c.function in (np.delete, np.insert) and None not in shape_of(c["arr"]):
        raise c.crosses_rows()  # on a dense array, NumPy reads the other arguments across the rows
    if c.function is not np.apply_along_axis:
        return broadcast(c, *c.ragged)
    if c.axes(rank) != (rank - 1,) or any(map(rank_of, c["args"])):
        raise Refusal("It takes the last axis, and other arrays by keyword.\nUse `sr.rowwise`.")
    on_row = Rowwise(partial(np.apply_along_axis, c["func1d"], -1))
    return _over_rows(on_row, (c["arr"], *c["args"]), c["kwargs"])


# ---- jit ----


class _Table(np.ndarray[Any, Any]):
    """A NumPy array that, as in compiled code, can be indexed by what is not in memory."""

    def __getitem__(self, key: Any) -> Any:
        if any(isinstance(leaf, LazyArray) for leaf in trees.leaves(key)):
            return OPS["getitem"](np.asarray(self), key)
        return super().__getitem__(key)

    def take(self, ids: Any, axis: Any = None, *args: Any, **kwargs: Any) -> Any:
        if isinstance(ids, LazyArray):
            return OPS["take"](np.asarray(self), ids, axis)
        return super().take(ids, axis, *args, **kwargs)


def _is_instance(value: Any, classes: Any) -> bool:
    """A lazy array is also whatever it would be in memory."""
    return isinstance(value, classes) or isinstance(example_of(nodes_in(value)), classes)


# For the row functions that a `jit` function defines or calls.
stands_for(_is_instance, takes_unions=True)(lambda *args: call(isinstance, *args))


def _as_input(value: Any) -> Any:
    if type(value) is not np.ndarray:
        return value
    view = value.view(_Table)
    view.flags.writeable = False
    return view


def _as_result(value: Any) -> Any:
    """A result that needed no lazy array can be collected all the same."""
    if isinstance(value, LazyArray | str | None):
        return nodes_in(value)
    return Known(example=array(value) if rank_of(value) else value)


def _over_arrays(compiled: Compiled, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """A function of merged values alone is one node, and is compiled as it stands."""
    args, kwargs = trees.mapped(unchanging, (tuple(args), kwargs))
    given = nodes_in((args, kwargs))
    if (nodes := nodes_of(given)) and not any(map(is_spread, nodes)):
        with suppress(LazyOperand):  # it reads more lazy arrays from outside
            return typed(snapshot(compiled), given[0], given[1], is_users=True)
    return _traced(compiled, args, kwargs)


def _traced(compiled: Compiled, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    given = (compiled.function, tuple(args), kwargs)
    function, args, kwargs = snapshot(given, _as_input, isinstance=_is_instance)
    if isinstance(function, partial) and function.func in gradients.TAKERS:
        function = partial(gradients.TAKERS[function.func], *function.args)
    with np.errstate(all="ignore"):
        return tracing.traced(lambda: trees.mapped(_as_result, function(*args, **kwargs)))
