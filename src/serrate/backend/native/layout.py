"""The records that generated code and Python share. Every field is eight bytes."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

from serrate.backend.llvm import Function, Value
from serrate.errors import MOST_DETAILS
from serrate.ir.types import I32, I64, Scalar

OUT_OF_MEMORY, INTERRUPTED, HOST_FAILED = -4, -5, -6  # beside the failures of checks
HEADER_BYTES = 64
SLACK_BYTES = 256  # after every block, so that a whole vector can be stored at its last element
SIZE_CLASSES = 512


class Run(IntEnum):
    """One call of a compiled function. The results follow it."""

    THREADS = 0
    FAILURE = 1
    FAILED = 2  # 0, or more the earlier the failing chunk is
    LOCK = 3
    CALLER = 4  # the calling thread, which alone may post a job
    THREAD_STATE = 5
    LAST_POLL = 6
    HOST = 7  # the Python object that serves host calls
    DETAILS = 8
    RESULTS = DETAILS + MOST_DETAILS


class Request(IntEnum):
    """One host call. After the operands, each result has two words: a buffer has its length too."""

    NUMBER = 0
    RANK = 1
    IS_DONE = 2
    OPERANDS = 3


class State(IntEnum):
    """The process's pool and team. Fields that threads fight over have a cache line each."""

    POOL_LOCK = 0
    POOL_LIMIT = 1
    POOLED = 2
    IN_USE = 3
    PEAK = 4
    BUSY = 8
    WORKERS = 9
    SLEEPERS = 10
    MAIN_THREAD = 11  # it alone runs Python's signal handlers
    UNCLAIMED = 16
    DONE = 24
    TASK = 32
    RUN = 33
    CAPTURED = 34
    CHUNKS = 35
    HELPERS = 36  # how many of the workers may take part
    MUTEX = 40
    WAKE = 56
    FREE_LISTS = 72
    SIZE = FREE_LISTS + SIZE_CLASSES


class Header(IntEnum):
    """Before the data of a block of memory."""

    BYTES = -1  # of the whole block
    CLASS = -2
    OWNER = -3  # the slot that holds it, or the next block of its free list


class Slot(IntEnum):
    """Where a function keeps the block of one allocation site, to use again and to release."""

    DATA = 0
    CAPACITY = 1  # in elements; an allocation must be less
    SIZE = 2


def field(record: Value, name: int) -> Value:
    return record.at(int(name), I64)


def read(record: Value, name: int, type_: Scalar = I64) -> Value:
    return field(record, name).load(type_)


def write(record: Value, name: int, value: Value | int) -> None:
    field(record, name).store(value if isinstance(value, Value) else record.fn.const(value, I64))


def state(fn: Function) -> Value:
    return fn.symbol("serrate_state")


@contextmanager
def locked(lock: Value) -> Iterator[None]:
    """Hold a lock that is never held for long."""
    with lock.fn.loop() as acquired:
        lock.fn.jump_if(lock.atomic("xchg", 1).eq(0), acquired)
        lock.fn.call("sched_yield", I32)
    yield
    lock.atomic("xchg", 0)
