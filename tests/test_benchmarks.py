"""The benchmarks run, and Serrate's entries are right. Nothing here looks at a time."""

import importlib.util
import runpy
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pytest

import serrate as sr

FOLDER = Path(__file__).parents[1] / "benchmarks"


@pytest.fixture
def uncompiled_numba(monkeypatch):
    """Stands in for Numba, so that its hand-written entries run as plain Python."""
    numba = types.ModuleType("numba")
    numba.njit, numba.prange = lambda **options: lambda function: function, range
    monkeypatch.setitem(sys.modules, "numba", numba)
    monkeypatch.syspath_prepend(FOLDER)
    yield
    for name in list(sys.modules):
        if name.split(".")[0] in ("workloads", "wider"):  # imported with the stand-in
            del sys.modules[name]


@pytest.mark.parametrize(
    ("file", "count"),
    [("workloads.py", 18), ("wider_workloads.py", 40), ("held_out_workloads.py", 10)],
)
def test_each_workload_agrees_with_its_numba_entry(file, count, uncompiled_numba):
    batch = runpy.run_path(str(FOLDER / "batch.py"))
    workloads = runpy.run_path(str(FOLDER / file))["WORKLOADS"]
    assert len(workloads) == count
    assert {workload.style for workload in workloads} == {"array", "loop", "python", "grad"}
    for workload in workloads:
        entries = workload(batch["Batch"]("tiny", 0, 0))
        got, want = entries.serrate()(), entries.numba()()
        assert isinstance(got, sr.Array)
        np.testing.assert_allclose(
            batch["flat"](got), batch["flat"](want), 1e-4, 1e-6, err_msg=workload.__name__
        )


@pytest.mark.skipif(not importlib.util.find_spec("numba"), reason="Numba is not installed")
def test_race_reports_a_cell():
    options = ["--peers", "numpy", "--only", "row_sum", "--shapes", "tiny"]
    command = [sys.executable, FOLDER / "race.py", *options]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Serrate ran 1 of 1 cells" in done.stdout


@pytest.mark.parametrize("number", range(5))
def test_each_loss_agrees_with_a_finite_difference(number, monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    script = runpy.run_path(str(FOLDER / "gradients.py"))
    loss = script["LOSSES"][number](script["Batch"]("tiny", 0, 0), "float64")
    calls = script["serrate_calls"](loss)
    value, gradient = calls["serrate"]()
    assert value == pytest.approx(calls["value"]())
    rng = np.random.default_rng(0)
    for name, parameter in loss.params.items():
        step = 1e-6 * rng.standard_normal(np.shape(parameter))
        loss.params[name] = parameter + step
        above = calls["value"]()
        loss.params[name] = parameter - step
        below = calls["value"]()
        loss.params[name] = parameter
        assert np.sum(np.asarray(gradient[name]) * step) == pytest.approx((above - below) / 2, 1e-4)


@pytest.mark.skipif(not importlib.util.find_spec("jax"), reason="JAX is not installed")
def test_gradient_benchmark_reports_a_cell():
    options = ["--peers", "jax", "--only", "deep_sets", "--shapes", "tiny"]
    command = [sys.executable, FOLDER / "gradients.py", *options]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "is at least 2x in" in done.stdout


def test_every_op_case_runs():
    """Without its peers, which are slow to import."""
    source = (
        "import each_op\n"
        "raw = each_op.raw_inputs(each_op.Batch('tiny', 0, 0))\n"
        "engines = {'serrate': each_op.Inputs('serrate', *raw)}\n"
        "print(sum(len(each_op.times_of(name, engines, 0)) for name in each_op.CASES))"
    )
    done = subprocess.run(
        [sys.executable, "-c", source], cwd=FOLDER, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    assert int(done.stdout) == len(runpy.run_path(str(FOLDER / "op_cases.py"))["CASES"])
