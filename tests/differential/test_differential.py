"""A slice of the seeds. `python -m differential` runs any number, and shrinks what fails."""

import pytest

from differential.chains import chain_program
from differential.compare import Mismatch, Raised, check_chain, check_rows, require_same
from differential.rows import row_program
from differential.shrink import shrink


@pytest.mark.parametrize("seed", range(40))
def test_row_function(seed):
    source = row_program(seed)
    print(source)
    check_rows(source, seed)


@pytest.mark.parametrize("seed", range(20))
def test_chain_of_array_ops(seed):
    source = chain_program(seed)
    print(source)
    check_chain(source, seed)


@pytest.mark.parametrize(
    ("got", "want"),
    [
        ([[0.0]], [[-0.0]]),
        ([[1.0]], [[1]]),
        ([[1.0]], [[1.0000000000000002]]),
        ([[1.0]], Raised(ValueError, 0)),
        (Raised(ValueError, 1), Raised(ValueError, 0)),
        (Raised(IndexError, 0), Raised(ValueError, 0)),
    ],
)
def test_the_comparison_notices(got, want):
    with pytest.raises(Mismatch):
        require_same("label", got, want)


def test_shrinking_keeps_only_the_cause():
    source = "def main(x):\n    y = 1\n    if x:\n        y = abs(x // 0) + 2\n    return y\n"
    assert shrink(source, lambda text: "// 0" in text, 60) == "def main(x):\n    y = x // 0\n"
