"""Keeps the objects that a loop carries few enough for its state to settle.

Each pass over a loop's body makes new objects. A slot that may hold either an old one or a new one
is a union, which gains a case with every pass. The cheap remedy is to *collapse* the two into one.
The general one is to *box* them, so that which object is meant is a number known at run time.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence

from serrate.staged.control import choose, narrow, without
from serrate.staged.stage import Boxing, current
from serrate.staged.state import are_alike
from serrate.staged.values import Ref, Slot, Union, Value, children, contents, with_children


def simplify_objects(carried: Sequence[Slot], boxing: Boxing, forms: Iterable[Value]) -> None:
    """Box or collapse the objects in these slots. Boxes go in the arenas of `forms` if they can."""
    # Lists are built on loops, and boxes are kept in lists.
    from serrate.staged.lists import boxed_objects

    s, forms = current(), list(forms)
    for slot in carried:
        is_variable = not isinstance(slot, Ref)
        is_arena = isinstance(slot, Ref) and slot.role is not None
        if not is_arena and boxing >= (Boxing.VARIABLES if is_variable else Boxing.CONTENTS):
            models = [*forms, *(s.state[other] for other in carried)]
            s.state[slot] = boxed_objects(s.state[slot], models, boxing is Boxing.CONTENTS)
        elif any(isinstance(part, Ref) for part in contents(s.state[slot])):
            _collapse(slot)


def _collapse(slot: Slot) -> None:
    """Where `slot` is the only way to either of two objects, make them one with either's contents.

    That is what `if better: best = candidate` leaves.
    """
    slots = current().state
    slots[slot] = _collapsed(slots[slot])


def _collapsed(value: Value) -> Value:
    slots, value = current().state, narrow(value)
    if isinstance(value, Union):
        for (k, a), (j, b) in itertools.combinations(enumerate(value.cases), 2):
            if are_alike(a, b) and (counts := slots.holder_counts())[a] == counts[b] == 1:
                return _collapsed(_merge_cases(value, k, j))
    return with_children(value, [_collapsed(part) for part in children(value)])


def _merge_cases(union: Union, k: int, j: int) -> Value:
    """`union` without its case `j`, whose contents move into the object of case `k`."""
    s, kept, dropped = current(), union.cases[k], union.cases[j]
    s.state[kept] = choose(union.guards[j], s.state[dropped], s.state[kept])
    s.state[dropped] = dropped.default
    _collapse(kept)
    guards = [*union.guards]
    guards[k] = s.either(guards[k], guards[j])
    return without(Union(guards, union.cases), lambda case: case is dropped)
