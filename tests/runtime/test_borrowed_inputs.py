"""Another thread may write to an input during a call. No access leaves its buffer then."""

import numpy as np
import pytest
from children import output
from differential.races import assert_gradient_stays_in_bounds, assert_stays_in_bounds
from support import ragged

import serrate as sr

LENGTHS = np.array([3, 1, 0, 9, 2, 4])
X, IDS = ragged(lengths=LENGTHS), ragged("int64", LENGTHS, low=0, high=5)
TABLE = np.arange(18.0).reshape(6, 3)

# Each takes a ragged array, ids in the same rows, an id for each row, and a table.
FUNCTIONS = {
    "lookup": lambda x, ids, picks, table: np.mean(table[ids], axis=1),
    "lookup in a loop": lambda x, ids, picks, table: sr.rowwise(chained)(ids, table=table),
    "rows": lambda x, ids, picks, table: x[picks] * 2,
    "rows reversed": lambda x, ids, picks, table: np.sum(x[picks][:, ::-1], axis=1),
    "repeat": lambda x, ids, picks, table: sr.repeat(x, ids, axis=1),
    "mask": lambda x, ids, picks, table: x[x > 0] / np.sum(x[x > 0]),
    "segments": lambda x, ids, picks, table: sr.segment_sum(x * x, ids, 6),
    "segments of rows": lambda x, ids, picks, table: sr.segment_sum(x, picks, 6),
    "picked in rows": lambda x, ids, picks, table: sr.take_along_axis(x, ids * 0),
    "slices": lambda x, ids, picks, table: sr.rowwise(lambda row, n: row[:n] ** 2)(x, picks),
}


def chained(ids, *, table):
    state = 1.0
    for k in ids:
        state = np.sin(state * table[k, 0])
    return state


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("check", [assert_stays_in_bounds, assert_gradient_stays_in_bounds])
def test_an_element_that_is_read_twice_may_differ(name, check):
    check(sr.jit(FUNCTIONS[name]), X, IDS, np.array([3, 0, 3, 5, 1, 4]), sr.array(TABLE))


def test_a_thread_that_spoils_the_ids(tmp_path):
    source = """
        import threading

        ids, table = np.zeros(200_000, np.int64), np.ones((50, 32))
        rows, stop = sr.Array.from_lengths(ids, [50_000] * 4), threading.Event()
        gradient = sr.grad(lambda table, rows: np.sum(np.sum(table[rows], axis=1) ** 2))
        want = np.asarray(gradient(table, rows)).copy()

        def spoil():
            while not stop.is_set():
                for value in (1 << 40, *[0] * 200):
                    ids[::50_000] = value

        threading.Thread(target=spoil, daemon=True).start()
        for _ in range(40):
            try:
                assert np.array_equal(gradient(table, rows), want)
            except (IndexError, RuntimeError):
                pass
        stop.set()
    """
    output(tmp_path, source)
