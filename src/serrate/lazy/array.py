"""`LazyArray`, the public face of a node, and the functions that start and end a lazy program."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from typing import Any, NoReturn

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from serrate.array import Array, dispatch
from serrate.array.operators import Operators
from serrate.interop.atomic import Path
from serrate.lazy import across, indexing, sink, tracing, trees, within
from serrate.lazy.building import count_of, rank_of, reported, shape_of, typed
from serrate.lazy.examples import UNKNOWN
from serrate.lazy.graph import Known, Node, Rows, Table, is_spread, nodes_of, refusal
from serrate.lazy.jsonl import JsonlSource
from serrate.lazy.numpy_functions import NUMPY
from serrate.lazy.parquet import ParquetSource
from serrate.lazy.rules import op
from serrate.lazy.running import evaluate, evaluate_now
from serrate.lazy.sources import Source
from serrate.lazy.split import described, split
from serrate.runtime.failures import OurFramesHidden
from serrate.runtime.gradients import unchanging


def scan_parquet(paths: Path | Iterable[Path]) -> LazyArray:
    """A lazy table of the rows of a file, a folder, a glob pattern or a list of them.

    Only the files' footers are read now.
    """
    return _scan(ParquetSource(paths))


def scan_jsonl(paths: Path | Iterable[Path]) -> LazyArray:
    """The same for JSON Lines, which are read through once now to find their type."""
    return _scan(JsonlSource(paths))


def _scan(source: Source) -> LazyArray:
    return LazyArray(Table(example=source.example, rows=Rows(source)))


def collect(results: Any, *, client: Any = None) -> Any:
    """Compute the lazy arrays in a tuple, list or dict together, so that they share their passes.

    With a `dask.distributed` `client`, its cluster does the work.
    """
    tree = nodes_in(results)
    with OurFramesHidden():
        return evaluate(tree, client)


def nodes_in(value: Any) -> Any:
    """`value` with a node in place of each lazy array."""
    if not any(isinstance(leaf, LazyArray) for leaf in trees.leaves(value)):
        return value
    return trees.mapped(lambda leaf: leaf._plan if isinstance(leaf, LazyArray) else leaf, value)


def operands(value: Any) -> Any:
    """The same for what a call is given, which later writes to a list or an array do not reach."""
    tracing.check_outside_try()
    return trees.mapped(unchanging, nodes_in(value))


def public(tree: Any) -> Any:
    """The inverse of `nodes_in`. Tuples and dicts get the methods that run them."""

    def make(cls: type, keys: Sequence[Any], items: list[Any]) -> Any:
        return trees.rebuilt(_runnable(cls) if issubclass(cls, tuple | dict) else cls, keys, items)

    return trees.mapped(
        lambda leaf: LazyArray(leaf) if isinstance(leaf, Node) else leaf, tree, make
    )


class Runnable:
    """A lazy array, or a tuple or dict of them."""

    __slots__ = ()

    def collect(self, *, client: Any = None) -> Any:
        """Compute the result, in memory. With a Dask `client`, its cluster does the work."""
        return collect(self, client=client)

    def sink_parquet(self, path: Path, *, client: Any = None, **options: Any) -> None:
        """Write the result as it is computed. The file appears only once it is whole.

        An array that is no table becomes a column named `value`. `options`, such as `compression`
        and `row_group_size`, are those of `pyarrow.parquet.write_table`.
        """
        with OurFramesHidden():
            sink.sink_parquet(nodes_in(self), path, client, options)

    def head(self, count: int = 10, *, client: Any = None) -> Array:
        """The first rows, in memory. Reading stops once there are enough."""
        if operator.index(count) < 0:
            raise ValueError(f"`count` must not be negative, but is {count}.")
        with OurFramesHidden():
            return sink.head(nodes_in(self), count, client)

    def explain(self) -> str:
        """The passes over the data, with the columns that each reads and its calls."""
        return described(split(nodes_of(nodes_in(self))))


@cache
def _runnable(cls: type) -> type:
    return type(cls.__name__, (cls, Runnable), {"_extends": cls, "__slots__": ()})


class LazyArray(Operators, Runnable, dispatch.Lazy):
    """An array, or a single value, that is computed only when it is collected or written."""

    def __init__(self, plan: Node) -> None:
        self._plan = plan

    @staticmethod
    def _defer(function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        from serrate.lazy.calls import defer  # which runs functions on this class

        return defer(function, args, kwargs)

    @property
    def ndim(self) -> int:
        return rank_of(self._plan)

    @property
    def dtype(self) -> np.dtype[Any]:
        example = self._plan.example
        return example.dtype if isinstance(example, Array) else np.asarray(example).dtype

    @property
    def fields(self) -> tuple[str, ...]:
        return getattr(self._plan.example, "fields", ())

    @property
    def shape(self) -> tuple[Any, ...]:
        """As `Array.shape`. A size that only the data can tell is lazy."""
        node = self._plan

        def size(axis: int, example: int | None) -> Any:
            if axis == 0 and node.rows:
                count = count_of(node)
                return count.example if isinstance(count, Known) else LazyArray(count)
            # Examples of records have no rows, whatever is known of them.
            if isinstance(node, Known) or not (example == UNKNOWN or axis == example == 0):
                return example
            return LazyArray(across.size_along(node, axis))

        return tuple(size(*each) for each in enumerate(shape_of(node)))

    @property
    def size(self) -> Any:
        return public(op("size", self._plan))

    @property
    def values(self) -> Any:
        return public(within.attribute(self._plan, "values"))

    @property
    def flat_values(self) -> Any:
        is_ragged = None in shape_of(self._plan)
        return public(within.attribute(self._plan, "flat_values")) if is_ragged else self

    def lengths(self, axis: int = 1) -> Any:
        if normalize_axis_index(axis, self.ndim) == 0:
            return LazyArray(reported(np.int64, [nodes_in(self.shape[0])], np.int64(0)))
        return public(within.method(self._plan, "lengths", axis))

    def row_ids(self) -> Any:
        return public(within.row_ids(self._plan))

    def to_padded(self, fill: Any) -> Any:
        return self._to_padded(fill)

    def __getitem__(self, key: Any) -> Any:
        made = op("getitem", self._plan, operands(key))
        return public(made if indexing.names_fields(key) else tracing.note_call(made))

    def __getattr__(self, name: str) -> Any:
        """A field. What is shared also has the attributes that it has in compiled code."""
        if name.startswith("_"):
            raise AttributeError(name)
        if name in self.fields:
            return self[name]
        if self._plan.rows or not hasattr(np.ndarray, name):
            raise AttributeError(
                f"A lazy array has no attribute or field {name!r}. `.collect()` gives an sr.Array."
            )
        if not callable(getattr(np.ndarray, name)):
            return public(within.attribute(self._plan, name))
        return partial(_on_nodes, within.method, self, name)

    def __array_function__(
        self, function: Callable[..., Any], types: Any, args: Any, kwargs: dict[str, Any]
    ) -> Any:
        if function in (np.shape, np.ndim):
            return getattr(self, function.__name__)
        if function in dispatch.NUMPY or dispatch.find(function):
            return super().__array_function__(function, types, args, kwargs)
        if not any(map(is_spread, trees.leaves(nodes_in((args, kwargs))))):
            return _on_nodes(typed, function, args, kwargs)
        if function not in NUMPY:
            raise refusal(
                f"`np.{function.__name__}` does not take lazy arrays.",
                "Write it with Serrate's ops, or call it in a `rowwise` function.",
            )
        return _on_nodes(NUMPY[function], *args, **kwargs)

    # ---- Where Python needs the value itself, it is computed on the spot ----

    def _now(self, is_constant: bool = False) -> Any:
        tracing.check_outside_try()
        if self._plan.rows:
            raise dispatch.LazyOperand(self)
        if self._plan.varies and not is_constant:
            raise refusal(
                "The gradient depends on this value, so it cannot become a plain number here.",
                "Use NumPy's functions on it, as in `np.sqrt` for `math.sqrt`, and no `float`.",
            )
        tracing.note_use(self._plan)
        with OurFramesHidden():
            return evaluate_now(self._plan)

    def _dense(self) -> Any:
        """For what NumPy itself must do, such as `totals += x.sum(axis=0)`."""
        if self._plan.rows:
            return None
        return value._dense() if isinstance(value := self._now(), Array) else value

    def item(self) -> Any:
        return np.asarray(self._now()).item()

    def tolist(self) -> Any:
        value = self._now()
        return value.tolist() if hasattr(value, "tolist") else value

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("A single value has no length.")
        return operator.index(self.shape[0])

    def __bool__(self) -> bool:
        return bool(self._now(is_constant=True))

    def __index__(self) -> int:
        if self._plan.rows or self.dtype.kind not in "iu":
            raise TypeError("Only a single lazy integer is an index.")
        return operator.index(self._now())

    def __int__(self) -> int:
        return int(self._now(is_constant=True))

    def __float__(self) -> float:
        return float(self._now())

    def __round__(self, digits: int | None = None) -> Any:
        return round(self._now(is_constant=True), digits)

    def __format__(self, spec: str) -> str:
        is_needed = spec or (tracing.is_tracing() and not self._plan.rows)
        return format(self._now(is_constant=True), spec) if is_needed else repr(self)

    def __str__(self) -> str:
        return format(self)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self._now(), dtype)

    def __iter__(self) -> Any:
        tracing.check_outside_try()
        if self._plan.rows:
            raise tracing.loop_refusal()
        return (self[k] for k in range(len(self)))

    def __reduce__(self) -> NoReturn:
        raise TypeError("A lazy array cannot be pickled. Collect it, or pass its files' names.")

    def __repr__(self) -> str:
        sizes = ["?" if isinstance(size, LazyArray) else repr(size) for size in self.shape]
        kind = f"fields={list(self.fields)}" if self.fields else f"dtype={self.dtype}"
        return f"LazyArray(shape=({', '.join(sizes)}{',' * (len(sizes) == 1)}), {kind})"


def _on_nodes(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    return public(function(*operands(args), **operands(kwargs)))


def _keeping_python_numbers(name: str, is_reflected: bool) -> None:
    """A size is Python's `int`, and so is what it makes with another: it widens no float32."""
    method = f"__{'r' * is_reflected}{name}__"

    def apply(self: LazyArray, *other: Any) -> Any:
        given = (*other, self) if is_reflected else (self, *other)
        examples = (x._plan.example if isinstance(x, LazyArray) else x for x in given)
        if all(type(each) in (bool, int, float) for each in examples):
            return _on_nodes(typed, getattr(operator, name), given)
        return getattr(Operators, method)(self, *other)

    setattr(LazyArray, method, apply)


_keeping_python_numbers("neg", is_reflected=False)
for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow"):
    _keeping_python_numbers(_name, is_reflected=False)
    _keeping_python_numbers(_name, is_reflected=True)
