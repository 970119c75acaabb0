"""What the library needs beyond Python.

These bodies give the meaning. `builtins.py` and `intrinsics.py` stage it.
"""

from __future__ import annotations

import dataclasses
import zlib
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import Any, NoReturn

import numpy as np

from serrate.errors import Refusal


def truncate(items: list[Any], size: int) -> None:
    """Shorten a list that has at least `size` items."""
    del items[size:]


def stored(items: Any, index: int) -> Any:
    """`items[index]`, with no check: `0 <= index < len(items)` must be certain."""
    return items[index]


def fused_multiply_add(a: float, b: float, c: float) -> float:
    return float(Fraction(a) * Fraction(b) + Fraction(c))


def float_bits(x: float) -> np.uint64:
    return np.float64(x).view(np.uint64)


def constant_hash(value: object) -> int:
    """A hash of text, None or any other constant."""
    if not isinstance(value, str | bytes):
        return zlib.crc32(repr(value).encode())
    bits = 0xCBF29CE484222325  # FNV-1a, which compiled code computes for other strings
    for byte in value.encode(errors="surrogatepass") if isinstance(value, str) else value:
        bits = (bits ^ byte) * 0x100000001B3 % 2**64
    return bits >> 1


def store(items: list[Any], index: int, value: Any) -> None:
    """`items[index] = value`, with no check: `0 <= index < len(items)` must be certain."""
    items[index] = value


def refill(items: list[int], size: int, value: int) -> None:
    """Make a list of ints hold `size` copies of `value`. `size` is positive."""
    items[:] = [value] * size


def to_bits(whole: Any) -> np.uint64:
    """The low 64 bits of an integer, or of a float that an int64 can hold, truncated."""
    return np.uint64(int(whole) % 2**64)


def from_bits(bits: np.uint64) -> int:
    return int(bits.view(np.int64))


def after(count: int) -> int:
    """`count + 1`, with no check for overflow."""
    return count + 1


def once(function: Callable[[Any], Any], key: Any, *state: Any) -> Any:
    """`function(key)`, or what it gave before for this very key, in this very `state`."""
    return function(key)


def refuse(message: str) -> NoReturn:
    """Refuse the whole function, unless it is known while staging that this is never reached."""
    raise Refusal(message)


def constant(value: Any, what: str) -> Any:
    """`value`, which must be known while staging."""
    return value


def is_constant(value: Any) -> bool:
    """Whether `value` is known while staging."""
    return False


def is_unchanging(value: Any) -> bool:
    """Whether this is a sequence that nothing can write to."""
    return isinstance(value, tuple | range)


def indexed(count: int, item: Callable[..., Any], *args: Any) -> Iterator[Any]:
    """`item(i, *args)` for each `i < count`. Unlike a generator, it can be zipped and resumed."""
    return (item(i, *args) for i in range(count))


def by_position(count: int, item: Callable[..., Any], *args: Any) -> Any:
    """The sequence that `indexed` goes through. Its items are made as they are read."""
    return list(indexed(count, item, *args))


def hashed_part(instance: Any) -> Any:
    """What the hash of an instance is made from: a dataclass's fields, or its `__hash__()`."""
    return instance.__hash__()


def has_hashed_part(value: Any) -> bool:
    """Whether `hashed_part` takes this."""
    return False


def spreads_evenly(keys: frozenset[Any]) -> bool:
    """Whether no two keys want one slot of `set(keys)`, so that their order does not matter."""
    size = 8 if len(keys) < 5 else 1 << (2 * len(keys)).bit_length()
    return len({hash(key) % size for key in keys}) == len(keys)


def sets_keep_order() -> bool:
    """Whether sets are laid out as CPython's are. At first they are not, which is quicker."""
    return True


def need_order_of_sets() -> None:
    """Stage the function again, unless `sets_keep_order`."""


def number_columns(items: list[Any]) -> tuple[Any, ...] | None:
    """An array for each part of items that are numbers of one type, or small tuples of them."""
    return None


def is_callers_set(value: Any) -> bool:
    """Whether this is a `set` from outside, which the library otherwise sees as a frozenset."""
    return False


def members(keys: frozenset[Any]) -> tuple[Any, ...]:
    """The keys of a constant set, in an order that is the same on every run."""
    return tuple(sorted(keys, key=repr))


def constant_keys(table: Any) -> tuple[Any, ...] | None:
    """The keys of a dict, unless it is a hash table."""
    return tuple(table)


def constant_entry(position: int, table: Any, keys: tuple[Any, ...]) -> tuple[Any, Any]:
    """A key and its present value, from a dict that must still have these constant keys."""
    return keys[position], table[keys[position]]


def field_names(cls: type, only_init: bool) -> tuple[str, ...] | None:
    """The names of a dataclass's fields, or None for another class."""
    if not dataclasses.is_dataclass(cls):
        return None
    return tuple(field.name for field in dataclasses.fields(cls) if field.init or not only_init)


def float_from_bits(bits: np.uint64) -> float:
    return float(bits.view(np.float64))
