"""A loop that only gathers bits becomes a fold, which must start from the right ones."""

import pytest
from support import assert_matches, ragged


@pytest.mark.parametrize("dtype", ["bool", "int16", "uint8", "uint64"])
def test_and_and_or_keep_every_bit(dtype):
    def f(row):
        common, seen = ~row.dtype.type(0), row.dtype.type(0)
        for value in row:
            common &= value
            seen |= value
        return common, seen

    assert assert_matches(f, ragged(dtype, low=-8, high=127)) is None
