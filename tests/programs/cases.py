"""The registry of programs, and seeded inputs for them.

Input kinds, for a kind K in KINDS:

    "K"       a ragged row              "K+"      a ragged row that is never empty
    "K="      a row as long as the first argument's
    "K[]"     one scalar per row (for jit, a NumPy scalar)
    "K[n,3]"  a dense array; a letter is a length drawn once per call
    anything that is not a string is passed as it is
"""

# ruff: noqa: SIM905

import copy
import math
import re
import warnings
import zlib
from collections import namedtuple
from collections.abc import Callable

import numpy as np

Case = namedtuple("Case", "fn mode tier inputs shared")
CASES: list[Case] = []

ROWS, JIT_CALLS = 101, 12
LENGTHS = (0, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 65)
WORDS = (
    "the The a cat sat on mat. dog, level noon Anna is it? reading table quietly 42 7 2024 "
    "and of banana Hello world! (see) [1] {x} don't"
).split()


def case(mode: str, tier: str, *inputs: object, **shared: object) -> Callable:
    """Register a function, unchanged, with its input kinds and shared keyword arguments."""

    def register(fn: Callable) -> Callable:
        CASES.append(Case(fn, mode, tier, inputs, shared))
        return fn

    return register


def grid(rng, n):
    """Eighths around a random centre: sums are exact, and ties and zeros are common."""
    return np.round(rng.normal(rng.normal(), 2.0, n) * 8) / 8 + 0.0


def prose(rng, n):
    """Printable bytes: words with spaces between them."""
    text = " ".join(rng.choice(WORDS, n + 1))
    return np.array(list(text.encode()[:n]), dtype=np.uint8)


def letters(alphabet):
    return lambda rng, n: rng.choice(np.frombuffer(alphabet, dtype=np.uint8), n)


def polygon(rng, n):
    """A roughly convex ring of vertices, counterclockwise."""
    angle = (np.arange(n) + rng.uniform(0.1, 0.9, n)) * 2 * np.pi / max(n, 1)
    radius = rng.uniform(2.7, 3.0, n)
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)]) + rng.normal(0, 1, 2)


def wave(rng, n):
    """A noisy sinusoid."""
    phase = rng.uniform(0.3, 1.5) * np.arange(n) + rng.uniform(0, 6)
    return rng.uniform(0.5, 2) * np.sin(phase) + rng.normal(0, 0.2, n)


KINDS: dict[str, Callable[[np.random.Generator, int], np.ndarray]] = {
    "f64": grid,
    "real": lambda r, n: r.normal(r.normal(), 2.0, n),
    "pos": lambda r, n: r.lognormal(1.0, 0.5, n),
    "prob": lambda r, n: r.uniform(0.01, 0.99, n),
    "i64": lambda r, n: r.integers(-20, 21, n),
    "count": lambda r, n: r.integers(1, 13, n),
    "amount": lambda r, n: r.integers(0, 40, n),
    "bool": lambda r, n: r.random(n) < r.random(),
    "tok": lambda r, n: np.repeat(r.integers(0, 6, n), r.integers(1, 4, n))[:n],
    "word": lambda r, n: np.minimum(r.geometric(0.2, n), 20) - 1,  # 0..19, low ids common
    "text": prose,
    "dna": letters(b"ACGT"),
    "digits": letters(b"0123456789"),
    "roman": letters(b"IIVXXLCDM"),
    "u8": lambda r, n: r.integers(0, 256, n, dtype=np.uint8),
    "xy": lambda r, n: r.normal(0, 2, (n, 2)),
    "cell": lambda r, n: r.integers(-5, 6, (n, 2)),
    "polygon": polygon,
    "gps": lambda r, n: r.uniform(-60, 60, 2) + np.cumsum(r.normal(0, 0.05, (n, 2)), axis=0),
    "price": lambda r, n: 100 * np.exp(np.cumsum(r.normal(0, 0.02, n))),
    "ret": lambda r, n: r.normal(0.001, 0.02, n),
    "rate": lambda r, n: r.uniform(0.01, 0.12, n),
    "wave": wave,
    "wave32": lambda r, n: wave(r, n).astype(np.float32),
    "pcm": lambda r, n: (wave(r, n) * 8000).astype(np.int16),
    "gappy": lambda r, n: np.where(r.random(n) < 0.2, np.nan, wave(r, n)),
}


def draw(rng: np.random.Generator, inputs: tuple, first_length: int) -> list:
    """The positional arguments of one call, or of one row."""
    args: list = []
    sizes: dict[str, int] = {}
    for spec in inputs:
        if not isinstance(spec, str):
            args.append(spec)
            continue
        kind, form = re.fullmatch(r"(\w+)(.*)", spec).groups()
        if form.startswith("["):
            shape = [
                int(d) if d.isdigit() else sizes.setdefault(d, int(rng.choice(LENGTHS[1:])))
                for d in re.findall(r"\w+", form)
            ]
            args.append(KINDS[kind](rng, math.prod(shape)).reshape(shape)[()])
        elif form == "=":
            args.append(KINDS[kind](rng, len(args[0])))
        else:
            n = int(rng.choice(LENGTHS)) if args else first_length
            args.append(KINDS[kind](rng, max(n, 1) if form == "+" else n))
    return args


def draw_all(item: Case) -> list[list]:
    """The arguments of every row, or of every jit call."""
    rng = np.random.default_rng(zlib.crc32(item.fn.__name__.encode()))
    count = ROWS if item.mode == "rowwise" else JIT_CALLS
    return [draw(rng, item.inputs, int(n)) for n in rng.permutation(np.resize(LENGTHS, count))]


def leaves(value):
    if isinstance(value, (list, tuple, dict)):
        for v in value.values() if isinstance(value, dict) else value:
            yield from leaves(v)
    elif value is not None and np.size(value):
        yield value


def outcome(item: Case, args: list):
    """CPython's result or exception for one call. An int beyond 64 bits is an overflow."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            result = item.fn(*copy.deepcopy(args), **copy.deepcopy(item.shared))
    except Exception as error:
        return error
    if any(isinstance(v, int) and not -(2**63) <= v < 2**63 for v in leaves(result)):
        return OverflowError()
    return result
