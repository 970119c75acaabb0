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
        from guarded import against_guard
        from support import using

        ids, table = np.arange({length}) % 7 - 3, np.arange(7.0 * 40).reshape(7, 40)
        rows = sr.Array.from_lengths(against_guard(ids, "end"), [{length}])
        with using(schedule="split"):
            sums = sr.jit(lambda rows, table: table[rows].sum(axis=1))(rows, table)
        assert sums.tolist() == [table[ids].sum(axis=0).tolist()]
    """
    output(tmp_path, source)
