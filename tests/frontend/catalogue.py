"""Collects the functions of a test file, each with its inputs and with what should become of it."""

import numpy as np
import pytest
from support import LENGTHS, assert_matches, ragged

import serrate as sr

NONEMPTY = tuple(n for n in LENGTHS * 3 if n)


class Catalogue(list):
    """Parameters for pytest. Each is a check, to be called with no arguments."""

    def __init__(self):
        self.of_floats = []  # those that take floats and give a result, with their data

    def case(self, *dtypes, raises=None, refused=None, tolerance=0.0, **data):
        """The function matches CPython on rows of these dtypes, or is refused with this text.

        Both sides raising counts as a match only if `raises` names the exception.
        """

        def register(function):
            def check():
                args = [ragged(dtype, seed=seed, **data) for seed, dtype in enumerate(dtypes)]
                if refused:
                    with pytest.raises(sr.CompileError, match=refused):
                        sr.rowwise(function)(*args)
                else:
                    assert assert_matches(function, *args, tolerance=tolerance) is raises

            if np.float64 in map(np.dtype, dtypes) and not (raises or refused):
                self.of_floats.append((function, dtypes, data))
            self.append(pytest.param(check, id=function.__name__))
            return function

        return register
