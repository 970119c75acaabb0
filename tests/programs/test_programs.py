"""Compiled programs give CPython's values, dtypes and exception classes."""

import copy
import math
import re
from pathlib import Path

import numpy as np
import pytest

import serrate as sr
from programs import dynamic_programming, finance, geometry, signals, text  # noqa: F401
from programs.cases import CASES, draw_all, leaves, outcome

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

# Function name -> a phrase of the CompileError that it is expected to raise.
REFUSED = {
    **dict.fromkeys(
        ["matrix_chain_cost", "minimum_raggedness", "douglas_peucker", "magnitude_spectrum"],
        "calls itself",
    ),
    "value_iteration": "`einsum` is not among",
    "spectral_centroid": "`rfft` is not among",
    "de_casteljau": "Return a list instead",
}


def plain(value, nested=False):
    """Python scalars, lists and dicts. Inside a list, a named tuple becomes a dict."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if nested and hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: plain(v, True) for key, v in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(v, True) for v in value]
    return value


def dtypes(value):
    return {np.asarray(v).dtype for v in leaves(value)}


def close(want, got, tol):
    if isinstance(want, dict):
        return (
            isinstance(got, dict)
            and want.keys() == got.keys()
            and all(close(want[key], got[key], tol) for key in want)
        )
    if isinstance(want, list):
        return (
            isinstance(got, (list, tuple))
            and len(want) == len(got)
            and all(close(w, g, tol) for w, g in zip(want, got, strict=True))
        )
    if isinstance(want, float) and isinstance(got, (int, float)):
        both_nan = math.isnan(want) and math.isnan(got)
        return both_nan or math.isclose(want, got, rel_tol=tol, abs_tol=tol)
    return bool(want == got)


def columns(value, path="result"):
    """Split tuples and dicts into named parts."""
    if not isinstance(value, (tuple, dict)):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {p: c for key, v in items for p, c in columns(v, f"{path}[{key!r}]").items()}


def holds_records(value):
    """Whether a list has tuples or dicts in it, whose fields each have their own dtype."""
    return isinstance(value, list) and any(
        isinstance(v, (tuple, dict)) or holds_records(v) for v in value
    )


def batch(inputs, rows):
    """Turn the arguments of many rows into the arguments of one rowwise call."""
    args = []
    for spec, column in zip(inputs, zip(*rows, strict=True), strict=True):
        if not isinstance(spec, str):
            args.append(spec)
        elif "[" in spec:
            args.append(np.array(column))
        else:
            args.append(sr.array(plain(column), dtype=column[0].dtype, ragged_rank=1))
    return args


def compare(wants, got, rows, split):
    """Check one call's values against CPython's, row by row if `split`; return its columns."""
    parts, got_parts = [columns(w) for w in wants], columns(got)
    for part in parts:
        assert part.keys() == got_parts.keys()
    for path, column in got_parts.items():
        expected = [p[path] for p in parts]
        tol = 1e-4 if np.dtype("float32") in dtypes(expected) else 1e-10
        values = plain(column) if split else [plain(column)]
        assert len(values) == len(expected), f"{path} should have {len(expected)} rows"
        bad = [i for i, w in enumerate(expected) if not close(plain(w), values[i], tol)]
        if bad:
            i = min(bad, key=lambda i: sum(np.size(a) for a in rows[i]))
            pytest.fail(
                f"{path} differs on {len(bad)} of {len(rows)} inputs; expected "
                f"{plain(expected[i])}, got {values[i]}, for {plain(rows[i])}"
            )
    return got_parts


def compare_dtypes(wants, got_parts):
    for path, column in got_parts.items():
        values = [columns(w).get(path) for w in wants]
        expected = dtypes(values)
        if column is None or len(expected) != 1 or any(map(holds_records, values)):
            continue
        want = expected.pop()
        if want.kind in "biuf":
            got = column.dtype if hasattr(column, "dtype") else np.asarray(column).dtype
            assert got == want, f"{path} should be {want}, got {got}"


def check(case):
    rows = draw_all(case)
    wants = [outcome(case, row) for row in rows]
    bad = [i for i, w in enumerate(wants) if isinstance(w, Exception)]
    good = [i for i in range(len(rows)) if i not in bad]
    assert len(good) > len(bad), "most inputs should give a value in CPython"
    split = case.mode == "rowwise"
    compiled = getattr(sr, case.mode)(case.fn)

    def arguments(picks):
        chosen = copy.deepcopy([rows[i] for i in picks])
        return batch(case.inputs, chosen) if split else chosen[0]

    def values(picks):
        args = arguments(picks)
        got = compiled(*args, **copy.deepcopy(case.shared))
        parts = compare([wants[i] for i in picks], got, [rows[i] for i in picks], split)
        assert close(plain(arguments(picks)), plain(args), 0.0), "the inputs were changed"
        return parts

    def must_raise(want, picks):
        with pytest.raises(type(want)) as caught:
            compiled(*arguments(picks), **copy.deepcopy(case.shared))
        if isinstance(caught.value, sr.CompileError):
            raise caught.value

    for picks in [good] if split else [[i] for i in good]:
        compare_dtypes([wants[i] for i in good], values(picks))
    if split:
        values([max(good, key=lambda i: min(np.size(a) for a in rows[i]))])  # a batch of one row
    for i in bad[:8] + list({type(wants[i]): i for i in bad[8:]}.values()):
        must_raise(wants[i], [*good[:37], i, *good[37:60]] if split else [i])
    if split and bad:
        must_raise(wants[bad[0]], range(len(rows)))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.fn.__name__)
def test_program(case):
    name = case.fn.__name__
    if name not in REFUSED:
        check(case)
        return
    with pytest.raises(sr.CompileError, match=re.escape(REFUSED[name])) as caught:
        check(case)
    file = Path(case.fn.__code__.co_filename).name
    assert re.search(re.escape(file) + r"\D{1,12}\d", str(caught.value))


def test_names_are_unique_and_refusals_exist():
    names = [case.fn.__name__ for case in CASES]
    assert len(set(names)) == len(names)
    assert set(REFUSED) <= set(names)
