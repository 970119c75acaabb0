"""`Array` and `array`: the public face of the node tree."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import Any, Generic, NoReturn, TypeVar

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import DTypeLike, NDArray

from serrate.array import describe, records, reshape, select
from serrate.array.arrow import to_arrow, to_arrow_table
from serrate.array.awkward import to_awkward
from serrate.array.build import build
from serrate.array.display import display
from serrate.array.export import as_numpy, to_list, to_numpy
from serrate.array.hints import instead_of
from serrate.array.layout import Layout, holds_numbers, layout_of
from serrate.array.nodes import (
    Fixed,
    Node,
    Nullable,
    Ragged,
    Record,
    Untyped,
    Values,
    check_depth,
    dense_view,
    levels,
    nest,
    unmasked,
)
from serrate.array.notebook import to_html
from serrate.array.offsets import (
    Ints,
    Offsets,
    checked_lengths,
    checked_offsets,
    checked_prefixes,
    checked_row_ids,
)
from serrate.array.operators import Operators
from serrate.array.padding import padded
from serrate.extras import require

T = TypeVar("T")


class _cached(Generic[T]):
    """`functools.cached_property` without the lock that Python 3.11 could carry into a fork."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self.compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        value = instance.__dict__[self.compute.__name__] = self.compute(instance)
        return value


class Array(Operators):
    """An immutable array whose later axes are each dense or ragged. Make one with `sr.array`."""

    # An array starts with one of `_node` and `layout`, and derives the other when it is asked for.

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise TypeError("Make an array with sr.array(...) or sr.Array.from_offsets(...).")

    @_cached
    def _node(self) -> Node:
        length, axes, values = self.__dict__["layout"]
        return nest(length, axes, Values(values))

    @_cached
    def layout(self) -> Layout:
        """The axes and flat values, for the compiler. `TypeError` unless they are plain numbers."""
        return layout_of(self._node)

    @classmethod
    def from_layout(cls, layout: Layout) -> Array:
        """Wrap the result of a kernel. For the compiler only: nothing is checked."""
        result = object.__new__(cls)
        result.__dict__["layout"] = layout
        return result

    @staticmethod
    def from_offsets(values: Any, offsets: Any) -> Array:
        """Row `i` is `values[offsets[i]:offsets[i + 1]]`."""
        child = build(values)
        checked, start = checked_offsets(_integers(offsets, "offsets"), child.length)
        return _rows(checked, select.between(child, start, start + checked.total))

    @staticmethod
    def from_lengths(values: Any, lengths: Any) -> Array:
        """Row `i` is the next `lengths[i]` values."""
        child = build(values)
        return _rows(checked_lengths(_integers(lengths, "lengths"), child.length), child)

    @staticmethod
    def from_row_ids(values: Any, row_ids: Any, nrows: int | None = None) -> Array:
        """Value `j` goes in row `row_ids[j]`. Ids are sorted; the last sets the default `nrows`."""
        child = build(values)
        rows = None if nrows is None else operator.index(nrows)
        return _rows(checked_row_ids(_integers(row_ids, "row_ids"), child.length, rows), child)

    @staticmethod
    def from_padded(dense: Any, lengths: Any) -> Array:
        """Row `i` is `dense[i, :lengths[i]]`."""
        lists = reshape.lists_on(build(dense), 1)
        # Nested lists arrive ragged, even if they are all equally long.
        width = lists.size if isinstance(lists, Fixed) else reshape.common_length(lists.offsets, 1)
        offsets = checked_prefixes(_integers(lengths, "lengths"), lists.length, width)
        kept = select.runs(np.arange(lists.length) * width, offsets)
        return _rows(offsets, select.take(lists.child, kept))

    def to_padded(self, fill: Any) -> Array:
        """A dense array of the same dtype, with each ragged axis as long as its longest row."""
        is_quicker = self._is_ragged_numbers() and type(fill) in (int, float)
        if is_quicker or isinstance(levels(self._node).leaf, Untyped):  # `fill` gives it a type
            return self._to_padded(fill)  # type: ignore[no-any-return]
        return wrap(padded(self._node, fill))

    def _is_ragged_numbers(self) -> bool:
        """Whether an op is the quicker way to copy rows. The nodes can do it for any elements."""
        return holds_numbers(self._node) and None in self.shape

    @property
    def shape(self) -> tuple[int | None, ...]:
        """The size of each axis, or `None` for a ragged one."""
        return describe.shape_of(self._node)

    @_cached
    def dtype(self) -> np.dtype[Any]:
        """The type of the elements, whether or not some are null."""
        return describe.dtype_of(self._node)

    @property
    def ndim(self) -> int:
        """The number of axes, dense and ragged."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return describe.size_of(self._node)

    @property
    def fields(self) -> tuple[str, ...]:
        """The names of the fields, if the elements are records."""
        return describe.fields_of(self._node)

    @property
    def offsets(self) -> Ints:
        """Where each row starts in `values`, from 0, and where the last one ends. Read-only."""
        offsets = reshape.offsets_of(reshape.lists_on(self._node, 1))
        # Unlike a plain view, this can never be made writable again.
        return np.asarray(offsets.array.data.toreadonly())

    @property
    def values(self) -> Array:
        """The array with its first two axes merged."""
        return wrap(reshape.lists_on(self._node, 1).child)

    @property
    def flat_values(self) -> Array:
        """The array with all axes up to the last ragged one merged."""
        ragged = [axis for axis, size in enumerate(self.shape) if size is None]
        return wrap(reshape.lists_on(self._node, ragged[-1]).child) if ragged else self

    def lengths(self, axis: int = 1) -> Any:
        """The length of each row along `axis`, as an array of shape `shape[:axis]`."""
        axis = normalize_axis_index(axis, self.ndim)
        if axis == 0:
            return np.int64(len(self))
        return wrap(reshape.lengths_on(self._node, axis))

    def row_ids(self) -> Array:
        """The row of each item of `values`."""
        lengths = reshape.offsets_of(reshape.lists_on(self._node, 1)).lengths()
        return wrap(Values.borrow(np.repeat(np.arange(len(self)), lengths)))

    def tolist(self) -> list[Any]:
        """Nested lists of Python scalars, with a dict for a record and `None` for a null."""
        return to_list(self._node)

    def to_numpy(self) -> NDArray[Any]:
        """A dense array as a read-only NumPy array: structured for records, masked for nulls."""
        return to_numpy(self._node)

    def to_pandas(self) -> Any:
        """A `DataFrame` for a table, or else a `Series`."""
        require("pandas", "`to_pandas`")
        if isinstance(unmasked(self._node), Record):  # joining columns into blocks would copy them
            return to_arrow_table(self._node).to_pandas(split_blocks=True)
        return to_arrow(self._node).to_pandas()

    def to_awkward(self) -> Any:
        """The same data as an `awkward.Array`, which shares its memory."""
        return to_awkward(self._node)

    def item(self) -> Any:
        """The only element, as a Python scalar."""
        if self.size != 1:
            raise ValueError(f"Only an array of one element is a scalar; this has {self.size}.")
        last = self.ndim - 1
        return to_list(reshape.lists_on(self._node, last).child if last else self._node)[0]

    def __bool__(self) -> bool:
        if self.size != 1:
            raise ValueError(
                f"The truth value of an array of {self.size} elements is ambiguous. "
                "Use x.any(), x.all() or len(x)."
            )
        return bool(self.item())

    def __int__(self) -> int:
        return int(self._scalar())

    def __float__(self) -> float:
        return float(self._scalar())

    def _scalar(self) -> Any:
        if self.size != 1:  # NumPy's class for `int` and `float`, unlike for `item`
            raise TypeError(f"Only an array of one element is a scalar; this has {self.size}.")
        return self.item()

    def __len__(self) -> int:
        return self._node.length

    def __iter__(self) -> Iterator[Any]:
        node = self._node
        if isinstance(node, Values):
            return iter(node.data)
        return (wrap_item(select.item(node, i)) for i in range(node.length))

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, int | np.integer) and not isinstance(key, bool):
            index, length = operator.index(key), len(self)
            if not -length <= index < length:
                raise IndexError(f"Index {index} is out of range for axis 0 of length {length}.")
            return wrap_item(select.item(self._node, index % length))
        if isinstance(key, slice):
            rows = range(len(self))[key]
            if len(rows) > 1 and rows.step != 1 and self._is_ragged_numbers():
                return self._getitem(np.arange(rows.start, rows.stop, rows.step))
            return wrap(select.sliced(self._node, key))
        if isinstance(key, str):
            return wrap(records.field(self._node, key))
        return self._getitem(key)

    def __getattr__(self, name: str) -> Any:
        """`x.pt` is `x["pt"]`, and dense numbers have NumPy's other attributes, such as `T`."""
        if not name.startswith("_") and name in self.fields:
            return self[name]
        is_numpys = not name.startswith("_") and hasattr(np.ndarray, name)
        if is_numpys and (dense := self._dense()) is not None:
            return getattr(dense, name)
        if advice := instead_of(name):
            raise AttributeError(f"A Serrate array has no attribute {name!r}. {advice}")
        return object.__getattribute__(self, name)  # which raises as it did the first time

    def __setattr__(self, name: str, value: Any = None) -> NoReturn:
        raise AttributeError(f"Cannot change `{name}`: a Serrate array is immutable.")

    __delattr__ = __setattr__

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(as_numpy(self._node), dtype, copy=copy)

    def __arrow_c_schema__(self) -> Any:
        return to_arrow(select.between(self._node, 0, 0)).type.__arrow_c_schema__()

    def __arrow_c_array__(self, requested_schema: object = None) -> Any:
        return to_arrow(self._node).__arrow_c_array__(requested_schema)

    def __arrow_c_stream__(self, requested_schema: object = None) -> Any:
        import pyarrow as pa

        # A stream of records is read as a table, in which only fields can be null, not rows.
        items = unmasked(self._node)
        data = to_arrow(items if isinstance(items, Record) else self._node)
        return pa.chunked_array([data]).__arrow_c_stream__(requested_schema)

    # Libraries prefer DLPack wherever they find it, so only arrays that it can describe have it.

    @property
    def __dlpack__(self) -> Callable[..., Any]:
        tensor = self._tensor()

        def export(*, max_version: Any = None, copy: bool | None = None, **options: Any) -> Any:
            # Before version 1, which is all that JAX asks for, memory cannot be marked read-only.
            if copy is None and (max_version is None or max_version[0] < 1):
                copy = True
            return tensor.__dlpack__(max_version=max_version, copy=copy, **options)

        return export

    @property
    def __dlpack_device__(self) -> Callable[[], Any]:
        return self._tensor().__dlpack_device__

    def _dense(self) -> NDArray[Any] | None:
        return dense_view(self._node)

    def _tensor(self) -> NDArray[Any]:
        dense = self._dense()
        if dense is None or dense.dtype.kind in "mM":
            raise AttributeError(
                "DLPack takes only dense numbers with no nulls. Pass x.flat_values and x.offsets, "
                "or x.to_padded(fill)."
            )
        return dense

    def __reduce__(self) -> tuple[Any, ...]:
        return wrap, (self._node,)

    def __repr__(self) -> str:
        return display(self._node)

    def _repr_html_(self) -> str:
        return to_html(self._node)


def array(obj: Any, dtype: DTypeLike | None = None, ragged_rank: int | None = None) -> Array:
    """Make an `Array` from nested lists, a dict of columns, or an array or table of any library.

    Nested lists are ragged on every axis after the first, and arrays keep their axes. With
    `ragged_rank=k`, axes 1 to `k` are ragged and the later ones dense. Values are shared with
    the source where its layout allows.
    """
    if isinstance(obj, Array) and dtype is None and ragged_rank is None:
        return obj
    node = build(obj, None if dtype is None else np.dtype(dtype))
    if ragged_rank is not None:
        node = reshape.with_ragged_rank(node, operator.index(ragged_rank))
    return wrap(node)


def wrap(node: Node) -> Array:
    """The `Array` of a node."""
    result = object.__new__(Array)
    result.__dict__["_node"] = node
    return result


def _rows(offsets: Offsets, child: Node) -> Array:
    check_depth(len(describe.shape_of(child)) + 1)
    return wrap(Ragged(offsets, child))


def wrap_item(item: Any) -> Any:
    """What `select.item` gave, as users see it."""
    if isinstance(item, dict):
        return {name: wrap_item(value) for name, value in item.items()}
    return wrap(item) if isinstance(item, Node) else item


def _integers(source: Any, name: str) -> NDArray[Any]:
    """The numbers in an argument that should be 1-D integers."""
    try:
        node = build(source)
    except OverflowError:
        raise ValueError(f"`{name}` must fit in int64.") from None
    if isinstance(node, Values):
        return node.data
    if len(shape := describe.shape_of(node)) != 1:
        raise ValueError(f"`{name}` must have one axis, but its shape is {shape}.")
    if isinstance(node, Nullable):
        first = node.valid.argmin()
        raise ValueError(f"`{name}` must not hold nulls: entry {first} is null.")
    raise TypeError(f"`{name}` must hold integers, not {describe.type_text(node)}.")
