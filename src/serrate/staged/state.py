"""The value of every slot on the path being staged, with a journal by which to go back."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping

from serrate.staged.values import (
    Ref,
    Slot,
    Union,
    Value,
    cases_of,
    children,
    contents,
    with_children,
)

Changes = dict[Slot, Value]


class State:
    def __init__(self) -> None:
        self.values: Changes = {}
        self.journals: list[Changes] = [{}]  # what each written slot held before
        self.held: list[Value] = []  # values of expressions that are still being evaluated

    def __getitem__(self, slot: Slot) -> Value:
        return self.values.get(slot, slot.default)

    def __setitem__(self, slot: Slot, value: Value) -> None:
        self.journals[-1].setdefault(slot, self[slot])
        self.values[slot] = value

    def update(self, changes: Changes) -> None:
        for slot, value in changes.items():
            self[slot] = value

    def forget(self, slot: Slot) -> None:
        """Drop a slot that was born on this path and that nothing can reach any more."""
        self.values.pop(slot, None)
        self.journals[-1].pop(slot, None)

    def forget_temporaries(self, since: int) -> None:
        """Drop the new objects that nothing holds, which a merge would otherwise lay out."""
        made = [
            slot
            for slot in self.journals[-1]
            if isinstance(slot, Ref) and slot.birth > since and not (slot.shared or slot.role)
        ]
        for ref in set(made).difference(self.live_slots()) if made else ():
            self.forget(ref)

    def begin(self) -> None:
        self.journals.append({})

    def changes(self) -> Changes:
        return {s: self[s] for s, old in self.journals[-1].items() if self[s] is not old}

    def before(self, slot: Slot) -> Value:
        return self.journals[-1].get(slot, self[slot])

    def undo(self) -> Changes:
        """Go back to the last `begin`, and return what had changed since."""
        changes = self.changes()
        for slot, old in self.journals.pop().items():
            if old is slot.default:
                self.values.pop(slot, None)
            else:
                self.values[slot] = old
        return changes

    def reachable(self, values: Iterable[Value]) -> dict[Slot, None]:
        """The objects in these values, the variables that closures among them keep, and so on."""
        found: dict[Slot, None] = {}
        pending = list(values)
        while pending:
            parts = list(contents(*pending))
            kept = [slot for part in parts if _is_keeper(part) for slot in part.keeps()]
            new = [slot for slot in (*_refs(*pending), *kept) if slot not in found]
            found.update(dict.fromkeys(new))
            pending = [self[slot] for slot in new]
        return found

    def live_slots(self) -> list[Slot]:
        roots = [slot for slot in self.values if slot.is_root()]
        reached = self.reachable([*(self[root] for root in roots), *self.held])
        return list(dict.fromkeys(roots) | reached)

    def holder_counts(self) -> Counter[Ref]:
        """For each object, from how many places the program can reach it directly."""
        counts = Counter(_refs(*self.held))
        pending = [self[slot] for slot in self.live_slots()]
        while pending:
            value = pending.pop()
            counts.update([value] if isinstance(value, Ref) else [])
            pending += children(value)
        return counts

    def reconcile(self, model: Callable[[Slot], Value]) -> None:
        """Rename objects so that each changed slot refers to the ones that it does in `model`.

        After `previous = row` and `row = []`, the variables hold other objects than they did,
        so merging would make unions, and a loop would never settle. Renaming objects one for one
        changes nothing that the program can see, and leaves only contents to merge.
        """
        changed = self.changes()
        renaming: dict[Ref, Ref] = {}
        pairs = [(model(slot), value) for slot, value in reversed(changed.items())]
        while pairs:
            old, new = pairs.pop()
            if old is new:
                continue
            if isinstance(old, Union) or isinstance(new, Union):
                olds, news = cases_of(old), cases_of(new)
                gone = [case for case in olds if not any(case is other for other in news)]
                come = [case for case in news if not any(case is other for other in olds)]
                pairs += [(a, b) for a in gone for b in come]
            elif isinstance(old, Ref) and isinstance(new, Ref):
                if are_alike(old, new) and new not in renaming and old not in renaming.values():
                    renaming[new] = old
                    pairs.append((model(old), self[new]))
            elif type(old) is type(new):
                pairs += zip(children(old), children(new))
        if renaming:
            live = set(self.live_slots())
            # What is unreachable is left alone: renaming could make two of its cases the same.
            holders = {slot: value for slot, value in changed.items() if slot in live}
            self._rename(self._one_for_one(renaming, live, holders), holders)

    def _one_for_one(
        self, renaming: dict[Ref, Ref], live: set[Slot], changed: Changes
    ) -> dict[Ref, Ref]:
        """The part of a renaming that merges no two live objects, and touches no fixed one."""
        fixed = set(_refs(*self.held, *(self[slot] for slot in live if slot not in changed)))
        renaming = {new: old for new, old in renaming.items() if new in live and new not in fixed}
        while clashes := [
            new for new, old in renaming.items() if old in live and old not in renaming
        ]:
            for new in clashes:
                del renaming[new]
        return renaming

    def _rename(self, renaming: Mapping[Ref, Ref], changed: Changes) -> None:
        def renamed(value: Value) -> Value:
            if isinstance(value, Ref):
                return renaming.get(value, value)
            return with_children(value, [renamed(part) for part in children(value)])

        moved: Changes = {new: self.before(new) for new in renaming}
        moved |= {slot: renamed(value) for slot, value in changed.items() if slot not in renaming}
        self.update(moved | {old: renamed(self[new]) for new, old in renaming.items()})


def are_alike(a: Value, b: Value) -> bool:
    """Whether these are objects of which one could take the other's place."""
    if not (isinstance(a, Ref) and isinstance(b, Ref)):
        return False
    return (a.cls, a.role) == (b.cls, b.role) and not (a.shared or b.shared or _is_keeper(a))


def _is_keeper(value: Value) -> bool:
    return not isinstance(value, type) and hasattr(type(value), "keeps")


def _refs(*values: Value) -> list[Ref]:
    return [item for item in contents(*values) if isinstance(item, Ref)]
