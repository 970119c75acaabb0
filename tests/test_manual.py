"""What the manual claims beyond its doctests."""

import doctest
import re
from pathlib import Path

import pytest

import serrate as sr
from serrate import cfg, programs

DOCS = Path(__file__).parents[1] / "docs"


def plain(value):
    if isinstance(value, tuple):
        return [plain(part) for part in value]
    if hasattr(value, "to_list"):
        return value.to_list()
    return (value.numpy() if hasattr(value, "numpy") else value).tolist()


@pytest.mark.parametrize("library", ["awkward", "numba", "tensorflow"])
def test_code_that_is_shown_side_by_side_agrees(library):
    pytest.importorskip(library)
    page = (DOCS / f"from-{library}.md").read_text(encoding="utf-8")
    shown = page[: page.index("\n## ", page.index("## Side by side"))]
    examples = [example.source for example in doctest.DocTestParser().get_examples(shown)]
    blocks = re.findall(r"```python\n(.*?)```", shown, re.DOTALL)
    pairs = re.findall(r"^\| `(.+)` \| `(.+)` \|$", shown, re.MULTILINE)
    listed = ", ".join(f"({theirs}, {ours})" for theirs, ours in pairs)
    source = "\n".join([*examples, *blocks, f"def results(): return [{listed}]"])
    results = sr.function_from_source(source, "results")()
    assert results
    for pair, (theirs, ours) in zip(pairs, results):
        assert plain(theirs) == plain(ours), pair


def test_the_api_reference_has_every_public_name():
    page = (DOCS / "api.md").read_text(encoding="utf-8")
    listed = set(re.findall(r"^::: .*\.(\w+)$", page, re.MULTILINE))
    assert {*sr.__all__, *cfg.__all__, *programs.__all__} - listed == set()


def test_an_exception_that_shows_as_serrates_has_that_name():
    found, pending = [], [Exception]
    while pending:
        pending += (kind := pending.pop()).__subclasses__()
        found += [kind] * (kind.__module__ in ("serrate", "serrate.errors"))
    hidden = {kind.__name__ for kind in found if getattr(sr, kind.__name__, None) is not kind}
    assert hidden == {"Refusal"}  # which staging turns into a CompileError
