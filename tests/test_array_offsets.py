"""No public path makes offsets that a kernel could not trust."""

import pickle

import numpy as np
import pytest

from serrate.array import Array, Layout, Offsets, array

VALUES = np.arange(4.0)


@pytest.mark.parametrize(
    ("make", "argument", "error", "message"),
    [
        (Array.from_offsets, [0, 3, 2, 4], ValueError, "row 1 starts at 3 and ends at 2"),
        (Array.from_offsets, np.uint64([0, 3, 2]), ValueError, "must not decrease"),
        (Array.from_offsets, [0, 9, 4], ValueError, r"0\.\.4.*row 0 ends at 9"),
        (Array.from_offsets, [-1, 4], ValueError, "row 0 starts at -1"),
        (Array.from_offsets, np.uint64([0, 2**63]), ValueError, "int64: entry 1"),
        (Array.from_offsets, [0, 2**70], ValueError, "int64"),
        (Array.from_offsets, [], ValueError, "one entry more"),
        (Array.from_offsets, [[0, 4]], ValueError, "one axis"),
        (Array.from_offsets, [0, None, 4], ValueError, "entry 1 is null"),
        (Array.from_offsets, np.ma.masked_equal([0, 2, 4], 2), ValueError, "entry 1 is null"),
        (Array.from_offsets, [0.0, 4.0], TypeError, "integers, not float64"),
        (Array.from_offsets, [False, True], TypeError, "integers, not bool"),
        (Array.from_offsets, ["0"], TypeError, "integers, not str"),
        (Array.from_lengths, [5, -1], ValueError, "row 1 has length -1"),
        (Array.from_lengths, [1, 2], ValueError, "they sum to 3"),
        (Array.from_lengths, [3, 2], ValueError, "row 1 ends at 5"),
        (Array.from_lengths, [3, 2**63 - 1, 2**63 - 1, 3], ValueError, "row 1 ends at 92233"),
        (Array.from_row_ids, [0, 1], ValueError, "2 ids for 4 values"),
        (Array.from_row_ids, [0, 2, 1, 2], ValueError, "value 2 is in row 1, after row 2"),
        (Array.from_row_ids, [-1, 0, 0, 0], ValueError, "value 0 is in row -1"),
        (Array.from_row_ids, [0, 0, 0, 2**63 - 1], ValueError, "cannot have"),
    ],
)
def test_bad_rows(make, argument, error, message):
    with pytest.raises(error, match=message):
        make(VALUES, argument)


def test_bad_row_counts():
    with pytest.raises(ValueError, match="nrows=2: value 3 is in row 2"):
        Array.from_row_ids(VALUES, [0, 0, 1, 2], 2)
    with pytest.raises(ValueError, match="-1 rows"):
        Array.from_row_ids([], [], -1)
    with pytest.raises(ValueError, match="row 1 has length 3"):
        Array.from_padded(np.ones((2, 2)), [0, 3])
    with pytest.raises(ValueError, match="1 lengths for 2 rows"):
        Array.from_padded(np.ones((2, 2)), [0])


def test_offsets_are_a_private_copy():
    offsets = np.array([1, 2, 4])
    x = Array.from_offsets(VALUES, offsets)
    assert offsets.tolist() == [1, 2, 4]
    offsets[:] = 99
    assert x.offsets.tolist() == [0, 1, 3]
    with pytest.raises(ValueError, match="WRITEABLE"):
        x.offsets.flags.writeable = True


def test_unpickled_offsets_are_a_private_copy():
    buffers = []
    data = pickle.dumps(Array.from_lengths(VALUES, [1, 3]), 5, buffer_callback=buffers.append)
    buffers = [bytearray(buffer) for buffer in buffers]
    x = pickle.loads(data, buffers=buffers)
    for buffer in buffers:
        buffer[:] = b"\xff" * len(buffer)
    assert x.offsets.tolist() == [0, 1, 4]


def test_equal_offsets_settle_on_one_array():
    a, b, c = (Offsets(np.array([0, 1, 4])) for _ in range(3))
    for _ in range(2):
        assert a.matches(b) and c.matches(b)
    assert a.array is b.array is c.array


def test_unequal_offsets_are_compared_once(monkeypatch):
    a, b = Offsets(np.array([0, 1, 4])), Offsets(np.array([0, 2, 4]))
    assert not a.matches(b)
    monkeypatch.setattr(np, "array_equal", None)
    assert not a.matches(b) and not b.matches(a)
    assert not a.matches(Offsets(np.array([0, 4])))


def test_layouts_keep_their_offsets():
    x = array([[1, 2], [3]])
    assert x.layout is x.layout
    layout = Layout(2, x.layout.axes, np.zeros(3))
    y = Array.from_layout(layout)
    assert y.layout is layout
    assert y[:].layout.axes[0] is array(y, "int8").layout.axes[0] is x.layout.axes[0]
    assert not np.asarray(y.values).flags.writeable
