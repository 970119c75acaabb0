"""The team of threads, and stopping early: on a failure in another chunk, or on Ctrl-C.

The caller posts a job and works on it too. Workers claim chunks from one counter, spin briefly
when there are none, and then sleep. A caller that finds the team busy runs its job alone.

A *task* is `(run, rank, captured, chunk)`, and returns nonzero if it stopped early. Of several
failures, that with the lowest rank is kept.

Arm may reorder plain accesses. A job's fields and inputs reach a worker through the atomic write
and claim of `UNCLAIMED`, and its outputs reach the caller through those of `DONE`.
"""

from __future__ import annotations

import time

from serrate.backend.llvm import PTR, Function, Module, Value
from serrate.backend.machine import current_machine
from serrate.backend.native.layout import (
    INTERRUPTED,
    OUT_OF_MEMORY,
    Run,
    State,
    field,
    locked,
    read,
    state,
    write,
)
from serrate.errors import MOST_DETAILS
from serrate.ir.types import I32, I64

_FIRST = 1 << 62  # `Run.FAILED` is this less the failing rank
_SPINS = 4000  # about 100 microseconds
_SIGNAL_PERIOD = 50_000_000  # nanoseconds; looking needs the GIL, which may be slow to get


def define(module: Module) -> None:
    _fail(Function(module, "serrate_fail", [PTR, I64, I64, PTR]))
    _poll(Function(module, "serrate_poll", [PTR, I64], I32))
    _claim(Function(module, "serrate_claim", [I64]))
    _worker(Function(module, "serrate_worker", [PTR], PTR))
    _launch(Function(module, "serrate_launch", [PTR, I64, PTR, PTR, I64], I32))
    _copy_piece(Function(module, "serrate_copy_piece", [PTR, I64, PTR, I64], I32))
    _join_pieces(Function(module, "serrate_join_pieces", [PTR, I64, PTR, I64, PTR, I64, I32], I32))


def _team(fn: Function, name: State) -> Value:
    return field(state(fn), name)


def _pause(fn: Function) -> None:
    """Some tens of cycles. On Arm, `yield` takes none, so this empties the pipeline."""
    if current_machine().is_x86:
        fn.call("llvm.x86.sse2.pause", None)
    elif current_machine().triple.startswith(("aarch64", "arm64")):
        fn.call("llvm.aarch64.isb", None, fn.const(15, I32))


def _is_cancelled(run: Value, rank: Value) -> Value:
    return field(run, Run.FAILED).atomic_load() > _FIRST - rank


def _fail(fn: Function) -> None:
    """`(run, rank, failure, details or null)`."""
    run, rank, failure, details = fn.params
    with locked(field(run, Run.LOCK)), fn.when(read(run, Run.FAILED) < _FIRST - rank):
        write(run, Run.FAILURE, failure)
        with fn.when(details.ne(0)):
            fn.call("memcpy", PTR, field(run, Run.DETAILS), details, 8 * MOST_DETAILS)
        field(run, Run.FAILED).atomic("xchg", _FIRST - rank)


def _poll(fn: Function) -> None:
    """`(run, rank)`: whether to stop. An exception from a signal handler stays set in Python."""
    run, rank = fn.params
    # Another thread that asked for the GIL as Python exits would be ended, with its job running.
    with fn.when(fn.call("pthread_self", I64).eq(read(state(fn), State.MAIN_THREAD))):
        clock = fn.stack(16)
        fn.call("clock_gettime", I32, fn.const(time.CLOCK_MONOTONIC, I32), clock)
        now, last = read(clock, 0) * 1_000_000_000 + read(clock, 1), read(run, Run.LAST_POLL)
        with fn.when((now - last > _SIGNAL_PERIOD) & read(run, Run.FAILURE).ne(INTERRUPTED)):
            write(run, Run.LAST_POLL, now)
            with fn.when(last.ne(0)):
                fn.call("PyEval_RestoreThread", None, read(run, Run.THREAD_STATE, PTR))
                raised = fn.call("PyErr_CheckSignals", I32)
                fn.call("PyEval_SaveThread", PTR)
                with fn.when(raised.ne(0)):
                    fn.call("serrate_fail", None, run, -1, INTERRUPTED, fn.const(0, PTR))
    fn.ret(_is_cancelled(run, rank).cast(I32))


def _may_help(number: Value) -> Value:
    """An earlier job may have hired more workers than this one asks for."""
    return number < _team(number.fn, State.HELPERS).atomic_load()


def _claim(fn: Function) -> None:
    """`(worker's number, or -1)`: run chunks while there are any.

    The job's fields hold still until its last chunk is done, but the next job may follow at once.
    """
    with fn.loop() as end:
        fn.jump_if(~_may_help(fn.params[0]), end)
        left = _team(fn, State.UNCLAIMED).atomic("sub", 1)
        fn.jump_if(left <= 0, end)
        team = state(fn)
        run, chunk = read(team, State.RUN, PTR), read(team, State.CHUNKS) - left
        with fn.when(fn.call("serrate_poll", I32, run, chunk).eq(0)):
            task, captured = read(team, State.TASK, PTR), read(team, State.CAPTURED, PTR)
            fn.call(task, I32, run, chunk, captured, chunk)
        _team(fn, State.DONE).atomic("add", 1)


def _worker(fn: Function) -> None:
    """`(number)`: a worker's whole life."""
    mutex, number = _team(fn, State.MUTEX), fn.params[0].bitcast(I64)

    def has_work() -> Value:
        is_posted = _team(fn, State.UNCLAIMED).atomic_load() > 0
        return is_posted & _may_help(number)

    with fn.loop():
        awake = fn.label()
        with fn.count(_SPINS):
            fn.jump_if(has_work(), awake)
            _pause(fn)
        fn.call("pthread_mutex_lock", I32, mutex)
        _team(fn, State.SLEEPERS).atomic("add", 1)
        with fn.when(~has_work()):
            fn.call("pthread_cond_wait", I32, _team(fn, State.WAKE), mutex)
        _team(fn, State.SLEEPERS).atomic("sub", 1)
        fn.call("pthread_mutex_unlock", I32, mutex)
        fn.place(awake)
        fn.call("serrate_claim", None, number)


def _hire(fn: Function, wanted: Value) -> None:
    """Start workers on first use, which in a forked child is afresh. Fewer is no failure."""
    team, null = state(fn), fn.const(0, PTR)
    with fn.when(read(team, State.WORKERS).eq(0)):
        fn.call("pthread_mutex_init", I32, _team(fn, State.MUTEX), null)
        fn.call("pthread_cond_init", I32, _team(fn, State.WAKE), null)
    with fn.count(wanted, start=read(team, State.WORKERS)) as hired:
        worker = fn.symbol("serrate_worker")
        fn.call("pthread_create", I32, fn.stack(8), null, worker, hired.bitcast(PTR))
        write(team, State.WORKERS, hired + 1)


def _launch(fn: Function) -> None:
    """`(run, rank, task, captured, chunks)`: nonzero if any chunk stopped early."""
    run, rank, task, captured, chunks = fn.params
    team, alone = state(fn), fn.label()
    helpers = read(run, Run.THREADS) - 1
    is_caller = fn.call("pthread_self", I64).eq(read(run, Run.CALLER))
    fn.jump_if((chunks < 2) | (helpers < 1) | rank.ne(0) | ~is_caller, alone)
    fn.jump_if(_team(fn, State.BUSY).atomic("xchg", 1).ne(0), alone)
    _hire(fn, helpers)
    for name, value in zip((State.TASK, State.RUN, State.CAPTURED), (task, run, captured)):
        write(team, name, value)
    write(team, State.CHUNKS, chunks)
    _team(fn, State.HELPERS).atomic("xchg", helpers)  # idle workers read it at any time
    write(team, State.DONE, 0)
    _team(fn, State.UNCLAIMED).atomic("xchg", chunks)
    with fn.when(_team(fn, State.SLEEPERS).atomic_load() > 0):
        fn.call("pthread_mutex_lock", I32, _team(fn, State.MUTEX))
        fn.call("pthread_mutex_unlock", I32, _team(fn, State.MUTEX))
        fn.call("pthread_cond_broadcast", I32, _team(fn, State.WAKE))
    fn.call("serrate_claim", None, -1)
    finished = fn.label()
    with fn.count(I64.high) as spins:
        fn.jump_if(_team(fn, State.DONE).atomic_load().eq(chunks), finished)
        _pause(fn)
        with fn.when(spins > 8 * _SPINS):
            fn.call("usleep", I32, fn.const(50, I32))
            fn.call("serrate_poll", I32, run, 0)
    fn.place(finished)
    _team(fn, State.BUSY).atomic("xchg", 0)
    fn.ret(read(run, Run.FAILED).ne(0).cast(I32))
    fn.place(alone)
    with fn.count(chunks) as chunk:
        status = fn.call(task, I32, run, rank, captured, chunk)
        with fn.when(status.ne(0)):
            fn.ret(1)
    fn.ret(fn.call("serrate_poll", I32, run, rank))


PIECE_FIELDS = 3  # a chunk's block, its length in bytes, and where it goes


def _copy_piece(fn: Function) -> None:
    _, _, pieces, chunk = fn.params
    piece = pieces.at(chunk * PIECE_FIELDS, I64)
    fn.call("memcpy", PTR, read(piece, 2, PTR), read(piece, 0, PTR), read(piece, 1))
    fn.ret(0)


def _join_pieces(fn: Function) -> None:
    """`(run, rank, pieces, chunks, slot, element size, status)`: put chunks' outputs end to end.

    The pieces are released whatever happens. Nonzero if `status` is, or if this stops early.
    `Run.FAILED` would not do for `status`: a later row's failure must not stop this one.
    """
    run, rank, pieces, chunks, slot, size, status = fn.params
    with fn.when(chunks.eq(1)):
        fn.call("serrate_adopt", None, slot, pieces.load(PTR), size)
        fn.ret(status)
    total, failed = fn.cell(fn.const(0, I64)), fn.cell(status)
    with fn.when(failed.get().eq(0)):
        with fn.count(chunks * PIECE_FIELDS, PIECE_FIELDS) as position:
            total.set(total.get() + read(pieces.at(position, I64), 1))
        target = fn.cell(
            fn.call("serrate_grow", PTR, slot, total.get().binary("udiv", size), size, 0)
        )
        with fn.when(target.get().eq(0)):
            fn.call("serrate_fail", None, run, rank, OUT_OF_MEMORY, fn.const(0, PTR))
            failed.set(1)
    with fn.when(failed.get().eq(0)):
        with fn.count(chunks * PIECE_FIELDS, PIECE_FIELDS) as position:
            piece = pieces.at(position, I64)
            write(piece, 2, target.get())
            target.set(target.get().at(read(piece, 1)))
        task = fn.symbol("serrate_copy_piece")
        failed.set(fn.call("serrate_launch", I32, run, rank, task, pieces, chunks))
    with fn.count(chunks * PIECE_FIELDS, PIECE_FIELDS) as position:
        fn.call("serrate_release", None, pieces.at(position, I64).load(PTR))
    fn.ret(failed.get())
