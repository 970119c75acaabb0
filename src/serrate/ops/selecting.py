"""`x[key]`, where `x` holds records or nulls, or the key names fields or holds nulls."""

from __future__ import annotations

from collections.abc import Sequence

from serrate.ir.nodes import ONE, Atom
from serrate.ir.types import BOOL
from serrate.ops import nulls, records
from serrate.ops.indexing import OUT_OF_RANGE, axes_used, is_everything, normal_keys
from serrate.ops.parted_calls import Call
from serrate.ops.picking import field
from serrate.ops.reach import Reach
from serrate.ops.registry import OPS
from serrate.staged import lists, sequences
from serrate.staged.compound import (
    Masked,
    Run,
    is_array,
    is_serrate,
    masks_of,
    reshaped,
    unmasked,
    with_nulls,
    without_nulls,
)
from serrate.staged.control import split
from serrate.staged.records import Records
from serrate.staged.tensor import Tensor
from serrate.staged.values import Value, number


def names_fields(key: Value) -> bool:
    """Whether this is the name of a field, or a list of several."""
    items = lists.known_items(key) if lists.is_list(key) else [key]
    return bool(items) and all(isinstance(item, str) for item in items or ())


def _fields(x: Value, key: Value) -> Value:
    if isinstance(key, str):
        return field(x, key)
    own = {name: field(x, name) for name in lists.known_items(key) or ()}
    return with_nulls(Records(None, Run(x.axes, is_serrate=is_serrate(x)), own), *masks_of(x))


def getitem(call: Call) -> Value:
    x, key = call["x"], call["key"]
    given = key if isinstance(key, tuple) else (key,)
    if any(map(names_fields, given)):
        for each in filter(names_fields, given):
            x = _fields(x, each)
        return _rest(x, [each for each in given if not names_fields(each)])
    if len(given) == 1 and is_array(key := given[0]) and isinstance(unmasked(key), Tensor):
        if unmasked(key).dtype is BOOL and (key.ndim == 1 or x.is_ragged or key.is_ragged):
            return OPS["boolean_mask"](x, key)
        if isinstance(key, Masked) and key.values.dtype is not BOOL:
            return OPS["take"](x, key, 0)
    keys = normal_keys(tuple(map(_without_nulls, given)), x.ndim)
    while keys and is_everything(keys[-1]):
        keys.pop()
    if not keys:
        return x
    if not (isinstance(x, Masked | Records)):
        return _rest(x, keys)
    if isinstance(keys[0], Atom) and not any(isinstance(each, Tensor) for each in keys):
        item = x.row(sequences.position(keys[0], x.length(), OUT_OF_RANGE))
        return split(lambda case: None if case is None else _rest(case, keys[1:]), item)
    if len(keys) == 1 and isinstance(keys[0], slice):
        first, step, count = sequences.slice_range(keys[0], x.length())
        if step is ONE:
            return reshaped(x, 1, [count], first)
    return _moved(call, x, keys)


def _without_nulls(key: Value) -> Value:
    is_mask = isinstance(key, Masked) and getattr(key.values, "dtype", None) is BOOL
    return nulls.filled_in(key, False) if is_mask else without_nulls(key, "this index")


def _as_key(keys: Sequence[Value]) -> tuple[Value, ...]:
    return tuple(number(key) if isinstance(key, Atom) else key for key in keys)


def _rest(x: Value, keys: Sequence[Value]) -> Value:
    return OPS["getitem"](x, _as_key(keys)) if keys else x


def _moved(call: Call, x: Value, keys: list[Value]) -> Value:
    """With null rows, the keys are applied one at a time, so that each has one axis to work on."""
    k = next(k for k, key in enumerate(keys) if not is_everything(key))
    used, reach = axes_used(keys[k]), Reach(0, x.ndim)
    has_null_rows = any(mask.ndim < x.ndim for mask in masks_of(x))
    if has_null_rows and sum(isinstance(key, Tensor) for key in keys) <= 1:
        if k + 1 < len(keys):
            made = _rest(x, keys[: k + 1])
            done = getattr(made, "ndim", 0) - (x.ndim - k - used)
            later = [*[slice(None)] * done, *keys[k + 1 :]]
            return split(lambda case: None if case is None else _rest(case, later), made)
        reach = Reach(k, k + used) if used else Reach(max(k - 1, 0), max(k, 1))
    call = call.replacing({"x": x, "key": _as_key(keys)})
    return nulls.apply(call, reach) if isinstance(x, Masked) else records.by_places(call, None)
