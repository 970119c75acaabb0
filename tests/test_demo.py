"""`make demo` runs, and notices a wrong result."""

import runpy
from pathlib import Path

import pytest

import serrate as sr

DEMO = Path(__file__).parents[1] / "examples" / "demo.py"


def test_demo_agrees_with_its_references(capsys):
    runpy.run_path(str(DEMO), run_name="__main__")
    assert capsys.readouterr().out.count("The results are equal.") == 2


def test_brackets_in_strings_and_comments_do_not_count():
    text = b"a = '((\\'(' # ((((\nb = f([1], {2: (3,)})\n"
    deepest_brackets = runpy.run_path(str(DEMO))["deepest_brackets"]
    depth, line = deepest_brackets(sr.array([list(text)], "uint8"))
    assert (depth.tolist(), line.tolist()) == ([3], [2])


def test_a_mismatch_ends_the_demo():
    function = sr.rowwise(lambda row: len(row))
    function.reference = lambda rows: [0]
    with pytest.raises(SystemExit, match="does not agree"):
        runpy.run_path(str(DEMO))["checked"](function, sr.array([[1, 2]]), "a wrong one")
