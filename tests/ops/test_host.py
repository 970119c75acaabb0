"""Host calls: ufuncs with no body of ours, and ops that are ordinary Python."""

import gc
import signal
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.special

import serrate as sr
from serrate.frontend.natives import FUNCTIONS
from serrate.ir.interpreter import interpret
from serrate.ir.verifier import verify
from serrate.ops import OPS
from serrate.ops.parted import TAKE_PARTS
from serrate.runtime.hosted import hosted
from serrate.runtime.support import memory_use
from serrate.settings import settings


def rows_of(seed, lengths=(3, 0, 1, 40, 2)):
    rows = [np.random.default_rng(seed + k).random(n) * 5 for k, n in enumerate(lengths)]
    return rows, sr.Array.from_lengths(np.concatenate(rows), lengths)


@pytest.fixture
def host():
    """Declares ops of one input `x`, for the length of a test."""
    made = []

    def declare(function):
        made.append(hosted(inputs=["x: float64"], namespace="test", is_public=False)(function))
        return made[-1]

    yield declare
    for function in made:
        OPS.pop(f"test.{function.__name__}", None)
        TAKE_PARTS.remove(FUNCTIONS.pop(function))


@pytest.fixture
def two_threads(monkeypatch):
    monkeypatch.setattr(settings, "threads", 2)


def test_a_ufunc_in_each_form():
    def f(x):
        return scipy.special.j0(x[::-1] * 2) + 1

    rows, x = rows_of(0)
    want = [(scipy.special.j0(row * 2) + 1).tolist() for row in rows]
    assert f(x).tolist() == sr.jit(f)(x).tolist() == want[::-1]
    assert sr.rowwise(f)(x).tolist() == [row[::-1] for row in want]
    assert sr.jit(lambda v: scipy.special.j0(v))(2.0) == scipy.special.j0(2.0)


def test_operands_broadcast_and_promote():
    rows, x = rows_of(1)
    orders = np.arange(5, dtype=np.int32)
    want = [scipy.special.jv(n, row).tolist() for n, row in zip(orders, rows)]
    assert scipy.special.jv(orders[:, None], x).tolist() == want
    assert np.nextafter(x.astype(np.float32), 9).dtype == np.float32
    with pytest.raises(ValueError, match="row lengths differ"):
        scipy.special.jv(x, x[::-1])
    with pytest.raises(TypeError):
        np.bitwise_count(x)


def test_a_ufunc_with_two_results():
    rows, x = rows_of(2)
    for got, want in zip(scipy.special.fresnel(x), scipy.special.fresnel(np.concatenate(rows))):
        assert got.flat_values.tolist() == want.tolist()


def test_the_reference_interpreter_makes_host_calls():
    f, x = sr.jit(lambda x: scipy.special.j0(x + 1)), np.arange(4.0)
    f(x)
    func = verify(f.versions[0].optimised)
    assert "host#0 j0" in f.ir(x)
    assert interpret(func, [x, np.int64(4)])[0].tolist() == scipy.special.j0(x + 1).tolist()


def test_programs_that_share_machine_code_call_their_own_function(host):
    def result(step):
        @host
        def shifted(x):
            return x + step

        return sr.jit(lambda x: shifted(x))(np.zeros(2)).tolist()

    assert [result(1), result(2)] == [[1, 1], [2, 2]]


def test_results_may_have_new_axes_and_attrs_are_constants(host):
    @host
    def counted(x, sizes):
        return sr.Array.from_lengths(np.arange(len(x) * sum(sizes)), [sum(sizes)] * len(x))

    f = sr.jit(lambda x, sizes: counted(x, sizes).sum(axis=1))
    assert f(np.zeros(2), [1, 1]).tolist() == [1, 5]
    assert f(np.zeros(2), [1, 2]).tolist() == [3, 12]


def test_a_result_whose_type_changes_is_an_error(host):
    @host
    def fickle(x):
        return x.astype(np.int8) if len(x) else x

    with pytest.raises(TypeError, match="depend on the data"):
        sr.jit(lambda x: fickle(x))(np.zeros(2))


@pytest.mark.parametrize("error", [LookupError("mine"), KeyboardInterrupt(), SystemExit(3)])
def test_an_exception_stops_the_run_and_is_raised_as_itself(host, error):
    seen = []

    @host
    def picky(x):
        seen.extend(x.tolist())
        if 2 in x.tolist():
            raise error
        return x

    @sr.jit
    def f(x):
        for _ in range(5):
            x = x + 1
            picky(x)

    gc.collect()
    before = memory_use().in_use
    with pytest.raises(type(error)) as caught:
        f(np.zeros(1))
    assert caught.value is error
    assert seen == [1, 2]
    assert memory_use().in_use == before


def test_an_earlier_check_fails_first(host):
    @host
    def never(x):
        assert not len(x)
        return x

    with pytest.raises(IndexError):
        sr.jit(lambda x, y: (x[:, 0], never(y)))(rows_of(3)[1], np.zeros(5))


def test_a_handler_cannot_catch_it():
    @sr.jit
    def f(x):
        try:
            return sr.strings.to_number(x)
        except ValueError:
            return None

    with pytest.raises(sr.CompileError, match="cannot be caught"):
        f(sr.array(["x"]))


def test_a_signal_stops_a_loop_of_host_calls():
    @sr.jit
    def f(v, n):
        for _ in range(n):
            v = scipy.special.j0(v)
        return v

    def ring(*_):
        raise TimeoutError

    f(1.0, 1)
    previous = signal.signal(signal.SIGVTALRM, ring)
    try:
        for _ in range(20):
            with pytest.raises(TimeoutError):
                signal.setitimer(signal.ITIMER_VIRTUAL, 0.002)
                f(1.0, 10**7)
    finally:
        signal.signal(signal.SIGVTALRM, previous)


def test_rows_on_workers_report_the_first_failure(host, two_threads):
    @host
    def limited(x):
        if (values := np.asarray(x)).max(initial=0) >= 2e5:
            raise ValueError(int(values[0]))
        return sr.array(values * 2)

    f = sr.rowwise(lambda row: limited(row).sum())
    x = np.arange(4e5).reshape(-1, 500)
    assert f(x[:400]).tolist() == (x[:400] * 2).sum(axis=1).tolist()
    with pytest.raises(ValueError, match=r"^200000"):
        f(x)


def test_loops_on_two_threads_hold_no_more_memory_the_longer_they_run():
    def settle(x, n):
        for _ in range(n):
            x = np.nextafter(x, 9.0)
        return x

    f, starts = sr.jit(settle), [np.zeros(4000), np.ones(4000)]
    f(starts[0], 1)
    gc.collect()
    before = memory_use().in_use
    tracemalloc.start()
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(f, starts, [300, 300]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    for got, start in zip(results, starts):
        assert got.tolist() == settle(start, 300).tolist()
    assert max(peak, memory_use().peak - before) < 1 << 20
    del results, got
    assert memory_use().in_use == before
