"""Graphs as pictures."""

import shutil
import sys
from xml.etree import ElementTree

import pytest

from serrate import cfg

needs_dot = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz's `dot` is not here")


def texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).findall(".//{*}text")]


@needs_dot
def test_nodes_and_branches_are_labelled():
    graph = cfg.build("while a < 2:\n  for b in c:\n    pass\n@d\ndef e():\n  f")
    nodes = ["0: while a < 2:", "1: c", "2: for b in c:", "3: def e():", "4: exit"]
    assert sorted(texts(graph.to_svg())) == [*nodes, "false", "false", "true", "true"]
    assert graph._repr_mimebundle_() == {"image/svg+xml": graph.to_svg()}


@needs_dot
@pytest.mark.parametrize(
    "line",
    [
        "a = '</text><script>alert(1)</script>'",
        "a = '&lt; &amp; &#65;' & b",
        r"""a = '\\N \\l \x00 "] b [label="\\'""",
        "a = '\N{SNOWMAN}'",
    ],
)
def test_source_stays_text(line):
    assert texts(cfg.build(line).to_svg()) == [f"0: {line}", "1: exit"]


@needs_dot
def test_long_lines_are_cut():
    assert texts(cfg.build(f"a = '{'b' * 50_000}'").to_svg())[0] == f"0: a = '{'b' * 52}..."


def test_a_missing_package_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "graphviz", None)
    with pytest.raises(ImportError, match="pip install graphviz"):
        cfg.build("a").to_svg()
    assert "pip install graphviz" in cfg.build("a")._repr_mimebundle_()["text/plain"]


def test_a_missing_program_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ImportError, match="apt install graphviz"):
        cfg.build("a").to_svg()


def test_a_notebook_does_not_lay_out_a_huge_graph():
    assert list(cfg.build("a\n" * 500)._repr_mimebundle_()) == ["text/plain"]
