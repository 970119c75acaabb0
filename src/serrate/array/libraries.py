"""Nodes from pandas and torch, whose own conversions to Arrow or NumPy fail or change values."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from serrate.array.arrow import import_arrow
from serrate.array.fields import deferred
from serrate.array.nodes import Node, Ragged
from serrate.array.offsets import checked_lengths, checked_offsets, first_true
from serrate.array.select import between, runs, take

Build = Callable[[Any], Node]
"""Makes the node of a list or a NumPy array."""


def from_series(series: Any, build: Build) -> Node:
    """NaN in a column of floats stays NaN. Anywhere else, what pandas calls missing is null."""
    import pandas as pd

    series = pd.Series(series, dtype=series.dtype, copy=False)  # it may be an index or an array
    kind = series.dtype.kind if isinstance(series.dtype, np.dtype) else None
    if kind == "O":
        items = series.to_numpy()
        return build(np.where(pd.isna(items), np.array(None), items))
    if kind is not None and not (kind in "mM" and series.hasnans):
        return build(series.to_numpy())
    import pyarrow as pa

    return import_arrow(pa.array(series))


def from_frame(frame: Any, build: Build) -> Node:
    """The named levels of the index, such as `groupby` leaves, and then the columns."""
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(named) if named else frame.copy(deep=False)
    places = {str(name): k for k, name in enumerate(frame.columns)}
    if len(places) < len(frame.columns):
        names = list(frame.columns)
        raise ValueError(f"The columns of a table need distinct names, but they are {names}.")

    @cache
    def whole(name: str) -> Node:
        return from_series(frame.iloc[:, places[name]], build)

    def make(name: str, start: int, stop: int) -> Node:
        column = frame.iloc[start:stop, places[name]]
        if column.dtype == object:  # only all of its items tell its type
            return between(whole(name), start, stop)
        return from_series(column, build)

    return deferred(len(frame), places, make)


def from_tensor(tensor: Any, build: Build) -> Node:
    import torch

    tensor = tensor.detach()
    if not tensor.is_nested:
        if tensor.dtype == torch.bfloat16:  # which NumPy lacks
            tensor = tensor.float()
        return build(tensor.resolve_conj().resolve_neg().numpy())
    if tensor.layout != torch.jagged or isinstance(tensor.shape[1], int):
        return build(list(tensor.unbind()))
    values, starts = from_tensor(tensor.values(), build), tensor.offsets().numpy()
    if tensor.lengths() is None:
        offsets, first = checked_offsets(starts, values.length)
        return Ragged(offsets, between(values, first, first + offsets.total))
    lengths, starts = tensor.lengths().numpy(), starts[:-1].astype(np.int64)
    if (i := first_true((starts < 0) | (lengths > values.length - starts))) is not None:
        raise ValueError(f"Row {i} of the jagged tensor lies outside its {values.length} values.")
    offsets = checked_lengths(lengths, int(lengths.sum()))
    return Ragged(offsets, take(values, runs(starts, offsets)))
