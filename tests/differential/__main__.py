"""Checks many seeds. From `tests/`: `python -m differential programs 0 20000`.

programs  row functions, against CPython on each schedule
rows      the same, also through the interpreter and on more kinds of rows, threads and processors
gradients their gradients, against finite differences
chains    whole-array ops
objects   containers, closures and exceptions
loops     searches, folds, windows and local arrays, which the optimiser has special rules for

chain-gradients, object-gradients and loop-gradients check the gradients of the last three.
races, chain-races and object-races look for stray accesses while the inputs change.
`all` takes the kinds in turn, as in `python -m differential all 0 --minutes 60`.
Inputs lie against guard pages. It prints a line for each program that differs or is refused,
and then the counts.
"""

import argparse
import gc
import itertools
import math
import os
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from multiprocessing import Pipe
from pathlib import Path

import serrate as sr
from differential import compare
from differential.chains import chain_program
from differential.loops import check_loops, loop_program
from differential.objects import object_program
from differential.races import check_chain_races, check_races
from differential.rows import row_program
from differential.shrink import shrink
from differential.slopes import (
    check_chain_gradients,
    check_gradients,
    check_loop_gradients,
    check_object_gradients,
)
from serrate.settings import settings

KINDS = {
    "programs": (row_program, compare.check_schedules),
    "rows": (row_program, compare.check_rows),
    "chains": (chain_program, compare.check_chain),
    "gradients": (row_program, check_gradients),
    "objects": (object_program, compare.check_objects),
    "loops": (loop_program, check_loops),
    "chain-gradients": (chain_program, check_chain_gradients),
    "object-gradients": (object_program, check_object_gradients),
    "loop-gradients": (loop_program, check_loop_gradients),
    "races": (row_program, check_races),
    "chain-races": (chain_program, check_chain_races),
    "object-races": (object_program, check_races),
}
SEEDS_A_PROCESS = 20
_COUNTED_AS = {"": "matched", "refused": "refused", "too slow for Python": "too slow for Python"}


def verdict(check, source, seed):
    """A label, which is empty if all is well, and details."""
    try:
        check(source, seed)
    except sr.CompileError as error:
        return compare.refusal_label(error), str(error)
    except compare.TooSlow:
        return "too slow for Python", ""
    except compare.Mismatch as error:
        cause = traceback.format_exception(error.__cause__, limit=-3) if error.__cause__ else []
        return error.args[0], "\n".join([*error.args[1:], "".join(cause)[:1500]])
    except Exception as error:
        return type(error).__name__, traceback.format_exc(limit=-3)
    return "", ""


def verdicts(check, programs, seconds=60):
    """The verdict on each source and seed, from a child process, since a fault may crash it.

    A crash, or taking more than these seconds of CPU time, is the last verdict.
    """
    reader, writer = Pipe(duplex=False)
    if not (child := os.fork()):
        try:
            gc.freeze()
            for source, seed in programs:
                signal.setitimer(signal.ITIMER_PROF, seconds)
                writer.send(verdict(check, source, seed))
        finally:
            os._exit(0)
    writer.close()
    found = []
    with reader:
        try:
            while True:
                found.append(reader.recv())
        except EOFError:
            status = os.waitpid(child, 0)[1]
    return [*found, (signal.Signals(os.WTERMSIG(status)).name, "")] if status else found


def shrunk(check, source, seed, label, seconds):
    def outcome(text):
        return verdicts(check, [(text, seed)], 5)[0]

    source = shrink(source, lambda text: outcome(text)[0] == label, seconds)
    return f"{source}{outcome(source)[1].strip()}\n"


def run(kind, seeds, deadline, tally, shrinking):
    """Checks seeds until one crashes or the time is up, and returns how many."""
    generate, check = KINDS[kind]
    in_time = itertools.takewhile(lambda _: time.monotonic() < deadline, seeds)
    found = verdicts(check, ((generate(seed), seed) for seed in in_time))
    for seed, (label, details) in zip(seeds, found):
        tally[_COUNTED_AS.get(label, "differing")] += 1
        if label:
            print(f"{kind} {seed}: {label}: {' '.join(details.split())[:300]}", flush=True)
        if label and shrinking:
            print(shrunk(check, generate(seed), seed, label, shrinking), flush=True)
    return len(found)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("kind", choices=[*KINDS, "all"])
    parser.add_argument("first", type=int)
    parser.add_argument("stop", type=int, nargs="?", default=sys.maxsize)
    parser.add_argument("--minutes", type=float, default=math.inf, help="stop after this long")
    parser.add_argument(
        "--shrink", type=float, metavar="SECONDS", help="shrink and print each failing program"
    )
    options = parser.parse_args()
    kinds = list(KINDS) if options.kind == "all" else [options.kind]
    tallies = {kind: Counter(matched=0, refused=0, differing=0) for kind in kinds}
    first, deadline = options.first, time.monotonic() + 60 * options.minutes
    with tempfile.TemporaryDirectory() as cache:
        settings.cache_dir = Path(cache)
        sr.array([[1.0]]) + 1  # so that the children find the runtime loaded
        for kind in itertools.cycle(kinds):
            seeds = range(first, min(first + SEEDS_A_PROCESS, options.stop))
            if not seeds or time.monotonic() > deadline:
                break
            first += run(kind, seeds, deadline, tallies[kind], options.shrink)
            print(f"checked up to seed {first - 1}", file=sys.stderr, flush=True)
    for kind, tally in tallies.items():
        print(f"{kind}:", ", ".join(f"{count} {name}" for name, count in tally.items()))
    raise SystemExit(any(tally["differing"] for tally in tallies.values()))


if __name__ == "__main__":
    main()
