"""Stages the primitives that the library's containers and iterators are written with."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

from serrate.frontend import iteration, objects
from serrate.frontend.library import primitives
from serrate.frontend.natives import call, from_python, is_plain, plain, stands_for
from serrate.frontend.outside import Outside, OutsideSet
from serrate.ir.nodes import ZERO, Atom, const
from serrate.ir.types import F64, I64, U64
from serrate.staged import control, forms, lists, loops
from serrate.staged.compound import Compound
from serrate.staged.control import narrow, split
from serrate.staged.lifting import copied
from serrate.staged.numbers import static, to_index
from serrate.staged.sequences import Indexable, Range
from serrate.staged.stage import current
from serrate.staged.storage import Columns, Items, List
from serrate.staged.tensor import Tensor, as_length
from serrate.staged.texts import Text
from serrate.staged.values import Num, Union, Value, as_num, children, is_number, number

_ORDERED_SETS = "the order of a set is seen"
_MOST_COLUMNS = 4

stands_for(primitives.refuse)(lambda message: primitives.refuse(message))
stands_for(primitives.spreads_evenly)(lambda keys: primitives.spreads_evenly(keys))
stands_for(primitives.is_callers_set)(lambda value: isinstance(value, OutsideSet))
stands_for(primitives.members)(lambda keys: from_python(primitives.members(keys)))
stands_for(primitives.field_names)(lambda *args: primitives.field_names(*args))
stands_for(primitives.constant, takes_unions=True)(static)


@stands_for(primitives.store, takes_unions=True)
def _store(target: Value, index: Value, value: Value) -> None:
    split(lambda case: lists.put(case, to_index(index), value), target)


@stands_for(primitives.refill)
def _refill(target: Value, size: Value, value: Value) -> None:
    s, count = current(), to_index(size)
    held = s.state[target] if isinstance(target, List) else None
    if isinstance(held, Items):
        control.claim(target.birth, target.shared)
        form = forms.join(0, 1)  # any int
        s.state[target] = Columns.allocate(form, count)
        loops.loop(count, lambda i: lists.put(target, i, value))
    elif isinstance(held, Columns) and len(held.buffers) == 1:
        control.claim(target.birth, target.shared)
        grown = Columns(held.form, (s.resize(held.buffers[0], count),), count)
        s.map(count, lambda i: grown.put(i, value))
        s.state[target] = grown
    else:
        lists.truncate(target, ZERO)
        loops.loop(count, lambda _: lists.append(target, value))
    control.carry_on()


@stands_for(primitives.to_bits)
def _to_bits(whole: Value) -> Value:
    s = current()
    if not is_number(whole):
        return number(const(whole % 2**64, U64))
    num = as_num(whole)
    return number(s.cast(s.cast(num.atom, I64) if num.type.is_float else num.atom, U64))


@stands_for(primitives.from_bits)
def _from_bits(bits: Value) -> Value:
    return number(current().cast(bits.atom, I64), int)


@stands_for(primitives.after)
def _after(count: Value) -> Value:
    return number(current().add(to_index(count), 1), int)


@stands_for(primitives.once, takes_unions=True)
def _once(function: Value, key: Value, *state: Value) -> Value:
    s = current()
    held = [s.state[each] if isinstance(each, List) else each for each in state]
    if (names := _names((key, *held))) is None:
        return call(function, key)
    if (found := s.table.get((s.node, names))) is None:
        s.remember((s.node, names), found := call(function, key))
    return found


def _names(value: Value) -> object:
    """What is equal only for values made of the same atoms, or None if they may change."""
    if isinstance(value, Num):
        return value.atom, value.kind
    if isinstance(value, Text):
        return value.kind(), value.start, value.size
    if isinstance(value, Columns):
        return value.buffers
    if type(value) is tuple or isinstance(value, Union):
        parts = [_names(part) for part in children(value)]
        return None if None in parts else (getattr(value, "guards", ()), *parts)
    return (type(value), value) if type(value) in (int, str, bytes) else None


@stands_for(primitives.sets_keep_order)
def _sets_keep_order() -> bool:
    return _ORDERED_SETS in current().lessons.marks


@stands_for(primitives.need_order_of_sets)
def _need_order_of_sets() -> None:
    if not _sets_keep_order():
        current().lessons.learn(_ORDERED_SETS)


@stands_for(primitives.number_columns)
def _number_columns(items: Value) -> Value:
    held = current().state[items] if isinstance(items, List) else None
    if not isinstance(held, Columns):
        return None
    parts = held.form if type(held.form) is tuple else (held.form,)
    if len(parts) > _MOST_COLUMNS or not all(map(is_number, parts)):
        return None
    return tuple(copied(Tensor(buffer, (as_length(held.length),))) for buffer in held.buffers)


@stands_for(primitives.is_constant, takes_unions=True)
def _is_constant(value: Value) -> bool:
    return is_plain(plain(narrow(value)))


@stands_for(primitives.is_unchanging)
def _is_unchanging(value: Value) -> bool:
    if isinstance(value, Tensor):
        return bool(value.memory.root().shared)
    if isinstance(value, List):
        return value.cls is tuple or bool(value.shared)
    return isinstance(value, tuple | range | Range | str | bytes | Compound)


@dataclass(eq=False)
class Computed(Indexable):
    count: Atom
    function: Value
    args: tuple[Value, ...]

    def kind(self) -> object:
        return Computed, self.function

    def parts(self) -> Sequence[Value]:
        return self.count, *self.args

    def with_parts(self, parts: Sequence[Value]) -> Computed:
        return Computed(parts[0], self.function, tuple(parts[1:]))

    def length(self) -> Atom:
        return self.count

    def item(self, i: Atom) -> Value:
        return call(self.function, number(i, int), *self.args)


@stands_for(primitives.by_position, takes_unions=True)
def _by_position(count: Value, item: Value, *args: Value) -> Value:
    return Computed(to_index(count), item, args)


@stands_for(primitives.indexed, takes_unions=True)
def _indexed(count: Value, item: Value, *args: Value) -> Value:
    return iteration.cursor_over(_by_position(count, item, *args))


@stands_for(primitives.has_hashed_part)
def _has_hashed_part(value: Value) -> bool:
    if not (objects.is_instance(value) or isinstance(value, Outside | tuple)):
        return False
    if objects.special_method(value, "__hash__") is not None:
        return True
    params = getattr(objects.own_class(value), "__dataclass_params__", None)
    return params is not None and params.eq and objects.own_class(value).__hash__ is not None


@stands_for(primitives.hashed_part)
def _hashed_part(value: Value) -> Value:
    if (method := objects.special_method(value, "__hash__")) is not None:
        return call(method)
    return tuple(
        objects.get_attribute(value, field.name)
        for field in dataclasses.fields(objects.own_class(value))
        if (field.compare if field.hash is None else field.hash)
    )


@stands_for(primitives.float_from_bits)
def _float_from_bits(bits: Value) -> Value:
    return number(current().bitcast(bits.atom, F64), float)
