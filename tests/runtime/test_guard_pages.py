"""No kernel reads outside its inputs, or writes to them. A fault ends only a child process."""

import signal

import pytest
from children import finish, output, start
from kernels import RUNS_HASWELL

SOURCE = """
    from guarded import check

    for schedule in sys.argv[2:]:
        check(sys.argv[1], schedule)
"""


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "float64"])
def test_no_schedule_strays(tmp_path, dtype):
    output(tmp_path, SOURCE, dtype, "scalar", "split", "lanes")


@pytest.mark.skipif(not RUNS_HASWELL, reason="this processor has no AVX2")
@pytest.mark.parametrize(("dtype", "schedule"), [("bool", "split"), ("int32", "lanes")])
def test_avx2_code_does_not_stray(tmp_path, dtype, schedule):
    output(tmp_path, SOURCE, dtype, schedule, SERRATE_CPU="haswell")


@pytest.mark.parametrize(("side", "offset"), [("start", -1), ("end", 10)])
def test_the_guard_catches_a_stray_byte(tmp_path, side, offset):
    source = f"""
        import ctypes, resource
        from guard_pages import against_guard

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        values = against_guard(np.zeros(10, np.uint8), {side!r})
        ctypes.c_uint8.from_address(values.ctypes.data + {offset}).value
    """
    assert -finish(start(tmp_path, source)).returncode in (signal.SIGSEGV, signal.SIGBUS)
