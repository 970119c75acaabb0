import numpy as np
from support import assert_matches, ragged


def positions(x):
    grid = x[:, None] * np.array([1.0, 2.0, -1.0])
    np.fill_diagonal(grid, [7, 8])
    across, down = np.meshgrid(x, [1, 2])
    marked = [i * 10 + j for (i, j), v in np.ndenumerate(grid) if v > 0]
    return (
        marked,
        across * down,
        np.meshgrid(x, x[:2], indexing="ij")[1],
        len(list(np.ndindex(2, 3))),
    )


def test_positions():
    assert assert_matches(positions, ragged()) is None


def test_unravel_index():
    def place(x, k):
        return np.unravel_index(k, (len(x), 3, 2)), np.unravel_index(np.arange(k), (9, 2))

    assert assert_matches(place, ragged(lengths=(2, 5)), 11) is None
    assert assert_matches(place, ragged(lengths=(2, 5)), 12) is ValueError


def test_windows():
    def windows(x):
        return np.hanning(len(x)), np.hamming(len(x)), np.blackman(len(x))

    assert assert_matches(windows, ragged(), tolerance=1e-14) is None


def test_split():
    def gates(x):
        a, b = np.split(x[: len(x) // 2 * 2], 2)
        return a * b, np.array_split(x, 3), np.split(x, [1, len(x) // 2])

    assert assert_matches(gates, ragged()) is None
    assert assert_matches(lambda x: np.split(x, 2), ragged(lengths=(2, 3))) is ValueError
