"""Refusals give the place, the user's own names and a way out. Exceptions name the row."""

import random
import time
import traceback

import numpy as np
import pytest
from support import ragged

import serrate as sr

X = ragged()
SEEN = []
TOTAL = 0


def refusal(function, *args, compile=sr.rowwise, **kwargs):
    with pytest.raises(sr.CompileError) as caught:
        compile(function)(*(args or [X]), **kwargs)
    return caught.value


def test_the_whole_text_of_a_refusal():
    def classify(row, seen):
        kind = len(row) % 3
        seen[kind] += 1

    error = refusal(classify, seen=np.zeros(3))
    assert str(error) == (
        f"{__file__}, line {classify.__code__.co_firstlineno + 2}, in classify\n"
        "    seen[kind] += 1\n"
        "    ^^^^^^^^^^\n"
        "Cannot write to `seen`: it is a keyword argument, and compiled code changes only what it"
        " makes.\nWork on a copy, or return the new values."
    )
    files = [frame.filename for frame in traceback.extract_tb(error.__traceback__)]
    assert len([file for file in files if file != __file__]) <= 1  # the call itself
    assert error.__cause__ is None


def writes_a_global(x):
    global TOTAL
    TOTAL += 1


def recurses(x):
    return x.sum() if len(x) < 2 else recurses(x[:1]) + recurses(x[1:])


def forever(x, n=0):
    return forever(x, n + 1)


def grows_a_tuple(x):
    items = ()
    for v in x:
        items = (items, v)
    return len(items)


def changes_a_stored_array(x):
    kept = []
    for v in x:
        a = np.zeros(2)
        kept.append(a)
        a[0] = v
    return kept


def resumes_a_generator(x):
    items = (v for v in x)
    return next(items, 0) + sum(items)


def defines_a_class(x):
    class Local:
        pass


@pytest.mark.parametrize(
    ("function", "phrase"),
    [
        (lambda x: print(x), "f.reference"),
        (lambda x: random.random(), "`random` is not among"),
        (lambda x: time.time(), "`time` is not among"),
        (lambda x: np.random.normal(), "`normal` is not among"),
        (lambda x: SEEN.append(1), "Cannot write to `SEEN`: it is a global"),
        (lambda x: x.fill(0), "Cannot write to `x`: it is an input"),
        (lambda x: x.tobytes(), "`ndarray.tobytes` cannot be compiled"),
        (lambda x: x.sum(out=x), "'out'"),
        (lambda x: x.sum(axis=len(x)), "An axis must be known"),
        (lambda x: f"{len(x):>4} items", "Text can be made from"),
        (lambda x: f"{x[0]}" == "3", "Text can be made from"),
        (lambda x: x if len(x) else 0, "different kind of thing"),
        (writes_a_global, "Cannot write to `TOTAL`"),
        (recurses, "`recurses` calls itself"),
        (forever, "`forever` calls itself"),
        (grows_a_tuple, "The type of `items` changes"),
        (changes_a_stored_array, "after being put in a list"),
        (resumes_a_generator, "resumed"),
        (defines_a_class, "This kind of statement"),
    ],
)
def test_refusals(function, phrase):
    with pytest.raises(sr.CompileError, match=phrase) as caught:
        sr.rowwise(function)(X)
    place, _, carets, _, way_out = str(caught.value).splitlines()
    assert place.startswith(f"{__file__}, line ") and "^" in carets and way_out
    assert caught.value.__cause__ is None


def test_rows_cannot_write_to_what_the_function_around_them_made():
    def total(x):
        found = []
        sr.rowwise(lambda row: found.append(len(row)))(x)
        return found

    assert "Cannot write to `found`" in str(refusal(total, compile=sr.jit))


class BadReading(ValueError):
    def __init__(self, value, unit):
        super().__init__(f"{value} {unit} is too high")


def test_a_rows_exception_is_pythons_own_and_names_the_row():
    @sr.rowwise
    def validate(x):
        for v in x:
            if v > 5:
                raise BadReading(v, "bar")
        return 0

    with pytest.raises(BadReading, match=r"^7\.0 bar is too high") as caught:
        validate(sr.array([[1.0], [], [2.0, 7.0], [9.0]]))
    assert caught.value.__notes__[0].startswith(f"in row 2, at {__file__}, line ")
    assert traceback.extract_tb(caught.value.__traceback__)[-1].line.startswith("raise BadReading")


def test_a_message_in_jit_is_filled_in():
    @sr.jit
    def validate(x):
        assert x.ndim == 1
        if x.max() > 5:
            raise ValueError(f"{x.max():.2f} is above {{5}} at {x.argmax()}")
        return x

    with pytest.raises(ValueError, match=r"^7\.00 is above \{5\} at 1") as caught:
        validate(np.array([1.0, 7.0]))
    assert "raise ValueError" in caught.value.__notes__[0]


@pytest.mark.parametrize(
    ("args", "error", "phrase"),
    [
        ([np.zeros(48, np.float16), X], TypeError, "has dtype float16"),
        ([X, X[1:]], ValueError, "48 rows and another has 47"),
        ([1, 2], TypeError, "needs an array"),
        ([X], TypeError, "missing 1 required"),
    ],
)
def test_bad_arguments(args, error, phrase):
    with pytest.raises(error, match=phrase):
        sr.rowwise(lambda a, b: 0)(*args)
