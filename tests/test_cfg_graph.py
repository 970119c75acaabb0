"""The graph: its shape for each statement, its members, and what `build` accepts."""

import ast
import dataclasses
import doctest
import functools
import hashlib
import json
from pathlib import Path

import numpy as np
import pytest

from serrate import cfg

ROOT = Path(__file__).resolve().parents[1]
RECORDS = ROOT.parent / "shared" / "conformance" / "programs.jsonl"


def successors(graph: cfg.Graph) -> str:
    """One word for each node but the exit: its successor, or `true/false`."""
    pairs = list(zip(graph.true_branch_nodes, graph.false_branch_nodes))[:-1]
    return " ".join(f"{true}" if true == false else f"{true}/{false}" for true, false in pairs)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("", ""),
        ("pass\nglobal g", ""),
        ("import a\nassert a\ndel a\ndef f():\n return\nclass C:\n x = 1", "1 2 3 4 5"),
        ("if a:\n b\nelif c:\n pass\nelse:\n d", "1/2 4 4/3 4"),
        ("while a:\n continue\n b", "0/2 0"),
        ("for x in a:\n if x:\n  break\nelse:\n b\nc", "1 2/3 4/1 4 5"),
        ("while a:\n while b:\n  c\n else:\n  break", "1/3 2/3 1"),
        ("if a:\n return\nraise E\nb", "1/2 4 4 4"),
        ("try:\n raise E\nexcept A:\n a\nexcept:\n b\nelse:\n c", "1/2 2 3/4 7 5 7 7"),
        ("try:\n a\nexcept* A:\n b\nexcept* B:\n c\nd", "1/2 7 3/4 4 5/6 6 8/7 8"),
        ("while a:\n try:\n  break\n finally:\n  b\nc", "1/5 2 3 6/4 5/0 6"),
        ("with a as x, b:\n raise E\nc", "1 2 4 4"),
        ("match a:\n case [x] if x:\n  b\n case 1 | _:\n  c", "1 2/4 3/4 6 5 6"),
    ],
)
def test_successors(source: str, expected: str) -> None:
    assert successors(cfg.build(source)) == expected


def test_members() -> None:
    graph = cfg.build("a = 2\nwhile a:\n  if b:\n    a = 0\n  else:\n    break\n\n")
    assert (graph.start_index, graph.exit_index, graph.num_nodes) == (0, 4, 5)
    assert (graph.cyclomatic_complexity, graph.max_indent, graph.steps) == (3, 2, 13)
    assert graph.linenos.tolist() == [1, 2, 3, 4, 7]
    forward = [[1, 0], [2, 1], [4, 1], [3, 2], [4, 2], [1, 3], [4, 4]]
    assert graph.adjacency_list(back_edges=False).tolist() == forward
    assert graph.edge_types().tolist() == [1, 0, 3, 2, 5, 4, 3, 2, 5, 4, 1, 0, 1]
    assert np.argwhere(graph.adjacency_matrix(back_edges=False)).tolist() == sorted(forward)
    dominators = [np.flatnonzero(row).tolist() for row in graph.post_domination_matrix()]
    assert dominators == [[0, 1, 4], [1, 4], [2, 4], [1, 3, 4], [4]]
    assert graph.live_in == (set(), {"a"}, set(), set(), set())
    assert graph.live_out == ({"a"}, set(), set(), {"a"}, set())


@pytest.mark.parametrize(
    ("source", "max_indent", "steps"),
    [
        ("if a:\n b\nelif c:\n d", 1, 5),
        ("if a:\n b\nelse:\n if c:\n  d", 2, 6),
        ("for x in a:\n b\nelse:\n c", 1, 8),
        ("try:\n a\nexcept E:\n b\nfinally:\n c", 1, 7),
        ("match a:\n case 1:\n  b", 2, 4),
        ("def f():\n while a:\n  b", 0, 2),
    ],
)
def test_clauses_count_as_lines(source: str, max_indent: int, steps: int) -> None:
    graph = cfg.build(source)
    assert (graph.max_indent, graph.steps) == (max_indent, steps)


def test_graph_is_frozen() -> None:
    graph = cfg.build("a = 1")
    with pytest.raises(dataclasses.FrozenInstanceError):
        graph.steps = 0
    with pytest.raises(ValueError, match="read-only"):
        graph.linenos[0] = 0


def test_occurrences_are_in_evaluation_order() -> None:
    source = "def f(x):\n x = x + 1\n x += {0: (x := 2), x: [x for x in x]}\n del x"
    uses = cfg.build(ast.parse(source).body[0]).occurrences["x"]
    assert [(use.kind, use.node, use.syntax.col_offset) for use in uses] == [
        ("parameter", None, 6),
        *[("load", 0, 5), ("store", 0, 1)],
        *[("load", 1, 1), ("store", 1, 11), ("load", 1, 20), ("load", 1, 35), ("store", 1, 1)],
        ("delete", 2, 5),
    ]


def test_functions_are_found_in_their_file() -> None:
    class Holder:
        @functools.lru_cache  # noqa: B019
        def method(self, x):
            return x

    graph = cfg.build(Holder().method)
    decorator_line = Holder.method.__wrapped__.__code__.co_firstlineno
    assert graph.linenos.tolist() == [decorator_line + 2, decorator_line + 3]
    assert graph.live_in == ({"x"}, set())


def test_lambdas_on_one_line_are_told_apart() -> None:
    first, second, constant = (lambda a: a + 1), (lambda b: lambda c: b * c), (lambda: 0)
    bodies = [ast.unparse(cfg.build(f).syntax[0]) for f in (first, second, second(1), constant)]
    assert bodies == ["a + 1", "lambda c: b * c", "b * c", "0"]


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        ("a = 1\nb = = 2", ValueError, "^line 2: "),
        ("a = 1\nif a:\n  break", ValueError, "^line 3: `break` is outside a loop"),
        ("while a:\n b\nelse:\n try:\n  continue\n finally:\n  c", ValueError, "^line 5: "),
        ("a\n\0", ValueError, "null bytes"),
        ("a\n'\ud800'", ValueError, "^line 2: surrogates"),
        (eval("lambda: 0"), ValueError, "cannot find the source"),
        (len, TypeError, "not a function written in Python"),
        (b"a = 1", TypeError, "not bytes"),
    ],
)
def test_bad_input(source: object, error: type[Exception], message: str) -> None:
    with pytest.raises(error, match=message):
        cfg.build(source)


@pytest.mark.skipif(not RECORDS.exists(), reason="../shared/conformance is not there")
def test_recorded_programs() -> None:
    cases = [json.loads(line) for line in RECORDS.read_text().splitlines()]
    examples = [case for case in cases if case["kind"] == "example"]
    assert examples
    for case in examples:
        source = case["source"]
        graph = cfg.build(source if isinstance(source, str) else source[1])
        for key, want in case["features"].items():
            prefix, _, name = key.partition("/")
            if name in ("", "data", "lengths"):
                continue
            got = getattr(graph, name)
            if callable(got):
                got = got() if name.startswith("post") else got(back_edges=prefix == "cfg")
            if not isinstance(want, int):
                assert got.dtype == (bool if name.endswith("_matrix") else np.int32)
                shape, got = list(got.shape), got.astype(int).tolist()
            if isinstance(want, dict):
                text = json.dumps(got, separators=(",", ":"))
                got = {"shape": shape, "digest": hashlib.sha256(text.encode()).hexdigest()[:12]}
            assert (type(got), got) == (type(want), want), (case["id"], key)


def test_manual_page() -> None:
    result = doctest.testfile(str(ROOT / "docs" / "cfg.md"), module_relative=False)
    assert result.attempted and not result.failed
