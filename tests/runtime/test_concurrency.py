"""Calls from several threads, after `fork`, and under Ctrl-C."""

import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from children import finish, output, start
from kernels import KERNELS, batch, bits, drawdown
from support import using

import serrate as sr


def test_calls_from_several_threads():
    names = ["softmax", "keep_positive", "drawdown", "jumps"]

    def call(name):
        function, dtype = KERNELS[name]
        return bits(function(batch(dtype, "medium")))

    with using(threads=2), ThreadPoolExecutor(4) as pool:
        want = {name: call(name) for name in names}
        assert all(pool.map(lambda name: call(name) == want[name], names * 25))


def test_threads_that_make_the_first_call_together_stage_once():
    function, x = sr.rowwise(drawdown.function), batch("float64", "medium")
    barrier = threading.Barrier(4)

    def call(_):
        barrier.wait()
        return bits(function(x))

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(call, range(4)))) == 1
    assert len(function.versions) == 1


def test_a_failure_stays_in_its_own_thread():
    third = sr.rowwise(lambda row: row[2])
    good, bad = sr.array([[1, 2, 3]] * 1000), batch("int64", "short")

    def call(k):
        if k % 2:
            with pytest.raises(IndexError):
                third(bad)
        else:
            assert third(good).tolist() == [3] * 1000

    with using(threads=2), ThreadPoolExecutor(4) as pool:
        list(pool.map(call, range(60)))


def test_calls_after_fork(tmp_path):
    source = """
        import signal, threading
        from kernels import batch, bits, softmax

        x = batch("float32", "medium")
        kept = softmax(x)
        want, stop = bits(kept), threading.Event()

        def keep_busy():
            while not stop.is_set():
                softmax(x)

        threading.Thread(target=keep_busy, daemon=True).start()
        for trip in range(10):
            if not (pid := os.fork()):
                signal.alarm(60)
                assert bits(kept) == want
                del kept
                assert bits(softmax(x)) == want
                assert trip or sr.rowwise(lambda row: len(row) + 1)([[1], []]).tolist() == [2, 1]
                os._exit(0)
            assert os.waitpid(pid, 0)[1] == 0
        stop.set()
        assert bits(softmax(x)) == want
    """
    output(tmp_path, source, SERRATE_NUM_THREADS="2")


ENDLESS = """
    import signal
    from serrate.runtime.support import memory_use

    signal.signal(signal.SIGINT, signal.default_int_handler)

    @sr.rowwise
    def collatz_steps(row):
        n, steps = row[0], 0.0
        while n != 1:
            n = 3 * n + 1 if n % 2 else n // 2
            steps += 1
        return steps

    def starting_from(starts):
        return sr.Array.from_lengths(np.repeat(starts, 3), np.full(len(starts), 3))

    starts = np.full(100_000, 6)
    good = starting_from(starts)
    starts[{endless}] = 0
    bad = starting_from(starts)
    collatz_steps(good)
    try:
        print("ready", flush=True)
        collatz_steps(bad)
    except KeyboardInterrupt:
        print("interrupted", memory_use().in_use, set(collatz_steps(good).tolist()))
"""


@pytest.mark.parametrize(("threads", "endless"), [("1", "-1"), ("2", "-1"), ("2", ":")])
def test_ctrl_c_stops_an_endless_loop(tmp_path, threads, endless):
    child = start(tmp_path, ENDLESS.format(endless=endless), SERRATE_NUM_THREADS=threads)
    if child.stdout.readline() == "ready\n":
        time.sleep(0.3)
        child.send_signal(signal.SIGINT)
    done = finish(child)
    assert (done.returncode, done.stdout) == (0, "interrupted 0 {8.0}\n"), done.stderr


@pytest.mark.parametrize(
    "body", ["return np.sum(np.arange(n) % 7)", "for i in np.arange(n): total = 3 * total + i"]
)
def test_a_signal_stops_a_loop_over_an_array_that_was_never_made(tmp_path, body):
    source = f"""
        import signal

        @sr.jit
        def long(n):
            total = 0
            {body}
            return total

        assert long(20) == long.reference(20)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        try:
            long(10**14)
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert output(tmp_path, source, SERRATE_NUM_THREADS="2") == "interrupted\n"


def test_a_fold_over_many_tiles():
    count = 7 * 10**7
    with using(threads=2):
        assert sr.jit(lambda n: np.sum(np.arange(n) % 7))(count) == 3 * count


def test_python_exits_while_a_daemon_thread_is_in_a_call(tmp_path):
    ending = """
    import threading, time

    class SlowToGo:
        def __del__(self, sleep=time.sleep):
            sleep(0.3)

    sys.slow = SlowToGo()
    threading.Thread(target=collatz_steps, args=[bad], daemon=True).start()
    time.sleep(0.1)
    """
    source = ENDLESS.format(endless=":").partition("    try:")[0] + ending
    output(tmp_path, source, SERRATE_NUM_THREADS="2")


@pytest.mark.skipif(sys.platform != "linux", reason="reads each thread's time from /proc")
def test_workers_beyond_the_number_asked_for_stay_idle(tmp_path):
    source = """
        from pathlib import Path
        from support import using

        def ticks():
            stats = {task.name: task / "stat" for task in Path("/proc/self/task").iterdir()}
            return {name: int(stat.read_text().split()[13]) for name, stat in stats.items()}

        work = sr.jit(lambda n: np.max(np.sin(np.arange(n) * 0.001)))
        with using(threads=5):
            work(10**6)
        before = ticks()
        with using(threads=2):
            work(2 * 10**8)
        spent = [now - before[name] for name, now in ticks().items()]
        assert sum(each > sum(spent) / 10 for each in spent) <= 2, spent
    """
    output(tmp_path, source, OPENBLAS_NUM_THREADS="1")
