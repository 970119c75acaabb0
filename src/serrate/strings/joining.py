"""Joining strings: those of several arrays, or those along an axis."""

import functools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from serrate.array import Offsets
from serrate.array.limits import check_fits
from serrate.array.nodes import Axis
from serrate.array.offsets import Ints
from serrate.array.select import runs
from serrate.runtime.hosted import hosted
from serrate.strings.buffers import Flat, arrow, compute, retyped, unpack
from serrate.strings.operands import Frame, Text, integer, text


@hosted(
    inputs=["inputs: N * string"],
    outputs=["joined: string"],
    attrs=["N: int", "separator: string = ''"],
    ragged=("inputs",),
    per="element",
    tensorflow="strings.join",
    awkward="str.join_element_wise",
    namespace="strings",
)
def join(inputs: Sequence[Any], separator: str | bytes = "") -> Any:
    """The strings at each place of several arrays, which broadcast, joined into one.

    inputs: Arrays that all hold `str` or all hold `bytes`. A single string takes their type.
    separator: What to put between them.
    """
    if not isinstance(inputs, list | tuple):
        raise TypeError(f"strings.join: `inputs` must be a list, not {type(inputs).__name__}.")
    if not inputs:
        raise ValueError("strings.join: `inputs` must hold at least one array.")
    parts = [text("join", each, f"inputs[{k}]") for k, each in enumerate(inputs)]
    arrays = [part for part in parts if part.axes] or parts[:1]
    lead = arrays[0]
    for other in arrays:
        if other.is_str != lead.is_str:
            raise TypeError(
                f"{lead.op}: one of `{lead.argument}` and `{other.argument}` holds str, "
                "and the other bytes."
            )
    frame, positions = _broadcast(arrays)
    count = len(lead.flat if positions[0] is None else positions[0])
    between = _scalar(lead, separator, "separator")
    size = count * (len(parts) - 1) * len(between.as_buffer())
    columns, taken = [], iter(positions)
    for part in parts:
        if part.axes or part is lead:
            at, bounds = next(taken), unpack(part.flat)[0]
            size += bounds.total if at is None else bounds.lengths()[at].sum(dtype=float)
            check_fits(lead.op, size)
            columns.append(part.flat if at is None else part.flat.take(at))
        else:
            columns.append(_scalar(lead, part.flat[0].as_py(), part.argument))
            size += count * len(columns[-1].as_buffer())
    check_fits(lead.op, size)
    return frame.strings(compute().binary_join_element_wise(*columns, between))


@hosted(
    inputs=["x: string"],
    outputs=["joined: string"],
    attrs=["axis: int", "keepdims: bool = false", "separator: string = ''"],
    ragged=("x",),
    per="axis",
    tensorflow="strings.reduce_join",
    awkward="str.join",
    namespace="strings",
)
def reduce_join(
    x: Any, axis: int | None = None, keepdims: bool = False, separator: str | bytes = ""
) -> Any:
    """The strings along an axis joined into one, which is empty if there are none.

    axis: One axis, or `None` for all. Ragged rows under it are aligned at their start.
    keepdims: Whether to leave the axis, with size 1.
    separator: What to put between them.
    """
    source, pa = text("reduce_join", x), arrow()
    flat, rank = source.flat, len(source.axes)
    between = _scalar(source, separator, "separator")
    if axis is None:
        kept: list[Axis] = [1] * rank if keepdims else []
        groups = Offsets.uniform(1, len(flat))
    else:
        axis = integer(source.op, axis, "axis")
        if not -rank <= axis < rank:
            raise np.exceptions.AxisError(axis, rank, source.op)
        axis %= rank
        inner, groups, order = _grouped(source.axes, axis)
        kept = [*source.axes[:axis], *[1] * bool(keepdims), *inner]
        flat = flat if order is None else flat.take(order)
    check_fits(source.op, len(flat) * len(between.as_buffer()))
    lists = pa.LargeListArray.from_arrays(groups.array, flat)
    joined = retyped(compute().binary_join(lists, between), source.is_str)
    return Frame(source.op, "x", tuple(kept)).strings(joined)


def _scalar(source: Text, value: Any, name: str) -> Flat:
    return arrow().scalar(source.constant(value, name), source.flat.type)


def _broadcast(arrays: Sequence[Text]) -> tuple[Frame, Sequence[Ints | None]]:
    """The common axes, and which element of each array goes in each place, unless it is its own."""
    lead = arrays[0]
    if all(_same_axes(lead.axes, other.axes) for other in arrays):
        return lead, [None] * len(arrays)
    positions = [each.numbers(np.arange(len(each.flat))) for each in arrays]
    try:
        zeros = functools.reduce(operator.add, positions) * 0
    except ValueError as error:
        raise ValueError(f"{lead.op}: `inputs` do not broadcast: {error}") from None
    frame = Frame(lead.op, "inputs", (zeros.layout.length, *zeros.layout.axes))
    return frame, [
        None if _same_axes(frame.axes, each.axes) else (own + zeros).layout.values
        for each, own in zip(arrays, positions)
    ]


def _same_axes(first: Sequence[Axis], second: Sequence[Axis]) -> bool:
    return len(first) == len(second) and all(
        a.matches(b) if isinstance(a, Offsets) and isinstance(b, Offsets) else a == b
        for a, b in zip(first, second)
    )


def _grouped(axes: Sequence[Axis], axis: int) -> tuple[list[Axis], Offsets, Ints | None]:
    """The result's axes after `axis`, its groups, and the order that puts each group together."""
    count = 1
    for outer in axes[:axis]:
        count = outer.total if isinstance(outer, Offsets) else count * outer
    along = _as_offsets(axes[axis], count)
    if axis == len(axes) - 1:
        return [], along, None
    targets = np.repeat(np.arange(count), along.lengths())  # where each item of a level goes
    merged: list[Axis] = []
    for inner in axes[axis + 1 :]:
        if isinstance(inner, Offsets):
            longest = np.zeros(count, np.int64)
            np.maximum.at(longest, targets, inner.lengths())
            merged.append(Offsets.of_lengths(longest))
        else:
            merged.append(inner)
        places = _as_offsets(merged[-1], count)
        targets = runs(places.array[targets], _as_offsets(inner, len(targets)))
        count = places.total
    groups = Offsets.of_lengths(np.bincount(targets, minlength=count))
    # NumPy sorts 16-bit keys by radix.
    keys = targets.astype(np.uint16) if count <= 2**16 else targets
    return merged, groups, np.argsort(keys, kind="stable")


def _as_offsets(axis: Axis, rows: int) -> Offsets:
    return axis if isinstance(axis, Offsets) else Offsets.uniform(rows, axis)
