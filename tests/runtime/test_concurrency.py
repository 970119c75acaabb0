"""Calls from several threads, after `fork`, and under Ctrl-C."""

import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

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
