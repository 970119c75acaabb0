"""Threads, processes and signals, all while code is being compiled, run and dropped."""

import gc
import multiprocessing
import random
import resource
import signal
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager, suppress

import numpy as np

import serrate as sr
from serrate.runtime import cache
from serrate.runtime.support import memory_use
from serrate.settings import settings
from stress import jobs

MANY = 30_000  # copies of the rows, which is enough for a team of threads


@contextmanager
def meanwhile(work):
    """Another thread calls `work` with 0, 1, 2 and so on."""
    stop = threading.Event()

    def repeat():
        number = 0
        while not stop.is_set():
            work(number := number + 1)

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(repeat)
        try:
            yield
        finally:
            stop.set()
        running.result()


def eight_threads(count):
    sys.setswitchinterval(1e-4)
    settings.threads, limit = 4, sys.getrecursionlimit()
    shared = [jobs.function(number) for number in range(count // 8 + 1)]
    words = sr.array([["a", "bc"], []])

    def work(number):
        jobs.check(number // 8, shared[number // 8], MANY)  # eight make each first call together
        jobs.check(1000 + number)
        assert sr.strings.upper(words).tolist() == [["A", "BC"], []]
        with suppress(IndexError):
            raise AssertionError(sr.rowwise(lambda row: row[number + 2])([[1, 2]]))
        gc.collect(1)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(count)))
    assert sys.getrecursionlimit() == limit
    return f"{4 * count} calls and {len(shared) + count} new functions"


def _in_child(number, compiled):
    signal.alarm(120)
    jobs.check(number % 4, compiled, MANY)
    jobs.check(2000 + number)


def fork_and_spawn(count):
    settings.threads = 2
    used = [jobs.function(number) for number in range(4)]
    methods = ["spawn" if number % 10 == 1 else "fork" for number in range(count)]

    def keep_busy(number):
        jobs.check(number % 4, used[number % 4], MANY)
        jobs.check(number % 16)
        gc.collect(1)

    keep_busy(0)
    with meanwhile(keep_busy):
        for number, method in enumerate(methods):
            with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
                pool.submit(_in_child, number, used[number % 4]).result()
    return f"{methods.count('fork')} forks and {methods.count('spawn')} spawns"


@sr.rowwise
def _endless(row):
    state = row[0]
    while state > 0:
        state = np.sum(np.sort(row * state)) % 5 + 1
    return state


@sr.jit
def _endless_kernels(x):
    while np.sum(x) > 0:
        x = np.abs(np.sin(x)) + 1
    return x


def interrupts(count):
    """Ctrl-C at any moment of compiling or running leaves the function fit to be called again."""
    rng, settings.threads = random.Random(0), 2
    x = sr.Array.from_lengths(np.ones(60_000), np.full(20_000, 3))
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    limit = sys.getrecursionlimit()
    jobs.check(0)
    for number in range(count):
        compiled = jobs.function(number)
        with suppress(KeyboardInterrupt):
            # It is sent again, as Python drops an exception that is raised in a `__del__`.
            signal.setitimer(signal.ITIMER_REAL, rng.uniform(0.001, 0.06), 2)
            jobs.check(number, compiled)
            (_endless, _endless_kernels)[number % 2](x)
        signal.setitimer(signal.ITIMER_REAL, 0)
        jobs.check(number, compiled)
    gc.collect()
    assert (memory_use().in_use, sys.getrecursionlimit()) == (0, limit)
    return f"{count} interrupts"


def _use_cache(count, seed):
    cache._MOST_BYTES = 400_000
    if seed == 0:  # as on a full disk, its writes fail partway
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
    for number in random.Random(seed).choices(range(count), k=2 * count):
        jobs.check(number)


def shared_cache(count):
    """Four processes fill and trim one cache, while its entries are cut short and deleted."""
    rng, harmed = random.Random(0), []

    def harm(_):
        threading.Event().wait(0.05)
        with suppress(OSError, IndexError):
            entry = rng.choice(cache.entries())
            if rng.random() < 0.5:
                entry.unlink()
            else:
                entry.write_bytes(entry.read_bytes()[: rng.randrange(2000)])
            harmed.append(entry)

    with ProcessPoolExecutor(4, multiprocessing.get_context("fork")) as pool:
        running = pool.map(_use_cache, [count] * 4, range(4))
        with meanwhile(harm):
            list(running)
    size = sum(entry.stat().st_size for entry in cache.entries())
    assert size <= 400_000
    return f"{8 * count} first calls, {len(harmed)} entries harmed, {size:,} bytes left"
