"""`x[key]`: reading, writing and deleting."""

from __future__ import annotations

import operator
from collections.abc import Callable

from serrate.frontend import constants, iteration, objects, operators
from serrate.frontend.attempt import current_attempt
from serrate.frontend.library import containers
from serrate.frontend.messages import Message
from serrate.frontend.natives import call, evaluate, is_plain, plain
from serrate.frontend.outside import Outside
from serrate.ir.nodes import Const, const
from serrate.ops import OPS, assignment
from serrate.staged import lists, sequences
from serrate.staged.compound import Compound, Masked, is_serrate, without_nulls
from serrate.staged.control import SharedWrite, branch, fail, narrow, split
from serrate.staged.numbers import to_index, type_name
from serrate.staged.sequences import Range
from serrate.staged.stage import current
from serrate.staged.storage import Fields
from serrate.staged.tensor import Tensor
from serrate.staged.values import Num, Value, as_num, cases_of, is_number


def _one_key(use: Callable[[Value], Value], key: Value) -> Value:
    """Integers of several kinds are one index; any other union is taken case by case."""
    if isinstance(key, tuple) and not all(map(is_plain, key)) and type(key) is tuple:
        return split(lambda *parts: use(parts), *map(_merged, key))
    return split(use, _merged(key))


def _merged(key: Value) -> Value:
    cases = cases_of(narrow(key))
    is_index = len(cases) > 1 and all(is_number(c) and as_num(c).type.is_integer for c in cases)
    return Num(to_index(key), int) if is_index else key


def get_item(container: Value, key: Value) -> Value:
    return split(lambda case: _get(case, key), container)


def _get(container: Value, key: Value) -> Value:
    if is_plain(container) and is_plain(known := plain(narrow(key))):
        return evaluate(operator.getitem, container, known)
    if isinstance(container, Tensor | Compound):
        return _one_key(lambda k: OPS["getitem"](container, k), key)
    if objects.is_record(container) and isinstance(known := narrow(key), str):
        return container.field(known)
    if objects.known_keys(container) is not None:
        return lists.fields_of(
            container, lambda fields: _entry(fields, key, fields.entries.__getitem__)
        )
    # An item of constant text is one of several constants, which is cheaper than a new string.
    picks_constant = isinstance(container, str | bytes) and not isinstance(key, slice)
    if not picks_constant and (method := objects.special_method(container, "__getitem__")):
        return call(method, key)
    if (sequence := iteration.as_sequence(container)) is None:
        objects.lacks(container, "__getitem__", "is not subscriptable")
    return _one_key(
        lambda k: _slice(sequence, k) if isinstance(k, slice) else _item(sequence, k), key
    )


def _position(sequence: Value, key: Value) -> Value:
    message = f"{type_name(sequence)} index {{0}} is out of range for length {{1}}"
    return sequences.position(to_index(key), sequences.length(sequence), message)


def _item(sequence: Value, key: Value) -> Value:
    position = _position(sequence, key)
    return sequences.item(
        sequence if isinstance(position, Const) else constants.table(sequence), position
    )


def _slice(sequence: Value, key: slice) -> Value:
    s = current()
    first, step, count = sequences.slice_range(key, sequences.length(sequence))
    if isinstance(sequence, Range):
        start, stride = (
            s.add(sequence.start, s.mul(first, sequence.step)),
            s.mul(step, sequence.step),
        )
        return Range(start, s.add(start, s.mul(count, stride)), stride)
    is_tuple = issubclass(objects.class_of(sequence), tuple)
    if isinstance(count, Const) and (is_tuple or count.value <= 16):
        items = [
            sequences.item(sequence, s.add(first, s.mul(const(k), step)))
            for k in range(count.value)
        ]
        return tuple(items) if is_tuple else lists.new_list(items)
    made = lists.new_list()
    iteration.for_each(
        Range(const(0), count, const(1)),
        lambda k: lists.append(
            made, sequences.item(sequence, s.add(first, s.mul(as_num(k).atom, step)))
        ),
    )
    made.cls = tuple if is_tuple else list
    return made


def _entry(
    fields: Fields,
    key: Value,
    use: Callable[[Value], Value],
    otherwise: Callable[[], Value] | None = None,
) -> Value:
    """`use` of whichever constant key equals `key`."""

    def missing() -> Value:
        if otherwise:
            return otherwise()
        if isinstance(known, Num):
            fail(KeyError, "{0}", known.atom)
        fail(KeyError, repr(known) if is_plain(known) else "no such key")

    def search(keys: list[Value]) -> Value:
        if len(keys) <= 1:
            return branch(
                operators.truth(bool(keys) and operators.binary("eq", key, keys[0])),
                lambda: use(keys[0]),
                missing,
            )
        half = tuple(keys[: len(keys) // 2])
        return branch(
            operators.truth(operators.contains(half, key)),
            lambda: search(list(half)),
            lambda: search(keys[len(half) :]),
        )

    known = plain(narrow(key := operators.as_key(key)))
    for number in known.details if isinstance(known, Message) else ():
        current_attempt().pin(number)
    if is_plain(known):
        return use(known) if known in fields.entries else missing()
    return search(list(fields.entries))


def _change_keys(
    target: Value, key: Value, change: Callable[[dict[Value, Value], Value], object]
) -> None:
    """Change a dict whose keys are constants. If they would stop being, make it a hash table."""
    s = current()

    def changed(fields: Fields) -> Fields:
        def with_key(known: Value) -> Fields:
            entries = dict(fields.entries)
            change(entries, known)
            return Fields(entries, fields.site)

        def with_new_key() -> Fields:
            known = plain(narrow(key))
            return (
                with_key(known) if is_plain(known) else s.lessons.learn(("hash table", fields.site))
            )

        result: Fields = _entry(fields, key, with_key, with_new_key)
        return result

    lists.change_fields(target, changed)


def set_item(target: Value, key: Value, value: Value) -> None:
    def one(container: Value) -> Value:
        if isinstance(container, Masked) and not is_serrate(container):  # a NumPy array, if it can
            container = without_nulls(container, "an assignment")
        if isinstance(container, Tensor):
            return _one_key(lambda k: assignment.setitem(container, k, value), key)
        if objects.known_keys(container) is not None:
            return _change_keys(container, key, lambda entries, k: entries.update({k: value}))
        if objects.class_of(container) is list:
            return _one_key(lambda k: _put(container, k, value), key)
        method = objects.special_method(container, "__setitem__")
        if (
            method is None
            and isinstance(container, Outside)
            and hasattr(container.cls, "__setitem__")
        ):
            raise SharedWrite(container.role)
        if method is None:
            objects.lacks(container, "__setitem__", "does not support item assignment")
        return call(method, key, value)

    split(one, target)


def _put(target: Value, key: Value, value: Value) -> None:
    if isinstance(key, slice):
        call(containers.set_slice, target, key, value)
    else:
        lists.put(target, _position(target, key), value)


def delete_item(target: Value, key: Value) -> None:
    def one(container: Value) -> Value:
        if objects.known_keys(container) is not None:
            _get(container, key)
            return _change_keys(container, key, dict.pop)
        method = objects.special_method(container, "__delitem__")
        if method is None:
            objects.lacks(container, "__delitem__", "does not support item deletion")
        return call(method, key)

    split(one, target)
