"""How the NumPy functions of `library/` take ragged arrays and nulls, though they are not ops.

A function that is *made of ops* takes them as it stands. Any other is *lifted*: it runs on each of
the dense arrays that lie below the last ragged axis, with its `axis` counted from the end.
"""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from serrate.errors import Refusal
from serrate.frontend.natives import Native, accepts, call, stands_for
from serrate.frontend.rows import over_rows
from serrate.ir.nodes import Atom
from serrate.ops.layouts import kinds_of, matched
from serrate.ops.null_rows import around_nulls, outermost_nulls
from serrate.ops.nulls import filled_in
from serrate.ops.picking import counting, picked
from serrate.ops.registry import normal_axis
from serrate.ops.rows import with_kept_axes
from serrate.staged import lists
from serrate.staged.compound import (
    Compound,
    is_array,
    is_serrate,
    marked,
    masks_of,
    merged,
    without_nulls,
)
from serrate.staged.control import split
from serrate.staged.convert import array_like
from serrate.staged.lifting import build, packed, stack
from serrate.staged.numbers import static
from serrate.staged.stage import changed, current
from serrate.staged.tensor import Memory, Tensor
from serrate.staged.values import Value, cases_of

Arguments = dict[str, Value]


@dataclass(frozen=True)
class MadeOfOps:
    arrays: tuple[str, ...]  # the parameters that may be ragged
    merges: bool = False  # whether Python can run it on lazy arrays, to reduce over partitions


@dataclass(frozen=True)
class Lifted:
    """Those of `arrays` that have the most axes are split into rows. The rest is shared."""

    arrays: tuple[str, ...]
    axis: Literal["kept", "resized", "reduced"]  # what becomes of it
    flattens: bool = False  # when there is no axis
    # Null elements raise, unless it only moves the elements of its first array, or skips NaN.
    elements: Literal["read", "moved", "skipped"] = "read"
    is_elementwise: bool = False  # it takes no `axis`, and any will do


FORMS: dict[Callable[..., Any], MadeOfOps | Lifted] = {
    np.append: MadeOfOps(("arr", "values")),
    np.apply_along_axis: MadeOfOps(("arr",)),
    np.argpartition: Lifted(("a",), "kept", flattens=True),
    np.array_split: MadeOfOps(("ary",)),
    np.compress: Lifted(("a", "condition"), "resized", flattens=True, elements="moved"),
    np.cross: Lifted(("a", "b"), "resized"),
    np.cumulative_prod: MadeOfOps(("x",)),
    np.cumulative_sum: MadeOfOps(("x",)),
    np.delete: Lifted(("arr", "obj"), "resized", flattens=True, elements="moved"),
    np.digitize: Lifted(("x",), "kept", is_elementwise=True),
    np.ediff1d: Lifted(("ary",), "resized", flattens=True),
    np.gradient: Lifted(("f", "spacing"), "kept"),
    np.insert: Lifted(("arr", "obj", "values"), "resized", flattens=True),
    np.interp: Lifted(("x",), "kept", is_elementwise=True),
    np.lexsort: MadeOfOps(("keys",)),
    np.linalg.cross: Lifted(("x1", "x2"), "resized"),
    np.linalg.norm: MadeOfOps(("x",), merges=True),
    np.linalg.vecdot: MadeOfOps(("x1", "x2"), merges=True),
    np.linalg.vector_norm: MadeOfOps(("x",), merges=True),
    np.nanargmax: MadeOfOps(("a",), merges=True),
    np.nanargmin: MadeOfOps(("a",), merges=True),
    np.nancumprod: MadeOfOps(("a",)),
    np.nancumsum: MadeOfOps(("a",)),
    np.nanmedian: Lifted(("a",), "reduced", flattens=True, elements="skipped"),
    np.nanpercentile: Lifted(("a",), "reduced", flattens=True, elements="skipped"),
    np.nanquantile: Lifted(("a",), "reduced", flattens=True, elements="skipped"),
    np.partition: Lifted(("a",), "kept", flattens=True),
    np.polyval: Lifted(("x",), "kept", is_elementwise=True),
    np.roll: Lifted(("a",), "kept", elements="moved"),
    np.split: MadeOfOps(("ary",)),
    np.trapezoid: Lifted(("y", "x"), "reduced"),
    np.unwrap: Lifted(("p",), "kept"),
    np.vecdot: MadeOfOps(("x1", "x2"), merges=True),
}


def name_of(function: Callable[..., Any]) -> str:
    module = getattr(function, "__module__", "numpy")  # a ufunc has none before NumPy 2.2
    return f"{module.replace('numpy', 'np')}.{function.__name__}"


def is_beyond_numpy(value: Value) -> bool:
    """Whether this is an array with a ragged axis or nulls."""
    return any(is_array(x) and (x.is_ragged or masks_of(x)) for x in cases_of(value))


def bound_to(
    body: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]
) -> inspect.BoundArguments:
    """The arguments of a library function, with its defaults."""
    signature = inspect.signature(body)
    if problem := accepts(signature, args, kwargs):
        raise Refusal(
            f"Serrate cannot make a call with these arguments: {problem}.\n"
            "Leave that argument out, or check the call."
        )
    bound = signature.bind(*args, **kwargs)
    bound.apply_defaults()
    return bound


def ragged_call(
    function: Callable[..., Any], body: Value, args: Sequence[Value], kwargs: Arguments
) -> Value:
    """A call of a function of `FORMS`, for which the library has this `body`."""
    form = FORMS[function]
    if isinstance(form, MadeOfOps):
        return call(body, *args, **kwargs)
    bound = bound_to(body, args, kwargs)

    def run(given: Arguments) -> Value:
        made = inspect.BoundArguments(bound.signature, given)
        return call(body, *made.args, **made.kwargs)

    def one(*values: Value) -> Value:
        given = dict(zip(bound.arguments, values))
        if function is np.insert:
            _check_insertion(given)
        return _Lifting(name_of(function), form, run).whole(given)

    return split(one, *bound.arguments.values())


def _check_insertion(given: Arguments) -> None:
    """At a single position, NumPy lays `values` across the rows, where one row would take all."""
    obj = given["obj"]
    is_single = not isinstance(obj, slice) and not _rank(obj)
    if is_single and _rank(given["values"]) and given["axis"] is not None:
        raise Refusal(
            "At a single position of a ragged array, `np.insert` takes one number.\n"
            "Put the position in a list. For one value a row, also write `values[:, None]`."
        )


def _rank(value: Value) -> int:
    if isinstance(value, tuple) or lists.is_list(value):
        value = array_like(value)
    return max(x.ndim if is_array(x) else 0 for x in cases_of(value))


def _last_ragged(arrays: Sequence[Value]) -> int:
    return max((k for x in arrays for k, found in enumerate(kinds_of(x.axes)) if found), default=0)


def _check_axis(k: int, depth: int) -> None:
    if k < depth:
        raise Refusal(
            f"On this ragged array, `axis` must be {depth} or later, not {k}.\n"
            "To work across the rows, pad them first with `x.to_padded(fill)`."
        )


@dataclass(frozen=True)
class _Lifting:
    name: str
    form: Lifted
    run: Callable[[Arguments], Value]  # the function, on dense arrays

    def whole(self, given: Arguments) -> Value:
        names = [name for name in self.form.arrays if is_array(given[name])]
        rank = max((given[name].ndim for name in names), default=0)
        names = [name for name in names if given[name].ndim == rank]
        shared = {name: value for name, value in given.items() if name not in names}
        given = given | {name: self._plain(value) for name, value in shared.items()}
        if not names:
            return self.run(given)
        if self.form.is_elementwise:
            made = self._along(given, names, rank - 1)
        elif static(given.get("axis"), "An axis") is None:
            made = self._flattened(given, names, rank)
        elif _rank(given.get("q")):
            made = self._for_each_q(given, names[0])
        else:
            made = self._along(given, names, normal_axis(given["axis"], rank))
        return marked(made, is_serrate=any(is_serrate(given[name]) for name in names))

    def _plain(self, value: Value) -> Value:
        return without_nulls(value, f"`{self.name}`")

    def _numbers(self, x: Value) -> Value:
        """`x` with no nulls left."""
        masks = masks_of(x)
        if self.form.elements == "skipped" and masks and masks[-1].ndim == x.ndim:
            return filled_in(x, math.nan)
        return self._plain(x)

    def _for_each_q(self, given: Arguments, name: str) -> Value:
        """Several quantiles make a first axis, under which there can be no null rows."""
        x = given[name]
        if outermost_nulls([x], normal_axis(given["axis"], x.ndim)) is not None:
            given = given | {name: self._plain(x)}
        return split(
            lambda q: stack(q.length, lambda i: self.whole(given | {"q": q.row(i)})),
            array_like(given["q"]),
        )

    def _flattened(self, given: Arguments, names: list[str], rank: int) -> Value:
        if not self.form.flattens:
            raise Refusal("On a ragged array, this function needs an axis.\nGive `axis=-1`.")
        flat = given | {name: merged(given[name], rank) for name in names}
        made = self._on_numbers(flat, names, self.run)
        if static(given.get("keepdims", False), "`keepdims`"):
            first = _rank(given.get("q"))
            return with_kept_axes(made, range(first, first + rank - 1))
        return made

    def _along(self, given: Arguments, names: list[str], k: int) -> Value:
        arrays = [given[name] for name in names]
        _check_axis(k, _last_ragged(arrays))
        if (depth := outermost_nulls(arrays, k)) is None:
            return self._on_numbers(given, names, lambda each: self._by_rows(each, names, k))

        def without(drop: Callable[[Value], Value]) -> Value:
            return self._along(given | {name: drop(given[name]) for name in names}, names, k)

        return around_nulls(arrays, depth, without)

    def _on_numbers(
        self, given: Arguments, names: list[str], run: Callable[[Arguments], Value]
    ) -> Value:
        """`run`, with plain numbers for the arrays. What is only moved goes by its position."""
        first = self.form.arrays[0]
        x = given[first]
        is_moved = self.form.elements == "moved" and isinstance(x, Compound)
        by_places = is_moved and outermost_nulls([x], x.ndim - 1) is None
        if by_places:
            given = given | {first: counting(x.axes)}
        given = given | {name: self._numbers(given[name]) for name in names}
        if not all(isinstance(given[name], Tensor) for name in names):
            raise Refusal(
                "On a ragged array, this function takes only real numbers.\n"
                "Convert with `astype`, or pick a field."
            )
        made = run(given)
        return picked(merged(x, x.ndim), made) if by_places else made

    def _by_rows(self, given: Arguments, names: list[str], k: int) -> Value:
        depth = _last_ragged([given[name] for name in names])
        if not depth:
            return self.run(given)
        model = given[names[0]]
        outer, what = model.axes[:depth], " and ".join(f"`{name}`" for name in names)
        arrays = [matched(given[name], outer, self.name, what) for name in names]
        keepdims = static(given.get("keepdims", False), "`keepdims`")
        given = given | {"axis": k - model.ndim} | ({"keepdims": False} if keepdims else {})

        def leaf(*items: Tensor) -> Value:
            rows = [replace(x, is_serrate=False, memory=Memory("an input")) for x in items]
            return self.run(given | dict(zip(names, rows)))

        if self.form.axis == "kept":
            return build(model.axes, depth, lambda *x: _shaped_as(leaf(*x), x[0]), *arrays)
        is_ragged = self.form.axis == "resized" or k > depth
        made = _stacked(leaf, arrays, [*kinds_of(outer), is_ragged])
        return with_kept_axes(made, [k]) if keepdims else made


def _shaped_as(made: Value, item: Tensor) -> Value:
    """`made`, under the very sizes of `item`, which it is known to have."""
    return split(lambda case: replace(packed(case), axes=item.axes), made)


def _stacked(leaf: Callable[..., Value], arrays: Sequence[Value], kinds: Sequence[bool]) -> Value:
    """`leaf` of the items. `kinds` says which axes above them, and the next, are ragged."""
    s = current()
    if len(kinds) == 1:
        return leaf(*arrays)

    def item(i: Atom) -> Value:
        with changed(s, row=s.row or i):
            return _stacked(leaf, [x.row(i) for x in arrays], kinds[1:])

    return stack(arrays[0].length, item, None, kinds[1:])


@stands_for()
def each_last_row(function: Value, a: Value, axis: Value) -> Value:
    """`rowwise`, down to the last axis."""
    rank = a.ndim
    _check_axis(normal_axis(axis, rank), rank - 1)
    if rank == 1:
        return call(function, a)
    return over_rows(Native(lambda row: each_last_row(function, row, -1)), [a], {})
