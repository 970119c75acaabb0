"""Loops, whose state is found by staging the body until it settles, and maps."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple, NoReturn

from serrate.errors import Refusal
from serrate.ir.builder import Scope
from serrate.ir.nodes import FOREVER, Atom, Loop, Output, Var
from serrate.ir.types import I64
from serrate.staged import forms
from serrate.staged.carrying import simplify_objects
from serrate.staged.control import (
    JUMP,
    Label,
    carry_on,
    guard_of,
    in_scope,
    narrow,
    region,
    without,
)
from serrate.staged.stage import Boxing, LoopHistory, changed, current, types_of
from serrate.staged.state import Changes
from serrate.staged.values import (
    DEAD,
    UNBOUND,
    Num,
    Ref,
    Slot,
    Value,
    cases_of,
    clock,
    contents,
    is_number,
)

_MOST_PASSES = 10
_MOST_GENERATIONS = 2  # of passes that add objects, before those go in arenas instead
# Lessons for a whole function, from a loop that would not settle.
GROWING_TUPLES = "tuples joined in a loop have run-time lengths"
GROWING_STRINGS = "strings joined in a loop are made at run time"
SHARED_ARENAS = "all lists at one depth share an arena"


def loop(count: Atom, body: Callable[[Atom], object], site: Hashable = None) -> None:
    """Stage `body(i)` as a loop, which ends early on any jump. Afterwards `JUMP` may be anything.

    The body is staged again until the forms of the slots that it changes have settled. What they
    settled at in the last pass of the loop around is the first guess, so that nested loops do
    not take exponential time.
    """
    s, slots = current(), current().state
    history = s.history.next_at((site, *s.call_sites)) if s.history else LoopHistory()
    guesses = {slot.renewed(): form for slot, form in history.forms.items()}
    guesses = {k: f for k, f in guesses.items() if k in slots.values or not isinstance(k, Ref)}

    def entry(slot: Slot) -> Value:
        return narrow(slots[slot])

    carried = {slot: forms.join(entry(slot), form, in_scope) for slot, form in guesses.items()}
    settled = _settle(carried, entry, body, history)
    while isinstance(settled, list):
        involved = contents(*settled, *(carried[slot] for slot in settled))
        if history.boxing is Boxing.CONTENTS or not any(isinstance(k, Ref) for k in involved):
            _refuse(settled, carried)
        if history.boxing is Boxing.VARIABLES:
            _learn_from(settled, carried)
        history.boxing, carried = Boxing(history.boxing + 1), {}
        settled = _settle(carried, entry, body, history)
    trip, leaving = settled
    history.forms = {k: form for k, form in carried.items() if k.renewed() and _is_portable(form)}
    carried |= leaving
    trip.scope.params += _state_for(leaving)
    with s.inside(trip.scope):
        go_on = guard_of(trip.jump, lambda case: case is None)
        after = [
            atom for k, form in carried.items() for atom in forms.flatten(s, trip.ends[k], form)
        ]
    first = [atom for k, form in carried.items() for atom in forms.flatten(s, entry(k), form)]
    block = trip.scope.block([go_on, *after])
    results = iter(s.emit(Loop(), [count, *first], types_of(first), [block]))
    slots.update({slot: forms.rebuild(s, form, results) for slot, form in carried.items()})
    slots.update(dict.fromkeys(trip.unneeded, UNBOUND))
    if count is FOREVER:
        slots[JUMP] = without(slots[JUMP], lambda case: case is None)


def _settle(
    carried: Changes,
    entry: Callable[[Slot], Value],
    body: Callable[[Atom], object],
    history: LoopHistory,
) -> tuple[_Trip, Changes] | list[Slot]:
    """Widen `carried` until a trip fits it. Returns that trip and the forms of what leaves it.

    Otherwise, returns the slots that would not settle.
    """
    s, new_objects = current(), 0
    for passes in range(_MOST_PASSES):
        history.visits.clear()
        began = next(clock)
        with changed(s, history=history):
            trip = _trip(carried, body, history.boxing)
        wider = {k: forms.join(carried.get(k, entry(k)), v, in_scope) for k, v in trip.ends.items()}
        changes = [k for k, form in wider.items() if not forms.same(form, carried.get(k, entry(k)))]
        unsettled = [slot for slot in changes if slot not in trip.leaving]
        if not unsettled:
            return trip, {slot: wider[slot] for slot in changes}
        carried |= {slot: wider[slot] for slot in unsettled}
        if passes >= 2:  # early, since each pass may multiply the cases
            _learn_of_strings([carried[slot] for slot in unsettled])
        new_objects += any(slot.birth > began for slot in unsettled)
        if new_objects > _MOST_GENERATIONS and history.boxing is Boxing.NONE:
            break
    return unsettled


def _learn_of_strings(unsettled: list[Value]) -> None:
    """Constant strings of many lengths are the first few of a string that is being built up."""
    lessons = current().lessons
    lengths = {len(part) for part in contents(*unsettled) if isinstance(part, str | bytes)}
    if len(lengths) > 3 and GROWING_STRINGS not in lessons.marks:
        lessons.learn(GROWING_STRINGS)


def _learn_from(unsettled: list[Slot], carried: Changes) -> None:
    """Stage the whole function again, if a lesson that is still new may let these slots settle."""
    lessons = current().lessons
    is_growing = any(_has_tuples_of_several_lengths(carried[slot]) for slot in unsettled)
    if is_growing and GROWING_TUPLES not in lessons.marks:
        lessons.learn(GROWING_TUPLES)
    has_new_arenas = any(isinstance(slot, Ref) and slot.role for slot in unsettled)
    if has_new_arenas and SHARED_ARENAS not in lessons.marks:
        lessons.learn(SHARED_ARENAS)


def _refuse(unsettled: list[Slot], carried: Changes) -> NoReturn:
    _learn_from(unsettled, carried)
    names = [f"`{slot.name}`" for slot in unsettled if hasattr(slot, "name")]
    subject = names[0] if names and not current().frontend.in_library else "a value"
    parts = contents(*(carried[slot] for slot in unsettled))
    if any(isinstance(part, int) and not is_number(part) for part in parts):
        raise Refusal(
            f"This loop changes {subject}, which holds an integer of more than 64 bits.\n"
            "Use a smaller integer, or a float such as `math.inf`."
        )
    raise Refusal(
        f"The type of {subject} changes on every trip of this loop.\n"
        "Give it one shape throughout. Nested tuples, chains of objects and closures do not fit."
    )


def _has_tuples_of_several_lengths(form: Value) -> bool:
    return sum(isinstance(case, tuple) for case in cases_of(form)) > 1


def _state_for(carried: Changes) -> tuple[Var, ...]:
    return tuple(Var(type_) for form in carried.values() for type_ in forms.hole_types(form))


class _Trip(NamedTuple):
    scope: Scope
    ends: Changes  # what outlives the trip
    jump: Value
    unneeded: list[Slot]
    leaving: set[Slot]  # what no later trip can read


def _trip(carried: Changes, body: Callable[[Atom], object], boxing: Boxing) -> _Trip:
    """Stage a loop's body once, with the slots of these forms as its state."""
    s, slots, began = current(), current().state, next(clock)
    state = _state_for(carried)
    with s.inside(Scope((Var(I64, "i"), *state), repeats=True)) as scope:
        slots.begin()
        atoms = iter(state)
        slots.update({slot: forms.rebuild(s, form, atoms) for slot, form in carried.items()})
        slots[JUMP] = None
        slots.begin()
        region(lambda: body(scope.params[0]))
        jump, older = slots[JUMP], [slot for slot in slots.changes() if slot.birth < began]
        unneeded = [slot for slot in older if not slot.is_needed()]
        slots.update(dict.fromkeys(unneeded, UNBOUND))
        slots[JUMP] = None
        if jump is not DEAD:
            kept = [slot for slot in older if slot not in unneeded and not slot.is_for_leaving]
            simplify_objects(kept, boxing, carried.values())
        slots[JUMP] = jump
        slots.reconcile(slots.before)
        # A new object outlives the trip only if something older holds it.
        ends = {k: v for k, v in slots.changes().items() if k.birth < began and k not in unneeded}
        staying = slots.reachable(v for k, v in ends.items() if not k.is_for_leaving)
        ends |= {ref: slots[ref] for ref in slots.reachable(ends.values()) if ref.birth > began}
        leaving = {k for k in ends if k.is_for_leaving or (k.birth > began and k not in staying)}
        ends = {slot: narrow(slots[slot]) for slot in {**carried, **ends}}
        slots.undo()
        slots.undo()
    if jump is DEAD:
        ends = dict.fromkeys(carried, DEAD)
    return _Trip(scope, ends, jump, unneeded, leaving)


def repeat(count: Atom, first: Value, step: Callable[[Atom, Value], Value]) -> Value:
    """What `count` applications of `step(i, value)` make of `first`."""
    slots, slot = current().state, Slot()
    slots[slot] = first
    loop(count, lambda i: slots.update({slot: step(i, slots[slot])}))
    carry_on()
    value = slots[slot]
    slots[slot] = DEAD
    return value


def _is_portable(form: Value) -> bool:
    """Whether a form names nothing from the staging that found it."""
    parts = [part.atom if isinstance(part, Num) else part for part in contents(form)]
    return not any(isinstance(part, Var | Ref | Label) for part in parts)


def parallel(count: Atom, body: Callable[[Atom], Sequence[Output]]) -> Sequence[Atom] | None:
    """Stage a map. Returns its results, or None if every iteration fails."""
    s = current()
    unreachable = [h._replace(label=None) if h.label else h for h in s.handlers]
    is_dead = False

    def iteration(i: Atom) -> Sequence[Output]:
        nonlocal is_dead
        s.state.begin()
        outputs = region(lambda: body(i))
        s.state.undo()
        is_dead = outputs is DEAD
        return () if is_dead else outputs

    with changed(s, handlers=unreachable, floor=next(clock), predicate=None):
        results = s.map(count, iteration)
    return None if is_dead else results
