"""What every generated function has besides its arithmetic: memory, failure, and polling.

Each allocation site has a *slot* that keeps its block between visits, so a loop that allocates
on each trip allocates once. A buffer that an earlier visit made can still be in use only if a
loop around the site carries it; such a site has a slot for each of those, and one more.
"""

from __future__ import annotations

from collections.abc import Sequence

from serrate.backend.llvm import PTR, Function, Value, select
from serrate.backend.native.layout import (
    OUT_OF_MEMORY,
    Header,
    Slot,
    read,
    write,
)
from serrate.errors import MOST_DETAILS
from serrate.ir.nodes import REPEATED, UNEVEN, UNNAMED
from serrate.ir.types import BOOL, F64, I32, I64, U64, Scalar

_POLL_EVERY = 1 << 16  # trips


def to_word(value: Value) -> Value:
    """A number in the eight bytes by which it goes to Python: a double or an integer."""
    return value if value.type is PTR else value.cast(F64 if value.type.is_float else I64)


def from_word(address: Value, type_: Scalar) -> Value:
    if type_ is PTR:
        return address.load(PTR)
    return address.load(F64 if type_.is_float else I64).cast(type_)


class Frame:
    """The function takes `(run, rank, ...)` and returns nonzero if it stopped early."""

    def __init__(self, fn: Function) -> None:
        self.fn = fn
        self.run, self.rank = fn.params[:2]
        self.slots = Value(fn, "%slots", PTR)
        self.sites: dict[object, list[int]] = {}
        self.slot_types: list[Scalar] = []
        self.stopped = fn.label()
        self.failures: dict[int, str] = {}
        self.budget = fn.cell(fn.const(_POLL_EVERY, I64))

    def close(self) -> None:
        """Write the ways out. Each releases the blocks that are still in slots."""
        fn, leave = self.fn, self.fn.label()
        status = fn.cell(fn.const(0, I32))
        fn.jump(leave)
        for failure, label in self.failures.items():
            fn.place(label)
            fn.call("serrate_fail", None, self.run, self.rank, failure, fn.const(0, PTR))
            fn.jump(self.stopped)
        fn.place(self.stopped)
        status.set(1)
        fn.place(leave)
        if self.slot_types:
            words = f"[{len(self.slot_types) * Slot.SIZE} x i64]"
            fn.entry.append(f"%slots = alloca {words}")
            fn.lines.insert(0, f"store {words} zeroinitializer, ptr %slots")
            fn.call("serrate_release_slots", None, self.slots, len(self.slot_types))
        fn.ret(status.get())

    # ---- Failure ----

    def fail_if(self, failed: Value, failure: int, details: Sequence[Value] = ()) -> None:
        fn = self.fn
        if failure in (UNNAMED, REPEATED, UNEVEN, OUT_OF_MEMORY):
            if failure not in self.failures:
                self.failures[failure] = fn.label()
            return fn.jump_if(failed, self.failures[failure], likely=False)
        with fn.when(failed, rarely=True):
            words = fn.stack(8 * MOST_DETAILS)
            for k, detail in enumerate(details):
                write(words, k, to_word(detail))
            fn.call("serrate_fail", None, self.run, self.rank, failure, words)
            fn.jump(self.stopped)

    def stop_if(self, status: Value) -> None:
        self.fn.jump_if(status.ne(0), self.stopped, likely=False)

    def spend(self, trips: Value | int) -> None:
        self.budget.set(self.budget.get() - trips)

    def poll(self) -> None:
        """Count a trip, and now and then see whether to stop."""
        self.spend(1)
        with self.fn.when(self.budget.get() < 0, rarely=True):
            self.budget.set(_POLL_EVERY)
            self.stop_if(self.fn.call("serrate_poll", I32, self.run, self.rank))

    # ---- Memory ----

    def _slot(self, number: int) -> Value:
        return self.slots.at(number * Slot.SIZE, I64)

    def _holds(self, slot: Value, type_: Scalar, pointer: Value) -> Value:
        distance = pointer.bitcast(U64) - read(slot, Slot.DATA, U64)
        return distance < read(slot, Slot.CAPACITY, U64) * type_.size

    def free_slot(self, site: object, type_: Scalar, carried: Sequence[Value] = ()) -> Value:
        """A slot of this site whose block is none of the `carried` buffers."""
        numbers = self.sites.setdefault(site, [])
        while len(numbers) <= len(carried):
            numbers.append(len(self.slot_types))
            self.slot_types.append(type_)
        chosen = self._slot(numbers[-1])
        for number in numbers[-2::-1]:
            slot, busy = self._slot(number), self.fn.const(0, BOOL)
            for pointer in carried:
                busy |= self._holds(slot, type_, pointer)
            chosen = select(busy, chosen, slot)
        return chosen

    def ensure(self, slot: Value, length: Value, type_: Scalar, keep: bool) -> Value:
        """The slot's data, with room for `length` elements."""
        fn = self.fn
        with fn.when(length.bitcast(U64) >= read(slot, Slot.CAPACITY, U64), rarely=True):
            data = fn.call("serrate_grow", PTR, slot, length, type_.size, int(keep))
            self.fail_if(data.eq(0), OUT_OF_MEMORY)
        return read(slot, Slot.DATA, PTR)

    def resize(self, data: Value, length: Value, type_: Scalar) -> Value:
        return self.ensure(read(data, Header.OWNER, PTR), length, type_, keep=True)

    def give_away(self, pointer: Value, sites: Sequence[object]) -> Value:
        """The block that `pointer` lies in, taken out of its slot; null if no site here has it."""
        block = self.fn.cell(self.fn.const(0, PTR))
        for number in (number for site in sites for number in self.sites[site]):
            slot = self._slot(number)
            with self.fn.when(self._holds(slot, self.slot_types[number], pointer)):
                block.set(read(slot, Slot.DATA, PTR))
                slot.store(self.fn.const(0, I64, Slot.SIZE))
        return block.get()

    def store_if(self, condition: Value, address: Value, value: Value) -> None:
        """A scalar store with no branch: if it is not wanted, it goes to a spare word."""
        select(condition, address, self.fn.stack(8)).store(value)
