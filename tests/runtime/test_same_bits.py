"""A row's result never depends on its batch, the schedule, the processor or the threads."""

import hashlib

import numpy as np
import pytest
from children import output
from kernels import BATCHES, KERNELS, RUNS_HASWELL, batch, bits, drawdown, rows, softmax
from support import LENGTHS, assert_same, using

import serrate as sr
from serrate.backend.schedule import Rows, classify_rows

needs_haswell = pytest.mark.skipif(not RUNS_HASWELL, reason="this processor has no AVX2")


def assert_equals_scalar_code(name, batches, schedules, cpu=""):
    function, dtype = KERNELS[name]
    for kind in batches:
        x = batch(dtype, kind)
        with using(schedule="scalar", threads=1, cpu=""):
            want = bits(function(x))
        for schedule in schedules:
            for threads in (1, 2):
                with using(schedule=schedule, threads=threads, cpu=cpu):
                    is_equal = bits(function(x)) == want
                assert is_equal, f"{kind}, schedule {schedule!r}, {threads} threads"


def test_the_batches_cover_every_kind_of_rows():
    for threads in (1, 2):
        assert {classify_rows(len(n), sum(n), threads) for n in BATCHES.values()} == set(Rows)


@pytest.mark.parametrize("name", KERNELS)
def test_scalar_code_agrees_with_the_reference(name):
    function, dtype = KERNELS[name]
    x = rows(dtype, [*LENGTHS, *[1] * 20])
    with using(schedule="scalar"):
        assert_same(function(x), function.reference(x), 1e-5 if dtype == "float32" else 1e-12)


@pytest.mark.parametrize("name", KERNELS)
def test_schedules_and_threads_give_the_same_bits(name):
    assert_equals_scalar_code(name, BATCHES, ["scalar", "split", "lanes", ""])


@needs_haswell
@pytest.mark.parametrize("name", KERNELS)
def test_haswell_gives_the_same_bits(name):
    assert_equals_scalar_code(name, BATCHES, ["split", "lanes"], "haswell")


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int64"])
@pytest.mark.parametrize("schedule", ["split", "lanes"])
def test_masks_keep_elements_of_every_size(dtype, schedule):
    function = sr.jit(lambda x: x[x > 20])
    for kind in ("short", "medium"):
        x = batch(dtype, kind)
        values = np.asarray(x.flat_values)
        with using(schedule=schedule):
            assert np.array_equal(np.asarray(function(x).flat_values), values[values > 20])


@pytest.mark.parametrize("name", sorted(KERNELS.keys() - {"total"}))
def test_a_row_does_not_depend_on_its_batch(name):
    function, dtype = KERNELS[name]
    for lengths in ([*[2] * 30_000, 0, 37, 9001, 1], [500] * 9 + [0, 3, 9001, 140_001]):
        x = rows(dtype, lengths)
        together = function(x)
        for row in range(len(x) - 5, len(x)):
            assert bits(function(x[row : row + 1])) == bits(together[row : row + 1]), row


@pytest.mark.parametrize(
    ("name", "kind", "schedule", "said"),
    [
        ("row_sum", "medium", "scalar", "scalar rows, since asked for"),
        ("row_sum", "medium", "split", "vectors along each row, since asked for"),
        ("row_sum", "medium", "lanes", "lanes, sorted by length"),
        ("softmax", "short", "split", "split loop, flat over tiles"),
        ("drawdown", "short", "scalar", "scalar rows, since asked for"),
        ("drawdown", "short", "split", "split loop"),
        ("drawdown", "short", "lanes", "lanes, since asked for"),
        ("arc_length", "long", "split", "split loop"),
        ("arc_length", "long", "lanes", "lanes, sorted by length"),
        ("softmax", "short", "", "split loop, flat over tiles"),
        ("softmax", "long", "", "split loop, with vectors along each row"),
        ("softmax", "huge", "", "one row at a time, since the rows are few and huge"),
        ("drawdown", "medium", "", "since its loops carry state"),
        ("drawdown", "few", "", "since the rows are too few to fill the lanes"),
    ],
)
def test_explain_names_the_schedule(name, kind, schedule, said):
    function, dtype = KERNELS[name]
    with using(schedule=schedule, threads=2):
        assert said in function.explain(batch(dtype, kind))


def test_each_schedule_has_machine_code_of_its_own():
    def code(schedule):
        with using(schedule=schedule):
            return KERNELS["row_sum"][0].assembly(batch("float32", "medium"))

    assert len({code("scalar"), code("split"), code("lanes")}) == 3


@needs_haswell
def test_the_environment_sets_processor_threads_and_schedule(tmp_path):
    source = """
        import hashlib
        from kernels import batch, bits, drawdown, softmax
        from serrate.settings import settings

        assert settings.threads == 2
        x = batch("float64", "medium")
        explanation, assembly = drawdown.explain(x), drawdown.assembly(x)
        assert "haswell with 256-bit vectors" in explanation, explanation
        assert "8 lanes" in explanation and "asked for" in explanation, explanation
        assert "ymm" in assembly and "zmm" not in assembly
        print(hashlib.sha256(bits(drawdown(x))[2] + bits(softmax(x))[2]).hexdigest())
    """
    variables = {"SERRATE_CPU": "haswell", "SERRATE_NUM_THREADS": "2", "SERRATE_SCHEDULE": "lanes"}
    x = batch("float64", "medium")
    with using(threads=1):
        want = hashlib.sha256(bits(drawdown(x))[2] + bits(softmax(x))[2]).hexdigest()
    assert output(tmp_path, source, **variables).strip() == want


def test_the_data_would_show_a_change_of_order():
    values = np.asarray(batch("float32", "huge").flat_values)
    assert np.cumsum(values)[-1] != np.cumsum(values[::-1])[-1]
