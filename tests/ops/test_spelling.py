"""Calls that use NumPy's names and positions for their arguments."""

import numpy as np
import pytest

import serrate as sr

DENSE = np.array([[3.0, np.nan, 2.0], [4.0, 6.0, 5.0]])
CALLS = [
    lambda x: np.take(x, indices=[2, 0], axis=1, mode="raise"),
    lambda x: np.take_along_axis(arr=x, indices=np.argsort(a=x), axis=1),
    lambda x: np.isin(x, test_elements=[2, 5]),
    lambda x: np.sum(x, 1, None, None, True),
    lambda x: np.max(x, 1, None, True),
    lambda x: np.var(x, 1, None, None, 1),
    lambda x: np.median(x, 1, None, False, True),
    lambda x: np.nan_to_num(x, True, 7.0),
    lambda x: np.cumsum(x, axis=1, out=None),
    lambda x: np.ravel(x, order="C"),
    lambda x: np.stack(arrays=[x, x], axis=1),
]


@pytest.mark.parametrize("call", CALLS)
def test_numpy_spellings(call):
    for run in (call, sr.jit(call)):
        np.testing.assert_allclose(np.asarray(run(sr.array(DENSE))), call(DENSE))


@pytest.mark.parametrize(
    "call",
    [
        lambda x: np.ravel(x, order="F"),
        lambda x: np.sum(x, out=np.zeros(())),
        lambda x: np.add(x, 1, casting="no"),
    ],
)
def test_an_argument_that_the_op_lacks_is_never_ignored(call):
    with pytest.raises(TypeError):
        call(sr.array(DENSE.tolist()))  # ragged, so NumPy cannot take over


def test_an_operand_that_is_no_array_is_named():
    with pytest.raises(TypeError, match="sum: `x`: expected an array or a number, not NoneType"):
        sr.sum(None)
    with pytest.raises(TypeError, match="take: `ids`: expected an array or a number, not str"):
        sr.take(DENSE, "a")
