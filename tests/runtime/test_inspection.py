"""`explain`, `ir` and `assembly`."""

import platform
import re

import numpy as np
import pytest
from kernels import RUNS_HASWELL, batch, row_sum, softmax
from support import using

import serrate as sr


@sr.rowwise
def score(row, mode="sum"):
    total = row[0]
    for value in row:
        if mode == "count":
            total += 1
        elif value > 0:
            total += value
    return total


def place(lines_down):
    return f"test_inspection.py, line {score.function.__code__.co_firstlineno + lines_down}"


X = sr.array([[1.0, 2.0], [3.0]])


def test_explain_describes_the_rows():
    assert "rows: 2 with a mean length of 1.5, so short" in score.explain(X)
    assert "so long" in score.explain(batch("float64", "long"))


def test_explain_tells_static_branches_from_staged_ones():
    text = score.explain(X)
    assert re.search(rf"{place(4)}: `mode == .count.` is static, and False", text)
    assert f"{place(6)}: `value > 0` is decided at run time" in text
    assert "is static, and True" in score.explain(X, mode="count")


def test_explain_lists_the_checks_that_remain():
    assert score.explain(X).endswith(f"checks left at run time:\n  {place(2)}: 1")
    assert row_sum.explain(X).endswith("checks left at run time: none")


@pytest.mark.parametrize("kind", ["short", "long"])
def test_explain_shows_one_kernel_and_one_result_for_softmax(kind):
    text = softmax.explain(batch("float32", kind))
    assert text.count(", since ") == 1
    assert text.count("f32[] result") == 1
    assert "temporary" not in text


def test_inspecting_does_not_run_the_function():
    empty_row = sr.array([[1.0], []])
    assert all(view(empty_row) for view in (score.explain, score.ir, score.assembly))


def test_ir_is_optimised():
    @sr.jit
    def wasteful(x):
        np.sin(x)
        return np.exp(x) + np.exp(x)

    text = wasteful.ir(X)
    assert "wasteful" in text.splitlines()[0]
    assert len(re.findall(r"\bexp\b", text)) == 1
    assert not re.search(r"\bsin\b", text)


def test_ir_does_not_depend_on_lengths_or_schedule():
    with using(schedule="scalar"):
        text = softmax.ir(batch("float32", "short"))
    assert softmax.ir(batch("float32", "huge")) == text


@pytest.mark.skipif(not RUNS_HASWELL, reason=f"no AVX2 on this {platform.machine()} processor")
def test_assembly_is_for_the_chosen_schedule_and_processor():
    x = batch("float32", "long")
    with using(cpu="haswell", schedule=""):
        vector = softmax.assembly(x)
    with using(cpu="skylake-avx512", schedule=""):
        assert "zmm" in softmax.assembly(x)
    assert re.search(r"vdivps.*ymm", vector) and "zmm" not in vector
    assert not re.search(r"call.*exp", vector)
    with using(cpu="haswell", schedule="scalar"):
        scalar = softmax.assembly(x)
    assert "vdivss" in scalar and "vdivps" not in scalar


def test_inspecting_refuses_what_a_call_refuses():
    function = sr.rowwise(lambda row: print(row))
    for view in (function.explain, function.ir, function.assembly):
        with pytest.raises(sr.CompileError, match="reference"):
            view(X)
