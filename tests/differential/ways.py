"""The kinds of rows, schedules, thread counts and processors that a seed draws from."""

import platform
import random

import numpy as np
from llvmlite.binding import get_host_cpu_features

import serrate as sr
from serrate.backend.schedule import Rows

# Each is of its kind once it is `crowded`.
LENGTHS = {
    Rows.TINY: (1, 0, 2, 1, 0, 0, 3, 1, 1, 0, 9, 1, 2, 0, 1, 4, 0, 1, 1),
    Rows.SHORT: (3, 0, 1, 2, 5, 8, 4, 9, 7, 17, 1, 6, 3, 2, 0, 4, 11, 33, 2, 5),
    Rows.MEDIUM: (40, 65, 0, 31, 32, 100, 17, 1, 64, 129, 48, 16, 90, 33, 7, 200, 63, 80, 55),
    Rows.LONG: (255, 513, 0, 129, 256, 300, 7, 450, 193, 257, 384),
    Rows.FEW: (700, 1, 513, 1025),
    Rows.HUGE: (270_000, 3),
}
SCALAR = {"schedule": "scalar", "threads": 1}

_IS_X86 = platform.machine() == "x86_64"
CPUS = ["", *["x86-64"] * _IS_X86, *["haswell"] * (_IS_X86 and get_host_cpu_features()["avx2"])]
_CROWD = 100_000  # elements and rows: enough for several tiles and threads


def kinds_of_rows(seed, count):
    """Other kinds than short, which is what any small batch counts as."""
    others = [kind for kind in Rows if kind is not Rows.SHORT]
    return random.Random(seed).sample(others, count)


def ways(seed, kind, count):
    """Settings to compare. Each compiles anew, so a program gets only a few after the baseline."""
    rng = random.Random(f"{seed} {kind}")
    drawn = [
        {
            "schedule": rng.choice(["", "", "split", "lanes"]),
            "threads": rng.choice([2, 3, 8] if kind is Rows.HUGE else [1, 2, 3, 8]),
            "cpu": rng.choice(CPUS),
        }
        for _ in range(count)
    ]
    return [SCALAR, *drawn]


def crowded(args, kind):
    """The rows over and over, unless being few is their point."""
    if kind in (Rows.FEW, Rows.HUGE):
        return args
    times = _CROWD // (len(args[0]) + args[0].flat_values.size) + 1

    def repeated(arg):
        if isinstance(arg, sr.Array) and None in arg.shape:
            return sr.Array.from_lengths(repeated(arg.flat_values), repeated(arg.lengths()))
        return np.tile(np.asarray(arg), times) if np.ndim(arg) else arg

    return tuple(map(repeated, args))
