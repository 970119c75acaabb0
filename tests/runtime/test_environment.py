"""The environment variables, and what `import serrate` loads."""

import os
import re
import subprocess
import sys

import pytest
from children import finish, output, start
from kernels import RUNS_HASWELL

from serrate.settings import from_environment


@pytest.mark.parametrize("threads", ["0", "-1", "two", "1.5", "100000"])
def test_a_bad_thread_count_is_named(monkeypatch, threads):
    monkeypatch.setenv("SERRATE_NUM_THREADS", threads)
    with pytest.raises(ValueError, match=f"SERRATE_NUM_THREADS must be a number .*'{threads}'"):
        from_environment()


def test_a_bad_schedule_is_named(monkeypatch):
    monkeypatch.setenv("SERRATE_SCHEDULE", "fast")
    with pytest.raises(ValueError, match=r"SERRATE_SCHEDULE must be one of .*lanes.*'fast'"):
        from_environment()


def test_threads_follow_affinity(monkeypatch):
    monkeypatch.delenv("SERRATE_NUM_THREADS", raising=False)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: {1, 4, 6}, raising=False)
    assert from_environment().threads == 3


def test_an_unknown_processor_is_named(tmp_path):
    done = finish(start(tmp_path, "sr.rowwise(lambda row: len(row))([[1]])", SERRATE_CPU="hazwell"))
    assert done.returncode == 1, done.stderr
    message = done.stderr.splitlines()[-1]
    assert message.startswith("ValueError") and "SERRATE_CPU" in message and "hazwell" in message


def test_windows_gets_one_message():
    source = "import os, sys; sys.platform = 'win32'; del os.register_at_fork; import serrate"
    done = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True)
    assert done.stderr.count("Error:") == 1
    assert re.fullmatch(r"ImportError: Serrate needs .* use WSL\.", done.stderr.splitlines()[-1])


def test_pyarrow_is_not_imported_until_it_is_needed(tmp_path):
    source = """
        assert "pyarrow" not in sys.modules
        sr.rowwise(lambda row: row * 2)(sr.Array.from_lengths(np.ones(3), [1, 2])).tolist()
        assert "pyarrow" not in sys.modules
    """
    output(tmp_path, source)


@pytest.mark.skipif(not RUNS_HASWELL, reason="these processors need AVX")
@pytest.mark.parametrize("cpu", ["x86-64", "nehalem", "bdver2", "znver3"])
def test_code_for_another_processor_runs_here(tmp_path, cpu):
    source = """
        from kernels import KERNELS, batch, bits
        from support import using

        for name in ["softmax", "keep_positive", "drawdown"]:
            function, dtype = KERNELS[name]
            with using(cpu=""):
                want = bits(function(batch(dtype, "medium")))
            assert bits(function(batch(dtype, "medium"))) == want, name
    """
    output(tmp_path, source, SERRATE_CPU=cpu)
