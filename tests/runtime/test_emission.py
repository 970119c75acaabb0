"""Programs that are right in the IR, and that machine code could still get wrong."""

import numpy as np
import pytest
from children import output
from support import assert_matches

import serrate as sr


def test_a_carried_list_that_moves_as_it_grows_keeps_its_block():
    def f(x):
        g, h = [], []
        for v in x:
            for w in x:
                g.append(v * 100 + w)
            g, h = h, g
            g = g[1:]
        return g, h

    assert_matches(f, sr.array([list(range(n)) for n in (2, 3, 5, 30)]))


@pytest.mark.parametrize("size", [2, 3, 5, 9])
def test_a_mask_that_llvm_can_see_is_constant(size):
    assert_matches(lambda _: np.nonzero(np.zeros(size) == 0)[0], sr.array([[1.0, 2.0], []]))


@pytest.mark.parametrize("length", [1, 23, 25, 600])
def test_looking_ahead_in_a_row_of_ids_stays_in_its_page(tmp_path, length):
    source = f"""
        from guard_pages import against_guard
        from support import using

        ids, table = np.arange({length}) % 7 - 3, np.arange(7.0 * 40).reshape(7, 40)
        rows = sr.Array.from_lengths(against_guard(ids, "end"), [{length}])
        with using(schedule="split"):
            sums = sr.jit(lambda rows, table: table[rows].sum(axis=1))(rows, table)
        assert sums.tolist() == [table[ids].sum(axis=0).tolist()]
    """
    output(tmp_path, source)


@pytest.mark.parametrize("dtype", ["bool", "int16", "float32", "float64"])
def test_elements_that_lie_backwards_or_a_few_apart(tmp_path, dtype):
    source = f"""
        from guard_pages import against_guard

        def columns(a, b, c):
            out = np.zeros(b.shape, b.dtype)
            out[:, 1], out[::-1, 2] = a[:, 1], c[:, 3]
            pairs = np.stack((a[:, 0], b[:, 1]), 1)
            backwards = c.ravel()[::-1].copy()
            return a[::-1, 0], a[:, 1].copy(), b[:, 2].copy(), backwards, pairs, out

        compiled, rng = sr.jit(columns), np.random.default_rng(0)
        for rows in (1, 7, 32, 77):
            for side in ("start", "end"):
                values = [rng.integers(0, 3, rows * k).astype({dtype!r}) for k in (2, 3, 4)]
                args = [against_guard(each, side).reshape(rows, -1) for each in values]
                for got, want in zip(compiled(*args), columns(*args), strict=True):
                    assert got.tolist() == want.tolist()
    """
    output(tmp_path, source)
