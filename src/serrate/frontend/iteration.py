"""Loops over anything iterable, and iterators as values.

A sequence is a counted loop. A generator is inlined: its `yield` runs the body of the loop that
consumes it. What would be wrong to do that way, such as a loop over a list that its body grows,
is noticed while staging and then done again one `next` at a time.
"""

from __future__ import annotations

import enum
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from types import GeneratorType

from serrate.errors import Refusal
from serrate.frontend import constants, objects
from serrate.frontend.attempt import current_attempt
from serrate.frontend.natives import call, from_python
from serrate.ir.nodes import FOREVER, ZERO, Atom, Const, const
from serrate.staged import control, lists, loops, sequences, texts
from serrate.staged.control import Label, branch, carry_on, check, fail, narrow, split
from serrate.staged.forms import kind_of
from serrate.staged.numbers import exact, type_name
from serrate.staged.sequences import Indexable, Range
from serrate.staged.stage import changed, current
from serrate.staged.storage import Box, List, Object
from serrate.staged.values import (
    ExitSlot,
    Marker,
    Ref,
    Slot,
    Union,
    Value,
    as_num,
    contents,
    is_number,
    number,
)

Body = Callable[[Value], object]

_MOST_COPIES = 32  # of a loop's body, counting the unrolled loops around it
_SHORT_RANGE, _SHORT_LIST = 4, 8


@dataclass(eq=False)
class Zipped(Indexable):
    sequences: tuple[Value, ...]

    def kind(self) -> object:
        return Zipped, *map(kind_of, self.sequences)

    def parts(self) -> Sequence[Value]:
        return self.sequences

    def with_parts(self, parts: Sequence[Value]) -> Zipped:
        return Zipped(tuple(parts))

    def length(self) -> Atom:
        counts = [sequences.trips(each) for each in self.sequences] or [ZERO]
        return reduce(lambda a, b: current().prim("min", a, b), counts)

    def item(self, i: Atom) -> Value:
        return tuple(sequences.item(each, i) for each in self.sequences)


@dataclass(eq=False)
class Numbered(Indexable):
    sequence: Value
    start: Atom

    def kind(self) -> object:
        return Numbered, kind_of(self.sequence)

    def parts(self) -> Sequence[Value]:
        return self.sequence, self.start

    def with_parts(self, parts: Sequence[Value]) -> Numbered:
        return Numbered(*parts)

    def length(self) -> Atom:
        return sequences.trips(self.sequence)

    def item(self, i: Atom) -> Value:
        return number(exact("add", i, self.start), int), sequences.item(self.sequence, i)


@dataclass(eq=False)
class Reversed(Indexable):
    sequence: Value
    size: Atom

    def kind(self) -> object:
        return Reversed, kind_of(self.sequence)

    def parts(self) -> Sequence[Value]:
        return self.sequence, self.size

    def with_parts(self, parts: Sequence[Value]) -> Reversed:
        return Reversed(*parts)

    def length(self) -> Atom:
        return self.size

    def item(self, i: Atom) -> Value:
        s = current()
        position = s.sub(s.sub(self.size, 1), i)
        if lists.is_list(self.sequence):
            inside = s.prim("lt", position, sequences.length(self.sequence))
            check(inside, RuntimeError, "the list shrank while `reversed` was going through it")
        return sequences.item(self.sequence, position)


class Cursor(Ref):
    """An iterator over a sequence. It holds the sequence and the next position."""

    cls = Iterator


class Generator(Ref):
    """`run(body)` stages the generator's code, with `body` for each `yield`."""

    cls = GeneratorType
    default = FRESH = Marker("fresh")
    STARTED, DONE = Marker("started"), Marker("done")

    def __init__(
        self, run: Callable[[Callable[[Value], None]], None], slots: Sequence[Slot]
    ) -> None:
        super().__init__()
        self.run, self.slots = run, slots
        self.floor = 0  # if it is certain to end: a time before its own variables were born

    def keeps(self) -> Sequence[Slot]:
        return () if current().state[self] is Generator.DONE else self.slots


@dataclass
class _Absorbed:
    """What a cursor holds once `zip` or `enumerate` has taken its sequence."""

    site: Hashable


def cursor_over(sequence: Value) -> Cursor:
    made = Cursor()
    current().state[made] = (sequence, 0)
    return made


def as_sequence(value: Value) -> Value | None:
    """The items of `value` by position, if it has them."""
    if isinstance(value, range):
        ends = (value.start, value.stop, value.step)
        return Range(*map(const, ends)) if all(map(is_number, ends)) else None
    if isinstance(value, enum.EnumMeta):
        return tuple(value)
    if texts.is_text(value):
        return call(objects.special_method(value, "__list__"))
    if (keys := objects.known_keys(value)) is not None:
        return keys
    return value if sequences.is_sequence(value) else None


def absorb(iterables: Sequence[Value]) -> list[Value] | None:
    """The sequences behind these iterables, for another to be built on, or None if any has none."""
    s = current()
    cursors = [each for each in iterables if isinstance(each, Cursor)]
    states = [_held(cursor) for cursor in cursors]
    are_fresh = all(_is_settled(state) and as_num(state[1]).atom is ZERO for state in states)
    if cursors and (s.has_learned("pulled") or not are_fresh or len(set(cursors)) < len(cursors)):
        return None
    found = [
        s.state[each][0] if isinstance(each, Cursor) else as_sequence(each) for each in iterables
    ]
    if any(each is None for each in found):
        return None
    s.state.update(dict.fromkeys(cursors, _Absorbed(s.site)))
    return found


def _is_settled(state: Value) -> bool:
    """Whether it is known which sequence a cursor is going through."""
    return isinstance(state, tuple) and not isinstance(state[0], Union)


def _held(cursor: Cursor) -> Value:
    state = current().state[cursor]
    for each in contents(state):
        if isinstance(each, _Absorbed):
            current().lessons.learn(("pulled", each.site))
    return state


def iterator_of(value: Value) -> Value:
    """`iter(value)`."""
    if isinstance(value, Cursor | Generator):
        return value
    if (sequence := as_sequence(value)) is not None:
        return cursor_over(sequence)
    if isinstance(value, frozenset):
        return cursor_over(tuple(map(from_python, value)))
    if (method := objects.special_method(value, "__iter__")) is not None:
        return call(method)
    if objects.special_method(value, "__getitem__") is not None:
        objects.refuse(value, "A loop that has no `__iter__` to use")
    objects.lacks(value, "__iter__", "is not iterable")


def pull(iterator: Value, otherwise: Callable[[], Value]) -> Value:
    """`next(iterator)`, or `otherwise()` if it has no more."""
    s = current()
    if isinstance(iterator, Generator):
        found, label = ExitSlot(), Label("next")

        def take(item: Value) -> None:
            s.state[found] = item
            control.leave(label)

        def search() -> None:
            for_each(iterator, take)
            take(otherwise())

        control.block(label, search)
        return s.state[found]
    if not isinstance(iterator, Cursor):
        if objects.special_method(iterator, "__next__") is None:
            fail(TypeError, f"'{type_name(iterator)}' object is not an iterator")
        raise Refusal(
            "A class with `__next__` cannot be compiled.\nWrite it as a generator function."
        )

    def step(sequence: Value, position: Value) -> Value:
        def advance() -> Value:
            item = sequences.item(sequence, as_num(position).atom)
            s.state[iterator] = (sequence, number(s.add(as_num(position).atom, 1), int))
            return item

        return branch(
            s.prim("lt", as_num(position).atom, sequences.trips(sequence)), advance, otherwise
        )

    return split(lambda state: split(step, *state), _held(iterator))


def for_each(iterable: Value, body: Body) -> None:
    split(lambda case: _for_each(case, body), iterable)


def _for_each(iterable: Value, body: Body) -> None:
    s = current()
    s.state.held.append(iterable)
    if isinstance(iterable, Generator):
        split(lambda state: _consume(iterable, state, body), s.state[iterable])
        return
    sequence, cursor = as_sequence(iterable), None
    first: Atom = ZERO
    if sequence is None and not isinstance(iterable, Cursor):
        return for_each(split(iterator_of, iterable), body)
    if isinstance(iterable, Cursor) and _is_settled(state := _held(iterable)):
        sequence, cursor, first = state[0], iterable, as_num(state[1]).atom
    watched = _lists_behind(sequence)
    is_boxed = any(isinstance(part, Box) or isinstance(s.state[part], Box) for part in watched)
    if sequence is None or is_boxed or s.has_learned("changes"):
        return _one_at_a_time(iterator_of(iterable), body)
    s.state.held += watched
    site, count = s.site, s.sub(sequences.trips(sequence), first)
    sizes = [lists.length(each) for each in watched]
    tables = {each: objects.known_keys(each) for each in _dicts_behind(iterable, sequence)}

    def trip(i: Atom) -> None:
        current_attempt().counters[i] = count, site
        position = s.add(first, i)
        item = sequences.item(sequence, position)
        if cursor:
            s.state[cursor] = state = (sequence, number(s.add(position, 1), int))
        body(item)
        for table, keys in tables.items():
            if objects.known_keys(table) != keys:  # only a hash table can raise as Python does
                s.lessons.learn(("hash table", s.state[table].site))
        if (cursor and s.state[cursor] is not state) or sizes != [lists.length(w) for w in watched]:
            s.lessons.learn(("changes", site))

    if isinstance(count, Const) and (
        _should_unroll(sequence, count.value, s.copies)
        or (("unrolled", site) in s.lessons.marks and count.value <= 16 * _MOST_COPIES)
    ):
        with changed(s, copies=s.copies * max(count.value, 1)):
            for i in range(count.value):
                trip(const(i))
    else:
        sequence = sequence if cursor else constants.table(sequence)
        loops.loop(count, trip, site)
        carry_on()


def _lists_behind(sequence: Value) -> list[Value]:
    """The lists whose lengths decide that of `sequence`."""
    if isinstance(sequence, Indexable):
        return [found for part in sequence.parts() for found in _lists_behind(part)]
    return [sequence] if lists.is_list(sequence) else []


def _dicts_behind(iterable: Value, sequence: Value) -> list[Ref]:
    """The dicts with constant keys whose keys, values or items a loop goes through."""
    parts = [] if isinstance(sequence, tuple) or lists.is_list(sequence) else [*contents(sequence)]
    parts += contents(*(current().state[view] for view in parts if isinstance(view, Object)))
    return [part for part in (iterable, *parts) if isinstance(part, Ref) and part.cls is dict]


def _should_unroll(sequence: Value, count: int, copies: int) -> bool:
    """Short loops are unrolled, and so are those over things that cannot be kept in memory."""
    known = [lists.known_items(part) for part in contents(sequence)]
    items = [item for found in known if found for item in found]
    if isinstance(sequence, str) or any(
        not is_number(item) and not isinstance(item, tuple) for item in items
    ):
        return count * copies <= 16 * _MOST_COPIES
    return count <= (_SHORT_LIST if items else _SHORT_RANGE) and count * copies <= _MOST_COPIES


def _one_at_a_time(iterator: Value, body: Body) -> None:
    end = Label("exhausted")

    def trip(_: Atom) -> None:
        body(pull(iterator, lambda: control.leave(end)))

    current().state.held.append(iterator)
    control.block(end, lambda: loops.loop(FOREVER, trip))


def _consume(generator: Generator, state: Marker, body: Body) -> None:
    s = current()
    if state is Generator.STARTED:
        raise Refusal(
            "This generator is resumed after being left part-way, which compiled code cannot do.\n"
            "Use it in one loop, or make it a list first and take `iter` of that."
        )
    if state is Generator.FRESH:
        s.state[generator] = Generator.STARTED
        outer = {"handlers": s.handlers, "where": s.where}

        def consume(item: Value) -> None:
            with changed(s, **outer):
                body(item)

        with changed(s, handlers=[*s.handlers, control.GENERATOR_EDGE]):
            generator.run(consume)
        s.state[generator] = Generator.DONE


def run_ahead(generator: Generator) -> Value:
    """An iterator over all that a generator would yield, if making it now cannot be noticed."""
    if not generator.floor or control.may_catch():
        raise Refusal(
            "`zip` can be compiled with only one generator here.\nWrap the others in `list(...)`."
        )
    made = lists.new_list()
    with changed(current(), floor=generator.floor):
        extend(made, generator)
    return cursor_over(made)


def to_list(iterable: Value) -> List:
    made = lists.new_list()
    current().state.held.append(made)
    extend(made, iterable)
    return made


def extend(target: List, iterable: Value) -> None:
    if (items := lists.known_items(narrow(iterable))) is None:
        return for_each(iterable, lambda item: lists.append(target, item))
    for item in items:
        lists.append(target, item)


def items_of(iterable: Value, count: int | None = None, what: str = "") -> tuple[Value, ...]:
    """The items, as a tuple. If `count` is given there must be so many; else it must be known."""
    s, sequence = current(), as_sequence(iterable)
    sequence = to_list(iterable) if sequence is None else sequence
    size = sequences.length(sequence)
    if count is None:
        if not isinstance(size, Const):
            current_attempt().pin(size)
            raise Refusal(
                f"{what} needs a number of items that is known before the function runs.\n"
                "Use a list instead."
            )
        count = size.value
    message = f"wrong number of values to unpack (expected {count}, got {{0}})"
    check(s.prim("eq", size, count), ValueError, message, size)
    return tuple(sequences.item(sequence, const(i)) for i in range(count))
