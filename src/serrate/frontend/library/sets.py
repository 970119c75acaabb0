"""Sets. Programs can see the order of a set, so the keys lie where CPython's would.

That takes the same hashes, probes and growth, and building each result by the same steps. Where a
hash or a table of CPython's is not known, the set is not *ordered*, and refuses to show an order.
A function that never looks at an order gets quicker tables.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from serrate.frontend.library.hashes import (
    frozenset_hash,
)
from serrate.frontend.library.primitives import (
    is_callers_set,
    is_constant,
    members,
    need_order_of_sets,
    refill,
    refuse,
    spreads_evenly,
    stored,
)
from serrate.frontend.library.set_slots import EMPTY, Slots, set_hash, slots_for
from serrate.frontend.natives import method_of, stands_for

SETS: Any = (set, frozenset)
VIEWS: Any = (type({}.keys()), type({}.items()))


class AnySet(Slots):
    def __len__(self) -> int:
        return self.size

    def __contains__(self, key: Any) -> bool:
        return self.holds(key, _lookup_hash(key))

    def __iter__(self) -> Iterator[Any]:
        self.check_ordered()
        return self.unchanged_keys(self.size)

    def unchanged_keys(self, size: int) -> Iterator[Any]:
        self.check_size(size)
        for key, _ in self.entries():
            yield key
            self.check_size(size)

    def check_size(self, size: int) -> None:
        if self.size != size:
            raise RuntimeError("Set changed size during iteration")


class FrozenSet(AnySet):
    stands_for = frozenset

    def __hash__(self) -> int:
        need_order_of_sets()  # which brings CPython's hashes
        return frozenset_hash([code for _, code in self.entries()])


class Set(AnySet):
    stands_for = set

    def add(self, key: Any, /) -> None:
        self.insert(key, self.note(key))

    def discard(self, key: Any, /) -> None:
        self.vacate(self.find(key, _lookup_hash(key))[0])

    def remove(self, key: Any, /) -> None:
        if not self.vacate(self.find(key, _lookup_hash(key))[0]):
            raise KeyError(key)

    def pop(self) -> Any:
        self.check_ordered()
        if not self.size:
            raise KeyError("pop from an empty set")
        mask = len(self.slots) - 1
        slot = self.next_pop & mask
        while stored(self.slots, slot) < 0:
            slot = (slot + 1) & mask
        key = stored(self.keys, stored(self.slots, slot))
        self.vacate(slot)
        self.next_pop = slot + 1
        return key

    def clear(self) -> None:
        self.lay_out([], slots_for(0))

    def update(self, *others: Any) -> None:
        for other in others:
            _absorb(self, other)

    def intersection_update(self, *others: Any) -> None:
        common = intersection(self, *others)
        self.become(common)
        self.inherit(common)

    def difference_update(self, *others: Any) -> None:
        for other in others:
            _take_away(self, other)

    def symmetric_difference_update(self, other: Any, /) -> None:
        if other is self:
            self.clear()
        elif type(other) is dict:
            for key in other:
                _toggle(self, key, self.note(key))
        else:
            _toggle_all(self, _table(other) if isinstance(other, SETS) else set_(other))

    def __ior__(self, other: Any) -> Any:
        self.update(_operand(other, "|="))
        return self

    def __iand__(self, other: Any) -> Any:
        self.intersection_update(_operand(other, "&="))
        return self

    def __isub__(self, other: Any) -> Any:
        self.difference_update(_operand(other, "-="))
        return self

    def __ixor__(self, other: Any) -> Any:
        self.symmetric_difference_update(_operand(other, "^="))
        return self


def _operand(other: Any, symbol: str) -> Any:
    if isinstance(other, VIEWS):
        refuse(
            f"`{symbol}` of a set and a view of a dict cannot be compiled.\n"
            "Use `set(...)` of the view."
        )
    if not isinstance(other, SETS):
        raise TypeError(f"unsupported operand type(s) for {symbol}")
    return other


def _lookup_hash(key: Any) -> int:
    """A set is looked up as the frozenset that it equals."""
    return set_hash(frozenset_(key) if isinstance(key, set) else key)


def _table(keys: Any) -> Any:
    """A set as `Slots`. How CPython laid out a constant one is not known."""
    if not is_constant(keys):
        return keys
    made = FrozenSet()
    made.lay_out([(key, made.note(key)) for key in members(keys)], slots_for(2 * len(keys)))
    made.is_ordered = False
    return made


def _is_frozen(keys: Any) -> bool:
    return isinstance(keys, frozenset) and not is_callers_set(keys)


def _like(model: Any) -> Any:
    return FrozenSet() if _is_frozen(model) else Set()


def _has(keys: Any, key: Any, code: int) -> Any:
    return (
        keys.holds(key, code) if isinstance(keys, SETS) and not is_constant(keys) else key in keys
    )


def in_any_order(iterable: Any) -> Any:
    """For what gives one result whatever the order of a set's keys."""
    if not isinstance(iterable, SETS):
        return iterable
    return members(iterable) if is_constant(iterable) else (key for key, _ in iterable.entries())


# ---- Filling ----


def _absorb(target: Any, source: Any) -> None:
    if not isinstance(source, SETS):
        if type(source) is dict:
            target.expect(len(source))
        for key in source:
            target.insert(key, target.note(key))
    elif source is not target and len(source):
        table = _table(source)
        target.inherit(table)
        target.expect(table.size)
        if not target.hashes:
            _fill(target, table)
        else:
            for key, code in table.entries():
                target.insert(key, code)


def _fill(target: Any, table: Any) -> None:
    if len(target.slots) == len(table.slots) and table.size == len(table.hashes):
        target.become(table)
    else:
        target.lay_out(list(table.entries()), len(target.slots))


def _made_from(made: Any, source: Any) -> Any:
    if isinstance(source, SETS):
        table = _table(source)
        made.inherit(table)
        refill(made.slots, slots_for(2 * table.size if made.is_crowded(table.size) else 0), EMPTY)
        _fill(made, table)
        if is_constant(source) and spreads_evenly(source):
            made.is_ordered = made.has_exact_hashes
    else:
        _absorb(made, source)
    return made


@stands_for(set)
def set_(source: Iterable[Any] = (), /) -> Any:
    return _made_from(Set(), source)


@stands_for(frozenset)
def frozenset_(source: Iterable[Any] = (), /) -> Any:
    return source if _is_frozen(source) else _made_from(FrozenSet(), source)


def _take_away(target: Any, other: Any) -> None:
    if other is target:
        target.lay_out([], slots_for(0))
        return
    for key in in_any_order(other):
        target.vacate(target.find(key, set_hash(key))[0])
    if len(target.hashes) - target.size > (len(target.slots) - 1) // 4:
        target.regrow()


def _toggle(target: Any, key: Any, code: int) -> None:
    if not target.vacate(target.find(key, code)[0]):
        target.insert(key, code)


def _toggle_all(target: Any, table: Any) -> None:
    target.inherit(table)
    for key, code in table.entries():
        _toggle(target, key, code)


# ---- What all sets can do ----


@method_of(*SETS)
def copy(keys: Any) -> Any:
    return keys if _is_frozen(keys) else set_(keys)


@stands_for(set.union, frozenset.union)
@method_of(*SETS)
def union(keys: Any, *others: Any) -> Any:
    made = _made_from(_like(keys), keys)
    for other in others:
        if not _is_same(keys, other):
            _absorb(made, other)
    return made


def _is_same(keys: Any, other: Any) -> bool:
    return not is_constant(keys) and other is keys


@stands_for(set.intersection, frozenset.intersection)
@method_of(*SETS)
def intersection(keys: Any, *others: Any) -> Any:
    if not others or _is_same(keys, others[0]):
        made = _made_from(_like(keys), keys)
    elif _is_constant_text(keys) != _is_constant_text(others[0]) and isinstance(others[0], SETS):
        # A table of many constant texts is slow to compile, and has no order to keep.
        made = _like(keys)
        words, table = (keys, others[0]) if _is_constant_text(keys) else (others[0], keys)
        made.is_ordered = made.has_exact_hashes = False
        for key, code in _table(table).entries():
            if key in words:
                made.insert(key, code)
    elif isinstance(others[0], SETS):
        made, a, b = _like(keys), _table(keys), _table(others[0])
        made.inherit(a)
        made.inherit(b)
        for key, code in _common(a, b) if b.size > a.size else _common(b, a):
            made.insert(key, code)
    else:
        made = _like(keys)
        for key in others[0]:
            if _has(keys, key, set_hash(key)):
                made.insert(key, made.note(key))
    return intersection(made, *others[1:]) if len(others) > 1 else made


def _is_constant_text(keys: Any) -> bool:
    # Text comes first among the members, so the last tells whether they all are.
    is_constant_set = isinstance(keys, SETS) and is_constant(keys)
    return is_constant_set and len(keys) > 0 and isinstance(members(keys)[-1], str)


def _common(smaller: Any, larger: Any) -> list[tuple[Any, int]]:
    return [(key, code) for key, code in smaller.entries() if larger.holds(key, code)]


@stands_for(set.difference, frozenset.difference)
@method_of(*SETS)
def difference(keys: Any, *others: Any) -> Any:
    made, table = _like(keys), _table(keys)
    other = others[0] if others else ()
    if (isinstance(other, SETS) or type(other) is dict) and table.size >> 2 <= len(other):
        made.inherit(table)
        for key, code in table.entries():
            if not _has(other, key, code):
                made.insert(key, code)
    else:
        _take_away(_made_from(made, table), other)
    for other in others[1:]:
        _take_away(made, other)
    return made


@method_of(*SETS)
def symmetric_difference(keys: Any, other: Any, /) -> Any:
    made = _made_from(_like(keys), other)
    _toggle_all(made, _table(keys))
    return made


@method_of(*SETS)
def isdisjoint(keys: Any, other: Any, /) -> bool:
    return not any(_has(keys, key, set_hash(key)) for key in in_any_order(other))


@method_of(*SETS)
def issuperset(keys: Any, other: Any, /) -> bool:
    return all(_has(keys, key, set_hash(key)) for key in in_any_order(other))


@method_of(*SETS)
def issubset(keys: Any, other: Any, /) -> bool:
    whole = other if isinstance(other, SETS) else set_(other)
    return len(keys) <= len(whole) and issuperset(whole, keys)


@method_of(*SETS, name="__or__")
def _or(a: Any, b: Any) -> Any:
    return union(a, b) if isinstance(b, SETS) else NotImplemented


@method_of(*SETS, name="__and__")
def _and(a: Any, b: Any) -> Any:
    return intersection(a, b) if isinstance(b, SETS) else NotImplemented


@method_of(*SETS, name="__sub__")
def _minus(a: Any, b: Any) -> Any:
    return difference(a, b) if isinstance(b, SETS) else NotImplemented


@method_of(*SETS, name="__xor__")
def _xor(a: Any, b: Any) -> Any:
    return symmetric_difference(a, b) if isinstance(b, SETS) else NotImplemented


@method_of(*SETS, name="__eq__")
def _equal(a: Any, b: Any) -> Any:
    return len(a) == len(b) and issuperset(b, a) if isinstance(b, SETS) else NotImplemented


@method_of(*SETS, name="__le__")
def _within(a: Any, b: Any) -> Any:
    """Python turns `a >= b` into this, and `a > b` into the next."""
    return issubset(a, b) if isinstance(b, SETS) else NotImplemented


@method_of(*SETS, name="__lt__")
def _strictly_within(a: Any, b: Any) -> Any:
    return len(a) < len(b) and issuperset(b, a) if isinstance(b, SETS) else NotImplemented
