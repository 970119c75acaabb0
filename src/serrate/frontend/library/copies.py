"""`copy`, and the functions of `dataclasses` that copy."""

from __future__ import annotations

import collections
import copy
import dataclasses
from typing import Any

import numpy as np

from serrate.frontend.library.primitives import field_names, is_callers_set, is_constant, refuse
from serrate.frontend.natives import stands_for

_CONTAINERS = (list, dict, set, collections.deque, np.ndarray)
_ATOMS = (int, float, np.generic, str, range, frozenset)


def _is_atom(x: Any) -> bool:
    if isinstance(x, tuple):
        found = True
        for item in x:
            found &= _is_atom(item)
        return found
    return is_constant(x) or isinstance(x, _ATOMS)


@stands_for(copy.copy)
def shallow_copy(x: Any) -> Any:
    if is_callers_set(x):
        return x.copy()
    if isinstance(x, set):
        return set(list(x))  # CPython goes through a list, which may change the order
    if isinstance(x, _CONTAINERS):
        return x.copy()
    if not (isinstance(x, tuple) or _is_atom(x)):
        refuse(
            "`copy.copy` of this object cannot be compiled.\n"
            "Call its class, or `dataclasses.replace`."
        )
    return x


@stands_for(copy.deepcopy)
def deepcopy(x: Any) -> Any:
    if isinstance(x, np.ndarray):
        return x.copy()
    if not isinstance(x, list):
        return _atom(x)
    made: list[Any] = []
    for i, item in enumerate(x):
        if isinstance(item, list):
            # A list that is held twice is copied once.
            first = 0
            while x[first] is not item:
                first += 1
            made.append(made[first] if first < i else [_atom(each) for each in item])
        else:
            made.append(_atom(item))
    return made


def _atom(x: Any) -> Any:
    if isinstance(x, frozenset) or not _is_atom(x):
        refuse(
            "`copy.deepcopy` can be compiled for arrays, and for lists, or lists of lists, "
            "of numbers and tuples.\nCopy this with a comprehension."
        )
    return x


def _names(obj: Any, only_init: bool) -> tuple[str, ...]:
    names = field_names(type(obj), only_init)
    if names is None:
        raise TypeError("this should be called on dataclass instances")
    return names


@stands_for(dataclasses.replace)
def replace(obj: Any, /, **changes: Any) -> Any:
    names = _names(obj, True)
    for name in changes:
        if name not in names and name in _names(obj, False):
            refuse(f"The field `{name}` has init=False, so it cannot be replaced.\nLeave it out.")
    kept = {name: getattr(obj, name) for name in names if name not in changes}
    return type(obj)(**kept, **changes)


def _converted(value: Any, as_dict: bool) -> Any:
    if field_names(type(value), False) is not None:
        return asdict(value) if as_dict else astuple(value)
    if isinstance(value, list):
        return [_converted(item, as_dict) for item in value]
    if type(value) is tuple:
        return tuple([_converted(item, as_dict) for item in value])
    return deepcopy(value)


@stands_for(dataclasses.astuple)
def astuple(obj: Any) -> tuple[Any, ...]:
    return tuple([_converted(getattr(obj, name), False) for name in _names(obj, False)])


@stands_for(dataclasses.asdict)
def asdict(obj: Any) -> dict[str, Any]:
    return {name: _converted(getattr(obj, name), True) for name in _names(obj, False)}
