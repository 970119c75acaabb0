"""A small run of each check. `python -m stress` runs them at full size."""

import sys

import pytest

from stress.__main__ import CHECKS, in_new_process


@pytest.mark.skipif(sys.platform != "linux", reason="the checks read /proc")
@pytest.mark.parametrize("name", [name for name, (_, small, _) in CHECKS.items() if small])
def test_a_small_run(name):
    done = in_new_process(name, CHECKS[name][1], capture_output=True)
    assert done.returncode == 0, f"status {done.returncode}\n{done.stdout}\n{done.stderr}"
