"""Memory: running out of it, leaking it, and the most that a call needs."""

import gc
import linecache
import multiprocessing
import re
import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
from support import SHARED

import serrate as sr
from serrate.runtime.support import memory_use
from serrate.settings import settings
from stress import jobs
from stress.inputs import BENCHMARKS

MB = 1 << 20
SHAPES = ("short", "medium", "long")


def used(kind="VmRSS"):
    return int(re.search(rf"{kind}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) << 10


def forked(function, *args):
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(function, *args).result()


@sr.rowwise
def _doubled_list(row):
    return [value for value in row for _ in range(2)]


def _recurrence(x):
    state = 0.0
    for value in x.flat_values:
        state = state * value + 1
    return state


# Each needs 16 MB or more, and gives this many elements for each of its input's.
_HUNGRY = [
    (lambda x: x + 1, 1),
    (lambda x: x[x > 0], 1),
    (_doubled_list, 2),
    (lambda x: sr.sort(x), 1),
    (sr.grad(_recurrence), 1),
]


def _under_cap(room, is_warm):
    x = sr.Array.from_lengths(np.full(2 * MB, 0.5), np.full(MB // 32, 64))
    for function, _ in _HUNGRY if is_warm else ():
        function(x[:64])
    refusals, limits = 0, resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (used("VmSize") + room, limits[1]))
    for function, factor in _HUNGRY:
        try:
            assert function(x).flat_values.size == 2 * MB * factor
        except MemoryError:
            refusals += 1
    resource.setrlimit(resource.RLIMIT_AS, limits)
    for function, factor in _HUNGRY:
        assert function(x).flat_values.size == 2 * MB * factor
    gc.collect()
    assert memory_use().in_use == 0
    return refusals


def capped(count):
    """With little address space left, a call or a compilation raises, and works once there is."""
    settings.threads = 2
    jobs.check(0)
    rooms = np.geomspace(MB // 4, 128 * MB, count).astype(int).tolist()
    refusals = sum(forked(_under_cap, room, k % 2) for k, room in enumerate(rooms))
    assert 0 < refusals < count * len(_HUNGRY)
    return f"{count * len(_HUNGRY)} calls under {count} caps, {refusals} MemoryErrors"


def _growth(work, count):
    """The bytes and the Python objects gained, once some work has filled the caches."""
    marks = []
    for numbers in (range(count, count + max(count // 10, 100)), range(count)):
        for number in numbers:
            work(number)
        gc.collect()
        marks.append((used(), len(gc.get_objects())))
    return np.diff(marks, axis=0)[0].tolist()


def calls(count):
    x, words = sr.array([[1.0, 2.0], [], [3.0]]), sr.array([["a", "bc"], []])
    third, slope = sr.rowwise(lambda row: row[2]), sr.grad(lambda x: np.sum(x * x))
    several = sr.jit(lambda x, k: (x, x[x > 1], {"sum": np.sum(x) * k}, x.flat_values[1:]))

    def failing():
        with suppress(IndexError):
            third(x)

    common = [lambda: x + 1, lambda: _doubled_list(x), lambda: several(x, 2.5), lambda: slope(x)]
    mix = [
        *common * 5,
        failing,
        lambda: sr.strings.upper(words),
        lambda: x + sr.array([1, 2, 3])[:, None],
    ]
    grown, objects = _growth(lambda number: mix[number % len(mix)](), count)
    assert grown < MB and objects < 200, (grown, objects)
    return f"{count:,} calls gained {grown:,} bytes and {objects} objects"


def compilations(count):
    def work(number):
        jobs.check(4 * number + number % 3)
        linecache.clearcache()  # where the source of each new function is put

    grown, objects = _growth(work, count)
    # llvmlite never frees 1.5 kB of each pass builder.
    assert grown < 4 * MB + 2000 * count and objects < 1000, (grown, objects)
    return f"{count:,} compilations gained {grown:,} bytes and {objects} objects"


def _peak(workload, shape, elements):
    """The most that compiling and three calls add to the inputs, less twice the result.

    The second figure also counts the pages of LLVM's own code, which processes share.
    """
    from batch import Batch

    call = workload(Batch(shape, int(elements * getattr(workload, "scale", 1)), 0)).serrate()
    gc.collect()
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts again
    before = used("RssAnon"), used()
    for _ in range(3):
        result = None
        result = call()
    allowed, peak = 2 * np.asarray(result.flat_values).nbytes, used("VmHWM")
    # Freed pages that the process still holds would hide some of it from the system.
    own = max(peak - used("RssFile") - before[0], memory_use().peak)
    return (own - allowed) / MB, (peak - before[1] - allowed) / MB


def _peaks(folder, elements):
    sys.path.insert(0, str(folder))
    from workloads import WORKLOADS

    cells = {
        f"{workload.__name__}/{shape}": forked(_peak, workload, shape, elements)
        for workload in WORKLOADS
        for shape in SHAPES
        if shape in getattr(workload, "shapes", SHAPES)
    }
    worst = max(cells, key=cells.get)
    assert cells[worst][0] <= 64, {cell: round(own) for cell, (own, _) in cells.items() if own > 64}
    return (
        f"{len(cells)} cells of {folder.name}/ need at most {cells[worst][0]:.0f} MB ({worst}), "
        f"or {max(whole for _, whole in cells.values()):.0f} MB with shared code"
    )


def peaks(elements):
    """A workload of the race needs at most its inputs, twice its outputs, and 64 MB."""
    folders = [folder for folder in (SHARED / "bench", BENCHMARKS) if folder.exists()]
    return "; ".join(forked(_peaks, folder, elements) for folder in folders)
