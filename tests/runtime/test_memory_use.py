"""What compiled code allocates, and when it gives it back."""

import gc
import sys
import tracemalloc

import numpy as np
import pytest
from children import output
from kernels import rows, softmax
from support import using

import serrate as sr
from serrate.backend.native.layout import State
from serrate.runtime.support import POOL_BYTES, _state, memory_use

SCRATCH = 256 << 10  # for two threads, whatever the size of the batch


@pytest.fixture(autouse=True)
def steady():
    """No earlier test's garbage is collected in the middle of a count."""
    gc.collect()
    with using(threads=2):
        yield


def measured(function, *args):
    """The result, the bytes that it holds, and the most bytes beyond those during the call."""
    before = memory_use().in_use
    result = function(*args)
    after = memory_use()
    return result, after.in_use - before, after.peak - after.in_use


@pytest.mark.parametrize("length", [4, 40, 665])
@pytest.mark.parametrize("elements", [500_000, 4_000_000])
def test_softmax_allocates_its_output_and_bounded_scratch(length, elements):
    x = rows("float32", np.full(elements // length, length))
    softmax(x)
    tracemalloc.start()
    try:
        result, held, scratch = measured(softmax, x)
        by_python = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    size = 4 * x.flat_values.size
    assert size <= held <= 1.25 * size + 1024  # sizes are rounded up, four to a doubling
    assert scratch <= SCRATCH
    assert by_python < 16 << 10
    assert np.shares_memory(np.asarray(result.offsets), np.asarray(x.offsets))


def test_a_loop_that_allocates_on_each_trip_does_not_grow():
    @sr.rowwise
    def churn(row, trips):
        state = row.copy()
        for trip in range(trips):
            seen = [value for value in state if value > 0]
            state = np.zeros(len(row) + trip % 3)
            state[trip % len(row)] = len(seen) + 1
        return state.sum()

    x = rows("float64", [50] * 4)
    with using(threads=1):
        _, _, few = measured(churn, x, 5000)
        result, _, many = measured(churn, x, 100_000)
    assert result.tolist() == [2.0] * 4
    assert many == few


def test_scratch_does_not_grow_with_the_rows():
    @sr.rowwise
    def middle(row):
        return sorted(row)[len(row) // 2]

    assert measured(middle, rows("float64", np.full(100_000, 5)))[2] <= SCRATCH


def test_a_result_returns_to_the_pool_with_its_last_view():
    x, before = rows("float32", np.full(10_000, 10)), memory_use().in_use
    result, held, _ = measured(softmax, x)
    view = np.asarray(result[5:].flat_values)[10:20]
    copy = view.copy()
    del result
    assert memory_use().in_use == before + held

    softmax(rows("float32", np.full(20_000, 5)))
    assert np.array_equal(view, copy)

    address, pooled = view.ctypes.data - 4 * 60, memory_use().pooled
    del view
    assert memory_use().in_use == before
    assert memory_use().pooled == pooled + held
    assert np.asarray(softmax(x).flat_values).ctypes.data == address


def test_arrow_keeps_a_result_alive():
    import pyarrow as pa

    x, before = rows("float32", np.full(1000, 10)), memory_use().in_use
    exported = pa.array(softmax(x))
    assert memory_use().in_use > before
    del exported
    assert memory_use().in_use == before


def test_a_result_keeps_the_input_that_it_shares():
    result = sr.jit(lambda x: x)(sr.Array.from_lengths(np.arange(100_000.0), [99_999, 1]))
    gc.collect()
    np.full(100_000, -1.0)
    assert np.array_equal(np.asarray(result.flat_values), np.arange(100_000.0))


@pytest.fixture
def small_cap():
    assert _state[State.POOL_LIMIT] == POOL_BYTES
    _state[State.POOL_LIMIT] = cap = 8 << 20
    yield cap
    _state[State.POOL_LIMIT] = POOL_BYTES


def test_the_pool_is_capped(small_cap):
    ones, before = sr.jit(lambda size: np.ones(size, np.uint8)), memory_use().in_use
    for size in [*range(small_cap // 8, small_cap // 2, small_cap // 16), small_cap + 1]:
        assert measured(ones, size)[1] >= size
        assert 0 < memory_use().pooled <= small_cap
    assert memory_use().in_use == before


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("bad_row", [0, 30_000, 59_999])
def test_a_failure_leaks_nothing(threads, bad_row):
    lengths = np.full(60_000, 6)
    lengths[bad_row] = 2
    x, before = rows("float64", lengths), memory_use().in_use
    with using(threads=threads), pytest.raises(IndexError):
        above_fourth(x)
    assert memory_use().in_use == before


@sr.rowwise
def above_fourth(row):
    ordered = sorted(row)
    return [value for value in ordered if value > ordered[3]], row * 2


@pytest.mark.parametrize("size", [1 << 47, 1 << 56])
def test_an_absurd_allocation_is_a_memory_error(size):
    @sr.rowwise
    def counts(row, size):
        seen = np.zeros(size, np.int64)
        seen[row[0]] += 1
        return seen

    x, before = sr.array([[1], [2]]), memory_use().in_use
    with pytest.raises(MemoryError):
        counts(x, size)
    assert memory_use().in_use == before
    assert counts(x, 3).tolist() == [[0, 1, 0], [0, 0, 1]]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_loading_code_and_dropping_it_leaves_nothing(tmp_path):
    source = """
        from serrate.backend import machine
        from stress.memory import MB, used

        code = machine.current_machine().object_code("define void @f() { ret void }")
        for count in (200, 1000):
            before = used()
            for _ in range(count):
                machine.load(code, ["f"])
        assert used() - before < 2 * MB
    """
    output(tmp_path, source)
