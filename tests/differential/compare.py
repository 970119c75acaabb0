"""Runs one program in every way that there is, and raises `Mismatch` if two ways differ."""

import re
import signal
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from guard_pages import SIDES, guarded
from support import is_close, plain, using

import serrate as sr
from differential.running import define, interpreted, staged
from differential.ways import LENGTHS, SCALAR, crowded, kinds_of_rows, ways
from serrate.backend.schedule import Plan, Rows, schedule
from serrate.errors import TooLargeError
from serrate.ir.interpreter import Failed
from serrate.ir.verifier import verify
from serrate.passes import optimise
from serrate.settings import SCHEDULES

DTYPES = ["float64"] * 4 + ["float32", "float32", "int64", "int64", "int32", "int8", "uint8"]
SHORT, MEDIUM = LENGTHS[Rows.SHORT], LENGTHS[Rows.MEDIUM]
SHORTER = (3, 0, 1, 2, 5, 8, 4, 9, 7, 1, 6, 3, 2, 0, 4, 2, 5, 1, 3, 4)
DEFAULT = {"schedule": "", "threads": 1}
EACH_SCHEDULE = [{"schedule": name, "threads": 1} for name in SCHEDULES]
EXPECTED = (ArithmeticError, LookupError, ValueError, AssertionError, TypeError, NameError)
EXPECTED += (StopIteration, RuntimeError)


class Mismatch(AssertionError):
    """Its first argument names the comparison, and stays the same while a program shrinks."""


class TooSlow(BaseException):
    """CPython's own run is taking too long, as with an int that is squared on each trip."""


class Raised(NamedTuple):
    kind: type
    row: int | None


class Batch(NamedTuple):
    xs: list
    ys: list
    w: np.ndarray

    def take(self, rows):
        return Batch([self.xs[r] for r in rows], [self.ys[r] for r in rows], self.w[list(rows)])

    def arguments(self):
        columns = [
            sr.Array.from_lengths(np.concatenate(rows), [len(row) for row in rows])
            for rows in (self.xs, self.ys)
        ]
        return (*columns, self.w, 2)


def batch(seed, lengths, dtypes=DTYPES, chance_of_extremes=0.2):
    """Floats are eighths, so that sums of them are exact in any order."""
    rng = np.random.default_rng(seed)
    dtypes = [np.dtype(name) for name in rng.choice(dtypes, 3)]
    others = lengths if rng.random() < 0.5 else rng.permutation(lengths)
    has_extremes = rng.random() < chance_of_extremes

    def values(dtype, count):
        if dtype.kind == "f":
            drawn, extremes = rng.integers(-40, 41, count) / 8, [np.nan, np.inf, -np.inf]
        else:
            limits = np.iinfo(dtype)
            drawn, extremes = rng.integers(max(limits.min, -5), 9, count), [limits.min, limits.max]
        is_extreme = has_extremes & (rng.random(count) < 0.03)
        return np.where(is_extreme, rng.choice(extremes, count), drawn).astype(dtype)

    xs, ys = ([values(d, n) for n in ns] for d, ns in zip(dtypes, (lengths, others)))
    return Batch(xs, ys, values(dtypes[2], len(lengths)))


def outcome(function, *args):
    try:
        with np.errstate(all="ignore"):
            return function(*args)
    except sr.CompileError:
        raise
    except EXPECTED as error:
        row = re.search(r"in row (\d+)", " ".join(getattr(error, "__notes__", ())))
        return Raised(type(error), row and int(row[1]))


def in_python(function, data, seconds=3):
    """CPython's outcome for each row."""

    def give_up(*_):
        raise TooSlow

    signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds, 0.1)  # again, if a `finally` swallows it
    try:
        return [outcome(function, *row, 2) for row in zip(*data)]
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def rows_that_return(outcomes):
    return [row for row, each in enumerate(outcomes) if not isinstance(each, Raised)]


def refusal_label(error):
    """No generated program gives cause for these two refusals, so they count as faults."""
    faults = {"does not know how to": "generic refusal", "changes on every trip": "unsettled loop"}
    return next((label for text, label in faults.items() if text in str(error)), "refused")


def parts(column):
    """Row lengths and flat values."""
    if isinstance(column, sr.Array) and None in column.shape:
        return np.asarray(column.lengths()), np.asarray(column.flat_values)
    return np.zeros(0), np.asarray(column).reshape(-1)


def require_same(label, got, want, rough=()):
    """Equal to the bit, NaNs' payloads aside, except for the columns numbered in `rough`."""
    if isinstance(got, Raised) or isinstance(want, Raised):
        if type(got) is not type(want) or got != want:
            raise Mismatch(label, f"{got}, not {want}"[:600])
        return
    for number, columns in enumerate(zip(got, want, strict=True)):
        (lengths, a), (wanted_lengths, b) = (c if type(c) is tuple else parts(c) for c in columns)
        if not np.array_equal(lengths, wanted_lengths) or (a.shape, a.dtype) != (b.shape, b.dtype):
            raise Mismatch(
                label, f"result {number}: {lengths} {a.dtype}, not {wanted_lengths} {b.dtype}"
            )
        if number in rough and a.dtype.kind == "f":
            same = np.isclose(a, b, rtol=1e-4, atol=1e-4, equal_nan=True)
        else:
            same = (a == b) & (np.signbit(a) == np.signbit(b)) | (a != a) & (b != b)
        if not same.all():
            at = np.argmin(same)
            raise Mismatch(label, f"result {number} at {at}: {a[at]!r}, not {b[at]!r}")


@contextmanager
def step(label):
    """A fault inside the compiler counts as a mismatch."""
    try:
        yield
    except (Mismatch, sr.CompileError):
        raise
    except Exception as error:
        raise Mismatch(f"{label}: {type(error).__name__}", str(error)[:300]) from error


def check_interpreter(compiled, args, want, rough, seed):
    """Every stage of the IR is well formed, and means what the machine code does."""
    with step("staging"):
        version, values = staged(compiled, *args)
    rows = list(Rows)[seed % len(Rows)]
    stages = {
        "staged": lambda: version.program.func,
        "exact": lambda: optimise(version.program.func, exact=True),
        "optimised": lambda: version.optimised,
        "scheduled": lambda: schedule(version.optimised, Plan(rows, "", 64))[0],
        "split": lambda: schedule(version.optimised, Plan(Rows.SHORT, "split", 32))[0],
    }
    for name, make in stages.items():
        with step(f"{name} IR"):
            try:
                got = interpreted(version, verify(make()), values)
            except Failed as failed:
                if isinstance(want, Raised) and name not in ("staged", "exact"):
                    continue
                is_named = failed.failure >= 0
                kind = version.program.failures[failed.failure].exception if is_named else Failed
                got = Raised(kind, getattr(want, "row", None))
            require_same(f"{name} IR", got, want, rough)
    if optimise(version.optimised) is not version.optimised:
        raise Mismatch("optimising twice", "the second time changed something")


def check_machine_code(compiled, args, settings):
    """All settings agree to the bit with the first, whose outcome is returned."""
    outcomes, against = [], [[guarded(arg, side) for arg in args] for side in SIDES]
    for way in settings:
        label = " ".join(f"{key}={value}" for key, value in way.items() if value)
        with using(**way), step(label):
            for each in against:
                outcomes.append(outcome(compiled, *each))
                require_same(label, outcomes[-1], outcomes[0])
    return outcomes[0]


def _as_columns(results, like):
    """CPython's results for each row, in the types that the compiler chose for all of them."""
    columns = []
    for column, model in zip(zip(*results), like):
        dtype, is_ragged = parts(model)[1].dtype, np.ndim(column[0]) > 0
        with np.errstate(all="ignore"):
            flat = np.array([e for row in column for e in row] if is_ragged else column, object)
            columns.append(
                ([len(row) for row in column] * 1 if is_ragged else [], flat.astype(dtype))
            )
    return columns


def check_batch(function, compiled, data, settings, seed, interprets):
    """Each setting against CPython. Returns the rows that do not raise."""
    wants = in_python(function, data)
    good = rows_that_return(wants)
    got, is_exact = None, True
    while good:
        got = check_machine_code(compiled, args := data.take(good).arguments(), settings)
        if not (isinstance(got, Raised) and got.kind is TooLargeError and got.row is not None):
            break
        # Python's ints may raise beyond 64 bits. The staged IR says whether they had to.
        if is_exact:
            check_interpreter(compiled, data.take([good[got.row]]).arguments(), got, [0], seed)
        is_exact = False
        del good[got.row]
    if good:
        if isinstance(got, Raised):
            raise Mismatch("CPython", f"{got} among rows {good}, which do not raise")
        require_same("CPython", got, _as_columns([wants[row] for row in good], got), [0])
        if interprets:
            check_interpreter(compiled, args, got, [0], seed)
    bad = [row for row, want in enumerate(wants) if isinstance(want, Raised)]
    for row in bad[:: max(len(bad) // 3, 1)]:
        rows = sorted([*good, *(other for other in bad if other >= row)])
        got = check_machine_code(compiled, args := data.take(rows).arguments(), settings)
        if getattr(got, "kind", None) is not TooLargeError:
            require_same("CPython's exception", got, Raised(wants[row].kind, rows.index(row)))
        if interprets and row == bad[0]:
            check_interpreter(compiled, args, got, [0], seed)
    return good


def check_schedules(source, seed):
    """CPython's results and exceptions on each schedule, for one kind of rows."""
    function, data = define(source), batch(seed, MEDIUM if seed % 3 == 0 else SHORT)
    check_batch(function, sr.rowwise(function), data, EACH_SCHEDULE, seed, interprets=False)


def check_rows(source, seed):
    function = define(source)
    compiled = sr.rowwise(function)
    for kind in [Rows.SHORT, *kinds_of_rows(seed, 2)]:
        data, settings, is_short = (
            batch(seed, LENGTHS[kind]),
            ways(seed, kind, 2),
            kind is Rows.SHORT,
        )
        good = range(len(data.w))
        if kind is not Rows.HUGE:  # which would take CPython too long
            # A small batch is short whatever its rows, so only the baseline is worth compiling.
            first = settings[:1] if kind is Rows.TINY else settings
            good = check_batch(function, compiled, data, first, seed, interprets=is_short)
        for rows in {tuple(good), tuple(range(len(data.w)))} - {()}:
            check_machine_code(compiled, crowded(data.take(rows).arguments(), kind), settings)


def _require_rows(label, got, wants, rows):
    if isinstance(got, Raised):
        raise Mismatch(f"{label} raises {got.kind.__name__}", f"{got} among rows {rows}")
    for number, column in enumerate(plain(got)):
        for row, value in zip(rows, column, strict=True):
            if not is_close(value, want := plain(wants[row][number]), 1e-12):
                raise Mismatch(label, f"result {number} of row {row}: {value}, not {want}"[:600])


def check_objects(source, seed):
    """Results of any structure equal CPython's. Their types show only where the program asks."""
    function = define(source)
    compiled = sr.rowwise(function)
    data = batch(seed, SHORTER, ["float64", "float64", "int64"], chance_of_extremes=0)
    wants = in_python(function, data)
    good = rows_that_return(wants)
    bad = [row for row in range(len(wants)) if row not in good]
    for way in (SCALAR, DEFAULT):
        label = f"schedule={way['schedule'] or 'default'}"
        with using(**way), step(label):
            if good:
                _require_rows(label, outcome(compiled, *data.take(good).arguments()), wants, good)
            for row in bad[:4]:
                rows = sorted([*good, row])
                got = outcome(compiled, *data.take(rows).arguments())
                want = Raised(wants[row].kind, rows.index(row))
                if not isinstance(got, Raised) or got != want:
                    raise Mismatch(
                        f"{label} exception", f"row {row}: {got}"[:300] + f", not {want}"
                    )


def check_chain(source, seed):
    """The reference runs each op by itself, so nothing in it is fused."""
    compiled = sr.jit(define(source))
    for kind in [Rows.SHORT, *kinds_of_rows(seed, 2)]:
        lengths = [max(length, 1) for length in LENGTHS[kind]] if seed % 3 else LENGTHS[kind]
        args, settings = batch(seed, lengths).arguments(), ways(seed, kind, 2)
        check_machine_code(compiled, _as_arrays(crowded(args, kind)), settings)
        if kind is Rows.SHORT:
            got = check_machine_code(compiled, args := _as_arrays(args), settings)
            # Other values are exact in any order. A total adds rows, or if eager, one flat row.
            rough = range(len(got)) if "tanh" in source else ()
            with using(**SCALAR), step("reference"):
                require_same("reference", got, outcome(compiled.reference, *args), rough)
            check_interpreter(compiled, args, got, rough, seed)


def _as_arrays(args):
    return tuple(sr.array(arg) if isinstance(arg, np.ndarray) else arg for arg in args)
