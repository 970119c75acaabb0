"""Times as the counts of their units, which are what ops on them work with.

NaT is the least int64, so it wins a minimum as it is. One less than each count, wrapping, is a
*key* under which NaT is the greatest instead: that is how it wins a maximum and sorts last.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from serrate.ir.nodes import Atom
from serrate.ops.promotion import common_type
from serrate.ops.registry import OPS
from serrate.staged.broadcasting import elementwise
from serrate.staged.compound import Masked, unmasked
from serrate.staged.convert import array_like
from serrate.staged.parts import Parts, of_parts
from serrate.staged.stage import current
from serrate.staged.times import rescaled
from serrate.staged.values import Value, as_num, number

Dtype = np.dtype[Any]


def is_time(value: Value) -> bool:
    return isinstance(unmasked(value), Parts) and unmasked(value).is_time


def each_count(change: Callable[[Atom], Atom], x: Value) -> Value:
    if isinstance(x, Masked):
        return Masked(each_count(change, x.values), x.masks)
    return elementwise(lambda count: number(change(as_num(count).atom)), x)


def dtype_of(x: Value) -> Dtype:
    if is_time(x):
        found: Dtype = unmasked(x).dtype
        return found
    return common_type(array_like(x)).numpy


def counts_in(x: Value, unit: Dtype) -> Value:
    if isinstance(x, Masked):
        return Masked(counts_in(x.values, unit), x.masks)
    if not is_time(x):
        return OPS["astype"](x, np.int64)
    if x.dtype == unit:
        return x.values[0]
    return each_count(lambda count: rescaled(count, x.dtype, unit), x.values[0])


def keys_in(x: Value, unit: Dtype) -> Value:
    return each_count(lambda count: current().sub(count, 1), counts_in(x, unit))


def from_keys(keys: Value, unit: Dtype) -> Parts:
    return of_parts(unit, [each_count(lambda key: current().add(key, 1), keys)])
